#include "hushmeter/internal/sampler.h"

#include <string.h>

#include "hushmeter/internal/bytes.h"

#define DAY_MS (24u * 60u * 60u * 1000u)

enum opening_state {
    OPENING_UNKNOWN,
    OPENING_DOUBTED, /* It counts if the register goes on from there. */
    OPENING_KNOWN
};

static uint32_t interval_ms(const struct hm_sampler *sampler) {
    return sampler->blob->interval_s * 1000u;
}

static uint32_t window_ms(const struct hm_sampler *sampler) {
    return interval_ms(sampler) / 10;
}

/* How long a level is remembered. A longer step of the clock is no passage of time. */
static uint32_t memory_ms(const struct hm_sampler *sampler) {
    return HM_MAX(DAY_MS, 2 * interval_ms(sampler));
}

static uint64_t start_of(const struct hm_sampler *sampler, uint32_t slot) {
    return (uint64_t)slot * interval_ms(sampler);
}

static uint32_t slot_at(const struct hm_sampler *sampler, uint64_t utc_ms) {
    uint64_t slot = utc_ms / interval_ms(sampler);
    return (uint32_t)HM_MIN(slot, UINT32_MAX - 1);
}

/* Counting from the awaited one. */
static uint32_t windows_passed(const struct hm_sampler *sampler, uint64_t utc_ms) {
    if (utc_ms <= start_of(sampler, sampler->boundary) + window_ms(sampler)) {
        return 0;
    }
    return slot_at(sampler, utc_ms - window_ms(sampler) - 1) + 1 - sampler->boundary;
}

void hm_sampler_init(struct hm_sampler *sampler, const struct hm_blob *blob,
                     hm_slots_handler *on_slots, void *context) {
    memset(sampler, 0, sizeof *sampler);
    sampler->blob = blob;
    sampler->on_slots = on_slots;
    sampler->context = context;
}

/* Both ends are rounded, so that the slots of any stretch add up to its rounded difference. */
static uint32_t scaled_difference(uint64_t opening, uint64_t rise, unsigned decimals) {
    uint64_t step = hm_power_of_ten(HM_ENERGY_DECIMALS - decimals);
    uint64_t scaled =
        hm_divide(opening + rise + step / 2, step) - hm_divide(opening + step / 2, step);
    return (uint32_t)HM_MIN(scaled, UINT32_MAX);
}

/* Takes the believed level as a channel's register at the awaited boundary. */
static void pass_boundary(struct hm_sampler *sampler, size_t index) {
    struct hm_sampler_channel *channel = &sampler->channels[index];
    const struct hm_level *closing = &channel->reg.believed;
    if (channel->opening_state == OPENING_KNOWN) {
        /* Each telegram is allowed some lag, which many of them must not add up to a spike. */
        uint64_t rise = hm_register_rise(channel->opening, closing);
        channel->has_value = rise <= hm_register_limit(interval_ms(sampler) + window_ms(sampler),
                                                       sampler->blob->input.highest_watts);
        if (channel->has_value) {
            channel->scaled =
                scaled_difference(channel->opening, rise, sampler->blob->channels[index].decimals);
        }
    }
    channel->opening = closing->energy;
    channel->opening_state = OPENING_KNOWN;
    channel->passed = true;
}

/* Whether the doubted level came in the awaited boundary's window. */
static bool doubted_at_boundary(const struct hm_sampler *sampler, const struct hm_register *reg) {
    uint32_t boundary_ms = (uint32_t)start_of(sampler, sampler->boundary);
    return reg->doubted.present && reg->doubted_at - boundary_ms <= window_ms(sampler);
}

/* Leaves out the slots that were handed over before a leap. */
static void hand_over(const struct hm_sampler *sampler, struct hm_slots *slots) {
    uint32_t end = slots->first + slots->count;
    while (slots->first < end) {
        uint32_t piece_end = end;
        bool is_new = true;
        for (size_t i = 0; i < HM_COUNT(sampler->earlier); i++) {
            const struct hm_stretch *earlier = &sampler->earlier[i];
            if (slots->first < earlier->first) {
                piece_end = HM_MIN(piece_end, earlier->first);
            } else if (slots->first < earlier->end) {
                piece_end = HM_MIN(piece_end, earlier->end);
                is_new = false;
            }
        }
        slots->count = (piece_end - slots->first) & HM_SLOTS_COUNT_MASK;
        if (is_new) {
            sampler->on_slots(sampler->context, slots);
        }
        slots->first = piece_end;
    }
}

/* Hands over the `count` slots that end at the awaited boundary and the next ones, and moves on. */
static void close_slots(struct hm_sampler *sampler, uint32_t count) {
    struct hm_slots slots = {.first = sampler->boundary - 1, .count = count & HM_SLOTS_COUNT_MASK};
    for (size_t i = 0; i < sampler->blob->channel_count; i++) {
        struct hm_sampler_channel *channel = &sampler->channels[i];
        if (!channel->passed) {
            bool doubted = count == 1 && doubted_at_boundary(sampler, &channel->reg);
            channel->opening = doubted ? channel->reg.doubted.energy : 0;
            channel->opening_state = doubted ? OPENING_DOUBTED : OPENING_UNKNOWN;
        }
        slots.scaled[i] = channel->scaled;
        slots.present = (slots.present | (unsigned)channel->has_value << i) & 3u;
        channel->scaled = 0;
        channel->has_value = channel->passed = false;
    }
    bool before_sampling = sampler->boundary == sampler->first_slot;
    sampler->boundary += count;
    sampler->heard_in_window = false;
    if (!before_sampling) {
        hand_over(sampler, &slots);
    }
    hm_wipe(&slots, sizeof slots);
}

/* Boundaries whose windows have passed. A register that has stood still holds for all of them. */
static void close_missed(struct hm_sampler *sampler, uint32_t count,
                         const bool unchanged[HM_DIRECTIONS]) {
    /* The first ends a slot that began with a register of its own; the rest are alike. */
    for (uint32_t run = 1; count > 0; count -= run, run = count) {
        for (size_t i = 0; i < sampler->blob->channel_count; i++) {
            if (unchanged[i]) {
                pass_boundary(sampler, i);
            }
        }
        close_slots(sampler, run);
    }
}

static void close_as_gaps(struct hm_sampler *sampler, uint32_t count) {
    static const bool none[HM_DIRECTIONS] = {false, false};
    close_missed(sampler, count, none);
}

static void stop(struct hm_sampler *sampler) {
    uint32_t after_open_slot = slot_at(sampler, sampler->latest_ms) + 1;
    if (after_open_slot >= sampler->boundary) {
        close_as_gaps(sampler, after_open_slot + 1 - sampler->boundary);
    }
    sampler->earlier[1] = sampler->earlier[0];
    sampler->earlier[0] = (struct hm_stretch){sampler->first_slot, sampler->boundary - 1};
    sampler->running = false;
}

static void follow_clock(struct hm_sampler *sampler, uint64_t utc_ms) {
    bool leapt = utc_ms > sampler->latest_ms + memory_ms(sampler);
    bool set_back = utc_ms + window_ms(sampler) + HM_REGISTER_LAG_MS < sampler->latest_ms;
    uint64_t boundary_ms = start_of(sampler, sampler->boundary);
    bool long_before =
        utc_ms + memory_ms(sampler) < boundary_ms && slot_at(sampler, utc_ms) < sampler->first_slot;
    if ((leapt && utc_ms >= boundary_ms) || long_before) {
        stop(sampler);
    }
    if (leapt || set_back || long_before) {
        /* The open slot would get the same minutes twice. Those before it are not given again. */
        hm_wipe(sampler->channels, sizeof sampler->channels);
        sampler->heard_in_window = false;
        sampler->latest_ms = utc_ms;
    }
    sampler->latest_ms = HM_MAX(sampler->latest_ms, utc_ms);
}

static void close_overdue(struct hm_sampler *sampler, uint64_t utc_ms) {
    if (sampler->heard_in_window && windows_passed(sampler, utc_ms) > 0) {
        close_slots(sampler, 1);
    }
    /* After silent windows the next telegram decides, while there is a level to compare it with. */
    bool remembers = false;
    for (size_t i = 0; i < sampler->blob->channel_count; i++) {
        struct hm_register *reg = &sampler->channels[i].reg;
        hm_register_age(reg, (uint32_t)utc_ms, memory_ms(sampler));
        remembers = remembers || reg->believed.present || reg->doubted.present;
    }
    if (!remembers) {
        close_as_gaps(sampler, windows_passed(sampler, utc_ms));
    }
}

uint32_t hm_sampler_tick(struct hm_sampler *sampler, uint64_t utc_ms) {
    if (sampler->running) {
        follow_clock(sampler, utc_ms);
    } else {
        sampler->latest_ms = utc_ms;
    }
    if (sampler->running) {
        close_overdue(sampler, utc_ms);
    }
    uint32_t into_slot = (uint32_t)(utc_ms % interval_ms(sampler));
    return into_slot <= window_ms(sampler) ? window_ms(sampler) + 1 - into_slot
                                           : interval_ms(sampler) - into_slot;
}

/* Keeps the opening only if the level that is now believed descends from it. */
static void apply_verdict(struct hm_sampler_channel *channel, enum hm_verdict verdict) {
    bool doubted = channel->opening_state == OPENING_DOUBTED;
    if (doubted && verdict == HM_LEVEL_CONFIRMS) {
        channel->opening_state = OPENING_KNOWN;
    } else if (verdict == HM_LEVEL_CONFIRMS || verdict == HM_LEVEL_FIRST ||
               (doubted && verdict != HM_LEVEL_BLANK)) {
        channel->opening_state = OPENING_UNKNOWN;
    }
}

static bool is_believed(enum hm_verdict verdict) {
    return verdict != HM_LEVEL_BLANK && verdict != HM_LEVEL_DOUBTED;
}

static void close_in_window(struct hm_sampler *sampler, const bool believed[HM_DIRECTIONS]) {
    bool all_passed = true;
    for (size_t i = 0; i < sampler->blob->channel_count; i++) {
        if (believed[i] && !sampler->channels[i].passed) {
            pass_boundary(sampler, i);
        }
        all_passed = all_passed && sampler->channels[i].passed;
    }
    sampler->heard_in_window = true;
    if (all_passed) {
        close_slots(sampler, 1);
    }
}

void hm_sampler_observe(struct hm_sampler *sampler, const struct hm_level levels[HM_DIRECTIONS],
                        uint64_t utc_ms) {
    (void)hm_sampler_tick(sampler, utc_ms);
    if (!sampler->running) {
        sampler->running = true;
        sampler->first_slot = sampler->boundary = slot_at(sampler, utc_ms);
    }
    /* A meter in service has drawn some energy, so this one has yet to load its registers. */
    bool blank = (levels[HM_IMPORT].zero_parts != 0) & (levels[HM_IMPORT].energy == 0);
    bool believed[HM_DIRECTIONS] = {false, false};
    bool unchanged[HM_DIRECTIONS] = {false, false};
    for (size_t i = 0; i < sampler->blob->channel_count; i++) {
        struct hm_sampler_channel *channel = &sampler->channels[i];
        const struct hm_level *level = &levels[sampler->blob->channels[i].number];
        if (blank && level->energy == 0) {
            continue;
        }
        struct hm_judgement judgement = hm_register_judge(&channel->reg, level, (uint32_t)utc_ms,
                                                          sampler->blob->input.highest_watts);
        apply_verdict(channel, judgement.verdict);
        believed[i] = is_believed(judgement.verdict);
        unchanged[i] = judgement.unchanged;
    }
    close_missed(sampler, windows_passed(sampler, utc_ms), unchanged);
    if (utc_ms >= start_of(sampler, sampler->boundary)) {
        close_in_window(sampler, believed);
    }
}

bool hm_sampler_wants_levels(const struct hm_sampler *sampler, uint64_t utc_ms) {
    return !sampler->running || utc_ms >= start_of(sampler, sampler->boundary);
}

bool hm_sampler_is_before(const struct hm_sampler *sampler, uint32_t slot) {
    return slot > (sampler->running ? sampler->boundary : slot_at(sampler, sampler->latest_ms));
}
