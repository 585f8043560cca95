#include "suites.h"

static void record_unanswered(uint32_t count) {
    gateway.ignores_records = true;
    for (uint32_t slot = NOW - count; slot < NOW; slot++) {
        ASSERT_OK(rig_record(slot, 5));
    }
    rig_run(0);
}

static void assert_all_stored(uint32_t count) {
    for (uint32_t slot = NOW - count; slot < NOW; slot++) {
        TEST_ASSERT_EQUAL_UINT(1, gateway_stored_count(slot));
    }
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
}

static void only_a_window_is_in_flight_and_it_goes_in_order(void) {
    rig_start();
    record_unanswered(20);
    TEST_ASSERT_EQUAL_UINT(HM_WINDOW, gateway.reading_count);
    gateway.ignores_records = false;
    rig_run(11 * SECOND);
    assert_all_stored(20);
    for (uint32_t i = 0; i < 20; i++) {
        TEST_ASSERT_EQUAL_UINT(NOW - 20 + i, gateway.readings[i].subject.slot);
    }
}

static void the_same_bytes_are_resent_after_a_timeout_a_reconnect_and_a_reset(void) {
    rig_start();
    record_unanswered(1);
    rig_run(9 * SECOND);
    TEST_ASSERT_EQUAL_UINT(1, gateway.readings[0].times);
    rig_run(2 * SECOND);
    TEST_ASSERT_EQUAL_UINT(2, gateway.readings[0].times);
    board.connected = false;
    rig_run(SECOND);
    TEST_ASSERT_EQUAL_UINT(3, gateway.readings[0].times);
    rig_reboot(0);
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(4, gateway.readings[0].times);
    rig_run(60 * MINUTE);
    TEST_ASSERT_UINT_WITHIN(6, 26, gateway.readings[0].times);
    TEST_ASSERT_FALSE(hm_meter_settled(&rig.meter));
}

static void a_receipt_must_name_seed_slot_and_digest_and_counts_once(void) {
    rig_start();
    record_unanswered(1);
    struct sighting wrong[] = {gateway.readings[0], gateway.readings[0], gateway.readings[0]};
    wrong[0].subject.seed_id[7] ^= 1;
    wrong[1].subject.slot++;
    wrong[2].digest[15] ^= 1;
    for (size_t i = 0; i < HM_COUNT(wrong); i++) {
        gateway_receipt(&wrong[i], HM_STATUS_STORED);
    }
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(0, rig.events[HM_EVENT_STORED]);
    gateway_receipt(&gateway.readings[0], HM_STATUS_STORED);
    gateway_receipt(&gateway.readings[0], HM_STATUS_STORED);
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_STORED]);
}

static void a_receipt_out_of_order_spares_only_its_own_reading_a_resend(void) {
    rig_start();
    record_unanswered(3);
    gateway_receipt(&gateway.readings[1], HM_STATUS_STORED);
    rig_run(11 * SECOND);
    TEST_ASSERT_EQUAL_UINT(2, gateway.readings[0].times);
    TEST_ASSERT_EQUAL_UINT(1, gateway.readings[1].times);
    TEST_ASSERT_EQUAL_UINT(2, gateway.readings[2].times);
    gateway.ignores_records = false;
    rig_reboot(0);
    rig_run(0);
    assert_all_stored(3);
}

static void covered_and_invalid_drop_the_reading_and_keep_the_seed(void) {
    const int statuses[] = {HM_STATUS_COVERED, HM_STATUS_INVALID};
    rig_start();
    for (uint32_t i = 0; i < HM_COUNT(statuses); i++) {
        gateway.next_status = statuses[i];
        ASSERT_OK(rig_record(NOW - 2 + i, 1));
        rig_run(MINUTE);
        TEST_ASSERT_EQUAL_INT(statuses[i], rig.last[HM_EVENT_REFUSED].status);
        TEST_ASSERT_EQUAL_UINT(NOW - 2 + i, rig.last[HM_EVENT_REFUSED].slot);
        TEST_ASSERT_EQUAL_UINT(1, gateway.readings[i].times);
    }
    rig_run(60 * MINUTE);
    TEST_ASSERT_EQUAL_UINT(2, hm_load32(gateway.last_hello.body + 32));
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
}

static void an_unknown_status_keeps_the_reading(void) {
    rig_start();
    gateway.next_status = 200;
    ASSERT_OK(rig_record(NOW - 1, 1));
    rig_run(11 * SECOND);
    TEST_ASSERT_EQUAL_UINT(2, gateway.readings[0].times);
    assert_all_stored(1);
}

static void a_gateway_that_lost_the_seed_gets_it_again_before_the_readings(void) {
    rig_start();
    const struct uplink enrolment = gateway.last_record;
    gateway.seed_count = gateway.generation = 0;
    for (uint32_t slot = NOW - 6; slot < NOW; slot++) {
        ASSERT_OK(rig_record(slot, 1));
    }
    rig_run(0);
    assert_all_stored(6);
    TEST_ASSERT_EQUAL_UINT(2, gateway.hellos);

    gateway.seed_count = gateway.generation = 0;
    rig_run(60 * MINUTE);
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
    TEST_ASSERT_EQUAL_MEMORY(enrolment.body, gateway.last_record.body, enrolment.length);
}

static void a_stale_enrolment_is_sent_again_with_the_new_generation(void) {
    rig_init(&nrf52_flash, TINY_MODULUS, 1);
    gateway.ignores_records = true;
    ASSERT_OK(rig_record(NOW - 1, 1));
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(0, gateway.reading_count);
    gateway.generation = 5;
    gateway.ignores_records = false;
    rig_run(11 * SECOND);
    TEST_ASSERT_EQUAL_UINT(6, gateway.generation);
    TEST_ASSERT_EQUAL_UINT(2, gateway.hellos);
    assert_all_stored(1);
}

static void a_record_that_decays_in_flight_is_counted_and_never_sent(void) {
    rig_start();
    record_unanswered(3);
    flash[rig.meter.courier.window[0].record.offset + HM_RECORD_HEADER_BYTES + 15] ^= 1;
    gateway.ignores_records = false;
    rig_run(11 * SECOND);
    assert_all_stored(2);
    TEST_ASSERT_EQUAL_UINT(1, gateway.readings[0].times);
    TEST_ASSERT_EQUAL_UINT(1, hm_meter_counters(&rig.meter).dropped);
}

static void a_record_that_decays_in_flight_during_an_outage_is_counted_once(void) {
    rig_start();
    record_unanswered(1);
    flash[rig.meter.courier.window[0].record.offset + HM_RECORD_HEADER_BYTES + 15] ^= 1;
    board.connect_result = -1;
    board.connected = false;
    rig_run(60 * INTERVAL_S * SECOND);
    for (uint32_t slot = NOW; slot < NOW + 60; slot++) { /* Into the next block. */
        ASSERT_OK(rig_record(slot, 1));
    }
    board.connect_result = 1;
    gateway.ignores_records = false;
    rig_run(5 * MINUTE);
    TEST_ASSERT_EQUAL_UINT(60, rig.events[HM_EVENT_STORED]);
    TEST_ASSERT_EQUAL_UINT(1, hm_meter_counters(&rig.meter).dropped);
}

static void an_outage_fills_the_journal_and_only_what_is_given_up_is_dropped(void) {
    uint32_t slot = NOW - 500;
    rig_start();
    board.connect_result = -1;
    board.connected = false;
    while (rig_record(slot, 1) == HM_OK) {
        slot++;
    }
    uint32_t kept = slot - (NOW - 500);
    TEST_ASSERT_TRUE(kept > 150);
    ASSERT_ERROR(HM_ERR_FULL, rig_record(slot, 1));
    TEST_ASSERT_EQUAL_UINT(0, hm_meter_counters(&rig.meter).dropped);
    ASSERT_ERROR(HM_ERR_FULL, rig_record(slot + 1, 1));
    ASSERT_ERROR(HM_ERR_FULL, rig_record(slot + 2, 1));

    board.connect_result = 1;
    ASSERT_OK(rig_offer(slot + 2, &(struct hm_value){true, 1}, 5 * MINUTE));
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(kept + 1, rig.events[HM_EVENT_STORED]);
    TEST_ASSERT_EQUAL_UINT(2, hm_load32(gateway.last_hello.body + 28));
}

static bool failing_erase(void *context, uint32_t offset) {
    (void)context;
    (void)offset;
    return false;
}

static void a_sector_that_cannot_be_erased_stops_the_recording_but_not_the_delivery(void) {
    uint32_t slot = NOW - 100;
    rig_start();
    board.port.flash_erase = failing_erase;
    gateway.ignores_records = true;
    while (rig_record(slot, 1) == HM_OK) {
        slot++;
    }
    gateway.ignores_records = false;
    rig_run(MINUTE);
    TEST_ASSERT_TRUE(slot > NOW - 90 && hm_meter_settled(&rig.meter));
    TEST_ASSERT_EQUAL_UINT(slot - (NOW - 100), rig.events[HM_EVENT_STORED]);
    ASSERT_ERROR(HM_ERR_FLASH, rig_record(slot, 1));
}

static void a_link_that_trickles_and_stalls_loses_nothing(void) {
    rig_init(&nrf52_flash, 256, 1);
    for (uint32_t slot = NOW - 12; slot < NOW; slot++) {
        board.bytes_per_call = (slot + 1) % 4 == 0 && slot > NOW - 12 ? 0 : 1 + slot % 7;
        ASSERT_OK(rig_record(slot, 1));
        rig_run(MINUTE);
    }
    board.bytes_per_call = 1;
    rig_run(5 * MINUTE);
    assert_all_stored(12);
    ASSERT_ERROR(HM_ERR_TIMEOUT, rig.last[HM_EVENT_LINK_DOWN].cause);
}

void run_delivery_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(only_a_window_is_in_flight_and_it_goes_in_order);
    RUN_TEST(the_same_bytes_are_resent_after_a_timeout_a_reconnect_and_a_reset);
    RUN_TEST(a_receipt_must_name_seed_slot_and_digest_and_counts_once);
    RUN_TEST(a_receipt_out_of_order_spares_only_its_own_reading_a_resend);
    RUN_TEST(covered_and_invalid_drop_the_reading_and_keep_the_seed);
    RUN_TEST(an_unknown_status_keeps_the_reading);
    RUN_TEST(a_gateway_that_lost_the_seed_gets_it_again_before_the_readings);
    RUN_TEST(a_stale_enrolment_is_sent_again_with_the_new_generation);
    RUN_TEST(a_record_that_decays_in_flight_is_counted_and_never_sent);
    RUN_TEST(a_record_that_decays_in_flight_during_an_outage_is_counted_once);
    RUN_TEST(an_outage_fills_the_journal_and_only_what_is_given_up_is_dropped);
    RUN_TEST(a_sector_that_cannot_be_erased_stops_the_recording_but_not_the_delivery);
    RUN_TEST(a_link_that_trickles_and_stalls_loses_nothing);
}
