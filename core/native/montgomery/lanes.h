/* Four Montgomery products at once, one in each 64-bit lane of AVX2, in constant time.
 *
 * Numbers are cut into 28-bit digits, so that a whole column of products fits a lane and carries
 * wait until the end. The radix is therefore S = 2^(28 * digits), at least 16 R. The lane form of
 * x is xS mod N, and values stay below 2R. Use this only if the modulus has `lanes` set. */
#ifndef HM_LANES_H
#define HM_LANES_H

#include <stdint.h>

#include "montgomery.h"

#define HM_LANES 4
#define HM_MAX_LANE_BYTES 384
#define HM_LANE_DIGITS(bytes) ((8 * (bytes) + 4 + 27) / 28)

/* One digit of four numbers. It needs 32-byte alignment, which malloc does not promise. */
typedef uint64_t hm_digits __attribute__((vector_size(8 * HM_LANES)));
typedef hm_digits hm_lanes[HM_LANE_DIGITS(HM_MAX_LANE_BYTES)];

typedef struct {
    hm_lanes n;
    const hm_modulus *modulus;
    size_t digits;
    mp_limb_t one[HM_MAX_LANE_BYTES / sizeof(mp_limb_t)]; /* S mod N */
} hm_lane_modulus;

void hm_lane_modulus_init(hm_lane_modulus *lanes, const hm_modulus *modulus);

/* out = value * S / R, for one number in limbs: from Montgomery form to lane form. */
void hm_to_lane_form(mp_limb_t *out, const mp_limb_t *value, const hm_lane_modulus *lanes);

/* Cuts four numbers as wide as N into digits. They need no alignment. */
void hm_lanes_load(hm_digits *out, const void *const numbers[HM_LANES],
                   const hm_lane_modulus *lanes);

static inline void hm_lanes_load_rows(hm_digits *out, mp_limb_t rows[HM_LANES][HM_MAX_LIMBS],
                                      const hm_lane_modulus *lanes) {
    const void *const numbers[HM_LANES] = {rows[0], rows[1], rows[2], rows[3]};
    hm_lanes_load(out, numbers, lanes);
}

static inline void hm_lanes_load_same(hm_digits *out, const mp_limb_t *number,
                                      const hm_lane_modulus *lanes) {
    const void *const numbers[HM_LANES] = {number, number, number, number};
    hm_lanes_load(out, numbers, lanes);
}

/* Takes four values from lane form to Montgomery form. */
void hm_lanes_store(mp_limb_t out[HM_LANES][HM_MAX_LIMBS], const hm_digits *value,
                    const hm_lane_modulus *lanes);

/* Between products a lane may rest in memory, in this many words of two digits each. */
static inline size_t hm_lane_words(const hm_lane_modulus *lanes) {
    return (lanes->digits + 1) / 2;
}

void hm_lanes_park(uint64_t *const words[HM_LANES], const hm_digits *value,
                   const hm_lane_modulus *lanes);
void hm_lanes_fetch(hm_digits *out, const uint64_t *const words[HM_LANES],
                    const hm_lane_modulus *lanes);

/* out = left * right / S mod N. Any of the three may be the same. */
void hm_lanes_multiply(hm_digits *out, const hm_digits *left, const hm_digits *right,
                       const hm_lane_modulus *lanes);

void hm_lanes_square(hm_digits *value, unsigned times, const hm_lane_modulus *lanes);

/* Copies entry `index` of a table, and reads every entry to do so. There are an even number of
 * entries, of `lanes->digits` each. */
void hm_lanes_select(hm_digits *out, const hm_digits *table, unsigned entries, unsigned index,
                     const hm_lane_modulus *lanes);

#endif
