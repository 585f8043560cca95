/* Runs a multi-exponentiation on several threads. Nothing here touches Python. */
#ifndef HM_MULTIEXP_H
#define HM_MULTIEXP_H

#include "montgomery.h"
#include "schedule.h"

/* The index of the first base that is 0 or not below N, or terms->count if there is none. */
size_t hm_find_bad_base(const hm_terms *terms, const hm_modulus *modulus);

/* Writes each group's product of base^exponent mod N to `results`, as wide as a base.
 * False if memory runs out. */
bool hm_multi_exp(unsigned char *results, const hm_job *job, const hm_modulus *modulus);

#endif
