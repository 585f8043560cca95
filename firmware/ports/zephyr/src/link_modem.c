/*
 * A modem in transparent mode, on the UART chosen as hushmeter,modem-uart. It dials the broker
 * while DTR is on, and shows a connection on DCD.
 */
#include <errno.h>
#include <zephyr/drivers/gpio.h>

#include "serial.h"
#include "zephyr_port.h"

/* How long DTR must stay off for a modem to notice. */
#define HANG_UP_MS 250

static const struct gpio_dt_spec dtr = GPIO_DT_SPEC_GET(DT_PATH(zephyr_user), modem_dtr_gpios);
static const struct gpio_dt_spec dcd = GPIO_DT_SPEC_GET(DT_PATH(zephyr_user), modem_dcd_gpios);
static int64_t hung_up_at;

RING_BUF_DECLARE(modem_received, HM_MULTIKEY ? 8192 : 1024);
RING_BUF_DECLARE(modem_to_send, 256);

static struct serial modem = {
    .uart = DEVICE_DT_GET(DT_CHOSEN(hushmeter_modem_uart)),
    .received = &modem_received,
    .to_send = &modem_to_send,
};

static bool has_carrier(void) {
    return gpio_pin_get_dt(&dcd) > 0;
}

static int link_connect(void *context) {
    ARG_UNUSED(context);
    serial_discard(&modem); /* The broker never speaks first, so this is the modem's own chatter. */
    if (k_uptime_get() - hung_up_at < HANG_UP_MS) {
        return 0;
    }
    if (gpio_pin_set_dt(&dtr, 1) != 0) {
        return -1;
    }
    return has_carrier() ? 1 : 0;
}

static int link_send(void *context, const uint8_t *data, size_t length) {
    ARG_UNUSED(context);
    return has_carrier() ? (int)serial_write(&modem, data, length) : -1;
}

static int link_receive(void *context, uint8_t *out, size_t capacity) {
    ARG_UNUSED(context);
    size_t count = serial_read(&modem, out, capacity);
    return count == 0 && !has_carrier() ? -1 : (int)count;
}

static void link_close(void *context) {
    ARG_UNUSED(context);
    (void)gpio_pin_set_dt(&dtr, 0);
    hung_up_at = k_uptime_get();
    serial_discard(&modem);
}

int link_start(struct hm_port *port, const struct hm_blob *blob) {
    ARG_UNUSED(blob);
    port->link_connect = link_connect;
    port->link_send = link_send;
    port->link_receive = link_receive;
    port->link_close = link_close;
    if (!gpio_is_ready_dt(&dtr) || gpio_pin_configure_dt(&dtr, GPIO_OUTPUT_INACTIVE) != 0 ||
        !gpio_is_ready_dt(&dcd) || gpio_pin_configure_dt(&dcd, GPIO_INPUT) != 0) {
        return -ENODEV;
    }
    return serial_start(&modem);
}

void link_sleep(uint32_t longest_ms) {
    (void)k_sem_take(&meter_wakeup, K_MSEC(longest_ms));
}
