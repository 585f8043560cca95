/*
 * The MQTT client, against any bytes from the broker in any chunks, and a link that takes any part
 * of what is sent. A second decoder, which sees whole packets, says what the client must report and
 * acknowledge. All that the client sends must parse, and in the end it must get back online.
 */
#include "harness.h"

#define LITERAL(text) (text), (sizeof(text) - 1)

enum step {
    HEAR,
    HEAR_FILLER,
    CHUNK,
    ALLOW,
    WAIT,
    PUBLISH,
    BREAK,
    DIAL_RESULT,
    STEP_KINDS
};

enum {
    MAX_STEPS = 128,
    PUBLISH_PREFIX = 33 /* Topic and packet id. */
};

struct packet {
    uint8_t type;
    const uint8_t *body;
    size_t length;
    size_t total;
};

/* What a broker knows of one connection. */
static struct {
    struct pipe heard; /* Read by the client, and not yet a whole packet. */
    unsigned answers;  /* CONNACK, then SUBACK. */
    unsigned packets_sent;
    struct pipe owed_ids;
    size_t published; /* The length of the payload that is on its way, or 0. */
} peer;

static struct hm_mqtt mqtt;
static struct hm_tick tick;
static struct hm_port real;
static size_t allowance;
static struct hm_mqtt_news expected;
static uint8_t expected_payload[HM_MQTT_RECEIVE_BYTES];
static unsigned messages;

static bool whole_packet(struct packet *packet, const struct pipe *pipe) {
    size_t length = 0;
    for (size_t i = 1; i < HM_MIN(pipe->length, 5); i++) {
        length += (size_t)(pipe->bytes[i] & 0x7F) << 7 * (i - 1);
        if (pipe->bytes[i] < 0x80) {
            *packet = (struct packet){pipe->bytes[0], pipe->bytes + i + 1, length, i + 1 + length};
            return pipe->length >= packet->total;
        }
    }
    return false;
}

static void check_sent(const struct packet *packet) {
    if (peer.packets_sent < 2) {
        /* A message that overtakes the SUBSCRIBE's first byte is acknowledged first. */
        if (packet->type != 0x40) {
            TEST_ASSERT_EQUAL_HEX8(peer.packets_sent == 0 ? 0x10 : 0x82, packet->type);
            TEST_ASSERT_EQUAL_UINT(peer.packets_sent++, peer.answers);
            return;
        }
    }
    if (packet->type == 0x40) {
        TEST_ASSERT_TRUE(packet->length == 2 && peer.owed_ids.length >= 2);
        TEST_ASSERT_EQUAL_MEMORY(peer.owed_ids.bytes, packet->body, 2);
        pipe_drop(&peer.owed_ids, 2);
    } else if (packet->type == 0x32) {
        TEST_ASSERT_EQUAL_UINT(PUBLISH_PREFIX + peer.published, packet->length);
        TEST_ASSERT_EQUAL_MEMORY("\0\x1dhushmeter/0123456789abcdef/up", packet->body, 31);
        TEST_ASSERT_NOT_EQUAL(0, hm_load16(packet->body + 31));
        TEST_ASSERT_TRUE(hm_all_equal(packet->body + PUBLISH_PREFIX, peer.published, 0xA5));
        peer.published = 0;
    } else {
        TEST_ASSERT_TRUE(packet->type == 0xC0 && packet->length == 0);
    }
}

static void expect_loss(enum hm_error cause) {
    expected = (struct hm_mqtt_news){.kind = HM_MQTT_LOST, .cause = cause};
}

static void judge_publish(const struct packet *packet) {
    unsigned qos = packet->type >> 1 & 3;
    size_t topic = packet->length < 2 ? 0 : packet->body[0] * 256u + packet->body[1];
    size_t start = 2 + topic + 2 * qos;
    if (qos > 1 || start > packet->length || start > HM_MQTT_RECEIVE_BYTES) {
        expect_loss(HM_ERR_BROKER_PROTOCOL);
        return;
    }
    pipe_write(&peer.owed_ids, packet->body + 2 + topic, 2 * qos);
    if (peer.answers == 2 && packet->length <= HM_MQTT_RECEIVE_BYTES) {
        expected = (struct hm_mqtt_news){.kind = HM_MQTT_MESSAGE, .length = packet->length - start};
        memcpy(expected_payload, packet->body + start, expected.length);
    }
}

static void judge(const struct packet *packet) {
    bool asked = peer.packets_sent > peer.answers;
    unsigned shape = packet->length > 3 ? 0 : packet->type * 16u + (unsigned)packet->length;
    if (packet->type >> 4 == 3 && peer.answers > 0) {
        judge_publish(packet);
    } else if (asked && shape == (peer.answers == 0 ? 0x202 : 0x903)) {
        if (packet->body[packet->length - 1] > peer.answers++) {
            expect_loss(HM_ERR_BROKER_REFUSED);
        } else if (peer.answers == 2) {
            expected.kind = HM_MQTT_CONNECTED;
        }
    } else if (peer.answers < 2 || (shape != 0x402 && shape != 0xD00)) {
        expect_loss(HM_ERR_BROKER_PROTOCOL);
    }
}

static int rationed_send(void *context, const uint8_t *data, size_t length) {
    int sent = real.link_send(context, data, HM_MIN(length, allowance));
    allowance -= (size_t)HM_MAX(sent, 0);
    for (struct packet packet; whole_packet(&packet, &board.to_broker);) {
        check_sent(&packet);
        pipe_drop(&board.to_broker, packet.total);
    }
    return sent;
}

static int watched_receive(void *context, uint8_t *out, size_t capacity) {
    struct packet packet = {0};
    TEST_ASSERT_EQUAL_INT_MESSAGE(HM_MQTT_NOTHING, expected.kind, "read on past its news");
    int received = real.link_receive(context, out, capacity);
    pipe_write(&peer.heard, out, (size_t)HM_MAX(received, 0));
    if (whole_packet(&packet, &peer.heard)) {
        TEST_ASSERT_EQUAL_UINT(packet.total, peer.heard.length);
        judge(&packet);
        peer.heard.length = 0;
    } else if (packet.total == 0 && peer.heard.length == 5) {
        expect_loss(HM_ERR_BROKER_PROTOCOL); /* A length of more than four bytes. */
    }
    return received;
}

static void forget_peer(void) {
    peer.heard.length = peer.owed_ids.length = peer.published = 0;
    peer.answers = peer.packets_sent = 0;
}

static void poll_once(void) {
    expected.kind = HM_MQTT_NOTHING;
    tick = (struct hm_tick){board.now, HM_NEVER};
    bool link_was_up = board.connected;
    struct hm_mqtt_news news = hm_mqtt_poll(&mqtt, &tick);
    if (news.kind == HM_MQTT_LOST && expected.kind == HM_MQTT_NOTHING) {
        TEST_ASSERT_TRUE(news.cause == HM_ERR_TIMEOUT ||
                         (news.cause == HM_ERR_LINK && !link_was_up));
    } else {
        TEST_ASSERT_EQUAL_INT(expected.kind, news.kind);
        TEST_ASSERT_TRUE(news.kind != HM_MQTT_LOST || news.cause == expected.cause);
    }
    if (news.kind == HM_MQTT_MESSAGE) {
        TEST_ASSERT_EQUAL_UINT(expected.length, news.length);
        TEST_ASSERT_EQUAL_INT(0, memcmp(expected_payload, news.payload, news.length));
        messages++;
    } else if (news.kind == HM_MQTT_LOST) {
        TEST_ASSERT_FALSE(board.connected);
        forget_peer();
    }
}

/* Polls until the client would sleep, which it may never do for good. */
static void run(void) {
    unsigned polls = 0;
    do {
        TEST_ASSERT_TRUE_MESSAGE(++polls < 5000, "never sleeps");
        poll_once();
    } while (tick.wake == board.now);
    TEST_ASSERT_TRUE(tick.wake - board.now <=
                     HM_MAX(HM_BACKOFF_LIMIT_MS, HM_MQTT_KEEP_ALIVE_S * SECOND));
}

static void hear(const void *bytes, size_t length) {
    size_t held = board.to_meter.length + peer.heard.length;
    if (board.connected && held + length <= sizeof peer.heard.bytes) {
        pipe_write(&board.to_meter, bytes, length);
    }
}

static void publish(size_t length) {
    uint8_t *payload = hm_mqtt_payload(&mqtt);
    if (payload != NULL) {
        TEST_ASSERT_TRUE(peer.answers == 2 && peer.published == 0);
        peer.published = length;
        memset(payload, 0xA5, length);
        hm_mqtt_publish(&mqtt, &tick, length);
    }
}

static void take_step(enum step step) {
    static const uint8_t filler[256];
    uint8_t argument = script_u8();
    if (step == HEAR) {
        struct hm_bytes bytes = script_bytes(argument);
        hear(bytes.data, bytes.length);
    } else if (step == HEAR_FILLER) {
        hear(filler, argument);
    } else if (step == CHUNK) {
        board.bytes_per_call = argument;
    } else if (step == ALLOW) {
        allowance = argument == UINT8_MAX ? SIZE_MAX : argument;
    } else if (step == WAIT) {
        board.now += argument * 2 * SECOND;
    } else if (step == PUBLISH) {
        publish(1 + argument * (HM_MAX_FRAME_BYTES - 1u) / UINT8_MAX);
    } else if (step == BREAK) {
        board.connected = false;
    } else {
        board.connect_result = argument % 3 - 1;
    }
}

static void check_recovery(void) {
    allowance = board.bytes_per_call = SIZE_MAX;
    board.connect_result = 1;
    run();
    TEST_ASSERT_EQUAL_UINT(0, peer.owed_ids.length + peer.published + board.to_broker.length);

    /* A broker that has fallen silent is given up, and the next one is understood. */
    unsigned connects = board.connects;
    for (int naps = 0; board.connects == connects; naps++) {
        TEST_ASSERT_TRUE(naps < 4);
        board.now = tick.wake;
        run();
    }
    messages = 0;
    hear(LITERAL("\x20\x02\0\0\x90\x03\0\1\1\x32\x06\0\1t\0\7x"));
    run();
    TEST_ASSERT_EQUAL_UINT(1, messages);
}

static void play(void) {
    board_init(&spi_nor_flash);
    real = board.port;
    board.port.link_send = rationed_send;
    board.port.link_receive = watched_receive;
    allowance = SIZE_MAX;
    forget_peer();
    hm_mqtt_init(&mqtt, &board.port, &fixture.blob);
    run();
    for (int steps = 0; steps < MAX_STEPS && !script_ended(); steps++) {
        take_step((enum step)(script_u8() % STEP_KINDS));
        run();
    }
    check_recovery();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return script_run(play, data, size);
}
