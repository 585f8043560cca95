/*
 * The multi-key parsers, each on a good input with bytes patched and its length changed: products,
 * members, requests, tokens, ciphertexts, commands and the blob. Whatever comes, the meter uses
 * only its own key or the true product, and gives a share only for what the helper signed.
 */
#include <stdlib.h>

#include "harness.h"
#include "hushmeter/app.h"
#include "multikey/parties.h"

static struct {
    struct body product, request, ciphertext;
    struct number true_product, share;
} good;

static void patch(uint8_t *bytes, size_t length) {
    for (unsigned count = script_u8() % 4; count > 0; count--) {
        size_t at = script_u16() % length;
        bytes[at] ^= script_u8();
    }
}

static struct body patched(struct body body) {
    patch(body.bytes, body.length);
    body.length = (body.length + script_u16()) % sizeof body.bytes;
    return body;
}

/* On the heap and of the exact size, so that a read past the end shows. */
static uint8_t *copy_of(const void *bytes, size_t length, size_t spare) {
    return memcpy(malloc(length + spare), bytes, length);
}

static void feed_frame(uint8_t kind, struct body body) {
    uint8_t *copy = copy_of(body.bytes, body.length, 0);
    (void)hm_errands_on_frame(&rig.meter, kind, &(struct hm_bytes){copy, body.length});
    free(copy);
}

static void feed_token(struct body body) {
    size_t spare = HM_HOP_BYTES + MEMBER_BYTES - script_u8() % 2;
    struct hm_token_buffer token = {copy_of(body.bytes, body.length, spare), body.length,
                                    body.length + spare};
    if (hm_meter_relay(&rig.meter, &token, NOW, &(struct hm_value){true, 1}, 1) == HM_OK &&
        await_outcome() == HM_OK) {
        ASSERT_NUMBER(body.length == 0 ? own_key() : good.true_product, token.data + 6);
    }
    free(token.data);
}

static void feed_hand_in(struct body body) {
    uint8_t *copy = copy_of(body.bytes, body.length, 0);
    memset(gateway.chains, 0, sizeof gateway.chains); /* Two tokens for one slot are no fault. */
    (void)hm_meter_hand_in(&rig.meter, copy, body.length);
    free(copy);
}

static void feed_ciphertext(struct body body) {
    uint8_t *copy = copy_of(body.bytes, body.length, 0);
    struct number message = small_number(0);
    if (hm_meter_open(&rig.meter, message.as.bytes, copy, body.length) == HM_OK) {
        ASSERT_NUMBER(small_number(await_outcome() == HM_OK ? 7 : 0), &message);
    }
    free(copy);
}

static void check_line(void *context, const char *line, size_t length) {
    (void)context;
    TEST_ASSERT_EQUAL_PTR(line + length - 1, memchr(line, '\n', length));
}

static void feed_commands(void) {
    static const struct hm_app_io io = {.console_write = check_line};
    struct hm_console console = {.io = &io};
    while (!script_ended()) {
        uint8_t byte = script_u8();
        for (unsigned count = byte == 0 ? script_u16() % 4096u : 1; count > 0; count--) {
            hm_commands_hear(&console, &rig.meter, byte == 0 ? '1' : byte);
        }
    }
    rig_run(0);
    hm_commands_answer(&console, &rig.meter);
}

static void feed_blob(void) {
    static struct hm_meter meter;
    struct hm_blob blob;
    struct hm_bytes *field = &fixture.fields[13 + script_u8() % 4];
    field->length -= script_u8() % (field->length + 1);
    (void)fixture_encode();
    patch((uint8_t *)fixture.encoded, fixture.length);
    fixture_fix_checksum();
    uint8_t *copy = copy_of(fixture.encoded, fixture.length, 0);
    if (hm_blob_parse(&blob, copy, fixture.length) == HM_OK) {
        TEST_ASSERT_TRUE((const uint8_t *)blob.table + 68 * blob.modulus_bytes <=
                         copy + fixture.length);
        ASSERT_OK(hm_meter_init(&meter, &board.port, &blob, NULL, NULL));
    }
    free(copy);
}

static void prepare(void) {
    const struct number g = number_at(fixture.blob.generator, WIDTH);
    const struct number both[] = {g, times(own_key(), one_plus_n_times_signed(7))};
    good.true_product = roster_product();
    good.product = product_body(1, good.true_product);
    good.request = request_body(false, g);
    good.share = own_key();
    good.ciphertext.length = sizeof both;
    memcpy(good.ciphertext.bytes, both, sizeof both);
}

static void check_meter(void) {
    rig_run(0);
    if (memcmp(rig.meter.ladder.key, &good.true_product, WIDTH) != 0) {
        ASSERT_NUMBER(own_key(), rig.meter.ladder.key);
    }
    if (parties.answer.length > ANSWER_STATUS + 1) {
        ASSERT_NUMBER(good.share, parties.answer.bytes + ANSWER_STATUS + 1);
    }
    TEST_ASSERT_NULL(strchr(rig.meter.errands.consent.question, '\n'));
}

static void play(void) {
    parties_start();
    if (good.product.length == 0) {
        prepare();
    }
    ASSERT_OK(hm_meter_set_consent(&rig.meter, HM_CONSENT_APPROVE));
    for (int moves = 0; moves < 4 && !script_ended(); moves++, check_meter()) {
        switch (script_u8() % 8) {
        case 0:
            patch((uint8_t *)parties.roster, sizeof parties.roster);
            feed_frame(HM_KIND_PRODUCT, patched(good.product));
            break;
        case 1:
            parties.ignores_member_requests = true;
            feed_frame(HM_KIND_PRODUCT, good.product);
            feed_frame(HM_KIND_MEMBER, patched((struct body){6 + sizeof(struct member), {1}}));
            break;
        case 2:
            feed_frame(HM_KIND_CONSENT_REQUEST, patched(good.request));
            break;
        case 3:
            feed_token(patched(parties.token));
            break;
        case 4:
            feed_hand_in(patched(parties.token));
            break;
        case 5:
            feed_ciphertext(patched(good.ciphertext));
            break;
        case 6:
            feed_commands();
            break;
        default:
            feed_blob();
            return;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return script_run(play, data, size);
}
