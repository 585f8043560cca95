#include "hushmeter/internal/pulses.h"

struct hm_level hm_pulses_level(struct hm_pulses *pulses, uint32_t count, uint32_t pulses_per_kwh) {
    uint64_t owed =
        hm_shift_decimal((uint32_t)(count - pulses->count), HM_ENERGY_DECIMALS) + pulses->remainder;
    uint64_t energy = hm_divide(owed, pulses_per_kwh);
    pulses->energy += energy;
    pulses->count = count;
    pulses->remainder = (uint32_t)owed - (uint32_t)energy * pulses_per_kwh;
    return (struct hm_level){.energy = pulses->energy, .present = true};
}
