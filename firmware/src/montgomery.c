#include "hushmeter/internal/montgomery.h"

#include <bignum_core.h>
#include <constant_time_internal.h>

#include "declassify.h"
#include "multikey/columns.h"
#include "umaal.h"

#if !defined(MBEDTLS_HAVE_ASM)
#error "Without MBEDTLS_HAVE_ASM, the time that a product takes can depend on its operands"
#endif

void hm_montgomery_init(struct hm_montgomery *ring, const hm_limb *modulus, size_t limbs) {
    ring->modulus = modulus;
    ring->limbs = limbs;
    ring->inverse = mbedtls_mpi_core_montmul_init(modulus);
}

void hm_montgomery_multiply(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor) {
#if HM_UMAAL
    if (hm_umaal_suits(ring)) {
        hm_umaal_multiply(ring, x, factor);
        return;
    }
#endif
#if HM_COLUMNS
    hm_columns_multiply(ring, x, factor);
#else
    mbedtls_mpi_core_montmul(x, x, factor, ring->limbs, ring->modulus, ring->limbs, ring->inverse,
                             ring->scratch);
#endif
}

void hm_montgomery_square(struct hm_montgomery *ring, hm_limb *x) {
#if HM_UMAAL
    if (hm_umaal_suits(ring)) {
        hm_umaal_square(ring, x);
        return;
    }
#endif
#if HM_COLUMNS
    hm_columns_square(ring, x);
#else
    hm_montgomery_multiply(ring, x, x);
#endif
}

void hm_montgomery_reduce(struct hm_montgomery *ring, hm_limb *x) {
#if HM_UMAAL
    if (hm_umaal_suits(ring)) {
        hm_umaal_reduce(ring, x);
        return;
    }
#endif
    mbedtls_mpi_core_from_mont_rep(x, x, ring->modulus, ring->limbs, ring->inverse, ring->scratch);
}

void hm_montgomery_select(const struct hm_montgomery *ring, hm_limb *out, const hm_limb *table,
                          unsigned index) {
#if HM_UMAAL
    if (hm_umaal_suits(ring)) {
        hm_umaal_select(ring, out, table, index);
        return;
    }
#endif
#if HM_COLUMNS
    hm_columns_select(ring, out, table, index);
#else
    for (unsigned entry = 0; entry < HM_TABLE_ENTRIES; entry++) {
        mbedtls_mpi_core_cond_assign(out, table + entry * ring->limbs, ring->limbs,
                                     mbedtls_ct_uint_eq(entry, index));
    }
#endif
}

int hm_montgomery_contains(const struct hm_montgomery *ring, const hm_limb *x) {
    mbedtls_ct_condition_t below = mbedtls_mpi_core_lt_ct(x, ring->modulus, ring->limbs);
    HM_DECLASSIFY(below);
    return below != 0;
}
