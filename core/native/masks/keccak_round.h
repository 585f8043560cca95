/* One round of Keccak-f[1600]. Included once for each kernel, which defines LANE, the type that
 * it computes in, and ROUND, the function's name. Unrolled, every index and shift is a constant. */

static inline __attribute__((always_inline)) void ROUND(LANE *restrict out, const LANE *restrict in,
                                                        uint64_t constant) {
    LANE parity[5], theta[5];
    UNROLLED for (unsigned x = 0; x < 5; x++) {
        parity[x] = in[x] ^ in[x + 5] ^ in[x + 10] ^ in[x + 15] ^ in[x + 20];
    }
    UNROLLED for (unsigned x = 0; x < 5; x++) {
        theta[x] = parity[(x + 4) % 5] ^ ROTATE(parity[(x + 1) % 5], 1u);
    }
    UNROLLED for (unsigned y = 0; y < 5; y++) {
        LANE row[5];
        UNROLLED for (unsigned x = 0; x < 5; x++) {
            const unsigned column = (x + 3 * y) % 5, source = column + 5 * x; /* pi */
            const LANE lane = in[source] ^ theta[column];
            row[x] = ROTATE(lane, rho[source]);
        }
        UNROLLED for (unsigned x = 0; x < 5; x++) {
            out[x + 5 * y] = row[x] ^ (~row[(x + 1) % 5] & row[(x + 2) % 5]); /* chi */
        }
    }
    out[0] ^= constant;
}

#undef LANE
#undef ROUND
