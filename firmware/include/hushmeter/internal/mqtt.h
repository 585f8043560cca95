/*
 * The part of MQTT 3.1.1 that a meter needs: a clean session, one topic each way, QoS 1. Nothing
 * is kept for resending, because receipts, and not the broker, decide what has arrived.
 */
#ifndef HUSHMETER_INTERNAL_MQTT_H
#define HUSHMETER_INTERNAL_MQTT_H

#include "hushmeter/internal/frame.h"
#include "hushmeter/internal/timer.h"

/* Room before the payload for a PUBLISH's type, length, topic and packet id. */
#define HM_MQTT_HEADROOM 36

enum hm_mqtt_state {
    HM_MQTT_OFFLINE,
    HM_MQTT_DIALLING,
    HM_MQTT_AWAITING_CONNACK,
    HM_MQTT_AWAITING_SUBACK,
    HM_MQTT_ONLINE
};

struct hm_mqtt_inbox {
    uint8_t type;         /* The packet's first byte. */
    uint8_t header_bytes; /* Of the fixed header, so far. */
    bool in_body;
    uint32_t length;
    uint32_t received;
    uint8_t body[HM_INBOX_BYTES];
};

struct hm_mqtt {
    const struct hm_port *port;
    const struct hm_blob *blob;
    enum hm_mqtt_state state;
    enum hm_error fault;
    struct hm_backoff reconnect;
    uint64_t answer_deadline;
    uint64_t ping_due;
    uint16_t packet_id;

    struct hm_mqtt_inbox inbox;

    size_t control_length; /* PUBACKs and pings, which wait for the end of a packet in progress. */
    uint8_t control[4 * HM_WINDOW + 8];

    bool mid_packet;
    size_t send_from;
    size_t send_to;
    uint8_t outbox[HM_MQTT_HEADROOM + HM_MAX_FRAME_BYTES];
};

struct hm_mqtt_news {
    enum {
        HM_MQTT_NOTHING,
        HM_MQTT_CONNECTED,
        HM_MQTT_MESSAGE,
        HM_MQTT_LOST
    } kind;
    uint8_t *payload; /* Valid, and the caller's to change, until the next poll. */
    size_t length;
    enum hm_error cause;
};

void hm_mqtt_init(struct hm_mqtt *mqtt, const struct hm_port *port, const struct hm_blob *blob);

/* Connects, sends and receives until there is news or the link has no more to give. */
struct hm_mqtt_news hm_mqtt_poll(struct hm_mqtt *mqtt, struct hm_tick *tick);

/* Where to build a payload of up to HM_MAX_FRAME_BYTES, or NULL if none can be sent now. */
uint8_t *hm_mqtt_payload(struct hm_mqtt *mqtt);

void hm_mqtt_publish(struct hm_mqtt *mqtt, struct hm_tick *tick, size_t length);

/* Says goodbye if the link takes it at once, and closes the link. */
void hm_mqtt_close(struct hm_mqtt *mqtt);

#endif
