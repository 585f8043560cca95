#include "hushmeter/internal/frame.h"

#include <string.h>

#include "hushmeter/internal/shake.h"
#include "hushmeter/internal/siv.h"

enum {
    KEY_ID_OFFSET = 2,
    IV_OFFSET = KEY_ID_OFFSET + HM_ID_BYTES,
    WELCOME_BYTES = 34,
    RECEIPT_BYTES = 29
};

size_t hm_frame_seal(uint8_t *frame, const struct hm_blob *blob, uint8_t kind, size_t body_length) {
    frame[0] = HM_FORMAT;
    frame[1] = kind;
    memcpy(frame + KEY_ID_OFFSET, blob->key_id, HM_ID_BYTES);
    const struct hm_bytes associated[] = {{frame, IV_OFFSET}, {blob->meter_id, HM_ID_BYTES}};
    hm_siv_seal(frame + IV_OFFSET, frame + HM_FRAME_HEADER_BYTES, body_length, blob->uplink_key,
                associated, HM_COUNT(associated));
    return HM_FRAME_HEADER_BYTES + body_length;
}

enum hm_error hm_frame_open(uint8_t *kind, struct hm_bytes *body, uint8_t *frame, size_t length,
                            const struct hm_blob *blob) {
    if (length < HM_FRAME_HEADER_BYTES || frame[0] != HM_FORMAT ||
        memcmp(frame + KEY_ID_OFFSET, blob->key_id, HM_ID_BYTES) != 0) {
        return HM_ERR_FRAME;
    }
    *kind = frame[1];
    *body = (struct hm_bytes){frame + HM_FRAME_HEADER_BYTES, length - HM_FRAME_HEADER_BYTES};
    const struct hm_bytes associated[] = {{frame, IV_OFFSET}, {blob->meter_id, HM_ID_BYTES}};
    return hm_siv_open(frame + HM_FRAME_HEADER_BYTES, body->length, frame + IV_OFFSET,
                       blob->downlink_key, associated, HM_COUNT(associated));
}

void hm_frame_digest(uint8_t digest[HM_DIGEST_BYTES], uint8_t kind, const uint8_t *body,
                     size_t length) {
    const struct hm_bytes parts[] = {HM_TEXT("hushmeter/receipt/v1"), {&kind, 1}, {body, length}};
    hm_shake128(digest, HM_DIGEST_BYTES, parts, HM_COUNT(parts));
}

void hm_subject_parse(struct hm_subject *subject, uint8_t kind,
                      const uint8_t body[HM_SUBJECT_BYTES]) {
    bool enrolment = kind == HM_KIND_ENROL;
    memcpy(subject->seed_id, body + (enrolment ? HM_ENROL_SEED_ID : HM_READING_SEED_ID),
           HM_ID_BYTES);
    subject->slot = enrolment ? 0 : hm_load32(body + HM_READING_SLOT);
}

enum hm_error hm_welcome_parse(struct hm_welcome *welcome, const struct hm_bytes *body) {
    if (body->length < WELCOME_BYTES) {
        return HM_ERR_FRAME;
    }
    memcpy(welcome->challenge, body->data, HM_CHALLENGE_BYTES);
    welcome->utc_ms = hm_load64(body->data + 16);
    welcome->operators_word = (body->data[24] & 1u) != 0;
    welcome->seed_state = body->data[25];
    welcome->generation = hm_load32(body->data + 26);
    welcome->mark = hm_load32(body->data + 30);
    return HM_OK;
}

enum hm_error hm_receipt_parse(struct hm_receipt *receipt, const struct hm_bytes *body) {
    if (body->length < RECEIPT_BYTES) {
        return HM_ERR_FRAME;
    }
    memcpy(receipt->subject.seed_id, body->data, HM_ID_BYTES);
    receipt->subject.slot = hm_load32(body->data + 8);
    memcpy(receipt->digest, body->data + 12, HM_DIGEST_BYTES);
    receipt->status = body->data[28];
    return HM_OK;
}
