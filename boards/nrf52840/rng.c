/* The thermal-noise generator, with bias correction: about 120 us a byte. */
#include "board.h"
#include "drivers.h"
#include "registers.h"

enum {
    PATIENCE_TICKS = LFCLK_HZ / 50 /* Bias correction takes no fixed time. */
};

static bool next_byte(uint8_t *out) {
    uint64_t deadline = clock_ticks() + PATIENCE_TICKS;
    while (!RNG_EVENTS_VALRDY) {
        if (clock_ticks() > deadline) {
            return false;
        }
    }
    /* In this order a byte may be skipped, but never taken twice. */
    *out = (uint8_t)RNG_VALUE;
    clear_event(&RNG_EVENTS_VALRDY);
    return true;
}

bool board_entropy(uint8_t *out, size_t length) {
    RNG_CONFIG = RNG_CONFIG_DERCEN;
    clear_event(&RNG_EVENTS_VALRDY);
    RNG_TASKS_START = 1;
    size_t done = 0;
    while (done < length && next_byte(out + done)) {
        done++;
    }
    RNG_TASKS_STOP = 1;
    return done == length;
}
