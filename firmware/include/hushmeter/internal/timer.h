/* Deadlines and back-off, in milliseconds of uptime. */
#ifndef HUSHMETER_INTERNAL_TIMER_H
#define HUSHMETER_INTERNAL_TIMER_H

#include "hushmeter/port.h"

#define HM_NEVER UINT64_MAX

/* One poll's view of time. Each deadline that is looked at and not yet due brings `wake` forward.
 */
struct hm_tick {
    uint64_t now;
    uint64_t wake;
};

static inline bool hm_due(struct hm_tick *tick, uint64_t deadline) {
    if (deadline > tick->now && deadline < tick->wake) {
        tick->wake = deadline;
    }
    return deadline <= tick->now;
}

/* Asks for another poll at once. Whatever changes state does so, and so no deadline is missed. */
static inline void hm_stay_awake(struct hm_tick *tick) {
    tick->wake = tick->now;
}

/* All zeros: due at once. */
struct hm_backoff {
    uint64_t until;
    uint32_t step_ms;
};

/* Lengthens the step, and sets `until` to a random half to whole of it after `from`. */
void hm_backoff_extend(struct hm_backoff *backoff, const struct hm_port *port, uint64_t from);

static inline void hm_backoff_reset(struct hm_backoff *backoff) {
    backoff->until = 0;
    backoff->step_ms = 0;
}

#endif
