/* What is derived from a seed: its id, its pads and their masks. */
#ifndef HUSHMETER_INTERNAL_PAD_H
#define HUSHMETER_INTERNAL_PAD_H

#include "hushmeter/blob.h"
#include "hushmeter/internal/online.h"

#define HM_SEED_BYTES 32

/* A label, less the seed that it belongs to. */
struct hm_label {
    uint16_t channel;
    uint16_t revision;
    uint64_t slot;
};

void hm_seed_id(uint8_t id[HM_ID_BYTES], const uint8_t seed[HM_SEED_BYTES]);

void hm_pad(struct hm_u128 *pad, const uint8_t seed[HM_SEED_BYTES], const struct hm_label *label);

/* pad(slot) - pad(slot + 1). */
void hm_mask(struct hm_u128 *mask, const uint8_t seed[HM_SEED_BYTES], const struct hm_label *label);

#endif
