#include <zephyr/kernel.h>
#include <zephyr/sys/printk.h>

#include "zephyr_port.h"

/* Well inside the watchdog's period. Also how often a modem's carrier is looked at. */
#define LONGEST_SLEEP_MS 1000U

K_SEM_DEFINE(meter_wakeup, 0, 1);

static uint64_t uptime_ms(void *context) {
    ARG_UNUSED(context);
    return (uint64_t)k_uptime_get();
}

static void console_write(void *context, const char *line, size_t length) {
    ARG_UNUSED(context);
    printk("%.*s", (int)length, line);
}

static struct hm_port port = {.uptime_ms = uptime_ms};
static struct hm_app_io io = {.console_write = console_write};
static struct hm_blob blob;
static struct hm_app app;

static bool started(const char *part, int result) {
    if (result != 0) {
        printk("cannot start the %s: errno %d\n", part, -result);
    }
    return result == 0;
}

static bool start(void) {
    struct hm_bytes provisioning;
    if (!started("watchdog", watchdog_start()) ||
        !started("entropy source or read the blob", secrets_start(&port, &provisioning))) {
        return false;
    }
    enum hm_error error = hm_blob_parse(&blob, provisioning.data, provisioning.length);
    if (error != HM_OK) {
        printk("%s: write one with `hushmeter enroll`\n", hm_error_text(error));
        return false;
    }
    bool counts_pulses = blob.input.kind == HM_INPUT_PULSES;
    return started("journal partition", storage_start(&port)) &&
           started("sensor's UART", sensor_start(&io, blob.input.kind)) &&
           (!counts_pulses || started("pulse input", pulses_start(&io))) &&
           started("link", link_start(&port, &blob)) &&
           hm_app_init(&app, &port, &io, &blob) == HM_OK;
}

int main(void) {
    if (!start()) {
        return 0; /* The watchdog goes unfed, so the meter resets and tries again. */
    }
    for (;;) {
        watchdog_feed();
        uint32_t sleep_ms = hm_app_poll(&app);
        link_sleep(MIN(sleep_ms, LONGEST_SLEEP_MS));
    }
}
