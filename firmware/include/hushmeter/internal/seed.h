/*
 * The seed and its mark. The seed lies in a vault of its own, which one erase destroys. The mark
 * follows from the newest record in the journal. Neither is used without the other.
 */
#ifndef HUSHMETER_INTERNAL_SEED_H
#define HUSHMETER_INTERNAL_SEED_H

#include "hushmeter/internal/journal.h"
#include "hushmeter/internal/ladder.h"
#include "hushmeter/internal/pad.h"

enum hm_seed_stage {
    HM_SEED_ABSENT,
    HM_SEED_SEALING_FIRST_HALF,
    HM_SEED_SEALING_SECOND_HALF,
    HM_SEED_IN_USE
};

struct hm_seed {
    enum hm_seed_stage stage;
    uint8_t secret[HM_SEED_BYTES];
    uint8_t id[HM_ID_BYTES];
    uint32_t mark;     /* One more than the highest slot encrypted, or 0. */
    uint32_t checksum; /* Of the three above, against a flipped bit in RAM. */
    uint8_t sealed_first_half[HM_MAX_WIDTH];
};

#if HM_MULTIKEY
/* The public key of a seed that is in use. */
static inline const uint8_t *hm_seed_key(const struct hm_seed *seed) {
    return seed->sealed_first_half;
}
#endif

/* Takes up the vault's seed only if it and its mark are beyond doubt and belong to this blob. */
enum hm_error hm_seed_load(struct hm_seed *seed, const struct hm_journal *journal);

/* Draws a seed, in RAM only. `utc_ms` is mixed in, so a generator that repeats repeats no seed. */
enum hm_error hm_seed_begin(struct hm_seed *seed, const struct hm_store *store,
                            struct hm_ladder *ladder, uint64_t utc_ms);

/*
 * Seals the seed for one slice (HM_ERR_AGAIN), and in the end saves it and journals its enrolment
 * (HM_OK), once there is room (HM_ERR_FULL). Any other error leaves the seed absent.
 */
enum hm_error hm_seed_continue(struct hm_seed *seed, struct hm_journal *journal,
                               struct hm_ladder *ladder);

/* Wipes the seed from RAM and from flash. */
enum hm_error hm_seed_destroy(struct hm_seed *seed, const struct hm_store *store);

/* Reads the enrolment of the seed in use back from the vault, for a gateway that has lost it. */
enum hm_error hm_seed_read_enrolment(const struct hm_store *store, uint8_t *body, size_t *length);

bool hm_seed_is(const struct hm_seed *seed, const uint8_t id[HM_ID_BYTES]);
bool hm_seed_intact(const struct hm_seed *seed);
void hm_seed_set_mark(struct hm_seed *seed, uint32_t mark);

#endif
