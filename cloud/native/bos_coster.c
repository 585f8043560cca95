/* a^e b^f = a^(e - f) (ab)^f. Applied to the two largest of n exponents, which differ by about one
 * part in n, that takes nearly log2(n) bits off one of them for a single product. */
#include "methods.h"

#include <stdlib.h>

#define CACHE_LINE 64

typedef struct {
    uint64_t low, high;
} exponent;

typedef struct {
    exponent power;
    mp_limb_t *base;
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

static void prefetch(const mp_limb_t *base, size_t size) {
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) {
        __builtin_prefetch((const unsigned char *)base + offset);
    }
}

static heap_term *second_largest(heap_term *heap, size_t count) {
    return heap + 1 + (count > 2 && is_below(heap[1].power, heap[2].power));
}

/* An exponent far above the rest is halved instead, so that no input costs much more than plain
 * squaring and multiplying would. */
static void drain(hm_product *out, heap_term *heap, size_t count, const hm_modulus *modulus) {
    while (count > 0) {
        heap_term largest = heap[0];
        const heap_term *next = count > 1 ? second_largest(heap, count) : NULL;
        const bool close = next != NULL && is_below(half(half(largest.power)), next->power);
        mp_limb_t *absorber = close ? next->base : NULL;
        const bool odd = largest.power.low % 2 == 1;
        largest.power = close ? minus(largest.power, next->power) : half(largest.power);

        /* The heap goes first, so that the next bases load during the product. */
        const bool spent = is_zero(largest.power);
        count -= spent;
        sift(heap, count, 0, spent ? heap[count] : largest);
        if (count > 1) {
            prefetch(second_largest(heap, count)->base, modulus->bytes);
        }

        if (close) {
            hm_multiply(absorber, absorber, largest.base, modulus);
        } else {
            if (odd) {
                hm_product_times(out, largest.base, modulus);
            }
            hm_square(largest.base, !spent, modulus);
        }
    }
}

bool hm_bos_coster(hm_product *out, const hm_terms *terms, bool convert,
                   const hm_modulus *modulus) {
    heap_term *heap = malloc(terms->count * sizeof *heap);
    mp_limb_t *bases = malloc(terms->count * modulus->bytes);
    const bool allocated = heap != NULL && bases != NULL;
    if (allocated) {
        size_t count = 0;
        for (size_t term = 0; term < terms->count; term++) {
            heap_term *own = &heap[count];
            memcpy(&own->power, terms->exponents + term * HM_EXPONENT_BYTES, HM_EXPONENT_BYTES);
            if (!is_zero(own->power)) {
                own->base = bases + count++ * (size_t)modulus->limbs;
                hm_load_base(own->base, terms, term, convert, modulus);
            }
        }
        for (size_t top = count / 2; top > 0; top--) {
            sift(heap, count, top - 1, heap[top - 1]);
        }
        drain(out, heap, count, modulus);
    }
    free(bases);
    free(heap);
    return allocated;
}

double hm_bos_coster_cost(size_t count, unsigned bits) {
    unsigned log = 0;
    while (count >> (log + 1) != 0) {
        log++;
    }
    const double log2_count = log + (double)count / (double)((size_t)1 << log) - 1;
    return (double)count * (1 + bits / (0.2 + 0.79 * log2_count));
}
