/*
 * LPTIM1 counts the crystal at 1024 Hz and wraps every 64 s. Feeding the watchdog reads it, so no
 * wrap is missed, and its interrupts, which have several errata, are not needed.
 */
#include "drivers.h"

enum {
    TICKS_PER_SECOND = 1024
};

static uint64_t ticks;

void uptime_start(void) {
    LPTIM_CFGR = LPTIM_CFGR_PRESC_32;
    LPTIM_CR = LPTIM_CR_ENABLE;
    LPTIM_ARR = UINT16_MAX;
    await_bits(&LPTIM_ISR, LPTIM_ISR_ARROK, LPTIM_ISR_ARROK);
    LPTIM_CR = LPTIM_CR_ENABLE | LPTIM_CR_CNTSTRT;
}

/* The counter is not clocked by the bus: only two reads that agree can be trusted. */
static uint16_t read_counter(void) {
    uint32_t earlier;
    uint32_t later = LPTIM_CNT;
    do {
        earlier = later;
        later = LPTIM_CNT;
    } while (later != earlier);
    return (uint16_t)later;
}

static uint64_t ticks_now(void) {
    ticks += (uint16_t)(read_counter() - (uint16_t)ticks);
    return ticks;
}

bool uptime_has_moved(void) {
    static uint32_t seen;
    uint32_t before = seen;
    seen = (uint32_t)ticks_now();
    return seen != before;
}

uint64_t board_uptime_ms(void) {
    return ticks_now() * 1000 / TICKS_PER_SECOND;
}
