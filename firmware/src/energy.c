#include "hushmeter/internal/energy.h"

/* By parts, because the compiler's 64-bit multiplication for Cortex-M0 branches on a carry. */
uint64_t hm_shift_decimal(uint64_t value, unsigned exponent) {
    while (exponent-- > 0) {
        uint32_t low = (uint32_t)value;
        uint32_t carry = ((low >> 16) * 10 + ((low & 0xFFFFu) * 10 >> 16)) >> 16;
        uint32_t high = (uint32_t)(value >> 32) * 10 + carry;
        value = (uint64_t)high << 32 | (uint32_t)(low * 10);
    }
    return value;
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
