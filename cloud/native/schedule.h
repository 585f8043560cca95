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
    bool lanes;                  /* whether the modulus has them */
    unsigned forced_window_bits; /* 0 leaves method and window to the scheduler */
} hm_job;

typedef enum {
    HM_STRAUS,
    HM_BOS_COSTER,
    HM_BUCKETS,
    HM_BUNDLE,  /* Bos and Coster's in lanes, on this task and the next three */
    HM_BUNDLED, /* one of those three */
} hm_method;

/* One factor of a group's result: some of its terms, and exponent bits `low` to `high - 1`. */
typedef struct {
    size_t group;
    size_t first, end;
    unsigned low, high;
    hm_method method;
    unsigned windows; /* of the bucket method */
    bool convert;     /* its bases, and so need no correction */
} hm_task;

typedef struct {
    hm_task *tasks; /* the caller frees these, also after a failure */
    size_t count;
    size_t capacity;
    size_t corrections[2]; /* tasks that need one, by hm_uses_lanes */
    unsigned sum_bits;     /* no such task's exponents sum to 2^sum_bits */
} hm_schedule;

static inline bool hm_uses_lanes(const hm_job *job, const hm_task *task) {
    return job->lanes && task->method != HM_STRAUS && task->method != HM_BOS_COSTER;
}

/* False if memory runs out. */
bool hm_schedule_init(hm_schedule *schedule, const hm_job *job);

#endif
