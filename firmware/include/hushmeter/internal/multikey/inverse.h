/* The inverse of a PUBLIC number mod N^2, by the binary algorithm, in slices. */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_INVERSE_H
#define HUSHMETER_INTERNAL_MULTIKEY_INVERSE_H

#include "hushmeter/internal/multikey/group.h"

/* All zeros: idle. */
struct hm_inverse {
    struct hm_remainder {
        hm_limb value[HM_MAX_LIMBS];
        hm_limb cofactor[HM_MAX_LIMBS + 1]; /* Times the number, it gives `value`. */
    } remainders[2];
    unsigned odd; /* The index of the one whose value is odd. The other shrinks to 0. */
    size_t limbs; /* Both values fit so many. */
    bool running;
};

void hm_inverse_start(struct hm_inverse *inverse, const struct hm_group *group, const hm_limb *x);

/* Does the work of about so many products. True when done. */
bool hm_inverse_run(struct hm_inverse *inverse, const struct hm_group *group, unsigned products);

/* The scaled inverse, or false if there is none. */
bool hm_inverse_result(const struct hm_inverse *inverse, struct hm_group *group, hm_limb *out);

#endif
