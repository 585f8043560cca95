/* The two crystals, and uptime and an alarm on RTC0. */
#include "board.h"
#include "drivers.h"
#include "registers.h"

enum {
    NEAREST_ALARM_TICKS = 2 /* A compare value of COUNTER or COUNTER + 1 may not fire. */
};

void clock_start(void) {
    /* The internal 64 MHz oscillator is too loose for a UART over the range of temperature. */
    clear_event(&CLOCK_EVENTS_HFCLKSTARTED);
    CLOCK_TASKS_HFCLKSTART = 1;
    CLOCK_LFCLKSRC = CLOCK_LFCLKSRC_XTAL;
    clear_event(&CLOCK_EVENTS_LFCLKSTARTED);
    CLOCK_TASKS_LFCLKSTART = 1;
    /* The RTCs' registers are not valid until their clock runs (anomaly 20). */
    while (!CLOCK_EVENTS_HFCLKSTARTED || !CLOCK_EVENTS_LFCLKSTARTED) {
    }
    RTC_TASKS_START(RTC0) = 1;
    NVIC_ISER(IRQ_RTC0) = NVIC_BIT(IRQ_RTC0);
}

/* The counter wraps every 512 s. Feeding the watchdog calls this, so no wrap goes unseen. */
uint64_t clock_ticks(void) {
    static uint64_t ticks;
    ticks += (RTC_COUNTER(RTC0) - (uint32_t)ticks) & RTC_COUNTER_MASK;
    return ticks;
}

uint64_t board_uptime_ms(void) {
    return clock_ticks() * 1000 / LFCLK_HZ;
}

bool clock_set_alarm(uint64_t tick) {
    clear_event(&RTC_EVENTS_COMPARE0(RTC0));
    RTC_CC0(RTC0) = (uint32_t)tick & RTC_COUNTER_MASK;
    RTC_INTENSET(RTC0) = RTC_INT_COMPARE0;
    return clock_ticks() + NEAREST_ALARM_TICKS <= tick;
}

void clock_interrupt(void) {
    RTC_INTENCLR(RTC0) = RTC_INT_COMPARE0;
    clear_event(&RTC_EVENTS_COMPARE0(RTC0));
}
