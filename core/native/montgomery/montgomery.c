#include "montgomery.h"

#include <stdlib.h>
#include <string.h>

#include "adx.h"
#include "lanes.h"
#include "secret.h"

#define LOW_LIMBS (128 / GMP_NUMB_BITS)
#define SCRATCH_LIMBS (4 * (mp_size_t)HM_MAX_LIMBS + 8)

#if HM_HAVE_ADX
#include <cpuid.h>

static bool processor_has_adx(void) {
    /* Asked once, because a hypervisor traps CPUID. AVX2 is for hm_select and lanes.c. */
    static int known = -1;
    if (known < 0) {
        unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
        known = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_ADX) != 0 &&
                (ebx & bit_BMI2) != 0 && __builtin_cpu_supports("avx2");
    }
    return known;
}

static bool is_wanted(const char *kernel) {
    const char *wanted = getenv("HUSHMETER_KERNEL");
    return wanted != NULL && strcmp(wanted, kernel) == 0;
}

bool hm_adx_takes(mp_size_t limbs) {
    return !is_wanted("gmp") && limbs % HM_ADX_BLOCK == 0 && limbs > HM_ADX_BLOCK &&
           processor_has_adx();
}

static void choose_kernel(hm_modulus *modulus) {
    modulus->adx = modulus->one_mod_2_128 && hm_adx_takes(modulus->limbs);
    modulus->lanes = modulus->adx && !is_wanted("adx") && modulus->bytes <= HM_MAX_LANE_BYTES;
}
#else
bool hm_adx_takes(mp_size_t limbs) {
    (void)limbs;
    return false;
}

static void choose_kernel(hm_modulus *modulus) {
    modulus->adx = modulus->lanes = false;
}
#endif

mp_limb_t hm_negated_inverse(mp_limb_t odd) {
    /* An odd number is its own inverse mod 8, and each Newton step doubles the correct bits. */
    mp_limb_t inverse = odd;
    for (unsigned bits = 3; bits < GMP_NUMB_BITS; bits *= 2) {
        inverse *= 2 - odd * inverse;
    }
    return -inverse;
}

static bool suits_secrets(const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    return modulus->one_mod_2_128 && modulus->bytes % HM_LINE_BYTES == 0 &&
           modulus->n[limbs - 1] >> (GMP_NUMB_BITS - 1) == 1 &&
           mpn_sec_mul_itch(limbs, limbs) <= SCRATCH_LIMBS &&
           mpn_sec_sqr_itch(limbs) <= SCRATCH_LIMBS;
}

/* Without a division, whose time would depend on N: doubles R to 2^odd R, the Montgomery form of
 * 2^odd, and squares that up to R's own. */
static void find_r_squared_in_secret(hm_modulus *modulus) {
    mp_limb_t *value = modulus->r_squared;
    const unsigned bits = 8 * (unsigned)modulus->bytes;
    const unsigned squarings = (unsigned)__builtin_ctz(bits);
    memset(value, 0, modulus->bytes);
    mpn_sub_n(value, value, modulus->n, modulus->limbs);
    for (unsigned doubling = 0; doubling < bits >> squarings; doubling++) {
        const mp_limb_t carry = mpn_lshift(value, value, modulus->limbs, 1);
        mpn_cnd_sub_n(carry, value, value, modulus->n, modulus->limbs);
        hm_normalise(value, modulus);
    }
    hm_square(value, squarings, modulus);
}

static void find_r_squared(hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    mp_limb_t power[2 * HM_MAX_LIMBS + 1] = {0};
    mp_limb_t quotient[HM_MAX_LIMBS + 2];
    power[2 * limbs] = 1;
    mpn_tdiv_qr(quotient, modulus->r_squared, 0, power, 2 * limbs + 1, modulus->n, limbs);
}

bool hm_modulus_init(hm_modulus *modulus, const unsigned char *bytes, size_t size,
                     hm_secrecy secrecy) {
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
    modulus->secrecy = secrecy;
    modulus->negated_inverse = hm_negated_inverse(n[0]);
    modulus->one_mod_2_128 = limbs > LOW_LIMBS && n[0] == 1 && mpn_zero_p(n + 1, LOW_LIMBS - 1);
    choose_kernel(modulus);
    if (secrecy == HM_PUBLIC_VALUES) {
        find_r_squared(modulus);
    } else if (suits_secrets(modulus)) {
        find_r_squared_in_secret(modulus);
    } else {
        return false;
    }
    return true;
}

/* Each step clears one low limb of `wide`, and parks its carry there until the end. */
static void reduce_any(mp_limb_t *out, mp_limb_t *wide, const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    for (mp_size_t i = 0; i < limbs; i++) {
        wide[i] = mpn_addmul_1(wide + i, modulus->n, limbs, wide[i] * modulus->negated_inverse);
    }
    mpn_cnd_sub_n(mpn_add_n(out, wide + limbs, wide, limbs), out, out, modulus->n, limbs);
}

/* Subtracting wide[i] * N clears limb i with no quotient to compute, and N's low limbs need no
 * multiplication. */
static void reduce_one_mod_2_128(mp_limb_t *out, mp_limb_t *wide, const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    for (mp_size_t i = 0; i < limbs; i++) {
        wide[i] =
            mpn_submul_1(wide + i + LOW_LIMBS, modulus->n + LOW_LIMBS, limbs - LOW_LIMBS, wide[i]);
    }
    mpn_cnd_add_n(mpn_sub_n(out, wide + limbs, wide, limbs), out, out, modulus->n, limbs);
}

void hm_reduce(mp_limb_t *out, mp_limb_t *wide, const hm_modulus *modulus) {
#if HM_HAVE_ADX
    if (modulus->adx) {
        hm_adx_reduce(out, wide, modulus->n, modulus->limbs);
        return;
    }
#endif
    if (modulus->one_mod_2_128) {
        reduce_one_mod_2_128(out, wide, modulus);
    } else {
        reduce_any(out, wide, modulus);
    }
}

static void multiply_wide(mp_limb_t *wide, const mp_limb_t *left, const mp_limb_t *right,
                          const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
#if HM_HAVE_ADX
    if (modulus->adx) {
        if (left == right) {
            hm_adx_square(wide, left, limbs);
        } else {
            hm_adx_multiply(wide, left, right, limbs);
        }
        return;
    }
#endif
    if (modulus->secrecy == HM_SECRET_VALUES) {
        /* GMP's ordinary products switch to Karatsuba's method, which branches on values. */
        mp_limb_t scratch[SCRATCH_LIMBS];
        if (left == right) {
            mpn_sec_sqr(wide, left, limbs, scratch);
        } else {
            mpn_sec_mul(wide, left, limbs, right, limbs, scratch);
        }
    } else if (left == right) {
        mpn_sqr(wide, left, limbs);
    } else {
        mpn_mul_n(wide, left, right, limbs);
    }
}

void hm_multiply(mp_limb_t *out, const mp_limb_t *left, const mp_limb_t *right,
                 const hm_modulus *modulus) {
    _Alignas(HM_LINE_BYTES) mp_limb_t wide[2 * HM_MAX_LIMBS];
    multiply_wide(wide, left, right, modulus);
    hm_reduce(out, wide, modulus);
}

void hm_square(mp_limb_t *value, unsigned times, const hm_modulus *modulus) {
    for (unsigned i = 0; i < times; i++) {
        hm_multiply(value, value, value, modulus);
    }
}

void hm_normalise(mp_limb_t *value, const hm_modulus *modulus) {
    const mp_size_t limbs = modulus->limbs;
    if (modulus->secrecy == HM_SECRET_VALUES) {
        /* N's top bit is set, so one subtraction is enough. */
        mpn_cnd_add_n(mpn_sub_n(value, value, modulus->n, limbs), value, value, modulus->n, limbs);
    } else {
        mp_limb_t quotient[1];
        mpn_tdiv_qr(quotient, value, 0, value, limbs, modulus->n, limbs);
    }
}
