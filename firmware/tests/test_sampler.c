#include "hushmeter/internal/p1.h"
#include "hushmeter/internal/sampler.h"
#include "suites.h"
#include "telegram.h"

#define SLOT_MS (INTERVAL_S * INT64_C(1000))
#define WINDOW_MS (SLOT_MS / 10)
#define DAY_MS (48 * SLOT_MS)
#define YEAR_MS (365 * DAY_MS)
#define GAP (-1)
#define UNSEEN (-2)
#define BASE 4000000u /* Wh. */

/* Times count from the start of slot NOW, and so does `seen`. */
static struct hm_blob blob;
static struct hm_sampler sampler;
static int64_t seen[HM_DIRECTIONS][256];
static uint32_t origin;
static unsigned elsewhere;

#define ASSERT_SLOTS(direction, ...)                                                               \
    do {                                                                                           \
        const int64_t expected[] = {__VA_ARGS__, UNSEEN};                                          \
        TEST_ASSERT_EQUAL_INT64_ARRAY(expected, seen[direction], HM_COUNT(expected));              \
    } while (0)

static void on_slots(void *context, const struct hm_slots *slots) {
    (void)context;
    for (uint32_t n = 0; n < slots->count; n++) {
        uint32_t index = slots->first + n - origin;
        elsewhere += index >= HM_COUNT(seen[0]);
        for (size_t i = 0; i < blob.channel_count && index < HM_COUNT(seen[0]); i++) {
            TEST_ASSERT_EQUAL_INT64_MESSAGE(UNSEEN, seen[i][index], "a slot came twice");
            seen[i][index] = (unsigned)slots->present >> i & 1u ? (int64_t)slots->scaled[i] : GAP;
        }
    }
}

static void look_from(uint32_t slot) {
    origin = slot;
    elsewhere = 0;
    for (size_t i = 0; i < HM_COUNT(seen[0]); i++) {
        seen[HM_IMPORT][i] = seen[HM_EXPORT][i] = UNSEEN;
    }
}

static void start(void) {
    blob =
        (struct hm_blob){.interval_s = INTERVAL_S,
                         .channels = {{.number = 0, .decimals = 3}, {.number = 1, .decimals = 3}},
                         .channel_count = 2,
                         .input = {HM_INPUT_P1, 60000, 0}};
    hm_sampler_init(&sampler, &blob, on_slots, NULL);
    look_from(NOW);
}

static uint32_t tick(int64_t ms) {
    return hm_sampler_tick(&sampler, (uint64_t)(NOW * SLOT_MS + ms));
}

static void send_lines(int64_t ms, const char *lines) {
    struct hm_p1 p1 = {.state = 0};
    struct hm_level levels[HM_DIRECTIONS];
    for (const char *text = telegram_of(lines); *text != '\0'; text++) {
        if (hm_p1_feed(&p1, levels, (uint8_t)*text) == HM_P1_TELEGRAM) {
            hm_sampler_observe(&sampler, levels, (uint64_t)(NOW * SLOT_MS + ms));
        }
    }
}

static void send(int64_t ms, uint64_t imported, uint64_t exported) {
    send_lines(ms, meter_lines("A", imported, 0, exported));
}

/* One telegram at each boundary, while the export climbs by 1 Wh a slot. */
static void send_at_boundaries(const uint64_t *imports, size_t count) {
    start();
    for (size_t i = 0; i < count; i++) {
        send((int64_t)i * SLOT_MS, imports[i], 500 + i);
    }
}

enum fault {
    NO_FAULT,
    ALL_ZERO,
    TARIFF_ZERO,
    SPIKE,
    SWAP,
    WRAP
};

/* Four slots at 3.6 kW. A passing fault lasts from `from_s` to `to_s`; a swap stays. */
static void run_household(unsigned period_s, enum fault fault, unsigned from_s, unsigned to_s) {
    start();
    for (unsigned s = 0; s <= 4 * INTERVAL_S; s += period_s) {
        enum fault now = s >= from_s && s <= to_s ? fault : NO_FAULT;
        uint64_t climbing = (fault == WRAP ? 1000000000u - from_s - 1 : BASE) + s;
        const char *lines = now == ALL_ZERO      ? meter_lines("A", 0, 0, 0)
                            : now == TARIFF_ZERO ? meter_lines("A", climbing, 0, 70)
                            : now == SPIKE       ? meter_lines("A", climbing + 900000, 300, 70)
                            : fault == SWAP && s >= from_s ? meter_lines("B", climbing + 20, 300, 0)
                                                           : meter_lines("A", climbing, 300, 70);
        send_lines(s * INT64_C(1000), lines);
    }
}

static const unsigned periods_s[] = {1, 10, 300, INTERVAL_S};

static void every_cadence_gives_the_same_slots(void) {
    for (size_t i = 0; i < HM_COUNT(periods_s); i++) {
        run_household(periods_s[i], NO_FAULT, 0, 0);
        ASSERT_SLOTS(HM_IMPORT, 1800, 1800, 1800, 1800);
        ASSERT_SLOTS(HM_EXPORT, 0, 0, 0, 0);
        TEST_ASSERT_EQUAL_UINT(0, elsewhere);
    }
}

static void a_tariff_that_wraps_gives_the_right_difference(void) {
    for (size_t i = 0; i < HM_COUNT(periods_s); i++) {
        run_household(periods_s[i], WRAP, 2400, 0);
        ASSERT_SLOTS(HM_IMPORT, 1800, 1800, 1800, 1800);
    }
}

static void a_short_register_that_steps_back_has_not_wrapped(void) {
    start();
    send_lines(0, "1-0:1.8.0(9.500*kWh)\n1-0:2.8.0(9.900*kWh)\n");
    send_lines(SLOT_MS, "1-0:1.8.0(9.400*kWh)\n1-0:2.8.0(0.100*kWh)\n");
    tick(SLOT_MS + WINDOW_MS + 1);
    ASSERT_SLOTS(HM_IMPORT, GAP);
    ASSERT_SLOTS(HM_EXPORT, 200);
}

static void a_passing_fault_inside_a_slot_costs_nothing(void) {
    for (enum fault fault = ALL_ZERO; fault <= SPIKE; fault++) {
        for (size_t i = 0; i + 1 < HM_COUNT(periods_s); i++) {
            run_household(periods_s[i], fault, 2400, fault == SPIKE ? 2400 : 3000);
            ASSERT_SLOTS(HM_IMPORT, 1800, 1800, 1800, 1800);
            ASSERT_SLOTS(HM_EXPORT, 0, 0, 0, 0);
        }
    }
}

static void a_fault_at_a_boundary_moves_it_to_the_next_telegram_or_makes_gaps(void) {
    for (enum fault fault = ALL_ZERO; fault <= SPIKE; fault++) {
        run_household(10, fault, 1800, 1800);
        ASSERT_SLOTS(HM_IMPORT, 1810, 1790, 1800, 1800);
        run_household(300, fault, 1800, 1800);
        ASSERT_SLOTS(HM_IMPORT, GAP, GAP, 1800, 1800);
        run_household(INTERVAL_S, fault, 1800, 1800);
        ASSERT_SLOTS(HM_IMPORT, GAP, GAP, 1800, 1800);
    }
}

static void a_lasting_zero_is_no_false_zero(void) {
    for (size_t i = 0; i < HM_COUNT(periods_s); i++) {
        run_household(periods_s[i], ALL_ZERO, 1800, 4000);
        ASSERT_SLOTS(HM_IMPORT, GAP, GAP, GAP, 1800);
        ASSERT_SLOTS(HM_EXPORT, GAP, GAP, GAP, 0);
    }
}

static void zero_at_boot_is_no_spike_even_on_a_nearly_new_meter(void) {
    start();
    send(0, 0, 0);
    send(SLOT_MS, 0, 0);
    send(2 * SLOT_MS, 6000, 2000);
    send(3 * SLOT_MS, 6100, 2000);
    ASSERT_SLOTS(HM_IMPORT, GAP, GAP, 100);
    ASSERT_SLOTS(HM_EXPORT, GAP, GAP, 0);
}

static void an_export_that_starts_from_zero_is_believed(void) {
    start();
    send(0, BASE, 0);
    send(SLOT_MS, BASE, 0);
    send(2 * SLOT_MS, BASE, 350);
    ASSERT_SLOTS(HM_EXPORT, 0, 350);
}

static void a_register_that_stays_at_zero_is_believed_after_a_day(void) {
    start();
    for (int64_t slot = 0; slot <= 50; slot++) {
        send(slot * SLOT_MS, BASE, slot == 0 ? 900 : 0);
    }
    TEST_ASSERT_EQUAL_INT64(GAP, seen[HM_EXPORT][48]);
    TEST_ASSERT_EQUAL_INT64(0, seen[HM_EXPORT][49]);
}

static void a_swapped_meter_costs_one_slot_however_close_its_register(void) {
    for (size_t i = 0; i < HM_COUNT(periods_s); i++) {
        run_household(periods_s[i], SWAP, 2400, 0);
        ASSERT_SLOTS(HM_IMPORT, 1800, GAP, 1800, 1800);
        ASSERT_SLOTS(HM_EXPORT, 0, GAP, 0, 0);
    }
}

static void a_jump_that_stays_costs_one_slot_of_one_channel(void) {
    static const int64_t jumps[] = {30501, 5000000, -2501, -3000000};
    for (size_t i = 0; i < HM_COUNT(jumps); i++) {
        uint64_t level = (uint64_t)(BASE + 7 + jumps[i]);
        send_at_boundaries((uint64_t[]){BASE, BASE + 7, level, level + 2500, level + 2500}, 5);
        ASSERT_SLOTS(HM_IMPORT, 7, GAP, 2500, 0);
        ASSERT_SLOTS(HM_EXPORT, 1, 1, 1, 1);
    }
    send_at_boundaries((uint64_t[]){BASE, BASE - 3000, BASE - 6000, BASE - 3500, BASE - 500}, 5);
    ASSERT_SLOTS(HM_IMPORT, GAP, GAP, 2500, 3000);
}

/* The register may have dipped for one telegram, or stepped back for good: 1500 or 2500. */
static void a_step_back_that_is_soon_made_up_is_no_opening(void) {
    send_at_boundaries((uint64_t[]){BASE, BASE + 7, BASE - 993, BASE + 1507, BASE + 1510}, 5);
    ASSERT_SLOTS(HM_IMPORT, 7, GAP, GAP, 3);
}

static void a_brief_dip_at_a_boundary_is_no_new_level(void) {
    start();
    send(0, BASE, 0);
    send(SLOT_MS, BASE - 1000, 0);
    send(SLOT_MS + 5 * MINUTE, BASE + 100, 0);
    send(2 * SLOT_MS, BASE + 200, 0);
    tick(2 * SLOT_MS + WINDOW_MS + 1);
    ASSERT_SLOTS(HM_IMPORT, GAP, GAP);
}

static void many_small_excesses_do_not_add_up_to_a_spike(void) {
    start();
    for (int64_t s = 0; s <= INTERVAL_S; s++) {
        send(s * 1000, BASE + 400 * (uint64_t)s, 0);
    }
    ASSERT_SLOTS(HM_IMPORT, GAP);
}

static void the_window_includes_its_end(void) {
    for (int64_t late = 0; late <= 1; late++) {
        start();
        send(0, BASE, 0);
        send(SLOT_MS - 1, BASE + 90, 0);
        send(SLOT_MS + WINDOW_MS + late, BASE + 100, 0);
        send(2 * SLOT_MS, BASE + 300, 0);
        ASSERT_SLOTS(HM_IMPORT, late ? GAP : 100, late ? GAP : 200);
    }
}

static void a_doubted_boundary_is_given_up_as_its_window_passes(void) {
    send_at_boundaries((uint64_t[]){BASE, 2 * BASE}, 2);
    TEST_ASSERT_EQUAL_UINT(1, tick(SLOT_MS + WINDOW_MS));
    TEST_ASSERT_EQUAL_INT64(UNSEEN, seen[HM_EXPORT][0]);
    TEST_ASSERT_EQUAL_UINT(SLOT_MS - WINDOW_MS - 1, tick(SLOT_MS + WINDOW_MS + 1));
    ASSERT_SLOTS(HM_IMPORT, GAP);
    ASSERT_SLOTS(HM_EXPORT, 1);
}

static void a_register_that_stood_still_bridges_missed_boundaries(void) {
    start();
    send(0, BASE, 500);
    send(SLOT_MS / 2, BASE + 40, 510);
    tick(2 * SLOT_MS);
    send(3 * SLOT_MS + SLOT_MS / 2, BASE + 40, 511);
    send(4 * SLOT_MS, BASE + 45, 511);
    ASSERT_SLOTS(HM_IMPORT, 40, 0, 0, 5);
    ASSERT_SLOTS(HM_EXPORT, GAP, GAP, GAP, GAP);
}

static void silence_becomes_gaps_after_a_day(void) {
    start();
    send(0, BASE, 0);
    for (int64_t ms = 0; ms <= DAY_MS + SLOT_MS;) {
        ms += tick(ms);
    }
    for (size_t i = 0; i < 48; i++) {
        TEST_ASSERT_EQUAL_INT64(GAP, seen[HM_IMPORT][i]);
    }
}

static void the_slot_in_progress_at_boot_is_a_gap(void) {
    start();
    tick(-5 * SLOT_MS);
    send(SLOT_MS / 2, BASE, 0);
    send(SLOT_MS, BASE, 0);
    send(2 * SLOT_MS, BASE + 9, 0);
    ASSERT_SLOTS(HM_IMPORT, GAP, 9);
    TEST_ASSERT_EQUAL_UINT(0, elsewhere);
}

static void rounding_to_a_channels_decimals_does_not_drift(void) {
    start();
    blob.channels[0].decimals = 2;
    blob.channels[1].decimals = 5;
    for (unsigned i = 0; i <= 5; i++) {
        send(i * SLOT_MS, BASE + 4 * i, 4 * i);
    }
    ASSERT_SLOTS(HM_IMPORT, 0, 1, 0, 1, 0);
    ASSERT_SLOTS(HM_EXPORT, 400, 400, 400, 400, 400);
}

static void a_blob_may_have_the_export_alone(void) {
    start();
    blob.channel_count = 1;
    blob.channels[0].number = HM_EXPORT;
    send(0, BASE, 10);
    send(SLOT_MS, BASE + 5, 17);
    ASSERT_SLOTS(0, 7);
}

static void a_correction_of_seconds_across_a_boundary_costs_nothing(void) {
    start();
    send(0, BASE, 0);
    send(SLOT_MS + 1000, BASE + 100, 0);
    send(SLOT_MS - 5000, BASE + 101, 0);
    send(SLOT_MS, BASE + 102, 0);
    send(2 * SLOT_MS - 9000, BASE + 290, 0);
    send(2 * SLOT_MS + 9000, BASE + 300, 0);
    ASSERT_SLOTS(HM_IMPORT, 100, 200);
}

/* Goes on at 3.6 kW by the clock as it now is, and returns the register. */
static uint64_t draw(uint64_t level, int64_t from_ms, int64_t to_ms) {
    for (int64_t ms = from_ms; ms <= to_ms; ms += MINUTE, level += 60) {
        send(ms, level, 0);
    }
    return level;
}

static void a_clock_set_back_gives_no_slot_twice_and_no_long_slot(void) {
    static const int64_t steps[] = {10 * MINUTE, 2 * SLOT_MS, 20 * SLOT_MS};
    for (size_t i = 0; i < HM_COUNT(steps); i++) {
        start();
        uint64_t level = draw(BASE, 0, 2 * SLOT_MS + 20 * MINUTE);
        draw(level, 2 * SLOT_MS + 20 * MINUTE - steps[i], 4 * SLOT_MS);
        ASSERT_SLOTS(HM_IMPORT, 1800, 1800, GAP, 1800);
        TEST_ASSERT_EQUAL_UINT(0, elsewhere);
    }
}

static void a_clock_that_wanders_among_sampled_days_gives_none_twice(void) {
    start();
    uint64_t level = draw(BASE, 0, 4 * DAY_MS);
    level = draw(level, SLOT_MS, 3 * SLOT_MS);
    draw(level, 4 * DAY_MS - 2 * SLOT_MS, 4 * DAY_MS + 2 * SLOT_MS);
    TEST_ASSERT_EQUAL_INT64(GAP, seen[HM_IMPORT][4 * 48]);
    TEST_ASSERT_EQUAL_INT64(1800, seen[HM_IMPORT][4 * 48 + 1]);
}

static void a_leap_of_years_either_way_costs_the_open_slot(void) {
    for (int64_t leap = -3 * YEAR_MS; leap <= 3 * YEAR_MS; leap += 6 * YEAR_MS) {
        start();
        uint64_t level = draw(BASE, 0, SLOT_MS + 20 * MINUTE);
        tick(leap);
        ASSERT_SLOTS(HM_IMPORT, 1800, GAP);
        look_from((uint32_t)(NOW + leap / SLOT_MS));
        draw(level, leap, leap + 2 * SLOT_MS);
        ASSERT_SLOTS(HM_IMPORT, 1800, 1800);
        ASSERT_SLOTS(HM_EXPORT, 0, 0);
        TEST_ASSERT_EQUAL_UINT(0, elsewhere);
    }
}

static void a_leap_that_is_undone_gives_no_slot_twice(void) {
    for (int64_t leap = -3 * YEAR_MS; leap <= 3 * YEAR_MS; leap += 6 * YEAR_MS) {
        start();
        uint64_t level = draw(BASE, 0, 2 * SLOT_MS + MINUTE);
        level = draw(level, leap, leap + SLOT_MS);
        draw(level, SLOT_MS / 2, 4 * SLOT_MS);
        ASSERT_SLOTS(HM_IMPORT, 1800, 1800, GAP, 1800);
    }
}

void run_sampler_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(every_cadence_gives_the_same_slots);
    RUN_TEST(a_tariff_that_wraps_gives_the_right_difference);
    RUN_TEST(a_short_register_that_steps_back_has_not_wrapped);
    RUN_TEST(a_passing_fault_inside_a_slot_costs_nothing);
    RUN_TEST(a_fault_at_a_boundary_moves_it_to_the_next_telegram_or_makes_gaps);
    RUN_TEST(a_lasting_zero_is_no_false_zero);
    RUN_TEST(zero_at_boot_is_no_spike_even_on_a_nearly_new_meter);
    RUN_TEST(an_export_that_starts_from_zero_is_believed);
    RUN_TEST(a_register_that_stays_at_zero_is_believed_after_a_day);
    RUN_TEST(a_swapped_meter_costs_one_slot_however_close_its_register);
    RUN_TEST(a_jump_that_stays_costs_one_slot_of_one_channel);
    RUN_TEST(a_step_back_that_is_soon_made_up_is_no_opening);
    RUN_TEST(a_brief_dip_at_a_boundary_is_no_new_level);
    RUN_TEST(many_small_excesses_do_not_add_up_to_a_spike);
    RUN_TEST(the_window_includes_its_end);
    RUN_TEST(a_doubted_boundary_is_given_up_as_its_window_passes);
    RUN_TEST(a_register_that_stood_still_bridges_missed_boundaries);
    RUN_TEST(silence_becomes_gaps_after_a_day);
    RUN_TEST(the_slot_in_progress_at_boot_is_a_gap);
    RUN_TEST(rounding_to_a_channels_decimals_does_not_drift);
    RUN_TEST(a_blob_may_have_the_export_alone);
    RUN_TEST(a_correction_of_seconds_across_a_boundary_costs_nothing);
    RUN_TEST(a_clock_set_back_gives_no_slot_twice_and_no_long_slot);
    RUN_TEST(a_clock_that_wanders_among_sampled_days_gives_none_twice);
    RUN_TEST(a_leap_of_years_either_way_costs_the_open_slot);
    RUN_TEST(a_leap_that_is_undone_gives_no_slot_twice);
}
