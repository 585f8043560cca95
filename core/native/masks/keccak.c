#include "keccak.h"

#include <string.h>

enum {
    ROUNDS = 24,
};

static const uint64_t iota[ROUNDS] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
    0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

static const unsigned rho[HM_KECCAK_LANES] = {
    0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14,
};

#define UNROLLED _Pragma("GCC unroll 5")
#define ROTATE(lane, bits) ((lane) << (bits) | (lane) >> ((64 - (bits)) % 64))

#define LANE uint64_t
#define ROUND scalar_round
#include "keccak_round.h"

static void permute_portable(hm_states *states) {
    for (size_t way = 0; way < HM_KECCAK_WAYS; way++) {
        uint64_t even[HM_KECCAK_LANES], odd[HM_KECCAK_LANES];
        for (size_t lane = 0; lane < HM_KECCAK_LANES; lane++) {
            even[lane] = states->lanes[lane][way];
        }
        for (size_t round = 0; round < ROUNDS; round += 2) {
            scalar_round(odd, even, iota[round]);
            scalar_round(even, odd, iota[round + 1]);
        }
        for (size_t lane = 0; lane < HM_KECCAK_LANES; lane++) {
            states->lanes[lane][way] = even[lane];
        }
    }
}

#ifdef __x86_64__
#include <immintrin.h>

typedef uint64_t four_lanes __attribute__((vector_size(HM_KECCAK_WAYS * sizeof(uint64_t))));

#define LANE four_lanes
#define ROUND __attribute__((target("avx2"))) vector_round
#include "keccak_round.h"

__attribute__((target("avx2"))) static void permute_avx2(hm_states *states) {
    four_lanes even[HM_KECCAK_LANES], odd[HM_KECCAK_LANES];
    memcpy(even, states->lanes, sizeof even);
    for (size_t round = 0; round < ROUNDS; round += 2) {
        vector_round(odd, even, iota[round]);
        vector_round(even, odd, iota[round + 1]);
    }
    memcpy(states->lanes, even, sizeof even);
    _mm256_zeroall(); /* the permutation is invertible, so its state is as secret as the seed */
}
#endif

size_t hm_kernels(hm_kernel found[HM_MAX_KERNELS]) {
    size_t count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        found[count++] = (hm_kernel){"avx2", permute_avx2};
    }
#endif
    found[count++] = (hm_kernel){"portable", permute_portable};
    return count;
}
