/* A provisioning blob that tests can vary, and small helpers. */
#ifndef HUSHMETER_TEST_FIXTURE_H
#define HUSHMETER_TEST_FIXTURE_H

#include <string.h>
#include <unity.h>

#include "hushmeter/meter.h"

#define ASSERT_OK(call) TEST_ASSERT_EQUAL_INT(HM_OK, (call))
#define ASSERT_ERROR(error, call) TEST_ASSERT_EQUAL_INT((error), (call))
#define MPI(call) TEST_ASSERT_EQUAL_INT(0, (call))

#define INTERVAL_S 1800
#define LIMIT 1000000   /* Each channel's range is -LIMIT to LIMIT. */
#define TINY_MODULUS 32 /* No blob may have it, but it makes thousands of runs affordable. */

struct fixture {
    struct hm_bytes fields[16 + HM_MULTIKEY]; /* By tag. Edit them, and call fixture_encode(). */
    uint16_t extra_tag;
    uint8_t modulus[384];
    uint8_t table[HM_TABLE_ENTRIES * 384];
    uint8_t channels[5 * 12];
    uint64_t encoded[HM_MULTIKEY ? 2048 : 1024];
    size_t length;
    struct hm_blob blob;
};

extern struct fixture fixture;

/* Channels 0 to channel_count - 1; products: the square of 0 and, if there is a 1, 0 times 1. */
void fixture_init(size_t modulus_bytes, size_t channel_count);
enum hm_error fixture_encode(void);
void fixture_fix_checksum(void);

/* The multi-key fields of the blob, whatever modulus is asked for. multikey/keys.c has this. */
void fixture_add_group(void);

/* The test key's y. */
int fixture_y(void);

/* Uses a factor of the test modulus to tell whether `ciphertext` encrypts `plaintext`. */
bool fixture_encrypts(const uint8_t *ciphertext, const void *plaintext);

size_t from_hex(uint8_t *out, const char *hex);
void assert_hex(const char *expected, const void *bytes, size_t length);

/* The same sequence in every test. */
void test_random_restart(void);
uint32_t test_random(void);

#endif
