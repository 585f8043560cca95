#include "methods.h"

#include <stdlib.h>

#define END UINT32_MAX
#define CACHE_LINE 64

/* A bucket is a linked list of the terms that share a digit. It holds no big number, so a window
 * needs 4 bytes a term and 4 a bucket. */
typedef struct {
    uint32_t *first; /* by digit */
    uint32_t *next;  /* by term */
} bucket_lists;

static void prefetch_term(const hm_terms *terms, const bucket_lists *lists, uint32_t term) {
    if (term == END) {
        return;
    }
    __builtin_prefetch(&lists->next[term]);
    for (size_t offset = 0; offset < terms->width; offset += CACHE_LINE) {
        __builtin_prefetch(hm_base(terms, term) + offset);
    }
    __builtin_prefetch(hm_base(terms, term) + terms->width - 1);
}

/* Going down the digits, `running` holds every base whose digit is at least d. Multiplying it into
 * `out` once for each d raises every base to its own digit. */
static void multiply_window(hm_product *out, const hm_terms *terms, unsigned low, unsigned bits,
                            const bucket_lists *lists, const hm_modulus *modulus) {
    const uint32_t digits = UINT32_C(1) << bits;
    memset(lists->first, 0xff, digits * sizeof *lists->first);
    for (uint32_t term = 0; term < terms->count; term++) {
        const uint32_t digit = hm_digit(terms, term, low, bits);
        lists->next[term] = lists->first[digit];
        lists->first[digit] = term;
    }

    hm_product running = {.started = false};
    mp_limb_t base[HM_MAX_LIMBS];
    for (uint32_t digit = digits - 1; digit > 0; digit--) {
        for (uint32_t term = lists->first[digit]; term != END; term = lists->next[term]) {
            const uint32_t next = lists->next[term];
            prefetch_term(terms, lists, next != END ? next : lists->first[digit - 1]);
            memcpy(base, hm_base(terms, term), terms->width);
            hm_product_times(&running, base, modulus);
        }
        if (running.started) {
            hm_product_times(out, running.value, modulus);
        }
    }
}

bool hm_buckets(hm_product *out, const hm_terms *terms, unsigned low, unsigned high,
                unsigned windows, const hm_modulus *modulus) {
    const unsigned bits = high - low;
    const size_t most_digits = (size_t)1 << ((bits + windows - 1) / windows);
    uint32_t *memory = malloc((most_digits + terms->count) * sizeof *memory);
    if (memory == NULL) {
        return false;
    }
    const bucket_lists lists = {memory, memory + most_digits};
    for (unsigned window = windows; window > 0; window--) {
        const unsigned start = hm_window_start(bits, windows, window - 1);
        const unsigned window_bits = hm_window_start(bits, windows, window) - start;
        hm_product_square(out, window_bits, modulus);
        multiply_window(out, terms, low + start, window_bits, &lists, modulus);
    }
    hm_product_square(out, low, modulus);
    free(memory);
    return true;
}

double hm_buckets_cost(size_t count, double window_bits) {
    /* A fractional width stands for a mix of the two whole widths around it. */
    const unsigned whole = (unsigned)window_bits;
    const double digits = (double)(1U << whole) * (1 + window_bits - whole);
    return ((double)count / digits + 1) * (digits - 1);
}
