#include "hushmeter/internal/online.h"

/* The borrow is 0 or all ones. It comes from a wider difference, as a comparison might branch. */
static inline uint32_t subtract_word(uint32_t left, uint32_t right, uint32_t *borrow) {
    uint64_t difference = (uint64_t)left - right - (*borrow & 1u);
    *borrow = (uint32_t)(difference >> 32);
    return (uint32_t)difference;
}

void hm_u128_subtract(struct hm_u128 *out, const struct hm_u128 *left,
                      const struct hm_u128 *right) {
    uint32_t borrow = 0;
    for (int i = 0; i < 4; i++) {
        out->words[i] = subtract_word(left->words[i], right->words[i], &borrow);
    }
}

/* Unrolled, so that the reading stays in registers and leaves no copy on the stack. */
void hm_encrypt_online(struct hm_u128 *a, const struct hm_u128 *mask, int64_t value) {
    uint32_t high = (uint32_t)((uint64_t)value >> 32);
    uint32_t sign = 0u - (high >> 31);
    uint32_t borrow = 0;
    a->words[0] = subtract_word((uint32_t)value, mask->words[0], &borrow);
    a->words[1] = subtract_word(high, mask->words[1], &borrow);
    a->words[2] = subtract_word(sign, mask->words[2], &borrow);
    a->words[3] = subtract_word(sign, mask->words[3], &borrow);
}

/* By halves, because the compiler's 64-bit multiplication for Cortex-M0 branches on a carry. */
int64_t hm_multiply(int32_t left, int32_t right) {
    uint32_t x = (uint32_t)left;
    uint32_t y = (uint32_t)right;
    uint32_t low = (x & 0xFFFFu) * (y & 0xFFFFu);
    uint32_t middle = (x >> 16) * (y & 0xFFFFu) + (low >> 16);
    uint32_t other_middle = (x & 0xFFFFu) * (y >> 16) + (middle & 0xFFFFu);
    uint32_t high = (x >> 16) * (y >> 16) + (middle >> 16) + (other_middle >> 16);
    high -= (y & (0u - (x >> 31))) + (x & (0u - (y >> 31))); /* From unsigned to signed. */
    return (int64_t)((uint64_t)high << 32 | (uint32_t)(x * y));
}
