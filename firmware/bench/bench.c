/*
 * Calls the library as a list of requests in memory says, and leaves a reply to each: the
 * instructions that the call took, and its result. bench/emulator.py is the other side.
 */
#include <string.h>

#include <bignum_core.h>

#include "hushmeter/internal/bytes.h"
#include "hushmeter/internal/reading.h"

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
    SELECT       /* u32 index: that entry of the table */
};

enum {
    ENTROPY_BYTES = 32,
    ALIGNMENT = 8
};

/* Both lists are runs of these, each padded to ALIGNMENT. */
struct message {
    uint32_t head; /* The operation of a request; the instructions of a reply. */
    uint32_t length;
    uint8_t data[];
};

extern const struct message bench_requests;
extern struct message bench_replies;

/*
 * Calls `function` with r0 to r3 from `registers`, and puts its r0 and r1 there. Returns the
 * instructions from the function's first to its return, both included.
 */
uint32_t bench_count(void (*function)(void), uintptr_t registers[4]);
void bench_spin(uint32_t turns);
void bench_main(void);
void *_sbrk(ptrdiff_t bytes);

static struct hm_blob blob;
static struct hm_ladder ladder;
static struct hm_pool pool;
static const uint8_t *entropy;
static struct message *reply;
static uintptr_t returned;

#define COUNT(function, a, b, c, d)                                                                \
    count((void (*)(void))(function),                                                              \
          (uintptr_t[]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d)})

static uint32_t count(void (*function)(void), uintptr_t registers[4]) {
    uint32_t instructions = bench_count(function, registers);
    returned = registers[0];
    reply->head += instructions;
    return instructions;
}

static void answer(const void *data, size_t length) {
    memcpy(reply->data + reply->length, data, length);
    reply->length += length;
}

/* The fault stops the image, and the missing reply shows where. */
static void require(bool condition) {
    if (!condition) {
        __builtin_trap();
    }
}

/* Only the baseline allocates. */
void *_sbrk(ptrdiff_t bytes) {
    static uint64_t heap[4096];
    static size_t used;
    void *start = (uint8_t *)heap + used;
    used += (size_t)bytes;
    require(used <= sizeof heap);
    return start;
}

static bool replay_entropy(void *context, uint8_t *out, size_t length) {
    (void)context;
    require(length <= ENTROPY_BYTES);
    memcpy(out, entropy, length);
    return true;
}

static const struct hm_port port = {.random = replay_entropy};

static size_t width(void) {
    return ladder.ring.limbs * sizeof(hm_limb);
}

static void count_online(const uint8_t *data) {
    struct hm_u128 a = {{0}};
    COUNT(hm_encrypt_online, &a, data, hm_load32(data + sizeof a), hm_load32(data + sizeof a + 4));
    answer(&a, sizeof a);
}

static void count_subtract(const uint8_t *data) {
    struct hm_u128 difference = {{0}};
    COUNT(hm_u128_subtract, &difference, data, data + sizeof difference, 0);
    answer(&difference, sizeof difference);
}

static void count_prepare(const uint8_t *data) {
    const struct hm_value values[HM_MAX_CHANNELS] = {{true, (int64_t)hm_load64(data)}};
    struct hm_reading reading = {.slot = 0};
    COUNT(hm_reading_prepare, &reading, &blob, 0, values);
    answer(&reading.lanes[hm_lane_count(&blob) - 1].scaled, sizeof(int64_t));
}

static void count_mask(const uint8_t *seed) {
    const struct hm_label label = {0, 0, hm_load64(seed + HM_SEED_BYTES)};
    struct hm_u128 mask = {{0}};
    COUNT(hm_mask, &mask, seed, &label, 0);
    answer(&mask, sizeof mask);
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

static void count_offline(const uint8_t *seed) {
    const struct hm_pool_entry *entry = NULL;
    uint32_t longest = 0;
    entropy = seed + HM_SEED_BYTES;
    hm_pool_init(&pool, &blob, &ladder);
    hm_pool_aim(&pool, hm_load32(entropy + ENTROPY_BYTES));
    while (entry == NULL) {
        uint32_t slice = COUNT(hm_pool_fill, &pool, &port, seed, 0);
        require(returned == (uintptr_t)HM_ERR_AGAIN);
        longest = HM_MAX(longest, slice);
        entry = hm_pool_get(&pool, 0);
    }
    answer(&longest, sizeof longest);
    answer(&entry->mask, sizeof entry->mask);
#if !HM_LEAN
    answer(entry->beta, width());
#endif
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
    require(mbedtls_mpi_write_binary_le(&numbers[0], reply->data, width()) == 0);
    reply->length = width();
    for (size_t i = 0; i < HM_COUNT(numbers); i++) {
        mbedtls_mpi_free(&numbers[i]);
    }
}

static void montmul(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor) {
    mbedtls_mpi_core_montmul(x, x, factor, ring->limbs, ring->modulus, ring->limbs, ring->inverse,
                             ring->scratch);
}

/* The scratch starts dirty, and a write past the part that a product may use is caught. */
static void count_in_ring(void (*function)(void), const uint8_t *x) {
    enum {
        DIRT = 0xA5
    };
    uint8_t *scratch = (uint8_t *)ladder.ring.scratch;
    size_t allowed = 2 * width() + sizeof(hm_limb);
    memset(scratch, DIRT, sizeof ladder.ring.scratch);
    memcpy(ladder.accumulator, x, width());
    COUNT(function, &ladder.ring, ladder.accumulator, x + width(), 0);
    require(hm_all_equal(scratch + allowed, sizeof ladder.ring.scratch - allowed, DIRT));
    answer(ladder.accumulator, width());
}

static void serve(const struct message *request) {
    const uint8_t *data = request->data;
    switch (request->head) {
    case SPIN:
        COUNT(bench_spin, hm_load32(data), 0, 0, 0);
        break;
    case USE_BLOB:
        require(hm_blob_parse(&blob, data, request->length) == HM_OK);
        hm_ladder_init(&ladder, &blob);
        break;
    case USE_MODULUS:
        hm_montgomery_init(&ladder.ring, (const void *)data, request->length / sizeof(hm_limb));
        break;
    case ONLINE:
        count_online(data);
        break;
    case SUBTRACT:
        count_subtract(data);
        break;
    case PREPARE:
        count_prepare(data);
        break;
    case MASK:
        count_mask(data);
        break;
    case DRAW:
        count_draw(data);
        break;
    case LADDER:
        count_ladder(data);
        break;
    case OFFLINE:
        count_offline(data);
        break;
    case EXP_MOD:
        count_exp_mod(data);
        break;
    case MONTMUL:
        count_in_ring((void (*)(void))montmul, data);
        break;
    case MULTIPLY:
        count_in_ring((void (*)(void))hm_montgomery_multiply, data);
        break;
    case SQUARE:
        count_in_ring((void (*)(void))hm_montgomery_square, data);
        break;
    case REDUCE:
        count_in_ring((void (*)(void))hm_montgomery_reduce, data);
        break;
    case SELECT:
        COUNT(hm_montgomery_select, &ladder.ring, ladder.factor, ladder.table, hm_load32(data));
        answer(ladder.factor, width());
        break;
    default:
        require(false);
    }
}

static uintptr_t end_of(const struct message *message) {
    return (uintptr_t)message->data + hm_round_up(message->length, ALIGNMENT);
}

/* The first message among the replies tells how many follow, and their length in all. */
void bench_main(void) {
    for (const struct message *request = &bench_requests; request->head != END;
         request = (const struct message *)end_of(request)) {
        reply = (struct message *)end_of(&bench_replies);
        serve(request);
        bench_replies.length = end_of(reply) - (uintptr_t)bench_replies.data;
        bench_replies.head++;
    }
}
