/* From reset to main, on any Cortex-M. */
#include <string.h>

#include "board.h"
#include "image.h"

/* Unused stack keeps this value, so a debugger can read off the high-water mark. */
#define STACK_PAINT UINT32_C(0xC5C5C5C5)

#define AIRCR (*(volatile uint32_t *)0xE000ED0C)
#define AIRCR_SYSTEM_RESET UINT32_C(0x05FA0004)

void board_restart(void) {
    __asm__ volatile("dsb" ::: "memory");
    AIRCR = AIRCR_SYSTEM_RESET;
    for (;;) {
    }
}

static void paint_stack(void) {
    uintptr_t in_use;
    __asm__ volatile("mov %0, sp" : "=r"(in_use));
    for (volatile uint32_t *word = image_stack; (uintptr_t)word < in_use; word++) {
        *word = STACK_PAINT;
    }
}

void image_start(void) {
    paint_stack();
    memcpy(image_data, image_data_load, IMAGE_BYTES(image_data));
    memset(image_bss, 0, IMAGE_BYTES(image_bss));
    (void)main();
    board_restart();
}

__attribute__((section(".vectors.core"), used)) static const struct {
    // cppcheck-suppress unusedStructMember
    uint32_t *stack;
    // cppcheck-suppress unusedStructMember
    void (*handlers[15])(void);
} vectors = {image_stack_end,
             {image_start, board_restart, board_restart, board_restart, board_restart,
              board_restart, NULL, NULL, NULL, NULL, board_restart, board_restart, NULL,
              board_restart, board_restart}};
