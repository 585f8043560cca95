#include "hushmeter/internal/energy_register.h"

#include "hushmeter/internal/bytes.h"

enum {
    WATT_MILLISECONDS_PER_UNIT = 36
};

/* A clock that was set back a little makes no time pass. */
static uint32_t elapsed(uint32_t since, uint32_t now) {
    return now - since <= INT32_MAX ? now - since : 0;
}

uint64_t hm_register_limit(uint32_t elapsed_ms, uint32_t highest_watts) {
    return (uint64_t)highest_watts * (elapsed_ms + HM_REGISTER_LAG_MS) / WATT_MILLISECONDS_PER_UNIT;
}

/* When one part of a sum wraps, the sum falls by just as much as a lone register would. */
uint64_t hm_register_rise(uint64_t before, const struct hm_level *level) {
    if (level->energy >= before) {
        return level->energy - before;
    }
    if (level->whole_digits == 0) {
        return HM_NO_RISE;
    }
    /* Only from the last tenth of its span, or a short register's step back would pass for one. */
    uint64_t tenth = hm_power_of_ten(HM_ENERGY_DECIMALS + level->whole_digits - 1);
    uint64_t rise = 10 * tenth - (before - level->energy);
    return rise <= tenth ? rise : HM_NO_RISE;
}

static bool same_source(const struct hm_level *before, const struct hm_level *level) {
    return before->present && before->source == level->source;
}

static bool fell_to_zero(const struct hm_level *before, const struct hm_level *level) {
    return same_source(before, level) && (level->zero_parts & ~before->zero_parts) != 0;
}

static uint64_t believable_rise(const struct hm_level *before, const struct hm_level *level,
                                uint32_t elapsed_ms, uint32_t highest_watts) {
    if (!same_source(before, level) || fell_to_zero(before, level)) {
        return HM_NO_RISE;
    }
    uint64_t rise = hm_register_rise(before->energy, level);
    return rise <= hm_register_limit(elapsed_ms, highest_watts) ? rise : HM_NO_RISE;
}

struct hm_judgement hm_register_judge(struct hm_register *reg, const struct hm_level *level,
                                      uint32_t now, uint32_t highest_watts) {
    if (!level->present) {
        return (struct hm_judgement){HM_LEVEL_BLANK, false};
    }
    uint64_t from_believed =
        believable_rise(&reg->believed, level, elapsed(reg->believed_at, now), highest_watts);
    uint64_t from_doubted =
        believable_rise(&reg->doubted, level, elapsed(reg->doubted_at, now), highest_watts);
    struct hm_judgement judgement = {HM_LEVEL_FIRST, false};

    if (from_doubted < from_believed) {
        judgement = (struct hm_judgement){HM_LEVEL_CONFIRMS, from_doubted == 0};
    } else if (from_believed != HM_NO_RISE) {
        judgement = (struct hm_judgement){HM_LEVEL_FOLLOWS, from_believed == 0};
    } else if (fell_to_zero(&reg->believed, level) || fell_to_zero(&reg->doubted, level)) {
        return (struct hm_judgement){HM_LEVEL_BLANK, false};
    } else if (reg->believed.present) {
        reg->doubted = *level;
        reg->doubted_at = now;
        return (struct hm_judgement){HM_LEVEL_DOUBTED, false};
    }
    reg->believed = *level;
    reg->believed_at = now;
    hm_wipe(&reg->doubted, sizeof reg->doubted);
    return judgement;
}

void hm_register_age(struct hm_register *reg, uint32_t now, uint32_t memory_ms) {
    if (reg->believed.present && elapsed(reg->believed_at, now) > memory_ms) {
        hm_wipe(&reg->believed, sizeof reg->believed);
    }
    if (reg->doubted.present && elapsed(reg->doubted_at, now) > memory_ms) {
        hm_wipe(&reg->doubted, sizeof reg->doubted);
    }
}
