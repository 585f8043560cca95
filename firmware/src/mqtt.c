#include "hushmeter/internal/mqtt.h"

#include <string.h>

/* First bytes of packets, with their flags. */
enum {
    CONNECT = 0x10,
    CONNACK = 0x20,
    PUBLISH = 0x30,
    PUBACK = 0x40,
    SUBSCRIBE = 0x82,
    SUBACK = 0x90,
    PINGREQ = 0xC0,
    PINGRESP = 0xD0,
    DISCONNECT = 0xE0,
    TYPE_BITS = 0xF0,
    QOS_BITS = 0x06,
    QOS_1 = 0x02
};

enum {
    CLEAN_SESSION = 0x02,
    HAS_PASSWORD = 0x40,
    HAS_USER_NAME = 0x80
};

enum {
    FIXED_HEADER_ROOM = 3, /* No packet that is sent needs over two bytes for its length. */
    MAX_FIXED_HEADER = 5,
    PUBACK_BYTES = 4,
    READS_PER_POLL = 16
};

static const struct hm_mqtt_news no_news = {.kind = HM_MQTT_NOTHING};

void hm_mqtt_init(struct hm_mqtt *mqtt, const struct hm_port *port, const struct hm_blob *blob) {
    memset(mqtt, 0, sizeof *mqtt);
    mqtt->port = port;
    mqtt->blob = blob;
}

static uint8_t *put16(uint8_t *out, size_t value) {
    out[0] = (uint8_t)(value >> 8);
    out[1] = (uint8_t)value;
    return out + 2;
}

static size_t get16(const uint8_t *in) {
    return (size_t)in[0] << 8 | in[1];
}

static uint8_t *put(uint8_t *out, const void *data, size_t length) {
    memcpy(out, data, length);
    return out + length;
}

static uint8_t *put_string(uint8_t *out, const void *data, size_t length) {
    return put(put16(out, length), data, length);
}

/* An MQTT string: the meter's id in hex, between a prefix and a suffix. */
static uint8_t *put_name(uint8_t *out, const struct hm_mqtt *mqtt, const char *prefix,
                         const char *suffix) {
    static const char digits[] = "0123456789abcdef";
    out = put16(out, strlen(prefix) + 2 * HM_ID_BYTES + strlen(suffix));
    out = put(out, prefix, strlen(prefix));
    for (size_t i = 0; i < HM_ID_BYTES; i++) {
        *out++ = (uint8_t)digits[mqtt->blob->meter_id[i] >> 4];
        *out++ = (uint8_t)digits[mqtt->blob->meter_id[i] & 0x0F];
    }
    return put(out, suffix, strlen(suffix));
}

static uint8_t *put_packet_id(uint8_t *out, struct hm_mqtt *mqtt) {
    mqtt->packet_id = (uint16_t)(mqtt->packet_id % UINT16_MAX + 1); /* Never 0. */
    return put16(out, mqtt->packet_id);
}

/* The bytes that the link took, or 0 with the fault noted. */
static size_t send_some(struct hm_mqtt *mqtt, const uint8_t *data, size_t length) {
    int sent = mqtt->port->link_send(mqtt->port->context, data, length);
    if (sent < 0) {
        mqtt->fault = HM_ERR_LINK;
        return 0;
    }
    return (size_t)sent;
}

static void flush(struct hm_mqtt *mqtt) {
    size_t sent = 1;
    while (sent > 0 && mqtt->fault == HM_OK) {
        if (mqtt->control_length > 0 && !mqtt->mid_packet) {
            sent = send_some(mqtt, mqtt->control, mqtt->control_length);
            mqtt->control_length -= sent;
            memmove(mqtt->control, mqtt->control + sent, mqtt->control_length);
        } else if (mqtt->send_from < mqtt->send_to) {
            sent = send_some(mqtt, mqtt->outbox + mqtt->send_from, mqtt->send_to - mqtt->send_from);
            mqtt->send_from += sent;
            mqtt->mid_packet = (mqtt->mid_packet || sent > 0) && mqtt->send_from < mqtt->send_to;
        } else {
            sent = 0;
        }
    }
}

static bool control_has_room(const struct hm_mqtt *mqtt) {
    return sizeof mqtt->control - mqtt->control_length >= PUBACK_BYTES;
}

static void send_control(struct hm_mqtt *mqtt, uint8_t type, const uint8_t *body, uint8_t length) {
    if (control_has_room(mqtt)) {
        mqtt->control[mqtt->control_length++] = type;
        mqtt->control[mqtt->control_length++] = length;
        for (size_t i = 0; i < length; i++) {
            mqtt->control[mqtt->control_length++] = body[i];
        }
        flush(mqtt);
    }
}

static void expect_answer(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    mqtt->answer_deadline = HM_MIN(mqtt->answer_deadline, tick->now + HM_MQTT_TIMEOUT_MS);
    mqtt->ping_due = tick->now + HM_MQTT_KEEP_ALIVE_S * UINT64_C(1000);
    hm_stay_awake(tick);
}

/* Sends the packet whose body lies in the outbox from FIXED_HEADER_ROOM up to `end`. */
static void send_packet(struct hm_mqtt *mqtt, struct hm_tick *tick, uint8_t type,
                        const uint8_t *end) {
    mqtt->send_to = (size_t)(end - mqtt->outbox);
    size_t length = mqtt->send_to - FIXED_HEADER_ROOM;
    size_t at = FIXED_HEADER_ROOM;
    if (length >= 0x80) {
        mqtt->outbox[--at] = (uint8_t)(length >> 7);
        length |= 0x80;
    }
    mqtt->outbox[--at] = (uint8_t)length;
    mqtt->outbox[--at] = type;
    mqtt->send_from = at;
    expect_answer(mqtt, tick);
    flush(mqtt);
}

static void send_connect(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    const struct hm_bytes *user_name = &mqtt->blob->user_name;
    const struct hm_bytes *password = &mqtt->blob->password;
    uint8_t *out = put_string(mqtt->outbox + FIXED_HEADER_ROOM, "MQTT", 4);
    *out++ = 4; /* Version 3.1.1. */
    uint8_t *flags = out++;
    *flags = CLEAN_SESSION;
    out = put16(out, HM_MQTT_KEEP_ALIVE_S);
    out = put_name(out, mqtt, "hm-", "");
    if (user_name->data != NULL) {
        *flags |= HAS_USER_NAME;
        out = put_string(out, user_name->data, user_name->length);
    }
    if (password->data != NULL) {
        *flags |= HAS_PASSWORD;
        out = put_string(out, password->data, password->length);
    }
    mqtt->state = HM_MQTT_AWAITING_CONNACK;
    send_packet(mqtt, tick, CONNECT, out);
}

static void send_subscribe(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    hm_wipe(mqtt->outbox, mqtt->send_to); /* The password. */
    uint8_t *out = put_packet_id(mqtt->outbox + FIXED_HEADER_ROOM, mqtt);
    out = put_name(out, mqtt, "hushmeter/", "/down");
    *out++ = 1; /* QoS. */
    mqtt->state = HM_MQTT_AWAITING_SUBACK;
    send_packet(mqtt, tick, SUBSCRIBE, out);
}

uint8_t *hm_mqtt_payload(struct hm_mqtt *mqtt) {
    bool is_free =
        mqtt->state == HM_MQTT_ONLINE && mqtt->fault == HM_OK && mqtt->send_from == mqtt->send_to;
    return is_free ? mqtt->outbox + HM_MQTT_HEADROOM : NULL;
}

void hm_mqtt_publish(struct hm_mqtt *mqtt, struct hm_tick *tick, size_t length) {
    uint8_t *out = put_name(mqtt->outbox + FIXED_HEADER_ROOM, mqtt, "hushmeter/", "/up");
    send_packet(mqtt, tick, PUBLISH | QOS_1, put_packet_id(out, mqtt) + length);
}

/* The topic is not looked at: whatever it says, only a frame's seal tells where it came from. */
static struct hm_mqtt_news on_publish(struct hm_mqtt *mqtt) {
    struct hm_mqtt_inbox *inbox = &mqtt->inbox;
    unsigned qos = inbox->type & QOS_BITS;
    size_t payload = inbox->length < 2 ? SIZE_MAX : 2 + get16(inbox->body) + (qos == QOS_1 ? 2 : 0);
    if (qos > QOS_1 || payload > HM_MIN(inbox->length, sizeof inbox->body)) {
        mqtt->fault = HM_ERR_BROKER_PROTOCOL;
        return no_news;
    }
    if (qos == QOS_1) {
        send_control(mqtt, PUBACK, inbox->body + payload - 2, 2);
    }
    if (inbox->length > sizeof inbox->body || mqtt->state != HM_MQTT_ONLINE) {
        return no_news;
    }
    return (struct hm_mqtt_news){.kind = HM_MQTT_MESSAGE,
                                 .payload = inbox->body + payload,
                                 .length = inbox->length - payload};
}

static bool arrived(const struct hm_mqtt *mqtt, enum hm_mqtt_state state, uint8_t type,
                    uint32_t length) {
    return mqtt->state == state && mqtt->inbox.type == type && mqtt->inbox.length == length;
}

static struct hm_mqtt_news on_packet(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    const uint8_t *body = mqtt->inbox.body;
    bool all_sent = mqtt->send_from == mqtt->send_to;

    if ((mqtt->inbox.type & TYPE_BITS) == PUBLISH && mqtt->state != HM_MQTT_AWAITING_CONNACK) {
        return on_publish(mqtt);
    }
    mqtt->answer_deadline = HM_NEVER;
    if (all_sent && arrived(mqtt, HM_MQTT_AWAITING_CONNACK, CONNACK, 2)) {
        if (body[1] == 0) {
            send_subscribe(mqtt, tick);
        } else {
            mqtt->fault = HM_ERR_BROKER_REFUSED;
        }
    } else if (all_sent && arrived(mqtt, HM_MQTT_AWAITING_SUBACK, SUBACK, 3)) {
        if (body[2] <= 1) {
            mqtt->state = HM_MQTT_ONLINE;
            return (struct hm_mqtt_news){.kind = HM_MQTT_CONNECTED};
        }
        mqtt->fault = HM_ERR_BROKER_REFUSED;
    } else if (!arrived(mqtt, HM_MQTT_ONLINE, PUBACK, 2) &&
               !arrived(mqtt, HM_MQTT_ONLINE, PINGRESP, 0)) {
        mqtt->fault = HM_ERR_BROKER_PROTOCOL;
    }
    return no_news;
}

static size_t receive_some(struct hm_mqtt *mqtt, uint8_t *out, size_t capacity) {
    int received = mqtt->port->link_receive(mqtt->port->context, out, capacity);
    if (received < 0) {
        mqtt->fault = HM_ERR_LINK;
        return 0;
    }
    return (size_t)received;
}

static bool receive_header_byte(struct hm_mqtt *mqtt) {
    struct hm_mqtt_inbox *inbox = &mqtt->inbox;
    uint8_t byte;
    if (receive_some(mqtt, &byte, 1) == 0) {
        return false;
    }
    if (inbox->header_bytes == 0) {
        inbox->type = byte;
        inbox->length = 0;
        inbox->received = 0;
    } else {
        inbox->length |= (uint32_t)(byte & 0x7F) << 7 * (inbox->header_bytes - 1);
        inbox->in_body = byte < 0x80;
    }
    if (++inbox->header_bytes == MAX_FIXED_HEADER && !inbox->in_body) {
        mqtt->fault = HM_ERR_BROKER_PROTOCOL;
    }
    return true;
}

static bool receive_body(struct hm_mqtt *mqtt) {
    struct hm_mqtt_inbox *inbox = &mqtt->inbox;
    uint8_t overflow[32];
    bool fits = inbox->received < sizeof inbox->body;
    size_t room = fits ? sizeof inbox->body - inbox->received : sizeof overflow;
    size_t received = receive_some(mqtt, fits ? inbox->body + inbox->received : overflow,
                                   HM_MIN(room, inbox->length - inbox->received));
    inbox->received += (uint32_t)received;
    return received > 0;
}

static struct hm_mqtt_news receive(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    struct hm_mqtt_inbox *inbox = &mqtt->inbox;
    struct hm_mqtt_news news = no_news;
    for (int reads = 0; reads < READS_PER_POLL && news.kind == HM_MQTT_NOTHING; reads++) {
        if (mqtt->fault != HM_OK || !control_has_room(mqtt) ||
            !(inbox->in_body ? receive_body(mqtt) : receive_header_byte(mqtt))) {
            break;
        }
        hm_stay_awake(tick);
        if (inbox->in_body && inbox->received == inbox->length) {
            inbox->in_body = false;
            inbox->header_bytes = 0;
            news = on_packet(mqtt, tick);
        }
    }
    return news;
}

static void dial(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    int connected = mqtt->port->link_connect(mqtt->port->context);
    if (connected < 0) {
        mqtt->fault = HM_ERR_LINK;
    } else if (connected > 0) {
        mqtt->answer_deadline = HM_NEVER;
        send_connect(mqtt, tick);
    }
}

static struct hm_mqtt_news hang_up(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    struct hm_mqtt_news news = {.kind = HM_MQTT_LOST, .cause = mqtt->fault};
    struct hm_backoff reconnect = mqtt->reconnect;
    mqtt->port->link_close(mqtt->port->context);
    hm_mqtt_init(mqtt, mqtt->port, mqtt->blob);
    mqtt->reconnect = reconnect;
    hm_backoff_extend(&mqtt->reconnect, mqtt->port, tick->now);
    hm_stay_awake(tick);
    return news;
}

static void watch_timers(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    if (hm_due(tick, mqtt->answer_deadline)) {
        mqtt->fault = HM_ERR_TIMEOUT;
    } else if (mqtt->state == HM_MQTT_ONLINE && hm_due(tick, mqtt->ping_due)) {
        expect_answer(mqtt, tick);
        send_control(mqtt, PINGREQ, NULL, 0);
    }
}

struct hm_mqtt_news hm_mqtt_poll(struct hm_mqtt *mqtt, struct hm_tick *tick) {
    if (mqtt->state == HM_MQTT_OFFLINE) {
        if (!hm_due(tick, mqtt->reconnect.until)) {
            return no_news;
        }
        mqtt->state = HM_MQTT_DIALLING;
        mqtt->answer_deadline = tick->now + HM_MQTT_TIMEOUT_MS;
    }
    if (mqtt->state == HM_MQTT_DIALLING) {
        dial(mqtt, tick);
    } else {
        flush(mqtt);
        struct hm_mqtt_news news = receive(mqtt, tick);
        if (news.kind != HM_MQTT_NOTHING) {
            return news;
        }
    }
    if (mqtt->fault == HM_OK) {
        watch_timers(mqtt, tick);
    }
    return mqtt->fault == HM_OK ? no_news : hang_up(mqtt, tick);
}

void hm_mqtt_close(struct hm_mqtt *mqtt) {
    if (mqtt->state == HM_MQTT_ONLINE) {
        send_control(mqtt, DISCONNECT, NULL, 0);
    }
    if (mqtt->state != HM_MQTT_OFFLINE) {
        mqtt->port->link_close(mqtt->port->context);
    }
    hm_mqtt_init(mqtt, mqtt->port, mqtt->blob);
}
