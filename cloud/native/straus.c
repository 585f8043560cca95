#include "methods.h"

#include <stdlib.h>

static unsigned window_bits(unsigned exponent_bits) {
    return exponent_bits > 80 ? 4 : exponent_bits > 24 ? 3 : exponent_bits > 12 ? 2 : 1;
}

/* Follows the table's first entry with its cube, its fifth power and so on. */
static void tabulate_odd_powers(mp_limb_t *table, size_t entries, const hm_modulus *modulus) {
    const size_t limbs = (size_t)modulus->limbs;
    if (entries > 1) {
        mp_limb_t square[HM_MAX_LIMBS];
        hm_multiply(square, table, table, modulus);
        for (size_t entry = 1; entry < entries; entry++) {
            hm_multiply(table + entry * limbs, table + (entry - 1) * limbs, square, modulus);
        }
    }
}

/* Writes an exponent as the sum of digits[bit] * 2^bit, with few digits, all of them odd. */
static void recode(uint8_t *digits, const hm_terms *terms, size_t term, unsigned bits) {
    const unsigned window = window_bits(bits);
    for (unsigned bit = 0; bit < bits;) {
        const unsigned taken = bits - bit < window ? bits - bit : window;
        const uint32_t digit = hm_digit(terms, term, bit, taken);
        if (digit % 2 == 1) {
            digits[bit] = (uint8_t)digit;
            bit += taken;
        } else {
            bit++;
        }
    }
}

bool hm_straus(hm_product *out, const hm_terms *terms, unsigned bits, bool convert,
               const hm_modulus *modulus) {
    const size_t limbs = (size_t)modulus->limbs;
    const size_t entries = (size_t)1 << (window_bits(bits) - 1);
    mp_limb_t *tables = malloc(terms->count * entries * modulus->bytes);
    uint8_t *digits = calloc(terms->count, bits);
    const bool allocated = tables != NULL && digits != NULL;
    if (allocated) {
        for (size_t term = 0; term < terms->count; term++) {
            mp_limb_t *table = tables + term * entries * limbs;
            hm_load_base(table, terms, term, convert, modulus);
            tabulate_odd_powers(table, entries, modulus);
            recode(digits + term * bits, terms, term, bits);
        }
        for (unsigned bit = bits; bit > 0; bit--) {
            hm_product_square(out, 1, modulus);
            for (size_t term = 0; term < terms->count; term++) {
                const unsigned digit = digits[term * bits + bit - 1];
                if (digit != 0) {
                    hm_product_times(out, tables + (term * entries + digit / 2) * limbs, modulus);
                }
            }
        }
    }
    free(digits);
    free(tables);
    return allocated;
}
