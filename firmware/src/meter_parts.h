/* What meter.c lends to an engine's errands. */
#ifndef HUSHMETER_METER_PARTS_H
#define HUSHMETER_METER_PARTS_H

#include "hushmeter/internal/reading.h"

static inline void hm_meter_emit(const struct hm_meter *meter, struct hm_event event) {
    if (meter->on_event != NULL) {
        meter->on_event(meter->event_context, &event);
    }
}

/* HM_ERR_AGAIN unless a record may name the seed now. A damaged one is destroyed. */
enum hm_error hm_meter_check_seed(struct hm_meter *meter);

/* Whether a slot may be used now, in the terms of hm_meter_record(). */
enum hm_error hm_meter_check_slot(struct hm_meter *meter, uint32_t slot);

/* Counts and tells of the values that the reading has left out as out of range. */
void hm_meter_report_gaps(struct hm_meter *meter, const struct hm_reading *reading,
                          const struct hm_value *values);

#endif
