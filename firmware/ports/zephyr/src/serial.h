/* A UART with buffers that its interrupt fills and drains. It wakes the main loop for both. */
#ifndef SERIAL_H
#define SERIAL_H

#include <zephyr/device.h>
#include <zephyr/sys/ring_buffer.h>

/* Each ring has one writer and one reader, so neither needs a lock. */
struct serial {
    const struct device *uart;
    struct ring_buf *received;
    struct ring_buf *to_send; /* NULL if the UART only listens. */
};

int serial_start(struct serial *serial);

/* These two return the bytes moved, and never block. */
size_t serial_read(const struct serial *serial, uint8_t *out, size_t capacity);
size_t serial_write(const struct serial *serial, const uint8_t *data, size_t length);

void serial_discard(const struct serial *serial);

#endif
