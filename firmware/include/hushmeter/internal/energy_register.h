/* Follows one cumulative register, and judges whether each level that it shows can be true. */
#ifndef HUSHMETER_INTERNAL_ENERGY_REGISTER_H
#define HUSHMETER_INTERNAL_ENERGY_REGISTER_H

#include "hushmeter/internal/energy.h"

/* A meter may update a register this much later than the energy flowed. */
#define HM_REGISTER_LAG_MS 30000u

/* No rise at all explains the step: it is above every limit. */
#define HM_NO_RISE UINT64_MAX

enum hm_verdict {
    HM_LEVEL_BLANK,    /* It is absent, or has fallen to zero. Nothing changes. */
    HM_LEVEL_DOUBTED,  /* It is kept as `doubted`, in case the register goes on from there. */
    HM_LEVEL_FOLLOWS,  /* It is believed, and continues the level believed before. */
    HM_LEVEL_CONFIRMS, /* It is believed, and continues the doubted level. */
    HM_LEVEL_FIRST     /* It is believed, for want of anything to hold it against. */
};

struct hm_judgement {
    enum hm_verdict verdict;
    bool unchanged; /* From the level that it continues. */
};

/* All zeros: nothing is known. Times are in milliseconds, mod 2^32. */
struct hm_register {
    struct hm_level believed;
    struct hm_level doubted;
    uint32_t believed_at;
    uint32_t doubted_at;
};

/*
 * A level may continue both the believed and the doubted one. The smaller rise then wins, since it
 * cannot be a spike.
 */
struct hm_judgement hm_register_judge(struct hm_register *reg, const struct hm_level *level,
                                      uint32_t now, uint32_t highest_watts);

/* Forgets levels older than `memory_ms`. Call it before any is 2^31 ms old. */
void hm_register_age(struct hm_register *reg, uint32_t now, uint32_t memory_ms);

/* How far a register has risen from `before` to `level`, through a wrap if need be. */
uint64_t hm_register_rise(uint64_t before, const struct hm_level *level);

/* The greatest rise that is believed over so long a time. */
uint64_t hm_register_limit(uint32_t elapsed_ms, uint32_t highest_watts);

#endif
