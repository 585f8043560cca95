#include "suites.h"

/* Offsets in a token of one channel. */
enum {
    KEY = 6,
    A = KEY + WIDTH + 2,
    B = A + WIDTH
};

static struct body carried;
static struct hm_token_buffer token;

static enum hm_error begin(uint32_t slot, struct body from) {
    carried = from;
    token = (struct hm_token_buffer){carried.bytes, carried.length, sizeof carried.bytes};
    return hm_meter_relay(&rig.meter, &token, slot, &(struct hm_value){true, -5}, 1);
}

static void assert_emptied(void) {
    TEST_ASSERT_EQUAL_UINT(0, token.length);
    TEST_ASSERT_TRUE(hm_all_equal(token.data, token.capacity, 0));
}

static void a_hop_never_shows_its_share_and_uses_the_slot_up(void) {
    const struct number a = number_at(parties.token.bytes + A, WIDTH), share = own_share(a);
    const struct number bare = times(number_at(parties.token.bytes + B, WIDTH), share);
    const struct number tells[] = {share, bare, times(bare, one_plus_n_times_signed(-5))};
    ASSERT_OK(begin(NOW, parties.token));
    ASSERT_ERROR(HM_ERR_AGAIN, hm_meter_open(&rig.meter, NULL, carried.bytes, 2 * WIDTH));
    while (hm_meter_outcome(&rig.meter) == HM_ERR_AGAIN) {
        poll_once();
        for (size_t i = 0; i < HM_COUNT(tells); i++) {
            TEST_ASSERT_TRUE(memcmp(&tells[i], carried.bytes + B, WIDTH) != 0);
        }
    }
    ASSERT_OK(hm_meter_outcome(&rig.meter));
    ASSERT_NUMBER(roster_product(), carried.bytes + KEY);
    TEST_ASSERT_TRUE(memcmp(&a, carried.bytes + A, WIDTH) != 0);
    rig_reboot(0);
    ASSERT_ERROR(HM_ERR_PAST, rig_record(NOW, 1));
    rig_run(0);
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
    TEST_ASSERT_EQUAL_UINT(1, gateway.records);
}

static void no_token_leaves_unless_the_slot_is_spent_in_flash(void) {
    for (unsigned cut = 1; cut <= 2; cut++) {
        parties_start();
        board.cut_at = board.operations + cut;
        ASSERT_OK(begin(NOW, parties.token));
        if (await_outcome() != HM_OK) {
            TEST_ASSERT_EQUAL_UINT(1, cut);
            assert_emptied();
            continue;
        }
        TEST_ASSERT_EQUAL_UINT(2, cut);
        rig_reboot(0);
        ASSERT_ERROR(HM_ERR_PAST, rig_record(NOW, 1));
    }
}

static void a_reading_that_takes_the_slot_meanwhile_ends_the_relay(void) {
    ASSERT_OK(begin(NOW, parties.token));
    ASSERT_OK(rig_record(NOW, 1));
    ASSERT_ERROR(HM_ERR_PAST, await_outcome());
    assert_emptied();
}

static void a_failed_generator_ends_the_relay(void) {
    ASSERT_OK(begin(NOW, parties.token));
    board.random_fails = true;
    ASSERT_ERROR(HM_ERR_RANDOM, await_outcome());
    assert_emptied();
}

static void a_cut_token_or_one_that_has_been_here_is_refused(void) {
    struct body from = parties.token;
    for (from.length = 1; from.length < parties.token.length; from.length++) {
        ASSERT_ERROR(HM_ERR_TOKEN, begin(NOW, from));
    }
    memcpy(from.bytes + B + WIDTH, fixture.blob.meter_id, HM_ID_BYTES);
    ASSERT_ERROR(HM_ERR_MISMATCH, begin(NOW, from));
    ASSERT_OK(begin(NOW, parties.token));
}

static void a_full_journal_holds_a_relay_until_receipts_come(void) {
    gateway.ignores_records = true;
    while (hm_meter_hand_in(&rig.meter, parties.token.bytes, parties.token.length) == HM_OK) {
    }
    const struct hm_bytes hop = {gateway.last_record.body, HM_SUBJECT_BYTES};
    while (hm_journal_append(&rig.meter.journal, HM_KIND_HOP, &hop, 1) == HM_OK) {
    }
    ASSERT_OK(begin(NOW, parties.token));
    rig_run(MINUTE);
    ASSERT_ERROR(HM_ERR_AGAIN, hm_meter_outcome(&rig.meter));
    gateway.ignores_records = false;
    rig_run(10 * MINUTE);
    ASSERT_OK(hm_meter_outcome(&rig.meter));
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
}

static void no_token_is_journalled_under_a_damaged_seed(void) {
    const uint8_t *bytes = parties.token.bytes;
    rig.meter.seed.id[0] ^= 1;
    ASSERT_ERROR(HM_ERR_AGAIN, hm_meter_hand_in(&rig.meter, bytes, parties.token.length));
    rig_run(MINUTE);
    ASSERT_OK(hm_meter_hand_in(&rig.meter, bytes, parties.token.length));
}

void run_relay_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(a_hop_never_shows_its_share_and_uses_the_slot_up);
    RUN_TEST(no_token_leaves_unless_the_slot_is_spent_in_flash);
    RUN_TEST(a_reading_that_takes_the_slot_meanwhile_ends_the_relay);
    RUN_TEST(a_failed_generator_ends_the_relay);
    RUN_TEST(a_cut_token_or_one_that_has_been_here_is_refused);
    RUN_TEST(a_full_journal_holds_a_relay_until_receipts_come);
    RUN_TEST(no_token_is_journalled_under_a_damaged_seed);
}
