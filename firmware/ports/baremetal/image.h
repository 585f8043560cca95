/* The addresses that image.ld lays out. */
#ifndef IMAGE_H
#define IMAGE_H

#include <stddef.h>
#include <stdint.h>

extern const uint8_t image_blob[], image_blob_end[], image_journal[], image_journal_end[];
extern const uint8_t image_data_load[];
extern uint8_t image_data[], image_data_end[], image_bss[], image_bss_end[];
extern uint32_t image_stack[], image_stack_end[];

#define IMAGE_BYTES(part) ((size_t)((uintptr_t)part##_end - (uintptr_t)part))

void image_start(void);
int main(void);

#endif
