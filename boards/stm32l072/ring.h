/* A queue of bytes between one interrupt handler and the main loop. It needs no lock. */
#ifndef RING_H
#define RING_H

#include <stddef.h>
#include <stdint.h>

/* One byte stays unused, to tell full from empty. */
struct ring {
    volatile uint8_t *bytes;
    uint16_t size;
    volatile uint16_t head; /* Only the writer moves it. */
    volatile uint16_t tail; /* Only the reader moves it. */
};

#define RING_OF(array) {.bytes = (array), .size = sizeof(array)}

size_t ring_room(const struct ring *ring);
/* Both return the bytes moved. */
size_t ring_write(struct ring *ring, const uint8_t *data, size_t length);
size_t ring_read(struct ring *ring, uint8_t *out, size_t capacity);

#endif
