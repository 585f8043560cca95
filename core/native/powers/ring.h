/* Montgomery products mod an odd N, or mod N^2. No branch or address depends on a value, nor
 * on N but in `hm_ring_load`, where GMP's silent division inverts its top limb.
 *
 * Mod N^2 an element is two digits below N, and stands for (low - high N) / R. The product of the
 * high digits vanishes, and both reductions are mod N: five half-size products in place of eight.
 */
#ifndef HM_RING_H
#define HM_RING_H

#include "montgomery.h"

#define HM_DIGIT_LIMBS (HM_MAX_LIMBS / 2)

typedef mp_limb_t hm_element[HM_MAX_LIMBS];

typedef struct {
    mp_size_t limbs; /* of N */
    size_t size;     /* limbs of an element */
    bool squared, adx;
    mp_limb_t negated_inverse;
    mp_limb_t n[HM_DIGIT_LIMBS];
    hm_element r_squared;
} hm_ring;

/* `packed` is N and then the digits of R^2, all equally wide. False unless N is odd and its last
 * limb is not zero. Hold the GIL. */
bool hm_ring_init(hm_ring *ring, const unsigned char *packed, size_t size, bool squared);

/* Any of the three may be the same. */
void hm_ring_multiply(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                      const hm_ring *ring);

/* A number is little-endian, below the modulus and as wide as an element. */
void hm_ring_load(mp_limb_t *out, const unsigned char *number, const hm_ring *ring);
void hm_ring_store(unsigned char *number, const mp_limb_t *value, const hm_ring *ring);

void hm_ring_one(mp_limb_t *out, const hm_ring *ring);

#endif
