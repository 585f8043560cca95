/* Hellos and welcomes, and the clock that they set. */
#ifndef HUSHMETER_INTERNAL_SESSION_H
#define HUSHMETER_INTERNAL_SESSION_H

#include "hushmeter/event.h"
#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/timer.h"

struct hm_session {
    struct hm_backoff next_hello;
    bool awaiting_welcome;
    uint64_t hello_sent_at;
    uint8_t challenge[HM_CHALLENGE_BYTES];
    uint8_t named_seed[HM_ID_BYTES]; /* The one that the welcome will speak of. */

    bool knows_time;
    uint64_t utc_minus_uptime; /* Mod 2^64. */
};

/* A new connection: forgets the challenge and makes a hello due. */
void hm_session_restart(struct hm_session *session);

/* Makes a hello due as soon as `backoff` allows, unless one is under way. */
void hm_session_request(struct hm_session *session, struct hm_backoff *backoff,
                        const struct hm_port *port, struct hm_tick *tick);

#define HM_HELLO_BYTES 36

/* Builds a hello if one is due; HM_ERR_AGAIN if none is. `seed_id` is NULL if there is no seed. */
enum hm_error hm_session_hello(struct hm_session *session, uint8_t body[HM_HELLO_BYTES],
                               const struct hm_port *port, struct hm_tick *tick,
                               const uint8_t *seed_id, const struct hm_counters *counters);

/* True once for a welcome that answers the latest hello in time. */
bool hm_session_accept(struct hm_session *session, const struct hm_welcome *welcome, uint64_t now);

/* Sets the clock by an accepted welcome. False if that is a jump without the operator's word. */
bool hm_session_set_clock(struct hm_session *session, const struct hm_welcome *welcome,
                          uint64_t now);

static inline uint64_t hm_session_utc_ms(const struct hm_session *session, uint64_t now) {
    return now + session->utc_minus_uptime;
}

#endif
