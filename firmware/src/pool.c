#include "hushmeter/internal/pool.h"

#include <string.h>

#include "declassify.h"
#include "hushmeter/internal/bytes.h"

void hm_pool_init(struct hm_pool *pool, const struct hm_blob *blob, struct hm_ladder *ladder) {
    memset(pool, 0, sizeof *pool);
    pool->blob = blob;
    pool->ladder = ladder;
}

static uint32_t depth_in_slots(const struct hm_pool *pool) {
    uint32_t depth = (uint32_t)(HM_POOL_ENTRIES / hm_lane_count(pool->blob));
    return HM_MULTIKEY ? HM_MIN(depth, 2) : depth; /* A new key voids the pool, at a high price. */
}

static struct hm_pool_entry *entry_for(struct hm_pool *pool, uint32_t slot, size_t lane) {
    return &pool->entries[slot % depth_in_slots(pool) * hm_lane_count(pool->blob) + lane];
}

static bool holds(const struct hm_pool *pool, const struct hm_pool_entry *entry, uint32_t slot,
                  size_t lane) {
    return entry->claimed && entry->slot == slot &&
           entry->channel == hm_lane_channel(pool->blob, lane);
}

static uint32_t checksum(const struct hm_pool_entry *entry) {
    return hm_crc32(0, entry, offsetof(struct hm_pool_entry, checksum));
}

static void discard(struct hm_pool *pool, struct hm_pool_entry *entry) {
    if (entry == pool->unfinished) {
        hm_ladder_abort(pool->ladder);
        pool->unfinished = NULL;
    }
    hm_wipe(entry, sizeof *entry);
}

void hm_pool_clear(struct hm_pool *pool) {
    for (size_t i = 0; i < HM_POOL_ENTRIES; i++) {
        discard(pool, &pool->entries[i]);
    }
}

void hm_pool_aim(struct hm_pool *pool, uint32_t slot) {
    pool->first_slot = slot;
    for (size_t i = 0; i < HM_POOL_ENTRIES; i++) {
        struct hm_pool_entry *entry = &pool->entries[i];
        if (entry->claimed && entry->slot - slot >= depth_in_slots(pool)) {
            discard(pool, entry);
        }
    }
}

#if HM_LEAN

static enum hm_error encrypt_mask(struct hm_pool *pool, const struct hm_port *port,
                                  struct hm_pool_entry *entry) {
    (void)pool;
    (void)port;
    entry->claimed = true;
    entry->checksum = checksum(entry);
    return HM_ERR_AGAIN;
}

#else

static enum hm_error encrypt_mask(struct hm_pool *pool, const struct hm_port *port,
                                  struct hm_pool_entry *entry) {
    if (pool->unfinished == NULL) {
        enum hm_error error = hm_ladder_start(pool->ladder, port, (uint8_t *)&entry->mask);
        if (error != HM_OK) {
            discard(pool, entry);
            return error;
        }
        pool->unfinished = entry;
        /* The checksum starts now, so that it guards the mask while the ladder runs. */
        entry->claimed = true;
        entry->checksum = hm_crc32(0, entry, offsetof(struct hm_pool_entry, beta));
    }
    if (hm_ladder_run(pool->ladder, HM_LADDER_SLICE)) {
        struct hm_bytes beta = hm_ladder_result(pool->ladder);
        memcpy(entry->beta, beta.data, beta.length);
        entry->checksum = hm_crc32(entry->checksum, entry->beta, sizeof entry->beta);
        pool->unfinished = NULL;
    }
    return HM_ERR_AGAIN;
}

#endif

enum hm_error hm_pool_fill(struct hm_pool *pool, const struct hm_port *port,
                           const uint8_t seed[HM_SEED_BYTES]) {
    if (pool->unfinished != NULL) {
        return encrypt_mask(pool, port, pool->unfinished);
    }
    /* The slots must not wrap, or two of them could share an entry and evict each other forever. */
    uint32_t depth = HM_MIN(depth_in_slots(pool), UINT32_MAX - pool->first_slot);
    for (uint32_t slot = pool->first_slot; slot - pool->first_slot < depth; slot++) {
        for (size_t lane = 0; lane < hm_lane_count(pool->blob); lane++) {
            struct hm_pool_entry *entry = entry_for(pool, slot, lane);
            if (!holds(pool, entry, slot, lane)) {
                const struct hm_label label = {hm_lane_channel(pool->blob, lane), 0, slot};
                entry->slot = slot;
                entry->channel = label.channel;
                hm_mask(&entry->mask, seed, &label);
                return encrypt_mask(pool, port, entry);
            }
        }
    }
    return HM_OK;
}

const struct hm_pool_entry *hm_pool_get(struct hm_pool *pool, size_t lane) {
    struct hm_pool_entry *entry = entry_for(pool, pool->first_slot, lane);
    if (entry == pool->unfinished || !holds(pool, entry, pool->first_slot, lane)) {
        return NULL;
    }
    uint32_t damage = entry->checksum ^ checksum(entry);
    HM_DECLASSIFY(damage);
    if (damage != 0) {
        discard(pool, entry);
        return NULL;
    }
    return entry;
}
