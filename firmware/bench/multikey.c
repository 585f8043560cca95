/* The requests that only the multi-key image serves, on a meter with no link and a blank flash. */
#include <string.h>

#include "bench.h"
#include "hushmeter/multikey.h"

static struct hm_meter meter;

static bool read_blank(void *context, uint8_t *out, size_t length, uint32_t offset) {
    (void)context;
    (void)offset;
    memset(out, 0xFF, length);
    return true;
}

void engine_init(void) {
    static const struct hm_port port = {
        .random = replay_entropy, .flash = {4096, 6, 4, 0xFF}, .flash_read = read_blank};
    require(hm_meter_init(&meter, &port, &blob, NULL, NULL) == HM_OK);
}

static void use_seed(const uint8_t *seed) {
    engine_init();
    entropy = seed;
    memcpy(meter.seed.secret, seed, HM_SEED_BYTES);
    memcpy(meter.seed.sealed_first_half, seed + HM_SEED_BYTES, blob.modulus_bytes);
    hm_seed_id(meter.seed.id, seed);
    meter.seed.stage = HM_SEED_IN_USE;
    hm_ladder_use_key(&meter.ladder, hm_seed_key(&meter.seed));
    meter.errands.setting = HM_CONSENT_APPROVE;
}

static void count_errands(void) {
    static uint8_t body[HM_MAX_BODY_BYTES];
    struct hm_tick tick = {0, HM_NEVER};
    uint32_t longest = 0;
    uint8_t kind;
    size_t length;
    while (meter.errands.waiting != 0) {
        uint32_t slice = COUNT(hm_errands_work, &meter, &tick, 0, 0);
        longest = HM_MAX(longest, slice);
    }
    answer(&longest, sizeof longest);
    if (hm_errands_next(&meter, &kind, body, &length, &tick) == HM_OK) {
        answer(body, length);
    }
}

static void count_frame(uint8_t kind, struct hm_bytes body) {
    COUNT(hm_errands_on_frame, &meter, kind, &body, 0);
    require(returned == HM_OK);
}

void engine_serve(uint32_t operation, const uint8_t *data, size_t length) {
    switch (operation) {
    case USE_SEED:
        use_seed(data);
        break;
    case OFFLINE:
        count_offline(&meter.pool, data);
        break;
    case FRAME:
        count_frame(data[0], (struct hm_bytes){data + 1, length - 1});
        break;
    case WORK:
        count_errands();
        break;
    default:
        require(false);
    }
}
