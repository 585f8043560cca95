#include "suites.h"

#define CHANNEL_BYTES (18 + (HM_LEAN ? 0 : fixture.blob.modulus_bytes))

/* Decrypts the `index`th channel of the last reading that the gateway saw. */
static void assert_channel(size_t index, uint16_t channel, int64_t value) {
    const uint8_t *body = gateway.last_record.body;
    const uint8_t *field = body + 12 + index * CHANNEL_BYTES;
    struct hm_u128 mask, a;
    hm_mask(&mask, rig.meter.seed.secret, &(struct hm_label){channel, 0, hm_load32(body + 8)});
    hm_encrypt_online(&a, &mask, value);
    TEST_ASSERT_EQUAL_HEX16(channel, hm_load16(field));
    TEST_ASSERT_EQUAL_MEMORY(&a, field + 2, sizeof a);
    TEST_ASSERT_TRUE(HM_LEAN || fixture_encrypts(field + 18, &mask));
}

static void send_values(uint32_t slot, const struct hm_value *values, size_t channels_expected) {
    ASSERT_OK(rig_offer(slot, values, 0));
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(1, gateway_stored_count(slot));
    TEST_ASSERT_EQUAL_UINT(12 + channels_expected * CHANNEL_BYTES, gateway.last_record.length);
}

static void the_largest_reading_decrypts_to_its_values(void) {
    const struct hm_value values[] = {{true, -LIMIT}, {true, LIMIT}, {true, 0}, {true, -1}};
    rig_init(&stm32l0_flash, 384, 4);
    send_values(NOW, values, HM_LEAN ? 6 : 4);
    for (uint16_t i = 0; i < 4; i++) {
        assert_channel(i, i, values[i].scaled);
    }
    if (HM_LEAN) {
        assert_channel(4, 0x8000, (int64_t)LIMIT * LIMIT);
        assert_channel(5, 0x8001, -(int64_t)LIMIT * LIMIT);
    }
}

static void a_gap_leaves_out_its_channel_and_its_products(void) {
    const int64_t outside[] = {LIMIT + 1, -LIMIT - 1, INT64_C(1) << 32, INT64_MAX, INT64_MIN};
    rig_init(&nrf52_flash, TINY_MODULUS, 2);
    for (uint32_t i = 0; i < HM_COUNT(outside); i++) {
        send_values(NOW - 10 + i, (struct hm_value[]){{true, 3}, {true, outside[i]}}, 1 + HM_LEAN);
        assert_channel(0, 0, 3);
        TEST_ASSERT_EQUAL_UINT(1, rig.last[HM_EVENT_OUT_OF_RANGE].channel);
        TEST_ASSERT_EQUAL_UINT(i + 1, rig.events[HM_EVENT_OUT_OF_RANGE]);
    }
    send_values(NOW, (struct hm_value[]){{false, LIMIT + 1}, {true, 4}}, 1);
    assert_channel(0, 1, 4);
    rig_run(60 * MINUTE);
    TEST_ASSERT_EQUAL_UINT(HM_COUNT(outside), hm_load32(gateway.last_hello.body + 24));
}

static void a_slot_with_no_usable_value_writes_and_sends_nothing(void) {
    rig_start();
    unsigned operations = board.operations;
    ASSERT_OK(rig_record(NOW, LIMIT + 1));
    rig_run(0);
    TEST_ASSERT_EQUAL_UINT(operations, board.operations);
    TEST_ASSERT_EQUAL_UINT(0, gateway.reading_count);
}

static void an_empty_pool_delays_a_reading_and_a_full_one_does_not(void) {
    const struct hm_value value = {true, 9};
    rig_start();
    ASSERT_ERROR(HM_ERR_AGAIN, hm_meter_record(&rig.meter, NOW - 100, &value, 1));
    send_values(NOW - 100, &value, 1 + HM_LEAN);
    ASSERT_OK(hm_meter_record(&rig.meter, NOW - 99, &value, 1));
    TEST_ASSERT_FALSE(board.unsynced);
    TEST_ASSERT_EQUAL_UINT(0, hm_meter_counters(&rig.meter).dropped);
}

static void wrong_arguments_are_refused(void) {
    const struct hm_value values[2] = {{true, 1}, {true, 1}};
    rig_start();
    ASSERT_ERROR(HM_ERR_ARGUMENT, hm_meter_record(&rig.meter, NOW, values, 2));
    ASSERT_ERROR(HM_ERR_ARGUMENT, hm_meter_record(&rig.meter, UINT32_MAX, values, 1));
}

static void a_failed_write_spends_its_label(void) {
    rig_start();
    board.cut_at = board.operations + 2;
    ASSERT_ERROR(HM_ERR_FLASH, rig_record(NOW - 1, 1));
    board.powered = true;
    ASSERT_ERROR(HM_ERR_PAST, rig_record(NOW - 1, 2));
    rig_deliver(NOW);
    TEST_ASSERT_EQUAL_UINT(1,
                           hm_meter_counters(&rig.meter).dropped + gateway_stored_count(NOW - 1));
}

static void closing_wipes_the_meter(void) {
    rig_start();
    hm_meter_close(&rig.meter);
    TEST_ASSERT_FALSE(board.connected);
    TEST_ASSERT_TRUE(hm_all_equal((uint8_t *)&rig.meter, sizeof rig.meter, 0));
}

void run_meter_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_largest_reading_decrypts_to_its_values);
    RUN_TEST(a_gap_leaves_out_its_channel_and_its_products);
    RUN_TEST(a_slot_with_no_usable_value_writes_and_sends_nothing);
    RUN_TEST(an_empty_pool_delays_a_reading_and_a_full_one_does_not);
    RUN_TEST(wrong_arguments_are_refused);
    RUN_TEST(a_failed_write_spends_its_label);
    RUN_TEST(closing_wipes_the_meter);
}
