#include "hushmeter/internal/ladder.h"

#include <string.h>

#include "hushmeter/internal/bytes.h"
#include "hushmeter/internal/shake.h"

/*
 * For each 4-bit window of m, from the top: four squarings, then a product with y^window. The 128
 * squarings that shift y's exponent into place also raise x to 2^128. A last step leaves
 * Montgomery form.
 */
enum {
    WINDOW_BITS = 4,
    WINDOWS = 8 * HM_PLAINTEXT_BYTES / WINDOW_BITS,
    STEPS_PER_WINDOW = WINDOW_BITS + 1,
    STEPS = WINDOWS * STEPS_PER_WINDOW + 1,
    ENTROPY_BYTES = 32,
    MAX_DRAWS = 128 /* Each succeeds at least half of the time. */
};

void hm_ladder_init(struct hm_ladder *ladder, const struct hm_blob *blob) {
    memset(ladder, 0, sizeof *ladder);
    hm_montgomery_init(&ladder->ring, blob->modulus, blob->modulus_bytes / sizeof(hm_limb));
    ladder->table = blob->table;
}

static void wipe_workspace(struct hm_ladder *ladder) {
    hm_wipe(ladder->plaintext, sizeof ladder->plaintext);
    hm_wipe(ladder->factor, sizeof ladder->factor);
    hm_wipe(ladder->ring.scratch, sizeof ladder->ring.scratch);
}

void hm_ladder_abort(struct hm_ladder *ladder) {
    wipe_workspace(ladder);
    hm_wipe(ladder->accumulator, sizeof ladder->accumulator);
    ladder->steps_left = 0;
}

/* Ones from the highest set bit of `byte` down. */
static uint8_t ones_up_to(uint8_t byte) {
    byte |= byte >> 1;
    byte |= byte >> 2;
    return byte | byte >> 4;
}

/*
 * Rejection sampling makes the number uniform below N, so it can stand for x * R as it is. It is
 * expanded from fresh entropy and the plaintext: two plaintexts under one x would give away their
 * difference, and this way even a generator that repeats after a reset cannot bring that about.
 */
static bool draw_x(struct hm_ladder *ladder, const uint8_t entropy[ENTROPY_BYTES]) {
    size_t width = ladder->ring.limbs * sizeof(hm_limb);
    uint8_t top_bits = ones_up_to(((const uint8_t *)ladder->ring.modulus)[width - 1]);
    uint8_t *x = (uint8_t *)ladder->accumulator;

    for (uint8_t draw = 0; draw < MAX_DRAWS; draw++) {
        const struct hm_bytes parts[] = {{entropy, ENTROPY_BYTES},
                                         HM_TEXT("hushmeter/x/v1"),
                                         {ladder->plaintext, HM_PLAINTEXT_BYTES},
                                         {&draw, 1}};
        hm_shake128(x, width, parts, HM_COUNT(parts));
        x[width - 1] &= top_bits;
        if (hm_montgomery_contains(&ladder->ring, ladder->accumulator)) {
            return true;
        }
    }
    return false;
}

enum hm_error hm_ladder_start(struct hm_ladder *ladder, const struct hm_port *port,
                              const uint8_t plaintext[HM_PLAINTEXT_BYTES]) {
    uint8_t entropy[ENTROPY_BYTES];
    memcpy(ladder->plaintext, plaintext, HM_PLAINTEXT_BYTES);
    bool drawn = port->random(port->context, entropy, sizeof entropy) && draw_x(ladder, entropy);
    hm_wipe(entropy, sizeof entropy);
    if (!drawn) {
        hm_ladder_abort(ladder);
        return HM_ERR_RANDOM;
    }
    ladder->steps_left = STEPS;
    return HM_OK;
}

static void step(struct hm_ladder *ladder) {
    unsigned later_steps = --ladder->steps_left;
    if (later_steps == 0) {
        hm_montgomery_reduce(&ladder->ring, ladder->accumulator);
        wipe_workspace(ladder);
    } else if (later_steps % STEPS_PER_WINDOW == 1) {
        unsigned bit = later_steps / STEPS_PER_WINDOW * WINDOW_BITS;
        unsigned window = (unsigned)(ladder->plaintext[bit / 8] >> bit % 8) % HM_TABLE_ENTRIES;
        hm_montgomery_select(&ladder->ring, ladder->factor, ladder->table, window);
        hm_montgomery_multiply(&ladder->ring, ladder->accumulator, ladder->factor);
    } else {
        hm_montgomery_square(&ladder->ring, ladder->accumulator);
    }
}

bool hm_ladder_run(struct hm_ladder *ladder, unsigned products) {
    for (; products > 0 && ladder->steps_left > 0; products--) {
        step(ladder);
    }
    return ladder->steps_left == 0;
}

struct hm_bytes hm_ladder_result(const struct hm_ladder *ladder) {
    return (struct hm_bytes){(const uint8_t *)ladder->accumulator,
                             ladder->ring.limbs * sizeof(hm_limb)};
}
