#include "hushmeter/internal/courier.h"

#include <string.h>

#include "hushmeter/internal/seed.h"

void hm_courier_init(struct hm_courier *courier, struct hm_journal *journal) {
    memset(courier, 0, sizeof *courier);
    courier->journal = journal;
    courier->reenrolment.record.kind = HM_KIND_ENROL;
    courier->needs_welcome = true;
}

static bool is_enrolment(const struct hm_flight *flight) {
    return flight->record.kind == HM_KIND_ENROL;
}

/* The flights that may be on the wire now. A re-enrolment holds the whole window back. */
static struct hm_flight *active_flights(struct hm_courier *courier, size_t *count) {
    bool reenrolling = courier->reenrolment.state != HM_FLIGHT_NONE;
    *count = reenrolling ? 1 : courier->in_flight;
    return reenrolling ? &courier->reenrolment : courier->window;
}

static struct hm_flight *first_in_state(struct hm_courier *courier, enum hm_flight_state state) {
    size_t count;
    struct hm_flight *flights = active_flights(courier, &count);
    for (size_t i = 0; i < count; i++) {
        if (flights[i].state == state) {
            return &flights[i];
        }
    }
    return NULL;
}

static void plan_resend(struct hm_courier *courier) {
    struct hm_flight *flight;
    while ((flight = first_in_state(courier, HM_FLIGHT_SENT)) != NULL) {
        flight->state = HM_FLIGHT_RESEND;
    }
}

void hm_courier_hold(struct hm_courier *courier) {
    courier->needs_welcome = true;
    hm_backoff_reset(&courier->resend);
    plan_resend(courier);
}

void hm_courier_seed_disowned(struct hm_courier *courier) {
    courier->seed_disowned = true;
    hm_courier_hold(courier);
}

void hm_courier_seed_destroyed(struct hm_courier *courier) {
    courier->seed_disowned = false;
    courier->reenrolment.state = HM_FLIGHT_NONE;
}

void hm_courier_welcome(struct hm_courier *courier, uint32_t generation, bool seed_unknown) {
    /* Without a receipt to say otherwise, the seed's enrolment may be waiting in the journal. */
    if (seed_unknown && courier->reenrolment.state == HM_FLIGHT_NONE &&
        (courier->seed_disowned || hm_journal_empty(courier->journal))) {
        courier->reenrolment.state = HM_FLIGHT_UNSENT;
    }
    courier->seed_disowned = false;
    courier->needs_welcome = false;
    courier->generation_known = true;
    courier->generation = generation;
}

/* An enrolment flies alone: it retires the seed before it, and introduces the seed after it. */
static enum hm_error widen_window(struct hm_courier *courier) {
    size_t count = courier->in_flight;
    const struct hm_flight *last = count > 0 ? &courier->window[count - 1] : NULL;
    if (count == HM_WINDOW || (last != NULL && is_enrolment(last)) ||
        courier->reenrolment.state != HM_FLIGHT_NONE) {
        return HM_ERR_AGAIN;
    }
    struct hm_flight *flight = &courier->window[count];
    enum hm_error error =
        hm_journal_next(courier->journal, &flight->record, last != NULL ? &last->record : NULL);
    if (error != HM_OK) {
        return error;
    }
    if (last != NULL && is_enrolment(flight)) {
        return HM_ERR_AGAIN;
    }
    flight->state = HM_FLIGHT_UNSENT;
    courier->in_flight++;
    return HM_OK;
}

static enum hm_error read_body(struct hm_courier *courier, const struct hm_flight *flight,
                               uint8_t *body, size_t *length) {
    const struct hm_store *store = &courier->journal->store;
    if (flight == &courier->reenrolment) {
        return hm_seed_read_enrolment(store, body, length);
    }
    *length = flight->record.length;
    if (*length < HM_SUBJECT_BYTES || *length > HM_MAX_BODY_BYTES) {
        return HM_ERR_DAMAGED;
    }
    return hm_record_read(store, body, *length, &flight->record, 0);
}

static enum hm_error choose_flight(struct hm_courier *courier, struct hm_flight **flight) {
    *flight = first_in_state(courier, HM_FLIGHT_RESEND);
    if (*flight == NULL) {
        *flight = first_in_state(courier, HM_FLIGHT_UNSENT);
    }
    if (*flight != NULL) {
        return HM_OK;
    }
    enum hm_error error = widen_window(courier);
    *flight = first_in_state(courier, HM_FLIGHT_UNSENT);
    return error;
}

enum hm_error hm_courier_next(struct hm_courier *courier, uint8_t *kind, uint8_t *body,
                              size_t *length, struct hm_tick *tick) {
    if (courier->needs_welcome) {
        return HM_ERR_AGAIN;
    }
    if (first_in_state(courier, HM_FLIGHT_SENT) != NULL && hm_due(tick, courier->resend.until)) {
        plan_resend(courier);
    }
    struct hm_flight *flight;
    enum hm_error error = choose_flight(courier, &flight);
    if (error != HM_OK) {
        return error;
    }
    hm_stay_awake(tick);
    if (HM_MULTIKEY && flight->record.kind == HM_KIND_HOP) {
        error = hm_courier_finish(courier, flight);
        return error == HM_OK ? HM_ERR_AGAIN : error;
    }
    if (is_enrolment(flight) && !courier->generation_known) {
        hm_courier_hold(courier);
        return HM_ERR_AGAIN;
    }

    error = read_body(courier, flight, body, length);
    if (error == HM_ERR_DAMAGED && flight != &courier->reenrolment) {
        /* If the journal's tail has passed it, the journal has counted it. */
        courier->lost += flight->record.sequence >= courier->journal->tail_sequence;
        error = hm_courier_finish(courier, flight);
        return error == HM_OK ? HM_ERR_AGAIN : error;
    }
    if (error != HM_OK) {
        return error;
    }
    if (is_enrolment(flight)) {
        hm_store32(body + HM_ENROL_GENERATION, courier->generation);
    } else if (HM_MULTIKEY && flight->record.kind == HM_KIND_CHAIN) {
        hm_store32(body + HM_READING_SLOT, hm_load32(body + HM_SUBJECT_BYTES)); /* The token's. */
    }
    if (first_in_state(courier, HM_FLIGHT_SENT) == NULL) {
        hm_backoff_extend(&courier->resend, courier->journal->store.port,
                          tick->now + HM_RECEIPT_TIMEOUT_MS);
    }
    *kind = flight->record.kind;
    hm_subject_parse(&flight->subject, *kind, body);
    hm_frame_digest(flight->digest, *kind, body, *length);
    flight->state = HM_FLIGHT_SENT;
    return HM_OK;
}

static bool answers(const struct hm_receipt *receipt, const struct hm_flight *flight) {
    return (flight->state == HM_FLIGHT_SENT || flight->state == HM_FLIGHT_RESEND) &&
           receipt->subject.slot == flight->subject.slot &&
           memcmp(receipt->subject.seed_id, flight->subject.seed_id, HM_ID_BYTES) == 0 &&
           memcmp(receipt->digest, flight->digest, HM_DIGEST_BYTES) == 0;
}

struct hm_flight *hm_courier_match(struct hm_courier *courier, const struct hm_receipt *receipt) {
    for (size_t i = 0; i < courier->in_flight; i++) {
        if (answers(receipt, &courier->window[i])) {
            return &courier->window[i];
        }
    }
    return answers(receipt, &courier->reenrolment) ? &courier->reenrolment : NULL;
}

enum hm_error hm_courier_finish(struct hm_courier *courier, struct hm_flight *flight) {
    const struct hm_port *port = courier->journal->store.port;
    hm_backoff_reset(&courier->resend);
    courier->resend.until = port->uptime_ms(port->context) + HM_RECEIPT_TIMEOUT_MS;
    if (is_enrolment(flight)) {
        /* A guess that was too high would let the broker hold an enrolment until it came true. */
        courier->generation_known = false;
    }
    if (flight == &courier->reenrolment) {
        flight->state = HM_FLIGHT_NONE;
        return HM_OK;
    }
    flight->state = HM_FLIGHT_DONE;
    hm_backoff_reset(&courier->hello_backoff);

    enum hm_error error = HM_OK;
    while (courier->in_flight > 0 && courier->window[0].state == HM_FLIGHT_DONE) {
        if (hm_journal_release(courier->journal, &courier->window[0].record) != HM_OK) {
            error = HM_ERR_FLASH;
        }
        courier->in_flight--;
        memmove(courier->window, courier->window + 1, sizeof courier->window - sizeof *flight);
    }
    return error;
}

bool hm_courier_idle(const struct hm_courier *courier) {
    return hm_journal_empty(courier->journal) && courier->reenrolment.state == HM_FLIGHT_NONE;
}
