#include "parties.h"

#include "hushmeter/internal/shake.h"

struct parties parties;
const struct hm_flash_geometry keyed_flash = {4096, 6, 4, 0xFF};

void send_body(uint8_t kind, const struct body *body) {
    uint8_t frame[HM_FRAME_HEADER_BYTES + sizeof body->bytes];
    gateway_publish(frame, gateway_seal(frame, kind, body->bytes, body->length));
}

static void append(struct body *body, const void *data, size_t length) {
    memcpy(body->bytes + body->length, data, length);
    body->length += length;
}

static void on_errand(const struct uplink *uplink) {
    struct body body = {0, {0}};
    append(&body, uplink->body, uplink->length);
    if (uplink->kind == HM_KIND_CONSENT_ANSWER) {
        parties.answer = body;
        parties.answers++;
        return;
    }
    TEST_ASSERT_EQUAL_UINT(6, body.length);
    parties.member_requests++;
    size_t index = hm_load16(body.bytes + 4);
    if (!parties.ignores_member_requests && index < HM_COUNT(parties.roster)) {
        append(&body, &parties.roster[index], sizeof parties.roster[index]);
        send_body(HM_KIND_MEMBER, &body);
    }
}

void poll_once(void) {
    uint32_t sleep_ms;
    (void)hm_meter_poll(&rig.meter, &sleep_ms);
    gateway_serve();
}

enum hm_error await_outcome(void) {
    rig_run(0);
    return hm_meter_outcome(&rig.meter);
}

static void enrol(struct member *member, const char *meter_id) {
    rig_init(&keyed_flash, WIDTH, 1);
    fixture.fields[2].data = (const uint8_t *)meter_id;
    ASSERT_OK(fixture_encode());
    rig_run(0);
    TEST_ASSERT_TRUE(hm_meter_settled(&rig.meter));
    memcpy(member->seed_id, gateway.last_record.body + HM_ENROL_SEED_ID, HM_ID_BYTES);
    memcpy(member->proof, gateway.last_record.body + HM_ENROL_SEALED_SEED, MEMBER_BYTES);
    gateway.on_errand = on_errand;
}

void parties_start(void) {
    static struct {
        struct parties parties;
        struct fixture fixture;
        struct rig rig;
        struct fake_gateway gateway;
        struct board_snapshot board;
    } saved;
    if (saved.parties.token.length == 0) {
        struct hm_token_buffer token = {parties.token.bytes, 0, sizeof parties.token.bytes};
        enrol(&parties.roster[0], "next-one");
        ASSERT_OK(
            hm_meter_relay(&rig.meter, &token, NOW, &(struct hm_value){true, NEIGHBOURS_VALUE}, 1));
        ASSERT_OK(await_outcome());
        parties.token.length = token.length;
        enrol(&parties.roster[1], "this-one");
        saved.parties = parties;
        saved.fixture = fixture;
        saved.rig = rig;
        saved.gateway = gateway;
        board_save(&saved.board);
    }
    parties = saved.parties;
    fixture = saved.fixture;
    rig = saved.rig;
    gateway = saved.gateway;
    board_restore(&saved.board);
}

struct number own_key(void) {
    return number_at(hm_seed_key(&rig.meter.seed), WIDTH);
}

struct number own_share(struct number base) {
    uint8_t secret[WIDTH];
    hm_group_secret(&rig.meter.ladder.group, secret, rig.meter.seed.secret);
    return power_of(base, secret, WIDTH);
}

struct number roster_product(void) {
    return times(number_at(parties.roster[0].proof, WIDTH),
                 number_at(parties.roster[1].proof, WIDTH));
}

struct body product_body(uint32_t version, struct number product) {
    struct body body = {6, {0}};
    hm_store32(body.bytes, version);
    hm_store16(body.bytes + 4, HM_COUNT(parties.roster));
    append(&body, product.as.bytes, WIDTH);
    return body;
}

struct body request_body(bool joint, struct number base) {
    const struct number n = number_at(fixture.blob.modulus, WIDTH / 2), key = roster_product();
    const struct hm_bytes endings[] = {HM_TEXT("disclose\0why"), HM_TEXT("joint\0why")};
    const struct hm_bytes text[] = {HM_TEXT("hushmeter/consent/v1"),
                                    {n.as.bytes, WIDTH},
                                    {key.as.bytes, WIDTH},
                                    {base.as.bytes, WIDTH},
                                    endings[joint]};
    uint8_t signature[64];
    struct body body = {0, {0}};
    helper_sign(signature, text, HM_COUNT(text));
    append(&body, "a request's name", 16);
    append(&body, parties.roster[1].seed_id, HM_ID_BYTES);
    append(&body, &joint, 1);
    append(&body, signature, sizeof signature);
    append(&body, key.as.bytes, WIDTH);
    append(&body, base.as.bytes, WIDTH);
    append(&body, "\3\0why", 5);
    return body;
}
