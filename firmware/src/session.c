#include "hushmeter/internal/session.h"

#include <string.h>

/* The protocol fixes these. */
#define CHALLENGE_LIFE_MS 10000u
#define HELLO_PERIOD_MS (60u * 60u * 1000u)
#define LARGEST_JUMP_MS (15u * 60u * 1000u)

void hm_session_restart(struct hm_session *session) {
    session->awaiting_welcome = false;
    hm_backoff_reset(&session->next_hello);
}

void hm_session_request(struct hm_session *session, struct hm_backoff *backoff,
                        const struct hm_port *port, struct hm_tick *tick) {
    bool under_way = session->awaiting_welcome || session->next_hello.until <= tick->now;
    if (!under_way && hm_due(tick, backoff->until)) {
        hm_backoff_extend(backoff, port, tick->now);
        hm_backoff_reset(&session->next_hello);
        hm_stay_awake(tick);
    }
}

enum hm_error hm_session_hello(struct hm_session *session, uint8_t body[HM_HELLO_BYTES],
                               const struct hm_port *port, struct hm_tick *tick,
                               const uint8_t *seed_id, const struct hm_counters *counters) {
    if (!hm_due(tick, session->next_hello.until)) {
        return HM_ERR_AGAIN;
    }
    hm_backoff_extend(&session->next_hello, port, tick->now + CHALLENGE_LIFE_MS);
    session->awaiting_welcome = port->random(port->context, session->challenge, HM_CHALLENGE_BYTES);
    if (!session->awaiting_welcome) {
        return HM_ERR_RANDOM;
    }
    session->hello_sent_at = tick->now;
    memset(session->named_seed, 0, HM_ID_BYTES);
    if (seed_id != NULL) {
        memcpy(session->named_seed, seed_id, HM_ID_BYTES);
    }
    memcpy(body, session->challenge, HM_CHALLENGE_BYTES);
    memcpy(body + 16, session->named_seed, HM_ID_BYTES);
    hm_store32(body + 24, counters->out_of_range);
    hm_store32(body + 28, counters->dropped);
    hm_store32(body + 32, counters->refused);
    return HM_OK;
}

bool hm_session_accept(struct hm_session *session, const struct hm_welcome *welcome, uint64_t now) {
    if (!session->awaiting_welcome || now - session->hello_sent_at > CHALLENGE_LIFE_MS ||
        memcmp(welcome->challenge, session->challenge, HM_CHALLENGE_BYTES) != 0) {
        return false;
    }
    hm_session_restart(session);
    session->next_hello.until = now + HELLO_PERIOD_MS;
    return true;
}

/* The welcome's travel time is not added, so the meter's clock is never set ahead of the gateway's.
 */
bool hm_session_set_clock(struct hm_session *session, const struct hm_welcome *welcome,
                          uint64_t now) {
    uint64_t own = hm_session_utc_ms(session, now);
    uint64_t jump = HM_MAX(own, welcome->utc_ms) - HM_MIN(own, welcome->utc_ms);
    if (session->knows_time && jump > LARGEST_JUMP_MS && !welcome->operators_word) {
        return false;
    }
    session->knows_time = true;
    session->utc_minus_uptime = welcome->utc_ms - now;
    return true;
}
