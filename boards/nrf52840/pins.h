/* The wiring, on an nRF52840 DK. D0 to D5 are on its Arduino header. */
#ifndef PINS_H
#define PINS_H

#include <stdbool.h>

#include "registers.h"

#define PIN_CONSOLE_TX PIN(0, 6) /* The debugger's virtual COM port. */
#define PIN_MODEM_RX PIN(1, 1)   /* D0 */
#define PIN_MODEM_TX PIN(1, 2)   /* D1 */
#define PIN_SENSOR_RX PIN(1, 3)  /* D2 */
#define PIN_MODEM_DTR PIN(1, 4)  /* D3 */
#define PIN_MODEM_DCD PIN(1, 5)  /* D4 */
#define PIN_S0 PIN(1, 6)         /* D5 */

static inline bool pin_is_low(uint32_t pin) {
    return (GPIO_IN(pin) & GPIO_BIT(pin)) == 0;
}

/* The level comes first, so that the pin never dips. */
static inline void pin_start_high(uint32_t pin) {
    GPIO_OUTSET(pin) = GPIO_BIT(pin);
    GPIO_PIN_CNF(pin) = GPIO_OUTPUT;
}

#endif
