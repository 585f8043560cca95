/*
 * The P1 parser and the sampler. The input is the port's bytes, with escapes that move the clock,
 * write a correct CRC, or send a whole telegram, so that the fuzzer gets beyond the checksum.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hushmeter/internal/bytes.h"
#include "hushmeter/internal/p1.h"
#include "hushmeter/internal/sampler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) require((condition), #condition)
#define SLOT_MS UINT64_C(1800000)
#define DAY_MS (48 * SLOT_MS)
#define WH UINT64_C(100000)

/* Each takes the next byte as its argument. */
enum escape {
    WRITE_CRC = 0xF8,
    WAIT_SECONDS,
    WAIT_SLOTS, /* To a boundary. */
    SET_BACK_MINUTES,
    LEAP_DAYS,
    SEND_RISE,
    SEND_FALL,
    SEND_ZERO
};

enum {
    REMEMBERED_LEAPS = 2,
    HIGHEST_WATTS = 6000,
    MOST_WH_PER_SLOT = HIGHEST_WATTS * (1800 + 180 + 30) / 3600
};

struct observer {
    struct hm_sampler sampler;
    struct {
        uint32_t slot;
        uint32_t leaps;
    } given[256]; /* By the slot's low bits. */
    uint32_t leaps;
    uint64_t digest;
};

struct run {
    struct hm_p1 p1;
    struct hm_level levels[HM_DIRECTIONS];
    enum hm_p1_outcome outcome;
    uint16_t crc; /* Since the last `/`. */
    uint64_t utc_ms;
    uint64_t furthest_ms;
    uint32_t register_wh;
    struct observer seldom; /* Is told the time only where it jumps or a telegram comes. */
    struct observer often;  /* Is also told whenever it asks. */
};

static const struct hm_blob blob = {
    .interval_s = SLOT_MS / 1000,
    .channels = {{.number = 0, .decimals = 3}, {.number = 1, .decimals = 3}},
    .channel_count = 2,
    .input = {HM_INPUT_P1, HIGHEST_WATTS, 0}};

static void require(bool holds, const char *condition) {
    if (!holds) {
        fprintf(stderr, "does not hold: %s\n", condition);
        abort();
    }
}

static void on_slots(void *context, const struct hm_slots *slots) {
    struct observer *observer = context;
    REQUIRE(slots->count > 0 && slots->count <= 200);
    for (uint32_t slot = slots->first; slot < slots->first + slots->count; slot++) {
        size_t place = slot % HM_COUNT(observer->given);
        REQUIRE(observer->given[place].slot != slot + 1 ||
                observer->leaps - observer->given[place].leaps > REMEMBERED_LEAPS);
        observer->given[place].slot = slot + 1;
        observer->given[place].leaps = observer->leaps;
        for (size_t i = 0; i < HM_DIRECTIONS; i++) {
            bool present = ((unsigned)slots->present >> i & 1u) != 0;
            REQUIRE(!present || slots->scaled[i] <= MOST_WH_PER_SLOT + 1);
            REQUIRE(!present || slots->count == 1 || slots->scaled[i] == 0);
            observer->digest =
                observer->digest * 1000003 + slot + (present ? slots->scaled[i] + 1 : 0);
        }
    }
}

static void set_clock(struct run *run, uint64_t utc_ms) {
    bool passes = utc_ms > run->utc_ms && utc_ms - run->utc_ms < DAY_MS;
    for (uint64_t now = run->utc_ms; passes && now < utc_ms;) {
        uint32_t sleep_ms = hm_sampler_tick(&run->often.sampler, now);
        REQUIRE(sleep_ms > 0 && sleep_ms <= SLOT_MS);
        now += sleep_ms;
    }
    run->furthest_ms = HM_MAX(run->furthest_ms, run->utc_ms);
    bool may_be_leap =
        !passes && (utc_ms > run->utc_ms || utc_ms + DAY_MS < run->furthest_ms + 2 * SLOT_MS);
    run->utc_ms = utc_ms;
    (void)hm_sampler_tick(&run->seldom.sampler, utc_ms);
    (void)hm_sampler_tick(&run->often.sampler, utc_ms);
    run->seldom.leaps += may_be_leap;
    run->often.leaps += may_be_leap;
}

static void feed(struct run *run, uint8_t byte) {
    unsigned crc = (byte == '/' ? 0u : run->crc) ^ byte;
    for (int bit = 0; bit < 8; bit++) {
        crc = (crc & 1) != 0 ? crc >> 1 ^ 0xA001 : crc >> 1;
    }
    run->crc = (uint16_t)crc;
    run->outcome = hm_p1_feed(&run->p1, run->levels, byte);
    if (run->outcome == HM_P1_TELEGRAM) {
        hm_sampler_observe(&run->seldom.sampler, run->levels, run->utc_ms);
        hm_sampler_observe(&run->often.sampler, run->levels, run->utc_ms);
    }
}

static void feed_text(struct run *run, const char *text) {
    while (*text != '\0') {
        feed(run, (uint8_t)*text++);
    }
}

static void feed_crc(struct run *run, uint8_t damage) {
    char digits[5];
    snprintf(digits, sizeof digits, "%04X", (unsigned)(uint16_t)(run->crc ^ damage));
    feed_text(run, digits);
}

/* Whatever came before, a sound telegram is read, and read right. */
static void send_telegram(struct run *run, uint32_t wh) {
    char text[96];
    snprintf(text, sizeof text,
             "/FUZ5\r\n\r\n1-0:1.8.1(%06" PRIu32 "*Wh)\r\n1-0:2.8.0(%" PRIu32 "*Wh)\r\n!", wh,
             wh / 64);
    feed_text(run, text);
    feed_crc(run, 0);
    REQUIRE(run->outcome == HM_P1_TELEGRAM);
    REQUIRE(run->levels[HM_IMPORT].present && run->levels[HM_IMPORT].energy == wh * WH);
    REQUIRE(run->levels[HM_EXPORT].present && run->levels[HM_EXPORT].energy == wh / 64 * WH);
}

static void act(struct run *run, enum escape escape, uint8_t argument) {
    switch (escape) {
    case WRITE_CRC:
        feed_crc(run, argument);
        break;
    case WAIT_SECONDS:
        set_clock(run, run->utc_ms + argument * 1000u);
        break;
    case WAIT_SLOTS:
        set_clock(run, (run->utc_ms / SLOT_MS + 1 + argument % 47) * SLOT_MS);
        break;
    case SET_BACK_MINUTES:
        set_clock(run, run->utc_ms - HM_MIN(run->utc_ms, argument * 60000u));
        break;
    case LEAP_DAYS:
        set_clock(run, HM_MAX(run->utc_ms + argument * DAY_MS, 128 * DAY_MS) - 128 * DAY_MS);
        break;
    case SEND_RISE:
    case SEND_FALL:
        run->register_wh += escape == SEND_RISE ? 1u * argument * argument : 1000000u - argument;
        run->register_wh %= 1000000;
        send_telegram(run, run->register_wh);
        break;
    case SEND_ZERO:
        send_telegram(run, 0);
        break;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct run run = {.utc_ms = 800000 * SLOT_MS, .register_wh = 990000};
    hm_sampler_init(&run.seldom.sampler, &blob, on_slots, &run.seldom);
    hm_sampler_init(&run.often.sampler, &blob, on_slots, &run.often);
    for (size_t i = 0; i < size; i++) {
        if (data[i] >= WRITE_CRC && i + 1 < size) {
            act(&run, (enum escape)data[i], data[i + 1]);
            i++;
        } else {
            feed(&run, data[i]);
        }
        REQUIRE(run.seldom.digest == run.often.digest);
    }
    return 0;
}
