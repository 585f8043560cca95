#include "random.h"

#include "board.h"

enum {
    STUCK_RUN = 8
};

/*
 * A stuck generator repeats a byte or a 32-bit word. Either shows as a run of bytes that equal
 * those four places back. Only the verdict is branched on.
 */
static bool looks_stuck(const uint8_t *bytes, size_t length) {
    uint32_t run = 0;
    uint32_t stuck = 0;
    for (size_t i = 4; i < length; i++) {
        uint32_t same = ((uint32_t)(bytes[i] ^ bytes[i - 4]) - 1) >> 31;
        run = (run + 1) & (0 - same);
        stuck |= (STUCK_RUN - 1 - run) >> 31;
    }
    return stuck != 0;
}

static int gather(void *context, unsigned char *out, size_t length) {
    (void)context;
    bool healthy = board_entropy(out, length) && !looks_stuck(out, length);
    return healthy ? 0 : MBEDTLS_ERR_CTR_DRBG_ENTROPY_SOURCE_FAILED;
}

static bool seed(struct random_source *source) {
    mbedtls_ctr_drbg_init(&source->drbg);
    mbedtls_ctr_drbg_set_prediction_resistance(&source->drbg, MBEDTLS_CTR_DRBG_PR_ON);
    return mbedtls_ctr_drbg_seed(&source->drbg, gather, NULL, NULL, 0) == 0;
}

bool random_fill(struct random_source *source, uint8_t *out, size_t length) {
    source->seeded = source->seeded || seed(source);
    return source->seeded && mbedtls_ctr_drbg_random(&source->drbg, out, length) == 0;
}
