#include "hushmeter/internal/journal.h"

#include <string.h>

#include "hushmeter/internal/bytes.h"

enum {
    SCAN_BYTES = 32
};

/* A walk through one block, which steps over whatever is not an intact record. */
struct scan {
    uint32_t at;
    uint32_t limit;
    uint32_t debris_end; /* Just past the last byte stepped over that was not erased, or 0. */
};

static uint32_t block_of(const struct hm_journal *journal, uint32_t offset) {
    return offset - (offset - journal->start) % journal->block_bytes;
}

static uint32_t wrap(const struct hm_journal *journal, uint32_t offset) {
    return offset == journal->end ? journal->start : offset;
}

static uint32_t end_of(const struct hm_journal *journal, const struct hm_record *record) {
    return record->offset + hm_record_span(&journal->store, record->length);
}

static struct scan scan_from(const struct hm_journal *journal, uint32_t offset) {
    offset = wrap(journal, offset);
    return (struct scan){offset, block_of(journal, offset) + journal->block_bytes, 0};
}

/* Finds the next intact record in the block. HM_ERR_AGAIN at the block's end. */
static enum hm_error scan_next(const struct hm_journal *journal, struct scan *scan,
                               struct hm_record *record) {
    const struct hm_port *port = journal->store.port;
    uint8_t chunk[SCAN_BYTES];
    while (scan->at < scan->limit) {
        uint32_t length = HM_MIN(scan->limit - scan->at, (uint32_t)sizeof chunk);
        if (!port->flash_read(port->context, chunk, length, scan->at)) {
            return HM_ERR_FLASH;
        }
        for (uint32_t i = 0; i < length; i++, scan->at++) {
            if (chunk[i] == HM_RECORD_FORMAT && scan->at % port->flash.write_unit == 0) {
                enum hm_error error =
                    hm_record_check(&journal->store, record, scan->at, scan->limit);
                if (error == HM_OK) {
                    scan->at = end_of(journal, record);
                }
                if (error != HM_ERR_DAMAGED) {
                    return error;
                }
            }
            if (chunk[i] != port->flash.erased_value) {
                scan->debris_end = scan->at + 1;
            }
        }
    }
    return HM_ERR_AGAIN;
}

/* The end of the block that is being filled. */
static uint32_t frontier(const struct hm_journal *journal) {
    return journal->head + journal->room;
}

/* Finds this meter's first intact record numbered `sequence` or higher, from `offset` to head. */
static enum hm_error find(const struct hm_journal *journal, struct hm_record *record,
                          uint32_t offset, uint32_t sequence) {
    if (sequence >= journal->next_sequence) {
        return HM_ERR_AGAIN;
    }
    for (uint32_t walked = journal->start; walked < journal->end; walked += journal->block_bytes) {
        struct scan scan = scan_from(journal, offset);
        enum hm_error error;
        do {
            error = scan_next(journal, &scan, record);
        } while (error == HM_OK && (record->foreign || record->sequence < sequence));
        if (error != HM_ERR_AGAIN || scan.limit == frontier(journal)) {
            return error;
        }
        offset = scan.limit;
    }
    return HM_ERR_AGAIN;
}

/* Moves the tail onto the oldest record that can still be delivered, and counts those passed. */
static enum hm_error find_tail(struct hm_journal *journal, struct hm_record *record) {
    enum hm_error error = find(journal, record, journal->tail, journal->tail_sequence);
    if (error == HM_OK || error == HM_ERR_AGAIN) {
        uint32_t sequence = error == HM_OK ? record->sequence : journal->next_sequence;
        journal->lost += sequence - journal->tail_sequence;
        journal->tail_sequence = sequence;
    }
    if (error == HM_OK) {
        journal->tail = record->offset;
    }
    return error;
}

static enum hm_error settle_tail(struct hm_journal *journal) {
    struct hm_record oldest;
    enum hm_error error = find_tail(journal, &oldest);
    return error == HM_ERR_AGAIN ? HM_OK : error;
}

static enum hm_error lay_out(struct hm_journal *journal, const struct hm_flash_geometry *flash) {
    unsigned unit = flash->write_unit;
    if ((unit != 1 && unit != 2 && unit != 4 && unit != 8) ||
        (flash->erased_value != 0x00 && flash->erased_value != 0xFF) || flash->sector_bytes == 0 ||
        flash->sector_bytes % 8 != 0 || flash->sector_count < 3 ||
        flash->sector_count > INT32_MAX / flash->sector_bytes) {
        return HM_ERR_GEOMETRY;
    }
    uint32_t size = flash->sector_count * flash->sector_bytes;
    journal->start = hm_round_up(HM_VAULT_BYTES, flash->sector_bytes) +
                     hm_round_up(HM_SETTING_BYTES, flash->sector_bytes);
    journal->block_bytes = hm_round_up(HM_BLOCK_BYTES, flash->sector_bytes);
    if (size < journal->start + 2 * journal->block_bytes) {
        return HM_ERR_GEOMETRY;
    }
    journal->end = block_of(journal, size);
    return HM_OK;
}

/* Records are released in order, so a receipt for one stands for all before it. */
static enum hm_error take_note(struct hm_journal *journal, const struct hm_record *record) {
    bool receipted = false;
    enum hm_error error = hm_record_is_receipted(&journal->store, &receipted, record);
    uint32_t oldest = receipted ? record->sequence + 1 : record->oldest;
    journal->tail_sequence = HM_MAX(journal->tail_sequence, oldest);
    if (record->sequence >= journal->next_sequence) {
        journal->next_sequence = record->sequence + 1;
        journal->newest = *record;
    }
    return error;
}

static enum hm_error survey(struct hm_journal *journal) {
    for (uint32_t block = journal->start; block < journal->end; block += journal->block_bytes) {
        struct scan scan = scan_from(journal, block);
        struct hm_record record;
        enum hm_error error;
        do {
            error = scan_next(journal, &scan, &record);
            if (error == HM_OK) {
                error = take_note(journal, &record);
            }
        } while (error == HM_OK);
        if (error != HM_ERR_AGAIN) {
            return error;
        }
    }
    return HM_OK;
}

/* HM_ERR_DAMAGED if a block starts with something that is neither erased nor an intact record. */
static enum hm_error check_block_start(const struct hm_journal *journal, uint32_t block) {
    const struct hm_port *port = journal->store.port;
    struct hm_record record;
    uint8_t header[HM_RECORD_HEADER_BYTES];
    if (!port->flash_read(port->context, header, sizeof header, block)) {
        return HM_ERR_FLASH;
    }
    if (hm_all_equal(header, sizeof header, port->flash.erased_value)) {
        return HM_OK;
    }
    return hm_record_check(&journal->store, &record, block, block + journal->block_bytes);
}

/*
 * A later record could lie in two places: behind the newest, or at the start of the next block.
 * Debris in either may be a torn write, which was never sent, or a decayed record, which was.
 */
static enum hm_error find_head(struct hm_journal *journal) {
    uint32_t limit = block_of(journal, journal->newest.offset) + journal->block_bytes;
    struct scan scan = {end_of(journal, &journal->newest), limit, 0};
    struct hm_record record;
    enum hm_error error;

    journal->head = scan.at;
    while ((error = scan_next(journal, &scan, &record)) == HM_OK) {
        scan.debris_end = scan.at; /* Out of sequence, so not this journal's writing. */
    }
    if (error != HM_ERR_AGAIN) {
        return error;
    }
    if (scan.debris_end != 0) {
        /* A torn write may have touched units beyond the last one that shows it. */
        uint32_t clear =
            scan.debris_end + hm_record_span(&journal->store, HM_RECORD_MAX_BODY_BYTES);
        journal->head = HM_MIN(hm_round_up(clear, 8), limit);
        journal->doubtful = true;
    }

    error = check_block_start(journal, wrap(journal, limit));
    if (error == HM_ERR_DAMAGED) {
        journal->head = limit; /* The next append erases the debris, which ends the doubt. */
        journal->doubtful = true;
        error = HM_OK;
    }
    journal->room = limit - journal->head;
    journal->tail = wrap(journal, limit);
    return error;
}

enum hm_error hm_journal_mount(struct hm_journal *journal, const struct hm_port *port,
                               const struct hm_blob *blob) {
    memset(journal, 0, sizeof *journal);
    journal->store = (struct hm_store){port, blob};
    enum hm_error error = lay_out(journal, &port->flash);
    if (error == HM_OK) {
        journal->head = journal->tail = journal->start;
        error = survey(journal);
    }
    if (error == HM_OK && journal->newest.length > 0) {
        error = find_head(journal);
    }
    if (journal->doubtful) {
        journal->next_sequence++; /* Weak bits may let the debris pass for a record another day. */
    }
    return error == HM_OK ? settle_tail(journal) : error;
}

static bool fits(const struct hm_journal *journal, size_t body_length) {
    return hm_record_span(&journal->store, body_length) <= journal->room;
}

enum hm_error hm_journal_check_room(struct hm_journal *journal, size_t body_length) {
    if (body_length == 0 || body_length > HM_RECORD_MAX_BODY_BYTES) {
        return HM_ERR_ARGUMENT;
    }
    if (journal->next_sequence > HM_RECORD_LAST_SEQUENCE) {
        return HM_ERR_FLASH; /* After a wrap, an old record would pass for the newest. */
    }
    if (fits(journal, body_length)) {
        return HM_OK;
    }
    uint32_t block = wrap(journal, frontier(journal));
    enum hm_error error = settle_tail(journal);
    if (error != HM_OK) {
        return error;
    }
    if (!hm_journal_empty(journal) && block_of(journal, journal->tail) == block) {
        return HM_ERR_FULL;
    }
    if (journal->newest.length > 0 && block_of(journal, journal->newest.offset) == block) {
        return HM_ERR_FLASH; /* Every write since has failed, all the way round the ring. */
    }
    return HM_OK;
}

enum hm_error hm_journal_reserve(struct hm_journal *journal, size_t body_length) {
    enum hm_error error = hm_journal_check_room(journal, body_length);
    if (error != HM_OK || fits(journal, body_length)) {
        return error;
    }
    uint32_t block = wrap(journal, frontier(journal));
    /* Even a block that reads as erased: the power may have failed before its cells were. */
    error = hm_store_erase(&journal->store, block, journal->block_bytes);
    if (error == HM_OK) {
        journal->head = block;
        journal->room = journal->block_bytes;
    }
    return error;
}

enum hm_error hm_journal_append(struct hm_journal *journal, uint8_t kind,
                                const struct hm_bytes *parts, size_t part_count) {
    size_t length = hm_total_length(parts, part_count);
    enum hm_error error = hm_journal_reserve(journal, length);
    if (error != HM_OK) {
        return error;
    }
    if (hm_journal_empty(journal)) {
        journal->tail = journal->head;
    }
    struct hm_record record = {.offset = journal->head,
                               .sequence = journal->next_sequence++,
                               .oldest = journal->tail_sequence,
                               .kind = kind};
    uint32_t span = hm_record_span(&journal->store, length);
    journal->head += span;
    journal->room -= span;

    error = hm_record_write(&journal->store, &record, parts, part_count);
    if (error == HM_OK) {
        journal->newest = record;
    }
    return error;
}

enum hm_error hm_journal_next(struct hm_journal *journal, struct hm_record *record,
                              const struct hm_record *previous) {
    if (previous == NULL) {
        return find_tail(journal, record);
    }
    uint32_t offset = end_of(journal, previous);
    return offset == frontier(journal) ? HM_ERR_AGAIN
                                       : find(journal, record, offset, previous->sequence + 1);
}

enum hm_error hm_journal_release(struct hm_journal *journal, const struct hm_record *record) {
    if (record->sequence < journal->tail_sequence) {
        return HM_OK; /* It has decayed since it was read, and its block may be in use again. */
    }
    journal->lost += record->sequence - journal->tail_sequence;
    journal->tail_sequence = record->sequence + 1;
    journal->tail = record->offset;
    return hm_record_set_receipted(&journal->store, record);
}
