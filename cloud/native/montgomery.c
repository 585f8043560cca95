#include "montgomery.h"

#include <string.h>

static mp_limb_t negated_inverse(mp_limb_t odd) {
    /* An odd number is its own inverse mod 8, and each Newton step doubles the correct bits. */
    mp_limb_t inverse = odd;
    for (unsigned bits = 3; bits < GMP_NUMB_BITS; bits *= 2) {
        inverse *= 2 - odd * inverse;
    }
    return -inverse;
}

bool hm_modulus_init(hm_modulus *modulus, const unsigned char *bytes, size_t size) {
    if (size == 0 || size > HM_MAX_BYTES || size % sizeof(mp_limb_t) != 0) {
        return false;
    }
    const mp_size_t limbs = (mp_size_t)(size / sizeof(mp_limb_t));
    mp_limb_t *n = modulus->n;
    memcpy(n, bytes, size);
    if (n[0] % 2 == 0 || n[limbs - 1] == 0 || (limbs == 1 && n[0] == 1)) {
        return false;
    }
    modulus->limbs = limbs;
    modulus->bytes = size;
    modulus->negated_inverse = negated_inverse(n[0]);
    modulus->trivial_limbs = 0;
    if (n[0] == 1) {
        do {
            modulus->trivial_limbs++;
        } while (n[modulus->trivial_limbs] == 0);
    }

    mp_limb_t power[2 * HM_MAX_LIMBS + 1] = {0};
    mp_limb_t quotient[HM_MAX_LIMBS + 2];
    power[2 * limbs] = 1;
    mpn_tdiv_qr(quotient, modulus->r_squared, 0, power, 2 * limbs + 1, n, limbs);
    return true;
}

/* Each step clears one low limb of `wide`, and parks its carry there until the end. */
static void reduce(mp_limb_t *out, mp_limb_t *wide, const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    for (mp_size_t i = 0; i < limbs; i++) {
        wide[i] = mpn_addmul_1(wide + i, modulus->n, limbs, wide[i] * modulus->negated_inverse);
    }
    if (mpn_add_n(out, wide + limbs, wide, limbs) != 0) {
        mpn_sub_n(out, out, modulus->n, limbs);
    }
}

/* A Joye-Libert modulus is 1 mod 2^128. Subtracting wide[i] * N then clears limb i with no
 * quotient to compute, and N's trivial limbs need no multiplication. */
static void reduce_trivial(mp_limb_t *out, mp_limb_t *wide, const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    const mp_size_t skip = modulus->trivial_limbs;
    for (mp_size_t i = 0; i < limbs; i++) {
        wide[i] = mpn_submul_1(wide + i + skip, modulus->n + skip, limbs - skip, wide[i]);
    }
    if (mpn_sub_n(out, wide + limbs, wide, limbs) != 0) {
        mpn_add_n(out, out, modulus->n, limbs);
    }
}

void hm_multiply(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                 const hm_modulus *modulus) {
    mp_limb_t wide[2 * HM_MAX_LIMBS];
    if (left == right) {
        mpn_sqr(wide, left, modulus->limbs);
    } else {
        mpn_mul_n(wide, left, right, modulus->limbs);
    }
    if (modulus->trivial_limbs > 0) {
        reduce_trivial(out, wide, modulus);
    } else {
        reduce(out, wide, modulus);
    }
}

void hm_normalise(mp_limb_t *value, const hm_modulus *modulus) {
    mp_limb_t quotient[1];
    mpn_tdiv_qr(quotient, value, 0, value, modulus->limbs, modulus->n, modulus->limbs);
}

void hm_product_times(hm_product *product, const mp_limb_t *factor, const hm_modulus *modulus) {
    if (product->started) {
        hm_multiply(product->value, product->value, factor, modulus);
    } else {
        memcpy(product->value, factor, modulus->bytes);
        product->started = true;
    }
}

void hm_product_square(hm_product *product, unsigned times, const hm_modulus *modulus) {
    for (unsigned i = 0; product->started && i < times; i++) {
        hm_multiply(product->value, product->value, product->value, modulus);
    }
}
