#include "hushmeter/internal/multikey/desk.h"

#include "hushmeter/internal/bytes.h"

void hm_desk_clear(struct hm_desk *desk, struct hm_group *group) {
    hm_wipe(desk, sizeof *desk);
    desk->group = group;
    hm_power_reset(&desk->power, group);
}

bool hm_desk_run(struct hm_desk *desk) {
    return hm_inverse_run(&desk->inverse, desk->group, HM_LADDER_SLICE) &&
           hm_power_run(&desk->power, HM_LADDER_SLICE);
}

void hm_desk_raise_to_secret(struct hm_desk *desk, const uint8_t seed[HM_SEED_BYTES]) {
    hm_group_secret(desk->group, desk->exponent, seed);
    hm_power_by_windows(&desk->power, desk->windows, desk->operand, desk->exponent,
                        desk->group->width);
}
