/*
 * A share A^a opens whatever starts with A. So the meter gives one only for a request that the
 * helper has signed, which is always for a fresh A, and only while the owner's setting allows it.
 */
#include <string.h>

#include "errands.h"
#include "request.h"
#include "setting.h"

void hm_consent_forget(struct hm_errands *errands) {
    hm_errand_end(errands, HM_ERRAND_SHARE);
    hm_wipe(&errands->consent, sizeof errands->consent);
}

static bool owner_allows(const struct hm_errands *errands) {
    return errands->setting == HM_CONSENT_APPROVE ||
           (errands->setting == HM_CONSENT_HOMES && errands->consent.joint);
}

static void decide(struct hm_meter *meter, enum hm_answer answer) {
    struct hm_consent *consent = &meter->errands.consent;
    hm_errand_end(&meter->errands, HM_ERRAND_SHARE);
    consent->answer = answer;
    consent->state = HM_CONSENT_ANSWER_DUE;
    hm_meter_emit(
        meter,
        (struct hm_event){.kind = HM_EVENT_ASKED, .answer = answer, .question = consent->question});
}

/* The question goes to a console, where a line break in it could pass for the meter's own line. */
static void keep_question(char *out, struct hm_bytes question) {
    for (size_t i = 0; i < question.length; i++) {
        uint8_t byte = question.data[i];
        bool upper_control = i > 0 && question.data[i - 1] == 0xC2 && byte < 0xA0;
        out[i] = byte < ' ' || byte == 0x7F || upper_control ? '?' : (char)byte;
        if (upper_control) {
            out[i - 1] = '?';
        }
    }
    out[question.length] = '\0';
}

static void take_up(struct hm_meter *meter, const struct hm_request *request) {
    struct hm_errands *errands = &meter->errands;
    errands->consent.joint = request->joint;
    keep_question(errands->consent.question, request->question);
    if (!hm_seed_is(&meter->seed, request->seed_id)) {
        decide(meter, HM_ANSWER_NOT_MY_SEED);
    } else if (!hm_request_is_signed(request, meter->blob)) {
        decide(meter, HM_ANSWER_UNSIGNED);
    } else if (!owner_allows(errands)) {
        decide(meter, HM_ANSWER_REFUSED);
    } else {
        memcpy(errands->consent.base, request->base, meter->blob->modulus_bytes);
        errands->consent.state = HM_CONSENT_COMPUTING;
        hm_errand_begin(errands, HM_ERRAND_SHARE);
    }
}

/* One request at a time: the gateway repeats any other until it has been answered. */
enum hm_error hm_consent_on_request(struct hm_meter *meter, const struct hm_bytes *body) {
    struct hm_consent *consent = &meter->errands.consent;
    struct hm_request request;
    uint8_t digest[HM_DIGEST_BYTES];
    enum hm_error error = hm_request_parse(&request, meter->blob, body);
    if (error != HM_OK || consent->state == HM_CONSENT_COMPUTING ||
        consent->state == HM_CONSENT_ANSWER_DUE) {
        return error;
    }
    hm_frame_digest(digest, HM_KIND_CONSENT_REQUEST, body->data, body->length);
    if (consent->state == HM_CONSENT_ANSWERED &&
        memcmp(digest, consent->digest, sizeof digest) == 0) {
        consent->state = HM_CONSENT_ANSWER_DUE;
        return HM_OK;
    }
    hm_consent_forget(&meter->errands);
    memcpy(consent->digest, digest, sizeof digest);
    memcpy(consent->names, body->data, sizeof consent->names);
    take_up(meter, &request);
    return HM_OK;
}

bool hm_share_step(struct hm_meter *meter) {
    struct hm_consent *consent = &meter->errands.consent;
    struct hm_desk *desk = &meter->errands.desk;
    if (desk->stage++ > 0) {
        hm_montgomery_reduce(&desk->group->ring, desk->power.x);
        memcpy(consent->share, desk->power.x, desk->group->width);
        decide(meter, HM_ANSWER_APPROVED);
    } else if (hm_group_load(desk->group, desk->operand, consent->base)) {
        hm_group_scale(desk->group, desk->operand);
        hm_desk_raise_to_secret(desk, meter->seed.secret);
    } else {
        decide(meter, HM_ANSWER_UNSIGNED); /* No helper signs what is not of its group. */
    }
    return true;
}

bool hm_consent_answer(struct hm_meter *meter, uint8_t *body, size_t *length) {
    struct hm_consent *consent = &meter->errands.consent;
    if (consent->state != HM_CONSENT_ANSWER_DUE) {
        return false;
    }
    size_t share_bytes = consent->answer == HM_ANSWER_APPROVED ? meter->blob->modulus_bytes : 0;
    memcpy(body, consent->names, sizeof consent->names);
    body[sizeof consent->names] = (uint8_t)consent->answer;
    memcpy(body + sizeof consent->names + 1, consent->share, share_bytes);
    *length = sizeof consent->names + 1 + share_bytes;
    consent->state = HM_CONSENT_ANSWERED;
    return true;
}

enum hm_error hm_meter_set_consent(struct hm_meter *meter, enum hm_consent_setting setting) {
    struct hm_errands *errands = &meter->errands;
    if ((unsigned)setting > HM_CONSENT_APPROVE) {
        return HM_ERR_ARGUMENT;
    }
    enum hm_error error = hm_setting_save(&meter->journal.store, setting);
    if (error != HM_OK || setting != errands->setting) {
        hm_consent_forget(errands); /* The gateway asks again, and the new setting answers. */
    }
    errands->setting = error == HM_OK ? setting : HM_CONSENT_REFUSE;
    return error;
}

enum hm_consent_setting hm_meter_consent(const struct hm_meter *meter) {
    return meter->errands.setting;
}
