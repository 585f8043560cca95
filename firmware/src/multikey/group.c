#include "hushmeter/internal/multikey/group.h"

#include <string.h>

#include <bignum_core.h>

#include "../declassify.h"
#include "hushmeter/internal/bytes.h"
#include "hushmeter/internal/shake.h"

enum {
    ENTROPY_BYTES = 32,
    LIMB_BITS = 8 * sizeof(hm_limb),
    TOP_BYTE_OF_EXPONENT = 0x3F /* N has its top bit set, so N^2 is at least R / 4. */
};

void hm_group_init(struct hm_group *group, const struct hm_blob *blob) {
    size_t limbs = blob->modulus_bytes / sizeof(hm_limb);
    const hm_limb *table = blob->table;
    hm_montgomery_init(&group->ring, table, limbs);
    group->width = blob->modulus_bytes;
    group->n = blob->modulus;
    group->g = blob->generator;
    group->r_squared = table + limbs;
    group->scaled_beyond = table + 2 * limbs;
    group->n_inverse = table + 3 * limbs;
    group->comb = table + HM_TABLE_CONSTANTS * limbs;
}

bool hm_group_load(const struct hm_group *group, hm_limb *x, const uint8_t *bytes) {
    memcpy(x, bytes, group->width);
    return !hm_all_equal(bytes, group->width, 0) && hm_montgomery_contains(&group->ring, x);
}

void hm_group_multiply(struct hm_group *group, hm_limb *x, const hm_limb *scaled_factor) {
    hm_montgomery_multiply(&group->ring, x, scaled_factor);
}

void hm_group_scale(struct hm_group *group, hm_limb *x) {
    hm_montgomery_multiply(&group->ring, x, group->r_squared);
}

void hm_group_set_one(const struct hm_group *group, hm_limb *x) {
    memset(x, 0, group->width);
    x[0] = 1;
}

/* x += mN, without a carry out of the top. */
static void add_multiple_of_n(const struct hm_group *group, hm_limb *x, const hm_limb *m,
                              size_t m_limbs) {
    size_t limbs = group->ring.limbs;
    for (size_t i = 0; i < m_limbs; i++) {
        (void)mbedtls_mpi_core_mla(x + i, limbs - i, group->n, limbs / 2, m[i]);
    }
}

void hm_group_embed(const struct hm_group *group, hm_limb *x, const struct hm_u128 *m) {
    hm_limb limbs[sizeof *m / sizeof(hm_limb)];
    memcpy(limbs, m, sizeof *m);
    hm_group_set_one(group, x);
    add_multiple_of_n(group, x, limbs, HM_COUNT(limbs));
    hm_wipe(limbs, sizeof limbs);
}

/* With its sign extended to the width of N, a negative m is m + N after an addition of N. */
void hm_group_embed_signed(struct hm_group *group, hm_limb *x, int64_t m) {
    size_t half = group->ring.limbs / 2;
    hm_limb *residue = group->ring.scratch;
    unsigned negative = (unsigned)((uint64_t)m >> 63);
    for (size_t i = 0; i < half; i++) {
        residue[i] = (hm_limb)0 - negative;
    }
    memcpy(residue, &m, sizeof m);
    (void)mbedtls_mpi_core_add_if(residue, group->n, half, negative);
    hm_group_set_one(group, x);
    add_multiple_of_n(group, x, residue, half);
    hm_wipe(residue, group->width / 2);
}

/* Squaring removes a sign that a key's proof cannot see, and doubles m. */
bool hm_group_extract(struct hm_group *group, uint8_t *m, hm_limb *x) {
    size_t limbs = group->ring.limbs, half = limbs / 2;
    hm_limb *quotient = group->ring.scratch, *product = quotient + limbs;
    hm_group_scale(group, x);
    hm_montgomery_square(&group->ring, x);
    hm_montgomery_reduce(&group->ring, x);

    /* If N divides x - 1, the quotient is the product with 1 / N in the lower half. */
    hm_limb difference = mbedtls_mpi_core_sub_int(x, x, 1, limbs);
    mbedtls_mpi_core_mul(quotient, x, half, group->n_inverse, half);
    mbedtls_mpi_core_mul(product, quotient, half, group->n, half);
    for (size_t i = 0; i < limbs; i++) {
        difference |= product[i] ^ x[i];
    }
    bool divides = (difference | (0 - difference)) >> (LIMB_BITS - 1) == 0;
    HM_DECLASSIFY(divides);
    if (divides) {
        quotient[half] = mbedtls_mpi_core_add_if(quotient, group->n, half, quotient[0] & 1u);
        mbedtls_mpi_core_shift_r(quotient, half + 1, 1);
        memcpy(m, quotient, group->width / 2);
    }
    hm_wipe(group->ring.scratch, sizeof group->ring.scratch);
    hm_wipe(x, group->width);
    return divides;
}

void hm_group_secret(const struct hm_group *group, uint8_t *exponent,
                     const uint8_t seed[HM_SEED_BYTES]) {
    const struct hm_bytes parts[] = {{seed, HM_SEED_BYTES}, HM_TEXT("hushmeter/bcp-key/v1")};
    hm_shake128(exponent, group->width, parts, HM_COUNT(parts));
    exponent[group->width - 1] &= TOP_BYTE_OF_EXPONENT;
}

enum hm_error hm_draw(uint8_t *out, size_t length, const struct hm_port *port,
                      const struct hm_bytes *hedges, size_t hedge_count) {
    uint8_t entropy[ENTROPY_BYTES];
    struct hm_bytes parts[1 + HM_MAX_HEDGES] = {{entropy, sizeof entropy}};
    memcpy(parts + 1, hedges, hedge_count * sizeof *hedges);
    bool drawn = port->random(port->context, entropy, sizeof entropy);
    if (drawn) {
        hm_shake128(out, length, parts, 1 + hedge_count);
    }
    hm_wipe(entropy, sizeof entropy);
    return drawn ? HM_OK : HM_ERR_RANDOM;
}

enum hm_error hm_group_draw(const struct hm_group *group, uint8_t *exponent,
                            const struct hm_port *port, const struct hm_bytes *hedges,
                            size_t hedge_count) {
    enum hm_error error = hm_draw(exponent, group->width, port, hedges, hedge_count);
    exponent[group->width - 1] &= TOP_BYTE_OF_EXPONENT;
    return error;
}
