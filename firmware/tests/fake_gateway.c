#include "fake_gateway.h"

#include "hushmeter/internal/siv.h"

struct fake_gateway gateway;

void gateway_set_slot(uint32_t slot) {
    gateway.utc_minus_uptime = (uint64_t)slot * fixture.blob.interval_s * 1000 - board.now;
}

void gateway_init(uint32_t slot) {
    memset(&gateway, 0, sizeof gateway);
    gateway.next_status = NO_STATUS;
    gateway_set_slot(slot);
}

size_t gateway_seal(uint8_t *frame, uint8_t kind, const uint8_t *body, size_t length) {
    const struct hm_bytes associated[] = {{frame, 10}, {fixture.blob.meter_id, HM_ID_BYTES}};
    frame[0] = 1;
    frame[1] = kind;
    memcpy(frame + 2, fixture.blob.key_id, HM_ID_BYTES);
    memcpy(frame + 26, body, length);
    hm_siv_seal(frame + 10, frame + 26, length, fixture.blob.downlink_key, associated, 2);
    return 26 + length;
}

void gateway_publish(const uint8_t *frame, size_t length) {
    static const char topic_and_id[] = "\0\x1fhushmeter/0123456789abcdef/down\0\7";
    size_t rest = sizeof topic_and_id - 1 + length;
    const uint8_t header[] = {0x32, (uint8_t)(rest < 128 ? rest : rest | 128),
                              (uint8_t)(rest >> 7)};
    pipe_write(&board.to_meter, header, rest < 128 ? 2 : 3);
    pipe_write(&board.to_meter, topic_and_id, sizeof topic_and_id - 1);
    pipe_write(&board.to_meter, frame, length);
}

static void send_frame(uint8_t kind, const uint8_t *body, size_t length) {
    gateway.last_frame_length = gateway_seal(gateway.last_frame, kind, body, length);
    gateway_publish(gateway.last_frame, gateway.last_frame_length);
}

static enum hm_seed_state seed_state(const uint8_t *id) {
    for (uint32_t i = 0; i < gateway.seed_count; i++) {
        if (memcmp(gateway.seeds[i], id, HM_ID_BYTES) == 0) {
            return i + 1 == gateway.seed_count ? HM_SEED_CURRENT : HM_SEED_RETIRED;
        }
    }
    return HM_SEED_UNKNOWN;
}

static bool is_under(const struct sighting *reading, const uint8_t *seed_id) {
    return memcmp(reading->subject.seed_id, seed_id, HM_ID_BYTES) == 0;
}

static uint16_t *chain_of(uint32_t slot) {
    return &gateway.chains[slot % HM_COUNT(gateway.chains)];
}

struct sighting *gateway_find(const struct hm_subject *label) {
    for (size_t i = *chain_of(label->slot); i > 0; i = gateway.readings[i - 1].earlier) {
        struct sighting *known = &gateway.readings[i - 1];
        if (known->subject.slot == label->slot && is_under(known, label->seed_id)) {
            return known;
        }
    }
    return NULL;
}

unsigned gateway_stored_count(uint32_t slot) {
    unsigned count = 0;
    for (size_t i = *chain_of(slot); i > 0; i = gateway.readings[i - 1].earlier) {
        count += gateway.readings[i - 1].stored && gateway.readings[i - 1].subject.slot == slot;
    }
    return count;
}

void gateway_welcome(void) {
    const uint8_t *seed_id = gateway.last_hello.body + 16;
    uint32_t mark = 0;
    for (size_t i = 0; i < gateway.reading_count; i++) {
        if (gateway.readings[i].stored && is_under(&gateway.readings[i], seed_id)) {
            mark = HM_MAX(mark, gateway.readings[i].subject.slot + 1);
        }
    }
    uint8_t body[34 + WELCOME_EXTRA_BYTES] = {0};
    memcpy(body, gateway.last_hello.body, 16);
    hm_store64(body + 16, board.now + gateway.utc_minus_uptime);
    body[24] = gateway.operators_word;
    body[25] = (uint8_t)seed_state(seed_id);
    hm_store32(body + 26, gateway.generation);
    hm_store32(body + 30, mark);
    send_frame(HM_KIND_WELCOME, body, sizeof body);
}

void gateway_receipt(const struct sighting *sighting, uint8_t status) {
    uint8_t body[29];
    memcpy(body, sighting->subject.seed_id, 8);
    hm_store32(body + 8, sighting->subject.slot);
    memcpy(body + 12, sighting->digest, 16);
    body[28] = status;
    send_frame(HM_KIND_RECEIPT, body, sizeof body);
}

static struct sighting *remember(const struct sighting *seen) {
    struct sighting *known = gateway_find(&seen->subject);
    if (known != NULL) {
        TEST_ASSERT_EQUAL_MEMORY_MESSAGE(known->digest, seen->digest, HM_DIGEST_BYTES,
                                         "two ciphertexts under one label");
        known->times++;
        return known;
    }
    TEST_ASSERT_TRUE(gateway.reading_count < HM_COUNT(gateway.readings));
    known = &gateway.readings[gateway.reading_count++];
    *known = *seen;
    known->earlier = *chain_of(seen->subject.slot);
    *chain_of(seen->subject.slot) = (uint16_t)gateway.reading_count;
    return known;
}

static enum hm_status enrol(const struct uplink *enrolment) {
    const uint8_t *id = enrolment->body + 4;
    TEST_ASSERT_EQUAL_UINT(16 + HM_SEALED_BYTES(fixture.blob.modulus_bytes), enrolment->length);
    if (seed_state(id) != HM_SEED_UNKNOWN) {
        return seed_state(id) == HM_SEED_CURRENT ? HM_STATUS_STORED : HM_STATUS_RETIRED;
    }
    if (hm_load32(enrolment->body) != gateway.generation) {
        return HM_STATUS_STALE;
    }
    TEST_ASSERT_TRUE(gateway.seed_count < HM_COUNT(gateway.seeds));
    memcpy(gateway.seeds[gateway.seed_count++], id, HM_ID_BYTES);
    gateway.generation++;
    return HM_STATUS_STORED;
}

static enum hm_status store(struct sighting *reading) {
    enum hm_seed_state state = seed_state(reading->subject.seed_id);
    if (state == HM_SEED_UNKNOWN) {
        return HM_STATUS_UNKNOWN_SEED;
    }
    if (!reading->stored && state == HM_SEED_RETIRED) {
        return HM_STATUS_RETIRED;
    }
    if (!reading->stored && gateway_stored_count(reading->subject.slot) > 0) {
        return HM_STATUS_COVERED;
    }
    reading->stored = true;
    return HM_STATUS_STORED;
}

static void on_record(const struct uplink *record) {
    bool enrolment = record->kind == HM_KIND_ENROL;
    struct sighting seen = {.times = 1};
    TEST_ASSERT_TRUE(enrolment || record->kind == (HM_LEAN ? 3 : 4 + HM_MULTIKEY) ||
                     (HM_MULTIKEY && record->kind == HM_KIND_CHAIN));
    hm_subject_parse(&seen.subject, record->kind, record->body);
    hm_frame_digest(seen.digest, record->kind, record->body, record->length);
    struct sighting *reading = enrolment ? NULL : remember(&seen);
    gateway.records++;
    if (gateway.ignores_records) {
        return;
    }
    int status = gateway.next_status;
    gateway.next_status = NO_STATUS;
    if (status == NO_STATUS) {
        status = (int)(enrolment ? enrol(record) : store(reading));
    }
    gateway_receipt(&seen, (uint8_t)status);
}

static void on_frame(const uint8_t *frame, size_t length) {
    const struct hm_bytes associated[] = {{frame, 10}, {fixture.blob.meter_id, HM_ID_BYTES}};
    static struct uplink errand;
    bool is_errand = frame[1] == HM_KIND_MEMBER_REQUEST || frame[1] == HM_KIND_CONSENT_ANSWER;
    struct uplink *uplink = frame[1] == HM_KIND_HELLO ? &gateway.last_hello
                            : is_errand               ? &errand
                                                      : &gateway.last_record;
    uplink->kind = frame[1];
    uplink->length = length - 26;
    memcpy(uplink->body, frame + 26, uplink->length);
    ASSERT_OK(hm_siv_open(uplink->body, uplink->length, frame + 10, fixture.blob.uplink_key,
                          associated, 2));
    if (is_errand) {
        gateway.on_errand(uplink);
        return;
    }
    if (uplink->kind != HM_KIND_HELLO) {
        on_record(uplink);
        return;
    }
    TEST_ASSERT_EQUAL_UINT(36, uplink->length);
    gateway.hellos++;
    if (!gateway.ignores_hellos) {
        gateway_welcome();
    }
}

static void on_packet(uint8_t type, const uint8_t *body, size_t length) {
    if (type == 0x10) {
        pipe_write(&board.to_meter, "\x20\x02\x00\x00", 4);
    } else if (type == 0x82) {
        pipe_write(&board.to_meter, (uint8_t[]){0x90, 3, body[0], body[1], 1}, 5);
    } else if (type == 0xC0) {
        pipe_write(&board.to_meter, "\xD0\x00", 2);
    } else if (type == 0x32) {
        pipe_write(&board.to_meter, (uint8_t[]){0x40, 2, body[31], body[32]}, 4);
        on_frame(body + 33, length - 33);
    } else {
        TEST_ASSERT_EQUAL_HEX8(0x40, type);
    }
}

void gateway_serve(void) {
    struct pipe *pipe = &board.to_broker;
    while (pipe->length >= 2) {
        size_t header = pipe->bytes[1] < 0x80 ? 2 : 3;
        size_t length = (pipe->bytes[1] & 0x7Fu) + (header == 3 ? pipe->bytes[2] * 128u : 0);
        if (pipe->length < header + length) {
            return;
        }
        on_packet(pipe->bytes[0], pipe->bytes + header, length);
        pipe_drop(pipe, header + length);
    }
}
