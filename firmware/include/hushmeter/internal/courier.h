/* Delivers the journal in order: a window of frames in flight, their receipts, and resends. */
#ifndef HUSHMETER_INTERNAL_COURIER_H
#define HUSHMETER_INTERNAL_COURIER_H

#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/journal.h"
#include "hushmeter/internal/timer.h"

enum hm_flight_state {
    HM_FLIGHT_NONE,
    HM_FLIGHT_UNSENT,
    HM_FLIGHT_SENT,
    HM_FLIGHT_RESEND, /* Sent before, so its receipt may still come. */
    HM_FLIGHT_DONE
};

struct hm_flight {
    enum hm_flight_state state;
    struct hm_record record;
    struct hm_subject subject;
    uint8_t digest[HM_DIGEST_BYTES];
};

struct hm_courier {
    struct hm_journal *journal;
    struct hm_flight window[HM_WINDOW]; /* Oldest first. */
    size_t in_flight;
    struct hm_flight reenrolment; /* From the vault. It goes ahead of the window. */
    struct hm_backoff resend;
    uint32_t lost; /* Records that were found damaged while in the window. */

    bool needs_welcome; /* Nothing is sent until one comes. */
    struct hm_backoff hello_backoff;
    bool seed_disowned; /* A receipt called the seed in use unknown. */
    bool generation_known;
    uint32_t generation;
};

void hm_courier_init(struct hm_courier *courier, struct hm_journal *journal);

/* Stops sending until the next welcome; then whatever has no receipt goes out again. */
void hm_courier_hold(struct hm_courier *courier);

/* Holds, and has the seed in use enrolled again if the next welcome does not know it either. */
void hm_courier_seed_disowned(struct hm_courier *courier);

/* The seed in use is gone, and with it any need to enrol it again. */
void hm_courier_seed_destroyed(struct hm_courier *courier);

void hm_courier_welcome(struct hm_courier *courier, uint32_t generation, bool seed_unknown);

/* Builds the next body to send, of up to HM_MAX_BODY_BYTES. HM_ERR_AGAIN if there is none now. */
enum hm_error hm_courier_next(struct hm_courier *courier, uint8_t *kind, uint8_t *body,
                              size_t *length, struct hm_tick *tick);

/* The flight that a receipt answers, or NULL. */
struct hm_flight *hm_courier_match(struct hm_courier *courier, const struct hm_receipt *receipt);

/* Ends a flight for good, whether it was stored or refused. `flight` is invalid afterwards. */
enum hm_error hm_courier_finish(struct hm_courier *courier, struct hm_flight *flight);

bool hm_courier_idle(const struct hm_courier *courier);

#endif
