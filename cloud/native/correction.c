#include "correction.h"

#include <stdlib.h>

#include "lanes.h"

#define PIECE_BITS 32
#define PIECES (HM_EXPONENT_BITS / PIECE_BITS + 1)
#define MAX_DIGIT_BITS 8

/* The width must divide PIECE_BITS, so that no digit straddles two pieces. */
static unsigned cheapest_digit_bits(size_t uses) {
    unsigned best = 1;
    double best_cost = 0;
    for (unsigned bits = 1; bits <= MAX_DIGIT_BITS; bits *= 2) {
        const double digits = 1U << bits;
        const double cost = (digits - 1) * (1 + (double)uses / digits) / bits;
        if (bits == 1 || cost < best_cost) {
            best = bits;
            best_cost = cost;
        }
    }
    return best;
}

static mp_limb_t *entry(const hm_correction *correction, unsigned row, unsigned digit,
                        const hm_modulus *modulus) {
    const size_t per_row = (1U << correction->digit_bits) - 1;
    return correction->table + (row * per_row + digit - 1) * (size_t)modulus->limbs;
}

bool hm_correction_init(hm_correction *correction, bool lanes, unsigned sum_bits, size_t uses,
                        const hm_modulus *modulus) {
    correction->digit_bits = cheapest_digit_bits(uses);
    correction->rows = (sum_bits + correction->digit_bits - 1) / correction->digit_bits;
    const unsigned digits = 1U << correction->digit_bits;
    correction->table = malloc((size_t)correction->rows * (digits - 1) * modulus->bytes);
    if (correction->table == NULL) {
        return false;
    }
    memcpy(correction->table, modulus->r_squared, modulus->bytes);
    if (lanes) {
        hm_lane_modulus lane_modulus;
        hm_lane_modulus_init(&lane_modulus, modulus);
        hm_to_lane_form(correction->table, correction->table, &lane_modulus);
    }
    for (unsigned row = 0; row < correction->rows; row++) {
        /* One step past a row's last entry is the next row's first. */
        const unsigned last = row + 1 < correction->rows ? digits : digits - 1;
        for (unsigned digit = 2; digit <= last; digit++) {
            hm_multiply(entry(correction, row, digit, modulus),
                        entry(correction, row, digit - 1, modulus),
                        entry(correction, row, 1, modulus), modulus);
        }
    }
    return true;
}

void hm_correction_free(hm_correction *correction) {
    free(correction->table);
    correction->table = NULL;
}

static void sum_exponents(uint64_t sum[PIECES], const hm_terms *terms, unsigned low,
                          unsigned high) {
    for (unsigned bit = low; bit < high;) {
        const unsigned room = PIECE_BITS - bit % PIECE_BITS;
        const unsigned bits = high - bit < room ? high - bit : room;
        for (size_t term = 0; term < terms->count; term++) {
            sum[bit / PIECE_BITS] += (uint64_t)hm_digit(terms, term, bit, bits) << bit % PIECE_BITS;
        }
        bit += bits;
    }
    for (unsigned piece = 0; piece + 1 < PIECES; piece++) {
        sum[piece + 1] += sum[piece] >> PIECE_BITS;
        sum[piece] &= UINT32_MAX;
    }
}

void hm_correct(hm_product *product, const hm_correction *correction, const hm_terms *terms,
                unsigned low, unsigned high, const hm_modulus *modulus) {
    uint64_t sum[PIECES] = {0};
    sum_exponents(sum, terms, low, high);
    const unsigned digit_mask = (1U << correction->digit_bits) - 1;
    for (unsigned row = 0; row < correction->rows; row++) {
        const unsigned bit = row * correction->digit_bits;
        const unsigned digit = (unsigned)(sum[bit / PIECE_BITS] >> bit % PIECE_BITS) & digit_mask;
        if (digit != 0) {
            hm_product_times(product, entry(correction, row, digit, modulus), modulus);
        }
    }
}
