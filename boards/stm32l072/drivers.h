/* What this board's drivers ask of each other. */
#ifndef DRIVERS_H
#define DRIVERS_H

#include "board.h"
#include "registers.h"

/* The core and both peripheral buses. */
#define CLOCK_HZ 32000000u

/* These two do not nest. All handlers share one priority, so none interrupts another. */
static inline void interrupts_off(void) {
    __asm__ volatile("cpsid i" ::: "memory");
}

static inline void interrupts_on(void) {
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
}

/* For hardware that is sure to answer. If it does not, the watchdog ends the wait. */
static inline void await_bits(const volatile uint32_t *status, uint32_t mask, uint32_t wanted) {
    while ((*status & mask) != wanted) {
    }
}

void watchdog_start(void);
void clocks_start(void);

void uptime_start(void);
/* Brings the uptime up to date. True if it has moved since the last call. */
bool uptime_has_moved(void);

/* TIM6 or TIM7 interrupts every `ms`, from 1 to 16,384, until it is stopped. */
void timer_start(uint32_t timer, uint32_t ms);
void timer_stop(uint32_t timer);
/* Clears the timer's interrupt, and tells whether it was due. */
bool timer_acknowledge(uint32_t timer);

void sleep_start(void);
/* Ends the present sleep, or else the next one. */
void sleep_wake(void);
void sleep_interrupt(void);

void uarts_start(uint32_t sensor_baud);
void modem_interrupt(void);
void sensor_interrupt(void);

void pulses_start(void);
void pulses_interrupt(void);

#endif
