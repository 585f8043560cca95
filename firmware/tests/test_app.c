/* The whole application on the fake board. As in the rig, it sleeps exactly as long as it asks. */
#include <stdio.h>

#include "hushmeter/app.h"
#include "hushmeter/internal/pad.h"
#include "suites.h"
#include "telegram.h"

#define SLOT_MS (INTERVAL_S * SECOND)
#define BASE 4000000u /* Wh. */
#define NONE (-1)

static struct hm_app app;
static struct pipe sensor;
static uint32_t pulses;
static char console[65536];
static int64_t received[HM_DIRECTIONS][512]; /* Decrypted, from slot NOW on. */
static unsigned polls;

static size_t sensor_read(void *context, uint8_t *out, size_t capacity) {
    (void)context;
    size_t count = HM_MIN(capacity, sensor.length);
    memcpy(out, sensor.bytes, count);
    pipe_drop(&sensor, count);
    return count;
}

static uint32_t pulse_count(void *context) {
    (void)context;
    return pulses;
}

static void console_write(void *context, const char *line, size_t length) {
    (void)context;
    TEST_ASSERT_EQUAL_PTR(line + length - 1, memchr(line, '\n', length));
    TEST_ASSERT_TRUE(strlen(console) + length < sizeof console);
    strncat(console, line, length);
}

static const struct hm_app_io io = {NULL, sensor_read, pulse_count, console_write};

/* The lines that begin so. */
static unsigned said(const char *start) {
    unsigned count = 0;
    for (const char *line = console; *line != '\0'; line = strchr(line, '\n') + 1) {
        count += strncmp(line, start, strlen(start)) == 0;
    }
    return count;
}

static void decrypt_last_record(void) {
    const struct uplink *record = &gateway.last_record;
    uint32_t slot = hm_load32(record->body + HM_READING_SLOT);
    if (record->kind == HM_KIND_ENROL || slot - NOW >= HM_COUNT(received[0])) {
        return;
    }
    size_t stride = 18 + (HM_LEAN ? 0 : fixture.blob.modulus_bytes);
    for (size_t at = HM_SUBJECT_BYTES; at < record->length; at += stride) {
        const struct hm_label label = {hm_load16(record->body + at), 0, slot};
        struct hm_u128 mask;
        hm_mask(&mask, app.meter.seed.secret, &label);
        if (label.channel < HM_DIRECTIONS) {
            received[label.channel][slot - NOW] =
                (uint32_t)(hm_load32(record->body + at + 2) + mask.words[0]);
        }
    }
}

static void run(uint64_t ms) {
    uint64_t end = board.now + ms;
    for (bool in_time = true; in_time;) {
        unsigned records = gateway.records;
        uint32_t sleep_ms = hm_app_poll(&app);
        TEST_ASSERT_TRUE_MESSAGE(++polls < 2000000, "the application never sleeps");
        gateway_serve();
        if (gateway.records != records) {
            decrypt_last_record();
        }
        sleep_ms = board.to_meter.length > 0 ? 0 : sleep_ms;
        in_time = board.now + sleep_ms <= end;
        board.now = in_time ? board.now + sleep_ms : end;
    }
}

static void prepare(const struct hm_flash_geometry *geometry, size_t channel_count) {
    fixture_init(TINY_MODULUS, channel_count);
    board_init(geometry);
    gateway_init(NOW);
    memset(received, NONE, sizeof received);
    sensor.length = 0;
    console[0] = '\0';
    pulses = polls = 0;
}

static enum hm_error boot(void) {
    board_power_on(0);
    return hm_app_init(&app, &board.port, &io, &fixture.blob);
}

static void start(size_t channel_count) {
    prepare(&nrf52_flash, channel_count);
    ASSERT_OK(boot());
    run(0);
}

static void type(const char *text) {
    pipe_write(&sensor, text, strlen(text));
}

static void send(uint64_t imported, uint64_t exported) {
    type(telegram_of(meter_lines("A", imported, 0, exported)));
    run(0);
}

static void step_clock_to(uint32_t slot) {
    gateway.operators_word = true;
    gateway_set_slot(slot);
    type("?sync\n");
    run(0);
}

static uint32_t dropped_in_hello(void) {
    type("?sync\n");
    run(0);
    return hm_load32(gateway.last_hello.body + 28);
}

static void telegrams_become_stored_readings(void) {
    start(2);
    TEST_ASSERT_EQUAL_STRING_LEN("boot\nready\nseed ", console, 16);
    for (unsigned s = 0; s <= 2 * INTERVAL_S; s += 10) {
        send(BASE + s, 777000 + s / 100);
        run(10 * SECOND);
    }
    TEST_ASSERT_EQUAL_INT64_ARRAY(((int64_t[]){1800, 1800, NONE}), received[HM_IMPORT], 3);
    TEST_ASSERT_EQUAL_INT64_ARRAY(((int64_t[]){18, 18, NONE}), received[HM_EXPORT], 3);
    TEST_ASSERT_EQUAL_UINT(1, said("stored 800001\n"));
    TEST_ASSERT_EQUAL_UINT(0, said("gap") + said("error"));
    TEST_ASSERT_EQUAL_UINT(61, said("p1: "));
    TEST_ASSERT_TRUE(strstr(console, "1800") == NULL && strstr(console, "777") == NULL);
    TEST_ASSERT_TRUE(hm_app_settled(&app));

    hm_app_close(&app);
    TEST_ASSERT_TRUE(hm_all_equal((uint8_t *)&app, sizeof app, 0));
}

static void the_meters_own_clock_does_not_matter(void) {
    static const char *const stamps[] = {"240331013000W", "240331030000S", "241027023000S",
                                         "241027020000W", "241027020000W", "240601000000S"};
    start(1);
    for (unsigned i = 0; i < HM_COUNT(stamps); i++) {
        char lines[128];
        snprintf(lines, sizeof lines, "0-0:1.0.0(%s)\n1-0:1.8.0(%09u*Wh)\n", stamps[i],
                 BASE + i * i);
        type(telegram_of(lines));
        run(SLOT_MS);
    }
    TEST_ASSERT_EQUAL_INT64_ARRAY(((int64_t[]){1, 3, 5, 7, 9, NONE}), received[HM_IMPORT], 6);
}

static void it_does_not_matter_how_the_bytes_are_chunked(void) {
    start(1);
    for (size_t chunk = 1; chunk <= 20; chunk++) {
        const char *text = telegram_of(meter_lines("A", BASE + 10 * chunk, 0, 0));
        for (size_t at = 0; at < strlen(text); at += chunk) {
            pipe_write(&sensor, text + at, HM_MIN(chunk, strlen(text + at)));
            run(0);
        }
        TEST_ASSERT_TRUE(chunk == 1 || received[HM_IMPORT][chunk - 2] == 10);
        run(SLOT_MS);
    }
}

static void the_slow_port_drops_a_telegram_with_a_parity_error(void) {
    prepare(&nrf52_flash, 1);
    fixture.blob.input.kind = HM_INPUT_P1_SLOW;
    ASSERT_OK(boot());
    run(0);
    for (unsigned i = 0; i < 2; i++) {
        type(telegram_without_crc(meter_lines("A", BASE + 25 * i, 0, 0)));
        size_t last_digit = 0;
        while (memcmp(sensor.bytes + last_digit + 1, "*kWh", 4) != 0) {
            last_digit++;
        }
        type(telegram_without_crc(meter_lines("A", BASE + 25 * i, 0, 0)));
        for (size_t at = 0; at < sensor.length; at++) {
            sensor.bytes[at] |= (uint8_t)(__builtin_parity(sensor.bytes[at]) << 7);
        }
        sensor.bytes[last_digit] ^= (uint8_t)(2 * i); /* In the first of the last two. */
        type("?sync\n");
        run(SLOT_MS);
    }
    TEST_ASSERT_EQUAL_INT64(25, received[HM_IMPORT][0]);
    TEST_ASSERT_EQUAL_UINT(2, said("synced"));
}

static void the_console_shows_bad_crcs_and_noise(void) {
    start(1);
    send(BASE, 0);
    for (int i = 0; i < 3; i++) {
        char *text = telegram_of(meter_lines("A", BASE, 0, 0));
        text[3] = 'X';
        type(text);
    }
    run(MINUTE);
    for (int i = 0; i < 1000; i++) {
        type("\xfe\x9b\x13zzzzzz");
    }
    run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(1, said("p1: 1 good, 0 bad\n"));
    TEST_ASSERT_EQUAL_UINT(1, said("p1: 0 good, 3 bad\n"));
    TEST_ASSERT_EQUAL_UINT(1, said("p1: bytes but no telegram"));
}

static void a_blob_that_the_input_cannot_serve_is_refused(void) {
    prepare(&nrf52_flash, 3);
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, boot());
    TEST_ASSERT_EQUAL_UINT(1,
                           said("error: the blob has channel 2, but P1 supplies only 0 (kwh) and "
                                "1 (kwh_export)\n"));
    hm_app_close(&app);

    prepare(&nrf52_flash, 2);
    fixture.blob.channels[1].decimals = 9;
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, boot());
    fixture.blob.input = (struct hm_input){HM_INPUT_PULSES, 60000, 1000};
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, boot());
    const struct hm_app_io no_pulses = {NULL, sensor_read, NULL, console_write};
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED,
                 hm_app_init(&app, &board.port, &no_pulses, &fixture.blob));
    fixture.blob.interval_s = 86401;
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, boot());
    TEST_ASSERT_EQUAL_UINT(1, said("error: the blob's channel 1 has more than 8 decimals"));
    TEST_ASSERT_EQUAL_UINT(1, said("error: the blob has channel 1, but pulses"));
    TEST_ASSERT_EQUAL_UINT(1, said("error: this board lacks"));
    TEST_ASSERT_EQUAL_UINT(1, said("error: the blob's interval"));
}

static void sync_steps_through_time_and_gaps_reach_the_hello(void) {
    static const uint64_t imports[] = {BASE, BASE + 5, BASE - 4995, BASE - 1995, BASE - 1995};
    start(2);
    for (uint32_t i = 0; i < HM_COUNT(imports); i++) {
        step_clock_to(NOW + i);
        run(1500);
        send(imports[i], 900 + i);
        step_clock_to(NOW + i);
        TEST_ASSERT_EQUAL_UINT(2 * i + 2, said("synced "));
        TEST_ASSERT_EQUAL_UINT(i == 2 ? 1 : i, said("stored "));
    }
    TEST_ASSERT_EQUAL_UINT(2, said("synced 1440007200\n"));
    TEST_ASSERT_EQUAL_INT64_ARRAY(((int64_t[]){5, NONE, 3000, 0}), received[HM_IMPORT], 4);
    TEST_ASSERT_EQUAL_INT64_ARRAY(((int64_t[]){1, 1, 1, 1}), received[HM_EXPORT], 4);
    TEST_ASSERT_EQUAL_UINT(1, said("gap 800001 0\n"));
    TEST_ASSERT_EQUAL_UINT(1, dropped_in_hello());
}

static void sync_holds_the_input_and_gives_up_after_a_minute(void) {
    start(1);
    gateway.ignores_hellos = true;
    type("/cut short\r\n1-0:1.8??sync\nmore");
    run(MINUTE - 1);
    TEST_ASSERT_EQUAL_UINT(4, sensor.length);
    TEST_ASSERT_FALSE(hm_app_settled(&app));
    run(1);
    TEST_ASSERT_EQUAL_UINT(1, said("unsynced\n"));
    TEST_ASSERT_EQUAL_UINT(0, sensor.length);

    gateway.ignores_hellos = false; /* Hellos have backed off by now, but this one does not wait. */
    type("?sync\n");
    run(0);
    TEST_ASSERT_EQUAL_UINT(1, said("synced 1440000060\n"));
}

static void a_refused_time_or_a_missing_receipt_is_not_synced(void) {
    start(1);
    send(BASE, 0);
    gateway_set_slot(NOW + 1);
    type("?sync\n");
    run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(1, said("error: the gateway's clock has jumped"));

    step_clock_to(NOW + 1);
    gateway.ignores_records = true;
    send(BASE + 1, 0);
    type("?sync\n");
    run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(2, said("unsynced\n"));
    TEST_ASSERT_EQUAL_UINT(1, said("synced"));
}

static void a_reading_waits_for_an_empty_pool(void) {
    start(2);
    hm_pool_clear(&app.meter.pool);
    board.random_fails = true;
    for (unsigned i = 0; i <= HM_APP_HELD_READINGS; i++) {
        send(BASE + 3 * i, 0);
        run(i < HM_APP_HELD_READINGS ? SLOT_MS : 0);
    }
    TEST_ASSERT_TRUE(HM_LEAN || said("stored") == 0); /* Only a beta needs entropy. */
    TEST_ASSERT_TRUE(said("error: the entropy source failed") <= 30 * HM_APP_HELD_READINGS + 1);
    board.random_fails = false;
    run(10 * MINUTE);
    for (unsigned i = 0; i < HM_APP_HELD_READINGS; i++) {
        TEST_ASSERT_EQUAL_INT64(3, received[HM_IMPORT][i]);
    }
    TEST_ASSERT_EQUAL_UINT(0, dropped_in_hello());
}

static void a_long_run_of_idle_slots_takes_one_place_in_the_queue(void) {
    start(1);
    send(BASE, 0);
    run(40 * SLOT_MS);
    send(BASE, 0);
    TEST_ASSERT_EQUAL_UINT(40, said("stored"));
    TEST_ASSERT_EQUAL_INT64(0, received[HM_IMPORT][39]);
    TEST_ASSERT_TRUE_MESSAGE(polls < 20000, "an idle application must sleep");
}

static void beyond_a_full_journal_readings_are_held_and_then_counted(void) {
    prepare(&spi_nor_flash, 1);
    ASSERT_OK(boot());
    run(0);
    board.connected = false;
    board.connect_result = -1;
    unsigned slots = 0;
    for (send(BASE, 0); said("gap") < 3; send(BASE + ++slots, 0)) {
        TEST_ASSERT_TRUE(slots < 400);
        console[0] = said("gap") == 0 ? '\0' : console[0];
        run(SLOT_MS);
    }
    TEST_ASSERT_TRUE(said("link down: the connection failed\n") > 0);
    TEST_ASSERT_EQUAL_UINT(HM_APP_HELD_READINGS, app.held_count);
    board.connect_result = 1;
    run(10 * MINUTE);
    TEST_ASSERT_EQUAL_UINT(slots - 3, said("stored"));
    TEST_ASSERT_EQUAL_INT64(1, received[HM_IMPORT][slots - 4]);
    TEST_ASSERT_EQUAL_UINT(3, dropped_in_hello());
}

static void a_failing_flash_is_retried_without_haste(void) {
    start(1);
    send(BASE, 0);
    run(SLOT_MS);
    board.powered = false;
    polls = 0;
    send(BASE + 4, 0);
    TEST_ASSERT_EQUAL_UINT(1, said("error: the flash failed\n"));
    run(10 * SECOND);
    TEST_ASSERT_TRUE(polls < 2000);
    TEST_ASSERT_EQUAL_UINT(1, said("gap 800000 0\n")); /* Its label may be spent. */
}

static void a_held_reading_does_not_block_after_the_clock_goes_back_years(void) {
    start(1);
    step_clock_to(NOW + 50000);
    send(BASE, 0);
    step_clock_to(NOW + 50001);
    type(telegram_of(meter_lines("A", BASE + 1, 0, 0)));
    hm_pool_clear(&app.meter.pool);
    step_clock_to(NOW);
    run(SECOND);
    send(BASE + 2, 0);
    step_clock_to(NOW + 1);
    send(BASE + 9, 0);
    run(MINUTE);
    TEST_ASSERT_EQUAL_INT64(7, received[HM_IMPORT][0]);
    TEST_ASSERT_EQUAL_UINT(0, said("unsynced"));
    TEST_ASSERT_EQUAL_UINT(said("gap"), dropped_in_hello());
}

static void a_refusal_and_a_value_out_of_range_are_told(void) {
    start(2);
    fixture.blob.channels[1].maximum = 10;
    send(BASE, 100);
    run(SLOT_MS);
    gateway.next_status = HM_STATUS_COVERED;
    send(BASE + 1, 111);
    TEST_ASSERT_EQUAL_UINT(1, said("gap 800000 1\n"));
    TEST_ASSERT_EQUAL_UINT(1, said("refused 800000 covered\n"));
}

static void pulses_are_sampled_at_boundaries_and_carry_their_remainder(void) {
    static const uint32_t counts[] = {1, 1, 1, 0, 100000, 2};
    prepare(&nrf52_flash, 1);
    fixture.blob.input = (struct hm_input){HM_INPUT_PULSES, 60000, 3};
    pulses = UINT32_MAX;
    ASSERT_OK(boot());
    run(SLOT_MS / 2);
    for (size_t i = 0; i < HM_COUNT(counts); i++) {
        pulses += counts[i];
        run(SLOT_MS);
    }
    TEST_ASSERT_EQUAL_INT64_ARRAY(((int64_t[]){333, 334, 333, 0, NONE, 667}), received[HM_IMPORT],
                                  6);
    TEST_ASSERT_EQUAL_UINT(1, dropped_in_hello());
    TEST_ASSERT_EQUAL_UINT(1, said("synced"));
}

static void the_application_adds_little_to_the_meters_ram(void) {
    size_t wider_pointers = 4 * (sizeof(void *) - 4);
    TEST_ASSERT_LESS_OR_EQUAL_UINT(416 + wider_pointers, sizeof app - sizeof app.meter);
}

void run_app_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(telegrams_become_stored_readings);
    RUN_TEST(the_meters_own_clock_does_not_matter);
    RUN_TEST(it_does_not_matter_how_the_bytes_are_chunked);
    RUN_TEST(the_slow_port_drops_a_telegram_with_a_parity_error);
    RUN_TEST(the_console_shows_bad_crcs_and_noise);
    RUN_TEST(a_blob_that_the_input_cannot_serve_is_refused);
    RUN_TEST(sync_steps_through_time_and_gaps_reach_the_hello);
    RUN_TEST(sync_holds_the_input_and_gives_up_after_a_minute);
    RUN_TEST(a_refused_time_or_a_missing_receipt_is_not_synced);
    RUN_TEST(a_reading_waits_for_an_empty_pool);
    RUN_TEST(a_long_run_of_idle_slots_takes_one_place_in_the_queue);
    RUN_TEST(beyond_a_full_journal_readings_are_held_and_then_counted);
    RUN_TEST(a_failing_flash_is_retried_without_haste);
    RUN_TEST(a_held_reading_does_not_block_after_the_clock_goes_back_years);
    RUN_TEST(a_refusal_and_a_value_out_of_range_are_told);
    RUN_TEST(pulses_are_sampled_at_boundaries_and_carry_their_remainder);
    RUN_TEST(the_application_adds_little_to_the_meters_ram);
}
