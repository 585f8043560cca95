#include "suites.h"

static struct hm_seed old;
static uint8_t image[FAKE_FLASH_BYTES];

static void start_with_a_reading(void) {
    rig_start();
    rig_deliver(NOW - 10);
    old = rig.meter.seed;
}

static void assert_seed_replaced(void) {
    rig_run(5 * SECOND);
    TEST_ASSERT_FALSE(hm_seed_is(&rig.meter.seed, old.id));
    TEST_ASSERT_TRUE(hm_seed_is(&rig.meter.seed, gateway.seeds[gateway.seed_count - 1]));
    TEST_ASSERT_FALSE(memory_contains(flash, flash_size(), old.secret, 8));
    TEST_ASSERT_FALSE(memory_contains(&rig.meter, sizeof rig.meter, old.secret, 8));
    rig_deliver(NOW - 100);
}

static void the_enrolment_carries_the_seed_sealed(void) {
    rig_init(&stm32l0_flash, 384, 1);
    rig_run(0);
    const uint8_t *body = gateway.last_record.body;
    uint8_t id[HM_ID_BYTES];
    hm_seed_id(id, rig.meter.seed.secret);
    TEST_ASSERT_TRUE(hm_all_equal(gateway.last_hello.body + 16, HM_ID_BYTES, 0));
    TEST_ASSERT_EQUAL_MEMORY(id, body + 4, HM_ID_BYTES);
    TEST_ASSERT_EQUAL_UINT(INTERVAL_S, hm_load32(body + 12));
    TEST_ASSERT_TRUE(fixture_encrypts(body + 16, rig.meter.seed.secret));
    TEST_ASSERT_TRUE(fixture_encrypts(body + 16 + 384, rig.meter.seed.secret + 16));
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_ENROLLED]);
}

static void seed_and_mark_survive_resets_and_laps_of_the_ring(void) {
    rig_start();
    for (uint32_t slot = NOW - 400; slot < NOW; slot++) {
        rig_deliver(slot);
        if (slot % 7 == 0) {
            rig_reboot(0);
            ASSERT_ERROR(HM_ERR_PAST, rig_record(slot, 7));
            ASSERT_ERROR(HM_ERR_PAST, rig_record(slot - 1, 7));
        }
    }
    TEST_ASSERT_TRUE(board.erases[1] > 1);
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
    TEST_ASSERT_EQUAL_UINT(401, gateway.records);
}

static void a_damaged_seed_is_replaced(void) {
    start_with_a_reading();
    flash[HM_RECORD_HEADER_BYTES + 20] ^= 1;
    rig_reboot(0);
    assert_seed_replaced();
}

static void a_damaged_mark_takes_the_seed_with_it(void) {
    start_with_a_reading();
    flash[rig.meter.journal.newest.offset + HM_RECORD_HEADER_BYTES + HM_READING_SLOT] ^= 1;
    gateway.readings[0].stored = false; /* So that the gateway's mark does not give it away. */
    rig_reboot(0);
    assert_seed_replaced();
}

/* Here the damage is at the start of a block, where the new enrolment's erase removes it. */
static void a_doubtful_seed_does_not_come_back_after_a_cut_in_its_replacement(void) {
    bool was_cut = true;
    for (unsigned trial = 0; was_cut; trial++) {
        rig_start();
        old = rig.meter.seed;
        for (uint32_t slot = NOW - 100; rig.meter.journal.newest.offset < 2 * 4096; slot++) {
            rig_deliver(slot);
        }
        flash[rig.meter.journal.newest.offset + HM_RECORD_HEADER_BYTES] ^= 1;
        rig_reboot(1 + trial / TEAR_KINDS);
        board.tear = (enum erase_tear)(trial % TEAR_KINDS);
        rig_run(0);
        was_cut = !board.powered;
        rig_reboot(0);
        TEST_ASSERT_FALSE(hm_seed_is(&rig.meter.seed, old.id));
    }
}

static void a_lost_journal_takes_the_seed_with_it(void) {
    start_with_a_reading();
    memset(flash + 4096, 0xFF, flash_size() - 4096);
    gateway.readings[0].stored = false;
    rig_reboot(0);
    assert_seed_replaced();
}

static void a_flipped_bit_in_the_seed_or_mark_in_ram_is_caught(void) {
    for (int in_mark = 0; in_mark <= 1; in_mark++) {
        start_with_a_reading();
        rig.meter.seed.mark ^= in_mark ? 0x80000u : 0;
        rig.meter.seed.secret[31] ^= in_mark ? 0 : 1;
        ASSERT_OK(rig_record(NOW - 200, 1));
        assert_seed_replaced();
    }
}

static void a_mark_more_than_one_slot_in_the_future_replaces_the_seed(void) {
    start_with_a_reading();
    gateway_set_slot(NOW - 11);
    rig_reboot(0);
    ASSERT_ERROR(HM_ERR_PAST, rig_record(NOW - 11, 1));
    gateway_set_slot(NOW - 12);
    rig_reboot(0);
    assert_seed_replaced();
}

static void a_restored_image_replaces_the_seed(void) {
    start_with_a_reading();
    memcpy(image, flash, flash_size());
    rig_deliver(NOW - 9);
    board_load_flash(image);
    rig_reboot(0);
    ASSERT_OK(rig_record(NOW - 9, 43));
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(2, gateway.seed_count);
    TEST_ASSERT_EQUAL_INT(HM_STATUS_COVERED, rig.last[HM_EVENT_REFUSED].status);
}

static void a_retired_seed_is_replaced_at_the_next_hello(void) {
    start_with_a_reading();
    gateway.seed_count++;
    gateway.generation++;
    rig_run(60 * MINUTE);
    assert_seed_replaced();
    TEST_ASSERT_EQUAL_UINT(1 + 2, board.erases[0]);
}

static void a_new_key_meter_id_or_interval_replaces_the_seed(void) {
    for (int change = 0; change < 3; change++) {
        start_with_a_reading();
        if (change == 0) {
            fixture.blob.key_id = (const uint8_t *)"key-id-2";
        } else if (change == 1) {
            fixture.blob.meter_id = (const uint8_t *)"meter-02";
        } else {
            fixture.blob.interval_s /= 2;
        }
        rig_reboot(0);
        assert_seed_replaced();
    }
}

static void conflict_retired_and_duplicate_drop_the_reading_and_replace_the_seed(void) {
    const int statuses[] = {HM_STATUS_CONFLICT, HM_STATUS_RETIRED, HM_STATUS_DUPLICATE};
    for (size_t i = 0; i < HM_COUNT(statuses); i++) {
        start_with_a_reading();
        gateway.next_status = statuses[i];
        ASSERT_OK(rig_record(NOW, 1));
        assert_seed_replaced();
        TEST_ASSERT_EQUAL_INT(statuses[i], rig.last[HM_EVENT_REFUSED].status);
        TEST_ASSERT_EQUAL_UINT(1, hm_meter_counters(&rig.meter).refused);
        TEST_ASSERT_EQUAL_UINT(0, gateway_stored_count(NOW));
    }
}

static void a_duplicate_seed_is_replaced_at_enrolment(void) {
    rig_init(&nrf52_flash, TINY_MODULUS, 1);
    gateway.next_status = HM_STATUS_DUPLICATE;
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_ENROLMENT_REFUSED]);
    memcpy(old.id, gateway.last_record.body + HM_ENROL_SEED_ID, HM_ID_BYTES);
    rig_deliver(NOW);
    TEST_ASSERT_FALSE(hm_seed_is(&rig.meter.seed, old.id));
}

/* Leaves three readings under a destroyed seed in the journal, and two under a new one. */
static void journal_under_two_seeds(void) {
    start_with_a_reading();
    gateway.ignores_records = true;
    for (uint32_t slot = NOW - 9; slot < NOW - 6; slot++) {
        ASSERT_OK(rig_record(slot, 1));
    }
    flash[HM_RECORD_HEADER_BYTES] ^= 1;
    rig_reboot(0);
    ASSERT_OK(rig_record(NOW - 6, 1));
    ASSERT_OK(rig_record(NOW - 5, 1));
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(NOW - 7, hm_load32(gateway.last_record.body + HM_READING_SLOT));
    gateway.ignores_records = false;
}

static void the_old_seeds_readings_go_before_the_enrolment_and_the_new_ones_after(void) {
    journal_under_two_seeds();
    rig_run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(6, rig.events[HM_EVENT_STORED]);
    TEST_ASSERT_EQUAL_UINT(0, rig.events[HM_EVENT_REFUSED]);
    TEST_ASSERT_EQUAL_UINT(1, gateway.readings[4].times);
}

static void a_refusal_under_an_old_seed_spares_the_new_one(void) {
    journal_under_two_seeds();
    old = rig.meter.seed;
    gateway.next_status = HM_STATUS_CONFLICT;
    rig_run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(5, rig.events[HM_EVENT_STORED]);
    TEST_ASSERT_TRUE(hm_seed_is(&rig.meter.seed, old.id));
}

static void readings_under_a_seed_that_both_sides_have_lost_do_not_block_the_rest(void) {
    journal_under_two_seeds();
    gateway.seed_count = 0;
    rig_run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(3, hm_meter_counters(&rig.meter).refused);
    TEST_ASSERT_EQUAL_UINT(1, gateway_stored_count(NOW - 5));
}

static void a_generator_that_repeats_does_not_repeat_a_seed(void) {
    rig_init(&nrf52_flash, TINY_MODULUS, 1);
    board.random_is_stuck = true;
    rig_run(SECOND);
    old = rig.meter.seed;
    memset(flash, 0xFF, flash_size());
    rig_reboot(0);
    assert_seed_replaced();
}

static void without_entropy_there_is_no_hello_and_no_seed(void) {
    rig_init(&nrf52_flash, TINY_MODULUS, 1);
    board.random_fails = true;
    rig_run(MINUTE);
    ASSERT_ERROR(HM_ERR_RANDOM, rig.poll_error);
    TEST_ASSERT_EQUAL_UINT(0, gateway.hellos + board.operations);
    board.random_fails = false;
    rig_run(MINUTE);
    rig_deliver(NOW);
}

void run_seed_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_enrolment_carries_the_seed_sealed);
    RUN_TEST(seed_and_mark_survive_resets_and_laps_of_the_ring);
    RUN_TEST(a_damaged_seed_is_replaced);
    RUN_TEST(a_damaged_mark_takes_the_seed_with_it);
    RUN_TEST(a_doubtful_seed_does_not_come_back_after_a_cut_in_its_replacement);
    RUN_TEST(a_lost_journal_takes_the_seed_with_it);
    RUN_TEST(a_flipped_bit_in_the_seed_or_mark_in_ram_is_caught);
    RUN_TEST(a_mark_more_than_one_slot_in_the_future_replaces_the_seed);
    RUN_TEST(a_restored_image_replaces_the_seed);
    RUN_TEST(a_retired_seed_is_replaced_at_the_next_hello);
    RUN_TEST(a_new_key_meter_id_or_interval_replaces_the_seed);
    RUN_TEST(conflict_retired_and_duplicate_drop_the_reading_and_replace_the_seed);
    RUN_TEST(a_duplicate_seed_is_replaced_at_enrolment);
    RUN_TEST(the_old_seeds_readings_go_before_the_enrolment_and_the_new_ones_after);
    RUN_TEST(a_refusal_under_an_old_seed_spares_the_new_one);
    RUN_TEST(readings_under_a_seed_that_both_sides_have_lost_do_not_block_the_rest);
    RUN_TEST(a_generator_that_repeats_does_not_repeat_a_seed);
    RUN_TEST(without_entropy_there_is_no_hello_and_no_seed);
}
