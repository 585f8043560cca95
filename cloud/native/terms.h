/* A run of (base, exponent) pairs in the caller's buffers, which need not be aligned. */
#ifndef HM_TERMS_H
#define HM_TERMS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HM_EXPONENT_BITS 128
#define HM_EXPONENT_BYTES 16

typedef struct {
    const unsigned char *bases;
    const unsigned char *exponents;
    size_t width; /* bytes in a base */
    size_t count;
} hm_terms;

static inline hm_terms hm_terms_slice(const hm_terms *terms, size_t first, size_t end) {
    return (hm_terms){terms->bases + first * terms->width,
                      terms->exponents + first * HM_EXPONENT_BYTES, terms->width, end - first};
}

static inline const unsigned char *hm_base(const hm_terms *terms, size_t index) {
    return terms->bases + index * terms->width;
}

/* Bits `low` to `low + bits - 1` of an exponent, for bits <= 32 and low + bits <= 128. */
static inline uint32_t hm_digit(const hm_terms *terms, size_t index, unsigned low, unsigned bits) {
    uint64_t halves[2];
    memcpy(halves, terms->exponents + index * HM_EXPONENT_BYTES, sizeof halves);
    uint64_t shifted = halves[low / 64] >> (low % 64);
    if (low > 0 && low < 64) {
        shifted |= halves[1] << (64 - low);
    }
    return (uint32_t)(shifted & ((UINT64_C(1) << bits) - 1));
}

#endif
