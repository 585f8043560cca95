/*
 * Schnorr's proof, over the integers, that the owner of a key h = g^a has a. A member is h, a
 * challenge c and a response z, where c is a hash of the owner's seed id, h and g^z / h^c.
 */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_POSSESSION_H
#define HUSHMETER_INTERNAL_MULTIKEY_POSSESSION_H

#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/multikey/desk.h"

void hm_possession_challenge(uint8_t challenge[HM_PROOF_CHALLENGE_BYTES],
                             const struct hm_group *group, const uint8_t seed_id[HM_ID_BYTES],
                             const uint8_t *key, const hm_limb *commitment);

/*
 * Checks a member: call it again, each time that the desk has run out, while it says HM_ERR_AGAIN.
 * HM_ERR_FRAME if the proof is false. On HM_OK the desk's operand is the key, scaled.
 */
enum hm_error hm_possession_check(struct hm_desk *desk, const uint8_t seed_id[HM_ID_BYTES],
                                  const uint8_t *member);

#endif
