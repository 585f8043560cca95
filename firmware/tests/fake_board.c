#include "fake_board.h"

struct fake_board board;
uint8_t flash[FAKE_FLASH_BYTES];
static bool spent[FAKE_FLASH_BYTES]; /* Programmed, or left by a torn erase. */

const struct hm_flash_geometry nrf52_flash = {4096, 5, 4, 0xFF};
const struct hm_flash_geometry stm32l0_flash = {128, 8 + 2 * 32, 4, 0x00};
const struct hm_flash_geometry ecc_flash = {2048, 7, 8, 0xFF};
const struct hm_flash_geometry spi_nor_flash = {4096, 3, 1, 0xFF};
const struct hm_flash_geometry stm32f7_flash = {256 * 1024, 3, 2, 0xFF};
const struct hm_flash_geometry nrf52840_flash = {4096, 64, 4, 0xFF};
const struct hm_flash_geometry stm32l072_flash = {128, 768, 4, 0x00};

size_t flash_size(void) {
    return (size_t)board.port.flash.sector_bytes * board.port.flash.sector_count;
}

bool memory_contains(const void *memory, size_t size, const void *needle, size_t length) {
    for (size_t i = 0; i + length <= size; i++) {
        if (memcmp((const uint8_t *)memory + i, needle, length) == 0) {
            return true;
        }
    }
    return false;
}

static uint64_t uptime_ms(void *context) {
    (void)context;
    return board.now;
}

static bool random_bytes(void *context, uint8_t *out, size_t length) {
    (void)context;
    for (size_t i = 0; i < length; i++) {
        board.random_state = board.random_state * 2862933555777941757u + 3037000493u;
        out[i] = board.random_is_stuck ? 4 : (uint8_t)(board.random_state >> 56);
    }
    return !board.random_fails;
}

static bool flash_read(void *context, uint8_t *out, size_t length, uint32_t offset) {
    (void)context;
    TEST_ASSERT_TRUE(offset + length <= flash_size());
    memcpy(out, flash + offset, length);
    board.bytes_read += length;
    return board.powered;
}

/* Counts an operation, and says whether the power lasts through it. */
static bool survives(void) {
    board.unsynced = true;
    board.powered = ++board.operations != board.cut_at;
    return board.powered;
}

/* A torn write finishes some units, and sets only some bits of the next. */
static bool flash_program(void *context, uint32_t offset, const uint8_t *data, size_t length) {
    const size_t unit = board.port.flash.write_unit;
    const uint8_t erased = board.port.flash.erased_value;
    (void)context;
    TEST_ASSERT_TRUE(length > 0 && offset + length <= flash_size());
    TEST_ASSERT_TRUE(offset % unit == 0 && length % unit == 0 && (uintptr_t)data % 8 == 0);
    TEST_ASSERT_TRUE_MESSAGE(memchr(spent + offset, true, length) == NULL, "programmed twice");
    if (!board.powered) {
        return false;
    }
    board.tore_erase = false;
    size_t whole = survives() ? length : test_random() % (length / unit + 1) * unit;
    memcpy(flash + offset, data, whole);
    memset(spent + offset, true, whole);
    if (whole < length) {
        uint8_t *torn = flash + offset + whole;
        for (size_t i = 0; i < unit; i++) {
            torn[i] ^= (uint8_t)((data[whole + i] ^ erased) & test_random());
        }
        memset(spent + offset + whole, !hm_all_equal(torn, unit, erased), unit);
    }
    return board.powered;
}

static void tear_erase(uint8_t *sector, size_t size, uint8_t erased) {
    size_t split = test_random() % size;
    if (board.tear == TEAR_WEAK) {
        memset(sector, erased, size);
    } else if (board.tear == TEAR_START) {
        memset(sector, erased, split);
    } else if (board.tear == TEAR_END) {
        memset(sector + split, erased, size - split);
    } else {
        for (size_t i = 0; i < size; i++) {
            sector[i] ^= (uint8_t)((sector[i] ^ erased) & test_random());
        }
    }
    board.tear = (enum erase_tear)((board.tear + 1) % TEAR_KINDS);
}

static bool flash_erase(void *context, uint32_t offset) {
    const size_t size = board.port.flash.sector_bytes;
    (void)context;
    TEST_ASSERT_TRUE(offset % size == 0 && offset < flash_size());
    if (!board.powered) {
        return false;
    }
    board.erases[offset / size]++;
    board.tore_erase = !survives();
    memset(spent + offset, board.tore_erase, size);
    if (board.tore_erase) {
        tear_erase(flash + offset, size, board.port.flash.erased_value);
    } else {
        memset(flash + offset, board.port.flash.erased_value, size);
    }
    return board.powered;
}

static bool flash_sync(void *context) {
    (void)context;
    board.unsynced = false;
    return board.powered;
}

void pipe_write(struct pipe *pipe, const void *data, size_t length) {
    TEST_ASSERT_TRUE(pipe->length + length <= sizeof pipe->bytes);
    memcpy(pipe->bytes + pipe->length, data, length);
    pipe->length += length;
}

void pipe_drop(struct pipe *pipe, size_t length) {
    pipe->length -= length;
    memmove(pipe->bytes, pipe->bytes + length, pipe->length);
}

static int link_connect(void *context) {
    (void)context;
    TEST_ASSERT_FALSE(board.connected);
    board.connects++;
    board.connected = board.connect_result > 0;
    return board.connect_result;
}

static int link_send(void *context, const uint8_t *data, size_t length) {
    (void)context;
    if (!board.connected || !board.powered) {
        return -1;
    }
    length = HM_MIN(length, board.bytes_per_call);
    pipe_write(&board.to_broker, data, length);
    board.bytes_sent += length;
    return (int)length;
}

static int link_receive(void *context, uint8_t *out, size_t capacity) {
    (void)context;
    TEST_ASSERT_TRUE(capacity > 0);
    if (!board.connected || !board.powered) {
        return -1;
    }
    size_t length = HM_MIN(HM_MIN(capacity, board.bytes_per_call), board.to_meter.length);
    memcpy(out, board.to_meter.bytes, length);
    pipe_drop(&board.to_meter, length);
    board.bytes_received += length;
    return (int)length;
}

static void link_close(void *context) {
    (void)context;
    board.connected = false;
    board.to_broker.length = 0;
    board.to_meter.length = 0;
}

void board_power_on(unsigned operations) {
    board.powered = true;
    board.cut_at = operations == 0 ? 0 : board.operations + operations;
    link_close(NULL);
}

void board_load_flash(const uint8_t *image) {
    for (size_t i = 0; i < flash_size(); i++) {
        flash[i] = image[i];
        spent[i] = image[i] != board.port.flash.erased_value;
    }
}

void board_save(struct board_snapshot *snapshot) {
    snapshot->board = board;
    memcpy(snapshot->flash, flash, flash_size());
    memcpy(snapshot->spent, spent, flash_size());
}

void board_restore(const struct board_snapshot *snapshot) {
    board = snapshot->board;
    memcpy(flash, snapshot->flash, flash_size());
    memcpy(spent, snapshot->spent, flash_size());
}

void board_init(const struct hm_flash_geometry *geometry) {
    memset(&board, 0, sizeof board);
    board.port = (struct hm_port){.uptime_ms = uptime_ms,
                                  .random = random_bytes,
                                  .flash = *geometry,
                                  .flash_read = flash_read,
                                  .flash_program = flash_program,
                                  .flash_erase = flash_erase,
                                  .flash_sync = flash_sync,
                                  .link_connect = link_connect,
                                  .link_send = link_send,
                                  .link_receive = link_receive,
                                  .link_close = link_close};
    board.powered = true;
    board.random_state = test_random();
    board.tear = (enum erase_tear)(test_random() % TEAR_KINDS);
    board.connect_result = 1;
    board.bytes_per_call = SIZE_MAX;
    memset(flash, geometry->erased_value, flash_size());
    memset(spent, true, flash_size()); /* Nothing may be written before the library erases it. */
}
