#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

static struct hm_bytes script;

void setUp(void) {
    static struct fixture pristine; /* Making its key would take longer than most inputs do. */
    if (pristine.length == 0) {
        fixture_init(TINY_MODULUS, 1);
        pristine = fixture;
    }
    fixture = pristine;
    test_random_restart();
}

void tearDown(void) {
}

int script_run(void (*play)(void), const uint8_t *data, size_t size) {
    script = (struct hm_bytes){data, size};
    Unity.TestFile = "line";
    Unity.CurrentTestName = "invariant";
    if (!TEST_PROTECT()) {
        puts("");
        fflush(stdout);
        abort();
    }
    setUp();
    play();
    return 0;
}

bool script_ended(void) {
    return script.length == 0;
}

struct hm_bytes script_bytes(size_t length) {
    struct hm_bytes taken = {script.data, HM_MIN(length, script.length)};
    script.data += taken.length;
    script.length -= taken.length;
    return taken;
}

uint8_t script_u8(void) {
    return script_ended() ? 0 : script_bytes(1).data[0];
}

uint16_t script_u16(void) {
    uint8_t low = script_u8();
    return (uint16_t)(low | script_u8() << 8);
}

uint32_t script_u32(void) {
    uint16_t low = script_u16();
    return low | (uint32_t)script_u16() << 16;
}
