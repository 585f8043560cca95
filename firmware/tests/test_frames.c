#include "suites.h"

#include "hushmeter/internal/siv.h"

static void check_siv(const char *key_hex, const char *const *associated_hex, size_t count,
                      const char *plaintext_hex, const char *sealed_hex) {
    uint8_t key[HM_SIV_KEY_BYTES], storage[3][64], sealed[128];
    struct hm_bytes associated[3];
    from_hex(key, key_hex);
    for (size_t i = 0; i < count; i++) {
        associated[i] = (struct hm_bytes){storage[i], from_hex(storage[i], associated_hex[i])};
    }
    uint8_t *text = sealed + HM_SIV_BYTES;
    size_t length = from_hex(text, plaintext_hex);

    hm_siv_seal(sealed, text, length, key, associated, count);
    assert_hex(sealed_hex, sealed, HM_SIV_BYTES + length);
    ASSERT_OK(hm_siv_open(text, length, sealed, key, associated, count));
    assert_hex(plaintext_hex, text, length);

    from_hex(sealed, sealed_hex);
    ASSERT_ERROR(HM_ERR_FRAME, hm_siv_open(text, length, sealed, key, associated, count - 1));
    TEST_ASSERT_TRUE(hm_all_equal(text, length, 0));
}

static void siv_matches_rfc_5297_a1(void) {
    const char *const associated[] = {"101112131415161718191a1b1c1d1e1f2021222324252627"};
    check_siv("fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff", associated, 1,
              "112233445566778899aabbccddee",
              "85632d07c6e8f37f950acd320a2ecc9340c02b9690c4dc04daef7f6afe5c");
}

static void siv_matches_rfc_5297_a2(void) {
    const char *const associated[] = {
        "00112233445566778899aabbccddeeffdeaddadadeaddadaffeeddccbbaa99887766554433221100",
        "102030405060708090a0", "09f911029d74e35bd84156c5635688c0"};
    check_siv("7f7e7d7c7b7a79787776757473727170404142434445464748494a4b4c4d4e4f", associated, 3,
              "7468697320697320736f6d6520706c61696e7465787420746f20656e6372797074207573696e6720"
              "5349562d414553",
              "7bdb6e3b432667eb06f4d14bff2fbd0fcb900f2fddbe404326601965c889bf17dba77ceb094fa663"
              "b7a3f748ba8af829ea64ad544a272e9c485b62a3fd5c0d");
}

static void an_uplink_frame_and_its_digest_match_known_answers(void) {
    uint8_t frame[HM_FRAME_HEADER_BYTES + 3], digest[HM_DIGEST_BYTES];
    fixture_init(TINY_MODULUS, 1);
    memcpy(frame + HM_FRAME_HEADER_BYTES, "abc", 3);
    hm_frame_digest(digest, 3, frame + HM_FRAME_HEADER_BYTES, 3);
    assert_hex("15479c72674b38f0bb1ebdfa681ff0c4", digest, sizeof digest);
    assert_hex("01036b65792d69642d319ee70e7b705767a134e6a4d99cea5cdebcc194", frame,
               hm_frame_seal(frame, &fixture.blob, 3, 3));
}

static enum hm_error open_copy(const uint8_t *frame, size_t length) {
    uint8_t copy[128], kind;
    struct hm_bytes body;
    memcpy(copy, frame, length);
    return hm_frame_open(&kind, &body, copy, length, &fixture.blob);
}

static void every_truncation_and_flipped_bit_of_a_frame_is_refused(void) {
    uint8_t frame[128] = {0};
    const uint8_t body[34] = {1, 2, 3};
    fixture_init(TINY_MODULUS, 1);
    size_t length = gateway_seal(frame, HM_KIND_WELCOME, body, sizeof body);

    ASSERT_OK(open_copy(frame, length));
    ASSERT_ERROR(HM_ERR_FRAME, open_copy(frame, length + 1));
    for (size_t cut = 0; cut < length; cut++) {
        ASSERT_ERROR(HM_ERR_FRAME, open_copy(frame, cut));
    }
    for (size_t bit = 0; bit < 8 * length; bit++) {
        frame[bit / 8] ^= (uint8_t)(1 << bit % 8);
        ASSERT_ERROR(HM_ERR_FRAME, open_copy(frame, length));
        frame[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

static void a_reflected_frame_and_another_meters_are_refused(void) {
    uint8_t frame[128] = {0};
    fixture_init(TINY_MODULUS, 1);
    ASSERT_ERROR(HM_ERR_FRAME,
                 open_copy(frame, hm_frame_seal(frame, &fixture.blob, HM_KIND_RECEIPT, 29)));

    size_t length = gateway_seal(frame, HM_KIND_RECEIPT, (const uint8_t *)"abc", 3);
    fixture.blob.meter_id = (const uint8_t *)"intruder";
    ASSERT_ERROR(HM_ERR_FRAME, open_copy(frame, length));
}

static void short_bodies_are_refused(void) {
    const uint8_t zeros[34] = {0};
    struct hm_welcome welcome;
    struct hm_receipt receipt;
    ASSERT_OK(hm_welcome_parse(&welcome, &(struct hm_bytes){zeros, 34}));
    ASSERT_OK(hm_receipt_parse(&receipt, &(struct hm_bytes){zeros, 29}));
    ASSERT_ERROR(HM_ERR_FRAME, hm_welcome_parse(&welcome, &(struct hm_bytes){zeros, 33}));
    ASSERT_ERROR(HM_ERR_FRAME, hm_receipt_parse(&receipt, &(struct hm_bytes){zeros, 28}));
}

void run_frames_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(siv_matches_rfc_5297_a1);
    RUN_TEST(siv_matches_rfc_5297_a2);
    RUN_TEST(an_uplink_frame_and_its_digest_match_known_answers);
    RUN_TEST(every_truncation_and_flipped_bit_of_a_frame_is_refused);
    RUN_TEST(a_reflected_frame_and_another_meters_are_refused);
    RUN_TEST(short_bodies_are_refused);
}
