/* The main loop's channel of the task watchdog, backed by the chip's own where there is one. */
#include <errno.h>
#include <zephyr/device.h>
#include <zephyr/task_wdt/task_wdt.h>

#include "zephyr_port.h"

static int channel;

int watchdog_start(void) {
    const struct device *hardware = DEVICE_DT_GET_OR_NULL(DT_ALIAS(watchdog0));
    if (hardware != NULL && !device_is_ready(hardware)) {
        return -ENODEV;
    }
    int result = task_wdt_init(hardware);
    if (result != 0) {
        return result;
    }
    channel = task_wdt_add(CONFIG_TASK_WDT_MIN_TIMEOUT, NULL, NULL);
    return MIN(channel, 0);
}

void watchdog_feed(void) {
    (void)task_wdt_feed(channel);
}
