/* The requests that only the labhe images serve. */
#include <string.h>

#include "bench.h"

void *_sbrk(ptrdiff_t bytes);

static struct hm_ladder ladder;
static struct hm_pool pool;
static const struct hm_port port = {.random = replay_entropy};

/* Only the baseline allocates. */
void *_sbrk(ptrdiff_t bytes) {
    static uint64_t heap[4096];
    static size_t used;
    void *start = (uint8_t *)heap + used;
    used += (size_t)bytes;
    require(used <= sizeof heap);
    return start;
}

static size_t width(void) {
    return blob.modulus_bytes;
}

static void count_draw(const uint8_t *data) {
    entropy = data;
    COUNT(hm_ladder_start, &ladder, &port, data + ENTROPY_BYTES, 0);
    require(returned == HM_OK);
    answer(ladder.accumulator, width());
}

static void count_ladder(const uint8_t *plaintext) {
    const uint8_t *x = plaintext + HM_PLAINTEXT_BYTES;
    entropy = x;
    require(hm_ladder_start(&ladder, &port, plaintext) == HM_OK);
    memcpy(ladder.accumulator, x, width());
    COUNT(hm_ladder_run, &ladder, ladder.steps_left, 0, 0);
    answer(ladder.accumulator, width());
}

/* Leaves y^m x^(2^128) in x. Both powers share the R^2 mod N that the first one computes. */
static void encrypt_by_exp_mod(mbedtls_mpi *x, mbedtls_mpi *y, const mbedtls_mpi *m,
                               const mbedtls_mpi *n) {
    mbedtls_mpi shift, r_squared;
    mbedtls_mpi_init(&shift);
    mbedtls_mpi_init(&r_squared);
    require(mbedtls_mpi_set_bit(&shift, 8 * HM_PLAINTEXT_BYTES, 1) == 0 &&
            mbedtls_mpi_exp_mod(x, x, &shift, n, &r_squared) == 0 &&
            mbedtls_mpi_exp_mod(y, y, m, n, &r_squared) == 0 && mbedtls_mpi_mul_mpi(x, x, y) == 0 &&
            mbedtls_mpi_mod_mpi(x, x, n) == 0);
    mbedtls_mpi_free(&shift);
    mbedtls_mpi_free(&r_squared);
}

static void count_exp_mod(const uint8_t *plaintext) {
    const uint8_t *x = plaintext + HM_PLAINTEXT_BYTES;
    const struct hm_bytes inputs[] = {{x, width()},
                                      {x + width(), width()},
                                      {plaintext, HM_PLAINTEXT_BYTES},
                                      {(const uint8_t *)ladder.ring.modulus, width()}};
    mbedtls_mpi numbers[HM_COUNT(inputs)];
    for (size_t i = 0; i < HM_COUNT(numbers); i++) {
        mbedtls_mpi_init(&numbers[i]);
        require(mbedtls_mpi_read_binary_le(&numbers[i], inputs[i].data, inputs[i].length) == 0);
    }
    COUNT(encrypt_by_exp_mod, &numbers[0], &numbers[1], &numbers[2], &numbers[3]);
    require(mbedtls_mpi_write_binary_le(&numbers[0], (uint8_t *)ladder.factor, width()) == 0);
    answer(ladder.factor, width());
    for (size_t i = 0; i < HM_COUNT(numbers); i++) {
        mbedtls_mpi_free(&numbers[i]);
    }
}

void engine_init(void) {
    hm_ladder_init(&ladder, &blob);
    hm_pool_init(&pool, &blob, &ladder);
}

void engine_serve(uint32_t operation, const uint8_t *data, size_t length) {
    (void)length;
    switch (operation) {
    case DRAW:
        count_draw(data);
        break;
    case LADDER:
        count_ladder(data);
        break;
    case OFFLINE:
        count_offline(&pool, data);
        break;
    case EXP_MOD:
        count_exp_mod(data);
        break;
    default:
        require(false);
    }
}
