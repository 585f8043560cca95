/* The application's console lines. None holds a secret or a reading, but an answer to `?open`. */
#ifndef HUSHMETER_INTERNAL_CONSOLE_H
#define HUSHMETER_INTERNAL_CONSOLE_H

#include "hushmeter/event.h"
#include "hushmeter/internal/p1.h"
#include "hushmeter/internal/timer.h"

struct hm_app_io;
struct hm_meter;

#if HM_MULTIKEY
struct hm_commands {
    char heard[20]; /* The line so far, from its last `?` on. */
    size_t digits;
    bool opening;
    uint8_t ciphertext[2 * HM_MAX_WIDTH];
    uint8_t message[HM_MAX_WIDTH / 2];
};
#endif

/* Times are of uptime. */
struct hm_console {
    const struct hm_app_io *io;
    uint32_t error_quiet_until_s;
    uint32_t p1_quiet_until_s;
    uint16_t good; /* Telegrams since the last line about them. */
    uint16_t bad;
    uint16_t bytes_without_telegram;
#if HM_MULTIKEY
    struct hm_commands commands;
#endif
};

/* One line. In `format`, each `#` stands for the next of `numbers`, and `$` for `text`. */
void hm_console_say(const struct hm_console *console, const char *format, const char *text,
                    const uint64_t *numbers);

void hm_console_event(const struct hm_console *console, const struct hm_event *event);

void hm_console_gaps(const struct hm_console *console, uint32_t first_slot, uint32_t count,
                     uint16_t channel);

/* At most one a minute. */
void hm_console_error(struct hm_console *console, enum hm_error error, uint64_t now);

/* Takes note of what one byte from the P1 port came to. */
void hm_console_note_p1(struct hm_console *console, enum hm_p1_outcome outcome);

/* Says what has been noted, at most once a minute. */
void hm_console_report_p1(struct hm_console *console, struct hm_tick *tick);

/* The word for a receipt's status in a `refused` line. */
const char *hm_console_refusal(enum hm_status status);

#if HM_MULTIKEY
void hm_console_multikey_event(const struct hm_console *console, const struct hm_event *event);
bool hm_console_parse_consent(enum hm_consent_setting *setting, const char *word);

/* Takes a byte from the sensor's UART, and carries out a `?consent` or `?open` that it ends. */
void hm_commands_hear(struct hm_console *console, struct hm_meter *meter, uint8_t byte);

/* Tells how an `?open` has ended, once it has. */
void hm_commands_answer(struct hm_console *console, const struct hm_meter *meter);
#else
#define hm_commands_hear(console, meter, byte) ((void)0)
#define hm_commands_answer(console, meter) ((void)0)
#endif

#endif
