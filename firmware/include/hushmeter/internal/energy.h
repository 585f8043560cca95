/* Energy in fixed point, and what an input says about one cumulative register. */
#ifndef HUSHMETER_INTERNAL_ENERGY_H
#define HUSHMETER_INTERNAL_ENERGY_H

#include <stdbool.h>
#include <stdint.h>

/* Energy is counted in units of 10^-8 kWh. Nine registers of 10 whole digits add up in 64 bits. */
#define HM_ENERGY_DECIMALS 8u
#define HM_ENERGY_WHOLE_DIGITS 10u

/* Numbered as the channels that they supply. */
enum hm_direction {
    HM_IMPORT,
    HM_EXPORT,
    HM_DIRECTIONS
};

/* A total register, or the sum of tariff registers: its parts. */
struct hm_level {
    uint64_t energy;
    uint32_t source;      /* A hash of the equipment id and of which parts there are. */
    uint16_t zero_parts;  /* Bit n: tariff n reads zero. Bit 0 stands for the total. */
    uint8_t whole_digits; /* A part wraps at 10 to this power, in kWh. 0 if it never does. */
    bool present;
};

/* `value` times 10 to the power of `exponent`, mod 2^64, with no branch on `value`. */
uint64_t hm_shift_decimal(uint64_t value, unsigned exponent);

static inline uint64_t hm_power_of_ten(unsigned exponent) {
    return hm_shift_decimal(1, exponent);
}

/* Rounds down. Unlike the compiler's, it does not branch on `dividend`. `divisor` is below 2^63. */
uint64_t hm_divide(uint64_t dividend, uint64_t divisor);

#endif
