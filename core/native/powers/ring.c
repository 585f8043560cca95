#include "ring.h"

#include <string.h>

#include "adx.h"

#define SCRATCH_LIMBS (4 * (mp_size_t)HM_MAX_LIMBS + 8)

static const hm_element unit = {1};

bool hm_ring_init(hm_ring *ring, const unsigned char *packed, size_t size, bool squared) {
    const size_t digits = squared ? 2 : 1, limbs = size / (digits + 1) / sizeof(mp_limb_t);
    const size_t bytes = limbs * sizeof(mp_limb_t);
    if (limbs == 0 || limbs > HM_DIGIT_LIMBS || bytes * (digits + 1) != size) {
        return false;
    }
    memcpy(ring->n, packed, bytes);
    memcpy(ring->r_squared, packed + bytes, digits * bytes);
    ring->limbs = (mp_size_t)limbs;
    ring->size = digits * limbs;
    ring->squared = squared;
    ring->adx = hm_adx_takes(ring->limbs);
    ring->negated_inverse = hm_negated_inverse(ring->n[0]);
    return ring->n[0] % 2 == 1 && ring->n[limbs - 1] != 0 &&
           mpn_sec_mul_itch(ring->limbs, ring->limbs) <= SCRATCH_LIMBS &&
           mpn_sec_sqr_itch(ring->limbs) <= SCRATCH_LIMBS &&
           mpn_sec_div_qr_itch(2 * ring->limbs, ring->limbs) <= SCRATCH_LIMBS;
}

static void multiply_wide(mp_limb_t *wide, const mp_limb_t *left, const mp_limb_t *right,
                          const hm_ring *ring) {
#if HM_HAVE_ADX
    if (ring->adx) {
        if (left == right) {
            hm_adx_square(wide, left, ring->limbs);
        } else {
            hm_adx_multiply(wide, left, right, ring->limbs);
        }
        return;
    }
#endif
    mp_limb_t scratch[SCRATCH_LIMBS];
    if (left == right) {
        mpn_sec_sqr(wide, left, ring->limbs, scratch);
    } else {
        mpn_sec_mul(wide, left, ring->limbs, right, ring->limbs, scratch);
    }
}

/* (wide + quotient N) / R, with the quotient that makes it whole. Returns the limb above `out`. */
static mp_limb_t reduce(mp_limb_t *out, mp_limb_t *quotient, mp_limb_t *wide, const hm_ring *ring) {
    const mp_size_t limbs = ring->limbs;
    for (mp_size_t i = 0; i < limbs; i++) {
        quotient[i] = wide[i] * ring->negated_inverse;
        wide[i] = mpn_addmul_1(wide + i, ring->n, limbs, quotient[i]);
    }
    return mpn_add_n(out, wide + limbs, wide, limbs);
}

/* Takes N off a value, with `top` above it, unless it is less. Returns 1 if it did. */
static mp_limb_t take_modulus(mp_limb_t *value, mp_limb_t *top, const hm_ring *ring) {
    const mp_limb_t rest = *top - mpn_sub_n(value, value, ring->n, ring->limbs);
    const mp_limb_t less = rest >> (GMP_NUMB_BITS - 1);
    *top = rest + mpn_cnd_add_n(less, value, value, ring->n, ring->limbs);
    return less ^ 1;
}

static void subtract(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                     const hm_ring *ring) {
    mpn_cnd_add_n(mpn_sub_n(out, left, right, ring->limbs), out, out, ring->n, ring->limbs);
}

/* The low digits' product is t R - q N. So the new high digit is (q + the cross products) / R. */
void hm_ring_multiply(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                      const hm_ring *ring) {
    const mp_size_t limbs = ring->limbs;
    _Alignas(64) hm_element wide, cross, quotient;
    mp_limb_t cross_top = 0;
    if (ring->squared) {
        multiply_wide(cross, left, right + limbs, ring);
        if (left != right) {
            multiply_wide(wide, left + limbs, right, ring);
        }
        cross_top = mpn_add_n(cross, cross, left != right ? wide : cross, 2 * limbs);
    }
    multiply_wide(wide, left, right, ring);
    mp_limb_t top = reduce(out, quotient, wide, ring);
    const mp_limb_t carried = take_modulus(out, &top, ring);
    if (ring->squared) {
        mp_limb_t *high = out + limbs;
        mpn_zero(quotient + limbs, limbs);
        cross_top += mpn_add_n(cross, cross, quotient, 2 * limbs);
        cross_top += reduce(high, quotient, cross, ring); /* below 3 N */
        take_modulus(high, &cross_top, ring);
        take_modulus(high, &cross_top, ring);
        mpn_cnd_add_n(mpn_cnd_sub_n(carried, high, high, unit, limbs), high, high, ring->n, limbs);
    }
}

void hm_ring_load(mp_limb_t *out, const unsigned char *number, const hm_ring *ring) {
    memcpy(out, number, ring->size * sizeof(mp_limb_t));
    if (ring->squared) {
        mp_limb_t quotient[HM_DIGIT_LIMBS], scratch[SCRATCH_LIMBS];
        mpn_sec_div_qr(quotient, out, 2 * ring->limbs, ring->n, ring->limbs, scratch);
        subtract(out + ring->limbs, unit + 1, quotient, ring);
    }
    hm_ring_multiply(out, out, ring->r_squared, ring);
}

void hm_ring_store(unsigned char *number, const mp_limb_t *value, const hm_ring *ring) {
    const mp_size_t limbs = ring->limbs;
    hm_element plain, wide;
    hm_ring_multiply(plain, value, unit, ring);
    if (ring->squared) {
        subtract(plain + limbs, unit + 1, plain + limbs, ring);
        multiply_wide(wide, plain + limbs, ring->n, ring);
        mpn_zero(plain + limbs, limbs);
        mpn_add_n(plain, plain, wide, 2 * limbs);
    }
    memcpy(number, plain, ring->size * sizeof(mp_limb_t));
}

void hm_ring_one(mp_limb_t *out, const hm_ring *ring) {
    hm_ring_multiply(out, ring->r_squared, unit, ring);
}
