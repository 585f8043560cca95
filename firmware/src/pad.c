#include "hushmeter/internal/pad.h"

#include "hushmeter/internal/bytes.h"
#include "hushmeter/internal/shake.h"

enum {
    PADS_PER_BLOCK = 8
};

void hm_seed_id(uint8_t id[HM_ID_BYTES], const uint8_t seed[HM_SEED_BYTES]) {
    const struct hm_bytes parts[] = {{seed, HM_SEED_BYTES}, HM_TEXT("hushmeter/seed-id/v1")};
    hm_shake128(id, HM_ID_BYTES, parts, HM_COUNT(parts));
}

static void derive_block(struct hm_u128 pads[PADS_PER_BLOCK], const uint8_t seed[HM_SEED_BYTES],
                         const struct hm_label *label, uint64_t block) {
    uint8_t position[12];
    hm_store16(position, label->channel);
    hm_store16(position + 2, label->revision);
    hm_store64(position + 4, block);
    const struct hm_bytes parts[] = {
        {seed, HM_SEED_BYTES}, HM_TEXT("hushmeter/pad/v1"), {position, sizeof position}};
    hm_shake128((uint8_t *)pads, PADS_PER_BLOCK * sizeof *pads, parts, HM_COUNT(parts));
}

void hm_pad(struct hm_u128 *pad, const uint8_t seed[HM_SEED_BYTES], const struct hm_label *label) {
    struct hm_u128 pads[PADS_PER_BLOCK];
    derive_block(pads, seed, label, label->slot / PADS_PER_BLOCK);
    *pad = pads[label->slot % PADS_PER_BLOCK];
    hm_wipe(pads, sizeof pads);
}

void hm_mask(struct hm_u128 *mask, const uint8_t seed[HM_SEED_BYTES],
             const struct hm_label *label) {
    struct hm_u128 pads[PADS_PER_BLOCK];
    uint64_t block = label->slot / PADS_PER_BLOCK;
    size_t index = (size_t)(label->slot % PADS_PER_BLOCK);
    size_t next = (index + 1) % PADS_PER_BLOCK;

    derive_block(pads, seed, label, block);
    *mask = pads[index];
    if (next == 0) {
        derive_block(pads, seed, label, block + 1);
    }
    hm_u128_subtract(mask, mask, &pads[next]);
    hm_wipe(pads, sizeof pads);
}
