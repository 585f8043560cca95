/* Three ways to multiply many powers together. All want `out` empty, give it in Montgomery form,
 * and return false if memory runs out. Unless they `convert`, they use each base as it is, which
 * Montgomery arithmetic reads as base / R: see correction.h. */
#ifndef HM_METHODS_H
#define HM_METHODS_H

#include "lanes.h"
#include "product.h"
#include "terms.h"

#define HM_MAX_BUCKET_BITS 20
#define HM_MAX_BUCKET_TERMS ((size_t)1 << 24)
/* Beyond this, its heap and its copy of the bases miss the cache too often. */
#define HM_MAX_BOS_COSTER_TERMS ((size_t)1 << 14)

static inline void hm_load_base(mp_limb_t *out, const hm_terms *terms, size_t term, bool convert,
                                const hm_modulus *modulus) {
    memcpy(out, hm_base(terms, term), terms->width);
    if (convert) {
        hm_multiply(out, out, modulus->r_squared, modulus);
    }
}

/* Where window `index` starts when `bits` bits are cut into `windows` nearly equal windows. */
static inline unsigned hm_window_start(unsigned bits, unsigned windows, unsigned index) {
    return bits * index / windows;
}

/* Pippenger's bucket method, on exponent bits `low` to `high - 1`, with the others taken as 0.
 * If the modulus has lanes, it reads a base as base / S instead. */
bool hm_buckets(hm_product *out, const hm_terms *terms, unsigned low, unsigned high,
                unsigned windows, const hm_modulus *modulus);
/* The time for one window, in single products. */
double hm_buckets_cost(size_t count, double window_bits, bool lanes);

/* Bos and Coster's method. It takes the fewest products, but works on a copy of the bases. */
bool hm_bos_coster(hm_product *out, const hm_terms *terms, bool convert, const hm_modulus *modulus);
/* The same on four groups at once, none of them empty. It reads a base as base / S. */
bool hm_bos_coster_in_lanes(hm_product out[HM_LANES], const hm_terms terms[HM_LANES],
                            const hm_modulus *modulus);
/* Products in all, with the heap's upkeep counted in. Fitted to measurements. */
double hm_bos_coster_cost(size_t count, unsigned bits);

/* Straus's method with sliding windows, on the low `bits` bits: for a handful of terms. */
bool hm_straus(hm_product *out, const hm_terms *terms, unsigned bits, bool convert,
               const hm_modulus *modulus);

#endif
