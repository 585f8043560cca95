/* The flash controller (NVMC). The core stalls while it works, but EasyDMA goes on. */
#include <string.h>

#include "board.h"
#include "drivers.h"
#include "registers.h"

enum {
    PAGE_BYTES = 4096,
    WORD_BYTES = 4,
    PAGE_ERASE_MS = 85,
    ERASE_STEP_MS = 5 /* Short enough for the S0 input to be sampled between steps. */
};

const uint32_t board_sector_bytes = PAGE_BYTES;
const uint8_t board_write_unit = WORD_BYTES;
const uint8_t board_erased_value = 0xFF;

void flash_enable_cache(void) {
    NVMC_ICACHECNF = NVMC_ICACHECNF_CACHEEN;
}

static void wait_until_ready(void) {
    memory_barrier();
    while (!NVMC_READY) {
    }
}

static void set_mode(uint32_t mode) {
    NVMC_CONFIG = mode;
    wait_until_ready();
}

/* The controller reports no errors, so both operations read back what they did. */
bool board_flash_program(uintptr_t address, const uint8_t *data, size_t length) {
    if (address % WORD_BYTES != 0 || length % WORD_BYTES != 0) {
        return false;
    }
    bool programmed = true;
    set_mode(NVMC_CONFIG_WEN);
    for (size_t offset = 0; programmed && offset < length; offset += WORD_BYTES) {
        uint32_t word;
        memcpy(&word, data + offset, sizeof word);
        REGISTER(address, offset) = word;
        wait_until_ready();
        programmed = REGISTER(address, offset) == word;
    }
    set_mode(NVMC_CONFIG_REN);
    return programmed;
}

bool board_flash_erase(uintptr_t address) {
    if (address % PAGE_BYTES != 0) {
        return false;
    }
    NVMC_ERASEPAGEPARTIALCFG = ERASE_STEP_MS;
    set_mode(NVMC_CONFIG_EEN);
    for (uint32_t elapsed = 0; elapsed < PAGE_ERASE_MS; elapsed += ERASE_STEP_MS) {
        NVMC_ERASEPAGEPARTIAL = address;
        wait_until_ready();
    }
    set_mode(NVMC_CONFIG_REN);

    uint32_t all_words = UINT32_MAX;
    for (size_t offset = 0; offset < PAGE_BYTES; offset += WORD_BYTES) {
        all_words &= REGISTER(address, offset);
    }
    return all_words == UINT32_MAX;
}
