#include "hushmeter/meter.h"

#include <string.h>

#include "hushmeter/internal/reading.h"
#include "meter_parts.h"

enum {
    MESSAGES_PER_POLL = HM_WINDOW + 1
};

static uint64_t uptime(const struct hm_meter *meter) {
    return meter->port->uptime_ms(meter->port->context);
}

static uint64_t interval_ms(const struct hm_meter *meter) {
    return meter->blob->interval_s * UINT64_C(1000);
}

static uint32_t current_slot(const struct hm_meter *meter, uint64_t now) {
    uint64_t slot = hm_session_utc_ms(&meter->session, now) / interval_ms(meter);
    return (uint32_t)HM_MIN(slot, UINT32_MAX);
}

static enum hm_error first_failure(enum hm_error first, enum hm_error second) {
    return first != HM_OK ? first : second;
}

enum hm_error hm_meter_init(struct hm_meter *meter, const struct hm_port *port,
                            const struct hm_blob *blob, hm_event_handler *on_event,
                            void *event_context) {
    memset(meter, 0, sizeof *meter);
    meter->port = port;
    meter->blob = blob;
    meter->on_event = on_event;
    meter->event_context = event_context;
    hm_ladder_init(&meter->ladder, blob);
    hm_pool_init(&meter->pool, blob, &meter->ladder);
    hm_mqtt_init(&meter->mqtt, port, blob);
    hm_courier_init(&meter->courier, &meter->journal);

    enum hm_error error = hm_journal_mount(&meter->journal, port, blob);
    if (error == HM_OK) {
        error = hm_seed_load(&meter->seed, &meter->journal);
    }
    return error == HM_OK ? hm_errands_init(meter) : error;
}

/* What is journalled under the seed is ciphertext already, and is still delivered. */
static enum hm_error destroy_seed(struct hm_meter *meter) {
    hm_pool_clear(&meter->pool);
    hm_courier_seed_destroyed(&meter->courier);
    hm_errands_seed_destroyed(meter);
    return hm_seed_destroy(&meter->seed, &meter->journal.store);
}

/* Whether a welcome shows that the seed could encrypt a label twice, or is of no more use. */
static bool seed_is_unsafe(const struct hm_meter *meter, const struct hm_welcome *welcome,
                           uint64_t now) {
    const struct hm_seed *seed = &meter->seed;
    if (seed->stage != HM_SEED_IN_USE) {
        return false;
    }
    uint64_t highest_plausible_mark = (uint64_t)current_slot(meter, now) + 2;
    return seed->mark > highest_plausible_mark ||
           (hm_seed_is(seed, meter->session.named_seed) &&
            (welcome->seed_state == HM_SEED_RETIRED || welcome->mark > seed->mark));
}

static enum hm_error on_welcome(struct hm_meter *meter, const struct hm_bytes *body) {
    struct hm_welcome welcome;
    uint64_t now = uptime(meter);
    if (hm_welcome_parse(&welcome, body) != HM_OK ||
        !hm_session_accept(&meter->session, &welcome, now)) {
        return HM_ERR_FRAME;
    }
    bool first = !meter->session.knows_time;
    if (hm_session_set_clock(&meter->session, &welcome, now)) {
        meter->awaits_time = false;
    } else {
        hm_meter_emit(meter, (struct hm_event){.kind = HM_EVENT_TIME_REFUSED});
    }
    /* Only now, since a broker that accepts connections and drops them must be backed off from. */
    hm_backoff_reset(&meter->mqtt.reconnect);

    enum hm_error error = seed_is_unsafe(meter, &welcome, now) ? destroy_seed(meter) : HM_OK;
    hm_courier_welcome(&meter->courier, welcome.generation,
                       hm_seed_is(&meter->seed, meter->session.named_seed) &&
                           welcome.seed_state == HM_SEED_UNKNOWN);
    if (first) {
        hm_pool_aim(&meter->pool, HM_MAX(current_slot(meter, now), meter->seed.mark));
        hm_meter_emit(meter, (struct hm_event){.kind = HM_EVENT_READY});
    }
    return error;
}

static void report_outcome(struct hm_meter *meter, const struct hm_subject *subject, bool enrolment,
                           enum hm_status status) {
    struct hm_event event = {.seed_id = subject->seed_id, .slot = subject->slot, .status = status};
    if (enrolment) {
        event.kind = status == HM_STATUS_STORED ? HM_EVENT_ENROLLED : HM_EVENT_ENROLMENT_REFUSED;
    } else if (status == HM_STATUS_STORED) {
        event.kind = HM_EVENT_STORED;
        hm_backoff_reset(&meter->seed_backoff);
    } else {
        event.kind = HM_EVENT_REFUSED;
        meter->counters.refused++;
    }
    hm_meter_emit(meter, event);
}

static enum hm_error on_receipt(struct hm_meter *meter, const struct hm_bytes *body) {
    struct hm_receipt receipt;
    if (hm_receipt_parse(&receipt, body) != HM_OK) {
        return HM_ERR_FRAME;
    }
    struct hm_flight *flight = hm_courier_match(&meter->courier, &receipt);
    if (flight == NULL) {
        return HM_ERR_FRAME;
    }
    bool seed_in_use = hm_seed_is(&meter->seed, receipt.subject.seed_id);
    enum hm_error error = HM_OK;

    switch (receipt.status) {
    case HM_STATUS_STORED:
    case HM_STATUS_COVERED:
    case HM_STATUS_INVALID:
        break;
    case HM_STATUS_CONFLICT:
    case HM_STATUS_RETIRED:
    case HM_STATUS_DUPLICATE:
        /* Before the record goes, so that a power cut between the two brings the receipt back. */
        error = seed_in_use ? destroy_seed(meter) : HM_OK;
        break;
    case HM_STATUS_UNKNOWN_SEED:
        if (seed_in_use) {
            hm_courier_seed_disowned(&meter->courier);
            return HM_OK;
        }
        break; /* Its seed is destroyed and cannot be enrolled; keeping it would block the rest. */
    case HM_STATUS_STALE:
        hm_courier_hold(&meter->courier);
        return HM_OK;
    default:
        return HM_ERR_FRAME;
    }
    report_outcome(meter, &receipt.subject, flight->record.kind == HM_KIND_ENROL,
                   (enum hm_status)receipt.status);
    return first_failure(error, hm_courier_finish(&meter->courier, flight));
}

static enum hm_error on_frame(struct hm_meter *meter, uint8_t *frame, size_t length) {
    uint8_t kind;
    struct hm_bytes body;
    enum hm_error error = hm_frame_open(&kind, &body, frame, length, meter->blob);
    if (error == HM_OK) {
        error = kind == HM_KIND_WELCOME   ? on_welcome(meter, &body)
                : kind == HM_KIND_RECEIPT ? on_receipt(meter, &body)
                                          : hm_errands_on_frame(meter, kind, &body);
    }
    if (error == HM_ERR_FRAME) {
        meter->counters.ignored++;
        return HM_OK;
    }
    return error;
}

static enum hm_error listen(struct hm_meter *meter, struct hm_tick *tick) {
    enum hm_error error = HM_OK;
    for (int i = 0; i < MESSAGES_PER_POLL && error == HM_OK; i++) {
        struct hm_mqtt_news news = hm_mqtt_poll(&meter->mqtt, tick);
        switch (news.kind) {
        case HM_MQTT_NOTHING:
            return HM_OK;
        case HM_MQTT_CONNECTED:
            hm_session_restart(&meter->session);
            hm_courier_hold(&meter->courier);
            break;
        case HM_MQTT_MESSAGE:
            error = on_frame(meter, news.payload, news.length);
            break;
        case HM_MQTT_LOST:
            hm_meter_emit(meter,
                          (struct hm_event){.kind = HM_EVENT_LINK_DOWN, .cause = news.cause});
            break;
        }
    }
    return error;
}

/* A caller ahead of the clock may know better, so the gateway is asked. */
static void await_slot(struct hm_meter *meter, struct hm_tick *tick) {
    if (!meter->clock_behind) {
        return;
    }
    if (meter->awaited_slot <= current_slot(meter, tick->now)) {
        meter->clock_behind = false;
        hm_stay_awake(tick);
        return;
    }
    uint64_t into_slot = hm_session_utc_ms(&meter->session, tick->now) % interval_ms(meter);
    (void)hm_due(tick, tick->now + interval_ms(meter) - into_slot);
    hm_session_request(&meter->session, &meter->clock_backoff, meter->port, tick);
}

static enum hm_error speak(struct hm_meter *meter, struct hm_tick *tick) {
    if (meter->courier.needs_welcome) {
        hm_session_request(&meter->session, &meter->courier.hello_backoff, meter->port, tick);
    }
    uint8_t *frame = hm_mqtt_payload(&meter->mqtt);
    if (frame == NULL) {
        return HM_OK;
    }
    uint8_t *body = frame + HM_FRAME_HEADER_BYTES;
    uint8_t kind = HM_KIND_HELLO;
    size_t length = HM_HELLO_BYTES;
    const uint8_t *seed_id = meter->seed.stage == HM_SEED_IN_USE ? meter->seed.id : NULL;
    const struct hm_counters counters = hm_meter_counters(meter);

    enum hm_error error =
        hm_session_hello(&meter->session, body, meter->port, tick, seed_id, &counters);
    if (HM_MULTIKEY && error == HM_ERR_AGAIN) {
        error = hm_errands_next(meter, &kind, body, &length, tick);
    }
    if (error == HM_ERR_AGAIN) {
        error = hm_courier_next(&meter->courier, &kind, body, &length, tick);
    }
    if (error == HM_OK) {
        hm_mqtt_publish(&meter->mqtt, tick, hm_frame_seal(frame, meter->blob, kind, length));
    } else if (error == HM_ERR_DAMAGED) {
        return destroy_seed(meter); /* The vault has decayed. */
    }
    return error == HM_ERR_AGAIN ? HM_OK : error;
}

/* One slice of the offline work: a seed if there is none, and otherwise the pool. */
static enum hm_error compute(struct hm_meter *meter, struct hm_tick *tick) {
    struct hm_seed *seed = &meter->seed;
    enum hm_error error;
    if (!meter->session.knows_time) {
        return HM_OK;
    }
    if (seed->stage == HM_SEED_IN_USE) {
        error = hm_pool_fill(&meter->pool, meter->port, seed->secret);
        if (error == HM_OK) {
            return HM_OK;
        }
    } else if (seed->stage != HM_SEED_ABSENT) {
        error = hm_seed_continue(seed, &meter->journal, &meter->ladder);
        if (error == HM_ERR_FULL) {
            return HM_OK;
        }
    } else {
        /* Seeds that come to nothing are made ever more slowly, to spare the vault's sector. */
        if (!hm_due(tick, meter->seed_backoff.until)) {
            return HM_OK;
        }
        hm_backoff_extend(&meter->seed_backoff, meter->port, tick->now);
        error = hm_seed_begin(seed, &meter->journal.store, &meter->ladder,
                              hm_session_utc_ms(&meter->session, tick->now));
    }
    hm_stay_awake(tick);
    return error == HM_ERR_AGAIN ? HM_OK : error;
}

enum hm_error hm_meter_poll(struct hm_meter *meter, uint32_t *sleep_ms) {
    struct hm_tick tick = {uptime(meter), HM_NEVER};
    bool was_settled = hm_meter_settled(meter);
    enum hm_error error = listen(meter, &tick);
    await_slot(meter, &tick);
    error = first_failure(error, speak(meter, &tick));
    error = first_failure(error, compute(meter, &tick));
    hm_errands_work(meter, &tick);
    if (hm_meter_settled(meter) != was_settled) {
        hm_stay_awake(&tick);
    }

    if (error != HM_OK) {
        *sleep_ms = HM_BACKOFF_FIRST_MS; /* Failing hardware is not retried in a tight loop. */
    } else {
        *sleep_ms = (uint32_t)HM_MIN(tick.wake - tick.now, INT32_MAX);
    }
    return error;
}

enum hm_error hm_meter_check_seed(struct hm_meter *meter) {
    if (!meter->session.knows_time || meter->seed.stage != HM_SEED_IN_USE) {
        return HM_ERR_AGAIN;
    }
    return hm_seed_intact(&meter->seed) ? HM_OK : first_failure(destroy_seed(meter), HM_ERR_AGAIN);
}

enum hm_error hm_meter_check_slot(struct hm_meter *meter, uint32_t slot) {
    meter->clock_behind = false;
    meter->awaited_slot = slot;
    enum hm_error error = hm_meter_check_seed(meter);
    if (error != HM_OK) {
        return error;
    }
    if (slot < meter->seed.mark) {
        return HM_ERR_PAST;
    }
    if (slot > current_slot(meter, uptime(meter))) {
        meter->clock_behind = true;
        return HM_ERR_AGAIN;
    }
    hm_backoff_reset(&meter->clock_backoff);
    return HM_OK;
}

void hm_meter_report_gaps(struct hm_meter *meter, const struct hm_reading *reading,
                          const struct hm_value *values) {
    for (size_t i = 0; i < meter->blob->channel_count; i++) {
        if (values[i].present && !reading->lanes[i].present) {
            meter->counters.out_of_range++;
            hm_meter_emit(meter, (struct hm_event){.kind = HM_EVENT_OUT_OF_RANGE,
                                                   .slot = reading->slot,
                                                   .channel = meter->blob->channels[i].number});
        }
    }
}

static enum hm_error encrypt(struct hm_meter *meter, uint32_t slot, const struct hm_value *values) {
    struct hm_reading reading;
    hm_reading_prepare(&reading, meter->blob, slot, values);
    enum hm_error error = hm_reading_journal(&reading, &meter->seed, &meter->pool, &meter->journal);
    if (error == HM_OK) {
        hm_meter_report_gaps(meter, &reading, values);
    }
    hm_wipe(&reading, sizeof reading);
    return error;
}

enum hm_error hm_meter_record(struct hm_meter *meter, uint32_t slot, const struct hm_value *values,
                              size_t value_count) {
    if (value_count != meter->blob->channel_count || slot == UINT32_MAX) {
        return HM_ERR_ARGUMENT;
    }
    if (meter->caller_waits && slot != meter->awaited_slot) {
        meter->counters.dropped++;
    }
    enum hm_error error = hm_meter_check_slot(meter, slot);
    if (error == HM_OK) {
        error = encrypt(meter, slot, values);
    }
    meter->caller_waits = error == HM_ERR_AGAIN || error == HM_ERR_FULL;
    return error;
}

void hm_meter_withdraw(struct hm_meter *meter) {
    meter->caller_waits = false;
    meter->clock_behind = false;
}

void hm_meter_count_dropped(struct hm_meter *meter, uint32_t count) {
    meter->counters.dropped += count;
}

void hm_meter_ask_time(struct hm_meter *meter) {
    hm_session_restart(&meter->session);
    meter->awaits_time = true;
}

bool hm_meter_awaits_time(const struct hm_meter *meter) {
    return meter->awaits_time;
}

enum hm_error hm_meter_utc_ms(const struct hm_meter *meter, uint64_t *utc_ms) {
    if (!meter->session.knows_time) {
        return HM_ERR_AGAIN;
    }
    *utc_ms = hm_session_utc_ms(&meter->session, uptime(meter));
    return HM_OK;
}

bool hm_meter_settled(const struct hm_meter *meter) {
    return meter->session.knows_time && meter->seed.stage == HM_SEED_IN_USE &&
           hm_courier_idle(&meter->courier);
}

struct hm_counters hm_meter_counters(const struct hm_meter *meter) {
    struct hm_counters counters = meter->counters;
    counters.dropped += meter->journal.lost + meter->courier.lost;
    return counters;
}

void hm_meter_close(struct hm_meter *meter) {
    hm_mqtt_close(&meter->mqtt);
    hm_wipe(meter, sizeof *meter);
}
