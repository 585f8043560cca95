#include "suites.h"

/* Offsets in a reading of one channel. */
enum {
    KEY = 12,
    ONLINE = KEY + WIDTH + 2,
    A = ONLINE + 16,
    B = A + WIDTH
};

static const uint8_t *const reading = gateway.last_record.body;

static void announce(uint32_t version, struct number product) {
    const struct body body = product_body(version, product);
    send_body(HM_KIND_PRODUCT, &body);
}

static void deliver_under(struct number key, uint32_t slot) {
    gateway_set_slot(slot);
    gateway.operators_word = true;
    rig_deliver(slot);
    ASSERT_NUMBER(key, reading + KEY);
}

/* B = A^a (1 + bN), for b = 42 - a. */
static void assert_opens_with_own_key(void) {
    struct hm_u128 online, mask;
    memcpy(&online, reading + ONLINE, sizeof online);
    hm_encrypt_online(&mask, &online, 42);
    ASSERT_NUMBER(times(own_share(number_at(reading + A, WIDTH)),
                        one_plus_n_times(number_at(&mask, sizeof mask))),
                  reading + B);
}

static void a_reading_opens_with_the_meters_key_before_and_after_a_reset(void) {
    const struct number key = own_share(number_at(fixture.blob.generator, WIDTH));
    for (uint32_t slot = NOW; slot < NOW + 2; slot++) {
        deliver_under(key, slot);
        assert_opens_with_own_key();
        rig_reboot(0);
    }
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
}

static void a_new_product_voids_the_pool_and_loses_no_journalled_reading(void) {
    const struct hm_u128 unused = rig.meter.pool.entries[(NOW + 1) % 2].mask;
    gateway.ignores_records = true;
    ASSERT_OK(rig_record(NOW, 42));
    announce(7, roster_product());
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(7, rig.last[HM_EVENT_KEY].version);
    TEST_ASSERT_FALSE(memory_contains(&rig.meter, sizeof rig.meter, &unused, sizeof unused));
    gateway.ignores_records = false;
    rig_run(MINUTE);
    TEST_ASSERT_EQUAL_UINT(1, gateway_stored_count(NOW));
    assert_opens_with_own_key();
    deliver_under(roster_product(), NOW + 1);

    announce(7, roster_product());
    announce(3, roster_product());
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(2, parties.member_requests);
    TEST_ASSERT_EQUAL_UINT(2, rig.events[HM_EVENT_KEY]);
}

static void readings_are_delivered_in_the_middle_of_a_check(void) {
    announce(1, roster_product());
    while (rig.meter.errands.at_desk != HM_ERRAND_MEMBER) {
        poll_once();
    }
    ASSERT_OK(hm_meter_record(&rig.meter, NOW, &(struct hm_value){true, 42}, 1));
    for (int i = 0; i < 5; i++) {
        poll_once();
    }
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_STORED]);
    TEST_ASSERT_EQUAL_UINT(0, rig.meter.errands.roster.checked);
}

static void any_flipped_byte_of_a_member_is_refused(void) {
    static const size_t places[] = {
        0, 8, 8 + WIDTH - 1, 8 + WIDTH, 24 + WIDTH, 24 + 2 * WIDTH, sizeof(struct member) - 1};
    for (uint32_t i = 0; i < HM_COUNT(places); i++) {
        uint8_t *byte = (uint8_t *)&parties.roster[0] + places[i];
        *byte ^= 2;
        announce(i, roster_product());
        rig_run(0);
        *byte ^= 2;
        TEST_ASSERT_EQUAL_UINT(i + 1, hm_meter_counters(&rig.meter).refused_rosters);
        TEST_ASSERT_EQUAL_INT(HM_ROSTER_FALSE_PROOF, rig.last[HM_EVENT_KEY_REFUSED].fault);
    }
    deliver_under(own_key(), NOW);
}

static void a_key_that_cancels_the_meters_is_refused(void) {
    const struct number thief = number_at(parties.roster[0].proof, WIDTH);
    memcpy(parties.roster[0].proof, times(thief, inverse_of(own_key())).as.bytes, WIDTH);
    ASSERT_NUMBER(roster_product(), &thief);
    announce(1, thief);
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(1, rig.events[HM_EVENT_KEY_REFUSED]);
    deliver_under(own_key(), NOW);
}

static void a_lost_member_is_asked_for_again_and_a_newer_product_takes_over(void) {
    parties.ignores_member_requests = true;
    announce(1, random_number());
    rig_run(MINUTE);
    TEST_ASSERT_UINT_WITHIN(2, 5, parties.member_requests);
    parties.ignores_member_requests = false;
    while (rig.meter.errands.desk.proof_stage < 3) {
        board.now += 100;
        poll_once();
    }
    announce(2, roster_product());
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(0, rig.events[HM_EVENT_KEY_REFUSED]);
    deliver_under(roster_product(), NOW);
}

static void a_new_seed_leaves_the_product_that_held_the_old_key(void) {
    const struct number old = own_key();
    announce(1, roster_product());
    rig_run(0);
    gateway.next_status = HM_STATUS_RETIRED;
    ASSERT_OK(rig_record(NOW, 42));
    rig_run(MINUTE);
    TEST_ASSERT_TRUE(memcmp(&old, own_key().as.bytes, WIDTH) != 0);
    announce(1, roster_product());
    deliver_under(own_key(), NOW + 1);
    assert_opens_with_own_key();
    TEST_ASSERT_EQUAL_INT(HM_ROSTER_LACKS_OWN_KEY, rig.last[HM_EVENT_KEY_REFUSED].fault);
}

static void a_flipped_bit_in_the_comb_or_the_key_reaches_no_reading(void) {
    for (uint32_t slot = NOW; slot < NOW + 2; slot++) {
        *(slot == NOW ? &rig.meter.ladder.comb[100] : &rig.meter.ladder.key[3]) ^= 4;
        hm_pool_clear(&rig.meter.pool);
        deliver_under(own_key(), slot);
        assert_opens_with_own_key();
    }
}

static void a_stuck_generator_repeats_neither_b_nor_r(void) {
    uint8_t first[A + WIDTH];
    board.random_is_stuck = true;
    rig_reboot(0);
    deliver_under(own_key(), NOW);
    memcpy(first, reading, sizeof first);
    rig_reboot(0);
    deliver_under(own_key(), NOW + 1);
    TEST_ASSERT_TRUE(memcmp(first + ONLINE, reading + ONLINE, 16) != 0);
    TEST_ASSERT_TRUE(memcmp(first + A, reading + A, WIDTH) != 0);
}

void run_roster_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(a_reading_opens_with_the_meters_key_before_and_after_a_reset);
    RUN_TEST(a_new_product_voids_the_pool_and_loses_no_journalled_reading);
    RUN_TEST(readings_are_delivered_in_the_middle_of_a_check);
    RUN_TEST(any_flipped_byte_of_a_member_is_refused);
    RUN_TEST(a_key_that_cancels_the_meters_is_refused);
    RUN_TEST(a_lost_member_is_asked_for_again_and_a_newer_product_takes_over);
    RUN_TEST(a_new_seed_leaves_the_product_that_held_the_old_key);
    RUN_TEST(a_flipped_bit_in_the_comb_or_the_key_reaches_no_reading);
    RUN_TEST(a_stuck_generator_repeats_neither_b_nor_r);
}
