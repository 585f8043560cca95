#include "host_port.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

static uint64_t uptime_ms(void *context) {
    (void)context;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now); /* Unlike CLOCK_MONOTONIC, it counts a suspension. */
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool random_bytes(void *context, uint8_t *out, size_t length) {
    (void)context;
    for (size_t done = 0; done < length;) {
        ssize_t count = getrandom(out + done, length - done, 0);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

void host_init(struct host *host) {
    host->port = (struct hm_port){.context = host, .uptime_ms = uptime_ms, .random = random_bytes};
    host->flash.file = -1;
    host->link = (struct host_link){.socket = -1};
    host_flash_attach(&host->port);
    host_link_attach(&host->port);
}

bool host_blob_load(struct hm_blob *blob, const char *path, uint64_t *storage, size_t capacity) {
    const char *cause = NULL;
    const char *cure = "Give the .bin file that `hushmeter enroll` wrote";
    FILE *file = fopen(path, "rb");
    if (file == NULL) {
        cause = strerror(errno);
    } else {
        setbuf(file, NULL); /* No second copy of the link keys. */
        size_t length = fread(storage, 1, capacity, file);
        enum hm_error error = hm_blob_parse(blob, storage, length);
        if (error != HM_OK) {
            cause = ferror(file) ? strerror(errno) : hm_error_text(error);
        }
        if (error == HM_ERR_BLOB_ENGINE) {
            cure = HM_MULTIKEY ? "Run meter or meter-lean" : "Run meter-multikey";
        }
        fclose(file);
    }
    if (cause != NULL) {
        fprintf(stderr, "meter: cannot use the blob %s: %s. %s.\n", path, cause, cure);
    }
    return cause == NULL;
}
