#include "methods.h"

#include <stdlib.h>

#include "chain.h"

bool hm_bos_coster(hm_product *out, const hm_terms *terms, bool convert,
                   const hm_modulus *modulus) {
    const size_t limbs = (size_t)modulus->limbs;
    hm_chain chain;
    mp_limb_t *slots = malloc(terms->count * modulus->bytes);
    const bool allocated = hm_chain_init(&chain, terms) && slots != NULL;
    if (allocated) {
        for (size_t term = 0; term < terms->count; term++) {
            hm_load_base(slots + term * limbs, terms, term, convert, modulus);
        }
        for (hm_step step; hm_chain_next(&chain, &step);) {
            if (step.into == chain.result) {
                hm_product_times(out, slots + step.by * limbs, modulus);
            } else {
                mp_limb_t *into = slots + step.into * limbs;
                hm_multiply(into, into, slots + step.by * limbs, modulus);
            }
        }
    }
    free(slots);
    free(chain.heap);
    return allocated;
}

static uint64_t *slot_of(uint64_t *slots, size_t lane, size_t slot, const hm_lane_modulus *lanes) {
    return slots + (slot * HM_LANES + lane) * hm_lane_words(lanes);
}

/* Fills slots 0 to `last` of each lane: its bases, and then ones. */
static void fill_slots(uint64_t *slots, size_t last, const hm_terms terms[HM_LANES],
                       const hm_lane_modulus *lanes) {
    for (size_t slot = 0; slot <= last; slot++) {
        const void *numbers[HM_LANES];
        uint64_t *words[HM_LANES];
        for (size_t lane = 0; lane < HM_LANES; lane++) {
            numbers[lane] =
                slot < terms[lane].count ? (const void *)hm_base(&terms[lane], slot) : lanes->one;
            words[lane] = slot_of(slots, lane, slot, lanes);
        }
        hm_lanes value;
        hm_lanes_load(value, numbers, lanes);
        hm_lanes_park(words, value, lanes);
    }
}

/* A lane whose chain has ended multiplies slot 0, which it no longer needs. */
static void follow_chains(hm_chain chains[HM_LANES], uint64_t *slots,
                          const hm_lane_modulus *lanes) {
    for (;;) {
        uint64_t *into[HM_LANES];
        const uint64_t *by[HM_LANES];
        bool busy = false;
        for (size_t lane = 0; lane < HM_LANES; lane++) {
            hm_step step = {0, 0};
            busy |= hm_chain_next(&chains[lane], &step);
            into[lane] = slot_of(slots, lane, step.into, lanes);
            by[lane] = slot_of(slots, lane, step.by, lanes);
        }
        if (!busy) {
            return;
        }
        hm_lanes left, right;
        hm_lanes_fetch(left, (const uint64_t *const *)into, lanes);
        hm_lanes_fetch(right, by, lanes);
        hm_lanes_multiply(left, left, right, lanes);
        hm_lanes_park(into, left, lanes);
    }
}

bool hm_bos_coster_in_lanes(hm_product out[HM_LANES], const hm_terms terms[HM_LANES],
                            const hm_modulus *modulus) {
    hm_lane_modulus lanes;
    hm_lane_modulus_init(&lanes, modulus);
    hm_chain chains[HM_LANES];
    size_t longest = 0;
    bool allocated = true;
    for (size_t lane = 0; lane < HM_LANES; lane++) {
        allocated &= hm_chain_init(&chains[lane], &terms[lane]);
        longest = terms[lane].count > longest ? terms[lane].count : longest;
    }
    uint64_t *slots = malloc((longest + 1) * HM_LANES * hm_lane_words(&lanes) * sizeof *slots);
    allocated &= slots != NULL;
    if (allocated) {
        const uint64_t *results[HM_LANES];
        for (size_t lane = 0; lane < HM_LANES; lane++) {
            results[lane] = slot_of(slots, lane, chains[lane].result, &lanes);
        }
        fill_slots(slots, longest, terms, &lanes);
        follow_chains(chains, slots, &lanes);
        hm_lanes result;
        mp_limb_t values[HM_LANES][HM_MAX_LIMBS];
        hm_lanes_fetch(result, results, &lanes);
        hm_lanes_store(values, result, &lanes);
        for (size_t lane = 0; lane < HM_LANES; lane++) {
            hm_product_times(&out[lane], values[lane], modulus);
        }
    }
    free(slots);
    for (size_t lane = 0; lane < HM_LANES; lane++) {
        free(chains[lane].heap);
    }
    return allocated;
}

double hm_bos_coster_cost(size_t count, unsigned bits) {
    unsigned log = 0;
    while (count >> (log + 1) != 0) {
        log++;
    }
    const double log2_count = log + (double)count / (double)((size_t)1 << log) - 1;
    return (double)count * (1 + bits / (0.2 + 0.79 * log2_count));
}
