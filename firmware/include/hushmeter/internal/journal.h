/*
 * A queue of records in a ring of flash blocks. The newest record names the seed and the mark, and
 * its block is never erased, so no other state has to be kept or moved.
 */
#ifndef HUSHMETER_INTERNAL_JOURNAL_H
#define HUSHMETER_INTERNAL_JOURNAL_H

#include "hushmeter/internal/record.h"

struct hm_journal {
    struct hm_store store;
    uint32_t start; /* The ring's bounds in the flash. */
    uint32_t end;
    uint32_t block_bytes;

    uint32_t head; /* Where the next record goes, if it fits in... */
    uint32_t room; /* ...the erased bytes that are left in that block. */
    uint32_t next_sequence;

    uint32_t tail; /* The oldest record that awaits a receipt lies here or further on. */
    uint32_t tail_sequence;

    struct hm_record newest; /* Its length is 0 if there is none. */
    bool doubtful;           /* At mount, what may be a still newer record was damaged. */
    uint32_t lost;           /* Records that awaited a receipt and proved damaged or foreign. */
};

enum hm_error hm_journal_mount(struct hm_journal *journal, const struct hm_port *port,
                               const struct hm_blob *blob);

/* Whether hm_journal_reserve() would find room. It writes and erases nothing. */
enum hm_error hm_journal_check_room(struct hm_journal *journal, size_t body_length);

/* Makes room for a body, by erasing a block if need be. HM_ERR_FULL if none can be spared. */
enum hm_error hm_journal_reserve(struct hm_journal *journal, size_t body_length);

/* After an error the record may or may not be in the queue. */
enum hm_error hm_journal_append(struct hm_journal *journal, uint8_t kind,
                                const struct hm_bytes *parts, size_t part_count);

static inline bool hm_journal_empty(const struct hm_journal *journal) {
    return journal->tail_sequence == journal->next_sequence;
}

/* The queued record after `previous`, or the oldest if that is NULL. HM_ERR_AGAIN if none. */
enum hm_error hm_journal_next(struct hm_journal *journal, struct hm_record *record,
                              const struct hm_record *previous);

/* Takes `record`, and any damaged ones before it, off the queue. */
enum hm_error hm_journal_release(struct hm_journal *journal, const struct hm_record *record);

#endif
