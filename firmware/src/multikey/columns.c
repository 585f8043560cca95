/*
 * Product scanning: a column of the product and of the reduction is summed in registers, so a limb
 * is stored once. Every branch and address depends on the number of limbs alone.
 */
#include "columns.h"

#if HM_COLUMNS

#include <string.h>

#include <constant_time_internal.h>

#include "hushmeter/internal/bytes.h"

struct sum {
    hm_limb low, middle, high;
};

/* In assembly, since a compiler may turn a carry into a branch. */
static inline void add_product(struct sum *sum, hm_limb left, const hm_limb *right) {
    __asm__("mulq %4\n add %%rax, %0\n adc %%rdx, %1\n adc $0, %2"
            : "+r"(sum->low), "+r"(sum->middle), "+r"(sum->high), "+a"(left)
            : "m"(*right)
            : "rdx", "cc");
}

static inline void add_sum(struct sum *sum, struct sum other) {
    __asm__("add %3, %0\n adc %4, %1\n adc %5, %2"
            : "+&r"(sum->low), "+&r"(sum->middle), "+r"(sum->high)
            : "r"(other.low), "r"(other.middle), "r"(other.high)
            : "cc");
}

/* Adds left[i] * right[column - i] for i from `first` up to `end`, in two chains of carries. */
static inline void add_column(struct sum *sum, const hm_limb *left, const hm_limb *right,
                              size_t column, size_t first, size_t end) {
    struct sum other = {0, 0, 0};
    size_t i = first;
    for (; i + 4 <= end; i += 4) {
        const hm_limb *last = right + (column - i - 3);
        add_product(sum, left[i], last + 3);
        add_product(&other, left[i + 1], last + 2);
        add_product(sum, left[i + 2], last + 1);
        add_product(&other, left[i + 3], last);
    }
    for (; i < end; i++) {
        add_product(sum, left[i], right + (column - i));
    }
    add_sum(sum, other);
}

/* x = value - N, unless that is negative. `value` has `top` as a further limb. */
static void subtract_once(const struct hm_montgomery *ring, hm_limb *x, const hm_limb *value,
                          hm_limb top) {
    __extension__ typedef unsigned __int128 wide;
    hm_limb borrow = 0;
    for (size_t i = 0; i < ring->limbs; i++) {
        wide difference = (wide)value[i] - ring->modulus[i] - borrow;
        x[i] = (hm_limb)difference;
        borrow = (hm_limb)(difference >> 64) & 1u;
    }
    hm_limb keep = mbedtls_ct_bool(borrow ^ top);
    for (size_t i = 0; i < ring->limbs; i++) {
        x[i] ^= (x[i] ^ value[i]) & keep;
    }
}

/* A NULL factor squares. The product of two different limbs then counts twice. */
static inline void scan(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor) {
    size_t limbs = ring->limbs;
    hm_limb *multipliers = ring->scratch, *result = multipliers + limbs;
    struct sum sum = {0, 0, 0};
    for (size_t column = 0; column < 2 * limbs; column++) {
        size_t first = column < limbs ? 0 : column - limbs + 1;
        if (factor != NULL) {
            add_column(&sum, x, factor, column, first, column < limbs ? column + 1 : limbs);
        } else {
            struct sum half = {0, 0, 0};
            add_column(&half, x, x, column, first, (column + 1) / 2);
            add_sum(&sum, half);
            add_sum(&sum, half);
            if (column % 2 == 0) {
                add_product(&sum, x[column / 2], x + column / 2);
            }
        }
        add_column(&sum, multipliers, ring->modulus, column, first,
                   column < limbs ? column : limbs);
        if (column < limbs) {
            multipliers[column] = sum.low * ring->inverse;
            add_product(&sum, multipliers[column], ring->modulus);
        } else {
            result[column - limbs] = sum.low;
        }
        sum = (struct sum){sum.middle, sum.high, 0};
    }
    subtract_once(ring, x, result, sum.low);
}

void hm_columns_multiply(struct hm_montgomery *ring, hm_limb *x, const hm_limb *factor) {
    scan(ring, x, factor);
}

void hm_columns_square(struct hm_montgomery *ring, hm_limb *x) {
    scan(ring, x, NULL);
}

/* Every width is a multiple of the four limbs that are taken at a time. */
void hm_columns_select(const struct hm_montgomery *ring, hm_limb *out, const hm_limb *table,
                       unsigned index) {
    typedef hm_limb pair __attribute__((vector_size(16), aligned(8), may_alias));
    pair masks[HM_TABLE_ENTRIES];
    for (unsigned entry = 0; entry < HM_TABLE_ENTRIES; entry++) {
        hm_limb mask = mbedtls_ct_uint_eq(entry, index);
        masks[entry] = (pair){mask, mask};
    }
    for (size_t i = 0; i < ring->limbs; i += 4) {
        pair low = {0, 0}, high = {0, 0};
        for (unsigned entry = 0; entry < HM_TABLE_ENTRIES; entry++) {
            const pair *in = (const pair *)(table + entry * ring->limbs + i);
            low |= in[0] & masks[entry];
            high |= in[1] & masks[entry];
        }
        memcpy(out + i, &low, sizeof low);
        memcpy(out + i + 2, &high, sizeof high);
    }
    hm_wipe(masks, sizeof masks);
}

#endif
