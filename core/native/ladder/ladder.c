#include "ladder.h"

#include <string.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/random.h>
#endif

#define MESSAGE_BITS (8 * HM_MESSAGE_BYTES)
#define MAX_ENTROPY_BYTES 256

bool hm_ladder_init(hm_ladder *ladder, const unsigned char *n, const unsigned char *y,
                    size_t size) {
    hm_modulus *modulus = &ladder->modulus;
    if (!hm_modulus_init(modulus, n, size, HM_SECRET_VALUES)) {
        return false;
    }
    mp_limb_t base[HM_MAX_LIMBS];
    memcpy(base, y, size);
    hm_multiply(base, base, modulus->r_squared, modulus);
    hm_tabulate_powers(ladder->powers_of_y, HM_LADDER_ENTRIES, base, modulus);
    return true;
}

/* Uniform from 1 to N - 1. A rejected draw says nothing about the one that is kept. An x that
 * shares a factor with N is as unlikely as guessing that factor. */
static bool draw(mp_limb_t *x, const hm_modulus *modulus) {
    static const mp_limb_t zero[HM_MAX_LIMBS] = {0};
    mp_limb_t difference[HM_MAX_LIMBS];
    do {
        for (size_t done = 0; done < modulus->bytes; done += MAX_ENTROPY_BYTES) {
            const size_t left = modulus->bytes - done;
            if (getentropy((unsigned char *)x + done,
                           left < MAX_ENTROPY_BYTES ? left : MAX_ENTROPY_BYTES) != 0) {
                return false;
            }
        }
    } while (mpn_sub_n(difference, x, modulus->n, modulus->limbs) == 0 ||
             hm_equal_mask(x, zero, modulus->limbs) != 0);
    return true;
}

bool hm_encrypt(unsigned char *ciphertext, const unsigned char *message, const hm_ladder *ladder) {
    const hm_modulus *modulus = &ladder->modulus;
    /* The draw is taken as Montgomery form: dividing by R keeps it uniform. */
    _Alignas(HM_LINE_BYTES) mp_limb_t value[2 * HM_MAX_LIMBS] = {0};
    if (!draw(value, modulus)) {
        return false;
    }
    for (unsigned high = MESSAGE_BITS; high > 0;) {
        const unsigned bits = high < HM_LADDER_BITS ? high : HM_LADDER_BITS;
        high -= bits;
        hm_square(value, bits, modulus);
        hm_multiply_by_entry(value, ladder->powers_of_y, 1U << bits,
                             hm_bits_at(message, HM_MESSAGE_BYTES, high, bits), modulus);
    }
    mp_limb_t plain[HM_MAX_LIMBS];
    hm_reduce(plain, value, modulus);
    hm_normalise(plain, modulus);
    memcpy(ciphertext, plain, modulus->bytes);
    return true;
}
