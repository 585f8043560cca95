/*
 * The meter adopts a product of keys only after it has fetched every member, checked each proof,
 * found its own key, and multiplied them itself. Nobody can then open a reading without it.
 */
#include <string.h>

#include "errands.h"
#include "hushmeter/internal/multikey/possession.h"

/* Offsets in all three bodies, which begin alike. */
enum {
    VERSION = 0,
    NUMBER = 4, /* The count of members, or one's index. */
    REST = 6
};

void hm_roster_forget(struct hm_errands *errands) {
    hm_errand_end(errands, HM_ERRAND_MEMBER);
    errands->roster.state = HM_ROSTER_NONE;
}

static void refuse(struct hm_meter *meter, enum hm_roster_fault fault) {
    struct hm_roster *roster = &meter->errands.roster;
    roster->state = HM_ROSTER_DECIDED;
    meter->counters.refused_rosters++;
    hm_meter_emit(meter, (struct hm_event){.kind = HM_EVENT_KEY_REFUSED,
                                           .version = roster->version,
                                           .fault = fault});
}

static bool is_in_use(const struct hm_meter *meter, const uint8_t *key) {
    return memcmp(meter->ladder.key, key, meter->blob->modulus_bytes) == 0;
}

/* What is journalled names its key, and is still delivered. Only the pool is void. */
static void adopt(struct hm_meter *meter) {
    struct hm_roster *roster = &meter->errands.roster;
    roster->state = HM_ROSTER_DECIDED;
    if (!is_in_use(meter, roster->announced)) {
        hm_pool_clear(&meter->pool);
        hm_ladder_use_key(&meter->ladder, roster->announced);
    }
    hm_meter_emit(meter, (struct hm_event){.kind = HM_EVENT_KEY, .version = roster->version});
}

static void fetch_or_decide(struct hm_meter *meter) {
    struct hm_roster *roster = &meter->errands.roster;
    if (roster->checked < roster->count) {
        roster->state = HM_ROSTER_FETCHING;
        hm_backoff_reset(&roster->request);
    } else if (!roster->has_own_key) {
        refuse(meter, HM_ROSTER_LACKS_OWN_KEY);
    } else if (memcmp(roster->product, roster->announced, meter->blob->modulus_bytes) != 0) {
        refuse(meter, HM_ROSTER_WRONG_PRODUCT);
    } else {
        adopt(meter);
    }
}

/* Versions need not rise: a meter that has moved to another cohort hears of another roster. */
enum hm_error hm_roster_on_product(struct hm_meter *meter, const struct hm_bytes *body) {
    struct hm_roster *roster = &meter->errands.roster;
    size_t width = meter->blob->modulus_bytes;
    if (body->length < REST + width || meter->seed.stage != HM_SEED_IN_USE) {
        return HM_ERR_FRAME;
    }
    uint32_t version = hm_load32(body->data + VERSION);
    const uint8_t *announced = body->data + REST;
    if (roster->state != HM_ROSTER_NONE && roster->version == version &&
        memcmp(roster->announced, announced, width) == 0) {
        return HM_OK;
    }
    hm_roster_forget(&meter->errands);
    roster->version = version;
    roster->count = hm_load16(body->data + NUMBER);
    roster->checked = 0;
    roster->has_own_key = false;
    memcpy(roster->announced, announced, width);
    hm_group_set_one(&meter->ladder.group, roster->product);
    if (is_in_use(meter, announced)) {
        adopt(meter);
    } else {
        fetch_or_decide(meter);
    }
    return HM_OK;
}

bool hm_roster_request(struct hm_meter *meter, uint8_t *body, size_t *length,
                       struct hm_tick *tick) {
    struct hm_roster *roster = &meter->errands.roster;
    if (roster->state != HM_ROSTER_FETCHING || !hm_due(tick, roster->request.until)) {
        return false;
    }
    hm_backoff_extend(&roster->request, meter->port, tick->now + HM_RECEIPT_TIMEOUT_MS);
    hm_store32(body + VERSION, roster->version);
    hm_store16(body + NUMBER, roster->checked);
    *length = REST;
    return true;
}

enum hm_error hm_roster_on_member(struct hm_meter *meter, const struct hm_bytes *body) {
    struct hm_roster *roster = &meter->errands.roster;
    size_t member_bytes = HM_SEALED_BYTES(meter->blob->modulus_bytes);
    if (roster->state != HM_ROSTER_FETCHING || body->length < REST + HM_ID_BYTES + member_bytes ||
        hm_load32(body->data + VERSION) != roster->version ||
        hm_load16(body->data + NUMBER) != roster->checked) {
        return HM_ERR_FRAME;
    }
    memcpy(roster->seed_id, body->data + REST, HM_ID_BYTES);
    memcpy(roster->member, body->data + REST + HM_ID_BYTES, member_bytes);
    roster->state = HM_ROSTER_CHECKING;
    hm_errand_begin(&meter->errands, HM_ERRAND_MEMBER);
    return HM_OK;
}

bool hm_member_step(struct hm_meter *meter) {
    struct hm_roster *roster = &meter->errands.roster;
    struct hm_desk *desk = &meter->errands.desk;
    enum hm_error error = hm_possession_check(desk, roster->seed_id, roster->member);
    if (error == HM_ERR_AGAIN) {
        return true;
    }
    if (error == HM_OK) {
        hm_group_multiply(desk->group, roster->product, desk->operand);
        roster->checked++;
        if (memcmp(roster->member, hm_seed_key(&meter->seed), desk->group->width) == 0) {
            roster->has_own_key = true;
        }
        fetch_or_decide(meter);
    } else {
        refuse(meter, HM_ROSTER_FALSE_PROOF);
    }
    hm_errand_end(&meter->errands, HM_ERRAND_MEMBER);
    return true;
}
