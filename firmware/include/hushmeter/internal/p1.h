/* DSMR / P1 telegrams, parsed a byte at a time. Only the energy registers are kept. */
#ifndef HUSHMETER_INTERNAL_P1_H
#define HUSHMETER_INTERNAL_P1_H

#include "hushmeter/internal/energy.h"

enum hm_p1_outcome {
    HM_P1_NOTHING,
    HM_P1_TELEGRAM,
    HM_P1_REFUSED /* Its CRC is wrong or missing, or the next one began before its end. */
};

/* One direction's registers so far. In each set, bit n is tariff n, and bit 0 the total. */
struct hm_p1_registers {
    uint64_t energy; /* The total once it has been read; until then, the sum of the tariffs. */
    uint16_t named;
    uint16_t read;
    uint16_t zero;
    uint8_t whole_digits;
};

/* The line in hand: an OBIS code A-B:C.D.E*F, then (NUMBER*UNIT). */
struct hm_p1_line {
    uint64_t mantissa;
    uint32_t unit; /* Its letters in lower case, the last one lowest. */
    uint8_t code[6];
    uint8_t group; /* Of the code. */
    uint8_t whole_digits;
    uint8_t decimals;
    uint8_t header_letters; /* 0, or 1 + the letters after a `/` that may begin a header. */
    uint16_t header_crc;    /* From that `/` on. */
};

/* All zeros: between telegrams. */
struct hm_p1 {
    struct hm_p1_registers registers[HM_DIRECTIONS];
    struct hm_p1_line line;
    uint32_t equipment; /* A hash of its ids. */
    uint16_t crc;
    uint16_t stated_crc;
    uint8_t crc_digits;
    uint8_t state;
    bool names_version;
    bool in_history;

    /* Only these outlast a telegram: who sent the last good CRC. */
    bool has_sent_crc;
    uint32_t crc_sender;
};

/* Writes `levels` only with HM_P1_TELEGRAM. The caller wipes them after use. */
enum hm_p1_outcome hm_p1_feed(struct hm_p1 *p1, struct hm_level levels[HM_DIRECTIONS],
                              uint8_t byte);

/* Wipes the telegram in hand. HM_P1_REFUSED if there was one. */
enum hm_p1_outcome hm_p1_abandon(struct hm_p1 *p1);

#endif
