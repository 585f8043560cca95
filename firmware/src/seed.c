#include "hushmeter/internal/seed.h"

#include <string.h>

#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/sealing.h"
#include "hushmeter/internal/shake.h"

/* The vault is one record at offset 0. Its body is the seed, then the body of its enrolment. */
enum {
    VAULT_KIND = 0x40
};

static uint32_t checksum(const struct hm_seed *seed) {
    uint32_t crc = hm_crc32(0, seed->secret, sizeof seed->secret);
    crc = hm_crc32(crc, seed->id, sizeof seed->id);
    return hm_crc32(crc, &seed->mark, sizeof seed->mark);
}

bool hm_seed_intact(const struct hm_seed *seed) {
    return seed->checksum == checksum(seed);
}

void hm_seed_set_mark(struct hm_seed *seed, uint32_t mark) {
    seed->mark = mark;
    seed->checksum = checksum(seed);
}

bool hm_seed_is(const struct hm_seed *seed, const uint8_t id[HM_ID_BYTES]) {
    return seed->stage == HM_SEED_IN_USE && memcmp(seed->id, id, HM_ID_BYTES) == 0;
}

static void forget(struct hm_seed *seed) {
    hm_wipe(seed, sizeof *seed);
    seed->stage = HM_SEED_ABSENT;
}

static size_t enrolment_length(const struct hm_store *store) {
    return HM_ENROL_SEALED_SEED + HM_SEALED_BYTES(store->blob->modulus_bytes);
}

static enum hm_error read_vault(const struct hm_store *store, uint8_t *out, size_t length,
                                size_t from) {
    struct hm_record vault;
    enum hm_error error = hm_record_check(store, &vault, 0, HM_VAULT_BYTES);
    if (error != HM_OK) {
        return error;
    }
    if (vault.foreign || vault.kind != VAULT_KIND) {
        return HM_ERR_DAMAGED;
    }
    return hm_record_read(store, out, length, &vault, from);
}

enum hm_error hm_seed_read_enrolment(const struct hm_store *store, uint8_t *body, size_t *length) {
    *length = enrolment_length(store);
    return read_vault(store, body, *length, HM_SEED_BYTES);
}

static enum hm_error recover(struct hm_seed *seed, const struct hm_journal *journal) {
    const struct hm_store *store = &journal->store;
    uint8_t enrolment[HM_ENROL_SEALED_SEED];
    uint8_t newest_body[HM_SUBJECT_BYTES];

    enum hm_error error = read_vault(store, seed->secret, HM_SEED_BYTES, 0);
    if (error == HM_OK) {
        error = read_vault(store, enrolment, sizeof enrolment, HM_SEED_BYTES);
    }
#if HM_MULTIKEY
    if (error == HM_OK) {
        error = read_vault(store, seed->sealed_first_half, store->blob->modulus_bytes,
                           HM_SEED_BYTES + sizeof enrolment);
    }
#endif
    if (error == HM_OK) {
        error = hm_record_read(store, newest_body, sizeof newest_body, &journal->newest, 0);
    }
    if (error != HM_OK) {
        return error;
    }
    struct hm_subject newest;
    hm_subject_parse(&newest, journal->newest.kind, newest_body);
    hm_seed_id(seed->id, seed->secret);
    if (journal->doubtful || memcmp(newest.seed_id, seed->id, HM_ID_BYTES) != 0 ||
        hm_load32(enrolment + HM_ENROL_INTERVAL) != store->blob->interval_s) {
        return HM_ERR_DAMAGED;
    }
    hm_seed_set_mark(seed, journal->newest.kind == HM_KIND_ENROL ? 0 : newest.slot + 1);
    seed->stage = HM_SEED_IN_USE;
    return HM_OK;
}

enum hm_error hm_seed_load(struct hm_seed *seed, const struct hm_journal *journal) {
    enum hm_error error = recover(seed, journal);
    if (error != HM_OK) {
        forget(seed);
    }
    return error == HM_ERR_DAMAGED ? HM_OK : error;
}

enum hm_error hm_seed_destroy(struct hm_seed *seed, const struct hm_store *store) {
    forget(seed);
    return hm_store_erase(store, 0, HM_VAULT_BYTES);
}

enum hm_error hm_seed_begin(struct hm_seed *seed, const struct hm_store *store,
                            struct hm_ladder *ladder, uint64_t utc_ms) {
    const struct hm_port *port = store->port;
    uint8_t entropy[HM_SEED_BYTES];
    uint8_t time[8];
    forget(seed);
    hm_store64(time, utc_ms);
    enum hm_error error = HM_ERR_RANDOM;
    if (port->random(port->context, entropy, sizeof entropy)) {
        const struct hm_bytes parts[] = {{entropy, sizeof entropy},
                                         HM_TEXT("hushmeter/new-seed/v1"),
                                         {store->blob->meter_id, HM_ID_BYTES},
                                         {time, sizeof time}};
        hm_shake128(seed->secret, HM_SEED_BYTES, parts, HM_COUNT(parts));
        hm_seed_id(seed->id, seed->secret);
        hm_seed_set_mark(seed, 0);
        seed->stage = HM_SEED_SEALING_FIRST_HALF;
        error = hm_sealing_start(seed, ladder, port);
    }
    hm_wipe(entropy, sizeof entropy);
    if (error != HM_OK) {
        forget(seed);
    }
    return error;
}

/*
 * The enrolment record is the commit: a vault whose seed the journal does not name is void. The
 * vault is erased only now, so that boots too short to seal a seed do not wear it out.
 */
static enum hm_error save(const struct hm_seed *seed, struct hm_journal *journal,
                          struct hm_bytes second_half) {
    const struct hm_store *store = &journal->store;
    uint8_t opening[HM_ENROL_SEALED_SEED] = {0}; /* The generation is filled in when it is sent. */
    memcpy(opening + HM_ENROL_SEED_ID, seed->id, HM_ID_BYTES);
    hm_store32(opening + HM_ENROL_INTERVAL, store->blob->interval_s);
    const struct hm_bytes parts[] = {{seed->secret, HM_SEED_BYTES},
                                     {opening, sizeof opening},
                                     {seed->sealed_first_half, store->blob->modulus_bytes},
                                     second_half};
    struct hm_record vault = {.offset = 0, .kind = VAULT_KIND};

    enum hm_error error = hm_journal_check_room(journal, enrolment_length(store));
    if (error == HM_OK) {
        /* Before the journal erases a block, which can remove what cast doubt on the old seed. */
        error = hm_store_erase(store, 0, HM_VAULT_BYTES);
    }
    if (error == HM_OK) {
        error = hm_record_write(store, &vault, parts, HM_COUNT(parts));
    }
    if (error == HM_OK) {
        error = hm_journal_append(journal, HM_KIND_ENROL, parts + 1, HM_COUNT(parts) - 1);
    }
    return error;
}

enum hm_error hm_seed_continue(struct hm_seed *seed, struct hm_journal *journal,
                               struct hm_ladder *ladder) {
    struct hm_bytes second_half;
    enum hm_error error = hm_sealing_continue(&second_half, seed, ladder, journal->store.port);
    if (error == HM_ERR_AGAIN) {
        return error;
    }
    if (error == HM_OK) {
        error = save(seed, journal, second_half);
    }
    if (error == HM_OK) {
        seed->stage = HM_SEED_IN_USE;
    } else if (error != HM_ERR_FULL) {
        forget(seed);
    }
    return error;
}
