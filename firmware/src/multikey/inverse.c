/* Mbed TLS has an inverse, but it cannot stop halfway, and would hold a poll for seconds. */
#include "hushmeter/internal/multikey/inverse.h"

#include <string.h>

#include <bignum_core.h>

enum {
    STEPS_PER_PRODUCT = 8,
    LONGEST_SHIFT = 8 * sizeof(hm_limb) - 1
};

void hm_inverse_start(struct hm_inverse *inverse, const struct hm_group *group, const hm_limb *x) {
    memset(inverse, 0, sizeof *inverse);
    memcpy(inverse->remainders[0].value, group->ring.modulus, group->width);
    memcpy(inverse->remainders[1].value, x, group->width);
    inverse->remainders[1].cofactor[0] = 1;
    inverse->limbs = group->ring.limbs;
    inverse->running = true;
}

static size_t used_limbs(const hm_limb *x, size_t limbs) {
    while (limbs > 0 && x[limbs - 1] == 0) {
        limbs--;
    }
    return limbs;
}

static bool is_less(const hm_limb *left, const hm_limb *right, size_t limbs) {
    while (limbs > 1 && left[limbs - 1] == right[limbs - 1]) {
        limbs--;
    }
    return left[limbs - 1] < right[limbs - 1];
}

/* Takes the smaller of two odd values from the larger. */
static void subtract(struct hm_inverse *inverse, const struct hm_montgomery *ring) {
    struct hm_remainder *both = inverse->remainders;
    inverse->odd = is_less(both[1].value, both[0].value, inverse->limbs);
    struct hm_remainder *larger = &both[!inverse->odd];
    const struct hm_remainder *smaller = &both[inverse->odd];
    inverse->limbs = used_limbs(larger->value, inverse->limbs);
    (void)mbedtls_mpi_core_sub(larger->value, larger->value, smaller->value, inverse->limbs);
    if (mbedtls_mpi_core_sub(larger->cofactor, larger->cofactor, smaller->cofactor, ring->limbs)) {
        (void)mbedtls_mpi_core_add(larger->cofactor, larger->cofactor, ring->modulus, ring->limbs);
    }
}

/* Shifts out low zeros. A multiple of the modulus first gives the cofactor as many. */
static void halve(struct hm_remainder *even, size_t limbs, const struct hm_montgomery *ring) {
    unsigned shift = 1;
    while (shift < LONGEST_SHIFT && (even->value[0] >> shift & 1u) == 0) {
        shift++;
    }
    hm_limb multiple = even->cofactor[0] * ring->inverse & (((hm_limb)1 << shift) - 1);
    (void)mbedtls_mpi_core_mla(even->cofactor, ring->limbs + 1, ring->modulus, ring->limbs,
                               multiple);
    mbedtls_mpi_core_shift_r(even->cofactor, ring->limbs + 1, shift);
    mbedtls_mpi_core_shift_r(even->value, limbs, shift);
}

bool hm_inverse_run(struct hm_inverse *inverse, const struct hm_group *group, unsigned products) {
    for (unsigned step = 0; inverse->running && step < products * STEPS_PER_PRODUCT; step++) {
        if ((inverse->remainders[!inverse->odd].value[0] & 1u) != 0) {
            subtract(inverse, &group->ring);
        }
        struct hm_remainder *even = &inverse->remainders[!inverse->odd];
        halve(even, inverse->limbs, &group->ring);
        inverse->running = used_limbs(even->value, inverse->limbs) > 0;
    }
    return !inverse->running;
}

bool hm_inverse_result(const struct hm_inverse *inverse, struct hm_group *group, hm_limb *out) {
    const struct hm_remainder *divisor = &inverse->remainders[inverse->odd];
    memcpy(out, divisor->cofactor, group->width);
    hm_group_scale(group, out);
    return used_limbs(divisor->value, inverse->limbs) == 1 && divisor->value[0] == 1;
}
