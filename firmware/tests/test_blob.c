#include "suites.h"

static enum hm_error parse(size_t capacity) {
    return hm_blob_parse(&fixture.blob, fixture.encoded, capacity);
}

static enum hm_error with_field(size_t tag, const void *data, size_t length) {
    fixture_init(256, 2);
    fixture.fields[tag] = (struct hm_bytes){data, length};
    return fixture_encode();
}

static void a_blob_is_read_in_place(void) {
    const struct hm_blob *blob = &fixture.blob;
    fixture_init(384, 2);
    ASSERT_OK(parse(sizeof fixture.encoded));
    TEST_ASSERT_EQUAL_PTR((uint8_t *)fixture.encoded + 24, blob->key_id);
    TEST_ASSERT_EQUAL_UINT(32, blob->downlink_key[0]);
    TEST_ASSERT_EQUAL_UINT(INTERVAL_S, blob->interval_s);
    TEST_ASSERT_EQUAL_UINT(2, blob->channel_count);
    TEST_ASSERT_EQUAL_INT(-LIMIT, blob->channels[1].minimum);
    TEST_ASSERT_TRUE(blob->products[1].left == 0 && blob->products[1].right == 1);
    TEST_ASSERT_EQUAL_UINT(384, blob->modulus_bytes);
    TEST_ASSERT_EQUAL_MEMORY(fixture.table, blob->table, sizeof fixture.table);
    TEST_ASSERT_EQUAL_UINT(1883, blob->broker_port);
    TEST_ASSERT_EQUAL_MEMORY("localhost", blob->broker_host.data, blob->broker_host.length);
    TEST_ASSERT_NULL(blob->user_name.data);
}

static void a_truncated_or_damaged_blob_is_refused(void) {
    uint8_t *bytes = (uint8_t *)fixture.encoded;
    fixture_init(256, 1);
    for (size_t i = 0; i < fixture.length; i += i < 32 ? 1 : 97) {
        ASSERT_ERROR(HM_ERR_BLOB_DAMAGED, parse(i));
        bytes[i] ^= 0x10;
        ASSERT_ERROR(i >= 4 && i < 8 ? HM_ERR_BLOB_UNSUPPORTED : HM_ERR_BLOB_DAMAGED,
                     parse(fixture.length));
        bytes[i] ^= 0x10;
    }
    ASSERT_ERROR(HM_ERR_ARGUMENT, hm_blob_parse(&fixture.blob, bytes + 4, fixture.length));
    hm_store32(bytes + 20, UINT32_MAX); /* The first field's length. */
    fixture_fix_checksum();
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, parse(fixture.length));
}

static void an_unknown_tag_is_skipped_unless_its_top_bit_is_set(void) {
    fixture_init(256, 1);
    fixture.extra_tag = 0x7FFF;
    ASSERT_OK(fixture_encode());
    fixture.extra_tag = 0x8001;
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, fixture_encode());
    fixture.extra_tag = 2;
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, fixture_encode());
}

static void missing_and_invalid_fields_are_refused(void) {
    static const uint8_t zeros[256];
    static const size_t required[] = {1, 2, 3, 4, 5, 7, 8};
    for (size_t i = 0; i < HM_COUNT(required); i++) {
        ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(required[i], NULL, 0));
        ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(required[i], zeros, 5));
    }
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(4, zeros, 4));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(7, zeros, 256));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(9, zeros, 1));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(11, "secret", 6));
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, with_field(10, zeros, 256));
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, with_field(5, fixture.channels, 5 * 12));
}

static void channels_that_would_share_a_label_are_refused(void) {
    static const uint8_t channel_0_twice[24];
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(5, channel_0_twice, 24));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(6, (uint16_t[]){0x8000, 0x8000}, 4));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(6, (uint16_t[]){0x0001}, 2));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(6, (uint16_t[]){0x8002}, 2));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(6, (uint16_t[]){0x8080}, 2));
    ASSERT_OK(with_field(6, "", 0));
}

static void the_input_has_defaults_and_is_checked(void) {
    const struct hm_input *input = &fixture.blob.input;
    ASSERT_OK(with_field(12, NULL, 0));
    TEST_ASSERT_EQUAL_INT(HM_INPUT_P1, input->kind);
    TEST_ASSERT_EQUAL_UINT(60000, input->highest_watts);
    TEST_ASSERT_EQUAL_UINT(0, input->pulses_per_kwh);

    ASSERT_OK(with_field(12, (uint32_t[]){3, 9000, 800}, 12));
    TEST_ASSERT_EQUAL_INT(HM_INPUT_PULSES, input->kind);
    TEST_ASSERT_EQUAL_UINT(9000, input->highest_watts);
    TEST_ASSERT_EQUAL_UINT(800, input->pulses_per_kwh);

    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(12, (uint32_t[]){1, 9000}, 8));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(12, (uint32_t[]){2, 0, 0}, 12));
    ASSERT_ERROR(HM_ERR_BLOB_INVALID, with_field(12, (uint32_t[]){3, 9000, 0}, 12));
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, with_field(12, (uint32_t[]){0, 9000, 0}, 12));
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, with_field(12, (uint32_t[]){4, 9000, 0}, 12));
}

void run_blob_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(a_blob_is_read_in_place);
    RUN_TEST(a_truncated_or_damaged_blob_is_refused);
    RUN_TEST(an_unknown_tag_is_skipped_unless_its_top_bit_is_set);
    RUN_TEST(missing_and_invalid_fields_are_refused);
    RUN_TEST(channels_that_would_share_a_label_are_refused);
    RUN_TEST(the_input_has_defaults_and_is_checked);
}
