#include "ladder.h"

#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/random.h>
#endif

#define MESSAGE_BITS (8 * HM_MESSAGE_BYTES)
#define MAX_ENTROPY_BYTES 256

bool hm_ladder_init(hm_ladder *ladder, const unsigned char *n, const unsigned char *y,
                    size_t size) {
    hm_modulus *modulus = &ladder->modulus;
    if (!hm_modulus_init(modulus, n, size, HM_SECRET_VALUES)) {
        return false;
    }
    mp_limb_t base[HM_MAX_LIMBS];
    memcpy(base, y, size);
    hm_multiply(base, base, modulus->r_squared, modulus);
    hm_tabulate_powers(ladder->powers_of_y, HM_LADDER_ENTRIES, base, modulus);
    if (modulus->lanes) {
        hm_lane_modulus lanes;
        hm_lane_modulus_init(&lanes, modulus);
        for (mp_size_t at = 0; at < (mp_size_t)HM_LADDER_ENTRIES * modulus->limbs;
             at += modulus->limbs) {
            hm_to_lane_form(ladder->lane_powers_of_y + at, ladder->powers_of_y + at, &lanes);
        }
    }
    return true;
}

/* Uniform from 1 to N - 1. A rejected draw says nothing about the one that is kept. An x that
 * shares a factor with N is as unlikely as guessing that factor. */
static bool draw(mp_limb_t *x, const hm_modulus *modulus) {
    static const mp_limb_t zero[HM_MAX_LIMBS] = {0};
    mp_limb_t difference[HM_MAX_LIMBS];
    do {
        for (size_t done = 0; done < modulus->bytes; done += MAX_ENTROPY_BYTES) {
            const size_t left = modulus->bytes - done;
            if (getentropy((unsigned char *)x + done,
                           left < MAX_ENTROPY_BYTES ? left : MAX_ENTROPY_BYTES) != 0) {
                return false;
            }
        }
    } while (mpn_sub_n(difference, x, modulus->n, modulus->limbs) == 0 ||
             hm_equal_mask(x, zero, modulus->limbs) != 0);
    return true;
}

static unsigned window_below(unsigned high) {
    return high < HM_LADDER_BITS ? high : HM_LADDER_BITS;
}

static void climb(mp_limb_t *value, const unsigned char *message, const hm_ladder *ladder) {
    for (unsigned high = MESSAGE_BITS; high > 0;) {
        const unsigned bits = window_below(high);
        high -= bits;
        hm_square(value, bits, &ladder->modulus);
        hm_multiply_by_entry(value, ladder->powers_of_y, 1U << bits,
                             hm_bits_at(message, HM_MESSAGE_BYTES, high, bits), &ladder->modulus);
    }
}

static void climb_in_lanes(mp_limb_t values[HM_LANES][HM_MAX_LIMBS], const unsigned char *messages,
                           const hm_ladder *ladder) {
    hm_lane_modulus lanes;
    hm_lane_modulus_init(&lanes, &ladder->modulus);
    hm_lanes value, factor;
    hm_lanes_load_rows(value, values, &lanes);
    for (unsigned high = MESSAGE_BITS; high > 0;) {
        const unsigned bits = window_below(high);
        high -= bits;
        hm_lanes_square(value, bits, &lanes);
        for (size_t lane = 0; lane < HM_LANES; lane++) {
            const unsigned char *message = messages + lane * HM_MESSAGE_BYTES;
            hm_select(values[lane], ladder->lane_powers_of_y, 1U << bits,
                      hm_bits_at(message, HM_MESSAGE_BYTES, high, bits), &ladder->modulus);
        }
        hm_lanes_load_rows(factor, values, &lanes);
        hm_lanes_multiply(value, value, factor, &lanes);
    }
    hm_lanes_store(values, value, &lanes);
}

bool hm_encrypt(unsigned char *ciphertexts, const unsigned char *messages, size_t count,
                const hm_ladder *ladder) {
    const hm_modulus *modulus = &ladder->modulus;
    /* A draw is taken as Montgomery or lane form: dividing by the radix keeps it uniform. */
    _Alignas(HM_LINE_BYTES) mp_limb_t values[HM_LANES][HM_MAX_LIMBS];
    for (size_t i = 0; i < count; i++) {
        if (!draw(values[i], modulus)) {
            return false;
        }
    }
    if (modulus->lanes && count == HM_LANES) {
        climb_in_lanes(values, messages, ladder);
    } else {
        for (size_t i = 0; i < count; i++) {
            climb(values[i], messages + i * HM_MESSAGE_BYTES, ladder);
        }
    }
    for (size_t i = 0; i < count; i++) {
        static const mp_limb_t one[HM_MAX_LIMBS] = {1};
        hm_multiply(values[i], values[i], one, modulus);
        hm_normalise(values[i], modulus);
        memcpy(ciphertexts + i * modulus->bytes, values[i], modulus->bytes);
    }
    return true;
}
