/*
 * Constant-time arithmetic mod N with R = 2^(8L), on 32- or 64-bit limbs. This is the seam for a
 * tuned kernel or an accelerator: montgomery.c alone chooses between the kernels and Mbed TLS.
 */
#ifndef HUSHMETER_INTERNAL_MONTGOMERY_H
#define HUSHMETER_INTERNAL_MONTGOMERY_H

#include <mbedtls/bignum.h>

#include "hushmeter/blob.h"

typedef mbedtls_mpi_uint hm_limb;

#define HM_MAX_LIMBS (HM_MAX_WIDTH / sizeof(hm_limb))

struct hm_montgomery {
    const hm_limb *modulus;
    size_t limbs;
    hm_limb inverse;                       /* -1 / N mod 2^(bits in a limb) */
    hm_limb scratch[2 * HM_MAX_LIMBS + 1]; /* Keeps traces of the operands: the caller wipes it. */
};

void hm_montgomery_init(struct hm_montgomery *ring, const hm_limb *modulus, size_t limbs);

/* x = x * factor / R mod N, for x and factor below N. */
void hm_montgomery_multiply(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor);

/* x = x * x / R mod N. */
void hm_montgomery_square(struct hm_montgomery *ring, hm_limb *x);

/* x = x / R mod N. */
void hm_montgomery_reduce(struct hm_montgomery *ring, hm_limb *x);

/* Copies entry `index` of the blob's table, reading every entry in the same way. */
void hm_montgomery_select(const struct hm_montgomery *ring, hm_limb *out, const hm_limb *table,
                          unsigned index);

/* Whether x < N. The answer is all that the timing reveals. */
int hm_montgomery_contains(const struct hm_montgomery *ring, const hm_limb *x);

#endif
