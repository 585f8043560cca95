#include "suites.h"

#include <bignum_core.h>

static struct hm_desk desk;
static struct hm_group *const group = &rig.meter.ladder.group;

static const hm_limb *finished_power(void) {
    while (!hm_desk_run(&desk)) {
    }
    hm_montgomery_reduce(&group->ring, desk.power.x);
    return desk.power.x;
}

static void fill_with_edges(hm_limb *x, size_t limbs) {
    const hm_limb edges[] = {0, 1, (hm_limb)-1, (hm_limb)-1, (hm_limb)-2, test_random()};
    size_t choices = test_random() % HM_COUNT(edges) + 1;
    for (size_t i = 0; i < limbs; i++) {
        x[i] = edges[HM_COUNT(edges) - 1 - test_random() % choices];
    }
}

static void products_equal_mbed_tls_at_every_width(void) {
    static const size_t widths[] = {WIDTH, 512, 768};
    hm_limb modulus[HM_MAX_LIMBS], x[HM_MAX_LIMBS], y[HM_MAX_LIMBS], expected[HM_MAX_LIMBS];
    struct hm_montgomery ring;
    for (unsigned round = 0; round < 600; round++) {
        size_t width = widths[round % HM_COUNT(widths)], limbs = width / sizeof(hm_limb);
        fill_with_edges(modulus, limbs);
        fill_with_edges(x, limbs);
        fill_with_edges(y, limbs);
        modulus[0] |= 1;
        modulus[limbs - 1] = (hm_limb)-1 >> round % 2;
        x[limbs - 1] = y[limbs - 1] = modulus[limbs - 1] - 1;
        hm_montgomery_init(&ring, modulus, limbs);
        mbedtls_mpi_core_montmul(expected, x, y, limbs, modulus, limbs, ring.inverse, ring.scratch);
        hm_montgomery_multiply(&ring, x, y);
        TEST_ASSERT_EQUAL_MEMORY(expected, x, width);
        mbedtls_mpi_core_montmul(expected, y, y, limbs, modulus, limbs, ring.inverse, ring.scratch);
        hm_montgomery_square(&ring, y);
        TEST_ASSERT_EQUAL_MEMORY(expected, y, width);
    }
}

static void combs_and_windows_give_the_power(void) {
    static hm_limb comb[HM_COMB_LIMBS];
    struct number exponents[] = {small_number(0), small_number(1), random_number(), {{{0}}}};
    const struct number g = number_at(group->g, WIDTH), base = random_number();
    struct number scaled = base;
    memset(&exponents[3], 0xFF, WIDTH);
    hm_group_scale(group, scaled.as.limbs);
    hm_desk_clear(&desk, group);
    hm_power_make_comb(&desk.power, comb, base.as.limbs);
    (void)finished_power();
    for (size_t i = 0; i < HM_COUNT(exponents); i++) {
        const uint8_t *exponent = exponents[i].as.bytes;
        hm_power_by_comb(&desk.power, group->comb, exponent);
        ASSERT_NUMBER(power_of(g, exponent, WIDTH), finished_power());
        hm_power_by_comb(&desk.power, comb, exponent);
        ASSERT_NUMBER(power_of(base, exponent, WIDTH), finished_power());
        hm_power_by_windows(&desk.power, desk.windows, scaled.as.limbs, exponent, WIDTH - i);
        ASSERT_NUMBER(power_of(base, exponent, WIDTH - i), finished_power());
    }
}

static bool invert(struct number *x) {
    hm_desk_clear(&desk, group);
    hm_inverse_start(&desk.inverse, group, x->as.limbs);
    (void)finished_power();
    bool exists = hm_inverse_result(&desk.inverse, group, x->as.limbs);
    hm_montgomery_reduce(&group->ring, x->as.limbs);
    return exists;
}

static void an_inverse_is_found_if_there_is_one(void) {
    struct number edges[] = {
        small_number(1), small_number(2), number_at(group->ring.modulus, WIDTH), {{{0}}}};
    edges[2].as.bytes[0]--;
    edges[3].as.bytes[WIDTH - 9] = 1;
    for (size_t i = 0; i < 40; i++) {
        struct number x = i < HM_COUNT(edges) ? edges[i] : random_number(), inverse = x;
        struct number multiple = times(x, a_factor_of_n());
        TEST_ASSERT_TRUE(invert(&inverse));
        ASSERT_NUMBER(times(x, inverse), small_number(1).as.bytes);
        TEST_ASSERT_FALSE(invert(&multiple));
    }
}

static void only_a_message_is_extracted(void) {
    static const int64_t values[] = {0, 1, -1, 2, INT64_MAX, -INT64_MAX};
    for (size_t i = 0; i < HM_COUNT(values); i++) {
        struct number x, m = small_number(0), untouched = small_number(7);
        hm_group_embed_signed(group, x.as.limbs, values[i]);
        ASSERT_NUMBER(one_plus_n_times_signed(values[i]), &x);
        struct number other = times(x, small_number(2));
        TEST_ASSERT_TRUE(hm_group_extract(group, m.as.bytes, x.as.limbs));
        ASSERT_NUMBER(one_plus_n_times_signed(values[i]), one_plus_n_times(m).as.bytes);
        TEST_ASSERT_FALSE(hm_group_extract(group, untouched.as.bytes, other.as.limbs));
        ASSERT_NUMBER(small_number(7), &untouched);
    }
}

static void a_blob_needs_every_multikey_field_whole_and_no_labhe_key(void) {
    for (size_t tag = 13; tag <= 16; tag++) {
        const struct hm_bytes field = fixture.fields[tag];
        fixture.fields[tag].length -= 8;
        ASSERT_ERROR(HM_ERR_BLOB_INVALID, fixture_encode());
        fixture.fields[tag].data = NULL;
        ASSERT_ERROR(HM_ERR_BLOB_INVALID, fixture_encode());
        fixture.fields[tag] = field;
    }
    fixture.extra_tag = 0x8011;
    ASSERT_ERROR(HM_ERR_BLOB_UNSUPPORTED, fixture_encode());
    fixture.extra_tag = 7;
    ASSERT_ERROR(HM_ERR_BLOB_ENGINE, fixture_encode());
}

void run_group_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(products_equal_mbed_tls_at_every_width);
    RUN_TEST(combs_and_windows_give_the_power);
    RUN_TEST(an_inverse_is_found_if_there_is_one);
    RUN_TEST(only_a_message_is_extracted);
    RUN_TEST(a_blob_needs_every_multikey_field_whole_and_no_labhe_key);
}
