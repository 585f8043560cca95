#include "fixture.h"

#include <stdio.h>

/* The modulus is a multiple of the prime p = COFACTOR * 2^128 + 1, and Y is no square mod p. */
#define COFACTOR "C381E88F38C0C8FD8712B8BC076F3787"
#define Y 1002

struct fixture fixture;
static uint64_t random_state;

void test_random_restart(void) {
    random_state = 1;
}

uint32_t test_random(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random_state >> 32);
}

size_t from_hex(uint8_t *out, const char *hex) {
    size_t length = strlen(hex) / 2;
    for (size_t i = 0; i < length; i++) {
        TEST_ASSERT_EQUAL_INT(1, sscanf(hex + 2 * i, "%2hhx", &out[i]));
    }
    return length;
}

void assert_hex(const char *expected, const void *bytes, size_t length) {
    uint8_t decoded[256];
    TEST_ASSERT_EQUAL_UINT(from_hex(decoded, expected), length);
    TEST_ASSERT_EQUAL_HEX8_ARRAY(decoded, bytes, length);
}

int fixture_y(void) {
    return Y;
}

static void load_prime(mbedtls_mpi *p) {
    MPI(mbedtls_mpi_read_string(p, 16, COFACTOR "00000000000000000000000000000001"));
}

bool fixture_encrypts(const uint8_t *ciphertext, const void *plaintext) {
    mbedtls_mpi numbers[5] = {{0}};
    mbedtls_mpi *p = numbers, *cofactor = p + 1, *actual = p + 2, *expected = p + 3, *m = p + 4;
    load_prime(p);
    MPI(mbedtls_mpi_read_string(cofactor, 16, COFACTOR));
    MPI(mbedtls_mpi_read_binary_le(actual, ciphertext, fixture.blob.modulus_bytes));
    MPI(mbedtls_mpi_read_binary_le(m, plaintext, HM_PLAINTEXT_BYTES));
    MPI(mbedtls_mpi_lset(expected, Y));
    MPI(mbedtls_mpi_mul_mpi(m, m, cofactor));
    MPI(mbedtls_mpi_exp_mod(expected, expected, m, p, NULL));
    MPI(mbedtls_mpi_exp_mod(actual, actual, cofactor, p, NULL)); /* Removes x^(2^128). */
    bool equal = mbedtls_mpi_cmp_mpi(actual, expected) == 0;
    for (size_t i = 0; i < HM_COUNT(numbers); i++) {
        mbedtls_mpi_free(&numbers[i]);
    }
    return equal;
}

static void make_key(size_t width) {
    mbedtls_mpi modulus = {0}, other = {0};
    load_prime(&modulus);
    if (width > TINY_MODULUS) {
        for (size_t i = 0; i < width; i++) {
            fixture.table[i] = (uint8_t)(test_random() | 0x81);
        }
        MPI(mbedtls_mpi_read_binary_le(&other, fixture.table, width - TINY_MODULUS));
        MPI(mbedtls_mpi_mul_mpi(&modulus, &modulus, &other));
    }
    MPI(mbedtls_mpi_write_binary_le(&modulus, fixture.modulus, width));
    MPI(mbedtls_mpi_lset(&other, 1));
    MPI(mbedtls_mpi_shift_l(&other, 8 * width));
    for (size_t i = 0; i < HM_TABLE_ENTRIES; i++) {
        MPI(mbedtls_mpi_mod_mpi(&other, &other, &modulus));
        MPI(mbedtls_mpi_write_binary_le(&other, fixture.table + i * width, width));
        MPI(mbedtls_mpi_mul_int(&other, &other, Y));
    }
    mbedtls_mpi_free(&modulus);
    mbedtls_mpi_free(&other);
}

void fixture_fix_checksum(void) {
    uint8_t *out = (uint8_t *)fixture.encoded;
    hm_store32(out + 8, (uint32_t)fixture.length);
    hm_store32(out + 12, hm_crc32(0, out + 16, fixture.length - 16));
}

static void append_field(uint16_t tag, struct hm_bytes value) {
    uint8_t *out = (uint8_t *)fixture.encoded + fixture.length;
    hm_store16(out, tag);
    hm_store32(out + 4, (uint32_t)value.length);
    memcpy(out + 8, value.data, value.length);
    fixture.length += 8 + hm_round_up((uint32_t)value.length, 8);
}

enum hm_error fixture_encode(void) {
    memset(fixture.encoded, 0, sizeof fixture.encoded);
    memcpy(fixture.encoded, "HMPB\1", 5);
    fixture.length = 16;
    for (uint16_t tag = 0; tag < HM_COUNT(fixture.fields); tag++) {
        if (fixture.fields[tag].data != NULL) {
            append_field(HM_MULTIKEY && tag > 12 ? tag | 0x8000 : tag, fixture.fields[tag]);
        }
    }
    if (fixture.extra_tag != 0) {
        append_field(fixture.extra_tag, fixture.fields[1]);
    }
    fixture_fix_checksum();
    return hm_blob_parse(&fixture.blob, fixture.encoded, fixture.length);
}

static void set_field(size_t tag, const void *data, size_t length) {
    fixture.fields[tag] = (struct hm_bytes){data, length};
}

void fixture_init(size_t modulus_bytes, size_t channel_count) {
    static uint8_t keys[2 * HM_LINK_KEY_BYTES];
    static const uint32_t interval = INTERVAL_S;
    static const uint16_t products[] = {0x8000, 0x8001};
    size_t width = HM_MAX(modulus_bytes, 256);

    memset(&fixture, 0, sizeof fixture);
    for (size_t i = 0; i < sizeof keys; i++) {
        keys[i] = (uint8_t)i;
    }
    for (uint16_t i = 0; i < 5; i++) {
        hm_store16(fixture.channels + 12 * i, i);
        hm_store16(fixture.channels + 12 * i + 2, 3);
        hm_store32(fixture.channels + 12 * i + 4, (uint32_t)-LIMIT);
        hm_store32(fixture.channels + 12 * i + 8, LIMIT);
    }
    make_key(width);
    set_field(1, "key-id-1", 8);
    set_field(2, "\x01\x23\x45\x67\x89\xab\xcd\xef", 8);
    set_field(3, keys, sizeof keys);
    set_field(4, &interval, 4);
    set_field(5, fixture.channels, 12 * channel_count);
    set_field(6, products, channel_count > 1 ? 4 : 2);
    set_field(7, fixture.modulus, width);
    set_field(8, fixture.table, HM_TABLE_ENTRIES * width);
    set_field(9, "\x5b\x07localhost", 11);
#if HM_MULTIKEY
    fixture.fields[6] = fixture.fields[7] = fixture.fields[8] = (struct hm_bytes){NULL, 0};
    fixture_add_group();
#endif
    ASSERT_OK(fixture_encode());

    if (!HM_MULTIKEY && modulus_bytes == TINY_MODULUS) {
        make_key(TINY_MODULUS);
        memcpy((void *)fixture.blob.modulus, fixture.modulus, TINY_MODULUS);
        memcpy((void *)fixture.blob.table, fixture.table, HM_TABLE_ENTRIES * TINY_MODULUS);
        fixture.blob.modulus_bytes = TINY_MODULUS;
    }
}
