/* The order in which the drivers start, and their interrupts. */
#include "drivers.h"

#define UNEXPECTED board_restart

/* clang-format off */
BOARD_VECTORS static void (*const vectors[32])(void) = {
    UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED,
    UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED,
    UNEXPECTED,
    [TIM6_INTERRUPT] = sleep_interrupt,
    [TIM7_INTERRUPT] = pulses_interrupt,
    UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED, UNEXPECTED,
    [USART1_INTERRUPT] = modem_interrupt,
    [USART2_INTERRUPT] = sensor_interrupt,
    UNEXPECTED, UNEXPECTED, UNEXPECTED};
/* clang-format on */

void board_init(enum hm_input_kind input) {
    watchdog_start();
    clocks_start();
    uptime_start();
    sleep_start();
    uarts_start(input == HM_INPUT_P1_SLOW ? 9600 : 115200);
    if (input == HM_INPUT_PULSES) {
        pulses_start();
    }
}
