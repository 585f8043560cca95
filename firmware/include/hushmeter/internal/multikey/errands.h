/* What each errand keeps between its turns at the desk. */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_ERRANDS_H
#define HUSHMETER_INTERNAL_MULTIKEY_ERRANDS_H

#include "hushmeter/event.h"
#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/multikey/desk.h"
#include "hushmeter/internal/timer.h"

#define HM_REQUEST_ID_BYTES 16

/* In order of precedence. A turn at the desk is never cut short for another. */
enum hm_errand {
    HM_ERRAND_NONE,
    HM_ERRAND_SHARE,
    HM_ERRAND_OPENING,
    HM_ERRAND_RELAY,
    HM_ERRAND_MEMBER,
    HM_ERRAND_COUNT
};

/* The product that the gateway announced last. */
struct hm_roster {
    enum {
        HM_ROSTER_NONE,
        HM_ROSTER_FETCHING,
        HM_ROSTER_CHECKING,
        HM_ROSTER_DECIDED
    } state;
    uint32_t version;
    uint16_t count;
    uint16_t checked;
    bool has_own_key;
    struct hm_backoff request;
    uint8_t announced[HM_MAX_WIDTH];
    hm_limb product[HM_MAX_LIMBS]; /* Of the members checked. */
    uint8_t seed_id[HM_ID_BYTES];  /* Of the member in hand. */
    uint8_t member[HM_MAX_SEALED_BYTES];
};

/* The last request for consent. */
struct hm_consent {
    enum {
        HM_CONSENT_NONE,
        HM_CONSENT_COMPUTING,
        HM_CONSENT_ANSWER_DUE,
        HM_CONSENT_ANSWERED
    } state;
    enum hm_answer answer;
    bool joint;
    uint8_t digest[HM_DIGEST_BYTES]; /* Of the whole request, to know a repeat by. */
    uint8_t names[HM_REQUEST_ID_BYTES + HM_ID_BYTES];
    char question[HM_MAX_QUESTION_BYTES + 1];
    uint8_t base[HM_MAX_WIDTH];
    uint8_t share[HM_MAX_WIDTH];
};

struct hm_opening {
    const uint8_t *ciphertext;
    uint8_t *message;
};

struct hm_relay {
    struct hm_token_buffer *token;
    size_t done; /* Hops while their proofs are checked, then channels. */
    int64_t values[HM_MAX_CHANNELS];
    hm_limb scaled_key[HM_MAX_LIMBS];
};

struct hm_errands {
    struct hm_desk desk;
    enum hm_errand at_desk;
    unsigned waiting; /* A bit for each errand that has or wants the desk. */

    struct hm_roster roster;
    enum hm_consent_setting setting;
    struct hm_consent consent;
    struct hm_opening opening;
    struct hm_relay relay;
    enum hm_error outcome; /* Of the opening or the relay. */
};

#endif
