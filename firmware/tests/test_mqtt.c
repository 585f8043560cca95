#include "suites.h"

#define LITERAL(text) (text), (sizeof(text) - 1)
#define CONNACK "\x20\x02\x00\x00"
#define SUBACK "\x90\x03\x00\x01\x01"

static struct hm_mqtt mqtt;
static struct hm_tick tick;

/* Polls until there is news, or the client would sleep. */
static struct hm_mqtt_news run(void) {
    struct hm_mqtt_news news;
    do {
        tick = (struct hm_tick){board.now, HM_NEVER};
        news = hm_mqtt_poll(&mqtt, &tick);
    } while (news.kind == HM_MQTT_NOTHING && tick.wake == board.now);
    return news;
}

static struct hm_mqtt_news hear(const void *bytes, size_t length) {
    pipe_write(&board.to_meter, bytes, length);
    return run();
}

static void assert_sent(const void *expected, size_t length) {
    TEST_ASSERT_TRUE(board.to_broker.length >= length);
    TEST_ASSERT_EQUAL_MEMORY(expected, board.to_broker.bytes, length);
    pipe_drop(&board.to_broker, length);
}

static void assert_lost(enum hm_error cause, struct hm_mqtt_news news) {
    TEST_ASSERT_EQUAL_INT(HM_MQTT_LOST, news.kind);
    ASSERT_ERROR(cause, news.cause);
    TEST_ASSERT_FALSE(board.connected);
}

static void prepare(void) {
    fixture_init(TINY_MODULUS, 1);
    board_init(&nrf52_flash);
    hm_mqtt_init(&mqtt, &board.port, &fixture.blob);
}

static void go_online(void) {
    prepare();
    run();
    TEST_ASSERT_EQUAL_INT(HM_MQTT_CONNECTED, hear(LITERAL(CONNACK SUBACK)).kind);
    board.to_broker.length = 0;
}

static void the_packets_are_right_when_the_link_moves_one_byte_at_a_time(void) {
    prepare();
    board.bytes_per_call = 1;
    fixture.blob.user_name = (struct hm_bytes){(const uint8_t *)"me", 2};
    fixture.blob.password = (struct hm_bytes){(const uint8_t *)"sesame", 6};
    run();
    assert_sent(LITERAL("\x10\x2b\0\4MQTT\4\xc2\0\xf0\0\x13hm-0123456789abcdef\0\2me\0\6sesame"));
    hear(LITERAL(CONNACK));
    assert_sent(LITERAL("\x82\x24\0\1\0\x1fhushmeter/0123456789abcdef/down\1"));
    TEST_ASSERT_NULL(hm_mqtt_payload(&mqtt));
    TEST_ASSERT_EQUAL_INT(HM_MQTT_CONNECTED, hear(LITERAL(SUBACK)).kind);

    memset(hm_mqtt_payload(&mqtt), 'x', 200);
    hm_mqtt_publish(&mqtt, &tick, 200);
    assert_sent(LITERAL("\x32\xe9\x01\0\x1dhushmeter/0123456789abcdef/up\0\2x"));
    TEST_ASSERT_EQUAL_UINT(199, board.to_broker.length);
    board.to_broker.length = 0;

    struct hm_mqtt_news news = hear(LITERAL("\x3a\x08\0\1t\x12\x34xyz"));
    TEST_ASSERT_EQUAL_UINT(3, news.length);
    TEST_ASSERT_EQUAL_MEMORY("xyz", news.payload, 3);
    assert_sent(LITERAL("\x40\x02\x12\x34"));
}

static int (*real_send)(void *context, const uint8_t *data, size_t length);
static size_t send_allowance;

static int rationed_send(void *context, const uint8_t *data, size_t length) {
    length = HM_MIN(length, send_allowance);
    send_allowance -= length;
    return real_send(context, data, length);
}

static void acknowledgements_wait_for_a_packet_that_is_half_sent(void) {
    go_online();
    real_send = board.port.link_send;
    board.port.link_send = rationed_send;
    send_allowance = 10;
    memcpy(hm_mqtt_payload(&mqtt), "xyz", 3);
    hm_mqtt_publish(&mqtt, &tick, 3);
    TEST_ASSERT_NULL(hm_mqtt_payload(&mqtt));

    unsigned messages = 0;
    for (int i = 0; i < 20; i++) {
        messages += hear(LITERAL("\x32\x05\0\1t\0\7")).kind == HM_MQTT_MESSAGE;
    }
    TEST_ASSERT_TRUE(messages >= HM_WINDOW && messages < 20);
    send_allowance = SIZE_MAX;
    while (run().kind == HM_MQTT_MESSAGE) {
    }
    assert_sent(LITERAL("\x32\x24\0\x1dhushmeter/0123456789abcdef/up\0\2xyz"));
    for (int i = 0; i < 20; i++) {
        assert_sent(LITERAL("\x40\x02\0\7"));
    }
}

static void an_oversized_message_is_acknowledged_and_skipped(void) {
    static const uint8_t packet[3 + 1000] = {0x32, 0xE8, 0x07, 0, 1, 't', 0, 9};
    go_online();
    TEST_ASSERT_EQUAL_INT(HM_MQTT_NOTHING, hear(packet, sizeof packet).kind);
    assert_sent(LITERAL("\x40\x02\0\x09"));
    TEST_ASSERT_EQUAL_UINT(1, hear(LITERAL("\x30\x04\0\1tx")).length);
    TEST_ASSERT_EQUAL_UINT(0, board.to_broker.length);
}

static void malformed_packets_end_the_connection(void) {
    static const struct {
        const char *bytes;
        size_t length;
    } packets[] = {{LITERAL("\x30\xff\xff\xff\xff")},
                   {LITERAL("\x30\x00")},
                   {LITERAL("\x30\x03\xff\xfft")},
                   {LITERAL("\x32\x04\0\1t\0")},
                   {LITERAL("\x34\x05\0\1t\0\1")},
                   {LITERAL("\x40\x01\0")},
                   {LITERAL("\xf0\x00")},
                   {LITERAL(CONNACK)}};
    for (size_t i = 0; i < HM_COUNT(packets); i++) {
        go_online();
        assert_lost(HM_ERR_BROKER_PROTOCOL, hear(packets[i].bytes, packets[i].length));
    }
}

static void refusals_are_reported(void) {
    prepare();
    run();
    assert_lost(HM_ERR_BROKER_REFUSED, hear(LITERAL("\x20\x02\x00\x05")));
    prepare();
    run();
    assert_lost(HM_ERR_BROKER_REFUSED, hear(LITERAL(CONNACK "\x90\x03\x00\x01\x80")));
}

static void an_idle_link_is_pinged_and_a_dead_one_dropped(void) {
    go_online();
    run();
    TEST_ASSERT_EQUAL_UINT64(HM_MQTT_KEEP_ALIVE_S * SECOND, tick.wake);
    board.now = tick.wake;
    run();
    assert_sent(LITERAL("\xc0\0"));
    hear(LITERAL("\xd0\0"));
    board.now = tick.wake;
    run();
    assert_sent(LITERAL("\xc0\0"));
    TEST_ASSERT_EQUAL_UINT64(board.now + HM_MQTT_TIMEOUT_MS, tick.wake);
    board.now = tick.wake;
    assert_lost(HM_ERR_TIMEOUT, run());
}

static void a_connection_that_hangs_is_given_up(void) {
    prepare();
    board.connect_result = 0;
    run();
    TEST_ASSERT_EQUAL_UINT64(HM_MQTT_TIMEOUT_MS, tick.wake);
    board.now = tick.wake;
    assert_lost(HM_ERR_TIMEOUT, run());
}

static void reconnects_back_off_with_jitter_up_to_five_minutes(void) {
    uint64_t step = SECOND, previous = 0;
    prepare();
    board.connect_result = -1;
    for (int attempt = 0; attempt < 40; attempt++) {
        assert_lost(HM_ERR_LINK, run());
        TEST_ASSERT_EQUAL_INT(HM_MQTT_NOTHING, run().kind);
        uint64_t wait = tick.wake - board.now;
        TEST_ASSERT_TRUE(wait >= step / 2 && wait <= step && wait != previous);
        previous = wait;
        board.now = tick.wake;
        step = HM_MIN(2 * step, 5 * MINUTE);
    }
}

void run_mqtt_tests(void) {
    Unity.TestFile = __FILE__;
    RUN_TEST(the_packets_are_right_when_the_link_moves_one_byte_at_a_time);
    RUN_TEST(acknowledgements_wait_for_a_packet_that_is_half_sent);
    RUN_TEST(an_oversized_message_is_acknowledged_and_skipped);
    RUN_TEST(malformed_packets_end_the_connection);
    RUN_TEST(refusals_are_reported);
    RUN_TEST(an_idle_link_is_pinged_and_a_dead_one_dropped);
    RUN_TEST(a_connection_that_hangs_is_given_up);
    RUN_TEST(reconnects_back_off_with_jitter_up_to_five_minutes);
}
