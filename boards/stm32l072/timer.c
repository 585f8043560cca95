/* The basic timers, TIM6 and TIM7. They run from HSI16, so they time delays and not the uptime. */
#include "drivers.h"

enum {
    TICKS_PER_MS = 4 /* With 1, a millisecond would need a reload value of 0, which stops them. */
};

void timer_start(uint32_t timer, uint32_t ms) {
    TIM_CR1(timer) = TIM_CR1_URS;
    TIM_PSC(timer) = CLOCK_HZ / 1000 / TICKS_PER_MS - 1;
    TIM_ARR(timer) = ms * TICKS_PER_MS - 1;
    TIM_EGR(timer) = TIM_EGR_UG; /* Loads the prescaler and zeroes the count; URS keeps it quiet. */
    TIM_DIER(timer) = TIM_DIER_UIE;
    TIM_CR1(timer) = TIM_CR1_URS | TIM_CR1_CEN;
}

void timer_stop(uint32_t timer) {
    TIM_CR1(timer) = TIM_CR1_URS;
    TIM_SR(timer) = 0;
}

bool timer_acknowledge(uint32_t timer) {
    if ((TIM_SR(timer) & TIM_SR_UIF) == 0) {
        return false;
    }
    TIM_SR(timer) = 0;
    return true;
}
