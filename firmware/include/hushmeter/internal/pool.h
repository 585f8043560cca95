/* Offline ciphertexts for the next few slots. They live in RAM, so no reset can reuse one. */
#ifndef HUSHMETER_INTERNAL_POOL_H
#define HUSHMETER_INTERNAL_POOL_H

#include "hushmeter/internal/ladder.h"
#include "hushmeter/internal/pad.h"

/* A lane is a channel that is sent: the measured ones, then in `lean` the products. */
#define HM_MAX_LANES (HM_MAX_CHANNELS + HM_LEAN * HM_MAX_PRODUCTS)

static inline size_t hm_lane_count(const struct hm_blob *blob) {
    return blob->channel_count + (HM_LEAN ? blob->product_count : 0);
}

static inline uint16_t hm_lane_channel(const struct hm_blob *blob, size_t lane) {
    return lane < blob->channel_count ? blob->channels[lane].number
                                      : blob->products[lane - blob->channel_count].number;
}

struct hm_pool_entry {
    uint32_t slot;
    uint16_t channel;
    uint16_t claimed; /* The entry is complete, unless it is the unfinished one. */
    struct hm_u128 mask;
#if HM_MULTIKEY
    uint8_t beta[3 * HM_MAX_WIDTH]; /* A, B, and the key that they are under. */
#elif !HM_LEAN
    uint8_t beta[HM_MAX_MODULUS_BYTES];
#endif
    uint32_t checksum; /* Of all the above. */
};

struct hm_pool {
    const struct hm_blob *blob;
    struct hm_ladder *ladder;
    uint32_t first_slot;
    struct hm_pool_entry *unfinished; /* The entry that the ladder is working for, or NULL. */
    struct hm_pool_entry entries[HM_POOL_ENTRIES];
};

void hm_pool_init(struct hm_pool *pool, const struct hm_blob *blob, struct hm_ladder *ladder);

/* Keeps entries for `slot` and those just after it, and wipes all others. */
void hm_pool_aim(struct hm_pool *pool, uint32_t slot);

/* Does one slice of work, earliest slot first. HM_ERR_AGAIN if it did, HM_OK if the pool is full.
 */
enum hm_error hm_pool_fill(struct hm_pool *pool, const struct hm_port *port,
                           const uint8_t seed[HM_SEED_BYTES]);

/* A lane's entry for the slot aimed at, or NULL. A damaged entry is wiped, to be made again. */
const struct hm_pool_entry *hm_pool_get(struct hm_pool *pool, size_t lane);

/* Wipes every entry, and frees the ladder. */
void hm_pool_clear(struct hm_pool *pool);

#endif
