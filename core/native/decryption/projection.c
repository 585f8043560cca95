#include "projection.h"

#include <string.h>

/* The exponent is secret, so the windows do not slide. Lanes have larger entries to scan. */
#define WINDOW_BITS 5
#define WINDOW_ENTRIES (1U << WINDOW_BITS)
#define LANE_WINDOW_BITS 4
#define LANE_WINDOW_ENTRIES (1U << LANE_WINDOW_BITS)

static size_t count_windows(const hm_modulus *prime, unsigned bits) {
    return (8 * (prime->bytes - HM_MESSAGE_BYTES) + bits - 1) / bits;
}

static unsigned exponent_digit(const hm_modulus *prime, size_t window, unsigned bits) {
    return hm_bits_at((const unsigned char *)prime->n, prime->bytes,
                      8 * HM_MESSAGE_BYTES + window * bits, bits);
}

static void raise_one(mp_limb_t *value, const hm_modulus *prime) {
    _Alignas(HM_LINE_BYTES) mp_limb_t powers[WINDOW_ENTRIES * HM_MAX_PRIME_LIMBS];
    hm_tabulate_powers(powers, WINDOW_ENTRIES, value, prime);
    size_t window = count_windows(prime, WINDOW_BITS) - 1;
    hm_select(value, powers, WINDOW_ENTRIES, exponent_digit(prime, window, WINDOW_BITS), prime);
    while (window-- > 0) {
        hm_square(value, WINDOW_BITS, prime);
        hm_multiply_by_entry(value, powers, WINDOW_ENTRIES,
                             exponent_digit(prime, window, WINDOW_BITS), prime);
    }
}

static void raise_in_lanes(mp_limb_t values[HM_LANES][HM_MAX_LIMBS], const hm_modulus *prime) {
    hm_lane_modulus lanes;
    hm_lane_modulus_init(&lanes, prime);
    for (size_t lane = 0; lane < HM_LANES; lane++) {
        hm_to_lane_form(values[lane], values[lane], &lanes);
    }
    hm_digits powers[LANE_WINDOW_ENTRIES * HM_LANE_DIGITS(HM_MAX_PRIME_BYTES)];
    const size_t digits = lanes.digits;
    hm_lanes_load_same(powers, lanes.one, &lanes);
    hm_lanes_load_rows(powers + digits, values, &lanes);
    for (size_t power = 2; power < LANE_WINDOW_ENTRIES; power++) {
        hm_lanes_multiply(powers + power * digits, powers + (power - 1) * digits, powers + digits,
                          &lanes);
    }

    hm_digits value[HM_LANE_DIGITS(HM_MAX_PRIME_BYTES)], factor[HM_LANE_DIGITS(HM_MAX_PRIME_BYTES)];
    size_t window = count_windows(prime, LANE_WINDOW_BITS) - 1;
    hm_lanes_select(value, powers, LANE_WINDOW_ENTRIES,
                    exponent_digit(prime, window, LANE_WINDOW_BITS), &lanes);
    while (window-- > 0) {
        hm_lanes_square(value, LANE_WINDOW_BITS, &lanes);
        hm_lanes_select(factor, powers, LANE_WINDOW_ENTRIES,
                        exponent_digit(prime, window, LANE_WINDOW_BITS), &lanes);
        hm_lanes_multiply(value, value, factor, &lanes);
    }
    hm_lanes_store(values, value, &lanes);
}

void hm_project(mp_limb_t out[][HM_MAX_LIMBS], const unsigned char *ciphertexts, size_t count,
                const hm_modulus *prime) {
    for (size_t i = 0; i < count; i++) {
        mp_limb_t wide[2 * HM_MAX_PRIME_LIMBS];
        memcpy(wide, ciphertexts + i * 2 * prime->bytes, 2 * prime->bytes);
        /* The reduction divides by R, and each product multiplies by it. */
        hm_reduce(out[i], wide, prime);
        hm_multiply(out[i], out[i], prime->r_squared, prime);
        hm_multiply(out[i], out[i], prime->r_squared, prime);
    }
    if (prime->lanes && count == HM_LANES) {
        raise_in_lanes(out, prime);
    } else {
        for (size_t i = 0; i < count; i++) {
            raise_one(out[i], prime);
        }
    }
}
