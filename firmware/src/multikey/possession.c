#include "hushmeter/internal/multikey/possession.h"

#include <string.h>

#include "hushmeter/internal/shake.h"

/* What the desk has just computed. */
enum stage {
    NOTHING,
    INVERSE_OF_KEY,
    POWER_OF_INVERSE,
    UPPER_POWER_OF_G,
    LOWER_POWER_OF_G
};

void hm_possession_challenge(uint8_t challenge[HM_PROOF_CHALLENGE_BYTES],
                             const struct hm_group *group, const uint8_t seed_id[HM_ID_BYTES],
                             const uint8_t *key, const hm_limb *commitment) {
    static const uint8_t upper_half_of_n[HM_MAX_WIDTH / 2] = {0};
    char name[2 * HM_ID_BYTES];
    hm_hex(name, seed_id, HM_ID_BYTES);
    const struct hm_bytes parts[] = {HM_TEXT("hushmeter/possession/v1"),
                                     {(const uint8_t *)group->n, group->width / 2},
                                     {upper_half_of_n, group->width / 2},
                                     {group->g, group->width},
                                     {key, group->width},
                                     {(const uint8_t *)commitment, group->width},
                                     {(const uint8_t *)name, sizeof name}};
    hm_shake128(challenge, HM_PROOF_CHALLENGE_BYTES, parts, HM_COUNT(parts));
}

static enum hm_error conclude(struct hm_desk *desk, const uint8_t *seed_id, const uint8_t *member) {
    uint8_t expected[HM_PROOF_CHALLENGE_BYTES];
    hm_possession_challenge(expected, desk->group, seed_id, member, desk->product);
    memcpy(desk->operand, member, desk->group->width);
    hm_group_scale(desk->group, desk->operand);
    return memcmp(expected, member + desk->group->width, sizeof expected) == 0 ? HM_OK
                                                                               : HM_ERR_FRAME;
}

static enum hm_error go_on(struct hm_desk *desk, const uint8_t *seed_id, const uint8_t *member) {
    struct hm_group *group = desk->group;
    const uint8_t *challenge = member + group->width;
    const uint8_t *response = challenge + HM_PROOF_CHALLENGE_BYTES;
    const uint8_t *excess = response + group->width;

    switch (desk->proof_stage) {
    case NOTHING:
        if (!hm_group_load(group, desk->operand, member) || excess[HM_PROOF_EXCESS_BYTES - 1] > 1) {
            return HM_ERR_FRAME;
        }
        hm_inverse_start(&desk->inverse, group, desk->operand);
        return HM_ERR_AGAIN;
    case INVERSE_OF_KEY:
        if (!hm_inverse_result(&desk->inverse, group, desk->operand)) {
            return HM_ERR_FRAME;
        }
        hm_group_set_one(group, desk->product);
        hm_power_by_windows(&desk->power, desk->windows, desk->operand, challenge,
                            HM_PROOF_CHALLENGE_BYTES);
        return HM_ERR_AGAIN;
    case POWER_OF_INVERSE:
        hm_group_multiply(group, desk->product, desk->power.x);
        hm_power_by_windows(&desk->power, desk->windows, group->scaled_beyond, excess,
                            HM_PROOF_EXCESS_BYTES);
        return HM_ERR_AGAIN;
    case UPPER_POWER_OF_G:
        hm_group_multiply(group, desk->product, desk->power.x);
        hm_power_by_comb(&desk->power, group->comb, response);
        return HM_ERR_AGAIN;
    case LOWER_POWER_OF_G:
    default:
        hm_group_multiply(group, desk->product, desk->power.x);
        return conclude(desk, seed_id, member);
    }
}

enum hm_error hm_possession_check(struct hm_desk *desk, const uint8_t seed_id[HM_ID_BYTES],
                                  const uint8_t *member) {
    enum hm_error error = go_on(desk, seed_id, member);
    desk->proof_stage = error == HM_ERR_AGAIN ? desk->proof_stage + 1 : NOTHING;
    return error;
}
