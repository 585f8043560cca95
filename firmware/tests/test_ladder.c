#include "suites.h"

static struct hm_ladder ladder;

static void prepare(size_t width) {
    fixture_init(width, 1);
    board_init(&nrf52_flash);
    hm_ladder_init(&ladder, &fixture.blob);
}

static void check_against_exp_mod(const uint8_t plaintext[HM_PLAINTEXT_BYTES]) {
    size_t width = fixture.blob.modulus_bytes;
    mbedtls_mpi numbers[4] = {{0}};
    mbedtls_mpi *n = numbers, *x = n + 1, *y = n + 2, *exponent = n + 3;
    uint8_t expected[HM_MAX_MODULUS_BYTES];

    ASSERT_OK(hm_ladder_start(&ladder, &board.port, plaintext));
    MPI(mbedtls_mpi_read_binary_le(n, fixture.modulus, width));
    MPI(mbedtls_mpi_read_binary_le(x, (uint8_t *)ladder.accumulator, width));
    TEST_ASSERT_TRUE(mbedtls_mpi_cmp_mpi(x, n) < 0);
    for (size_t bit = 0; bit < 8 * width; bit++) { /* The ladder starts from x * R: divide. */
        if (mbedtls_mpi_get_bit(x, 0)) {
            MPI(mbedtls_mpi_add_mpi(x, x, n));
        }
        MPI(mbedtls_mpi_shift_r(x, 1));
    }
    MPI(mbedtls_mpi_set_bit(exponent, 128, 1));
    MPI(mbedtls_mpi_exp_mod(x, x, exponent, n, NULL));
    MPI(mbedtls_mpi_read_binary_le(exponent, plaintext, HM_PLAINTEXT_BYTES));
    MPI(mbedtls_mpi_lset(y, fixture_y()));
    MPI(mbedtls_mpi_exp_mod(y, y, exponent, n, NULL));
    MPI(mbedtls_mpi_mul_mpi(x, x, y));
    MPI(mbedtls_mpi_mod_mpi(x, x, n));
    MPI(mbedtls_mpi_write_binary_le(x, expected, width));
    for (size_t i = 0; i < HM_COUNT(numbers); i++) {
        mbedtls_mpi_free(&numbers[i]);
    }

    TEST_ASSERT_FALSE(hm_ladder_run(&ladder, 160));
    TEST_ASSERT_TRUE(hm_ladder_run(&ladder, 1));
    TEST_ASSERT_EQUAL_UINT(width, hm_ladder_result(&ladder).length);
    TEST_ASSERT_EQUAL_MEMORY(expected, hm_ladder_result(&ladder).data, width);
}

static void the_ladder_equals_two_exponentiations(void) {
    static const char *const plaintexts[] = {
        "00000000000000000000000000000000", "01000000000000000000000000000000",
        "00000000000000000000000000000080", "ffffffffffffffffffffffffffffffff",
        "1032547698badcfe0f1e2d3c4b5a6978"};
    for (size_t width = 256; width <= 384; width += 128) {
        prepare(width);
        for (size_t i = 0; i < HM_COUNT(plaintexts); i++) {
            uint8_t plaintext[HM_PLAINTEXT_BYTES];
            from_hex(plaintext, plaintexts[i]);
            check_against_exp_mod(plaintext);
        }
    }
}

static uint64_t draw(const char *plaintext) {
    ASSERT_OK(hm_ladder_start(&ladder, &board.port, (const uint8_t *)plaintext));
    return hm_load64((uint8_t *)ladder.accumulator);
}

static void x_is_fresh_even_if_the_generator_repeats(void) {
    prepare(256);
    TEST_ASSERT_TRUE(draw("the same message") != draw("the same message"));
    board.random_is_stuck = true;
    TEST_ASSERT_TRUE(draw("the same message") != draw("another message!"));
}

/* With N near 3/4 of a power of two, reducing instead of rejecting would double the lowest third.
 */
static void x_is_uniform_below_the_modulus(void) {
    unsigned thirds[3] = {0};
    prepare(TINY_MODULUS);
    uint8_t *modulus = (uint8_t *)fixture.blob.modulus;
    memset(modulus, 0xFF, TINY_MODULUS);
    modulus[TINY_MODULUS - 1] = 0x5F;
    for (int i = 0; i < 3000; i++) {
        draw("the same message");
        unsigned third = ((uint8_t *)ladder.accumulator)[TINY_MODULUS - 1] / 0x20u;
        TEST_ASSERT_TRUE(third < 3);
        thirds[third]++;
    }
    for (size_t i = 0; i < 3; i++) {
        TEST_ASSERT_UINT_WITHIN(100, 1000, thirds[i]);
    }
}

static void assert_workspace_is_wiped(void) {
    TEST_ASSERT_TRUE(hm_all_equal(ladder.plaintext, sizeof ladder.plaintext, 0));
    TEST_ASSERT_TRUE(hm_all_equal((uint8_t *)ladder.factor, sizeof ladder.factor, 0));
    TEST_ASSERT_TRUE(hm_all_equal((uint8_t *)ladder.ring.scratch, sizeof ladder.ring.scratch, 0));
}

static void the_ladder_leaves_no_secret_after_success_or_failure(void) {
    prepare(256);
    draw("the same message");
    TEST_ASSERT_TRUE(hm_ladder_run(&ladder, 1000));
    assert_workspace_is_wiped();

    board.random_fails = true;
    ASSERT_ERROR(HM_ERR_RANDOM, hm_ladder_start(&ladder, &board.port, fixture.modulus));
    assert_workspace_is_wiped();
}

void run_ladder_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_ladder_equals_two_exponentiations);
    RUN_TEST(x_is_fresh_even_if_the_generator_repeats);
    RUN_TEST(x_is_uniform_below_the_modulus);
    RUN_TEST(the_ladder_leaves_no_secret_after_success_or_failure);
}
