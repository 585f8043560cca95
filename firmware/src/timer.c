#include "hushmeter/internal/timer.h"

#include "hushmeter/internal/bytes.h"

void hm_backoff_extend(struct hm_backoff *backoff, const struct hm_port *port, uint64_t from) {
    uint32_t step = backoff->step_ms == 0 ? HM_BACKOFF_FIRST_MS : 2 * backoff->step_ms;
    step = HM_MIN(step, HM_BACKOFF_LIMIT_MS);

    uint8_t noise[4];
    bool jittered = port->random(port->context, noise, sizeof noise);
    backoff->step_ms = step;
    backoff->until = from + step - (jittered ? hm_load32(noise) % (step / 2 + 1) : 0);
}
