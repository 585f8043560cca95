#include "methods.h"

#include <stdlib.h>

#define END UINT32_MAX
#define CACHE_LINE 64
/* Measured, in single products: one lane's share of a product, and a window's final steps. */
#define LANE_PRODUCT_COST 0.69
#define LANE_WINDOW_COST 35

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

static void fill_buckets(const bucket_lists *lists, const hm_terms *terms, unsigned low,
                         unsigned bits) {
    memset(lists->first, 0xff, sizeof *lists->first << bits);
    for (uint32_t term = 0; term < terms->count; term++) {
        const uint32_t digit = hm_digit(terms, term, low, bits);
        lists->next[term] = lists->first[digit];
        lists->first[digit] = term;
    }
}

/* Going down the digits, `running` holds every base whose digit is at least d. Multiplying it into
 * `out` once for each d raises every base to its own digit. */
static void multiply_window(hm_product *out, const hm_terms *terms, unsigned bits,
                            const bucket_lists *lists, const hm_modulus *modulus) {
    const uint32_t digits = UINT32_C(1) << bits;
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

/* Multiplies together values that arrive one at a time, four to a product. */
typedef struct {
    hm_lanes product, waiting;
    size_t count; /* of those waiting */
} collector;

static void collect(collector *all, const hm_digits *values, size_t lane,
                    const hm_lane_modulus *lanes) {
    for (size_t digit = 0; digit < lanes->digits; digit++) {
        all->waiting[digit][all->count] = values[digit][lane];
    }
    if (++all->count == HM_LANES) {
        hm_lanes_multiply(all->product, all->product, all->waiting, lanes);
        all->count = 0;
    }
}

/* A lane's way down its buckets. */
typedef struct {
    uint32_t digit, lowest, term;
    bool started;
} cursor;

/* The lane's next base, or NULL after its last. Collects `running` between buckets. */
static const void *advance(cursor *at, size_t lane, const hm_digits *running, collector *all,
                           const hm_terms *terms, const bucket_lists *lists,
                           const hm_lane_modulus *lanes) {
    while (at->term == END) {
        if (at->digit == at->lowest) {
            return NULL;
        }
        if (at->started) {
            collect(all, running, lane, lanes);
        }
        at->digit--;
        at->term = at->digit == 0 ? END : lists->first[at->digit];
    }
    const uint32_t term = at->term;
    at->term = lists->next[term];
    at->started = true;
    prefetch_term(terms, lists, at->term != END ? at->term : lists->first[at->digit - 1]);
    return hm_base(terms, term);
}

/* Each lane does `multiply_window` on a quarter of the digits, as if they began at 0. Lane k's
 * bases then still lack the power k * quarter. */
static void multiply_window_in_lanes(hm_product *out, const hm_terms *terms, unsigned bits,
                                     const bucket_lists *lists, const hm_lane_modulus *lanes) {
    const uint32_t quarter = (UINT32_C(1) << bits) / HM_LANES;
    cursor cursors[HM_LANES];
    for (uint32_t lane = 0; lane < HM_LANES; lane++) {
        cursors[lane] = (cursor){(lane + 1) * quarter, lane * quarter, END, false};
    }
    collector all = {.count = 0};
    hm_lanes running, factor;
    hm_lanes_load_same(all.product, lanes->one, lanes);
    hm_lanes_load_same(running, lanes->one, lanes);
    for (;;) {
        const void *bases[HM_LANES];
        bool busy = false;
        for (size_t lane = 0; lane < HM_LANES; lane++) {
            const void *base = advance(&cursors[lane], lane, running, &all, terms, lists, lanes);
            bases[lane] = base != NULL ? base : lanes->one;
            busy |= base != NULL;
        }
        if (!busy) {
            break;
        }
        hm_lanes_load(factor, bases, lanes);
        hm_lanes_multiply(running, running, factor, lanes);
    }
    hm_lanes_load_same(factor, lanes->one, lanes);
    while (all.count != 0) {
        collect(&all, factor, 0, lanes);
    }

    mp_limb_t values[HM_LANES][HM_MAX_LIMBS];
    hm_product above = {.started = false}, lacking = {.started = false};
    hm_lanes_store(values, running, lanes);
    for (size_t lane = HM_LANES - 1; lane > 0; lane--) {
        hm_product_times(&above, values[lane], lanes->modulus);
        hm_product_times(&lacking, above.value, lanes->modulus);
    }
    hm_product_square(&lacking, bits - 2, lanes->modulus);
    hm_product_times(out, lacking.value, lanes->modulus);
    hm_lanes_store(values, all.product, lanes);
    for (size_t lane = 0; lane < HM_LANES; lane++) {
        hm_product_times(out, values[lane], lanes->modulus);
    }
}

bool hm_buckets(hm_product *out, const hm_terms *terms, unsigned low, unsigned high,
                unsigned windows, const hm_modulus *modulus) {
    const unsigned bits = high - low;
    const size_t most_digits = (size_t)HM_LANES + ((size_t)1 << ((bits + windows - 1) / windows));
    uint32_t *memory = malloc((most_digits + terms->count) * sizeof *memory);
    if (memory == NULL) {
        return false;
    }
    const bucket_lists lists = {memory, memory + most_digits};
    hm_lane_modulus lanes;
    if (modulus->lanes) {
        hm_lane_modulus_init(&lanes, modulus);
    }
    for (unsigned window = windows; window > 0; window--) {
        const unsigned start = hm_window_start(bits, windows, window - 1);
        const unsigned window_bits = hm_window_start(bits, windows, window) - start;
        hm_product_square(out, window_bits, modulus);
        /* A one-bit window still gives each lane a bucket. */
        memset(lists.first, 0xff, HM_LANES * sizeof *lists.first);
        fill_buckets(&lists, terms, low + start, window_bits);
        if (modulus->lanes) {
            multiply_window_in_lanes(out, terms, window_bits < 2 ? 2 : window_bits, &lists, &lanes);
        } else {
            multiply_window(out, terms, window_bits, &lists, modulus);
        }
    }
    hm_product_square(out, low, modulus);
    free(memory);
    return true;
}

double hm_buckets_cost(size_t count, double window_bits, bool lanes) {
    /* A fractional width stands for a mix of the two whole widths around it. */
    const unsigned whole = (unsigned)window_bits;
    const double digits = (double)(1U << whole) * (1 + window_bits - whole);
    if (lanes) {
        return LANE_PRODUCT_COST * ((double)count + digits) + LANE_WINDOW_COST;
    }
    return ((double)count / digits + 1) * (digits - 1);
}
