/*
 * A hop turns (A, B) under h into (A g^r, B A^a h'^r (1 + mN)) under h' = h g^a.
 *
 * Only h'^r hides the share A^a, and a sender who chose h = g^x / g^a could take that off. So a
 * token carries the proof of each earlier hop's key, and h must be their product.
 */
#include <string.h>

#include "errands.h"
#include "hushmeter/internal/multikey/possession.h"
#include "hushmeter/internal/reading.h"
#include "hushmeter/internal/shake.h"
#include "token.h"

/* What comes next. The four in the middle come once for each channel. */
enum stage {
    CHECK_HOPS,
    ADD_KEY,
    RANDOMISE_B,
    RANDOMISE_A,
    STORE_LANE,
    SPEND_SLOT
};

static enum hm_error take_token(struct hm_relay *relay, struct hm_token_buffer *token,
                                const struct hm_blob *blob, const struct hm_reading *reading) {
    uint8_t header[HM_TOKEN_KEY] = {0};
    uint16_t channels[HM_MAX_CHANNELS] = {0};
    hm_store32(header + HM_TOKEN_SLOT, reading->slot);
    for (size_t i = 0; i < blob->channel_count; i++) {
        if (reading->lanes[i].present) {
            channels[header[HM_TOKEN_LANE_COUNT]] = blob->channels[i].number;
            relay->values[header[HM_TOKEN_LANE_COUNT]++] = reading->lanes[i].scaled;
        }
    }
    bool first = token->length == 0;
    if (!first && (!hm_token_is_sound(blob, token->data, token->length) ||
                   hm_token_layout(blob, token->data).length != token->length)) {
        return HM_ERR_TOKEN;
    }
    struct hm_token_layout layout = hm_token_layout(blob, first ? header : token->data);
    if (layout.lane_count == 0 ||
        token->capacity < layout.length + HM_HOP_BYTES + layout.member_bytes) {
        return HM_ERR_MISMATCH;
    }
    if (first) {
        memcpy(token->data, header, sizeof header);
        hm_token_start(token->data, blob, channels);
    }
    bool alike = memcmp(token->data, header, HM_TOKEN_HOP_COUNT) == 0;
    return alike && hm_token_admits(token->data, blob, channels) ? HM_OK : HM_ERR_MISMATCH;
}

enum hm_error hm_meter_relay(struct hm_meter *meter, struct hm_token_buffer *token, uint32_t slot,
                             const struct hm_value *values, size_t value_count) {
    struct hm_errands *errands = &meter->errands;
    if (value_count != meter->blob->channel_count || slot == UINT32_MAX) {
        return HM_ERR_ARGUMENT;
    }
    enum hm_error error =
        errands->outcome == HM_ERR_AGAIN ? HM_ERR_AGAIN : hm_meter_check_slot(meter, slot);
    if (error != HM_OK) {
        return error;
    }
    struct hm_reading reading;
    hm_reading_prepare(&reading, meter->blob, slot, values);
    error = take_token(&errands->relay, token, meter->blob, &reading);
    if (error == HM_OK) {
        hm_meter_report_gaps(meter, &reading, values);
    }
    hm_wipe(&reading, sizeof reading);
    if (error != HM_OK) {
        hm_wipe(&errands->relay, sizeof errands->relay);
        return error;
    }
    errands->relay.token = token;
    memcpy(errands->relay.scaled_key, meter->ladder.group.comb, meter->blob->modulus_bytes);
    errands->outcome = HM_ERR_AGAIN;
    hm_errand_begin(errands, HM_ERRAND_RELAY);
    return HM_OK;
}

void hm_relay_end(struct hm_errands *errands, enum hm_error outcome) {
    struct hm_token_buffer *token = errands->relay.token;
    if (token == NULL) {
        return;
    }
    if (outcome != HM_OK) {
        hm_wipe(token->data, token->capacity);
        token->length = 0;
    }
    hm_wipe(&errands->relay, sizeof errands->relay);
    errands->outcome = outcome;
    hm_errand_end(errands, HM_ERRAND_RELAY);
}

/* Multiplies the keys of proven hops, and then the meter's own. */
static enum hm_error check_hops(struct hm_meter *meter, const struct hm_token_layout *layout) {
    struct hm_relay *relay = &meter->errands.relay;
    struct hm_desk *desk = &meter->errands.desk;
    struct hm_group *group = desk->group;
    uint8_t *token = relay->token->data;
    if (relay->done < layout->hop_count) {
        enum hm_error error = hm_possession_check(
            desk, token + layout->hops + relay->done * HM_HOP_BYTES + HM_HOP_SEED_ID,
            token + layout->members + relay->done * layout->member_bytes);
        if (error == HM_OK) {
            hm_group_multiply(group, relay->scaled_key, desk->operand);
            relay->done++;
        }
        return error == HM_ERR_FRAME ? HM_ERR_TOKEN : HM_ERR_AGAIN;
    }
    hm_group_set_one(group, desk->product);
    hm_group_multiply(group, desk->product, relay->scaled_key);
    if (memcmp(desk->product, token + HM_TOKEN_KEY, group->width) != 0) {
        return HM_ERR_TOKEN;
    }
    memcpy(desk->product, hm_seed_key(&meter->seed), group->width);
    hm_group_multiply(group, desk->product, relay->scaled_key);
    memcpy(token + HM_TOKEN_KEY, desk->product, group->width);
    memcpy(relay->scaled_key, desk->product, group->width);
    hm_group_scale(group, relay->scaled_key);
    relay->done = 0;
    desk->stage = ADD_KEY;
    return HM_ERR_AGAIN;
}

static enum hm_error draw_r(struct hm_meter *meter, const struct hm_token_layout *layout) {
    const struct hm_relay *relay = &meter->errands.relay;
    struct hm_desk *desk = &meter->errands.desk;
    const uint8_t *token = relay->token->data;
    const struct hm_bytes hedges[] = {
        HM_TEXT("hushmeter/bcp-relay/v1"),
        {meter->seed.secret, HM_SEED_BYTES},
        {token, layout->lanes},
        {token + layout->lanes + relay->done * layout->lane_bytes, layout->lane_bytes},
        {(const uint8_t *)&relay->values[relay->done], sizeof relay->values[0]}};
    return hm_group_draw(desk->group, desk->exponent, meter->port, hedges, HM_COUNT(hedges));
}

/* The new B grows in the desk's product. The token gets it only once it is randomised. */
static enum hm_error add_to_lane(struct hm_meter *meter, const struct hm_token_layout *layout) {
    struct hm_relay *relay = &meter->errands.relay;
    struct hm_desk *desk = &meter->errands.desk;
    struct hm_group *group = desk->group;
    uint8_t *a = relay->token->data + layout->lanes + relay->done * layout->lane_bytes + 2;
    uint8_t *b = a + group->width;

    switch (desk->stage++) {
    case ADD_KEY:
        if (!hm_group_load(group, desk->operand, a) || !hm_group_load(group, desk->product, b)) {
            return HM_ERR_TOKEN;
        }
        hm_group_scale(group, desk->operand);
        if (layout->hop_count > 0) {
            hm_desk_raise_to_secret(desk, meter->seed.secret);
        }
        return HM_ERR_AGAIN;
    case RANDOMISE_B:
        if (layout->hop_count > 0) {
            hm_group_multiply(group, desk->product, desk->power.x);
        }
        hm_power_by_windows(&desk->power, desk->windows, relay->scaled_key, desk->exponent,
                            group->width);
        return draw_r(meter, layout) == HM_OK ? HM_ERR_AGAIN : HM_ERR_RANDOM;
    case RANDOMISE_A:
        hm_group_multiply(group, desk->product, desk->power.x);
        hm_group_embed_signed(group, desk->power.x, relay->values[relay->done]);
        hm_group_scale(group, desk->power.x);
        hm_group_multiply(group, desk->product, desk->power.x);
        hm_power_by_comb(&desk->power, group->comb, desk->exponent);
        return HM_ERR_AGAIN;
    case STORE_LANE:
    default:
        hm_montgomery_reduce(&group->ring, desk->operand);
        hm_group_multiply(group, desk->operand, desk->power.x);
        memcpy(a, desk->operand, group->width);
        memcpy(b, desk->product, group->width);
        desk->stage = ++relay->done < layout->lane_count ? ADD_KEY : SPEND_SLOT;
        return HM_ERR_AGAIN;
    }
}

/* The record is never sent. It only moves the mark, and is in flash before the token leaves. */
static enum hm_error spend_slot(struct hm_meter *meter, uint32_t slot) {
    uint8_t subject[HM_SUBJECT_BYTES];
    const struct hm_bytes body = {subject, sizeof subject};
    if (slot < meter->seed.mark || !hm_seed_intact(&meter->seed)) {
        return slot < meter->seed.mark ? HM_ERR_PAST : HM_ERR_DAMAGED;
    }
    enum hm_error error = hm_journal_reserve(&meter->journal, sizeof subject);
    if (error == HM_OK) {
        error = hm_token_add_hop(meter->errands.relay.token, meter,
                                 (uint8_t *)meter->errands.desk.windows);
    }
    if (error != HM_OK) {
        return error;
    }
    hm_seed_set_mark(&meter->seed, slot + 1);
    memcpy(subject + HM_READING_SEED_ID, meter->seed.id, HM_ID_BYTES);
    hm_store32(subject + HM_READING_SLOT, slot);
    return hm_journal_append(&meter->journal, HM_KIND_HOP, &body, 1);
}

bool hm_relay_step(struct hm_meter *meter) {
    struct hm_errands *errands = &meter->errands;
    struct hm_token_layout layout = hm_token_layout(meter->blob, errands->relay.token->data);
    enum hm_error error = errands->desk.stage == CHECK_HOPS   ? check_hops(meter, &layout)
                          : errands->desk.stage == SPEND_SLOT ? spend_slot(meter, layout.slot)
                                                              : add_to_lane(meter, &layout);
    if (error != HM_ERR_AGAIN && error != HM_ERR_FULL) {
        hm_relay_end(errands, error);
    }
    return error != HM_ERR_FULL;
}
