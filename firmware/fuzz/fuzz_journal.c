/*
 * The journal, on flash that is cut off, decays, or holds any bytes and any records with right
 * checksums. It must always mount, keep its order, lose only records that the damage touched, and
 * then take and return a lap of new ones. The fake flash adds that no unit is programmed twice.
 */
#include "harness.h"

enum step {
    APPEND,
    TAKE,
    MOUNT,
    CUT,
    FLIP,
    FILL,
    OVERWRITE,
    FORGE,
    REWRITE,
    COPY,
    STEP_KINDS
};

enum {
    MAX_STEPS = 48,
    MAX_RECORDS = 8 * MAX_STEPS + 64,
    CHECKSUM = 28
};

static const struct hm_flash_geometry *const geometries[] = {&nrf52_flash, &stm32l0_flash,
                                                             &ecc_flash, &spi_nor_flash};
static struct hm_journal journal;
static uint8_t image[7 * 4096];
static bool forged; /* The flash has held records that the journal did not write. */

/* What has been appended. A record is owed until it is taken or damaged. */
static struct entry {
    struct hm_record record;
    uint8_t filler;
    bool owed;
} entries[MAX_RECORDS];
static size_t entry_count;

static void forgive(size_t count) {
    for (size_t i = 0; i < count; i++) {
        entries[i].owed = false;
    }
}

static void mount(void) {
    struct hm_seed seed;
    unsigned operations = board.operations;
    ASSERT_OK(hm_journal_mount(&journal, &board.port, &fixture.blob));
    ASSERT_OK(hm_seed_load(&seed, &journal));
    TEST_ASSERT_EQUAL_UINT(operations, board.operations);
    TEST_ASSERT_TRUE(journal.tail_sequence <= journal.next_sequence);
    TEST_ASSERT_TRUE(journal.lost <= journal.next_sequence);
    TEST_ASSERT_TRUE(seed.stage == HM_SEED_ABSENT || (forged && !journal.doubtful));
    for (size_t i = 0; i < entry_count; i++) {
        TEST_ASSERT_TRUE(!entries[i].owed || entries[i].record.sequence <= journal.newest.sequence);
    }
}

static bool numbers_are_used_up(void) {
    return forged && journal.next_sequence > HM_RECORD_LAST_SEQUENCE;
}

static enum hm_error append(size_t length, uint8_t filler) {
    uint8_t body[HM_RECORD_MAX_BODY_BYTES];
    memset(body, filler, length);
    enum hm_error error =
        hm_journal_append(&journal, HM_KIND_LEAN_READING, &(struct hm_bytes){body, length}, 1);
    if (error == HM_OK) {
        TEST_ASSERT_TRUE(entry_count < MAX_RECORDS && journal.newest.offset >= HM_VAULT_BYTES);
        entries[entry_count++] = (struct entry){journal.newest, filler, true};
    } else if (error == HM_ERR_FULL) {
        TEST_ASSERT_FALSE(hm_journal_empty(&journal));
    } else {
        TEST_ASSERT_TRUE(!board.powered || numbers_are_used_up());
    }
    return error;
}

static bool take(void) {
    struct hm_record record, next;
    uint8_t body[HM_RECORD_MAX_BODY_BYTES];
    enum hm_error error = hm_journal_next(&journal, &record, NULL);
    TEST_ASSERT_TRUE(error == HM_OK || (error == HM_ERR_AGAIN && hm_journal_empty(&journal)));
    if (error == HM_OK) {
        TEST_ASSERT_FALSE(record.foreign);
        ASSERT_OK(hm_record_read(&journal.store, body, record.length, &record, 0));
    }
    bool more = error == HM_OK && hm_journal_next(&journal, &next, &record) == HM_OK;
    TEST_ASSERT_TRUE(!more || next.sequence > record.sequence);

    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->owed && error == HM_OK && entry->record.sequence == record.sequence) {
            TEST_ASSERT_EQUAL_UINT(entry->record.length, record.length);
            TEST_ASSERT_TRUE(hm_all_equal(body, record.length, entry->filler));
            entry->owed = false;
        }
        TEST_ASSERT_TRUE_MESSAGE(!entry->owed || (more && entry->record.sequence >= next.sequence),
                                 "a record was passed over");
    }
    if (error == HM_OK) {
        TEST_ASSERT_EQUAL(hm_journal_release(&journal, &record) == HM_OK, board.powered);
    }
    return error == HM_OK;
}

/* Damage that reaches a receipt's unit can make a receipt, which stands for all earlier records. */
static void note_damage(size_t from, size_t to) {
    for (size_t i = 0; i < entry_count; i++) {
        const struct hm_record *record = &entries[i].record;
        size_t end = record->offset + hm_record_span(&journal.store, record->length);
        if (from < end && to > record->offset) {
            entries[i].owed = false;
            forgive(to > end - board.port.flash.write_unit ? i : 0);
        }
    }
}

static void repair_checksum(size_t offset) {
    uint8_t *header = image + offset;
    size_t length = hm_load16(header + 2);
    if (offset + HM_RECORD_HEADER_BYTES + length <= flash_size()) {
        uint32_t checksum = hm_crc32(0, header, CHECKSUM);
        hm_store32(header + CHECKSUM, hm_crc32(checksum, header + HM_RECORD_HEADER_BYTES, length));
    }
}

static void overwrite(size_t offset, size_t length) {
    struct hm_bytes bytes = script_bytes(HM_MIN(length, flash_size() - offset));
    memcpy(image + offset, bytes.data, bytes.length);
}

static void forge(enum step step, size_t offset) {
    if (step == OVERWRITE) {
        overwrite(offset, script_u8());
    } else if (step == FORGE) {
        offset = HM_MIN(offset - offset % board.port.flash.write_unit,
                        flash_size() - HM_RECORD_HEADER_BYTES);
        image[offset] = HM_RECORD_FORMAT;
        overwrite(offset + 1, 11); /* Kind, length and both sequence numbers. */
        memcpy(image + offset + 12, fixture.blob.key_id, HM_ID_BYTES);
        memcpy(image + offset + 20, fixture.blob.meter_id, HM_ID_BYTES);
        repair_checksum(offset);
    } else if (step == REWRITE && entry_count > 0) {
        offset = entries[offset % entry_count].record.offset;
        size_t field = script_u8() % CHECKSUM;
        overwrite(offset + field, 1 + script_u8() % 4u);
        repair_checksum(offset);
    } else if (step == COPY) {
        size_t from = script_u16() % flash_size(), length = script_u16();
        memmove(image + offset, image + from, HM_MIN(length, flash_size() - HM_MAX(offset, from)));
    }
    forged = true;
    forgive(entry_count);
}

static void damage(enum step step) {
    size_t offset = script_u16() % flash_size();
    memcpy(image, flash, flash_size());
    if (step == FLIP) {
        image[offset] ^= (uint8_t)(1u << script_u8() % 8);
        note_damage(offset, offset + 1);
    } else if (step == FILL) {
        size_t length = script_u16() % 4097u;
        length = HM_MIN(length, flash_size() - offset);
        memset(image + offset, script_u8(), length);
        note_damage(offset, offset + length);
    } else {
        forge(step, offset);
    }
    board_load_flash(image);
    if (forged) {
        forgive(entry_count); /* One forged record can hide another, until it is damaged. */
    }
}

static void take_step(enum step step) {
    if (step == APPEND) {
        size_t length = 1 + script_u16() % HM_RECORD_MAX_BODY_BYTES;
        uint8_t filler = script_u8();
        for (int count = 1 + script_u8() % 8; count > 0 && append(length, filler) == HM_OK;) {
            count--;
        }
    } else if (step == TAKE) {
        for (int count = 1 + script_u8() % 16; count > 0 && board.powered && take();) {
            count--;
        }
    } else if (step == CUT) {
        board_power_on(forged ? 0 : script_u8());
    } else {
        if (step != MOUNT) {
            damage(step);
        }
        mount();
    }
    if (!board.powered) {
        board_power_on(0);
        mount();
    }
}

static void drain(void) {
    for (size_t taken = 0; take(); taken++) {
        TEST_ASSERT_TRUE(taken < flash_size() / HM_RECORD_HEADER_BYTES);
    }
}

static void check_recovery(void) {
    board_power_on(0);
    drain();
    size_t before = entry_count;
    while (append(1300, 0x5A) == HM_OK) {
    }
    uint32_t blocks = (journal.end - journal.start) / journal.block_bytes;
    TEST_ASSERT_TRUE(entry_count - before > 3 * (blocks - 1) || numbers_are_used_up());
    mount();
    drain();
}

static void play(void) {
    board_init(geometries[script_u8() % HM_COUNT(geometries)]);
    entry_count = 0;
    forged = false;
    mount();
    for (int steps = 0; steps < MAX_STEPS && !script_ended(); steps++) {
        take_step((enum step)(script_u8() % STEP_KINDS));
    }
    check_recovery();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return script_run(play, data, size);
}
