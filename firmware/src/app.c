#include "hushmeter/app.h"

#include <string.h>

enum {
    SENSOR_BYTES_PER_POLL = 512, /* 44 ms of a P1 port. */
    SYNC_PATIENCE_MS = 60000
};

static const char sync_command[] = "?sync\n";

static uint64_t uptime(const struct hm_app *app) {
    return app->meter.port->uptime_ms(app->meter.port->context);
}

static bool counts_pulses(const struct hm_blob *blob) {
    return blob->input.kind == HM_INPUT_PULSES;
}

static void on_event(void *context, const struct hm_event *event) {
    const struct hm_app *app = context;
    hm_console_event(&app->console, event);
}

/* `channels` has a bit for each of the blob's. */
static void count_gaps(struct hm_app *app, const struct hm_slots *slots, unsigned channels) {
    const struct hm_blob *blob = app->meter.blob;
    for (size_t i = 0; i < blob->channel_count; i++) {
        if ((channels >> i & 1u) != 0) {
            hm_meter_count_dropped(&app->meter, slots->count);
            hm_console_gaps(&app->console, slots->first, slots->count, blob->channels[i].number);
        }
    }
}

/* As in the journal, the newest reading gives way when there is no room. */
static void on_slots(void *context, const struct hm_slots *slots) {
    struct hm_app *app = context;
    bool held = slots->present != 0 && app->held_count < HM_APP_HELD_READINGS;
    if (held) {
        app->held[app->held_count++] = *slots;
    }
    count_gaps(app, slots, held ? ~(unsigned)slots->present : ~0u);
}

/* Why the input cannot serve the blob, or NULL. A `#` in it stands for `channel`. */
static const char *find_mismatch(uint64_t *channel, const struct hm_app_io *io,
                                 const struct hm_blob *blob) {
    if (counts_pulses(blob) ? io->pulse_count == NULL : io->sensor_read == NULL) {
        return "error: this board lacks the input that the blob names";
    }
    if (blob->interval_s > HM_SAMPLER_LONGEST_INTERVAL_S) {
        return "error: the blob's interval is longer than a day";
    }
    for (size_t i = 0; i < blob->channel_count; i++) {
        *channel = blob->channels[i].number;
        if (counts_pulses(blob) && *channel != HM_IMPORT) {
            return "error: the blob has channel #, but pulses supply only 0 (kwh)";
        }
        if (*channel >= HM_DIRECTIONS) {
            return "error: the blob has channel #, but P1 supplies only 0 (kwh) and 1 (kwh_export)";
        }
        if (blob->channels[i].decimals > HM_ENERGY_DECIMALS) {
            return "error: the blob's channel # has more than 8 decimals";
        }
    }
    return NULL;
}

enum hm_error hm_app_init(struct hm_app *app, const struct hm_port *port,
                          const struct hm_app_io *io, const struct hm_blob *blob) {
    memset(app, 0, sizeof *app);
    app->console.io = io;
    hm_console_say(&app->console, "boot", NULL, NULL);

    uint64_t channel = 0;
    const char *mismatch = find_mismatch(&channel, io, blob);
    if (mismatch != NULL) {
        hm_console_say(&app->console, mismatch, NULL, &channel);
        return HM_ERR_BLOB_UNSUPPORTED;
    }
    hm_sampler_init(&app->sampler, blob, on_slots, app);
    enum hm_error error = hm_meter_init(&app->meter, port, blob, on_event, app);
    if (error != HM_OK) {
        hm_console_error(&app->console, error, 0);
    }
    return error;
}

static void follow_clock(struct hm_app *app, struct hm_tick *tick) {
    const struct hm_app_io *io = app->console.io;
    const struct hm_blob *blob = app->meter.blob;
    uint64_t utc_ms;
    if (hm_meter_utc_ms(&app->meter, &utc_ms) != HM_OK) {
        return;
    }
    uint32_t sleep_ms = hm_sampler_tick(&app->sampler, utc_ms);
    (void)hm_due(tick, tick->now + sleep_ms);
    if (counts_pulses(blob) && hm_sampler_wants_levels(&app->sampler, utc_ms)) {
        struct hm_level levels[HM_DIRECTIONS] = {hm_pulses_level(
            &app->input.pulses, io->pulse_count(io->context), blob->input.pulses_per_kwh)};
        hm_sampler_observe(&app->sampler, levels, utc_ms);
        hm_wipe(levels, sizeof levels);
    }
}

static void parse_p1(struct hm_app *app, uint8_t byte) {
    struct hm_level levels[HM_DIRECTIONS];
    uint64_t utc_ms;
    enum hm_p1_outcome outcome = hm_p1_feed(&app->input.p1, levels, byte);
    hm_console_note_p1(&app->console, outcome);
    if (outcome == HM_P1_TELEGRAM) {
        if (hm_meter_utc_ms(&app->meter, &utc_ms) == HM_OK) {
            hm_sampler_observe(&app->sampler, levels, utc_ms);
        }
        hm_wipe(levels, sizeof levels);
    }
}

/* These dialects have no CRC, so even parity is all that shows a flipped bit. */
static uint8_t check_parity(struct hm_app *app, uint8_t byte) {
    unsigned odd = byte;
    odd ^= odd >> 4;
    odd ^= odd >> 2;
    odd ^= odd >> 1;
    app->has_parity = app->has_parity || byte == ('/' | 0x80);
    if (app->has_parity && (odd & 1u) != 0) {
        hm_console_note_p1(&app->console, hm_p1_abandon(&app->input.p1));
    }
    return byte & 0x7F;
}

static bool completes_command(struct hm_app *app, uint8_t byte) {
    app->command_length = byte == (uint8_t)sync_command[app->command_length]
                              ? (uint8_t)(app->command_length + 1)
                              : byte == (uint8_t)sync_command[0];
    return app->command_length == sizeof sync_command - 1;
}

static void begin_sync(struct hm_app *app, uint64_t now) {
    if (!counts_pulses(app->meter.blob)) {
        hm_console_note_p1(&app->console, hm_p1_abandon(&app->input.p1));
    }
    app->console.bytes_without_telegram = 0;
    app->command_length = 0;
    app->syncing = true;
    app->sync_began = (uint32_t)now;
    hm_meter_ask_time(&app->meter);
}

/* A byte at a time, so that whatever follows a command stays with the port. */
static void read_sensor(struct hm_app *app, struct hm_tick *tick) {
    const struct hm_app_io *io = app->console.io;
    enum hm_input_kind kind = app->meter.blob->input.kind;
    for (int i = 0; i < SENSOR_BYTES_PER_POLL; i++) {
        uint8_t byte;
        if (app->syncing || io->sensor_read == NULL ||
            io->sensor_read(io->context, &byte, 1) == 0) {
            return;
        }
        if (kind == HM_INPUT_P1_SLOW) {
            byte = check_parity(app, byte);
        }
        if (kind != HM_INPUT_PULSES) {
            parse_p1(app, byte);
        }
        hm_commands_hear(&app->console, &app->meter, byte);
        if (completes_command(app, byte)) {
            begin_sync(app, tick->now);
        }
    }
    hm_stay_awake(tick);
}

/* Takes slots off the oldest held run. */
static void release(struct hm_app *app, uint32_t count) {
    struct hm_slots *oldest = &app->held[0];
    oldest->first += count;
    oldest->count = (oldest->count - count) & HM_SLOTS_COUNT_MASK;
    if (oldest->count == 0) {
        app->held_count--;
        memmove(oldest, oldest + 1, app->held_count * sizeof *oldest);
        hm_wipe(&app->held[app->held_count], sizeof *oldest);
    }
}

static enum hm_error record(struct hm_meter *meter, const struct hm_slots *slots) {
    struct hm_value values[HM_DIRECTIONS];
    for (size_t i = 0; i < HM_DIRECTIONS; i++) {
        values[i] = (struct hm_value){((unsigned)slots->present >> i & 1u) != 0, slots->scaled[i]};
    }
    enum hm_error error = hm_meter_record(meter, slots->first, values, meter->blob->channel_count);
    hm_wipe(values, sizeof values);
    return error;
}

/* After a failure, the sensor's every byte must not bring another write to the flash. */
static bool may_record(struct hm_app *app, struct hm_tick *tick) {
    uint32_t rested = (uint32_t)tick->now - app->failed_at;
    if (app->resting && rested < HM_BACKOFF_FIRST_MS) {
        return hm_due(tick, tick->now + HM_BACKOFF_FIRST_MS - rested);
    }
    app->resting = false;
    return true;
}

static void offer_oldest(struct hm_app *app, struct hm_tick *tick) {
    const struct hm_slots *oldest = &app->held[0];
    if (app->held_count == 0 || !may_record(app, tick)) {
        return;
    }
    if (hm_sampler_is_before(&app->sampler, oldest->first)) {
        hm_meter_withdraw(&app->meter);
        count_gaps(app, oldest, oldest->present);
        release(app, oldest->count);
        hm_stay_awake(tick);
        return;
    }
    enum hm_error error = record(&app->meter, oldest);
    if (error == HM_ERR_AGAIN || error == HM_ERR_FULL) {
        return;
    }
    if (error == HM_ERR_PAST) {
        struct hm_slots lost = {.first = oldest->first, .count = 1};
        count_gaps(app, &lost, oldest->present);
    }
    if (error == HM_OK || error == HM_ERR_PAST) {
        release(app, 1);
    } else {
        hm_console_error(&app->console, error, tick->now);
        app->resting = true;
        app->failed_at = (uint32_t)tick->now;
    }
    hm_stay_awake(tick);
}

static bool all_delivered(const struct hm_app *app) {
    return app->held_count == 0 && hm_meter_settled(&app->meter);
}

static void finish_sync(struct hm_app *app, struct hm_tick *tick) {
    uint32_t waited = (uint32_t)tick->now - app->sync_began;
    uint64_t utc_ms;
    if (!hm_meter_awaits_time(&app->meter) && all_delivered(app) &&
        hm_meter_utc_ms(&app->meter, &utc_ms) == HM_OK) {
        const uint64_t utc_s = utc_ms / 1000;
        hm_console_say(&app->console, "synced #", NULL, &utc_s);
    } else if (waited >= SYNC_PATIENCE_MS) {
        hm_console_say(&app->console, "unsynced", NULL, NULL);
    } else {
        (void)hm_due(tick, tick->now + SYNC_PATIENCE_MS - waited);
        return;
    }
    app->syncing = false;
    hm_stay_awake(tick);
}

static void poll_meter(struct hm_app *app, struct hm_tick *tick) {
    uint32_t sleep_ms;
    enum hm_error error = hm_meter_poll(&app->meter, &sleep_ms);
    if (error != HM_OK) {
        hm_console_error(&app->console, error, tick->now);
    }
    tick->wake = HM_MIN(tick->wake, tick->now + sleep_ms);
}

uint32_t hm_app_poll(struct hm_app *app) {
    struct hm_tick tick = {uptime(app), HM_NEVER};
    read_sensor(app, &tick);
    offer_oldest(app, &tick);
    poll_meter(app, &tick);
    hm_commands_answer(&app->console, &app->meter);

    /* After the meter's turn, since a welcome may have moved the clock. */
    size_t held_before = app->held_count;
    follow_clock(app, &tick);
    if (app->held_count != held_before) {
        hm_stay_awake(&tick);
    }
    if (app->syncing) {
        finish_sync(app, &tick);
    }
    hm_console_report_p1(&app->console, &tick);

    uint64_t now = uptime(app);
    return tick.wake > now ? (uint32_t)(tick.wake - now) : 0;
}

bool hm_app_settled(const struct hm_app *app) {
#if HM_MULTIKEY
    if (app->console.commands.opening) {
        return false;
    }
#endif
    return !app->syncing && all_delivered(app);
}

void hm_app_close(struct hm_app *app) {
    if (app->meter.port != NULL) {
        hm_meter_close(&app->meter);
    }
    hm_wipe(app, sizeof *app);
}
