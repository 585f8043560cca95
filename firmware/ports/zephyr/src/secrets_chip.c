/* On a chip: the hardware generator, and a blob that is used where it lies in flash. */
#include <errno.h>
#include <zephyr/drivers/entropy.h>
#include <zephyr/storage/flash_map.h>

#include "zephyr_port.h"

#define BLOB_ADDRESS (CONFIG_FLASH_BASE_ADDRESS + FIXED_PARTITION_OFFSET(blob_partition))

/* The driver itself, because configuration can put a test generator behind the random subsystem. */
static const struct device *const generator = DEVICE_DT_GET(DT_CHOSEN(zephyr_entropy));

static bool draw(void *context, uint8_t *out, size_t length) {
    ARG_UNUSED(context);
    return length <= UINT16_MAX && entropy_get_entropy(generator, out, (uint16_t)length) == 0;
}

int secrets_start(struct hm_port *port, struct hm_bytes *provisioning) {
    port->random = draw;
    provisioning->data = (const uint8_t *)BLOB_ADDRESS;
    provisioning->length = FIXED_PARTITION_SIZE(blob_partition);
    return device_is_ready(generator) ? 0 : -ENODEV;
}
