#include "hushmeter/internal/bytes.h"

#include <mbedtls/platform_util.h>

bool hm_all_equal(const uint8_t *bytes, size_t length, uint8_t value) {
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != value) {
            return false;
        }
    }
    return true;
}

void hm_wipe(void *secret, size_t length) {
    mbedtls_platform_zeroize(secret, length);
}

/* Seeds and masks pass through here, so there is no table. */
uint32_t hm_crc32(uint32_t crc, const void *data, size_t length) {
    const uint8_t *bytes = data;
    crc = ~crc;
    for (size_t i = 0; i < length; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ (0xEDB88320u & (0u - (crc & 1u)));
        }
    }
    return ~crc;
}
