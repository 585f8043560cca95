/* A queue of pads to add to sums or take from them. It hashes four blocks at a time, whatever
 * seeds they come from, and neighbouring requests share their pads and blocks.
 * Labels decide every branch and address; seeds and pads decide none. */
#ifndef HM_PADS_H
#define HM_PADS_H

#include <stdbool.h>

#include "keccak.h"
#include "word.h"

enum {
    HM_SEED_BYTES = 32,
    HM_PADS_PER_BLOCK = 8,
    HM_QUEUED_PADS = 128,
};

/* A label without its slot. */
typedef struct {
    const unsigned char *seed;
    uint32_t channel_and_revision; /* the channel is the low half */
} hm_stream;

typedef struct {
    hm_word *plus, *minus; /* either may be NULL */
    uint32_t way, position;
} hm_request;

typedef struct {
    hm_permute *permute;
    size_t blocks_hashed;
    /* The pad that ends the latest masks, held back in case the next ones start with it. */
    hm_stream held_stream;
    uint64_t held_slot;
    hm_word *held_minus;
    /* The block that was absorbed last. */
    hm_stream stream;
    uint64_t block;
    uint32_t ways, queued;
    hm_request requests[HM_QUEUED_PADS];
    hm_states states;
} hm_queue;

static inline bool hm_same_stream(hm_stream left, hm_stream right) {
    return left.seed == right.seed && left.channel_and_revision == right.channel_and_revision;
}

/* Adds pad(slot) to the sum, by the time of the next flush. */
void hm_add_pad(hm_queue *queue, hm_stream stream, uint64_t slot, hm_word *sum);
/* Likewise for the masks of the slots from `first` up to `end`: pad(first) - pad(end). */
void hm_add_masks(hm_queue *queue, hm_stream stream, uint64_t first, uint64_t end, hm_word *sum);
void hm_flush(hm_queue *queue);

/* Clears memory in a way that the compiler cannot drop. */
void hm_wipe(void *memory, size_t bytes);
/* Clears the stack below the caller, where the permutation left its working state. */
void hm_wipe_stack(void);

#endif
