/* An S0 pulse counter, read as a cumulative register. */
#ifndef HUSHMETER_INTERNAL_PULSES_H
#define HUSHMETER_INTERNAL_PULSES_H

#include "hushmeter/internal/energy.h"

/* All zeros: at boot. */
struct hm_pulses {
    uint64_t energy;
    uint32_t count;
    uint32_t remainder; /* Of a unit of energy, over the pulses per kWh. */
};

/* `count` is the pulses since boot, mod 2^32. */
struct hm_level hm_pulses_level(struct hm_pulses *pulses, uint32_t count, uint32_t pulses_per_kwh);

#endif
