/*
 * Secrets are marked as uninitialised, so Valgrind reports any branch or address that depends on
 * one. Each test also checks that the mark reached the output: else it would have shown nothing.
 */
#include "suites.h"

#ifdef HM_TEST_CONSTANT_TIME

#include <valgrind/memcheck.h>

#include "hushmeter/internal/reading.h"

#define MAKE_SECRET(variable) (void)VALGRIND_MAKE_MEM_UNDEFINED(&(variable), sizeof(variable))

static void assert_secret_and_unleaked(const void *output) {
    uint8_t undefined_bits = 0;
    TEST_ASSERT_EQUAL_UINT(1, VALGRIND_GET_VBITS(output, &undefined_bits, 1));
    TEST_ASSERT_NOT_EQUAL(0, undefined_bits);
    TEST_ASSERT_EQUAL_UINT(0, VALGRIND_COUNT_ERRORS);
}

static bool secret_random(void *context, uint8_t *out, size_t length) {
    (void)context;
    memset(out, (int)(test_random() % 256), length);
    (void)VALGRIND_MAKE_MEM_UNDEFINED(out, length);
    return true;
}

static void the_ladder_hides_x_and_the_plaintext(void) {
    static struct hm_ladder ladder;
    const struct hm_port port = {.random = secret_random};
    uint8_t plaintext[HM_PLAINTEXT_BYTES] = {1, 2, 3};
    fixture_init(256, 1);
    hm_ladder_init(&ladder, &fixture.blob);
    MAKE_SECRET(plaintext);
    ASSERT_OK(hm_ladder_start(&ladder, &port, plaintext));
    TEST_ASSERT_TRUE(hm_ladder_run(&ladder, 161));
    assert_secret_and_unleaked(hm_ladder_result(&ladder).data);
}

static void pads_pool_and_subtraction_hide_the_seed_and_the_reading(void) {
    static struct hm_ladder ladder;
    static struct hm_pool pool;
    const struct hm_port port = {.random = secret_random};
    uint8_t seed[HM_SEED_BYTES] = {1, 2, 3};
    struct hm_value value = {true, -77};
    struct hm_reading reading;
    fixture_init(TINY_MODULUS, 1);
    hm_ladder_init(&ladder, &fixture.blob);
    hm_pool_init(&pool, &fixture.blob, &ladder);
    MAKE_SECRET(seed);
    MAKE_SECRET(value.scaled);

    while (hm_pool_fill(&pool, &port, seed) == HM_ERR_AGAIN) {
    }
    hm_reading_prepare(&reading, &fixture.blob, 0, &value);
    for (size_t lane = 0; lane < hm_lane_count(&fixture.blob); lane++) {
        struct hm_u128 a;
        hm_encrypt_online(&a, &hm_pool_get(&pool, lane)->mask, reading.lanes[lane].scaled);
        assert_secret_and_unleaked(&reading.lanes[lane].scaled);
        assert_secret_and_unleaked(&a);
    }
}

void run_constant_time_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_ladder_hides_x_and_the_plaintext);
    RUN_TEST(pads_pool_and_subtraction_hide_the_seed_and_the_reading);
}

#endif
