/* The MULX/ADX kernel in adx.S. `limbs` is a multiple of 8, at least 16, and `wide` has twice as
 * many. Branches and addresses depend on `limbs` alone. */
#ifndef HM_ADX_H
#define HM_ADX_H

#if defined(__x86_64__) && defined(__LP64__) && defined(__ELF__)
#define HM_HAVE_ADX 1
#else
#define HM_HAVE_ADX 0
#endif

#if HM_HAVE_ADX && !defined(__ASSEMBLER__)
#include <gmp.h>

#define HM_ADX_BLOCK 8

void hm_adx_multiply(mp_limb_t *wide, const mp_limb_t *left, const mp_limb_t *right,
                     mp_size_t limbs);
void hm_adx_square(mp_limb_t *wide, const mp_limb_t *value, mp_size_t limbs);
/* out = wide / R mod n, below R, for n = 1 mod 2^128. Overwrites `wide`. */
void hm_adx_reduce(mp_limb_t *out, mp_limb_t *wide, const mp_limb_t *n, mp_size_t limbs);
#endif

#endif
