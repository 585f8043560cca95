/* Between bench.c, which serves what the engines share, and labhe.c or multikey.c. */
#ifndef HUSHMETER_BENCH_H
#define HUSHMETER_BENCH_H

#include "hushmeter/internal/bytes.h"
#include "hushmeter/internal/reading.h"

#define ENTROPY_BYTES 32

/* Each comment gives the request's data, and then the reply's. Numbers are as wide as N. */
enum operation {
    END,
    SPIN,        /* u32 turns */
    USE_BLOB,    /* a provisioning blob, for all later requests */
    USE_MODULUS, /* N, in place of the blob's */
    ONLINE,      /* mask, i64 value: a */
    SUBTRACT,    /* two 128-bit integers: their difference */
    PREPARE,     /* i64 value: the i64 plaintext of the last lane */
    MASK,        /* seed, u64 slot: mask */
    DRAW,        /* entropy, plaintext: x */
    LADDER,      /* plaintext, x: ciphertext */
    OFFLINE,     /* seed, entropy, u32 slot: u32 longest slice, mask, and in `full` beta */
    EXP_MOD,     /* plaintext, x, y: ciphertext */
    MONTMUL,     /* x, factor: the product by Mbed TLS */
    MULTIPLY,    /* x, factor: the product */
    SQUARE,      /* x: the square */
    REDUCE,      /* x: x / R */
    SELECT,      /* u32 index: that entry of the table */
    USE_SEED,    /* From here on, multi-key. Seed, its key: boots a meter that approves all. */
    FRAME,       /* u8 kind, body */
    WORK         /* Runs the errands out: u32 longest slice, and the body that is sent next */
};

extern struct hm_blob blob;
extern const uint8_t *entropy; /* What replay_entropy() gives. */
extern uintptr_t returned;     /* By the function that was counted last. */

/* Adds a call's instructions to the reply, and returns them. */
#define COUNT(function, a, b, c, d)                                                                \
    count((void (*)(void))(function),                                                              \
          (uintptr_t[]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d)})

uint32_t count(void (*function)(void), uintptr_t registers[4]);
void answer(const void *data, size_t length);
void require(bool condition);
bool replay_entropy(void *context, uint8_t *out, size_t length);
void count_offline(struct hm_pool *pool, const uint8_t *seed);

/* For a new blob. */
void engine_init(void);
void engine_serve(uint32_t operation, const uint8_t *data, size_t length);

#endif
