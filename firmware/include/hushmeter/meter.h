/*
 * The meter: give it readings and poll it. It encrypts, journals and delivers them.
 *
 *     static struct hm_blob blob;
 *     static struct hm_meter meter;
 *
 *     if (hm_blob_parse(&blob, provisioning, sizeof provisioning) != HM_OK ||
 *         hm_meter_init(&meter, &port, &blob, NULL, NULL) != HM_OK) {
 *         halt();
 *     }
 *     for (;;) {
 *         if (have_reading) {
 *             enum hm_error error = hm_meter_record(&meter, slot, values, blob.channel_count);
 *             have_reading = error == HM_ERR_AGAIN || error == HM_ERR_FULL;
 *         }
 *         uint32_t sleep_ms;
 *         log_if_error(hm_meter_poll(&meter, &sleep_ms));
 *         sleep_until_woken(sleep_ms);
 *     }
 *
 * The library has no heap and no globals. One meter must be used from one thread at a time.
 */
#ifndef HUSHMETER_METER_H
#define HUSHMETER_METER_H

#include "hushmeter/blob.h"
#include "hushmeter/event.h"
#include "hushmeter/port.h"

#include "hushmeter/internal/courier.h"
#include "hushmeter/internal/errands.h"
#include "hushmeter/internal/mqtt.h"
#include "hushmeter/internal/pool.h"
#include "hushmeter/internal/seed.h"
#include "hushmeter/internal/session.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One channel's value in one slot, times 10 to the power of the channel's decimals. */
struct hm_value {
    bool present;
    int64_t scaled;
};

/* Declared here only so that the caller can allocate it. It holds secrets, and must not move. */
struct hm_meter {
    const struct hm_port *port;
    const struct hm_blob *blob;
    hm_event_handler *on_event;
    void *event_context;
    struct hm_counters counters;

    struct hm_journal journal;
    struct hm_seed seed;
    struct hm_backoff seed_backoff;
    struct hm_ladder ladder; /* Seals the seed, then fills the pool. */
    struct hm_pool pool;
    struct hm_mqtt mqtt;
    struct hm_session session;
    struct hm_courier courier;
#if HM_MULTIKEY
    struct hm_errands errands;
#endif

    bool awaits_time;
    bool caller_waits; /* The caller was told to try `awaited_slot` again... */
    bool clock_behind; /* ...because that slot had not begun. */
    uint32_t awaited_slot;
    struct hm_backoff clock_backoff;
};

/* A caller built for one profile must not link with a library built for another. */
#if HM_LEAN
#define hm_meter_init hm_meter_init_lean
#elif HM_MULTIKEY
#define hm_meter_init hm_meter_init_multikey
#endif

/*
 * Recovers what the flash holds, whatever state it is in, and writes nothing. `port` and `blob`
 * must outlive the meter. `on_event` may be NULL.
 */
enum hm_error hm_meter_init(struct hm_meter *meter, const struct hm_port *port,
                            const struct hm_blob *blob, hm_event_handler *on_event,
                            void *event_context);

/*
 * Does a bounded amount of work and says how long the caller may sleep, unless the link wakes it.
 * An error is a failure of the flash or of the entropy source; polling may go on after one.
 */
enum hm_error hm_meter_poll(struct hm_meter *meter, uint32_t *sleep_ms);

/*
 * Encrypts a slot's values, one for each of the blob's channels, and journals them. Poll
 * afterwards, whatever the result.
 *
 *   HM_OK         The reading is in flash, less any value out of range. If no value was left,
 *                 nothing was written.
 *   HM_ERR_AGAIN  There is no welcome, seed or offline ciphertext yet, or the slot has not begun.
 *   HM_ERR_FULL   The journal is full.
 *   HM_ERR_PAST   The slot is not above the highest one recorded under this seed.
 *
 * After AGAIN or FULL, repeat the call on each waking: the poll allows no sleep once it could
 * succeed. Going on to another slot instead gives the reading up, and counts it as dropped.
 */
enum hm_error hm_meter_record(struct hm_meter *meter, uint32_t slot, const struct hm_value *values,
                              size_t value_count);

/* Takes back the reading that was told to wait. It is not counted as dropped. */
void hm_meter_withdraw(struct hm_meter *meter);

/* Adds what the caller itself has had to give up to the count of dropped readings. */
void hm_meter_count_dropped(struct hm_meter *meter, uint32_t count);

/* Makes a new hello due at once. Welcomes to earlier ones no longer count. Poll afterwards. */
void hm_meter_ask_time(struct hm_meter *meter);

/* True from hm_meter_ask_time() until a welcome has set the clock. */
bool hm_meter_awaits_time(const struct hm_meter *meter);

/* The gateway's time, carried forward. HM_ERR_AGAIN until the first welcome. */
enum hm_error hm_meter_utc_ms(const struct hm_meter *meter, uint64_t *utc_ms);

/* True if the meter has been welcomed, its seed is enrolled and no reading awaits a receipt. */
bool hm_meter_settled(const struct hm_meter *meter);

struct hm_counters hm_meter_counters(const struct hm_meter *meter);

/* Leaves the broker and wipes `meter`. The flash needs no closing. */
void hm_meter_close(struct hm_meter *meter);

#ifdef __cplusplus
}
#endif

#endif
