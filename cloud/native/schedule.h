/* Cuts a multi-exponentiation into independent tasks, and chooses each task's method. */
#ifndef HM_SCHEDULE_H
#define HM_SCHEDULE_H

#include <stdbool.h>

#include "terms.h"

typedef struct {
    hm_terms terms;
    const int64_t *offsets; /* groups + 1 of them, ascending from 0 to terms.count */
    size_t groups;
    unsigned threads;
    unsigned forced_window_bits; /* 0 leaves method and window to the scheduler */
} hm_job;

/* One factor of a group's result: some of its terms, and exponent bits `low` to `high - 1`. */
typedef struct {
    size_t group;
    size_t first, end;
    unsigned low, high;
    unsigned windows; /* of the bucket method; 0 for Straus's */
} hm_task;

typedef struct {
    hm_task *tasks; /* the caller frees these, also after a failure */
    size_t count;
    size_t capacity;
    unsigned sum_bits; /* no task's exponents sum to 2^sum_bits */
} hm_schedule;

/* False if memory runs out. */
bool hm_schedule_init(hm_schedule *schedule, const hm_job *job);

#endif
