/* Random bytes: the board's generator, health-tested, feeding Mbed TLS's CTR_DRBG. */
#ifndef RANDOM_H
#define RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mbedtls/ctr_drbg.h>

struct random_source {
    mbedtls_ctr_drbg_context drbg;
    bool seeded;
};

/* `source` starts as zeros. Every call takes in fresh entropy first, or fails. */
bool random_fill(struct random_source *source, uint8_t *out, size_t length);

#endif
