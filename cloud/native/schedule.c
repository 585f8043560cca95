#include "schedule.h"

#include <stdlib.h>

#include "methods.h"

/* Below this, a window is too little work to pay for a task's own squarings and correction. */
#define MIN_TERMS_TO_SHARE 1024
/* A group that is at most this fraction of a thread's work evens out without being shared. */
#define SMALL_GROUP_FRACTION 8
/* Sharing by window wastes no products, but there are only about this many windows. */
#define MAX_THREADS_PER_SLICE 8

static size_t divide_up(size_t dividend, size_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

static size_t smaller(size_t left, size_t right) {
    return left < right ? left : right;
}

static size_t larger(size_t left, size_t right) {
    return left > right ? left : right;
}

static unsigned bit_length(uint64_t value) {
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

static unsigned longest_exponent(const hm_terms *terms) {
    uint64_t low = 0, high = 0;
    for (size_t term = 0; term < terms->count; term++) {
        uint64_t halves[2];
        memcpy(halves, terms->exponents + term * HM_EXPONENT_BYTES, sizeof halves);
        low |= halves[0];
        high |= halves[1];
    }
    return high != 0 ? 64 + bit_length(high) : bit_length(low);
}

/* The number of windows that `threads` threads finish soonest, or 0 if Straus's method wins. */
static unsigned cheapest_windows(size_t count, unsigned bits, size_t threads) {
    unsigned best = 0;
    double best_cost = hm_straus_cost(count, bits);
    for (unsigned windows = (unsigned)divide_up(bits, HM_MAX_BUCKET_BITS); windows <= bits;
         windows++) {
        const double rounds = (double)divide_up(windows, threads);
        const double cost = rounds * hm_buckets_cost(count, (double)bits / windows);
        if (cost < best_cost || (best == 0 && count > HM_MAX_STRAUS_TERMS)) {
            best = windows;
            best_cost = cost;
        }
    }
    return best;
}

static bool append(hm_schedule *schedule, const hm_task *task) {
    if (schedule->count == schedule->capacity) {
        const size_t capacity = 2 * schedule->capacity + 16;
        hm_task *tasks = realloc(schedule->tasks, capacity * sizeof *tasks);
        if (tasks == NULL) {
            return false;
        }
        schedule->tasks = tasks;
        schedule->capacity = capacity;
    }
    schedule->tasks[schedule->count++] = *task;
    const unsigned sum_bits = task->high + bit_length(task->end - task->first);
    if (sum_bits > schedule->sum_bits) {
        schedule->sum_bits = sum_bits;
    }
    return true;
}

static bool append_each_window(hm_schedule *schedule, const hm_task *whole) {
    for (unsigned window = 0; window < whole->windows; window++) {
        hm_task task = *whole;
        task.low = hm_window_start(whole->high, whole->windows, window);
        task.high = hm_window_start(whole->high, whole->windows, window + 1);
        task.windows = 1;
        if (!append(schedule, &task)) {
            return false;
        }
    }
    return true;
}

static bool schedule_group(hm_schedule *schedule, const hm_job *job, size_t group) {
    const size_t first = (size_t)job->offsets[group], end = (size_t)job->offsets[group + 1];
    const hm_terms terms = hm_terms_slice(&job->terms, first, end);
    const unsigned bits = longest_exponent(&terms);
    if (bits == 0) {
        return true;
    }
    const double merited = (double)job->threads * (double)terms.count / (double)job->terms.count;
    const bool shared =
        job->threads > 1 && terms.count >= MIN_TERMS_TO_SHARE && merited * SMALL_GROUP_FRACTION > 1;
    const size_t threads = shared && merited > 1 ? (size_t)(merited + 0.5) : 1;

    const size_t even_slice = divide_up(terms.count, divide_up(threads, MAX_THREADS_PER_SLICE));
    const size_t slice = smaller(larger(even_slice, MIN_TERMS_TO_SHARE), HM_MAX_BUCKET_TERMS);
    const size_t threads_per_slice = divide_up(threads, divide_up(terms.count, slice));

    for (size_t start = first; start < end; start += slice) {
        hm_task task = {group, start, smaller(start + slice, end), 0, bits, 0};
        task.windows = job->forced_window_bits != 0
                           ? (unsigned)divide_up(bits, job->forced_window_bits)
                           : cheapest_windows(task.end - start, bits, threads_per_slice);
        const bool by_window = shared && task.windows != 0;
        if (!(by_window ? append_each_window(schedule, &task) : append(schedule, &task))) {
            return false;
        }
    }
    return true;
}

bool hm_schedule_init(hm_schedule *schedule, const hm_job *job) {
    *schedule = (hm_schedule){.tasks = NULL};
    for (size_t group = 0; group < job->groups; group++) {
        if (!schedule_group(schedule, job, group)) {
            return false;
        }
    }
    return true;
}
