/* Linked by `make size` and never run: it draws in all that an application would. */
#include "hushmeter/meter.h"

void footprint(const struct hm_port *port, const void *provisioning, const struct hm_value *values);

void footprint(const struct hm_port *port, const void *provisioning,
               const struct hm_value *values) {
    static struct hm_blob blob;
    static struct hm_meter meter;
    uint64_t utc_ms;
    uint32_t sleep_ms;

    if (hm_blob_parse(&blob, provisioning, SIZE_MAX) == HM_OK &&
        hm_meter_init(&meter, port, &blob, NULL, NULL) == HM_OK &&
        hm_meter_poll(&meter, &sleep_ms) == HM_OK && hm_meter_utc_ms(&meter, &utc_ms) == HM_OK &&
        hm_meter_record(&meter, (uint32_t)utc_ms, values, blob.channel_count) == HM_OK) {
        hm_meter_close(&meter);
    }
}
