/* The sealed frames between meter and gateway, and their bodies. See docs/protocol.md. */
#ifndef HUSHMETER_INTERNAL_FRAME_H
#define HUSHMETER_INTERNAL_FRAME_H

#include "hushmeter/blob.h"
#include "hushmeter/internal/bytes.h"

#define HM_FORMAT 1
#define HM_FRAME_HEADER_BYTES 26
#define HM_CHALLENGE_BYTES 16
#define HM_DIGEST_BYTES 16

enum hm_kind {
    HM_KIND_HELLO = 0x01,
    HM_KIND_ENROL = 0x02,
    HM_KIND_LEAN_READING = 0x03,
    HM_KIND_FULL_READING = 0x04,
    HM_KIND_KEYED_READING = 0x05,
    HM_KIND_MEMBER_REQUEST = 0x06,
    HM_KIND_CONSENT_ANSWER = 0x07,
    HM_KIND_CHAIN = 0x08,
    HM_KIND_HOP = 0x09, /* Journalled and sealed, but never sent. */
    HM_KIND_WELCOME = 0x81,
    HM_KIND_RECEIPT = 0x82,
    HM_KIND_PRODUCT = 0x83,
    HM_KIND_MEMBER = 0x84,
    HM_KIND_CONSENT_REQUEST = 0x85
};

/* Offsets in the two bodies that are journalled. */
#define HM_ENROL_GENERATION 0
#define HM_ENROL_SEED_ID 4
#define HM_ENROL_INTERVAL 12
#define HM_ENROL_SEALED_SEED 16
#define HM_READING_SEED_ID 0
#define HM_READING_SLOT 8
#define HM_READING_CHANNELS 12
#define HM_SUBJECT_BYTES 12 /* This much of either body says what it is about. */

#if HM_MULTIKEY

/* In place of a sealed seed: the key, a challenge, and a response that exceeds the width. */
#define HM_PROOF_CHALLENGE_BYTES 16
#define HM_PROOF_EXCESS_BYTES 33
#define HM_SEALED_BYTES(width) (2 * (width) + HM_PROOF_CHALLENGE_BYTES + HM_PROOF_EXCESS_BYTES)
#define HM_MAX_SEALED_BYTES HM_SEALED_BYTES(HM_MAX_WIDTH)

#define HM_MAX_HOPS 32
#define HM_HOP_BYTES 32
#define HM_MAX_BARE_TOKEN_BYTES                                                                    \
    (6 + HM_MAX_WIDTH + HM_MAX_CHANNELS * (2 + 2 * HM_MAX_WIDTH) + HM_MAX_HOPS * HM_HOP_BYTES)

/* A chain's. It is longer than any reading's or enrolment's. */
#define HM_MAX_BODY_BYTES (HM_SUBJECT_BYTES + HM_MAX_BARE_TOKEN_BYTES)

#else

#define HM_SEALED_BYTES(width) (2 * (width))

/* The same in both profiles, so that a `lean` image can deliver what a `full` one journalled. */
#define HM_MAX_BODY_BYTES                                                                          \
    HM_MAX(HM_ENROL_SEALED_SEED + 2 * HM_MAX_MODULUS_BYTES,                                        \
           HM_READING_CHANNELS + HM_MAX_CHANNELS * (2 + 16 + HM_MAX_MODULUS_BYTES))

#endif

#define HM_MAX_FRAME_BYTES (HM_FRAME_HEADER_BYTES + HM_MAX_BODY_BYTES)

/* What a receipt names. An enrolment's slot is 0. */
struct hm_subject {
    uint8_t seed_id[HM_ID_BYTES];
    uint32_t slot;
};

enum hm_seed_state {
    HM_SEED_UNKNOWN = 0,
    HM_SEED_CURRENT = 1,
    HM_SEED_RETIRED = 2
};

struct hm_welcome {
    uint8_t challenge[HM_CHALLENGE_BYTES];
    uint64_t utc_ms;
    bool operators_word;
    uint8_t seed_state;
    uint32_t generation;
    uint32_t mark;
};

struct hm_receipt {
    struct hm_subject subject;
    uint8_t digest[HM_DIGEST_BYTES];
    uint8_t status;
};

/* Seals the body that lies HM_FRAME_HEADER_BYTES into `frame`. Returns the frame's length. */
size_t hm_frame_seal(uint8_t *frame, const struct hm_blob *blob, uint8_t kind, size_t body_length);

/* Opens a downlink frame in place. */
enum hm_error hm_frame_open(uint8_t *kind, struct hm_bytes *body, uint8_t *frame, size_t length,
                            const struct hm_blob *blob);

void hm_frame_digest(uint8_t digest[HM_DIGEST_BYTES], uint8_t kind, const uint8_t *body,
                     size_t length);

void hm_subject_parse(struct hm_subject *subject, uint8_t kind,
                      const uint8_t body[HM_SUBJECT_BYTES]);
enum hm_error hm_welcome_parse(struct hm_welcome *welcome, const struct hm_bytes *body);
enum hm_error hm_receipt_parse(struct hm_receipt *receipt, const struct hm_bytes *body);

#endif
