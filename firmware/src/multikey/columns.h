/*
 * Montgomery arithmetic for x86-64, where one host runs a whole fleet of meters. Each function does
 * the same as its namesake in montgomery.h.
 */
#ifndef HUSHMETER_MULTIKEY_COLUMNS_H
#define HUSHMETER_MULTIKEY_COLUMNS_H

#include "hushmeter/internal/montgomery.h"

#if HM_MULTIKEY && !HM_PORTABLE_LADDER && defined(__GNUC__) && defined(__x86_64__) &&              \
    defined(MBEDTLS_HAVE_INT64)
#define HM_COLUMNS 1

void hm_columns_multiply(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor);
void hm_columns_square(struct hm_montgomery *ring, hm_limb *x);
void hm_columns_select(const struct hm_montgomery *ring, hm_limb *out, const hm_limb *table,
                       unsigned index);

#else
#define HM_COLUMNS 0
#endif

#endif
