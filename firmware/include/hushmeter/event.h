/* What the meter tells its application. Nothing here is secret. */
#ifndef HUSHMETER_EVENT_H
#define HUSHMETER_EVENT_H

#include <stdint.h>

#include "hushmeter/config.h"
#include "hushmeter/error.h"

/* A receipt's status, numbered as on the wire. */
enum hm_status {
    HM_STATUS_STORED = 0,
    HM_STATUS_COVERED = 1,
    HM_STATUS_CONFLICT = 2,
    HM_STATUS_RETIRED = 3,
    HM_STATUS_UNKNOWN_SEED = 4,
    HM_STATUS_STALE = 5,
    HM_STATUS_DUPLICATE = 6,
    HM_STATUS_INVALID = 7
};

#if HM_MULTIKEY

#define HM_MAX_QUESTION_BYTES 400

/* Which requests for a share the owner approves. */
enum hm_consent_setting {
    HM_CONSENT_REFUSE,
    HM_CONSENT_HOMES, /* Those for a result that only the homes will see. */
    HM_CONSENT_APPROVE
};

/* The answer to such a request, numbered as on the wire. */
enum hm_answer {
    HM_ANSWER_APPROVED = 0,
    HM_ANSWER_REFUSED = 1,
    HM_ANSWER_UNSIGNED = 2,
    HM_ANSWER_NOT_MY_SEED = 3
};

enum hm_roster_fault {
    HM_ROSTER_FALSE_PROOF,
    HM_ROSTER_LACKS_OWN_KEY,
    HM_ROSTER_WRONG_PRODUCT
};

#endif

enum hm_event_kind {
#if HM_MULTIKEY
    HM_EVENT_KEY,         /* version. Readings go under that roster's product from now on. */
    HM_EVENT_KEY_REFUSED, /* version, fault. The meter keeps the key that it had. */
    HM_EVENT_ASKED,       /* answer, question */
#endif
    HM_EVENT_READY,             /* The first welcome since boot has come. */
    HM_EVENT_ENROLLED,          /* seed_id */
    HM_EVENT_ENROLMENT_REFUSED, /* seed_id, status */
    HM_EVENT_STORED,            /* seed_id, slot */
    HM_EVENT_REFUSED,           /* seed_id, slot, status */
    HM_EVENT_OUT_OF_RANGE,      /* slot, channel */
    HM_EVENT_TIME_REFUSED,      /* The gateway's clock has jumped without the operator's word. */
    HM_EVENT_LINK_DOWN          /* cause. The meter reconnects by itself. */
};

struct hm_event {
    enum hm_event_kind kind;
    const uint8_t *seed_id; /* 8 bytes, valid during the call. */
    uint32_t slot;
    uint16_t channel;
    enum hm_status status;
    enum hm_error cause;
#if HM_MULTIKEY
    uint32_t version;
    enum hm_roster_fault fault;
    enum hm_answer answer;
    const char *question; /* With `?` for control characters. Valid during the call. */
#endif
};

/* Runs inside hm_meter_poll() or hm_meter_record(), and must call neither. */
typedef void hm_event_handler(void *context, const struct hm_event *event);

/* Since boot. Every hello carries the first three. */
struct hm_counters {
    uint32_t out_of_range; /* Values. */
    uint32_t dropped;      /* Gaps in the input, readings given up, and damaged records. */
    uint32_t refused;      /* Readings that the gateway would not store. */
    uint32_t ignored;      /* Downlink frames that were forged, late, repeated or unknown. */
#if HM_MULTIKEY
    uint32_t refused_rosters;
#endif
};

#endif
