/* SHAKE128, on XKCP. */
#ifndef HUSHMETER_INTERNAL_SHAKE_H
#define HUSHMETER_INTERNAL_SHAKE_H

#include "hushmeter/blob.h"

/* A string literal without its terminator, as an initialiser of struct hm_bytes. */
#define HM_TEXT(literal) {(const uint8_t *)(literal), sizeof(literal) - 1}

/* The first `length` bytes of the hash of the joined parts. */
void hm_shake128(uint8_t *out, size_t length, const struct hm_bytes *parts, size_t part_count);

#endif
