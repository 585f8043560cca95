/* The multi-key ladder: BCP encryption, (g^r, h^r (1 + bN)) mod N^2, under the key in use. */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_LADDER_H
#define HUSHMETER_INTERNAL_MULTIKEY_LADDER_H

#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/multikey/power.h"

/* A proof's response, and so its nonce, in whole limbs. */
#define HM_RESPONSE_LIMBS (HM_MAX_LIMBS + 40 / sizeof(hm_limb))

struct hm_ladder {
    struct hm_group group;
    struct hm_power power;
    unsigned stage; /* Of an encryption, or of the proof that enrols a seed. */
    struct hm_u128 mask;
    hm_limb exponent[HM_RESPONSE_LIMBS];
    hm_limb result[3 * HM_MAX_LIMBS]; /* A, B and h, with no gaps. */

    hm_limb key[HM_MAX_LIMBS];
    hm_limb comb[HM_COMB_LIMBS]; /* Of the key. It is made when an encryption first needs it. */
    enum {
        HM_COMB_ABSENT,
        HM_COMB_UNFINISHED,
        HM_COMB_READY,
        HM_COMB_DAMAGED /* A bit has flipped in it or in the key. Nothing ends until a new key. */
    } comb_state;
    hm_limb key_checksum;
    hm_limb comb_checksum;
};

/* Abandons any encryption, and encrypts under `key` from now on. */
void hm_ladder_use_key(struct hm_ladder *ladder, const uint8_t *key);

/*
 * Replaces `mask` by a random b, and begins to encrypt that. The mask of the label goes into the
 * draw, so that a generator that repeats cannot give two readings one b.
 */
enum hm_error hm_ladder_start(struct hm_ladder *ladder, const struct hm_port *port,
                              uint8_t mask[HM_PLAINTEXT_BYTES]);

#endif
