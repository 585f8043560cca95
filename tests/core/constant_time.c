/* Run under Valgrind. Secrets are marked undefined, so Memcheck reports any branch or address that
 * depends on one. The numbers need only have the right shape. Usage: constant_time KERNEL [leak] */
#include <stdio.h>
#include <string.h>
#include <valgrind/memcheck.h>

#include "ladder.h"
#include "subgroup.h"

#define BYTES 256

static hm_ladder ladder;
static hm_subgroup group;

/* Valgrind runs ADX instructions, but its CPUID does not admit to them. */
static void force(hm_modulus *modulus, const char *kernel) {
    modulus->adx = strcmp(kernel, "gmp") != 0;
    modulus->lanes = strcmp(kernel, "avx2") == 0;
}

int main(int count, char **arguments) {
    unsigned char n[BYTES], y[BYTES], messages[HM_LANES * HM_MESSAGE_BYTES] = {0};
    unsigned char ciphertexts[HM_LANES * BYTES];
    memset(y, 0x35, BYTES);
    memset(n, 0xc7, BYTES);
    memset(n, 0, HM_MESSAGE_BYTES);
    n[0] = 1;
    if (count < 2 || !hm_ladder_init(&ladder, n, y, BYTES) ||
        !hm_subgroup_init(&group, n, y, BYTES / 2)) {
        return 2;
    }
    force(&ladder.modulus, arguments[1]);
    force(&group.prime, arguments[1]);

    VALGRIND_MAKE_MEM_UNDEFINED(messages, sizeof messages);
    if (!hm_encrypt(ciphertexts, messages, HM_LANES, &ladder)) {
        return 2;
    }

    VALGRIND_MAKE_MEM_UNDEFINED(group.prime.n, sizeof group.prime.n);
    VALGRIND_MAKE_MEM_UNDEFINED(group.prime.r_squared, sizeof group.prime.r_squared);
    VALGRIND_MAKE_MEM_UNDEFINED(group.inverse_powers, sizeof group.inverse_powers);
    mp_limb_t elements[HM_LANES][HM_MAX_LIMBS];
    hm_project(elements, ciphertexts, HM_LANES, &group.prime);
    hm_find_message(messages, elements[0], &group);
    hm_confirm_message(messages, elements[1], &group);
    if (count > 2 && messages[0] == 7) {
        puts("a branch on a secret");
    }
    return 0;
}
