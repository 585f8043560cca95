/* The S0 input, low during a pulse. TIM7 samples it, so a noisy line cannot flood the core. */
#include "drivers.h"
#include "pins.h"

/* A level that lasts 20 ms always counts, and one under 10 ms never. S0's last 30 ms or more. */
enum {
    SAMPLE_MS = 10,
    STEADY_SAMPLES = 2
};

static volatile uint32_t count;
static bool in_pulse = true; /* A pulse that spans a restart was counted before it. */
static uint8_t contrary_samples;

void pulses_start(void) {
    pin_make_input(PIN_S0, PULL_UP);
    timer_start(TIM7, SAMPLE_MS);
    NVIC_ISER = BIT(TIM7_INTERRUPT);
}

void pulses_interrupt(void) {
    if (!timer_acknowledge(TIM7)) {
        return;
    }
    bool low = !pin_is_high(PIN_S0);
    if (low == in_pulse) {
        contrary_samples = 0;
    } else if (++contrary_samples == STEADY_SAMPLES) {
        contrary_samples = 0;
        in_pulse = low;
        count += low;
    }
}

uint32_t board_pulse_count(void) {
    return count;
}
