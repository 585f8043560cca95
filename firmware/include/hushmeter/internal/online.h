/* The only arithmetic between a reading and its ciphertext. */
#ifndef HUSHMETER_INTERNAL_ONLINE_H
#define HUSHMETER_INTERNAL_ONLINE_H

#include <stdint.h>

/* An integer mod 2^128. In memory it is its own 16-byte wire form. */
struct hm_u128 {
    uint32_t words[4];
};

/* `out` may be either operand. */
void hm_u128_subtract(struct hm_u128 *out, const struct hm_u128 *left, const struct hm_u128 *right);

/* a = value - mask mod 2^128. */
void hm_encrypt_online(struct hm_u128 *a, const struct hm_u128 *mask, int64_t value);

/* left * right, in constant time even on a core with no long multiplication. */
int64_t hm_multiply(int32_t left, int32_t right);

#endif
