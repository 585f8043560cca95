/* Joye-Libert encryption, y^m x^(2^128) mod N, in constant time. */
#ifndef HM_LADDER_H
#define HM_LADDER_H

#include "lanes.h"
#include "secret.h"

#define HM_MESSAGE_BYTES 16
#define HM_LADDER_BITS 6
#define HM_LADDER_ENTRIES (1U << HM_LADDER_BITS)

typedef struct {
    hm_modulus modulus;
    mp_limb_t powers_of_y[HM_LADDER_ENTRIES * HM_MAX_LIMBS];
    mp_limb_t lane_powers_of_y[HM_LADDER_ENTRIES * HM_MAX_LANE_BYTES / sizeof(mp_limb_t)];
} hm_ladder;

/* Both numbers have `size` bytes. False if N does not suit secret values: see montgomery.h. */
bool hm_ladder_init(hm_ladder *ladder, const unsigned char *n, const unsigned char *y, size_t size);

/* Encrypts up to HM_LANES messages. False if the system gives no randomness.
 * Leaves secrets on the stack: see hm_wipe_stack. */
bool hm_encrypt(unsigned char *ciphertexts, const unsigned char *messages, size_t count,
                const hm_ladder *ladder);

#endif
