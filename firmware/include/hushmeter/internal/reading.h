/* From a slot's values to a journalled ciphertext. */
#ifndef HUSHMETER_INTERNAL_READING_H
#define HUSHMETER_INTERNAL_READING_H

#include "hushmeter/meter.h"

/* The plaintext of each lane, and whether it is sent. */
struct hm_reading {
    uint32_t slot;
    struct hm_value lanes[HM_MAX_LANES];
};

/* Leaves out what is missing or out of range, and forms the products of what remains. */
void hm_reading_prepare(struct hm_reading *reading, const struct hm_blob *blob, uint32_t slot,
                        const struct hm_value *values);

/*
 * Encrypts and journals a reading whose slot is not below the seed's mark. HM_ERR_AGAIN if the
 * pool is not ready, and HM_ERR_FULL if the journal is not: then nothing was encrypted.
 */
enum hm_error hm_reading_journal(const struct hm_reading *reading, struct hm_seed *seed,
                                 struct hm_pool *pool, struct hm_journal *journal);

#endif
