/*
 * Montgomery arithmetic for Cortex-M cores with UMAAL, which does a * b + c + d in one instruction.
 * Each function does the same as its namesake in montgomery.h, on a ring that the kernel suits.
 */
#ifndef HUSHMETER_UMAAL_H
#define HUSHMETER_UMAAL_H

#include <stdbool.h>

#include "hushmeter/internal/montgomery.h"

/* Other profiles have UMAAL too, but on some of their cores its time depends on the operands. */
#if !HM_PORTABLE_LADDER && defined(__GNUC__) && defined(__thumb2__) &&                             \
    defined(__ARM_FEATURE_DSP) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define HM_UMAAL 1
#else
#define HM_UMAAL 0
#endif

#if HM_UMAAL

/*
 * Whether the modulus is two or more whole 128-bit digits long and, as every Joye-Libert key's is,
 * 1 mod 2^128. The multi-key build takes any odd one.
 */
bool hm_umaal_suits(const struct hm_montgomery *ring);

void hm_umaal_multiply(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor);
void hm_umaal_square(struct hm_montgomery *ring, hm_limb *x);
void hm_umaal_reduce(struct hm_montgomery *ring, hm_limb *x);
void hm_umaal_select(const struct hm_montgomery *ring, hm_limb *out, const hm_limb *table,
                     unsigned index);

#endif

#endif
