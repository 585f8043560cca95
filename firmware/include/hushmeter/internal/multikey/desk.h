/* The working space that a meter's errands take turns at. The pool has its own, the ladder. */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_DESK_H
#define HUSHMETER_INTERNAL_MULTIKEY_DESK_H

#include "hushmeter/internal/multikey/inverse.h"
#include "hushmeter/internal/multikey/power.h"

struct hm_desk {
    struct hm_group *group;
    unsigned stage; /* The errand's. It and the next start at 0. */
    unsigned proof_stage;
    struct hm_power power;
    struct hm_inverse inverse;
    uint8_t exponent[HM_MAX_WIDTH];
    hm_limb product[HM_MAX_LIMBS];
    hm_limb operand[HM_MAX_LIMBS];
    hm_limb windows[HM_WINDOWS_LIMBS];
};

/* Wipes it for the next errand. */
void hm_desk_clear(struct hm_desk *desk, struct hm_group *group);

/* One slice of the power or the inverse that has been begun. True once neither has work left. */
bool hm_desk_run(struct hm_desk *desk);

/* Begins to raise the scaled operand to the secret key of `seed`. */
void hm_desk_raise_to_secret(struct hm_desk *desk, const uint8_t seed[HM_SEED_BYTES]);

#endif
