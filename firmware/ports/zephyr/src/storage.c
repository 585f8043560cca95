/* The seed and the journal, in the partition labelled journal_partition. */
#include <errno.h>
#include <zephyr/drivers/flash.h>
#include <zephyr/storage/flash_map.h>

#include "zephyr_port.h"

static const struct flash_area *area;
static size_t sector_bytes;

static bool read_bytes(void *context, uint8_t *out, size_t length, uint32_t offset) {
    ARG_UNUSED(context);
    return flash_area_read(area, (off_t)offset, out, length) == 0;
}

static bool program_bytes(void *context, uint32_t offset, const uint8_t *data, size_t length) {
    ARG_UNUSED(context);
    return flash_area_write(area, (off_t)offset, data, length) == 0;
}

static bool erase_sector(void *context, uint32_t offset) {
    ARG_UNUSED(context);
    watchdog_feed(); /* A large sector takes seconds, and one poll may erase several. */
    return flash_area_erase(area, (off_t)offset, sector_bytes) == 0;
}

/* The size of the sector that starts at `offset` in the partition, or 0 if none does. */
static size_t sector_at(size_t offset) {
    off_t start = area->fa_off + (off_t)offset;
    struct flash_pages_info page;
    if (flash_get_page_info_by_offs(area->fa_dev, start, &page) != 0) {
        return 0;
    }
    return page.start_offset == start ? page.size : 0;
}

static bool has_equal_sectors(void) {
    if (sector_bytes == 0 || area->fa_size % sector_bytes != 0) {
        return false;
    }
    for (size_t offset = 0; offset < area->fa_size; offset += sector_bytes) {
        if (sector_at(offset) != sector_bytes) {
            return false;
        }
    }
    return true;
}

int storage_start(struct hm_port *port) {
    int result = flash_area_open(FIXED_PARTITION_ID(journal_partition), &area);
    if (result != 0) {
        return result;
    }
    sector_bytes = sector_at(0);
    if (!has_equal_sectors() || flash_area_align(area) > UINT8_MAX) {
        return -ENOTSUP;
    }
    port->flash = (struct hm_flash_geometry){
        .sector_bytes = (uint32_t)sector_bytes,
        .sector_count = (uint32_t)(area->fa_size / sector_bytes),
        .write_unit = (uint8_t)flash_area_align(area),
        .erased_value = flash_area_erased_val(area),
    };
    port->flash_read = read_bytes;
    port->flash_program = program_bytes;
    port->flash_erase = erase_sector;
    return 0;
}
