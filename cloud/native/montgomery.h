/* Montgomery arithmetic on GMP's public mpn functions. With R = 2^(bits of all limbs), the
 * Montgomery form of x is xR mod N. Values stay below R, but not always below N.
 * The evaluator holds no secret, so nothing here tries to run in constant time. */
#ifndef HM_MONTGOMERY_H
#define HM_MONTGOMERY_H

#include <gmp.h>
#include <stdbool.h>
#include <stddef.h>

#if GMP_NAIL_BITS != 0 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The evaluator copies bytes into limbs: it needs a little-endian machine and no nail bits"
#endif

#define HM_MAX_BYTES 1024
#define HM_MAX_LIMBS (HM_MAX_BYTES / sizeof(mp_limb_t))

typedef struct {
    mp_size_t limbs;
    size_t bytes;
    mp_size_t trivial_limbs;   /* low limbs of N that read 1, 0, ..., 0 */
    mp_limb_t negated_inverse; /* -1/N mod one limb */
    mp_limb_t n[HM_MAX_LIMBS];
    mp_limb_t r_squared[HM_MAX_LIMBS];
} hm_modulus;

/* A running product. It starts empty, so that its first factor costs only a copy. */
typedef struct {
    bool started;
    mp_limb_t value[HM_MAX_LIMBS];
} hm_product;

/* False unless N is odd, above 1, and fills whole limbs, the last of them not zero. */
bool hm_modulus_init(hm_modulus *modulus, const unsigned char *bytes, size_t size);

/* out = left * right / R mod N. Any of the three may be the same. */
void hm_multiply(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                 const hm_modulus *modulus);

/* Brings a value below N. */
void hm_normalise(mp_limb_t *value, const hm_modulus *modulus);

void hm_product_times(hm_product *product, const mp_limb_t *factor, const hm_modulus *modulus);
void hm_product_square(hm_product *product, unsigned times, const hm_modulus *modulus);

#endif
