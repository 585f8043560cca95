#include "ring.h"

static uint16_t after(const struct ring *ring, uint16_t index) {
    return index + 1 == ring->size ? 0 : (uint16_t)(index + 1);
}

size_t ring_room(const struct ring *ring) {
    size_t head = ring->head;
    size_t tail = ring->tail;
    return (tail > head ? tail : tail + ring->size) - head - 1;
}

size_t ring_write(struct ring *ring, const uint8_t *data, size_t length) {
    size_t count = 0;
    while (count < length && after(ring, ring->head) != ring->tail) {
        ring->bytes[ring->head] = data[count++];
        ring->head = after(ring, ring->head);
    }
    return count;
}

size_t ring_read(struct ring *ring, uint8_t *out, size_t capacity) {
    size_t count = 0;
    while (count < capacity && ring->tail != ring->head) {
        out[count++] = ring->bytes[ring->tail];
        ring->tail = after(ring, ring->tail);
    }
    return count;
}
