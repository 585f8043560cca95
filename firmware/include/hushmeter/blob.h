/* The provisioning blob: who the meter is, its keys, and what it measures. */
#ifndef HUSHMETER_BLOB_H
#define HUSHMETER_BLOB_H

#include <stddef.h>
#include <stdint.h>

#include "hushmeter/config.h"
#include "hushmeter/error.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HM_ID_BYTES 8 /* Of a key, a meter and a seed alike. */
#define HM_LINK_KEY_BYTES 32
#define HM_MAX_PRODUCTS 4
#define HM_MAX_TEXT_BYTES 255 /* Of the broker's host name, the user name and the password. */
#define HM_TABLE_ENTRIES 16

/* A multi-key blob's table holds so many numbers, and then so many tables. */
#define HM_TABLE_CONSTANTS 4
#define HM_COMB_TABLES 4

struct hm_bytes {
    const uint8_t *data;
    size_t length;
};

struct hm_channel {
    uint16_t number;
    uint16_t decimals;
    int32_t minimum;
    int32_t maximum;
};

struct hm_product {
    uint16_t number;
    uint8_t left; /* The factors, as indices into the blob's channels. */
    uint8_t right;
};

enum hm_input_kind {
    HM_INPUT_P1 = 1,      /* DSMR 4 and later: 115200 baud, 8N1. */
    HM_INPUT_P1_SLOW = 2, /* DSMR 2 and 3: 9600 baud, 7E1. Read it as 8N1: bit 7 is parity. */
    HM_INPUT_PULSES = 3
};

struct hm_input {
    enum hm_input_kind kind;
    uint32_t highest_watts; /* A register that climbs faster is not believed. */
    uint32_t pulses_per_kwh;
};

/* A checked view of a blob. Its pointers lead into the blob, which must stay where it is. */
struct hm_blob {
    const uint8_t *key_id;
    const uint8_t *meter_id;
    const uint8_t *uplink_key;
    const uint8_t *downlink_key;
    uint32_t interval_s;

    struct hm_channel channels[HM_MAX_CHANNELS];
    size_t channel_count;
    struct hm_product products[HM_MAX_PRODUCTS];
    size_t product_count;

    struct hm_input input;

    const void *modulus;
    const void *table;
    size_t modulus_bytes; /* Of a ciphertext's numbers: those of N or, if multi-key, of N^2. */
#if HM_MULTIKEY
    const uint8_t *generator;
    const uint8_t *verifier; /* The helper's point on P-256. */
#endif

    uint16_t broker_port;
    struct hm_bytes broker_host; /* Not terminated. `data` is NULL where a field is absent. */
    struct hm_bytes user_name;
    struct hm_bytes password;
};

/* `data` must be aligned to 8 bytes. `capacity` may exceed the blob, as a flash partition does. */
enum hm_error hm_blob_parse(struct hm_blob *blob, const void *data, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
