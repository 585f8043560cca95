/*
 * What a Cortex-M board under boards/ supplies. With these drivers, a vector table for its own
 * interrupts, a memory.ld and a board.mk, the rest of this folder makes it a meter.
 */
#ifndef BOARD_H
#define BOARD_H

#include "hushmeter/blob.h"
#include "hushmeter/port.h"

/* Board interrupt handlers go in an array in this section, in the order of their numbers. */
#define BOARD_VECTORS __attribute__((section(".vectors.board"), used))

/* The watchdog must wait longer than this, and than erasing one journal block. */
#define BOARD_LONGEST_SLEEP_MS 4000

/* Starts the clocks, the timer, the watchdog, both UARTs and the input; leaves DTR off. */
void board_init(enum hm_input_kind input);

void board_feed_watchdog(void);
uint64_t board_uptime_ms(void);

/*
 * Sleeps for at most this long. Returns early, or at once, if a UART has bytes that were not there
 * when it was last read, or the modem's UART can take bytes that it refused.
 */
void board_sleep(uint32_t ms);

/* Raw bytes from the hardware's generator, or false. */
bool board_entropy(uint8_t *out, size_t length);

/* The journal's flash, which is memory-mapped. Addresses are absolute; see hushmeter/port.h. */
extern const uint32_t board_sector_bytes;
extern const uint8_t board_write_unit;
extern const uint8_t board_erased_value;
bool board_flash_program(uintptr_t address, const uint8_t *data, size_t length);
bool board_flash_erase(uintptr_t address);

/* The modem's UART, at 115200 8N1. Neither call blocks; both return the bytes moved. */
size_t board_modem_send(const uint8_t *data, size_t length);
size_t board_modem_receive(uint8_t *out, size_t capacity);
/* DTR on asks the modem for a connection, and off hangs up. DCD, if not wired, reads as on. */
void board_modem_dtr(bool on);
bool board_modem_dcd(void);

/* The second UART: the P1 port comes in on it, and the console goes out. */
size_t board_sensor_read(uint8_t *out, size_t capacity);
void board_console_write(const char *text, size_t length);
uint32_t board_pulse_count(void);

/* Restarts the chip. It is also the handler of every fault and unexpected interrupt. */
void board_restart(void);

#endif
