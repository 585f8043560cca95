/* System ON sleep. */
#include "board.h"
#include "drivers.h"
#include "registers.h"

void board_sleep(uint32_t ms) {
    uint32_t bounded = ms < BOARD_LONGEST_SLEEP_MS ? ms : BOARD_LONGEST_SLEEP_MS;
    uint64_t until = clock_ticks() + bounded * LFCLK_HZ / 1000;
    bool idle = true;
    while (idle) {
        disable_interrupts();
        idle = modem_uart_arm() && sensor_uart_arm() && clock_set_alarm(until);
        if (idle) {
            wait_for_interrupt();
        }
        enable_interrupts();
    }
}
