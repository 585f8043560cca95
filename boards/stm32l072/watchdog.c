/* IWDG. It bites after 14 s, or 9 to 20 s over its oscillator's range of 56 to 26 kHz. */
#include "drivers.h"

void watchdog_start(void) {
    IWDG_KR = IWDG_KR_START;
    IWDG_KR = IWDG_KR_UNLOCK;
    IWDG_PR = IWDG_PR_128;
    IWDG_RLR = 0xFFF;
    await_bits(&IWDG_SR, UINT32_MAX, 0);
    IWDG_KR = IWDG_KR_RELOAD;
}

/* With its crystal stopped the meter would wait for ever for the next slot, so that is a hang. */
void board_feed_watchdog(void) {
    if (uptime_has_moved()) {
        IWDG_KR = IWDG_KR_RELOAD;
    }
}
