/* Start-up and the interrupt vectors. */
#include "board.h"

#include "drivers.h"
#include "registers.h"

#define UNUSED_2 board_restart, board_restart
#define UNUSED_4 UNUSED_2, UNUSED_2
#define UNUSED_8 UNUSED_4, UNUSED_4

// clang-format off
BOARD_VECTORS static void (*const vectors[IRQ_COUNT])(void) = {
    UNUSED_2,
    [IRQ_UARTE0] = sensor_uart_interrupt, UNUSED_8,
    [IRQ_RTC0] = clock_interrupt, UNUSED_4, board_restart,
    [IRQ_RTC1] = pulses_interrupt, UNUSED_8, UNUSED_8, UNUSED_4, UNUSED_2,
    [IRQ_UARTE1] = modem_uart_interrupt, UNUSED_4, UNUSED_2, board_restart,
};
// clang-format on

/*
 * From build code F on, the debug port stays shut unless both the UICR and the firmware open it.
 * Without this, every upgrade would need a full erase, which takes the blob and the journal.
 */
static void follow_uicr_protection(void) {
    if ((UICR_APPROTECT & APPROTECT_MASK) == APPROTECT_OPEN) {
        APPROTECT_DISABLE = APPROTECT_OPEN;
    }
}

void board_init(enum hm_input_kind input) {
    follow_uicr_protection();
    watchdog_start(); /* Before the clocks, since a crystal may fail to start. */
    flash_enable_cache();
    clock_start();
    modem_uart_start();
    sensor_uart_start(input == HM_INPUT_P1_SLOW);
    if (input == HM_INPUT_PULSES) {
        pulses_start();
    }
}
