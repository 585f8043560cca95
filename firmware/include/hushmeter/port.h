/*
 * Everything that the library needs from a board. To port it:
 *
 * 1. Clock. Count milliseconds from any origin. The count must never go back and must go on
 *    during sleep. No calendar clock is needed: the gateway tells the time.
 *
 * 2. Entropy. Use a hardware generator, or a DRBG that one has seeded since this boot. Seeds and
 *    challenges come from here, so report a failure rather than return weak bytes.
 *
 * 3. Flash. Set aside equal sectors and describe them in `flash`: 1 KiB for the seed and two
 *    journal blocks or more, each rounded up to whole sectors. Three 4 KiB sectors are the least.
 *    Protect them and the blob from read-out. The library erases a sector before it programs it,
 *    programs a unit once per erase, and expects the power to fail in the middle of either.
 *
 * 4. Link. Provide a byte stream to the broker: TCP, TLS, or a UART to a modem in transparent
 *    mode. None of the four calls may block. The library does timeouts and retries.
 *
 * 5. Loop. Call hm_meter_poll(), then sleep as long as it allows, but wake when the link has bytes,
 *    can take bytes that it refused, or has finished connecting. meter.h shows the loop.
 *
 * Callbacks run only inside calls to the library, and must not call it.
 * ports/host is a complete example.
 */
#ifndef HUSHMETER_PORT_H
#define HUSHMETER_PORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hm_flash_geometry {
    uint32_t sector_bytes; /* What one erase clears: a multiple of 8. */
    uint32_t sector_count;
    uint8_t write_unit;   /* 1, 2, 4 or 8 bytes. */
    uint8_t erased_value; /* 0xFF or 0x00. */
};

struct hm_port {
    void *context; /* Passed to every callback. */

    uint64_t (*uptime_ms)(void *context);

    /* Fills all of `out`, or returns false. */
    bool (*random)(void *context, uint8_t *out, size_t length);

    /*
     * Offsets count from the first sector set aside. Each call returns when its work is done, with
     * false for a failure. Where an ECC error hides a half-written unit, flash_read must succeed
     * and give bytes other than the erased value: checksums do the rest.
     */
    struct hm_flash_geometry flash;
    bool (*flash_read)(void *context, uint8_t *out, size_t length, uint32_t offset);
    /* Offset and length are whole write units; `data` is in RAM, aligned to 8 bytes. */
    bool (*flash_program)(void *context, uint32_t offset, const uint8_t *data, size_t length);
    /* `offset` is the start of a sector. */
    bool (*flash_erase)(void *context, uint32_t offset);
    /* Makes all earlier changes survive a power cut. NULL where nothing is cached. */
    bool (*flash_sync)(void *context);

    /* Starts or continues to connect. Positive: connected. Zero: ask again. Negative: failed. */
    int (*link_connect)(void *context);
    /* These two return the bytes moved. Short is normal, zero means later, negative means lost. */
    int (*link_send)(void *context, const uint8_t *data, size_t length);
    int (*link_receive)(void *context, uint8_t *out, size_t capacity);
    /* Ends a connection or an attempt at one, and forgets any bytes that it holds. */
    void (*link_close)(void *context);
};

#endif
