/* Runs the unit tests' fakes and assertions under libFuzzer, with an input read as a script. */
#ifndef HUSHMETER_FUZZ_HARNESS_H
#define HUSHMETER_FUZZ_HARNESS_H

#include "rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Gives `play` a fresh one-channel fixture, and aborts if one of its assertions fails. */
int script_run(void (*play)(void), const uint8_t *data, size_t size);

bool script_ended(void);

/* Past the end of the script, these give zeros. */
uint8_t script_u8(void);
uint16_t script_u16(void);
uint32_t script_u32(void);

/* The next `length` bytes, or as many as are left. */
struct hm_bytes script_bytes(size_t length);

#endif
