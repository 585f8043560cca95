/*
 * Calls the library as a list of requests in memory says, and leaves a reply to each: the
 * instructions that the call took, and its result. bench/emulator.py is the other side.
 */
#include <string.h>

#include <bignum_core.h>

#include "bench.h"

enum {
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

static struct message *reply;
static struct hm_montgomery ring;
static hm_limb number[HM_MAX_LIMBS];

struct hm_blob blob;
const uint8_t *entropy;
uintptr_t returned;

uint32_t count(void (*function)(void), uintptr_t registers[4]) {
    uint32_t instructions = bench_count(function, registers);
    returned = registers[0];
    reply->head += instructions;
    return instructions;
}

void answer(const void *data, size_t length) {
    memcpy(reply->data + reply->length, data, length);
    reply->length += length;
}

/* The fault stops the image, and the missing reply shows where. */
void require(bool condition) {
    if (!condition) {
        __builtin_trap();
    }
}

bool replay_entropy(void *context, uint8_t *out, size_t length) {
    (void)context;
    require(length <= ENTROPY_BYTES);
    memcpy(out, entropy, length);
    return true;
}

static size_t width(void) {
    return ring.limbs * sizeof(hm_limb);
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

void count_offline(struct hm_pool *pool, const uint8_t *seed) {
    static const struct hm_port port = {.random = replay_entropy};
    const struct hm_pool_entry *entry = NULL;
    uint32_t longest = 0;
    entropy = seed + HM_SEED_BYTES;
    hm_pool_clear(pool);
    hm_pool_aim(pool, hm_load32(entropy + ENTROPY_BYTES));
    while (entry == NULL) {
        uint32_t slice = COUNT(hm_pool_fill, pool, &port, seed, 0);
        require(returned == (uintptr_t)HM_ERR_AGAIN);
        longest = HM_MAX(longest, slice);
        entry = hm_pool_get(pool, 0);
    }
    answer(&longest, sizeof longest);
    answer(&entry->mask, sizeof entry->mask);
#if !HM_LEAN
    answer(entry->beta, (1 + HM_MULTIKEY) * blob.modulus_bytes);
#endif
}

static void montmul(struct hm_montgomery *in, hm_limb *x, const hm_limb *factor) {
    mbedtls_mpi_core_montmul(x, x, factor, in->limbs, in->modulus, in->limbs, in->inverse,
                             in->scratch);
}

/* The scratch starts dirty, and a write past the part that a product may use is caught. */
static void count_in_ring(void (*function)(void), const uint8_t *x) {
    enum {
        DIRT = 0xA5
    };
    uint8_t *scratch = (uint8_t *)ring.scratch;
    size_t allowed = 2 * width() + sizeof(hm_limb);
    memset(scratch, DIRT, sizeof ring.scratch);
    memcpy(number, x, width());
    COUNT(function, &ring, number, x + width(), 0);
    require(hm_all_equal(scratch + allowed, sizeof ring.scratch - allowed, DIRT));
    answer(number, width());
}

static void serve(const struct message *request) {
    const uint8_t *data = request->data;
    switch (request->head) {
    case SPIN:
        COUNT(bench_spin, hm_load32(data), 0, 0, 0);
        break;
    case USE_BLOB:
        require(hm_blob_parse(&blob, data, request->length) == HM_OK);
        hm_montgomery_init(&ring, HM_MULTIKEY ? blob.table : blob.modulus,
                           blob.modulus_bytes / sizeof(hm_limb));
        engine_init();
        break;
    case USE_MODULUS:
        hm_montgomery_init(&ring, (const void *)data, request->length / sizeof(hm_limb));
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
        COUNT(hm_montgomery_select, &ring, number, blob.table, hm_load32(data));
        answer(number, width());
        break;
    default:
        engine_serve(request->head, data, request->length);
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
