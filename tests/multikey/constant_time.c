/* Run under Valgrind. Secrets are marked undefined, so Memcheck reports any branch or address that
 * depends on one. The numbers need only have the right shape. Usage: constant_time KERNEL [leak] */
#include <string.h>
#include <valgrind/memcheck.h>

#include "methods.h"

#define BYTES 128

static bool run(bool squared, bool adx, bool leak) {
    unsigned char packed[3 * BYTES], number[2 * BYTES], digits[4];
    memset(packed, 0xc7, sizeof packed);
    memset(number, 0x35, sizeof number);
    memset(digits, 0x9a, sizeof digits);
    hm_ring ring;
    if (!hm_ring_init(&ring, packed, squared ? 3 * BYTES : 2 * BYTES, squared)) {
        return false;
    }
    ring.adx = adx; /* Valgrind runs ADX instructions, but its CPUID does not admit to them. */

    hm_element base, power;
    VALGRIND_MAKE_MEM_UNDEFINED(number, sizeof number);
    hm_ring_load(base, number, &ring);
    VALGRIND_MAKE_MEM_UNDEFINED(digits, sizeof digits);
    VALGRIND_MAKE_MEM_UNDEFINED(ring.n, sizeof ring.n);
    VALGRIND_MAKE_MEM_UNDEFINED(ring.r_squared, sizeof ring.r_squared);
    VALGRIND_MAKE_MEM_UNDEFINED(&ring.negated_inverse, sizeof ring.negated_inverse);
    const hm_exponent exponent = {digits, sizeof digits};
    hm_secret_power(power, base, exponent, &ring);
    hm_ring_store(number, power, &ring);
    return !leak || hm_product_of_powers(power, packed, exponent, 1, &ring);
}

int main(int count, char **arguments) {
    const bool adx = count > 1 && strcmp(arguments[1], "adx") == 0;
    return run(true, adx, false) && run(false, adx, count > 2) ? 0 : 2;
}
