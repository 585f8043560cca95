/*
 * An engine's offline encryption, which can stop after any product. Joye-Libert's, y^m x^(2^128)
 * mod N, is one ladder. multikey/ladder.h has BCP's.
 */
#ifndef HUSHMETER_INTERNAL_LADDER_H
#define HUSHMETER_INTERNAL_LADDER_H

#include "hushmeter/internal/montgomery.h"
#include "hushmeter/port.h"

#define HM_PLAINTEXT_BYTES 16

#if HM_MULTIKEY

#include "hushmeter/internal/multikey/ladder.h"

#else

struct hm_ladder {
    struct hm_montgomery ring;
    const hm_limb *table;
    unsigned steps_left;
    uint8_t plaintext[HM_PLAINTEXT_BYTES];
    hm_limb accumulator[HM_MAX_LIMBS];
    hm_limb factor[HM_MAX_LIMBS];
};

/* Draws a fresh x and begins to encrypt a little-endian plaintext. */
enum hm_error hm_ladder_start(struct hm_ladder *ladder, const struct hm_port *port,
                              const uint8_t plaintext[HM_PLAINTEXT_BYTES]);

#endif

void hm_ladder_init(struct hm_ladder *ladder, const struct hm_blob *blob);

/* Does at most `products` Montgomery products. True when done; no secret is left behind then. */
bool hm_ladder_run(struct hm_ladder *ladder, unsigned products);

/* The finished ciphertext, valid until the next start or abort. */
struct hm_bytes hm_ladder_result(const struct hm_ladder *ladder);

void hm_ladder_abort(struct hm_ladder *ladder);

#endif
