/* Sleep mode, with TIM6 as the alarm. Stop mode would halt the PLL that clocks the UARTs. */
#include "drivers.h"

static volatile bool woken;

void sleep_start(void) {
    NVIC_ISER = BIT(TIM6_INTERRUPT);
}

void sleep_wake(void) {
    woken = true;
}

void sleep_interrupt(void) {
    if (timer_acknowledge(TIM6)) {
        sleep_wake();
    }
}

/* A masked interrupt still ends WFI, so none can slip in between the test and the sleep. */
static void wait_until_woken(void) {
    interrupts_off();
    while (!woken) {
        __asm__ volatile("dsb\n\twfi" ::: "memory");
        interrupts_on();
        interrupts_off();
    }
    interrupts_on();
}

void board_sleep(uint32_t ms) {
    if (ms > 0 && !woken) {
        timer_start(TIM6, ms < BOARD_LONGEST_SLEEP_MS ? ms : BOARD_LONGEST_SLEEP_MS);
        wait_until_woken();
        timer_stop(TIM6);
    }
    woken = false; /* The caller polls next, and so sees whatever came before this line. */
}
