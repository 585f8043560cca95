#include "hushmeter/internal/shake.h"

#include <KeccakSponge.h>

#include "hushmeter/internal/bytes.h"

/* FIPS 202's parameters for SHAKE128. With them, none of the sponge's calls can fail. */
enum {
    RATE_BITS = 1344,
    CAPACITY_BITS = 256,
    SUFFIX = 0x1F
};

void hm_shake128(uint8_t *out, size_t length, const struct hm_bytes *parts, size_t part_count) {
    KeccakWidth1600_SpongeInstance sponge;
    (void)KeccakWidth1600_SpongeInitialize(&sponge, RATE_BITS, CAPACITY_BITS);
    for (size_t i = 0; i < part_count; i++) {
        (void)KeccakWidth1600_SpongeAbsorb(&sponge, parts[i].data, parts[i].length);
    }
    (void)KeccakWidth1600_SpongeAbsorbLastFewBits(&sponge, SUFFIX);
    (void)KeccakWidth1600_SpongeSqueeze(&sponge, out, length);
    hm_wipe(&sponge, sizeof sponge);
}
