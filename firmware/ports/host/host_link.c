/* A non-blocking TCP connection. Only looking a name up can block, which a host can afford. */
#include "host_port.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct host_link *link_of(void *context) {
    return &((struct host *)context)->link;
}

static int fail(struct host_link *link, const char *failure) {
    link->failure = failure;
    return -1;
}

static const struct addrinfo *pick_address(const struct addrinfo *addresses, unsigned attempt) {
    const struct addrinfo *address = addresses;
    for (; attempt > 0; attempt--) {
        address = address->ai_next != NULL ? address->ai_next : addresses;
    }
    return address;
}

static int start_connecting(struct host_link *link) {
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const int on = 1;
    struct addrinfo *addresses;
    char service[8];

    link->failure = NULL;
    snprintf(service, sizeof service, "%u", (unsigned)link->port);
    int error = getaddrinfo(link->host, service, &hints, &addresses);
    if (error != 0) {
        return fail(link, gai_strerror(error));
    }
    const struct addrinfo *address = pick_address(addresses, link->attempts++);
    link->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    link->awaiting_output = true;
    bool started =
        link->socket >= 0 &&
        setsockopt(link->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        (connect(link->socket, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS);
    int result = started ? 0 : fail(link, strerror(errno));
    freeaddrinfo(addresses);
    return result;
}

static int link_connect(void *context) {
    struct host_link *link = link_of(context);
    if (link->socket < 0 && start_connecting(link) < 0) {
        return -1;
    }
    struct pollfd writable = host_link_pollfd(link);
    if (poll(&writable, 1, 0) <= 0) {
        return 0;
    }
    int error = 0;
    socklen_t length = sizeof error;
    if (getsockopt(link->socket, SOL_SOCKET, SO_ERROR, &error, &length) != 0 || error != 0) {
        return fail(link, strerror(error != 0 ? error : errno));
    }
    link->attempts--; /* This address works, so the next connection tries it first. */
    link->awaiting_output = false;
    return 1;
}

static int outcome(struct host_link *link, ssize_t count) {
    if (count >= 0) {
        return (int)count;
    }
    return errno == EAGAIN || errno == EINTR ? 0 : fail(link, strerror(errno));
}

static int link_send(void *context, const uint8_t *data, size_t length) {
    struct host_link *link = link_of(context);
    int sent = outcome(link, send(link->socket, data, length, MSG_NOSIGNAL));
    link->awaiting_output = sent == 0;
    return sent;
}

static int link_receive(void *context, uint8_t *out, size_t capacity) {
    struct host_link *link = link_of(context);
    ssize_t count = recv(link->socket, out, capacity, 0);
    return count == 0 ? fail(link, "the broker closed the connection") : outcome(link, count);
}

static void link_close(void *context) {
    struct host_link *link = link_of(context);
    if (link->socket >= 0) {
        close(link->socket);
    }
    link->socket = -1;
}

void host_link_attach(struct hm_port *port) {
    port->link_connect = link_connect;
    port->link_send = link_send;
    port->link_receive = link_receive;
    port->link_close = link_close;
}

/* One direction at a time: while it cannot send its acknowledgements, the meter stops reading. */
struct pollfd host_link_pollfd(const struct host_link *link) {
    return (struct pollfd){.fd = link->socket, .events = link->awaiting_output ? POLLOUT : POLLIN};
}
