/*
 * A meter lives through three and a half laps of its ring. Before each slot the whole world is
 * saved, so the slot can be lived again with the power cut at each of its flash operations in turn.
 * After each cut the world is saved again, to do the same to the recovery.
 */
#include <stdio.h>
#include <stdlib.h>

#include "suites.h"

enum {
    CHANNELS = HM_LEAN ? 4 : 1, /* Long records make short laps. */
    THINNING = UNDER_SANITIZERS ? 7 : 1,
    FIRST = NOW - 10000,
    RECEIPTS_IN_RECOVERY = 2 * HM_WINDOW
};

/* What an observer of every write knows, whether or not the gateway ever hears of it. */
static struct ledger {
    struct hm_subject highest[HM_COUNT(gateway.seeds)]; /* Of the labels spent, for each seed. */
    size_t seed_count;
    struct hm_subject owed[2048]; /* Journalled, and not yet known to be stored. */
    size_t owed_count;
} ledger;

static struct world {
    struct board_snapshot board;
    struct fake_gateway gateway;
    struct rig rig;
    struct ledger ledger;
} before_slot, after_slot, after_cut;

/* Picks one in `stride` of the operations that it is asked about. */
struct sampler {
    unsigned stride;
    unsigned asked;
    unsigned cuts;
};

static struct sampler in_life, in_recovery;
static uint32_t lap_readings;

static bool picks(struct sampler *sampler) {
    return ++sampler->asked % sampler->stride == 0;
}

static void save(struct world *world) {
    board_save(&world->board);
    world->gateway = gateway;
    world->rig = rig;
    world->ledger = ledger;
}

static void restore(const struct world *world) {
    board_restore(&world->board);
    gateway = world->gateway;
    rig = world->rig;
    ledger = world->ledger;
}

static void spend(const struct hm_subject *label) {
    size_t i = 0;
    while (i < ledger.seed_count && memcmp(ledger.highest[i].seed_id, label->seed_id, 8) != 0) {
        i++;
    }
    TEST_ASSERT_TRUE(i < HM_COUNT(ledger.highest));
    TEST_ASSERT_TRUE_MESSAGE(i == ledger.seed_count || label->slot > ledger.highest[i].slot,
                             "a label was used twice");
    ledger.highest[i] = *label;
    ledger.seed_count = HM_MAX(ledger.seed_count, i + 1);
}

static bool write_left_a_trace(uint32_t sequence_before) {
    const struct hm_journal *journal = &rig.meter.journal;
    uint32_t span = hm_record_span(&journal->store, rig_reading_bytes());
    return journal->next_sequence != sequence_before &&
           !hm_all_equal(flash + journal->head - span, span, board.port.flash.erased_value);
}

/* Offers values that were never offered before, and waits out whatever is only slow. */
static enum hm_error offer(uint32_t slot) {
    static int64_t offers;
    const struct hm_value values[] = {{true, ++offers % LIMIT}, {true, 1}, {true, 2}, {true, 3}};
    enum hm_error error = HM_ERR_AGAIN;
    uint32_t sequence = 0;
    for (unsigned tries = 0; error == HM_ERR_AGAIN && board.powered && tries < 20; tries++) {
        rig_run(tries < 2 ? 0 : MINUTE);
        sequence = rig.meter.journal.next_sequence;
        if (board.powered) {
            error = hm_meter_record(&rig.meter, slot, values, CHANNELS);
        }
    }
    struct hm_subject label = {.slot = slot};
    memcpy(label.seed_id, rig.meter.seed.id, HM_ID_BYTES);
    if (error == HM_OK || (error == HM_ERR_FLASH && write_left_a_trace(sequence))) {
        spend(&label);
    }
    if (error == HM_OK) {
        TEST_ASSERT_TRUE(ledger.owed_count < HM_COUNT(ledger.owed));
        ledger.owed[ledger.owed_count++] = label;
    }
    TEST_ASSERT_TRUE_MESSAGE(error != HM_ERR_FLASH || !board.powered, "the flash is unusable");
    return error;
}

static void assert_nothing_is_lost(void) {
    TEST_ASSERT_TRUE_MESSAGE(hm_meter_settled(&rig.meter), "the meter is stuck");
    for (; ledger.owed_count > 0; ledger.owed_count--) {
        const struct hm_subject *label = &ledger.owed[ledger.owed_count - 1];
        TEST_ASSERT_TRUE_MESSAGE(gateway_find(label) && gateway_stored_count(label->slot) == 1,
                                 "a journalled reading was lost");
    }
}

/* A reset that leaves the coming cut where it is. */
static void reset(void) {
    rig_reboot(board.cut_at == 0 ? 0 : board.cut_at - board.operations);
}

/*
 * Receipts come in bursts, and for more than a lap the broker is away. Four times a lap the seed is
 * lost, in RAM or in its vault. That also happens while the journal is full.
 */
static enum hm_error live_slot(uint32_t index) {
    uint32_t outage_end = lap_readings / 2 + lap_readings + 4, period = lap_readings / 4 + 1;
    bool outage = index >= lap_readings / 2 && index < outage_end;
    board.connect_result = outage ? -1 : 1;
    board.connected &= !outage;
    gateway.ignores_records = index % 8 < 5 && index != outage_end;
    if (index % period == period - 1 && !outage && index / period % 2 == 0) {
        flash[HM_RECORD_HEADER_BYTES] ^= 1;
        reset();
    } else if (index % period == period - 1 || index == outage_end - 1) {
        rig.meter.seed.checksum ^= 1;
    } else if (index % period == period / 2 && !outage) {
        reset();
    }
    if (index == outage_end) {
        rig_run(10 * MINUTE);
    }
    enum hm_error error = offer(FIRST + index);
    TEST_ASSERT_TRUE(error == HM_OK || outage || !board.powered);
    if (board.powered) {
        rig_run(index % 8 == 7 ? MINUTE : 0);
    }
    return error;
}

/*
 * Boots, and offers recent slots again as an application that forgot its place would. At first the
 * gateway stores nothing, so that its mark cannot make up for the meter's. Returns the operations
 * that count as recovery.
 */
static unsigned recover(uint32_t index, unsigned cut) {
    unsigned before = board.operations;
    board.connect_result = 1;
    gateway.ignores_records = true;
    rig_reboot(cut);
    for (uint32_t slot = FIRST + index - 2; slot <= FIRST + index + 1 && board.powered; slot++) {
        offer(slot);
    }
    unsigned limit = board.operations - before + RECEIPTS_IN_RECOVERY;
    gateway.ignores_records = false;
    if (board.powered) {
        rig_run(10 * MINUTE);
    }
    return HM_MIN(board.operations - before, limit);
}

/* The meter must write on into a freshly erased block, and keep its seed through a reset. */
static void assert_it_goes_on_working(uint32_t index) {
    const struct hm_journal *journal = &rig.meter.journal;
    uint32_t slot = FIRST + index + 2, block_end = journal->head + journal->room;
    assert_nothing_is_lost();
    while (journal->head + journal->room == block_end) {
        ASSERT_OK(offer(slot++));
    }
    rig_reboot(0);
    ASSERT_ERROR(HM_ERR_PAST, offer(slot - 1));
    assert_nothing_is_lost();
}

static void cut_the_recovery(uint32_t index) {
    save(&after_cut);
    unsigned operations = recover(index, 0);
    assert_it_goes_on_working(index);
    for (unsigned cut = 1; cut <= operations; cut++) {
        if (picks(&in_recovery)) {
            restore(&after_cut);
            board.tear = (enum erase_tear)(test_random() % TEAR_KINDS);
            recover(index, cut);
            TEST_ASSERT_FALSE(board.powered);
            in_recovery.cuts++;
            recover(index, 0);
            assert_it_goes_on_working(index);
        }
    }
}

/* An erase is torn in every way. */
static void cut_the_slot(uint32_t index, unsigned operation) {
    bool again = true;
    for (unsigned tear = 0; again && tear < TEAR_KINDS; tear++) {
        restore(&before_slot);
        board.cut_at = operation;
        board.tear = (enum erase_tear)tear;
        live_slot(index);
        TEST_ASSERT_FALSE(board.powered);
        again = board.tore_erase;
        in_life.cuts++;
        cut_the_recovery(index);
    }
}

static void prepare(const struct hm_flash_geometry *geometry) {
    const struct hm_journal *journal = &rig.meter.journal;
    memset(&ledger, 0, sizeof ledger);
    rig_init(geometry, JL3072, CHANNELS);
    rig.skips_ladders = true;
    uint32_t span = hm_record_span(&journal->store, rig_reading_bytes());
    lap_readings =
        journal->block_bytes / span * ((journal->end - journal->start) / journal->block_bytes);
}

static void assert_wear_is_level(unsigned laps) {
    const struct hm_journal *journal = &rig.meter.journal;
    const unsigned *erases = board.erases + journal->start / board.port.flash.sector_bytes;
    for (size_t i = 0; i < (journal->end - journal->start) / board.port.flash.sector_bytes; i++) {
        TEST_ASSERT_TRUE(erases[i] >= laps && erases[0] - erases[i] <= 1);
    }
}

struct strides {
    unsigned life;
    unsigned recovery;
};

/* HM_EVERY_CUT in the environment selects the thorough strides, which take minutes. */
static void cut_a_long_life(const struct hm_flash_geometry *geometry, struct strides usual,
                            struct strides thorough) {
    bool every_cut = getenv("HM_EVERY_CUT") != NULL;
    in_life = (struct sampler){.stride = every_cut ? thorough.life : usual.life * THINNING};
    in_recovery = (struct sampler){.stride = every_cut ? thorough.recovery : usual.recovery};
    bool was_full = false;
    prepare(geometry);
    for (uint32_t index = 0; index < 7 * lap_readings / 2; index++) {
        unsigned first = board.operations + 1;
        save(&before_slot);
        was_full |= live_slot(index) != HM_OK;
        if (hm_meter_settled(&rig.meter)) {
            assert_nothing_is_lost();
        }
        bool saved = false;
        for (unsigned operation = first, last = board.operations; operation <= last; operation++) {
            if (picks(&in_life)) {
                if (!saved) {
                    save(&after_slot);
                    saved = true;
                }
                cut_the_slot(index, operation);
            }
        }
        if (saved) {
            restore(&after_slot);
        }
    }
    TEST_ASSERT_TRUE(was_full && gateway.seed_count >= 8);
    TEST_ASSERT_TRUE(in_life.cuts > 0 && in_recovery.cuts > 0);
    assert_wear_is_level(3);
    printf("%u sectors of %u bytes: %u operations, %u cuts, %u more in recovery\n",
           (unsigned)geometry->sector_count, (unsigned)geometry->sector_bytes, board.operations,
           in_life.cuts, in_recovery.cuts);
}

static void no_cut_harms_a_short_ring_of_either_chips_sectors(void) {
    cut_a_long_life(&nrf52_flash, (struct strides){1, 149}, (struct strides){1, 1});
    cut_a_long_life(&stm32l0_flash, (struct strides){1, 499}, (struct strides){1, 1});
}

static void no_cut_harms_flash_with_other_write_units(void) {
    cut_a_long_life(&ecc_flash, (struct strides){5, 53}, (struct strides){1, 1});
    cut_a_long_life(&spi_nor_flash, (struct strides){3, 53}, (struct strides){1, 1});
}

static void no_cut_harms_the_nrf52840s_whole_journal(void) {
    cut_a_long_life(&nrf52840_flash, (struct strides){599, 53}, (struct strides){1, 199});
}

static void no_cut_harms_the_stm32l072s_whole_journal(void) {
    cut_a_long_life(&stm32l072_flash, (struct strides){299, 101}, (struct strides){1, 199});
}

/* Here the damage adds up: no boot lasts more than a few dozen operations. */
static void survive_cut_after_cut(const struct hm_flash_geometry *geometry) {
    const unsigned boots = 400;
    uint32_t slot = FIRST;
    prepare(geometry);
    for (unsigned boot = 0; boot < boots; boot++) {
        rig_reboot(1 + test_random() % (64 + 8192 / geometry->sector_bytes));
        for (slot--; board.powered; slot++) {
            gateway.ignores_records = slot % 4 == 0;
            if (offer(slot) == HM_ERR_FULL) {
                gateway.ignores_records = false;
                rig_run(10 * MINUTE);
            }
        }
    }
    TEST_ASSERT_TRUE(ledger.owed_count > boots / 2 && board.erases[0] <= boots);
    recover(slot - FIRST, 0);
    assert_it_goes_on_working(slot - FIRST);
}

static void hundreds_of_cuts_in_a_row_lose_nothing_and_cost_a_vault_erase_each_at_most(void) {
    survive_cut_after_cut(&nrf52_flash);
    survive_cut_after_cut(&stm32l0_flash);
}

static void boots_that_are_too_short_to_seal_a_seed_erase_nothing(void) {
    prepare(&nrf52_flash);
    ASSERT_OK(offer(FIRST));
    flash[rig.meter.journal.head] = 0; /* A torn write. */
    unsigned operations = board.operations;
    for (int boot = 0; boot < 100; boot++) {
        rig_reboot(0);
        gateway.ignores_records = true;
        for (uint32_t polls = 0, sleep_ms; rig.meter.seed.stage != HM_SEED_SEALING_SECOND_HALF;) {
            TEST_ASSERT_TRUE(++polls < 1000);
            ASSERT_OK(hm_meter_poll(&rig.meter, &sleep_ms));
            gateway_serve();
        }
    }
    TEST_ASSERT_EQUAL_UINT(operations, board.operations);
    recover(0, 0);
    assert_it_goes_on_working(0);
}

static void cuts_between_flash_operations_cost_no_wear_and_no_seed(void) {
    prepare(&nrf52_flash);
    for (uint32_t slot = FIRST; slot < FIRST + 2 * lap_readings; slot++) {
        ASSERT_OK(offer(slot));
        rig_reboot(0);
        rig_run(0);
        rig_reboot(0);
    }
    TEST_ASSERT_EQUAL_UINT(1, gateway.seed_count);
    TEST_ASSERT_EQUAL_UINT(1, board.erases[0]);
    TEST_ASSERT_EQUAL_UINT(2, board.erases[2]);
    assert_wear_is_level(2);
}

void run_power_cuts_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(no_cut_harms_a_short_ring_of_either_chips_sectors);
    RUN_TEST(no_cut_harms_flash_with_other_write_units);
    RUN_TEST(no_cut_harms_the_nrf52840s_whole_journal);
    RUN_TEST(no_cut_harms_the_stm32l072s_whole_journal);
    RUN_TEST(hundreds_of_cuts_in_a_row_lose_nothing_and_cost_a_vault_erase_each_at_most);
    RUN_TEST(boots_that_are_too_short_to_seal_a_seed_erase_nothing);
    RUN_TEST(cuts_between_flash_operations_cost_no_wear_and_no_seed);
}
