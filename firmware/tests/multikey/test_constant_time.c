/* As ../test_constant_time.c. Nothing is polled here, since the link would branch on what it sends.
 */
#include "suites.h"

#ifdef HM_TEST_CONSTANT_TIME

#include <valgrind/memcheck.h>

#include "hushmeter/internal/sealing.h"

#define MAKE_SECRET(variable) (void)VALGRIND_MAKE_MEM_UNDEFINED(&(variable), sizeof(variable))

static struct hm_meter *const meter = &rig.meter;

static bool is_secret(const void *byte) {
    uint8_t undefined_bits = 0;
    TEST_ASSERT_EQUAL_UINT(1, VALGRIND_GET_VBITS(byte, &undefined_bits, 1));
    return undefined_bits != 0;
}

static void assert_secret_and_unleaked(const void *output) {
    TEST_ASSERT_TRUE(is_secret(output));
    TEST_ASSERT_EQUAL_UINT(0, VALGRIND_COUNT_ERRORS);
}

static void keep_secrets(void) {
    MAKE_SECRET(meter->seed.secret);
    MAKE_SECRET(board.random_state);
}

static void work(void) {
    hm_errands_work(meter, &(struct hm_tick){0, HM_NEVER});
}

static void the_key_and_its_proof_hide_the_seed_and_the_nonce(void) {
    struct hm_bytes proof;
    keep_secrets();
    ASSERT_OK(hm_sealing_start(&meter->seed, &meter->ladder, &board.port));
    while (hm_sealing_continue(&proof, &meter->seed, &meter->ladder, &board.port) != HM_OK) {
    }
    assert_secret_and_unleaked(hm_seed_key(&meter->seed));
    assert_secret_and_unleaked(proof.data + HM_PROOF_CHALLENGE_BYTES);
}

static void the_pool_hides_b_and_r(void) {
    keep_secrets();
    hm_pool_clear(&meter->pool);
    while (hm_pool_get(&meter->pool, 0) == NULL) {
        (void)hm_pool_fill(&meter->pool, &board.port, meter->seed.secret);
    }
    assert_secret_and_unleaked(hm_pool_get(&meter->pool, 0)->beta);
    assert_secret_and_unleaked(hm_pool_get(&meter->pool, 0)->beta + WIDTH);
}

static void a_share_hides_the_key(void) {
    const struct body request = request_body(true, random_number());
    ASSERT_OK(hm_meter_set_consent(meter, HM_CONSENT_HOMES));
    keep_secrets();
    ASSERT_OK(hm_errands_on_frame(meter, HM_KIND_CONSENT_REQUEST,
                                  &(struct hm_bytes){request.bytes, request.length}));
    while (meter->errands.waiting != 0) {
        work();
    }
    assert_secret_and_unleaked(meter->errands.consent.share);
}

static void an_opening_hides_the_key_and_the_message(void) {
    const struct number both[] = {number_at(fixture.blob.generator, WIDTH),
                                  times(own_key(), one_plus_n_times_signed(-3))};
    uint8_t message[WIDTH / 2] = {0};
    keep_secrets();
    ASSERT_OK(hm_meter_open(meter, message, (const uint8_t *)both, sizeof both));
    while (hm_meter_outcome(meter) == HM_ERR_AGAIN) {
        work();
    }
    assert_secret_and_unleaked(message);
}

static void a_relay_hides_the_key_the_reading_and_r(void) {
    struct hm_token_buffer token = {parties.token.bytes, parties.token.length,
                                    sizeof parties.token.bytes};
    const uint8_t *b = token.data + 8 + 2 * WIDTH;
    struct hm_value value = {true, -77};
    MAKE_SECRET(value.scaled);
    ASSERT_OK(hm_meter_relay(meter, &token, NOW, &value, 1));
    keep_secrets();
    while (!is_secret(b) && hm_meter_outcome(meter) == HM_ERR_AGAIN) {
        work();
    }
    assert_secret_and_unleaked(b);
}

void run_constant_time_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_key_and_its_proof_hide_the_seed_and_the_nonce);
    RUN_TEST(the_pool_hides_b_and_r);
    RUN_TEST(a_share_hides_the_key);
    RUN_TEST(an_opening_hides_the_key_and_the_message);
    RUN_TEST(a_relay_hides_the_key_the_reading_and_r);
}

#endif
