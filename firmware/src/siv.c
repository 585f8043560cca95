#include "hushmeter/internal/siv.h"

#include <string.h>

#include <mbedtls/aes.h>
#include <mbedtls/constant_time.h>

#include "declassify.h"
#include "hushmeter/internal/bytes.h"

/* Mbed TLS has a CMAC, but it allocates. This one is RFC 4493's, on the block cipher alone. */

enum {
    BLOCK = 16
};

static void set_key(mbedtls_aes_context *aes, const uint8_t key[BLOCK]) {
    mbedtls_aes_init(aes);
    (void)mbedtls_aes_setkey_enc(aes, key, 8 * BLOCK); /* Fails only on another key length. */
}

static void encrypt_block(mbedtls_aes_context *aes, uint8_t block[BLOCK]) {
    (void)mbedtls_aes_crypt_ecb(aes, MBEDTLS_AES_ENCRYPT, block, block);
}

static void xor_into(uint8_t *out, const uint8_t *in, size_t length) {
    for (size_t i = 0; i < length; i++) {
        out[i] ^= in[i];
    }
}

/* Multiplies by x in GF(2^128). */
static void double_block(uint8_t block[BLOCK]) {
    unsigned reduction = 0x87u & (0u - (block[0] >> 7));
    for (size_t i = 0; i < BLOCK - 1; i++) {
        block[i] = (uint8_t)(block[i] << 1 | block[i + 1] >> 7);
    }
    block[BLOCK - 1] = (uint8_t)((unsigned)block[BLOCK - 1] << 1 ^ reduction);
}

/* The CMAC of `text`, with `ending`, unless that is NULL, XORed onto its last 16 bytes. */
static void cmac(uint8_t mac[BLOCK], mbedtls_aes_context *aes, const uint8_t *text, size_t length,
                 const uint8_t *ending) {
    size_t filled = 0;
    memset(mac, 0, BLOCK);
    for (size_t i = 0; i < length; i++) {
        if (filled == BLOCK) {
            encrypt_block(aes, mac);
            filled = 0;
        }
        mac[filled] ^= text[i];
        if (ending != NULL && length - i <= BLOCK) {
            mac[filled] ^= ending[BLOCK - (length - i)];
        }
        filled++;
    }

    uint8_t subkey[BLOCK] = {0};
    encrypt_block(aes, subkey);
    double_block(subkey);
    if (filled < BLOCK) {
        mac[filled] ^= 0x80;
        double_block(subkey);
    }
    xor_into(mac, subkey, BLOCK);
    encrypt_block(aes, mac);
    hm_wipe(subkey, sizeof subkey);
}

static void s2v(uint8_t iv[BLOCK], const uint8_t key[BLOCK], const struct hm_bytes *associated,
                size_t associated_count, const uint8_t *text, size_t length) {
    static const uint8_t zeros[BLOCK] = {0};
    mbedtls_aes_context aes;
    uint8_t sum[BLOCK];

    set_key(&aes, key);
    cmac(sum, &aes, zeros, BLOCK, NULL);
    for (size_t i = 0; i < associated_count; i++) {
        cmac(iv, &aes, associated[i].data, associated[i].length, NULL);
        double_block(sum);
        xor_into(sum, iv, BLOCK);
    }
    if (length >= BLOCK) {
        cmac(iv, &aes, text, length, sum);
    } else {
        double_block(sum);
        xor_into(sum, text, length);
        sum[length] ^= 0x80;
        cmac(iv, &aes, sum, BLOCK, NULL);
    }
    hm_wipe(sum, sizeof sum);
    mbedtls_aes_free(&aes);
}

static void apply_keystream(uint8_t *text, size_t length, const uint8_t key[BLOCK],
                            const uint8_t iv[BLOCK]) {
    mbedtls_aes_context aes;
    uint8_t counter[BLOCK];
    uint8_t keystream[BLOCK];

    set_key(&aes, key);
    memcpy(counter, iv, BLOCK);
    counter[8] &= 0x7F;
    counter[12] &= 0x7F;
    for (size_t done = 0; done < length; done += BLOCK) {
        memcpy(keystream, counter, BLOCK);
        encrypt_block(&aes, keystream);
        xor_into(text + done, keystream, HM_MIN(length - done, (size_t)BLOCK));

        unsigned carry = 1; /* It cannot pass the bit cleared in byte 12 in under 32 GiB. */
        for (size_t i = BLOCK - 1; i >= 12; i--) {
            carry += counter[i];
            counter[i] = (uint8_t)carry;
            carry >>= 8;
        }
    }
    hm_wipe(keystream, sizeof keystream);
    mbedtls_aes_free(&aes);
}

void hm_siv_seal(uint8_t iv[HM_SIV_BYTES], uint8_t *text, size_t length,
                 const uint8_t key[HM_SIV_KEY_BYTES], const struct hm_bytes *associated,
                 size_t associated_count) {
    s2v(iv, key, associated, associated_count, text, length);
    apply_keystream(text, length, key + BLOCK, iv);
}

enum hm_error hm_siv_open(uint8_t *text, size_t length, const uint8_t iv[HM_SIV_BYTES],
                          const uint8_t key[HM_SIV_KEY_BYTES], const struct hm_bytes *associated,
                          size_t associated_count) {
    uint8_t expected[BLOCK];
    apply_keystream(text, length, key + BLOCK, iv);
    s2v(expected, key, associated, associated_count, text, length);
    bool forged = mbedtls_ct_memcmp(expected, iv, BLOCK) != 0;
    hm_wipe(expected, sizeof expected);
    HM_DECLASSIFY(forged);
    if (forged) {
        hm_wipe(text, length);
        return HM_ERR_FRAME;
    }
    return HM_OK;
}
