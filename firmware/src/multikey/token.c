#include "token.h"

#include <string.h>

#include "../meter_parts.h"
#include "hushmeter/internal/siv.h"

struct hm_token_layout hm_token_layout(const struct hm_blob *blob, const uint8_t *token) {
    size_t width = blob->modulus_bytes;
    struct hm_token_layout layout = {.slot = hm_load32(token + HM_TOKEN_SLOT),
                                     .lane_count = token[HM_TOKEN_LANE_COUNT],
                                     .hop_count = token[HM_TOKEN_HOP_COUNT],
                                     .lanes = HM_TOKEN_KEY + width,
                                     .lane_bytes = 2 + 2 * width,
                                     .member_bytes = HM_SEALED_BYTES(width)};
    layout.hops = layout.lanes + layout.lane_count * layout.lane_bytes;
    layout.members = layout.hops + layout.hop_count * HM_HOP_BYTES;
    layout.length = layout.members + layout.hop_count * layout.member_bytes;
    return layout;
}

bool hm_token_is_sound(const struct hm_blob *blob, const uint8_t *token, size_t length) {
    if (length < HM_TOKEN_KEY) {
        return false;
    }
    struct hm_token_layout layout = hm_token_layout(blob, token);
    return layout.slot < UINT32_MAX && layout.lane_count >= 1 &&
           layout.lane_count <= HM_MAX_CHANNELS && layout.hop_count >= 1 &&
           layout.hop_count <= HM_MAX_HOPS && (length == layout.members || length == layout.length);
}

void hm_token_start(uint8_t *token, const struct hm_blob *blob, const uint16_t *channels) {
    struct hm_token_layout layout = hm_token_layout(blob, token);
    memset(token + HM_TOKEN_KEY, 0, layout.length - HM_TOKEN_KEY);
    token[HM_TOKEN_KEY] = 1;
    for (size_t i = 0; i < layout.lane_count; i++) {
        uint8_t *lane = token + layout.lanes + i * layout.lane_bytes;
        hm_store16(lane, channels[i]);
        lane[2] = lane[2 + blob->modulus_bytes] = 1;
    }
}

bool hm_token_admits(const uint8_t *token, const struct hm_blob *blob, const uint16_t *channels) {
    struct hm_token_layout layout = hm_token_layout(blob, token);
    bool suits = layout.hop_count < HM_MAX_HOPS;
    for (size_t i = 0; i < layout.lane_count; i++) {
        suits = suits && hm_load16(token + layout.lanes + i * layout.lane_bytes) == channels[i];
    }
    for (size_t at = layout.hops; at < layout.members; at += HM_HOP_BYTES) {
        suits = suits && memcmp(token + at, blob->meter_id, HM_ID_BYTES) != 0;
    }
    return suits;
}

/* The synthetic IV of a frame that is never sent. */
static const uint8_t *make_tag(uint8_t *frame, const struct hm_meter *meter, const uint8_t *token) {
    struct hm_token_layout layout = hm_token_layout(meter->blob, token);
    uint8_t *body = frame + HM_FRAME_HEADER_BYTES;
    size_t length = HM_SUBJECT_BYTES;
    memcpy(body + HM_READING_SEED_ID, meter->seed.id, HM_ID_BYTES);
    hm_store32(body + HM_READING_SLOT, layout.slot);
    for (size_t lane = 0; lane < layout.lane_count; lane++, length += 2) {
        memcpy(body + length, token + layout.lanes + lane * layout.lane_bytes, 2);
    }
    memcpy(body + length, token + layout.hops, layout.members - layout.hops);
    (void)hm_frame_seal(frame, meter->blob, HM_KIND_HOP, length + layout.members - layout.hops);
    return body - HM_SIV_BYTES;
}

enum hm_error hm_token_add_hop(struct hm_token_buffer *token, const struct hm_meter *meter,
                               uint8_t *space) {
    struct hm_token_layout before = hm_token_layout(meter->blob, token->data);
    uint8_t *hop = token->data + before.members;
    memmove(hop + HM_HOP_BYTES, hop, before.length - before.members);
    memcpy(hop, meter->blob->meter_id, HM_ID_BYTES);
    memcpy(hop + HM_HOP_SEED_ID, meter->seed.id, HM_ID_BYTES);
    memcpy(hop + HM_HOP_TAG, make_tag(space, meter, token->data), HM_SIV_BYTES);
    token->data[HM_TOKEN_HOP_COUNT]++;
    token->length = before.length + HM_HOP_BYTES + before.member_bytes;

    size_t length;
    enum hm_error error = hm_seed_read_enrolment(&meter->journal.store, space, &length);
    memcpy(token->data + before.length + HM_HOP_BYTES, space + HM_ENROL_SEALED_SEED,
           before.member_bytes);
    return error;
}

/*
 * The newest record gives the mark at the next boot, and a token may be for an earlier slot. So the
 * record names the highest slot used, and the courier puts the token's in its place.
 */
enum hm_error hm_meter_hand_in(struct hm_meter *meter, const uint8_t *token, size_t length) {
    if (!hm_token_is_sound(meter->blob, token, length)) {
        return HM_ERR_TOKEN;
    }
    enum hm_error error = hm_meter_check_seed(meter);
    if (error != HM_OK) {
        return error;
    }
    uint8_t subject[HM_SUBJECT_BYTES];
    memcpy(subject + HM_READING_SEED_ID, meter->seed.id, HM_ID_BYTES);
    hm_store32(subject + HM_READING_SLOT, meter->seed.mark - 1);
    const struct hm_bytes parts[] = {{subject, sizeof subject},
                                     {token, hm_token_layout(meter->blob, token).members}};
    return hm_journal_append(&meter->journal, HM_KIND_CHAIN, parts, HM_COUNT(parts));
}
