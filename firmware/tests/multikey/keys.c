#include "keys.h"

#include <mbedtls/sha256.h>
#include <p256-m.h>
#include <psa/crypto.h>

#define P                                                                                          \
    "C49E7CAF67D83409EA363E89C09D67C7F1FD1BD679016AD9"                                             \
    "F422830EF105435E12A4C2DCAD5A9E5A9602924D479575B5"
#define Q                                                                                          \
    "C81DE7624429FFBB0CD03C81DA55DF6FC8E36D09406BC581"                                             \
    "AA78C84742FDF45F58D999ADB87F89740D2A4F88AAF382C7"

static const uint8_t signing_key[32] = {1, 2, 3};
static mbedtls_mpi n, square, x, y;

static void load(mbedtls_mpi *out, struct number number) {
    MPI(mbedtls_mpi_read_binary_le(out, number.as.bytes, WIDTH));
}

static struct number reduced_x(void) {
    struct number number;
    MPI(mbedtls_mpi_mod_mpi(&x, &x, &square));
    MPI(mbedtls_mpi_write_binary_le(&x, number.as.bytes, WIDTH));
    return number;
}

struct number number_at(const void *bytes, size_t length) {
    struct number number = {{{0}}};
    memcpy(number.as.bytes, bytes, length);
    return number;
}

struct number small_number(uint32_t value) {
    return number_at(&value, sizeof value);
}

struct number random_number(void) {
    struct number number;
    for (size_t i = 0; i < WIDTH; i++) {
        number.as.bytes[i] = (uint8_t)test_random();
    }
    return times(number, small_number(1));
}

struct number a_factor_of_n(void) {
    MPI(mbedtls_mpi_read_string(&x, 16, P));
    return reduced_x();
}

struct number times(struct number left, struct number right) {
    load(&x, left);
    load(&y, right);
    MPI(mbedtls_mpi_mul_mpi(&x, &x, &y));
    return reduced_x();
}

struct number power_of(struct number base, const void *exponent, size_t length) {
    load(&x, base);
    MPI(mbedtls_mpi_read_binary_le(&y, exponent, length));
    MPI(mbedtls_mpi_exp_mod(&x, &x, &y, &square, NULL));
    return reduced_x();
}

struct number inverse_of(struct number number) {
    load(&y, number);
    MPI(mbedtls_mpi_inv_mod(&x, &y, &square));
    return reduced_x();
}

static struct number one_plus_n_times_x(void) {
    MPI(mbedtls_mpi_mul_mpi(&x, &x, &n));
    MPI(mbedtls_mpi_add_int(&x, &x, 1));
    return reduced_x();
}

struct number one_plus_n_times(struct number m) {
    load(&x, m);
    return one_plus_n_times_x();
}

struct number one_plus_n_times_signed(int64_t m) {
    MPI(mbedtls_mpi_lset(&x, m));
    return one_plus_n_times_x();
}

void assert_number(struct number expected, const void *actual, unsigned line) {
    UNITY_TEST_ASSERT_EQUAL_MEMORY(expected.as.bytes, actual, WIDTH, line, "");
}

/* p256-m asks for this when it signs. */
psa_status_t psa_generate_random(uint8_t *output, size_t size) {
    for (size_t i = 0; i < size; i++) {
        output[i] = (uint8_t)test_random();
    }
    return 0;
}

void helper_sign(uint8_t signature[64], const struct hm_bytes *parts, size_t part_count) {
    uint8_t text[2048], hash[32];
    size_t length = 0;
    for (size_t i = 0; i < part_count; length += parts[i++].length) {
        memcpy(text + length, parts[i].data, parts[i].length);
    }
    MPI(mbedtls_sha256(text, length, hash, 0));
    MPI(p256_ecdsa_sign(signature, signing_key, hash, sizeof hash));
}

static void make_table(struct number *table, struct number g) {
    uint8_t next_row[WIDTH / 16 + 1] = {[WIDTH / 16] = 1};
    MPI(mbedtls_mpi_write_binary_le(&square, table[0].as.bytes, WIDTH));
    MPI(mbedtls_mpi_lset(&x, 1));
    MPI(mbedtls_mpi_shift_l(&x, 8 * WIDTH));
    MPI(mbedtls_mpi_inv_mod(&y, &n, &x));
    MPI(mbedtls_mpi_write_binary_le(&y, table[3].as.bytes, WIDTH));
    const struct number radix = reduced_x();
    for (unsigned row = 0; row < 16; row++, g = power_of(g, next_row, sizeof next_row)) {
        struct number *entries = table + HM_TABLE_CONSTANTS + row / 4 * HM_TABLE_ENTRIES;
        entries[0] = radix;
        for (unsigned tooth = 1u << row % 4, lower = 0; lower < tooth; lower++) {
            entries[tooth + lower] = times(entries[lower], g);
        }
    }
    table[1] = times(radix, radix);
    table[2] = times(g, radix);
}

void fixture_add_group(void) {
    static struct number modulus, g, table[HM_TABLE_CONSTANTS + HM_COMB_TABLES * HM_TABLE_ENTRIES];
    static uint8_t verifier[64];
    if (modulus.as.bytes[0] == 0) {
        MPI(mbedtls_mpi_read_string(&x, 16, P));
        MPI(mbedtls_mpi_read_string(&y, 16, Q));
        MPI(mbedtls_mpi_mul_mpi(&n, &x, &y));
        MPI(mbedtls_mpi_mul_mpi(&square, &n, &n));
        MPI(mbedtls_mpi_write_binary_le(&n, modulus.as.bytes, WIDTH));
        g = power_of(small_number(9), "\xff\xff", 2);
        make_table(table, g);
        MPI(p256_public_from_private(verifier, signing_key));
    }
    fixture.fields[13] = (struct hm_bytes){modulus.as.bytes, WIDTH / 2};
    fixture.fields[14] = (struct hm_bytes){g.as.bytes, WIDTH};
    fixture.fields[15] = (struct hm_bytes){verifier, sizeof verifier};
    fixture.fields[16] = (struct hm_bytes){table->as.bytes, sizeof table};
}
