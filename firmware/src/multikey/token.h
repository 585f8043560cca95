/* The token that a chain of meters passes on. docs/multikey-meter.md has the layout. */
#ifndef HUSHMETER_MULTIKEY_TOKEN_H
#define HUSHMETER_MULTIKEY_TOKEN_H

#include "hushmeter/multikey.h"

/* Offsets in a token, and in one of its hops. */
enum {
    HM_TOKEN_SLOT = 0,
    HM_TOKEN_LANE_COUNT = 4,
    HM_TOKEN_HOP_COUNT = 5,
    HM_TOKEN_KEY = 6,
    HM_HOP_SEED_ID = HM_ID_BYTES,
    HM_HOP_TAG = 2 * HM_ID_BYTES
};

struct hm_token_layout {
    uint32_t slot;
    size_t lane_count;
    size_t hop_count;
    size_t lanes; /* This and the next two are offsets. */
    size_t hops;
    size_t members; /* Also the length of what the gateway gets. */
    size_t length;
    size_t lane_bytes;
    size_t member_bytes;
};

/* As the first HM_TOKEN_KEY bytes say, whether or not they are sound. */
struct hm_token_layout hm_token_layout(const struct hm_blob *blob, const uint8_t *token);

/* True if the bytes are a token of one hop or more, with or without its members. */
bool hm_token_is_sound(const struct hm_blob *blob, const uint8_t *token, size_t length);

/* Fills in, behind its header, a token with no hop: 1 is a key, and (1, 1) is 0 under it. */
void hm_token_start(uint8_t *token, const struct hm_blob *blob, const uint16_t *channels);

/* Whether it has these channels, lacks this meter, and may take another hop. */
bool hm_token_admits(const uint8_t *token, const struct hm_blob *blob, const uint16_t *channels);

/* Adds this meter's hop, tag and member to a token that has the room. `space` takes a frame. */
enum hm_error hm_token_add_hop(struct hm_token_buffer *token, const struct hm_meter *meter,
                               uint8_t *space);

#endif
