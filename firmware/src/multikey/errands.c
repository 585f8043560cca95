#include "errands.h"

#include "setting.h"

static bool is_waiting(const struct hm_errands *errands, unsigned errand) {
    return (errands->waiting >> errand & 1u) != 0;
}

void hm_errand_begin(struct hm_errands *errands, enum hm_errand errand) {
    errands->waiting |= 1u << errand;
}

void hm_errand_end(struct hm_errands *errands, enum hm_errand errand) {
    errands->waiting &= ~(1u << errand);
    if (errands->at_desk == errand) {
        errands->at_desk = HM_ERRAND_NONE;
        hm_desk_clear(&errands->desk, errands->desk.group);
    }
}

/* No product outlives a reset: the gateway announces its own again, and the meter checks it. */
static void use_own_key(struct hm_meter *meter) {
    hm_roster_forget(&meter->errands);
    hm_pool_clear(&meter->pool);
    hm_ladder_use_key(&meter->ladder, hm_seed_key(&meter->seed));
}

enum hm_error hm_errands_init(struct hm_meter *meter) {
    hm_desk_clear(&meter->errands.desk, &meter->ladder.group);
    use_own_key(meter);
    return hm_setting_load(&meter->errands.setting, &meter->journal.store);
}

void hm_errands_seed_destroyed(struct hm_meter *meter) {
    hm_roster_forget(&meter->errands);
    hm_consent_forget(&meter->errands);
    hm_opening_end(&meter->errands, HM_ERR_UNOPENED);
    hm_relay_end(&meter->errands, HM_ERR_DAMAGED);
}

enum hm_error hm_errands_on_frame(struct hm_meter *meter, uint8_t kind,
                                  const struct hm_bytes *body) {
    switch (kind) {
    case HM_KIND_PRODUCT:
        return hm_roster_on_product(meter, body);
    case HM_KIND_MEMBER:
        return hm_roster_on_member(meter, body);
    case HM_KIND_CONSENT_REQUEST:
        return hm_consent_on_request(meter, body);
    default:
        return HM_ERR_FRAME;
    }
}

enum hm_error hm_errands_next(struct hm_meter *meter, uint8_t *kind, uint8_t *body, size_t *length,
                              struct hm_tick *tick) {
    if (hm_consent_answer(meter, body, length)) {
        *kind = HM_KIND_CONSENT_ANSWER;
    } else if (hm_roster_request(meter, body, length, tick)) {
        *kind = HM_KIND_MEMBER_REQUEST;
    } else {
        return HM_ERR_AGAIN;
    }
    return HM_OK;
}

void hm_errands_work(struct hm_meter *meter, struct hm_tick *tick) {
    static bool (*const steps[HM_ERRAND_COUNT])(struct hm_meter *) = {
        [HM_ERRAND_SHARE] = hm_share_step,
        [HM_ERRAND_OPENING] = hm_opening_step,
        [HM_ERRAND_RELAY] = hm_relay_step,
        [HM_ERRAND_MEMBER] = hm_member_step};
    struct hm_errands *errands = &meter->errands;
    if (meter->ladder.comb_state == HM_COMB_DAMAGED) {
        use_own_key(meter);
    }
    for (unsigned next = HM_ERRAND_SHARE; next < HM_ERRAND_COUNT; next++) {
        if (errands->at_desk == HM_ERRAND_NONE && is_waiting(errands, next)) {
            errands->at_desk = (enum hm_errand)next;
        }
    }
    if (errands->at_desk != HM_ERRAND_NONE &&
        (!hm_desk_run(&errands->desk) || steps[errands->at_desk](meter))) {
        hm_stay_awake(tick);
    }
}

enum hm_error hm_meter_outcome(const struct hm_meter *meter) {
    return meter->errands.outcome;
}
