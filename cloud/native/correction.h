/* A method that skips the conversion of each base into Montgomery form gives a result that lacks
 * one factor of R for each unit of exponent. One power, R^(sum of the exponents), puts them back.
 * Its base is fixed, so a table that all groups share makes it a few dozen products. */
#ifndef HM_CORRECTION_H
#define HM_CORRECTION_H

#include "product.h"
#include "terms.h"

typedef struct {
    unsigned digit_bits;
    unsigned rows;
    mp_limb_t *table; /* R^(digit * 2^(row * digit_bits)) in Montgomery form, for digit >= 1 */
} hm_correction;

/* Sizes the table for `uses` corrections, of sums below 2^sum_bits. With `lanes` it holds
 * powers of S instead of R: see lanes.h. False if memory runs out. */
bool hm_correction_init(hm_correction *correction, bool lanes, unsigned sum_bits, size_t uses,
                        const hm_modulus *modulus);
void hm_correction_free(hm_correction *correction);

/* Corrects a product that was made from exponent bits `low` to `high - 1` of under 2^32 terms. */
void hm_correct(hm_product *product, const hm_correction *correction, const hm_terms *terms,
                unsigned low, unsigned high, const hm_modulus *modulus);

#endif
