/* What this board's drivers offer one another, beyond board.h. */
#ifndef DRIVERS_H
#define DRIVERS_H

#include <stdbool.h>
#include <stdint.h>

void watchdog_start(void);

void clock_start(void);
/* Of 32,768 Hz, since boot. Not for handlers. */
uint64_t clock_ticks(void);
/* Interrupts once, at that tick. False if it is past, or too near for the RTC to be sure of it. */
bool clock_set_alarm(uint64_t tick);
void clock_interrupt(void);

void flash_enable_cache(void);

/* The `arm` calls ask for an interrupt at the next news, or return false if there is some now. */
void modem_uart_start(void);
bool modem_uart_arm(void);
void modem_uart_interrupt(void);

void sensor_uart_start(bool slow);
bool sensor_uart_arm(void);
void sensor_uart_interrupt(void);

void pulses_start(void);
void pulses_interrupt(void);

#endif
