#include "dial.h"

#include <errno.h>
#include <string.h>
#include <zephyr/net/net_if.h>
#include <zephyr/net/socket.h>
#include <zephyr/net/tls_credentials.h>
#include <zephyr/sys/printk.h>
#include <zephyr/task_wdt/task_wdt.h>

#include <zephyr/net/dhcpv4.h> /* Needs net_if.h before it. */

#include "zephyr_port.h"

/* A handshake with a peer that has gone silent may never end, and only a reset cancels it. */
#define LONGEST_ATTEMPT_MS (10 * 60 * 1000)

static char host[HM_MAX_TEXT_BYTES + 1];
static char service[sizeof "65535"];
static bool under_way; /* The main thread's alone. */

K_SEM_DEFINE(dial_requests, 0, 1);
K_MSGQ_DEFINE(dial_results, sizeof(int), 1, sizeof(int));

#ifdef CONFIG_METER_TLS

#define PROTOCOL IPPROTO_TLS_1_2
#define STACK_BYTES 8192

static const sec_tag_t authority_tag = 1;
static const uint8_t authority[] = {
#include "ca.inc"
    0, /* Mbed TLS knows PEM by its terminator. */
};

static int trust_authority(void) {
    return tls_credential_add(authority_tag, TLS_CREDENTIAL_CA_CERTIFICATE, authority,
                              sizeof authority);
}

static bool demand_certificate(int fd) {
    const int verify = TLS_PEER_VERIFY_REQUIRED;
    return zsock_setsockopt(fd, SOL_TLS, TLS_SEC_TAG_LIST, &authority_tag, sizeof(sec_tag_t)) ==
               0 &&
           zsock_setsockopt(fd, SOL_TLS, TLS_HOSTNAME, host, strlen(host) + 1) == 0 &&
           zsock_setsockopt(fd, SOL_TLS, TLS_PEER_VERIFY, &verify, sizeof verify) == 0;
}

#else

#define PROTOCOL IPPROTO_TCP
#define STACK_BYTES 3072

#endif

static int connect_to(const struct zsock_addrinfo *address) {
    int fd = zsock_socket(address->ai_family, SOCK_STREAM, PROTOCOL);
    bool ready = fd >= 0;
#ifdef CONFIG_METER_TLS
    ready = ready && demand_certificate(fd);
#endif
    if (ready && zsock_connect(fd, address->ai_addr, address->ai_addrlen) == 0) {
        return fd;
    }
    printk("cannot connect to %s:%s: errno %d\n", host, service, errno);
    if (fd >= 0) {
        (void)zsock_close(fd);
    }
    return -ENOTCONN;
}

static int connect_to_broker(void) {
    const struct zsock_addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct zsock_addrinfo *addresses;
    int error = zsock_getaddrinfo(host, service, &hints, &addresses);
    if (error != 0) {
        printk("cannot look up %s: resolver error %d\n", host, error);
        return -ENOTCONN;
    }
    int fd = -ENOTCONN;
    for (const struct zsock_addrinfo *at = addresses; at != NULL && fd < 0; at = at->ai_next) {
        fd = connect_to(at);
    }
    zsock_freeaddrinfo(addresses);
    return fd;
}

static void serve_requests(void *unused1, void *unused2, void *unused3) {
    ARG_UNUSED(unused1);
    ARG_UNUSED(unused2);
    ARG_UNUSED(unused3);
    for (;;) {
        (void)k_sem_take(&dial_requests, K_FOREVER);
        int watchdog = task_wdt_add(LONGEST_ATTEMPT_MS, NULL, NULL);
        int fd = connect_to_broker();
        (void)task_wdt_delete(watchdog);
        (void)k_msgq_put(&dial_results, &fd, K_FOREVER);
        k_sem_give(&meter_wakeup);
    }
}

/* Below the main thread, so that the arithmetic of a handshake never delays a reading. */
K_THREAD_DEFINE(dial_thread, STACK_BYTES, serve_requests, NULL, NULL, NULL,
                CONFIG_MAIN_THREAD_PRIORITY + 1, 0, 0);

int dial_start(const struct hm_blob *blob) {
    if (blob->broker_host.data == NULL) {
        printk("the blob names no broker: enroll with --broker HOST:PORT\n");
        return -EDESTADDRREQ;
    }
    memcpy(host, blob->broker_host.data, blob->broker_host.length);
    snprintk(service, sizeof service, "%u", (unsigned)blob->broker_port);
#ifdef CONFIG_NET_DHCPV4
    struct net_if *interface = net_if_get_default();
    if (interface == NULL) {
        return -ENODEV;
    }
    net_dhcpv4_start(interface);
#endif
#ifdef CONFIG_METER_TLS
    return trust_authority();
#else
    return 0;
#endif
}

int dial(void) {
    int fd;
    if (!under_way) {
        k_sem_give(&dial_requests);
    }
    under_way = k_msgq_get(&dial_results, &fd, K_NO_WAIT) != 0;
    return under_way ? -EINPROGRESS : fd;
}
