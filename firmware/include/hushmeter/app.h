/*
 * The meter application: reads a P1 port or counts pulses, and gives the meter one reading a slot.
 * Every port runs this same loop:
 *
 *     hm_app_init(&app, &port, &io, &blob);
 *     for (;;) {
 *         sleep_until_woken(hm_app_poll(&app));
 *     }
 */
#ifndef HUSHMETER_APP_H
#define HUSHMETER_APP_H

#include "hushmeter/meter.h"

#include "hushmeter/internal/console.h"
#include "hushmeter/internal/p1.h"
#include "hushmeter/internal/pulses.h"
#include "hushmeter/internal/sampler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the application needs from a board, beyond `struct hm_port`. */
struct hm_app_io {
    void *context;
    /* Takes bytes that the sensor's UART has received, and returns how many. Never blocks. */
    size_t (*sensor_read)(void *context, uint8_t *out, size_t capacity);
    /* Debounced S0 pulses since boot, mod 2^32. NULL on a board with no such input. */
    uint32_t (*pulse_count)(void *context);
    /* One line for the console, with its newline. Only an answer to `?open` holds a secret. */
    void (*console_write)(void *context, const char *line, size_t length);
};

/* Readings that can wait in RAM for the pool or the journal, at 16 bytes each. */
#define HM_APP_HELD_READINGS 6

/* Declared here only so that the caller can allocate it. It holds secrets, and must not move. */
struct hm_app {
    struct hm_meter meter;
    union {
        struct hm_p1 p1;
        struct hm_pulses pulses;
    } input;
    struct hm_sampler sampler;
    struct hm_console console;
    struct hm_slots held[HM_APP_HELD_READINGS]; /* Oldest first. */
    uint32_t sync_began;                        /* Uptime mod 2^32, as is the next. */
    uint32_t failed_at;
    uint8_t held_count;
    uint8_t command_length; /* How much of the service command has come. */
    bool has_parity;        /* The slow port passes bit 7 on; a host's tty may strip it. */
    bool syncing;
    bool resting; /* From a reading that the flash would not take. */
};

/* A caller built for one profile must not link with a library built for another. */
#if HM_LEAN
#define hm_app_init hm_app_init_lean
#elif HM_MULTIKEY
#define hm_app_init hm_app_init_multikey
#endif

/* `port`, `io` and `blob` must outlive the application. A failure is also told to the console. */
enum hm_error hm_app_init(struct hm_app *app, const struct hm_port *port,
                          const struct hm_app_io *io, const struct hm_blob *blob);

/*
 * Does a bounded amount of work, and returns how many milliseconds the caller may sleep unless the
 * link or the sensor's UART wakes it. Errors go to the console, and are retried.
 */
uint32_t hm_app_poll(struct hm_app *app);

/* True if every reading so far has its receipt, and no `?sync` is under way. */
bool hm_app_settled(const struct hm_app *app);

/* Leaves the broker and wipes `app`, even if its init failed. */
void hm_app_close(struct hm_app *app);

#ifdef __cplusplus
}
#endif

#endif
