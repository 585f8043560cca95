/* Arithmetic mod 2^128, with no branch on a value. */
#ifndef HM_WORD_H
#define HM_WORD_H

#include <stdint.h>

typedef struct {
    uint64_t low, high;
} hm_word;

static inline void hm_word_add(hm_word *into, hm_word value) {
    const uint64_t low = into->low + value.low;
    into->high += value.high + (low < value.low);
    into->low = low;
}

static inline void hm_word_subtract(hm_word *from, hm_word value) {
    from->high -= value.high + (from->low < value.low);
    from->low -= value.low;
}

static inline uint64_t hm_high_product(uint64_t left, uint64_t right) {
#ifdef __SIZEOF_INT128__
    return (uint64_t)((unsigned __int128)left * right >> 64);
#else
    const uint64_t left_low = left & UINT32_MAX, right_low = right & UINT32_MAX;
    const uint64_t first = (left >> 32) * right_low + (left_low * right_low >> 32);
    const uint64_t second = left_low * (right >> 32) + (first & UINT32_MAX);
    return (left >> 32) * (right >> 32) + (first >> 32) + (second >> 32);
#endif
}

static inline hm_word hm_word_product(hm_word left, hm_word right) {
    const uint64_t cross = left.low * right.high + left.high * right.low;
    return (hm_word){left.low * right.low, hm_high_product(left.low, right.low) + cross};
}

#endif
