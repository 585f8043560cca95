/* The journal's bank. A word or a page takes 3.2 ms, during which interrupts are served. */
#include <string.h>

#include "drivers.h"

#define FLASH_ERRORS                                                                               \
    (FLASH_SR_WRPERR | FLASH_SR_PGAERR | FLASH_SR_SIZERR | FLASH_SR_NOTZEROERR | FLASH_SR_FWWERR)

enum {
    PAGE_BYTES = 128,
    WORD_BYTES = 4
};

const uint32_t board_sector_bytes = PAGE_BYTES;
const uint8_t board_write_unit = WORD_BYTES;
const uint8_t board_erased_value = 0x00;

/* Any other access to the controller between two keys would lock it until the next reset. */
static bool unlock(void) {
    interrupts_off();
    if (FLASH_PECR & FLASH_PECR_PELOCK) {
        FLASH_PEKEYR = FLASH_PEKEY1;
        FLASH_PEKEYR = FLASH_PEKEY2;
    }
    if (FLASH_PECR & FLASH_PECR_PRGLOCK) {
        FLASH_PRGKEYR = FLASH_PRGKEY1;
        FLASH_PRGKEYR = FLASH_PRGKEY2;
    }
    interrupts_on();
    return (FLASH_PECR & (FLASH_PECR_PELOCK | FLASH_PECR_PRGLOCK)) == 0;
}

static void lock(void) {
    FLASH_PECR &= ~(FLASH_PECR_ERASE | FLASH_PECR_PROG);
    FLASH_PECR |= FLASH_PECR_PRGLOCK;
    FLASH_PECR |= FLASH_PECR_PELOCK;
}

/* A store starts whichever operation PECR selects. */
static bool operate(uintptr_t address, uint32_t word) {
    FLASH_SR = FLASH_ERRORS | FLASH_SR_EOP; /* An old error would block it. */
    REGISTER(address) = word;
    __asm__ volatile("dsb" ::: "memory");
    await_bits(&FLASH_SR, FLASH_SR_BSY, 0);
    return (FLASH_SR & FLASH_ERRORS) == 0;
}

/* An erased word is zero already: leaving it alone saves the time and the wear. */
static bool program_word(uintptr_t address, uint32_t word) {
    return (word == 0 || operate(address, word)) && REGISTER(address) == word;
}

bool board_flash_program(uintptr_t address, const uint8_t *data, size_t length) {
    bool programmed = unlock();
    for (size_t done = 0; programmed && done < length; done += WORD_BYTES) {
        uint32_t word;
        memcpy(&word, data + done, WORD_BYTES);
        programmed = program_word(address + done, word);
    }
    lock();
    return programmed;
}

bool board_flash_erase(uintptr_t address) {
    bool erased = unlock();
    if (erased) {
        FLASH_PECR |= FLASH_PECR_ERASE | FLASH_PECR_PROG;
        erased = operate(address, 0);
    }
    lock();
    for (size_t done = 0; erased && done < PAGE_BYTES; done += WORD_BYTES) {
        erased = REGISTER(address + done) == 0;
    }
    return erased;
}
