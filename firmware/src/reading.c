#include "hushmeter/internal/reading.h"

#include <string.h>

#include "declassify.h"

enum {
    KIND = HM_MULTIKEY ? HM_KIND_KEYED_READING
    : HM_LEAN          ? HM_KIND_LEAN_READING
                       : HM_KIND_FULL_READING
};

/* By the signs of differences, since compilers branch in the middle of a 64-bit comparison. */
static bool in_range(int64_t value, const struct hm_channel *channel) {
    uint64_t above_minimum = (uint64_t)value - (uint64_t)(int64_t)channel->minimum;
    uint64_t below_maximum = (uint64_t)(int64_t)channel->maximum - (uint64_t)value;
    bool inside = (above_minimum | below_maximum) >> 63 == 0;
    HM_DECLASSIFY(inside); /* A gap shows in the frame's length. */
    return inside;
}

void hm_reading_prepare(struct hm_reading *reading, const struct hm_blob *blob, uint32_t slot,
                        const struct hm_value *values) {
    memset(reading, 0, sizeof *reading);
    reading->slot = slot;
    for (size_t i = 0; i < blob->channel_count; i++) {
        if (values[i].present && in_range(values[i].scaled, &blob->channels[i])) {
            reading->lanes[i] = values[i];
        }
    }
    for (size_t lane = blob->channel_count; lane < hm_lane_count(blob); lane++) {
        const struct hm_product *product = &blob->products[lane - blob->channel_count];
        const struct hm_value *left = &reading->lanes[product->left];
        const struct hm_value *right = &reading->lanes[product->right];
        reading->lanes[lane].present = left->present && right->present;
        reading->lanes[lane].scaled = hm_multiply((int32_t)left->scaled, (int32_t)right->scaled);
    }
}

/* A reading's body as pieces, so that each beta goes from the pool to the flash without a copy. */
struct body {
    uint8_t subject[HM_SUBJECT_BYTES];
    struct hm_u128 a[HM_MAX_LANES];
    const struct hm_pool_entry *offline[HM_MAX_LANES];
    struct hm_bytes parts[1 + HM_MULTIKEY + (HM_LEAN ? 2 : 3) * HM_MAX_LANES];
    size_t part_count;
};

static void add_part(struct body *body, const void *data, size_t length) {
    body->parts[body->part_count++] = (struct hm_bytes){data, length};
}

/* False if the pool lacks an entry. The a values are left for later. */
static bool lay_out(struct body *body, const struct hm_reading *reading, struct hm_pool *pool) {
    add_part(body, body->subject, sizeof body->subject);
    for (size_t lane = 0; lane < hm_lane_count(pool->blob); lane++) {
        if (!reading->lanes[lane].present) {
            continue;
        }
        const struct hm_pool_entry *entry = hm_pool_get(pool, lane);
        if (entry == NULL) {
            return false;
        }
        body->offline[lane] = entry;
#if !HM_LEAN
        size_t beta_bytes = (1 + HM_MULTIKEY) * pool->blob->modulus_bytes;
#endif
#if HM_MULTIKEY
        if (body->part_count == 1) { /* The key, which all of the pool is under. */
            add_part(body, entry->beta + beta_bytes, pool->blob->modulus_bytes);
        }
#endif
        add_part(body, &entry->channel, sizeof entry->channel);
        add_part(body, &body->a[lane], sizeof body->a[lane]);
#if !HM_LEAN
        add_part(body, entry->beta, beta_bytes);
#endif
    }
    return true;
}

enum hm_error hm_reading_journal(const struct hm_reading *reading, struct hm_seed *seed,
                                 struct hm_pool *pool, struct hm_journal *journal) {
    struct body body = {.part_count = 0};
    hm_pool_aim(pool, reading->slot);
    if (!lay_out(&body, reading, pool)) {
        return HM_ERR_AGAIN;
    }
    enum hm_error error = HM_OK;
    if (body.part_count > 1) {
        error = hm_journal_reserve(journal, hm_total_length(body.parts, body.part_count));
        if (error != HM_OK) {
            return error;
        }
        /* The labels are spent from here on: a write that reports failure may yet be readable. */
        hm_seed_set_mark(seed, reading->slot + 1);
        memcpy(body.subject + HM_READING_SEED_ID, seed->id, HM_ID_BYTES);
        hm_store32(body.subject + HM_READING_SLOT, reading->slot);
        for (size_t lane = 0; lane < HM_MAX_LANES; lane++) {
            if (body.offline[lane] != NULL) {
                hm_encrypt_online(&body.a[lane], &body.offline[lane]->mask,
                                  reading->lanes[lane].scaled);
            }
        }
        error = hm_journal_append(journal, KIND, body.parts, body.part_count);
    }
    hm_pool_aim(pool, reading->slot + 1);
    return error;
}
