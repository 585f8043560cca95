/* Bos and Coster's addition chain: a^e b^f = a^(e - f) (ab)^f. Applied to the two largest of n
 * exponents, which differ by about one part in n, that takes nearly log2(n) bits off one of them
 * for a single product. The chain only names the products; bos_coster.c computes them. */
#ifndef HM_CHAIN_H
#define HM_CHAIN_H

#include <stdbool.h>

#include "terms.h"

/* Multiply slot `into` by slot `by`. Each term's slot starts as its base. One more, after those,
 * starts as 1 and ends as the result. */
typedef struct {
    size_t into, by;
} hm_step;

typedef struct {
    struct hm_chain_term *heap; /* the caller frees this, also after a failure */
    size_t count;
    size_t result;
} hm_chain;

/* False if memory runs out. */
bool hm_chain_init(hm_chain *chain, const hm_terms *terms);

/* False after the last step. */
bool hm_chain_next(hm_chain *chain, hm_step *step);

#endif
