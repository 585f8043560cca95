#include "subgroup.h"

#include <string.h>

static size_t row_start(const hm_subgroup *group, unsigned row) {
    return row * HM_DIGIT_VALUES * (size_t)group->prime.limbs;
}

bool hm_subgroup_init(hm_subgroup *group, const unsigned char *prime, const unsigned char *y,
                      size_t size) {
    hm_modulus *modulus = &group->prime;
    if (size > HM_MAX_PRIME_BYTES || !hm_modulus_init(modulus, prime, size, HM_SECRET_VALUES)) {
        return false;
    }
    mp_limb_t generator[HM_LANES][HM_MAX_LIMBS], inverse[HM_MAX_PRIME_LIMBS];
    hm_project(generator, y, 1, modulus);
    /* 1 / g = g^(2^128 - 1) */
    memcpy(inverse, generator[0], size);
    for (unsigned bit = 1; bit < 8 * HM_MESSAGE_BYTES; bit++) {
        hm_square(inverse, 1, modulus);
        hm_multiply(inverse, inverse, generator[0], modulus);
    }
    for (unsigned row = 0; row < HM_DIGITS; row++) {
        mp_limb_t *entries = group->inverse_powers + row_start(group, row);
        hm_tabulate_powers(entries, HM_DIGIT_VALUES, inverse, modulus);
        for (mp_size_t digit = 0; digit < (mp_size_t)HM_DIGIT_VALUES; digit++) {
            hm_normalise(entries + digit * modulus->limbs, modulus);
        }
        hm_square(inverse, HM_DIGIT_BITS, modulus);
    }
    return true;
}

/* Divides by g^(16^row * v), where v is `count` digits of the message from digit `first`. */
static void divide_out(mp_limb_t *element, unsigned row, const unsigned char *message,
                       unsigned first, unsigned count, const hm_subgroup *group) {
    for (unsigned i = 0; i < count; i++) {
        const unsigned digit =
            hm_bits_at(message, HM_MESSAGE_BYTES, (first + i) * HM_DIGIT_BITS, HM_DIGIT_BITS);
        hm_multiply_by_entry(element, group->inverse_powers + row_start(group, row + i),
                             HM_DIGIT_VALUES, digit, &group->prime);
    }
}

/* Looks g^(16^31 * digit) up in the last row. Returns all ones if it is there. */
static mp_limb_t find_digit(unsigned char *message, unsigned position, mp_limb_t *element,
                            const hm_subgroup *group) {
    const mp_size_t limbs = group->prime.limbs;
    const mp_limb_t *entry = group->inverse_powers + row_start(group, HM_DIGITS - 1);
    mp_limb_t found = 0, digit = 0;
    hm_normalise(element, &group->prime);
    for (unsigned negated = 0; negated < HM_DIGIT_VALUES; negated++, entry += limbs) {
        const mp_limb_t equal = hm_equal_mask(element, entry, limbs);
        found |= equal;
        digit |= equal & ((HM_DIGIT_VALUES - negated) % HM_DIGIT_VALUES);
    }
    const unsigned bit = position * HM_DIGIT_BITS;
    message[bit / 8] |= (unsigned char)(digit << bit % 8);
    return found;
}

/* Pohlig-Hellman, by divide and conquer. The element is g^(16^(32 - count) * v), where v is
 * `count` digits of the message from digit `first`. Squaring pushes v's high digits out; once the
 * low ones are found, dividing by them leaves the high ones. A digit costs four squarings to push
 * out and one product to divide out, so the high part is the smaller. */
static mp_limb_t find_digits(unsigned char *message, unsigned first, unsigned count,
                             mp_limb_t *element, const hm_subgroup *group) {
    if (count == 1) {
        return find_digit(message, first, element, group);
    }
    const unsigned high = (3 * count + 5) / 10, low = count - high;
    mp_limb_t raised[HM_MAX_PRIME_LIMBS];
    memcpy(raised, element, group->prime.bytes);
    hm_square(raised, high * HM_DIGIT_BITS, &group->prime);
    const mp_limb_t found = find_digits(message, first, low, raised, group);
    divide_out(element, HM_DIGITS - count, message, first, low, group);
    return found & find_digits(message, first + low, high, element, group);
}

bool hm_find_message(unsigned char *message, mp_limb_t *element, const hm_subgroup *group) {
    memset(message, 0, HM_MESSAGE_BYTES);
    return find_digits(message, 0, HM_DIGITS, element, group) != 0;
}

bool hm_confirm_message(const unsigned char *message, mp_limb_t *element,
                        const hm_subgroup *group) {
    divide_out(element, 0, message, 0, HM_DIGITS, group);
    hm_normalise(element, &group->prime);
    const mp_limb_t *one = group->inverse_powers;
    return hm_equal_mask(element, one, group->prime.limbs) != 0;
}
