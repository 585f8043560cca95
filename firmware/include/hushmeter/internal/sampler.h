/* Turns the levels of cumulative registers, whenever they come, into energy per slot. */
#ifndef HUSHMETER_INTERNAL_SAMPLER_H
#define HUSHMETER_INTERNAL_SAMPLER_H

#include "hushmeter/blob.h"
#include "hushmeter/internal/energy_register.h"

#define HM_SAMPLER_LONGEST_INTERVAL_S 86400u
#define HM_SLOTS_COUNT_MASK 0x3FFFFFFFu

/* Consecutive slots with the same values. The arrays follow the blob's channels. */
struct hm_slots {
    uint32_t first;
    uint32_t scaled[HM_DIRECTIONS]; /* UINT32_MAX, outside every range, stands for any more. */
    unsigned count : 30;
    unsigned present : HM_DIRECTIONS; /* A bit for each channel; the others are gaps. */
};

/* Gets each slot once, and in order unless the clock leaps back. */
typedef void hm_slots_handler(void *context, const struct hm_slots *slots);

struct hm_sampler_channel {
    struct hm_register reg;
    uint64_t opening; /* The register at the last boundary that this channel has passed. */
    uint32_t scaled;  /* Of the slot that ended there, while it waits for the other channel. */
    uint8_t opening_state;
    bool has_value;
    bool passed; /* The awaited boundary. */
};

/* Slots that were handed over before the clock leapt. */
struct hm_stretch {
    uint32_t first;
    uint32_t end;
};

struct hm_sampler {
    struct hm_sampler_channel channels[HM_DIRECTIONS];
    uint64_t latest_ms;           /* The furthest that the clock has been since it last jumped. */
    struct hm_stretch earlier[2]; /* Enough for a leap and the leap back. Newest first. */
    const struct hm_blob *blob;
    hm_slots_handler *on_slots;
    void *context;
    uint32_t first_slot;
    uint32_t boundary; /* The awaited one, by the slot that starts there. */
    bool running;
    bool heard_in_window;
};

/* The blob's channels must be directions, with at most HM_ENERGY_DECIMALS decimals. */
void hm_sampler_init(struct hm_sampler *sampler, const struct hm_blob *blob,
                     hm_slots_handler *on_slots, void *context);

/* Tells the time, and returns in how many milliseconds it must be told again. */
uint32_t hm_sampler_tick(struct hm_sampler *sampler, uint64_t utc_ms);

/* What the registers show now. Sampling begins with the first such call. */
void hm_sampler_observe(struct hm_sampler *sampler, const struct hm_level levels[HM_DIRECTIONS],
                        uint64_t utc_ms);

/* Whether a boundary has come that has no register yet. */
bool hm_sampler_wants_levels(const struct hm_sampler *sampler, uint64_t utc_ms);

/* Whether the clock has been set back so far that `slot` is now to be sampled anew. */
bool hm_sampler_is_before(const struct hm_sampler *sampler, uint32_t slot);

#endif
