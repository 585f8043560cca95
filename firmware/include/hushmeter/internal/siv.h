/* AES-SIV (RFC 5297) with AES-128, in place. */
#ifndef HUSHMETER_INTERNAL_SIV_H
#define HUSHMETER_INTERNAL_SIV_H

#include "hushmeter/blob.h"

#define HM_SIV_KEY_BYTES 32
#define HM_SIV_BYTES 16

void hm_siv_seal(uint8_t iv[HM_SIV_BYTES], uint8_t *text, size_t length,
                 const uint8_t key[HM_SIV_KEY_BYTES], const struct hm_bytes *associated,
                 size_t associated_count);

/* On HM_ERR_FRAME, `text` is wiped. */
enum hm_error hm_siv_open(uint8_t *text, size_t length, const uint8_t iv[HM_SIV_BYTES],
                          const uint8_t key[HM_SIV_KEY_BYTES], const struct hm_bytes *associated,
                          size_t associated_count);

#endif
