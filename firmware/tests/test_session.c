#include "suites.h"

static uint32_t meter_slot(void) {
    uint64_t utc_ms;
    ASSERT_OK(hm_meter_utc_ms(&rig.meter, &utc_ms));
    return (uint32_t)(utc_ms / (INTERVAL_S * SECOND));
}

static void boot_unanswered(void) {
    gateway.ignores_hellos = true;
    rig_reboot(0);
    rig_run(0);
}

static bool welcomed(void) {
    uint64_t utc_ms;
    rig_run(0);
    return hm_meter_utc_ms(&rig.meter, &utc_ms) == HM_OK;
}

static void nothing_is_encrypted_or_written_before_the_first_welcome(void) {
    rig_start();
    unsigned operations = board.operations;
    boot_unanswered();
    ASSERT_ERROR(HM_ERR_AGAIN, rig_record(NOW, 1));
    TEST_ASSERT_EQUAL_UINT(operations, board.operations);
    TEST_ASSERT_TRUE(
        hm_all_equal((uint8_t *)rig.meter.pool.entries, sizeof rig.meter.pool.entries, 0));
    TEST_ASSERT_FALSE(hm_meter_settled(&rig.meter));
    TEST_ASSERT_EQUAL_MEMORY(gateway.seeds[0], gateway.last_hello.body + 16, HM_ID_BYTES);
}

static void a_welcome_counts_for_ten_seconds(void) {
    rig_start();
    boot_unanswered();
    rig_run(10 * SECOND + 1);
    gateway_welcome();
    TEST_ASSERT_FALSE(welcomed());

    boot_unanswered();
    rig_run(10 * SECOND);
    gateway_welcome();
    TEST_ASSERT_TRUE(welcomed());
}

static void a_replayed_welcome_is_ignored(void) {
    uint8_t welcome[sizeof gateway.last_frame];
    rig_start();
    rig_reboot(0);
    TEST_ASSERT_TRUE(welcomed());
    memcpy(welcome, gateway.last_frame, sizeof welcome);
    gateway_publish(welcome, gateway.last_frame_length);
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(1, hm_meter_counters(&rig.meter).ignored);

    boot_unanswered();
    gateway_publish(welcome, gateway.last_frame_length);
    TEST_ASSERT_FALSE(welcomed());
}

static void forged_and_unknown_frames_are_counted_and_change_nothing(void) {
    uint8_t frame[64] = {0};
    rig_start();
    gateway_publish(frame, 0);
    gateway_publish(frame, sizeof frame);
    gateway_publish(frame, gateway_seal(frame, 0x99, fixture.modulus, 30));
    gateway_publish(frame, gateway_seal(frame, HM_KIND_RECEIPT, fixture.modulus, 5));
    rig_deliver(NOW);
    TEST_ASSERT_EQUAL_UINT(4, hm_meter_counters(&rig.meter).ignored);
    TEST_ASSERT_EQUAL_UINT(1, board.connects);
}

static void hello_follows_every_connection_and_every_hour(void) {
    rig_start();
    unsigned polls = rig.polls;
    rig_run(180 * MINUTE);
    TEST_ASSERT_EQUAL_UINT(4, gateway.hellos);
    TEST_ASSERT_TRUE_MESSAGE(rig.polls - polls < 250, "an idle meter must sleep");
    board.connected = false;
    rig_run(SECOND);
    TEST_ASSERT_EQUAL_UINT(5, gateway.hellos);
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_READY]);
    ASSERT_ERROR(HM_ERR_LINK, rig.last[HM_EVENT_LINK_DOWN].cause);
}

static void unanswered_hellos_back_off(void) {
    rig_start();
    boot_unanswered();
    rig_run(60 * MINUTE);
    TEST_ASSERT_UINT_WITHIN(6, 24, gateway.hellos);
    gateway.ignores_hellos = false;
    rig_run(5 * MINUTE + 10 * SECOND);
    TEST_ASSERT_TRUE(welcomed());
}

static void a_jump_over_fifteen_minutes_needs_the_operators_word(void) {
    for (int64_t sign = -1; sign <= 1; sign += 2) {
        rig_start();
        gateway.utc_minus_uptime += (uint64_t)(sign * 15 * MINUTE);
        rig_run(60 * MINUTE);
        uint64_t accepted = gateway.utc_minus_uptime;
        TEST_ASSERT_EQUAL_UINT64(accepted, rig.meter.session.utc_minus_uptime);

        gateway.utc_minus_uptime += (uint64_t)(sign * (15 * MINUTE + 1));
        rig_run(60 * MINUTE);
        TEST_ASSERT_EQUAL_UINT64(accepted, rig.meter.session.utc_minus_uptime);
        TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_TIME_REFUSED]);

        gateway.operators_word = true;
        rig_run(60 * MINUTE);
        TEST_ASSERT_EQUAL_UINT64(gateway.utc_minus_uptime, rig.meter.session.utc_minus_uptime);
    }
}

static void a_slot_ahead_of_the_clock_brings_a_hello_at_once_every_time(void) {
    rig_start();
    gateway.operators_word = true;
    for (uint32_t day = 1; day <= 5; day++) {
        gateway_set_slot(NOW + 48 * day);
        ASSERT_OK(rig_record(NOW + 48 * day - 20, 1));
        TEST_ASSERT_EQUAL_UINT(NOW + 48 * day, meter_slot());
        TEST_ASSERT_EQUAL_UINT(1 + day, gateway.hellos);
    }
    TEST_ASSERT_EQUAL_UINT64(0, board.now);
}

static void if_hellos_do_not_help_they_back_off_and_the_slot_is_recorded_as_it_begins(void) {
    rig_start();
    ASSERT_OK(rig_offer(NOW + 1, &(struct hm_value){true, 1}, 60 * MINUTE));
    TEST_ASSERT_EQUAL_UINT64(INTERVAL_S * SECOND, board.now);
    TEST_ASSERT_UINT_WITHIN(5, 18, gateway.hellos);
}

void run_session_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(nothing_is_encrypted_or_written_before_the_first_welcome);
    RUN_TEST(a_welcome_counts_for_ten_seconds);
    RUN_TEST(a_replayed_welcome_is_ignored);
    RUN_TEST(forged_and_unknown_frames_are_counted_and_change_nothing);
    RUN_TEST(hello_follows_every_connection_and_every_hour);
    RUN_TEST(unanswered_hellos_back_off);
    RUN_TEST(a_jump_over_fifteen_minutes_needs_the_operators_word);
    RUN_TEST(a_slot_ahead_of_the_clock_brings_a_hello_at_once_every_time);
    RUN_TEST(if_hellos_do_not_help_they_back_off_and_the_slot_is_recorded_as_it_begins);
}
