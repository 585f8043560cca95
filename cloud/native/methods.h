/* Two ways to multiply many powers together. Both use each base as it is, which Montgomery
 * arithmetic reads as base / R, so they give the product of (base / R)^exponent in Montgomery
 * form: see correction.h. Both want `out` empty, and return false if memory runs out. */
#ifndef HM_METHODS_H
#define HM_METHODS_H

#include "montgomery.h"
#include "terms.h"

#define HM_MAX_BUCKET_BITS 20
#define HM_MAX_BUCKET_TERMS ((size_t)1 << 24)
#define HM_MAX_STRAUS_TERMS 256

/* Where window `index` starts when `bits` bits are cut into `windows` nearly equal windows. */
static inline unsigned hm_window_start(unsigned bits, unsigned windows, unsigned index) {
    return bits * index / windows;
}

/* Pippenger's bucket method, on exponent bits `low` to `high - 1`, with the others taken as 0. */
bool hm_buckets(hm_product *out, const hm_terms *terms, unsigned low, unsigned high,
                unsigned windows, const hm_modulus *modulus);
/* Products for one window. */
double hm_buckets_cost(size_t count, double window_bits);

/* Straus's method with sliding windows, on the low `bits` bits: for too few terms to fill buckets.
 */
bool hm_straus(hm_product *out, const hm_terms *terms, unsigned bits, const hm_modulus *modulus);
/* Products in all, besides the squarings that both methods need. */
double hm_straus_cost(size_t count, unsigned bits);

#endif
