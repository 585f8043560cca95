/*
 * The S0 input, sampled on RTC1's tick. A pulse and the pause after it each last 30 ms or more.
 * Unlike an edge interrupt, sampling costs the same however noisy the line is.
 */
#include "board.h"
#include "drivers.h"
#include "pins.h"

enum {
    SAMPLES_PER_S = 200,
    STEADY_SAMPLES = 3 /* A level that lasts under 10 ms is bounce. */
};

static volatile uint32_t count;
/* Starts true, so that a pulse under way at a reset is not counted a second time. */
static bool in_pulse = true;
static uint8_t contrary_samples;

void pulses_start(void) {
    GPIO_PIN_CNF(PIN_S0) = GPIO_INPUT_PULL_UP;
    RTC_PRESCALER(RTC1) = LFCLK_HZ / SAMPLES_PER_S;
    RTC_TASKS_START(RTC1) = 1;
    RTC_INTENSET(RTC1) = RTC_INT_TICK;
    NVIC_ISER(IRQ_RTC1) = NVIC_BIT(IRQ_RTC1);
}

void pulses_interrupt(void) {
    clear_event(&RTC_EVENTS_TICK(RTC1));
    if (pin_is_low(PIN_S0) == in_pulse) {
        contrary_samples = 0;
    } else if (++contrary_samples == STEADY_SAMPLES) {
        contrary_samples = 0;
        in_pulse = !in_pulse;
        count += in_pulse;
    }
}

uint32_t board_pulse_count(void) {
    return count;
}
