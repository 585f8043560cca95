/* A group of 768 bits, Mbed TLS's bignums as the reference for it, and the helper's signing key. */
#ifndef HUSHMETER_TEST_MULTIKEY_KEYS_H
#define HUSHMETER_TEST_MULTIKEY_KEYS_H

#include "../rig.h"
#include "hushmeter/multikey.h"

#define WIDTH 192
#define MEMBER_BYTES HM_SEALED_BYTES(WIDTH)

struct number {
    union {
        uint8_t bytes[WIDTH];
        hm_limb limbs[WIDTH / sizeof(hm_limb)];
    } as;
};

struct number number_at(const void *bytes, size_t length);
struct number small_number(uint32_t value);
struct number random_number(void); /* Below N^2. */
struct number a_factor_of_n(void);

/* All mod N^2. */
struct number times(struct number left, struct number right);
struct number power_of(struct number base, const void *exponent, size_t length);
struct number inverse_of(struct number x);
struct number one_plus_n_times(struct number m);
struct number one_plus_n_times_signed(int64_t m);

#define ASSERT_NUMBER(expected, actual) assert_number((expected), (actual), __LINE__)
void assert_number(struct number expected, const void *actual, unsigned line);

void helper_sign(uint8_t signature[64], const struct hm_bytes *parts, size_t part_count);

#endif
