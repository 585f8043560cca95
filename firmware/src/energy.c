#include "hushmeter/internal/energy.h"

uint64_t hm_power_of_ten(unsigned exponent) {
    uint64_t power = 1;
    while (exponent-- > 0) {
        power *= 10;
    }
    return power;
}

uint64_t hm_divide(uint64_t dividend, uint64_t divisor) {
    uint64_t remainder = 0;
    for (int bit = 0; bit < 64; bit++) {
        remainder = remainder << 1 | dividend >> 63;
        uint64_t fits = ~(remainder - divisor) >> 63;
        remainder -= divisor & (0 - fits);
        dividend = dividend << 1 | fits; /* The quotient moves in as the dividend moves out. */
    }
    return dividend;
}
