/* The hardware generator. It runs only during a call, which is also how it recovers from errors. */
#include "drivers.h"

#define RNG_ERRORS (RNG_SR_CECS | RNG_SR_SECS | RNG_SR_CEIS | RNG_SR_SEIS)

enum {
    MOST_POLLS = 10000 /* Milliseconds' worth, where a word takes microseconds. */
};

static bool next_word(uint32_t *word) {
    for (uint32_t polls = 0; polls < MOST_POLLS; polls++) {
        if (RNG_SR & RNG_SR_DRDY) {
            *word = RNG_DR;
            return (RNG_SR & RNG_ERRORS) == 0; /* CEIS and SEIS latch, so this covers the word. */
        }
    }
    return false;
}

bool board_entropy(uint8_t *out, size_t length) {
    RNG_SR = 0;
    RNG_CR = RNG_CR_RNGEN;
    uint32_t word = 0;
    bool healthy = next_word(&word); /* The first after enabling is not to be used. */
    for (size_t i = 0; healthy && i < length; i++) {
        if (i % sizeof word == 0) {
            healthy = next_word(&word);
        }
        out[i] = (uint8_t)word;
        word >>= 8;
    }
    RNG_CR = 0;
    return healthy;
}
