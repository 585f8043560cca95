/* The long power of decryption. Mod a prime p = 2^128 p' + 1, the power p' removes x^(2^128) from
 * Enc(m) and leaves g^m, for g = y^p'. It runs in constant time. */
#ifndef HM_PROJECTION_H
#define HM_PROJECTION_H

#include "lanes.h"
#include "secret.h"

#define HM_MESSAGE_BYTES 16
#define HM_MAX_PRIME_BYTES 192
#define HM_MAX_PRIME_LIMBS (HM_MAX_PRIME_BYTES / sizeof(mp_limb_t))

/* Writes ciphertext^p' in Montgomery form, for up to HM_LANES ciphertexts twice as wide as p. */
void hm_project(mp_limb_t out[][HM_MAX_LIMBS], const unsigned char *ciphertexts, size_t count,
                const hm_modulus *prime);

#endif
