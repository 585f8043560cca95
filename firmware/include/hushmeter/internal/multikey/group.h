/*
 * BCP's group: the integers mod N^2, each `width` bytes long. A number is plain unless its name or
 * comment says that it is scaled, that is, in Montgomery form. Secrets take constant time.
 */
#ifndef HUSHMETER_INTERNAL_MULTIKEY_GROUP_H
#define HUSHMETER_INTERNAL_MULTIKEY_GROUP_H

#include "hushmeter/internal/montgomery.h"
#include "hushmeter/internal/pad.h"
#include "hushmeter/port.h"

struct hm_group {
    struct hm_montgomery ring;
    size_t width;
    const hm_limb *n; /* Half as wide. */
    const uint8_t *g;
    const hm_limb *r_squared;
    const hm_limb *scaled_beyond; /* g^R, where the comb ends. */
    const hm_limb *n_inverse;     /* Mod R. */
    const hm_limb *comb;          /* Of g. Its first entry is a scaled 1. */
};

void hm_group_init(struct hm_group *group, const struct hm_blob *blob);

/* Copies a public number from any alignment. False unless it lies between 0 and N^2. */
bool hm_group_load(const struct hm_group *group, hm_limb *x, const uint8_t *bytes);

void hm_group_scale(struct hm_group *group, hm_limb *x);

/* x = x * factor, for a scaled factor. x stays as it was, plain or scaled. */
void hm_group_multiply(struct hm_group *group, hm_limb *x, const hm_limb *scaled_factor);

void hm_group_set_one(const struct hm_group *group, hm_limb *x);

/* x = 1 + mN, for an unsigned m of 128 bits or a signed one of 64. */
void hm_group_embed(const struct hm_group *group, hm_limb *x, const struct hm_u128 *m);
void hm_group_embed_signed(struct hm_group *group, hm_limb *x, int64_t m);

/* The m for which x is 1 + mN or its negative, in half the width; or false. It destroys x. */
bool hm_group_extract(struct hm_group *group, uint8_t *m, hm_limb *x);

/* The secret key of a seed. */
void hm_group_secret(const struct hm_group *group, uint8_t *exponent,
                     const uint8_t seed[HM_SEED_BYTES]);

/*
 * Random bytes: a hash of fresh entropy and up to HM_MAX_HEDGES parts, of which the first names the
 * purpose and one is secret. A generator that repeats then repeats only for the same parts.
 */
#define HM_MAX_HEDGES 6
enum hm_error hm_draw(uint8_t *out, size_t length, const struct hm_port *port,
                      const struct hm_bytes *hedges, size_t hedge_count);

/* Likewise an exponent. It is as long as N^2 allows, since the helper would learn a short one. */
enum hm_error hm_group_draw(const struct hm_group *group, uint8_t *exponent,
                            const struct hm_port *port, const struct hm_bytes *hedges,
                            size_t hedge_count);

#endif
