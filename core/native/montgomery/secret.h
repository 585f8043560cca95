/* Handling secret values: no branch or address here depends on one. */
#ifndef HM_SECRET_H
#define HM_SECRET_H

#include "montgomery.h"

#define HM_LINE_BYTES 64
#define HM_MAX_TABLE_ENTRIES 64

/* All ones if the value is zero, and otherwise zero. */
mp_limb_t hm_zero_mask(mp_limb_t value);

/* All ones if the two values are equal, and otherwise zero. */
mp_limb_t hm_equal_mask(const mp_limb_t *left, const mp_limb_t *right, mp_size_t limbs);

/* Copies entry `index` of a table of values mod N, and reads every entry to do so. */
void hm_select(mp_limb_t *out, const mp_limb_t *table, unsigned entries, unsigned index,
               const hm_modulus *modulus);

/* Multiplies a value by entry `index` of a table. */
void hm_multiply_by_entry(mp_limb_t *value, const mp_limb_t *table, unsigned entries,
                          unsigned index, const hm_modulus *modulus);

/* Writes base^0 to base^(entries - 1). They and the base are in Montgomery form. */
void hm_tabulate_powers(mp_limb_t *table, unsigned entries, const mp_limb_t *base,
                        const hm_modulus *modulus);

/* Up to 8 bits of a little-endian number of `size` bytes, from bit `low`, which lies within it. */
unsigned hm_bits_at(const unsigned char *number, size_t size, size_t low, unsigned bits);

/* Zeroes memory in a way that the compiler cannot drop. */
void hm_wipe(void *memory, size_t size);

/* Zeroes what the caller's finished calls have left on the stack. */
void hm_wipe_stack(void);

#endif
