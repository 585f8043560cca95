/* Keccak-f[1600] of FIPS 202, on four states at once. */
#ifndef HM_KECCAK_H
#define HM_KECCAK_H

#include <stddef.h>
#include <stdint.h>

enum {
    HM_KECCAK_WAYS = 4,
    HM_KECCAK_LANES = 25,
    HM_MAX_KERNELS = 2,
};

/* Interleaved, so that one vector holds the same lane of every state. */
typedef struct {
    uint64_t lanes[HM_KECCAK_LANES][HM_KECCAK_WAYS];
} hm_states;

typedef void hm_permute(hm_states *states);

typedef struct {
    const char *name;
    hm_permute *permute;
} hm_kernel;

/* Lists the kernels that this processor can run, fastest first, and returns their number. */
size_t hm_kernels(hm_kernel found[HM_MAX_KERNELS]);

#endif
