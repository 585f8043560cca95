/* Little-endian fields at any alignment, wiping, and the checksum. */
#ifndef HUSHMETER_INTERNAL_BYTES_H
#define HUSHMETER_INTERNAL_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hushmeter/blob.h"

#define HM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HM_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint16_t hm_load16(const uint8_t *in) {
    return (uint16_t)(in[0] | (unsigned)in[1] << 8);
}

static inline uint32_t hm_load32(const uint8_t *in) {
    return hm_load16(in) | (uint32_t)hm_load16(in + 2) << 16;
}

static inline uint64_t hm_load64(const uint8_t *in) {
    return hm_load32(in) | (uint64_t)hm_load32(in + 4) << 32;
}

static inline void hm_store16(uint8_t *out, uint16_t value) {
    out[0] = (uint8_t)value;
    out[1] = (uint8_t)(value >> 8);
}

static inline void hm_store32(uint8_t *out, uint32_t value) {
    hm_store16(out, (uint16_t)value);
    hm_store16(out + 2, (uint16_t)(value >> 16));
}

static inline void hm_store64(uint8_t *out, uint64_t value) {
    hm_store32(out, (uint32_t)value);
    hm_store32(out + 4, (uint32_t)(value >> 32));
}

static inline uint32_t hm_round_up(uint32_t value, uint32_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

static inline size_t hm_total_length(const struct hm_bytes *parts, size_t part_count) {
    size_t length = 0;
    for (size_t i = 0; i < part_count; i++) {
        length += parts[i].length;
    }
    return length;
}

/* For public bytes only: it stops at the first difference. */
bool hm_all_equal(const uint8_t *bytes, size_t length, uint8_t value);

/* Two lower-case digits for each byte, with no terminator and no table. */
static inline void hm_hex(char *out, const uint8_t *bytes, size_t length) {
    for (size_t i = 0; i < 2 * length; i++) {
        unsigned digit = (unsigned)bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 0x0Fu;
        out[i] = (char)('0' + digit + ((9 - digit) >> 8 & ('a' - '9' - 1)));
    }
}

/* A memset to zero that the compiler cannot remove. */
void hm_wipe(void *secret, size_t length);

/* zlib's CRC-32, in constant time. Start from 0, or from the CRC of the bytes before. */
uint32_t hm_crc32(uint32_t crc, const void *data, size_t length);

#endif
