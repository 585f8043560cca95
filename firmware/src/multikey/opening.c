/*
 * Decrypts under the meter's own key. Unless B / A^a is 1 + mN, nothing comes out: the quotient
 * itself would be a share. It is A that is inverted, as that is public.
 */
#include "errands.h"

/* What the desk has just computed. */
enum stage {
    NOTHING,
    INVERSE,
    POWER
};

enum hm_error hm_meter_open(struct hm_meter *meter, uint8_t *message, const uint8_t *ciphertext,
                            size_t length) {
    struct hm_errands *errands = &meter->errands;
    if (errands->outcome == HM_ERR_AGAIN) {
        return HM_ERR_AGAIN;
    }
    if (length != 2 * meter->blob->modulus_bytes || meter->seed.stage != HM_SEED_IN_USE) {
        return HM_ERR_UNOPENED;
    }
    errands->opening = (struct hm_opening){ciphertext, message};
    errands->outcome = HM_ERR_AGAIN;
    hm_errand_begin(errands, HM_ERRAND_OPENING);
    return HM_OK;
}

void hm_opening_end(struct hm_errands *errands, enum hm_error outcome) {
    if (errands->opening.ciphertext != NULL) {
        errands->opening = (struct hm_opening){NULL, NULL};
        errands->outcome = outcome;
        hm_errand_end(errands, HM_ERRAND_OPENING);
    }
}

static enum hm_error go_on(struct hm_desk *desk, const struct hm_opening *opening,
                           const uint8_t *seed) {
    struct hm_group *group = desk->group;
    switch (desk->stage++) {
    case NOTHING:
        if (!hm_group_load(group, desk->operand, opening->ciphertext) ||
            !hm_group_load(group, desk->product, opening->ciphertext + group->width)) {
            return HM_ERR_UNOPENED;
        }
        hm_inverse_start(&desk->inverse, group, desk->operand);
        return HM_ERR_AGAIN;
    case INVERSE:
        if (!hm_inverse_result(&desk->inverse, group, desk->operand)) {
            return HM_ERR_UNOPENED;
        }
        hm_desk_raise_to_secret(desk, seed);
        return HM_ERR_AGAIN;
    case POWER:
    default:
        hm_group_multiply(group, desk->product, desk->power.x);
        return hm_group_extract(group, opening->message, desk->product) ? HM_OK : HM_ERR_UNOPENED;
    }
}

bool hm_opening_step(struct hm_meter *meter) {
    struct hm_errands *errands = &meter->errands;
    enum hm_error error = go_on(&errands->desk, &errands->opening, meter->seed.secret);
    if (error != HM_ERR_AGAIN) {
        hm_opening_end(errands, error);
    }
    return true;
}
