/* Three ways to raise powers in a ring. Only `hm_secret_power` runs in constant time. */
#ifndef HM_POWER_METHODS_H
#define HM_POWER_METHODS_H

#include "ring.h"

/* Little-endian. */
typedef struct {
    const unsigned char *bytes;
    size_t size;
} hm_exponent;

/* Lim and Lee's comb covers teeth * tables * steps bits, with tables * 2^teeth elements. */
typedef struct {
    unsigned teeth, tables, steps;
} hm_comb;

void hm_comb_build(mp_limb_t *entries, const mp_limb_t *base, hm_comb comb, const hm_ring *ring);
void hm_comb_power(mp_limb_t *out, const mp_limb_t *entries, hm_comb comb, hm_exponent exponent,
                   const hm_ring *ring);

/* Straus's sliding windows. `first` is the first of `count` exponents, which follow one another
 * as the bases do. False if memory runs out. */
bool hm_product_of_powers(mp_limb_t *out, const unsigned char *bases, hm_exponent first,
                          size_t count, const hm_ring *ring);

void hm_secret_power(mp_limb_t *out, const mp_limb_t *base, hm_exponent exponent,
                     const hm_ring *ring);

#endif
