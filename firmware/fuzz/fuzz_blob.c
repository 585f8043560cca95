/*
 * The blob parser, on any bytes and on a good blob with fields replaced and bytes patched. What it
 * accepts must lie inside the buffer, name no channel twice, and be safe to boot a meter on.
 */
#include <stdlib.h>

#include "harness.h"

static struct hm_bytes buffer;

static void assert_inside(const void *field, size_t length) {
    uintptr_t offset = (uintptr_t)field - (uintptr_t)buffer.data;
    TEST_ASSERT_TRUE(offset >= 16 && offset <= buffer.length && length <= buffer.length - offset);
}

static void assert_text(struct hm_bytes text) {
    TEST_ASSERT_TRUE(text.length <= (text.data == NULL ? 0 : HM_MAX_TEXT_BYTES));
    if (text.data != NULL) {
        assert_inside(text.data, text.length);
    }
}

static void check_fields(const struct hm_blob *blob) {
    assert_inside(blob->key_id, HM_ID_BYTES);
    assert_inside(blob->meter_id, HM_ID_BYTES);
    assert_inside(blob->uplink_key, HM_LINK_KEY_BYTES);
    assert_inside(blob->downlink_key, HM_LINK_KEY_BYTES);
    assert_inside(blob->modulus, blob->modulus_bytes);
    assert_inside(blob->table, HM_TABLE_ENTRIES * blob->modulus_bytes);
    assert_text(blob->broker_host);
    assert_text(blob->user_name);
    assert_text(blob->password);
    TEST_ASSERT_TRUE(((uintptr_t)blob->modulus | (uintptr_t)blob->table) % 8 == 0);
    TEST_ASSERT_TRUE(blob->interval_s > 0 && blob->modulus_bytes <= HM_MAX_MODULUS_BYTES);
}

static void check_channels(const struct hm_blob *blob) {
    TEST_ASSERT_TRUE(blob->channel_count >= 1 && blob->channel_count <= HM_MAX_CHANNELS);
    TEST_ASSERT_TRUE(blob->product_count <= HM_MAX_PRODUCTS);
    int previous = -1;
    for (size_t i = 0; i < blob->channel_count; i++) {
        TEST_ASSERT_TRUE(blob->channels[i].number > previous);
        TEST_ASSERT_TRUE(blob->channels[i].minimum <= blob->channels[i].maximum);
        previous = blob->channels[i].number;
    }
    for (size_t i = 0; i < blob->product_count; i++) {
        const struct hm_product *product = &blob->products[i];
        TEST_ASSERT_TRUE(product->number > previous);
        TEST_ASSERT_TRUE(product->left <= product->right && product->right < blob->channel_count);
        TEST_ASSERT_EQUAL_INT(0x8000 + 128 * blob->channels[product->left].number +
                                  blob->channels[product->right].number,
                              product->number);
        previous = product->number;
    }
}

static void check_boot(const struct hm_blob *blob) {
    uint32_t sleep_ms;
    board_init(&spi_nor_flash);
    ASSERT_OK(hm_meter_init(&rig.meter, &board.port, blob, NULL, NULL));
    ASSERT_OK(hm_meter_poll(&rig.meter, &sleep_ms));
    TEST_ASSERT_TRUE(board.to_broker.length > blob->user_name.length + blob->password.length);
}

static struct hm_bytes edit_fixture(void) {
    uint8_t *encoded = (uint8_t *)fixture.encoded;
    for (int fields = script_u8() % 5; fields > 0; fields--) {
        struct hm_bytes *field = &fixture.fields[script_u8() % HM_COUNT(fixture.fields)];
        uint16_t length = script_u16();
        *field = length == UINT16_MAX ? (struct hm_bytes){NULL, 0} : script_bytes(length % 512);
    }
    (void)fixture_encode();
    for (int patches = script_u8() % 5; patches > 0; patches--) {
        size_t offset = script_u16() % fixture.length;
        encoded[offset] = script_u8();
    }
    size_t cut = script_u16();
    fixture.length -= HM_MIN(cut, fixture.length - 16);
    fixture_fix_checksum();
    return (struct hm_bytes){encoded, fixture.length};
}

static void play(void) {
    static uint8_t *copy; /* Of the exact size, so that ASan sees any read beyond it. */
    struct hm_blob blob;
    struct hm_bytes source = script_u8() % 2 == 0 ? edit_fixture() : script_bytes(SIZE_MAX);
    free(copy);
    copy = malloc(HM_MAX(source.length, 1));
    memcpy(copy, source.data, source.length);
    buffer = (struct hm_bytes){copy, source.length};
    if (hm_blob_parse(&blob, copy, source.length) == HM_OK) {
        check_fields(&blob);
        check_channels(&blob);
        check_boot(&blob);
        copy[hm_crc32(0, copy, 16) % hm_load32(copy + 8)] ^= 0x10;
        TEST_ASSERT_NOT_EQUAL(HM_OK, hm_blob_parse(&blob, copy, source.length));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return script_run(play, data, size);
}
