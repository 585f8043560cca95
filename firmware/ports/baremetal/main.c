/* Ties the meter application to a board's drivers. */
#include <string.h>

#include "board.h"
#include "hushmeter/app.h"
#include "image.h"
#include "modem.h"
#include "random.h"

struct device {
    struct hm_blob blob;
    struct hm_port port;
    struct hm_app app;
    struct random_source random;
    struct modem modem;
};

static uint64_t uptime_ms(void *context) {
    (void)context;
    return board_uptime_ms();
}

static bool random_bytes(void *context, uint8_t *out, size_t length) {
    return random_fill(&((struct device *)context)->random, out, length);
}

static bool flash_read(void *context, uint8_t *out, size_t length, uint32_t offset) {
    (void)context;
    board_feed_watchdog(); /* Mounting a full journal takes seconds, and is bounded. */
    memcpy(out, image_journal + offset, length);
    return true;
}

static bool flash_program(void *context, uint32_t offset, const uint8_t *data, size_t length) {
    (void)context;
    return board_flash_program((uintptr_t)image_journal + offset, data, length);
}

static bool flash_erase(void *context, uint32_t offset) {
    (void)context;
    return board_flash_erase((uintptr_t)image_journal + offset);
}

static int link_connect(void *context) {
    return modem_connect(&((struct device *)context)->modem);
}

static int link_send(void *context, const uint8_t *data, size_t length) {
    (void)context;
    return modem_send(data, length);
}

static int link_receive(void *context, uint8_t *out, size_t capacity) {
    (void)context;
    return modem_receive(out, capacity);
}

static void link_close(void *context) {
    modem_close(&((struct device *)context)->modem);
}

static size_t sensor_read(void *context, uint8_t *out, size_t capacity) {
    (void)context;
    return board_sensor_read(out, capacity);
}

static uint32_t pulse_count(void *context) {
    (void)context;
    return board_pulse_count();
}

static void console_write(void *context, const char *line, size_t length) {
    (void)context;
    board_console_write(line, length);
}

static struct hm_port port_of(struct device *device) {
    return (struct hm_port){
        .context = device,
        .uptime_ms = uptime_ms,
        .random = random_bytes,
        .flash = {board_sector_bytes, IMAGE_BYTES(image_journal) / board_sector_bytes,
                  board_write_unit, board_erased_value},
        .flash_read = flash_read,
        .flash_program = flash_program,
        .flash_erase = flash_erase,
        .link_connect = link_connect,
        .link_send = link_send,
        .link_receive = link_receive,
        .link_close = link_close,
    };
}

static void say(const char *text) {
    board_console_write(text, strlen(text));
}

/* Time for a probe to flash a blob, and for a person to read the console, before the restart. */
static void pause_before_restart(void) {
    for (uint64_t until = board_uptime_ms() + 10000; board_uptime_ms() < until;) {
        board_feed_watchdog();
        board_sleep(1000);
    }
}

int main(void) {
    static struct device device;
    static const struct hm_app_io io = {NULL, sensor_read, pulse_count, console_write};

    enum hm_error error = hm_blob_parse(&device.blob, image_blob, IMAGE_BYTES(image_blob));
    board_init(error == HM_OK ? device.blob.input.kind : HM_INPUT_P1);
    device.port = port_of(&device);
    if (error != HM_OK) {
        say("error: ");
        say(hm_error_text(error));
        say("; flash the .hex file that `hushmeter enroll` writes\n");
    }
    if (error != HM_OK || hm_app_init(&device.app, &device.port, &io, &device.blob) != HM_OK) {
        pause_before_restart();
        return 1;
    }
    for (;;) {
        uint32_t allowed = hm_app_poll(&device.app);
        uint32_t longest = device.modem.dialling ? MODEM_DIALLING_POLL_MS : BOARD_LONGEST_SLEEP_MS;
        board_feed_watchdog();
        if (allowed > 0) {
            board_sleep(allowed < longest ? allowed : longest);
        }
    }
}
