/* The elements of order dividing 2^128 mod a prime p = 2^128 p' + 1, which g = y^p' generates.
 * All runs in constant time, and leaves secrets on the stack: see hm_wipe_stack. */
#ifndef HM_SUBGROUP_H
#define HM_SUBGROUP_H

#include "projection.h"

#define HM_DIGIT_BITS 4
#define HM_DIGIT_VALUES (1U << HM_DIGIT_BITS)
#define HM_DIGITS (8 * HM_MESSAGE_BYTES / HM_DIGIT_BITS)

typedef struct {
    hm_modulus prime;
    /* g^(-digit * 16^row), in Montgomery form and below p */
    mp_limb_t inverse_powers[HM_DIGITS * HM_DIGIT_VALUES * HM_MAX_PRIME_LIMBS];
} hm_subgroup;

/* The prime has `size` bytes; y, like a ciphertext, has twice as many.
 * False if the prime is too wide, or does not suit secret values: see montgomery.h. */
bool hm_subgroup_init(hm_subgroup *group, const unsigned char *prime, const unsigned char *y,
                      size_t size);

/* Finds the m with element = g^m, and overwrites the element. False if there is none. */
bool hm_find_message(unsigned char *message, mp_limb_t *element, const hm_subgroup *group);

/* Whether element = g^message. Overwrites the element. */
bool hm_confirm_message(const unsigned char *message, mp_limb_t *element, const hm_subgroup *group);

#endif
