#include "suites.h"

#define COUNTING_SEED "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

static void assert_number(const char *big_endian_hex, const struct hm_u128 *number) {
    uint8_t reversed[16];
    for (size_t i = 0; i < 16; i++) {
        reversed[i] = ((const uint8_t *)number)[15 - i];
    }
    assert_hex(big_endian_hex, reversed, 16);
}

static void pads_masks_and_ciphertexts_match_known_answers(void) {
    static const struct {
        const char *seed;
        struct hm_label label;
        int64_t value;
        const char *pad, *mask, *a;
    } vectors[] = {
        {"0000000000000000000000000000000000000000000000000000000000000000",
         {0, 0, 0},
         0,
         "3aadff1cf1153bf8f04e3e79d2075b14",
         "9e3fe47622c952f4a0b328c4d81441d3",
         "61c01b89dd36ad0b5f4cd73b27ebbe2d"},
        {COUNTING_SEED,
         {0, 0, 7},
         1,
         "f676f1325a8ab75c1123c2de15520835",
         "456ff2a2e838eaffc028067067b58eb7",
         "ba900d5d17c715003fd7f98f984a714a"},
        {COUNTING_SEED,
         {0, 0, 8},
         -1,
         "b106fe8f7251cc5c50fbbc6dad9c797e",
         "cbf7b2155e3a04298a6eae0c8357e0b5",
         "34084deaa1c5fbd6759151f37ca81f4a"},
        {COUNTING_SEED,
         {1, 0, 753888},
         143,
         "c219de957c7a62628f04d3ed8125600f",
         "26a01e8bd1e12baa7a5cf1fa0e9c2982",
         "d95fe1742e1ed45585a30e05f163d70d"},
        {COUNTING_SEED,
         {1, 1, 753888},
         150,
         "7367d216866f276860d5e7088b159290",
         "1064852c3539113620852d8aff50bdce",
         "ef9b7ad3cac6eec9df7ad27500af42c8"},
        {"ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
         {65535, 65535, 4294967295},
         2147483647,
         "3aec876b6c0817e7b0f9e4f91cb94278",
         "a74300339b3388d7e8481c64504c777c",
         "58bcffcc64cc772817b7e39c2fb38883"},
        {"ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff",
         {258, 3, 34359738373},
         -2147483648,
         "4d6f422f1e06ea47518b9d63df42ca0d",
         "b1a7014dfec598cc5c4e52c58241a117",
         "4e58feb2013a6733a3b1ad39fdbe5ee9"},
    };
    for (size_t i = 0; i < HM_COUNT(vectors); i++) {
        uint8_t seed[HM_SEED_BYTES];
        struct hm_u128 pad, mask, a;
        from_hex(seed, vectors[i].seed);
        hm_pad(&pad, seed, &vectors[i].label);
        hm_mask(&mask, seed, &vectors[i].label);
        hm_encrypt_online(&a, &mask, vectors[i].value);
        assert_number(vectors[i].pad, &pad);
        assert_number(vectors[i].mask, &mask);
        assert_number(vectors[i].a, &a);
    }
}

static void seed_id_matches_a_known_answer(void) {
    uint8_t seed[HM_SEED_BYTES], id[HM_ID_BYTES];
    from_hex(seed, COUNTING_SEED);
    hm_seed_id(id, seed);
    assert_hex("ed1b170ddeda301a", id, sizeof id);
}

static void a_borrow_runs_through_every_word(void) {
    struct hm_u128 a;
    hm_encrypt_online(&a, &(struct hm_u128){{1, 0, 0, 0}}, 0);
    assert_number("ffffffffffffffffffffffffffffffff", &a);
    hm_encrypt_online(&a, &(struct hm_u128){{~0u, ~0u, ~0u, ~0u}}, INT64_MIN);
    assert_number("ffffffffffffffff8000000000000001", &a);
}

static void multiplication_by_halves_is_exact(void) {
    int32_t factors[64] = {0, 1, -1, 0xFFFF, 0x10000, -0x10000, INT32_MAX, INT32_MIN};
    for (size_t i = 8; i < HM_COUNT(factors); i++) {
        factors[i] = (int32_t)test_random();
    }
    for (size_t i = 0; i < HM_COUNT(factors); i++) {
        for (size_t j = 0; j < HM_COUNT(factors); j++) {
            TEST_ASSERT_EQUAL_INT64((int64_t)factors[i] * factors[j],
                                    hm_multiply(factors[i], factors[j]));
        }
    }
}

static void crc32_gives_the_standard_check_value_in_pieces(void) {
    TEST_ASSERT_EQUAL_HEX32(0xCBF43926, hm_crc32(hm_crc32(0, "1234", 4), "56789", 5));
}

void run_masks_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(pads_masks_and_ciphertexts_match_known_answers);
    RUN_TEST(seed_id_matches_a_known_answer);
    RUN_TEST(a_borrow_runs_through_every_word);
    RUN_TEST(multiplication_by_halves_is_exact);
    RUN_TEST(crc32_gives_the_standard_check_value_in_pieces);
}
