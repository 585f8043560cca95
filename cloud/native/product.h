/* A running product. It starts empty, so that its first factor costs only a copy.
 * The evaluator holds no secret, so nothing in this folder tries to run in constant time. */
#ifndef HM_PRODUCT_H
#define HM_PRODUCT_H

#include <string.h>

#include "montgomery.h"

typedef struct {
    bool started;
    mp_limb_t value[HM_MAX_LIMBS];
} hm_product;

static inline void hm_product_times(hm_product *product, const mp_limb_t *factor,
                                    const hm_modulus *modulus) {
    if (product->started) {
        hm_multiply(product->value, product->value, factor, modulus);
    } else {
        memcpy(product->value, factor, modulus->bytes);
        product->started = true;
    }
}

static inline void hm_product_square(hm_product *product, unsigned times,
                                     const hm_modulus *modulus) {
    if (product->started) {
        hm_square(product->value, times, modulus);
    }
}

#endif
