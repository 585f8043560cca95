/* Montgomery arithmetic. With R = 2^(bits of all limbs), the Montgomery form of x is xR mod N.
 * Values stay below R, but not always below N. */
#ifndef HM_MONTGOMERY_H
#define HM_MONTGOMERY_H

#include <gmp.h>
#include <stdbool.h>
#include <stddef.h>

#if GMP_NAIL_BITS != 0 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Bytes are copied into limbs, which needs a little-endian machine and no nail bits"
#endif

#define HM_MAX_BYTES 1024
#define HM_MAX_LIMBS (HM_MAX_BYTES / sizeof(mp_limb_t))

/* On secret values, no branch or address depends on a value, nor on N above its low 128 bits. */
typedef enum {
    HM_PUBLIC_VALUES,
    HM_SECRET_VALUES,
} hm_secrecy;

typedef struct {
    mp_size_t limbs;
    size_t bytes;
    hm_secrecy secrecy;
    bool one_mod_2_128;        /* as N and its factors are in Joye-Libert */
    bool adx;                  /* the kernel: adx.S, or else GMP */
    bool lanes;                /* whether batches should use lanes.h */
    mp_limb_t negated_inverse; /* -1/N mod one limb */
    mp_limb_t n[HM_MAX_LIMBS];
    mp_limb_t r_squared[HM_MAX_LIMBS];
} hm_modulus;

/* False unless N is odd, above 1, and fills whole limbs, the last of them not zero. For secret
 * values it must also be 1 mod 2^128, and fill whole 64-byte lines to the last bit.
 * Reads HUSHMETER_KERNEL from the environment, so hold the GIL. */
bool hm_modulus_init(hm_modulus *modulus, const unsigned char *bytes, size_t size,
                     hm_secrecy secrecy);

/* Whether the products of adx.h serve this many limbs here. Reads HUSHMETER_KERNEL too. */
bool hm_adx_takes(mp_size_t limbs);

/* -1/odd mod one limb. */
mp_limb_t hm_negated_inverse(mp_limb_t odd);

/* out = left * right / R mod N. Any of the three may be the same. */
void hm_multiply(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                 const hm_modulus *modulus);

/* Squares a value in Montgomery form, `times` times over. */
void hm_square(mp_limb_t *value, unsigned times, const hm_modulus *modulus);

/* out = wide / R mod N, for `wide` of twice N's limbs, which it overwrites. */
void hm_reduce(mp_limb_t *out, mp_limb_t *wide, const hm_modulus *modulus);

/* Brings a value below N. */
void hm_normalise(mp_limb_t *value, const hm_modulus *modulus);

#endif
