/* Checksummed records in flash, for the journal and the seed. docs/firmware.md has the layout. */
#ifndef HUSHMETER_INTERNAL_RECORD_H
#define HUSHMETER_INTERNAL_RECORD_H

#include "hushmeter/blob.h"
#include "hushmeter/port.h"

#define HM_RECORD_FORMAT 1 /* The first byte of a record, so never an erased value. */
#define HM_RECORD_HEADER_BYTES 32

/* Four channels at 3072 bits, if multi-key in the longest chain, whatever this build can send. */
#define HM_RECORD_MAX_BODY_BYTES (HM_MULTIKEY ? 7962 : 1620)

/* Over 100,000 years of quarter hours. The numbers after it leave room to count without a wrap. */
#define HM_RECORD_LAST_SEQUENCE (UINT32_MAX - 2)

/* The seed's vault takes the first sectors, the owner's setting the next, the journal the rest. */
#define HM_VAULT_BYTES (HM_MULTIKEY ? 2048 : 1024)
#define HM_SETTING_BYTES (HM_MULTIKEY ? 64 : 0)

/* The flash, and whose records go into it. */
struct hm_store {
    const struct hm_port *port;
    const struct hm_blob *blob;
};

struct hm_record {
    uint32_t offset;
    uint32_t sequence;
    uint32_t oldest; /* The oldest sequence number that awaited a receipt when this was written. */
    uint16_t length; /* Of the body. */
    uint8_t kind;
    bool foreign; /* Another meter id's, or another key id's and no reading. */
};

/* The flash that a record takes, its receipt unit included. */
uint32_t hm_record_span(const struct hm_store *store, size_t body_length);

/* Writes the joined parts as `record`'s body, sets its length, syncs, and reads it all back. */
enum hm_error hm_record_write(const struct hm_store *store, struct hm_record *record,
                              const struct hm_bytes *parts, size_t part_count);

/* Describes the record at `offset`. HM_ERR_DAMAGED unless it is intact and ends by `limit`. */
enum hm_error hm_record_check(const struct hm_store *store, struct hm_record *record,
                              uint32_t offset, uint32_t limit);

/* Copies `length` bytes of the body, starting at `from`, and checks the whole record as it goes. */
enum hm_error hm_record_read(const struct hm_store *store, uint8_t *out, size_t length,
                             const struct hm_record *record, size_t from);

enum hm_error hm_record_is_receipted(const struct hm_store *store, bool *receipted,
                                     const struct hm_record *record);
enum hm_error hm_record_set_receipted(const struct hm_store *store, const struct hm_record *record);

/* Erases the sectors that hold `length` bytes from `offset` on, and syncs. */
enum hm_error hm_store_erase(const struct hm_store *store, uint32_t offset, uint32_t length);

#endif
