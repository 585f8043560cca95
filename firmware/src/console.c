#include "hushmeter/internal/console.h"

#include "hushmeter/app.h"

enum {
#if HM_MULTIKEY
    LINE_BYTES = 32 + HM_MAX_QUESTION_BYTES,
#else
    LINE_BYTES = 96,
#endif
    QUIET_S = 60,
    MOST_GAP_LINES = 48,
    LONGER_THAN_ANY_TELEGRAM = 8192
};

struct line {
    char text[LINE_BYTES];
    size_t length;
};

static void put(struct line *line, char character) {
    if (line->length < LINE_BYTES - 1) { /* The newline always fits. */
        line->text[line->length++] = character;
    }
}

static void put_number(struct line *line, uint64_t number) {
    uint64_t place = 1;
    while (number / place >= 10) {
        place *= 10;
    }
    for (; place > 0; place /= 10) {
        put(line, (char)('0' + number / place % 10));
    }
}

void hm_console_say(const struct hm_console *console, const char *format, const char *text,
                    const uint64_t *numbers) {
    struct line line = {.length = 0};
    for (; *format != '\0'; format++) {
        if (*format == '#') {
            put_number(&line, *numbers++);
        } else if (*format == '$') {
            while (*text != '\0') {
                put(&line, *text++);
            }
        } else {
            put(&line, *format);
        }
    }
    line.text[line.length++] = '\n';
    console->io->console_write(console->io->context, line.text, line.length);
}

const char *hm_console_refusal(enum hm_status status) {
    switch (status) {
    case HM_STATUS_COVERED:
        return "covered";
    case HM_STATUS_CONFLICT:
        return "conflict";
    case HM_STATUS_RETIRED:
    case HM_STATUS_UNKNOWN_SEED: /* Final only for a seed that the meter itself has retired. */
        return "retired";
    default:
        return "invalid";
    }
}

static void say_seed(const struct hm_console *console, const uint8_t id[HM_ID_BYTES]) {
    char hex[2 * HM_ID_BYTES + 1] = "";
    hm_hex(hex, id, HM_ID_BYTES);
    hm_console_say(console, "seed $", hex, NULL);
}

void hm_console_event(const struct hm_console *console, const struct hm_event *event) {
    const uint64_t slot = event->slot;
    const uint64_t status = event->status;
    switch (event->kind) {
#if HM_MULTIKEY
    case HM_EVENT_KEY:
    case HM_EVENT_KEY_REFUSED:
    case HM_EVENT_ASKED:
        hm_console_multikey_event(console, event);
        break;
#endif
    case HM_EVENT_READY:
        hm_console_say(console, "ready", NULL, NULL);
        break;
    case HM_EVENT_ENROLLED:
        say_seed(console, event->seed_id);
        break;
    case HM_EVENT_STORED:
        hm_console_say(console, "stored #", NULL, &slot);
        break;
    case HM_EVENT_REFUSED:
        hm_console_say(console, "refused # $", hm_console_refusal(event->status), &slot);
        break;
    case HM_EVENT_OUT_OF_RANGE:
        hm_console_gaps(console, event->slot, 1, event->channel);
        break;
    case HM_EVENT_ENROLMENT_REFUSED:
        hm_console_say(console, "error: the gateway refused an enrolment (status #)", NULL,
                       &status);
        break;
    case HM_EVENT_TIME_REFUSED:
        hm_console_say(console, "error: the gateway's clock has jumped; if it is right, run $",
                       "hushmeter gateway confirm-clock", NULL);
        break;
    case HM_EVENT_LINK_DOWN:
        hm_console_say(console, "link down: $", hm_error_text(event->cause), NULL);
        break;
    }
}

/* A console may block, so a long run takes one line. */
void hm_console_gaps(const struct hm_console *console, uint32_t first_slot, uint32_t count,
                     uint16_t channel) {
    if (count > MOST_GAP_LINES) {
        hm_console_say(console, "gaps # # #", NULL,
                       (const uint64_t[]){first_slot, first_slot + count - 1, channel});
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        hm_console_say(console, "gap # #", NULL, (const uint64_t[]){first_slot + i, channel});
    }
}

static uint32_t end_of_quiet_s(uint64_t now) {
    return (uint32_t)(now / 1000) + QUIET_S;
}

void hm_console_error(struct hm_console *console, enum hm_error error, uint64_t now) {
    if (now >= console->error_quiet_until_s * UINT64_C(1000)) {
        console->error_quiet_until_s = end_of_quiet_s(now);
        hm_console_say(console, "error: $", hm_error_text(error), NULL);
    }
}

void hm_console_note_p1(struct hm_console *console, enum hm_p1_outcome outcome) {
    uint16_t *count = outcome == HM_P1_TELEGRAM  ? &console->good
                      : outcome == HM_P1_REFUSED ? &console->bad
                                                 : &console->bytes_without_telegram;
    if (*count < UINT16_MAX) {
        ++*count;
    }
    if (outcome != HM_P1_NOTHING) {
        console->bytes_without_telegram = 0;
    }
}

void hm_console_report_p1(struct hm_console *console, struct hm_tick *tick) {
    bool has_telegrams = console->good > 0 || console->bad > 0;
    if ((!has_telegrams && console->bytes_without_telegram < LONGER_THAN_ANY_TELEGRAM) ||
        !hm_due(tick, console->p1_quiet_until_s * UINT64_C(1000))) {
        return;
    }
    hm_console_say(console,
                   has_telegrams
                       ? "p1: # good, # bad"
                       : "p1: bytes but no telegram; check the baud rate and the inverter",
                   NULL, (const uint64_t[]){console->good, console->bad});
    console->good = console->bad = console->bytes_without_telegram = 0;
    console->p1_quiet_until_s = end_of_quiet_s(tick->now);
}
