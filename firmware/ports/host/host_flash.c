/* NOR flash in a file: an erase sets a sector to 0xFF, and a unit takes one write after it. */
#include "host_port.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ERASED = 0xFF,
    WRITE_UNIT = 4
};

static struct host_flash *flash_of(void *context) {
    return &((struct host *)context)->flash;
}

static bool within(uint32_t offset, size_t length) {
    return offset <= HOST_FLASH_BYTES && length <= HOST_FLASH_BYTES - offset;
}

static bool write_through(const struct host_flash *flash, size_t offset, size_t length) {
    for (size_t end = offset + length; offset < end;) {
        ssize_t count = pwrite(flash->file, flash->image + offset, end - offset, (off_t)offset);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        offset += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

static bool make_durable(const struct host_flash *flash) {
    return !flash->durable || fdatasync(flash->file) == 0;
}

static bool flash_read(void *context, uint8_t *out, size_t length, uint32_t offset) {
    if (!within(offset, length)) {
        return false;
    }
    memcpy(out, flash_of(context)->image + offset, length);
    return true;
}

static bool flash_program(void *context, uint32_t offset, const uint8_t *data, size_t length) {
    struct host_flash *flash = flash_of(context);
    if (!within(offset, length) || offset % WRITE_UNIT != 0 || length % WRITE_UNIT != 0) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        if (flash->image[offset + i] != ERASED) {
            return false;
        }
    }
    memcpy(flash->image + offset, data, length);
    return write_through(flash, offset, length);
}

static bool flash_erase(void *context, uint32_t offset) {
    struct host_flash *flash = flash_of(context);
    if (!within(offset, HOST_SECTOR_BYTES) || offset % HOST_SECTOR_BYTES != 0) {
        return false;
    }
    memset(flash->image + offset, ERASED, HOST_SECTOR_BYTES);
    return write_through(flash, offset, HOST_SECTOR_BYTES);
}

static bool flash_sync(void *context) {
    return make_durable(flash_of(context));
}

void host_flash_attach(struct hm_port *port) {
    port->flash =
        (struct hm_flash_geometry){HOST_SECTOR_BYTES, HOST_SECTOR_COUNT, WRITE_UNIT, ERASED};
    port->flash_read = flash_read;
    port->flash_program = flash_program;
    port->flash_erase = flash_erase;
    port->flash_sync = flash_sync;
}

static bool refuse(const char *path, const char *cause, const char *cure) {
    fprintf(stderr, "meter: cannot use the flash file %s: %s. %s.\n", path, cause, cure);
    return false;
}

/* Sized in one step first, so that a kill at any moment leaves a file that can be used. */
static bool format(struct host_flash *flash) {
    memset(flash->image, ERASED, sizeof flash->image);
    return fchmod(flash->file, 0600) == 0 && ftruncate(flash->file, HOST_FLASH_BYTES) == 0 &&
           write_through(flash, 0, HOST_FLASH_BYTES);
}

bool host_flash_open(struct host_flash *flash, const char *path, bool durable) {
    struct stat status;
    flash->durable = durable;
    flash->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (flash->file < 0) {
        return refuse(path, strerror(errno), "Give --flash a file in a folder that you can write");
    }
    if (flock(flash->file, LOCK_EX | LOCK_NB) != 0 || fstat(flash->file, &status) != 0) {
        return refuse(path, errno == EWOULDBLOCK ? "another meter is using it" : strerror(errno),
                      "Each running meter needs a file of its own");
    }
    if (!S_ISREG(status.st_mode) || (status.st_size != 0 && status.st_size != HOST_FLASH_BYTES)) {
        return refuse(path, "it is not a meter's flash, which is a file of 256 KiB",
                      "Give --flash a path that does not exist yet");
    }
    bool loaded = status.st_size == 0 ? format(flash)
                                      : pread(flash->file, flash->image, sizeof flash->image, 0) ==
                                            HOST_FLASH_BYTES;
    /* A killed meter may have left records in the page cache. None may be sent from there. */
    if (!loaded || !make_durable(flash)) {
        return refuse(path, strerror(errno), "Check the disk and its free space");
    }
    return true;
}
