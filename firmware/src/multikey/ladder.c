#include "hushmeter/internal/ladder.h"

#include <string.h>

#include "hushmeter/internal/shake.h"

/* What the power is working on. */
enum stage {
    IDLE,
    COMB,
    POWER_OF_G,
    POWER_OF_KEY
};

void hm_ladder_init(struct hm_ladder *ladder, const struct hm_blob *blob) {
    memset(ladder, 0, sizeof *ladder);
    hm_group_init(&ladder->group, blob);
    hm_power_reset(&ladder->power, &ladder->group);
}

/* A comb is public and serves the next encryption too, so the work on it goes on. */
void hm_ladder_abort(struct hm_ladder *ladder) {
    if (ladder->comb_state != HM_COMB_UNFINISHED) {
        hm_power_reset(&ladder->power, &ladder->group);
    }
    hm_wipe(&ladder->mask, sizeof ladder->mask);
    hm_wipe(ladder->exponent, sizeof ladder->exponent);
    ladder->stage = IDLE;
}

/* A CRC of the comb would take as long as ten products, in one poll. */
static hm_limb checksum(const hm_limb *limbs, size_t count) {
    hm_limb sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum = 3 * sum + limbs[i];
    }
    return sum;
}

static hm_limb comb_checksum(const struct hm_ladder *ladder) {
    return checksum(ladder->comb, HM_COMB_TABLES * HM_TABLE_ENTRIES * ladder->group.ring.limbs);
}

void hm_ladder_use_key(struct hm_ladder *ladder, const uint8_t *key) {
    ladder->comb_state = HM_COMB_ABSENT;
    hm_ladder_abort(ladder);
    memcpy(ladder->key, key, ladder->group.width);
    ladder->key_checksum = checksum(ladder->key, ladder->group.ring.limbs);
}

enum hm_error hm_ladder_start(struct hm_ladder *ladder, const struct hm_port *port,
                              uint8_t mask[HM_PLAINTEXT_BYTES]) {
    const struct hm_group *group = &ladder->group;
    const struct hm_bytes for_b[] = {HM_TEXT("hushmeter/bcp-b/v1"), {mask, HM_PLAINTEXT_BYTES}};
    const struct hm_bytes for_r[] = {HM_TEXT("hushmeter/bcp-r/v1"),
                                     {mask, HM_PLAINTEXT_BYTES},
                                     {(const uint8_t *)ladder->key, group->width}};
    enum hm_error error = hm_draw(mask, HM_PLAINTEXT_BYTES, port, for_b, HM_COUNT(for_b));
    if (error == HM_OK) {
        error = hm_group_draw(group, (uint8_t *)ladder->exponent, port, for_r, HM_COUNT(for_r));
    }
    if (error != HM_OK) {
        hm_ladder_abort(ladder);
        return error;
    }
    memcpy(&ladder->mask, mask, HM_PLAINTEXT_BYTES);
    if (ladder->comb_state == HM_COMB_ABSENT) {
        hm_power_make_comb(&ladder->power, ladder->comb, ladder->key);
        ladder->comb_state = HM_COMB_UNFINISHED;
    }
    ladder->stage = COMB;
    return HM_OK;
}

static void finish(struct hm_ladder *ladder) {
    struct hm_group *group = &ladder->group;
    size_t limbs = group->ring.limbs;
    hm_limb *b = ladder->result + limbs, *key = b + limbs;
    hm_group_embed(group, b, &ladder->mask);
    hm_group_multiply(group, b, ladder->power.x);
    memcpy(key, ladder->key, group->width);
    if (checksum(key, limbs) != ladder->key_checksum ||
        comb_checksum(ladder) != ladder->comb_checksum) {
        ladder->comb_state = HM_COMB_DAMAGED;
    }
    hm_ladder_abort(ladder);
}

static void go_on(struct hm_ladder *ladder) {
    struct hm_group *group = &ladder->group;
    const uint8_t *r = (const uint8_t *)ladder->exponent;
    if (ladder->stage == COMB) {
        if (ladder->comb_state == HM_COMB_UNFINISHED) {
            ladder->comb_checksum = comb_checksum(ladder);
            ladder->comb_state = HM_COMB_READY;
        }
        hm_power_by_comb(&ladder->power, group->comb, r);
        ladder->stage = POWER_OF_G;
    } else if (ladder->stage == POWER_OF_G) {
        memcpy(ladder->result, ladder->power.x, group->width);
        hm_montgomery_reduce(&group->ring, ladder->result);
        hm_power_by_comb(&ladder->power, ladder->comb, r);
        ladder->stage = POWER_OF_KEY;
    } else if (ladder->stage == POWER_OF_KEY) {
        finish(ladder);
    }
}

bool hm_ladder_run(struct hm_ladder *ladder, unsigned products) {
    if (hm_power_run(&ladder->power, products)) {
        go_on(ladder);
    }
    return ladder->stage == IDLE && ladder->comb_state != HM_COMB_DAMAGED;
}

struct hm_bytes hm_ladder_result(const struct hm_ladder *ladder) {
    return (struct hm_bytes){(const uint8_t *)ladder->result, 3 * ladder->group.width};
}
