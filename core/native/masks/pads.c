#include "pads.h"

#include <string.h>

enum {
    SHAKE_SUFFIX = 0x1f,
    LAST_RATE_LANE = 20,
    WIPED_STACK_BYTES = 8192,
};

static const unsigned char domain[] = "hushmeter/pad/v1";

static inline uint64_t little_endian(const unsigned char *bytes) {
    uint64_t lane;
    memcpy(&lane, bytes, sizeof lane);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    lane = __builtin_bswap64(lane);
#endif
    return lane;
}

/* The 60-byte message and the eight pads each fit SHAKE128's rate: a block is one permutation. */
static void absorb(hm_queue *queue, hm_stream stream, uint64_t block) {
    uint64_t (*lanes)[HM_KECCAK_WAYS] = queue->states.lanes;
    const uint32_t way = queue->ways++;
    for (size_t lane = 0; lane < HM_SEED_BYTES / 8; lane++) {
        lanes[lane][way] = little_endian(stream.seed + 8 * lane);
    }
    lanes[4][way] = little_endian(domain);
    lanes[5][way] = little_endian(domain + 8);
    lanes[6][way] = stream.channel_and_revision | block << 32;
    lanes[7][way] = block >> 32 | (uint64_t)SHAKE_SUFFIX << 32;
    lanes[LAST_RATE_LANE][way] = UINT64_C(1) << 63;
    queue->stream = stream;
    queue->block = block;
}

static void serve_requests(hm_queue *queue) {
    queue->permute(&queue->states);
    for (uint32_t index = 0; index < queue->queued; index++) {
        const hm_request request = queue->requests[index];
        const hm_word pad = {queue->states.lanes[2 * request.position][request.way],
                             queue->states.lanes[2 * request.position + 1][request.way]};
        if (request.plus != NULL) {
            hm_word_add(request.plus, pad);
        }
        if (request.minus != NULL) {
            hm_word_subtract(request.minus, pad);
        }
    }
    memset(&queue->states, 0, sizeof queue->states);
    queue->blocks_hashed += queue->ways;
    queue->ways = queue->queued = 0;
}

static inline void enqueue(hm_queue *queue, hm_stream stream, uint64_t slot, hm_word *plus,
                           hm_word *minus) {
    if (plus == minus) { /* nothing is asked, or two pieces of one sum meet here and it cancels */
        return;
    }
    const uint64_t block = slot / HM_PADS_PER_BLOCK;
    const bool same_block = block == queue->block && hm_same_stream(stream, queue->stream);
    if (queue->queued == HM_QUEUED_PADS || (!same_block && queue->ways == HM_KECCAK_WAYS)) {
        serve_requests(queue);
    }
    if (!same_block || queue->ways == 0) {
        absorb(queue, stream, block);
    }
    queue->requests[queue->queued++] =
        (hm_request){plus, minus, queue->ways - 1, (uint32_t)(slot % HM_PADS_PER_BLOCK)};
}

static void release_held(hm_queue *queue) {
    enqueue(queue, queue->held_stream, queue->held_slot, NULL, queue->held_minus);
    queue->held_minus = NULL;
}

void hm_add_pad(hm_queue *queue, hm_stream stream, uint64_t slot, hm_word *sum) {
    enqueue(queue, stream, slot, sum, NULL);
}

void hm_add_masks(hm_queue *queue, hm_stream stream, uint64_t first, uint64_t end, hm_word *sum) {
    if (first != queue->held_slot || !hm_same_stream(stream, queue->held_stream)) {
        release_held(queue);
    }
    enqueue(queue, stream, first, sum, queue->held_minus);
    queue->held_stream = stream;
    queue->held_slot = end;
    queue->held_minus = sum;
}

void hm_flush(hm_queue *queue) {
    release_held(queue);
    if (queue->queued > 0) {
        serve_requests(queue);
    }
}

void hm_wipe(void *memory, size_t bytes) {
    memset(memory, 0, bytes);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

__attribute__((noinline)) void hm_wipe_stack(void) {
    unsigned char below[WIPED_STACK_BYTES];
    hm_wipe(below, sizeof below);
}
