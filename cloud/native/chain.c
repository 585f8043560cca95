#include "chain.h"

#include <stdlib.h>

typedef struct {
    uint64_t low, high;
} exponent;

typedef struct hm_chain_term {
    exponent power;
    size_t slot;
} heap_term;

static bool is_below(exponent left, exponent right) {
    /* No short circuit: the heap's comparisons are coin tosses to a branch predictor. */
    return (left.high < right.high) | ((left.high == right.high) & (left.low < right.low));
}

static bool is_zero(exponent value) {
    return (value.low | value.high) == 0;
}

static exponent minus(exponent left, exponent right) {
    return (exponent){left.low - right.low, left.high - right.high - (left.low < right.low)};
}

static exponent half(exponent value) {
    return (exponent){value.low >> 1 | value.high << 63, value.high >> 1};
}

/* Fills the hole at `top` of a heap whose largest is first. The term usually belongs near the
 * leaves, so the hole goes all the way down before the term climbs back. */
static void sift(heap_term *heap, size_t count, size_t top, heap_term term) {
    size_t hole = top;
    for (size_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && is_below(heap[child].power, heap[child + 1].power);
        heap[hole] = heap[child];
        hole = child;
    }
    while (hole > top && is_below(heap[(hole - 1) / 2].power, term.power)) {
        heap[hole] = heap[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap[hole] = term;
}

bool hm_chain_init(hm_chain *chain, const hm_terms *terms) {
    heap_term *heap = malloc(terms->count * sizeof *heap);
    *chain = (hm_chain){.heap = heap, .result = terms->count};
    if (heap == NULL) {
        return false;
    }
    for (size_t slot = 0; slot < terms->count; slot++) {
        heap_term term = {.slot = slot};
        memcpy(&term.power, terms->exponents + slot * HM_EXPONENT_BYTES, HM_EXPONENT_BYTES);
        if (!is_zero(term.power)) {
            heap[chain->count++] = term;
        }
    }
    for (size_t top = chain->count / 2; top > 0; top--) {
        sift(heap, chain->count, top - 1, heap[top - 1]);
    }
    return true;
}

bool hm_chain_next(hm_chain *chain, hm_step *step) {
    heap_term *heap = chain->heap;
    const size_t count = chain->count;
    if (count == 0) {
        return false;
    }
    heap_term largest = heap[0];
    const heap_term *next = heap + 1 + (count > 2 && is_below(heap[1].power, heap[2].power));
    /* An exponent far above the rest is made even and halved instead, so that no input costs much
     * more than plain squaring and multiplying would. */
    if (count > 1 && is_below(half(half(largest.power)), next->power)) {
        *step = (hm_step){next->slot, largest.slot};
        largest.power = minus(largest.power, next->power);
    } else if (largest.power.low % 2 == 1) {
        *step = (hm_step){chain->result, largest.slot};
        largest.power.low--;
    } else {
        *step = (hm_step){largest.slot, largest.slot};
        largest.power = half(largest.power);
    }
    if (is_zero(largest.power)) {
        largest = heap[--chain->count];
    }
    sift(heap, chain->count, 0, largest);
    return true;
}
