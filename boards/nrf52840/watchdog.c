/* The watchdog runs during sleep, and pauses while a debugger halts the core. */
#include "board.h"
#include "drivers.h"
#include "registers.h"

enum {
    TIMEOUT_S = 2 * BOARD_LONGEST_SLEEP_MS / 1000
};

void watchdog_start(void) {
    /* A soft reset leaves it running, with its settings locked. */
    if (!WDT_RUNSTATUS) {
        WDT_CONFIG = WDT_CONFIG_RUN_IN_SLEEP;
        WDT_CRV = TIMEOUT_S * LFCLK_HZ - 1;
        WDT_RREN = WDT_RREN_RR0;
        WDT_TASKS_START = 1;
    }
    WDT_RR0 = WDT_RELOAD;
}

void board_feed_watchdog(void) {
    (void)clock_ticks();
    WDT_RR0 = WDT_RELOAD;
}
