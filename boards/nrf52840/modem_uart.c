/* The modem, on UARTE1. DTR and DCD are active low. */
#include <string.h>

#include "board.h"
#include "drivers.h"
#include "pins.h"
#include "uarte.h"

/*
 * Holds the receipts for a whole window of frames, which may all come during one erase. If
 * multi-key, it holds all that can come while a signature is checked.
 */
static volatile uint8_t ring[HM_MULTIKEY ? 8192 : 448];
static uint8_t outgoing[32];
static bool refused_bytes;
static struct uarte_state state;

static const struct uarte modem = {
    .base = UARTE1,
    .timer = TIMER2,
    .irq = IRQ_UARTE1,
    .ppi_channel = 1,
    .tx_pin = PIN_MODEM_TX,
    .rx_pin = PIN_MODEM_RX,
    .ring = ring,
    .ring_bytes = sizeof ring,
    .state = &state,
};

void modem_uart_start(void) {
    pin_start_high(PIN_MODEM_DTR);
    GPIO_PIN_CNF(PIN_MODEM_DCD) = GPIO_INPUT_PULL_DOWN;
    uarte_start(&modem, UARTE_BAUD_115200);
}

size_t board_modem_send(const uint8_t *data, size_t length) {
    size_t room = uarte_sending(&modem) ? 0 : sizeof outgoing;
    size_t count = length < room ? length : room;
    if (count > 0) {
        memcpy(outgoing, data, count);
        uarte_send(&modem, outgoing, count);
    }
    refused_bytes = count < length;
    return count;
}

size_t board_modem_receive(uint8_t *out, size_t capacity) {
    return uarte_read(&modem, out, capacity);
}

void board_modem_dtr(bool on) {
    if (on) {
        GPIO_OUTCLR(PIN_MODEM_DTR) = GPIO_BIT(PIN_MODEM_DTR);
    } else {
        GPIO_OUTSET(PIN_MODEM_DTR) = GPIO_BIT(PIN_MODEM_DTR);
    }
}

bool board_modem_dcd(void) {
    return pin_is_low(PIN_MODEM_DCD);
}

bool modem_uart_arm(void) {
    if (refused_bytes && !uarte_arm_for_sent(&modem)) {
        refused_bytes = false; /* Told once: the caller may have nothing left to send. */
        return false;
    }
    return uarte_arm_for_byte(&modem);
}

void modem_uart_interrupt(void) {
    uarte_interrupt(&modem);
}
