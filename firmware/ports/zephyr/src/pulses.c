/* The S0 input, on pulse-gpios of the zephyr,user node. A level counts once it has been steady. */
#include <errno.h>
#include <zephyr/drivers/gpio.h>
#include <zephyr/sys/atomic.h>

#include "zephyr_port.h"

static const struct gpio_dt_spec pin = GPIO_DT_SPEC_GET_OR(DT_PATH(zephyr_user), pulse_gpios, {0});
static struct gpio_callback edge_callback;
static struct k_timer settling;
static bool was_active;
static atomic_t pulses;

static void on_edge(const struct device *gpio, struct gpio_callback *callback, uint32_t pins) {
    ARG_UNUSED(gpio);
    ARG_UNUSED(callback);
    ARG_UNUSED(pins);
    k_timer_start(&settling, K_MSEC(CONFIG_METER_PULSE_SETTLE_MS), K_NO_WAIT);
}

static void on_settled(struct k_timer *timer) {
    ARG_UNUSED(timer);
    bool active = gpio_pin_get_dt(&pin) > 0;
    if (active && !was_active) {
        (void)atomic_inc(&pulses);
    }
    was_active = active;
}

static uint32_t pulse_count(void *context) {
    ARG_UNUSED(context);
    return (uint32_t)atomic_get(&pulses);
}

int pulses_start(struct hm_app_io *io) {
    if (!gpio_is_ready_dt(&pin)) {
        return -ENODEV;
    }
    io->pulse_count = pulse_count;
    k_timer_init(&settling, on_settled, NULL);
    gpio_init_callback(&edge_callback, on_edge, BIT(pin.pin));
    int result = gpio_pin_configure_dt(&pin, GPIO_INPUT);
    if (result == 0) {
        result = gpio_add_callback(pin.port, &edge_callback);
    }
    return result != 0 ? result : gpio_pin_interrupt_configure_dt(&pin, GPIO_INT_EDGE_BOTH);
}
