/* Outages, traffic and wear on the boards' whole journals. docs/durability.md quotes the tables. */
#include "suites.h"

#define WEEK (7 * DAY)

static const struct hm_flash_geometry *const boards[] = {&nrf52840_flash, &stm32l072_flash};
static const uint32_t intervals[] = {30 * MINUTE, 15 * MINUTE};
static const struct hm_value values[] = {{true, 250}, {true, 40}};

static uint32_t interval_ms;
static uint32_t next_slot;

static void start(const struct hm_flash_geometry *geometry, size_t modulus_bytes, size_t channels,
                  uint32_t interval) {
    rig_init(geometry, modulus_bytes, channels);
    interval_ms = interval;
    fixture.blob.interval_s = interval / SECOND;
    gateway_set_slot(next_slot = NOW);
    rig_run(0);
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
}

/* Offers each slot's reading as the slot ends, until the next is due. Returns how many it kept. */
static uint32_t live(uint32_t slots) {
    uint32_t kept = 0;
    for (; slots > 0; slots--) {
        uint64_t slot_end = (next_slot + UINT64_C(1)) * interval_ms - gateway.utc_minus_uptime;
        rig_run(slot_end - HM_MIN(board.now, slot_end));
        kept += rig_offer(next_slot++, values, interval_ms) == HM_OK;
    }
    rig_run(0);
    return kept;
}

static void lose_broker(void) {
    board.connect_result = -1;
    board.connected = false;
}

static void regain_broker(void) {
    board.connect_result = 1;
    rig_run(HM_BACKOFF_LIMIT_MS);
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
}

static uint32_t drops_reported(void) {
    return hm_load32(gateway.last_hello.body + 28);
}

static void assert_all_stored(void) {
    for (uint32_t slot = NOW; slot < next_slot; slot++) {
        TEST_ASSERT_EQUAL_UINT(1, gateway_stored_count(slot));
    }
    TEST_ASSERT_EQUAL_UINT(0, hm_meter_counters(&rig.meter).dropped);
    ASSERT_OK(rig.poll_error);
}

/* The worst start: the oldest reading of the outage pins a block that it shares with no other. */
static void live_until_one_more_fits_the_block(void) {
    const struct hm_journal *journal = &rig.meter.journal;
    while (journal->room / hm_record_span(&journal->store, rig_reading_bytes()) != 1) {
        TEST_ASSERT_EQUAL_UINT(1, live(1));
    }
}

static void a_day_in_full_or_a_week_in_lean_without_the_broker_loses_nothing(void) {
    for (size_t i = 0; i < 8; i++) {
        start(boards[i % 2], JL3072, 1 + i / 2 % 2, intervals[i / 4]);
        live_until_one_more_fits_the_block();
        lose_broker();
        uint32_t slots = (HM_LEAN ? WEEK : DAY) / interval_ms;
        if (!HM_LEAN && i == 7) {
            slots = 89; /* All that the STM32L072 holds of two channels in `full`. */
        }
        TEST_ASSERT_EQUAL_UINT(slots, live(slots));
        TEST_ASSERT_EQUAL_UINT(0, gateway_stored_count(next_slot - slots));
        regain_broker();
        assert_all_stored();
    }
}

static const struct journal_figures {
    const struct hm_flash_geometry *geometry;
    size_t modulus_bytes;
    size_t channels;
    uint32_t capacity;      /* In readings, from the worst start. */
    unsigned yearly_erases; /* Of the most worn sector, at 15 minutes. */
} journals[] = {
#if HM_LEAN
    {&nrf52840_flash, JL3072, 1, 2977, 12},
    {&nrf52840_flash, JL3072, 2, 2109, 17},
    {&stm32l072_flash, JL3072, 1, 1057, 32},
    {&stm32l072_flash, JL3072, 2, 749, 45},
#else
    {&nrf52840_flash, JL3072, 1, 559, 62},   {&nrf52840_flash, JL3072, 2, 249, 140},
    {&nrf52840_flash, JL2048, 1, 745, 47},   {&nrf52840_flash, JL2048, 2, 373, 93},
    {&stm32l072_flash, JL3072, 1, 199, 170}, {&stm32l072_flash, JL3072, 2, 89, 381},
    {&stm32l072_flash, JL2048, 1, 265, 127}, {&stm32l072_flash, JL2048, 2, 133, 254},
#endif
};

/* The next two bypass the encryption, and give the journal bodies of a reading's length. */
static enum hm_error append_reading(void) {
    static const uint8_t body[HM_RECORD_MAX_BODY_BYTES];
    return hm_journal_append(&rig.meter.journal, HM_KIND_FULL_READING,
                             &(struct hm_bytes){body, rig_reading_bytes()}, 1);
}

static void pass_reading(void) {
    ASSERT_OK(append_reading());
    ASSERT_OK(hm_journal_release(&rig.meter.journal, &rig.meter.journal.newest));
}

static void the_capacity_holds_from_every_position_in_a_block(void) {
    for (const struct journal_figures *row = journals; row < journals + HM_COUNT(journals); row++) {
        uint32_t least = UINT32_MAX;
        rig_init(row->geometry, row->modulus_bytes, row->channels);
        uint32_t span = hm_record_span(&rig.meter.journal.store, rig_reading_bytes());
        for (size_t passed = 1; passed <= HM_JOURNAL_BLOCK_BYTES / span; passed++) {
            board_init(row->geometry);
            rig_reboot(0);
            for (size_t i = 0; i < passed; i++) {
                pass_reading();
            }
            uint32_t kept = 0;
            while (append_reading() == HM_OK) {
                kept++;
            }
            least = HM_MIN(least, kept);
        }
        TEST_ASSERT_EQUAL_UINT(row->capacity, least);
    }
}

static void a_year_wears_every_sector_alike(void) {
    size_t rows = UNDER_SANITIZERS ? 1 : HM_COUNT(journals);
    for (const struct journal_figures *row = journals; row < journals + rows; row++) {
        const struct hm_journal *journal = &rig.meter.journal;
        unsigned least = UINT32_MAX, most = 0;
        rig_init(row->geometry, row->modulus_bytes, row->channels);
        for (uint32_t slot = 0; slot < 365 * 96; slot++) {
            pass_reading();
        }
        for (uint32_t at = journal->start; at < journal->end; at += row->geometry->sector_bytes) {
            least = HM_MIN(least, board.erases[at / row->geometry->sector_bytes]);
            most = HM_MAX(most, board.erases[at / row->geometry->sector_bytes]);
        }
        TEST_ASSERT_EQUAL_UINT(row->yearly_erases, most);
        TEST_ASSERT_UINT_WITHIN(1, most, least);
    }
}

static void beyond_the_capacity_the_newest_are_dropped_and_the_gateway_learns_how_many(void) {
    for (const struct journal_figures *row = journals; row < journals + HM_COUNT(journals); row++) {
        start(row->geometry, row->modulus_bytes, row->channels, 15 * MINUTE);
        rig.skips_ladders = true;
        live_until_one_more_fits_the_block();
        uint32_t first_dropped = next_slot + row->capacity;
        lose_broker();
        TEST_ASSERT_EQUAL_UINT(row->capacity, live(row->capacity + 25));
        regain_broker();
        TEST_ASSERT_EQUAL_UINT(6, live(6)); /* Up to the next hourly hello. */
        TEST_ASSERT_EQUAL_UINT(25, drops_reported());
        for (uint32_t slot = NOW; slot < next_slot; slot++) {
            TEST_ASSERT_EQUAL_UINT(slot - first_dropped >= 25, gateway_stored_count(slot));
        }
    }
}

static void a_days_traffic_is_as_documented(void) {
    static const struct {
        size_t modulus_bytes;
        size_t channels;
        uint32_t bytes[2][2]; /* Up and down, at 30 and at 15 minutes. */
    } rows[] = {
#if HM_LEAN
        {JL3072, 1, {{8520, 7704}, {13848, 12216}}},
        {JL3072, 2, {{10296, 7704}, {17400, 12216}}},
#else
        {JL3072, 1, {{26136, 7704}, {49080, 12216}}},
        {JL3072, 2, {{45432, 7704}, {87672, 12216}}},
        {JL2048, 1, {{19992, 7704}, {36792, 12216}}},
        {JL2048, 2, {{33144, 7704}, {63096, 12216}}},
#endif
    };
    for (size_t i = 0; i < 2 * HM_COUNT(rows); i++) {
        start(&nrf52840_flash, rows[i / 2].modulus_bytes, rows[i / 2].channels, intervals[i % 2]);
        rig_run(MINUTE);
        board.connected = false; /* So that hellos fall between readings, as they mostly do. */
        live(1);
        board.bytes_sent = board.bytes_received = gateway.hellos = 0;
        live(DAY / interval_ms);
        assert_all_stored();
        TEST_ASSERT_EQUAL_UINT(24, gateway.hellos);
        TEST_ASSERT_EQUAL_UINT(rows[i / 2].bytes[i % 2][0], board.bytes_sent);
        TEST_ASSERT_EQUAL_UINT(rows[i / 2].bytes[i % 2][1],
                               board.bytes_received - 24 * WELCOME_EXTRA_BYTES);
    }
}

static void meters_that_lose_the_broker_together_retry_slowly_and_come_back_apart(void) {
    enum {
        METERS = 40,
        BINS = 5
    };
    unsigned returns[BINS] = {0};
    for (int meter = 0; meter < METERS; meter++) {
        start(&nrf52_flash, TINY_MODULUS, 1, 30 * MINUTE);
        lose_broker();
        rig_run(DAY);
        TEST_ASSERT_UINT_WITHIN(20, 392, board.connects); /* One in 225 s, once it has slowed. */
        board.connect_result = 1;
        size_t bin = 0;
        for (rig_run(MINUTE); !board.connected; rig_run(MINUTE)) {
            TEST_ASSERT_TRUE(++bin < BINS);
        }
        returns[bin]++;
    }
    for (size_t bin = 0; bin < BINS; bin++) {
        TEST_ASSERT_TRUE(returns[bin] < METERS / 2);
    }
}

static int (*whole_send)(void *context, const uint8_t *data, size_t length);
static unsigned breaks;

/* Takes a few bytes or none, and now and then breaks in the middle of a packet. */
static int fitful_send(void *context, const uint8_t *data, size_t length) {
    size_t most = test_random() % 16;
    if (test_random() % (HM_LEAN ? 400 : 2000) == 0) {
        board.connected = false;
        breaks++;
    }
    return whole_send(context, data, HM_MIN(length, most));
}

static void a_backlog_drains_through_partial_sends_and_broken_connections(void) {
    start(&nrf52840_flash, JL3072, 2, 15 * MINUTE);
    lose_broker();
    live(96);
    whole_send = board.port.link_send;
    board.port.link_send = fitful_send;
    board.connect_result = 1;
    breaks = 0;
    for (unsigned ms = 0; !hm_meter_settled(&rig.meter); ms += 10) {
        TEST_ASSERT_TRUE(ms < 10 * MINUTE);
        rig_run(10); /* As a port would wake the meter once the link takes bytes again. */
    }
    TEST_ASSERT_TRUE(breaks >= 2);
    assert_all_stored();
}

static void a_burst_that_outruns_the_pool_is_delayed_and_none_of_it_lost(void) {
    unsigned delays = 0;
    start(&nrf52840_flash, JL3072, 2, 15 * MINUTE);
    lose_broker();
    rig_run(30 * interval_ms);
    for (; next_slot < NOW + 30; next_slot++) {
        if (hm_meter_record(&rig.meter, next_slot, values, 2) != HM_OK) {
            delays++;
            ASSERT_ERROR(HM_ERR_AGAIN, hm_meter_record(&rig.meter, next_slot, values, 2));
            ASSERT_OK(rig_offer(next_slot, values, 0));
        }
    }
    TEST_ASSERT_TRUE(delays >= 20);
    regain_broker();
    assert_all_stored();
}

static void uptime_passes_32_bits_online_and_in_an_outage(void) {
    for (int outage = 0; outage <= 1; outage++) {
        uint64_t utc_ms;
        start(&nrf52840_flash, TINY_MODULUS, 1, 30 * MINUTE);
        unsigned slots = (unsigned)((UINT64_C(1) << 32) / interval_ms) - 2;
        TEST_ASSERT_EQUAL_UINT(slots, live(slots));
        if (outage) {
            lose_broker();
        }
        unsigned hellos = gateway.hellos;
        TEST_ASSERT_EQUAL_UINT(6, live(6));
        TEST_ASSERT_EQUAL_UINT(outage ? 0 : 3, gateway.hellos - hellos);
        TEST_ASSERT_TRUE(board.now > UINT32_MAX && board.connects < (outage ? 70 : 2));
        ASSERT_OK(hm_meter_utc_ms(&rig.meter, &utc_ms));
        TEST_ASSERT_EQUAL_UINT64(board.now + gateway.utc_minus_uptime, utc_ms);
        regain_broker();
        assert_all_stored();
    }
}

/* Finding a queued reading takes the second pass. A pass reads each header more than once. */
static void a_mount_passes_over_a_full_journal_twice_at_most(void) {
    rig_init(&nrf52840_flash, JL3072, 1);
    while (board.erases[1] < 2) {
        pass_reading();
    }
    for (unsigned passes = 1; passes <= 2; passes++) {
        board.bytes_read = 0;
        rig_reboot(0);
        TEST_ASSERT_TRUE(board.bytes_read < passes * flash_size() * 9 / 5);
        ASSERT_OK(append_reading());
    }
}

static void after_a_torn_write_a_poll_does_not_search_the_whole_ring(void) {
    start(&nrf52840_flash, TINY_MODULUS, 1, 30 * MINUTE);
    gateway.ignores_records = true;
    live(1);
    flash[rig.meter.journal.head] = 0;
    rig_reboot(0);
    for (uint32_t polls = 0, sleep_ms; rig.meter.seed.stage != HM_SEED_IN_USE; polls++) {
        board.bytes_read = 0;
        ASSERT_OK(hm_meter_poll(&rig.meter, &sleep_ms));
        gateway_serve();
        TEST_ASSERT_TRUE(polls < 1000 && board.bytes_read < 2 * HM_JOURNAL_BLOCK_BYTES);
    }
    TEST_ASSERT_EQUAL_UINT(1, rig.meter.courier.in_flight);
}

void run_outage_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(a_day_in_full_or_a_week_in_lean_without_the_broker_loses_nothing);
    RUN_TEST(the_capacity_holds_from_every_position_in_a_block);
    RUN_TEST(a_year_wears_every_sector_alike);
    RUN_TEST(beyond_the_capacity_the_newest_are_dropped_and_the_gateway_learns_how_many);
    RUN_TEST(a_days_traffic_is_as_documented);
    RUN_TEST(meters_that_lose_the_broker_together_retry_slowly_and_come_back_apart);
    RUN_TEST(a_backlog_drains_through_partial_sends_and_broken_connections);
    RUN_TEST(a_burst_that_outruns_the_pool_is_delayed_and_none_of_it_lost);
    RUN_TEST(uptime_passes_32_bits_online_and_in_an_outage);
    RUN_TEST(a_mount_passes_over_a_full_journal_twice_at_most);
    RUN_TEST(after_a_torn_write_a_poll_does_not_search_the_whole_ring);
}
