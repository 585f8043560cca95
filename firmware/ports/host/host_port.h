/* The port for Linux: a TCP socket, a file that behaves as NOR flash, and getrandom. */
#ifndef HUSHMETER_HOST_PORT_H
#define HUSHMETER_HOST_PORT_H

#include <poll.h>

#include "hushmeter/blob.h"
#include "hushmeter/port.h"

#define HOST_SECTOR_BYTES 4096
#define HOST_SECTOR_COUNT 64
#define HOST_FLASH_BYTES (HOST_SECTOR_BYTES * HOST_SECTOR_COUNT)

struct host_flash {
    int file;
    bool durable;
    uint8_t image[HOST_FLASH_BYTES]; /* Serves reads. Writes go through to the file. */
};

struct host_link {
    char host[HM_MAX_TEXT_BYTES + 1];
    uint16_t port;
    int socket;
    unsigned attempts; /* Each takes the next of the host's addresses. */
    bool awaiting_output;
    const char *failure; /* Why the last attempt or connection ended, or NULL. */
};

struct host {
    struct hm_port port;
    struct host_flash flash;
    struct host_link link;
};

/* Fills in the whole port. Its clock and entropy work at once; flash and link once opened. */
void host_init(struct host *host);

/* These return false after telling standard error what is wrong and how to mend it. */
bool host_flash_open(struct host_flash *flash, const char *path, bool durable);
bool host_blob_load(struct hm_blob *blob, const char *path, uint64_t *storage, size_t capacity);

#define HOST_BLOB_WORDS 8192 /* Storage for any blob: bcp3072's takes under 7,000 words. */

/* What to wait for on the link. The descriptor is negative while there is no socket. */
struct pollfd host_link_pollfd(const struct host_link *link);

void host_flash_attach(struct hm_port *port);
void host_link_attach(struct hm_port *port);

#endif
