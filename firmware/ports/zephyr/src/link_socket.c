/* A TCP or TLS socket, never blocked on. */
#include <errno.h>
#include <string.h>
#include <zephyr/net/socket.h>

#include "dial.h"
#include "zephyr_port.h"

/* The sensor cannot interrupt a wait on the socket. In this time it brings at most 576 bytes. */
#define LONGEST_WAIT_MS 50U

static int broker = -1;

/* After a refusal TLS must be offered the same bytes again, but the library may offer others. */
static uint8_t unsent[512];
static size_t unsent_length;

static int outcome(ssize_t count) {
    if (count >= 0) {
        return (int)count;
    }
    return errno == EAGAIN || errno == ENOBUFS ? 0 : -1;
}

/* False if the connection is lost. */
static bool flush(void) {
    if (unsent_length == 0) {
        return true;
    }
    int sent = outcome(zsock_send(broker, unsent, unsent_length, ZSOCK_MSG_DONTWAIT));
    if (sent > 0) {
        unsent_length -= (size_t)sent;
        memmove(unsent, unsent + sent, unsent_length);
    }
    return sent >= 0;
}

static int link_connect(void *context) {
    ARG_UNUSED(context);
    broker = dial();
    if (broker == -EINPROGRESS) {
        return 0;
    }
    return broker >= 0 ? 1 : -1;
}

static int link_send(void *context, const uint8_t *data, size_t length) {
    ARG_UNUSED(context);
    if (!flush()) {
        return -1;
    }
    if (unsent_length > 0) {
        return 0;
    }
    size_t taken = MIN(length, sizeof unsent);
    memcpy(unsent, data, taken);
    unsent_length = taken;
    return flush() ? (int)taken : -1;
}

static int link_receive(void *context, uint8_t *out, size_t capacity) {
    ARG_UNUSED(context);
    if (!flush()) {
        return -1;
    }
    ssize_t count = zsock_recv(broker, out, capacity, ZSOCK_MSG_DONTWAIT);
    return count == 0 ? -1 : outcome(count);
}

/* An attempt cannot be cancelled. It has carried no MQTT, so the next link_connect adopts it. */
static void link_close(void *context) {
    ARG_UNUSED(context);
    if (broker >= 0) {
        (void)zsock_close(broker);
    }
    broker = -1;
    unsent_length = 0;
}

int link_start(struct hm_port *port, const struct hm_blob *blob) {
    port->link_connect = link_connect;
    port->link_send = link_send;
    port->link_receive = link_receive;
    port->link_close = link_close;
    return dial_start(blob);
}

void link_sleep(uint32_t longest_ms) {
    int wait_ms = (int)MIN(longest_ms, LONGEST_WAIT_MS);
    /* One direction at a time: while it cannot send, the meter stops reading. */
    struct zsock_pollfd awaited = {
        .fd = broker,
        .events = unsent_length > 0 ? ZSOCK_POLLOUT : ZSOCK_POLLIN,
    };
    if (broker < 0 || zsock_poll(&awaited, 1, wait_ms) < 0) {
        (void)k_sem_take(&meter_wakeup, K_MSEC(wait_ms));
    }
}
