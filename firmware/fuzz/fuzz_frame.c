/*
 * A whole meter, against frames that are forged, replayed, or sealed with the right key around any
 * body. What does not open, or answers nothing that the meter sent, must change nothing. No label
 * may carry two ciphertexts, every journalled reading must be sent, and in the end the meter must
 * settle with an honest gateway.
 */
#include "harness.h"

enum step {
    RECORD,
    WAIT,
    MUTE,
    RESET,
    UNSEALED,
    TAMPERED,
    SEALED,
    WELCOME,
    RECEIPT,
    REPLAY,
    AMNESIA,
    STEP_KINDS
};

enum {
    MAX_STEPS = 40,
    MAX_BODY = HM_MQTT_RECEIVE_BYTES - 35 - HM_FRAME_HEADER_BYTES, /* 35: topic and packet id. */
    RECEIPT_NAMES = 28
};

static struct hm_subject journalled[MAX_STEPS];
static size_t journalled_count;

static void publish(const uint8_t *frame, size_t length) {
    if (board.connected) {
        gateway_publish(frame, length);
        rig_run(0);
    }
}

static void publish_in_vain(const uint8_t *frame, size_t length) {
    const struct hm_meter *meter = &rig.meter;
    uint32_t ignored = meter->counters.ignored, tail = meter->journal.tail_sequence;
    uint64_t clock = meter->session.utc_minus_uptime;
    unsigned operations = board.operations, records = gateway.records;
    publish(frame, length);
    TEST_ASSERT_EQUAL_UINT(ignored + board.connected, meter->counters.ignored);
    TEST_ASSERT_TRUE(tail == meter->journal.tail_sequence && operations == board.operations);
    TEST_ASSERT_TRUE(clock == meter->session.utc_minus_uptime && records == gateway.records);
}

/* The first bytes of the receipt for a record that the gateway has seen, counting backwards. */
static void name_record(uint8_t body[RECEIPT_NAMES], size_t age) {
    struct sighting seen;
    if (age == 0 || age > gateway.reading_count) {
        const struct uplink *last = &gateway.last_record; /* It may be an enrolment. */
        hm_subject_parse(&seen.subject, last->kind, last->body);
        hm_frame_digest(seen.digest, last->kind, last->body, last->length);
    } else {
        seen = gateway.readings[gateway.reading_count - age];
    }
    memcpy(body, seen.subject.seed_id, HM_ID_BYTES);
    hm_store32(body + 8, seen.subject.slot);
    memcpy(body + 12, seen.digest, HM_DIGEST_BYTES);
}

static void send_sealed(uint8_t kind, const uint8_t *body, size_t length, bool in_vain) {
    uint8_t frame[HM_FRAME_HEADER_BYTES + MAX_BODY];
    (in_vain ? publish_in_vain : publish)(frame, gateway_seal(frame, kind, body, length));
}

static void send_any_body(void) {
    uint8_t kind = script_u8();
    struct hm_bytes body = script_bytes(script_u8() % MAX_BODY);
    bool too_short = body.length < (kind == HM_KIND_WELCOME ? 34 : 29);
    send_sealed(kind, body.data, body.length,
                too_short || (kind != HM_KIND_WELCOME && kind != HM_KIND_RECEIPT));
}

/* Spoils one bit of the first `length` bytes, for some scripts. */
static bool spoil(uint8_t *bytes, size_t length) {
    uint8_t at = script_u8();
    if (at == 0 || at > length) {
        return false;
    }
    bytes[at - 1] ^= (uint8_t)(1u << at % 8);
    return true;
}

/* The fields are offsets from the truth, so that a script of zeros is an honest welcome. */
static void send_welcome(void) {
    uint8_t body[34];
    memcpy(body, gateway.last_hello.body, HM_CHALLENGE_BYTES);
    bool spoilt = spoil(body, HM_CHALLENGE_BYTES);
    uint64_t jump = (uint64_t)(int64_t)(int32_t)script_u32();
    hm_store64(body + 16, board.now + gateway.utc_minus_uptime + (jump << script_u8() % 64));
    body[24] = script_u8();
    body[25] = script_u8();
    hm_store32(body + 26, gateway.generation + script_u8());
    hm_store32(body + 30, script_u32());
    send_sealed(HM_KIND_WELCOME, body, sizeof body, spoilt);
}

static void send_receipt(void) {
    uint8_t body[RECEIPT_NAMES + 1];
    name_record(body, script_u8() % (HM_WINDOW + 2));
    bool spoilt = spoil(body, RECEIPT_NAMES);
    body[RECEIPT_NAMES] = script_u8();
    send_sealed(HM_KIND_RECEIPT, body, sizeof body,
                spoilt || body[RECEIPT_NAMES] > HM_STATUS_INVALID);
}

static void send_tampered_receipt(void) {
    uint8_t body[RECEIPT_NAMES + 1] = {0}, frame[HM_FRAME_HEADER_BYTES + sizeof body];
    name_record(body, 0);
    gateway_seal(frame, HM_KIND_RECEIPT, body, sizeof body);
    publish_in_vain(frame, spoil(frame, sizeof frame) ? sizeof frame : script_u8() % sizeof frame);
}

static void record(void) {
    uint32_t slot = NOW - 250 + script_u8();
    enum hm_error error = rig_record(slot, test_random() % LIMIT);
    TEST_ASSERT_TRUE(error == HM_OK || error == HM_ERR_AGAIN || error == HM_ERR_PAST ||
                     error == HM_ERR_FULL);
    if (error == HM_OK) {
        memcpy(journalled[journalled_count].seed_id, rig.meter.seed.id, HM_ID_BYTES);
        journalled[journalled_count++].slot = slot;
    }
}

static void take_step(enum step step) {
    if (step == RECORD) {
        record();
    } else if (step == WAIT) {
        uint8_t wait = script_u8();
        rig_run(wait == UINT8_MAX ? 60 * MINUTE : wait * SECOND / 4);
    } else if (step == MUTE) {
        uint8_t flags = script_u8();
        gateway.ignores_records = (flags & 1) != 0;
        gateway.ignores_hellos = (flags & 2) != 0;
        board.connected &= (flags & 4) == 0;
    } else if (step == RESET) {
        rig_reboot(0);
    } else if (step == UNSEALED) {
        struct hm_bytes frame = script_bytes(script_u8() % MAX_BODY);
        publish_in_vain(frame.data, frame.length);
    } else if (step == TAMPERED) {
        send_tampered_receipt();
    } else if (step == SEALED) {
        send_any_body();
    } else if (step == WELCOME) {
        send_welcome();
    } else if (step == RECEIPT) {
        send_receipt();
    } else if (step == REPLAY) {
        publish(gateway.last_frame, gateway.last_frame_length);
    } else {
        gateway.seed_count = gateway.generation = 0;
    }
}

static void check_recovery(void) {
    gateway.ignores_records = gateway.ignores_hellos = false;
    gateway.operators_word = true;
    rig_run(90 * MINUTE);
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
    for (size_t i = 0; i < journalled_count; i++) {
        TEST_ASSERT_NOT_NULL(gateway_find(&journalled[i]));
    }
    gateway_set_slot(NOW + 1000);
    rig_run(90 * MINUTE);
    rig_deliver(NOW + 1000);
    ASSERT_OK(rig.poll_error);
}

static void play(void) {
    memset(&rig, 0, sizeof rig);
    board_init(&stm32l0_flash);
    gateway_init(NOW);
    rig_reboot(0);
    journalled_count = 0;
    for (int steps = 0; steps < MAX_STEPS && !script_ended(); steps++) {
        take_step((enum step)(script_u8() % STEP_KINDS));
        rig_run(0);
    }
    check_recovery();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return script_run(play, data, size);
}
