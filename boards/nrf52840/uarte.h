/*
 * A UARTE that receives with no help from the core, which flash operations stall. EasyDMA fills a
 * ring and starts over by a shortcut. It does not tell how far it is, so a TIMER counts the bytes
 * through a PPI channel.
 */
#ifndef UARTE_H
#define UARTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct uarte_state {
    uint32_t taken; /* Bytes read or lost, mod 2^32. */
    uint32_t seen;  /* Bytes that had arrived at the last read or wake-up. */
    uint16_t next;  /* Where byte number `taken` goes in the ring. */
    bool sending;
};

struct uarte {
    uintptr_t base;
    uintptr_t timer;
    uint8_t irq;
    uint8_t ppi_channel;
    uint8_t tx_pin;
    uint8_t rx_pin;
    volatile uint8_t *ring;
    uint16_t ring_bytes;
    struct uarte_state *state;
};

/* 8N1, without flow control. `baudrate` is the register's value. */
void uarte_start(const struct uarte *uarte, uint32_t baudrate);

/* An overflow loses the oldest bytes. None is ever repeated, or given out of order. */
size_t uarte_read(const struct uarte *uarte, uint8_t *out, size_t capacity);

/* `data` must be in RAM, and stay as it is while uarte_sending(). */
void uarte_send(const struct uarte *uarte, const uint8_t *data, size_t length);
bool uarte_sending(const struct uarte *uarte);

/* These ask for one interrupt, or return false if what it would tell has already happened. */
bool uarte_arm_for_byte(const struct uarte *uarte);
bool uarte_arm_for_sent(const struct uarte *uarte);
void uarte_interrupt(const struct uarte *uarte);

#endif
