/*
 * Powers in the group, in constant time, that can stop after any product. Exponents are
 * little-endian. They and the tables must stay as they are until the power is done.
 */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_POWER_H
#define HUSHMETER_INTERNAL_MULTIKEY_POWER_H

#include "hushmeter/internal/multikey/group.h"

#define HM_WINDOWS_LIMBS (HM_TABLE_ENTRIES * HM_MAX_LIMBS)
#define HM_COMB_LIMBS (HM_COMB_TABLES * HM_WINDOWS_LIMBS)

struct hm_power {
    struct hm_group *group;
    void (*take_step)(struct hm_power *power, uint32_t step);
    uint32_t steps_taken;
    uint32_t steps;
    const uint8_t *exponent;
    const hm_limb *table;
    hm_limb *new_table;
    hm_limb x[HM_MAX_LIMBS]; /* The result, scaled. */
    hm_limb factor[HM_MAX_LIMBS];
};

/* Stops it, and wipes what it has computed. */
void hm_power_reset(struct hm_power *power, struct hm_group *group);

/* The comb's base to a full-width exponent, in 2.5 products for each of its bytes. */
void hm_power_by_comb(struct hm_power *power, const hm_limb *comb, const uint8_t *exponent);

/* Any base, in 10 products a byte. `windows` is working space. */
void hm_power_by_windows(struct hm_power *power, hm_limb windows[HM_WINDOWS_LIMBS],
                         const hm_limb *scaled_base, const uint8_t *exponent, size_t length);

/* Fills a comb, laid out as the blob's, in the time of three powers by it. */
void hm_power_make_comb(struct hm_power *power, hm_limb comb[HM_COMB_LIMBS], const hm_limb *base);

/* Does at most so many products. True when none is left. */
bool hm_power_run(struct hm_power *power, unsigned products);

#endif
