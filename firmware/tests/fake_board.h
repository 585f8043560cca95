/* A port in memory. Its flash fails the test on any misuse, and can lose power at any operation. */
#ifndef HUSHMETER_TEST_FAKE_BOARD_H
#define HUSHMETER_TEST_FAKE_BOARD_H

#include "fixture.h"

#define FAKE_FLASH_BYTES (3 * 256 * 1024)

struct pipe {
    uint8_t bytes[16384];
    size_t length;
};

/* What a cut leaves of an erase. */
enum erase_tear {
    TEAR_WEAK, /* It all reads as erased, but must not be written to. */
    TEAR_START,
    TEAR_END,
    TEAR_SCATTERED,
    TEAR_KINDS
};

struct fake_board {
    struct hm_port port;
    uint64_t now;
    uint64_t random_state;
    bool random_fails;
    bool random_is_stuck;

    unsigned operations; /* Programs and erases so far. */
    unsigned cut_at;     /* The operation that is torn, after which all fail; 0 for none. */
    bool powered;
    bool unsynced;
    bool tore_erase;      /* The last cut came during an erase... */
    enum erase_tear tear; /* ...and the next such does this. Each moves it on to another kind. */
    unsigned erases[768];
    uint64_t bytes_read;

    int connect_result;
    unsigned connects;
    bool connected;
    size_t bytes_per_call; /* 0 stalls the link both ways. */
    uint64_t bytes_sent;
    uint64_t bytes_received;
    struct pipe to_broker;
    struct pipe to_meter;
};

struct board_snapshot {
    struct fake_board board;
    uint8_t flash[FAKE_FLASH_BYTES];
    bool spent[FAKE_FLASH_BYTES];
};

extern struct fake_board board;
extern uint8_t flash[FAKE_FLASH_BYTES];

extern const struct hm_flash_geometry nrf52_flash;   /* 4 KiB sectors, 4-byte units, 0xFF. */
extern const struct hm_flash_geometry stm32l0_flash; /* 128-byte sectors, 4-byte units, 0x00. */
extern const struct hm_flash_geometry ecc_flash;     /* 2 KiB sectors, 8-byte units, 0xFF. */
extern const struct hm_flash_geometry spi_nor_flash; /* The least that works, in single bytes. */
extern const struct hm_flash_geometry stm32f7_flash; /* Three sectors of 256 KiB. */

/* All that the two boards set aside. */
extern const struct hm_flash_geometry nrf52840_flash;
extern const struct hm_flash_geometry stm32l072_flash;

void board_init(const struct hm_flash_geometry *geometry);

/* Restores power. The next cut comes `operations` from now, or never if that is 0. */
void board_power_on(unsigned operations);

/* Replaces the flash's contents, as a programmer would. */
void board_load_flash(const uint8_t *image);

void board_save(struct board_snapshot *snapshot);
void board_restore(const struct board_snapshot *snapshot);

size_t flash_size(void);
bool memory_contains(const void *memory, size_t size, const void *needle, size_t length);

void pipe_write(struct pipe *pipe, const void *data, size_t length);
void pipe_drop(struct pipe *pipe, size_t length);

#endif
