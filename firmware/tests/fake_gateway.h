/*
 * Broker and gateway in one, at the far end of the fake board's link. It follows the protocol
 * unless told otherwise, and fails the test if it ever sees two ciphertexts under one label.
 */
#ifndef HUSHMETER_TEST_FAKE_GATEWAY_H
#define HUSHMETER_TEST_FAKE_GATEWAY_H

#include "fake_board.h"

#define NO_STATUS (-1)
#define WELCOME_EXTRA_BYTES 3 /* Such as a later format might add. */

struct uplink {
    uint8_t kind;
    size_t length;
    uint8_t body[HM_MAX_BODY_BYTES];
};

struct sighting {
    struct hm_subject subject;
    uint8_t digest[HM_DIGEST_BYTES];
    unsigned times;
    bool stored;
    uint16_t earlier; /* The sighting before it in its chain, counted from 1; 0 for none. */
};

struct fake_gateway {
    uint64_t utc_minus_uptime;
    bool operators_word;
    bool ignores_hellos;
    bool ignores_records;
    void (*on_errand)(const struct uplink *uplink); /* Member requests and consent answers. */
    int next_status; /* Answers the next record with this, and stores nothing. */

    uint8_t seeds[512][HM_ID_BYTES]; /* In order of enrolment; the last is current. */
    uint32_t seed_count;
    uint32_t generation;
    struct sighting readings[8192];
    size_t reading_count;
    uint16_t chains[4096]; /* By slot, modulo their number. */

    unsigned hellos;
    unsigned records; /* Enrolments and readings, repeats included. */
    struct uplink last_hello;
    struct uplink last_record;
    uint8_t last_frame[128]; /* Downlink. */
    size_t last_frame_length;
};

extern struct fake_gateway gateway;

void gateway_init(uint32_t slot);
void gateway_set_slot(uint32_t slot);

/* Answers whatever the meter has sent. */
void gateway_serve(void);

/* Answers the last hello. */
void gateway_welcome(void);
void gateway_receipt(const struct sighting *sighting, uint8_t status);

size_t gateway_seal(uint8_t *frame, uint8_t kind, const uint8_t *body, size_t length);
void gateway_publish(const uint8_t *frame, size_t length);

/* What was seen under a label, or NULL. */
struct sighting *gateway_find(const struct hm_subject *label);
unsigned gateway_stored_count(uint32_t slot);

#endif
