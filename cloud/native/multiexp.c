#include "multiexp.h"

#include <pthread.h>
#include <stdlib.h>

#include "correction.h"
#include "methods.h"
#include "parallel.h"

typedef struct {
    const hm_job *job;
    const hm_modulus *modulus;
    hm_schedule schedule;
    hm_correction corrections[2]; /* by hm_uses_lanes */
    pthread_mutex_t results_lock;
    unsigned char *results;
} workshop;

size_t hm_find_bad_base(const hm_terms *terms, const hm_modulus *modulus) {
    mp_limb_t base[HM_MAX_LIMBS];
    for (size_t term = 0; term < terms->count; term++) {
        /* The top limb nearly always settles it, and is a fraction of the memory to read. */
        mp_limb_t top;
        memcpy(&top, hm_base(terms, term + 1) - sizeof top, sizeof top);
        if (top != 0 && top < modulus->n[modulus->limbs - 1]) {
            continue;
        }
        memcpy(base, hm_base(terms, term), terms->width);
        if (mpn_zero_p(base, modulus->limbs) || mpn_cmp(base, modulus->n, modulus->limbs) >= 0) {
            return term;
        }
    }
    return terms->count;
}

/* A plain result times a factor in Montgomery form is plain again, so nothing is converted back. */
static void merge(workshop *shop, size_t group, const mp_limb_t *factor) {
    const hm_modulus *modulus = shop->modulus;
    unsigned char *result = shop->results + group * modulus->bytes;
    mp_limb_t value[HM_MAX_LIMBS];
    pthread_mutex_lock(&shop->results_lock);
    memcpy(value, result, modulus->bytes);
    hm_multiply(value, value, factor, modulus);
    hm_normalise(value, modulus);
    memcpy(result, value, modulus->bytes);
    pthread_mutex_unlock(&shop->results_lock);
}

static bool apply_method(hm_product *out, const hm_task *task, const hm_terms *terms,
                         const hm_modulus *modulus) {
    switch (task->method) {
    case HM_STRAUS:
        return hm_straus(out, terms, task->high, task->convert, modulus);
    case HM_BOS_COSTER:
        return hm_bos_coster(out, terms, task->convert, modulus);
    case HM_BUNDLE:
        return hm_bos_coster_in_lanes(out, terms, modulus);
    default:
        return hm_buckets(out, terms, task->low, task->high, task->windows, modulus);
    }
}

static bool run_task(void *context, size_t index) {
    workshop *shop = context;
    const hm_task *tasks = &shop->schedule.tasks[index];
    if (tasks->method == HM_BUNDLED) {
        return true;
    }
    const size_t count = tasks->method == HM_BUNDLE ? HM_LANES : 1;
    hm_terms terms[HM_LANES];
    hm_product products[HM_LANES];
    for (size_t i = 0; i < count; i++) {
        terms[i] = hm_terms_slice(&shop->job->terms, tasks[i].first, tasks[i].end);
        products[i].started = false;
    }
    if (!apply_method(products, tasks, terms, shop->modulus)) {
        return false;
    }
    for (size_t i = 0; i < count && products[i].started; i++) {
        if (!tasks[i].convert) {
            hm_correct(&products[i], &shop->corrections[hm_uses_lanes(shop->job, &tasks[i])],
                       &terms[i], tasks[i].low, tasks[i].high, shop->modulus);
        }
        merge(shop, tasks[i].group, products[i].value);
    }
    return true;
}

static bool run_tasks(workshop *shop) {
    if (pthread_mutex_init(&shop->results_lock, NULL) != 0) {
        return false;
    }
    const bool done = hm_run_parallel(run_task, shop, shop->schedule.count, shop->job->threads);
    pthread_mutex_destroy(&shop->results_lock);
    return done;
}

bool hm_multi_exp(unsigned char *results, const hm_job *job, const hm_modulus *modulus) {
    memset(results, 0, job->groups * modulus->bytes);
    for (size_t group = 0; group < job->groups; group++) {
        results[group * modulus->bytes] = 1;
    }
    workshop shop = {.job = job, .modulus = modulus, .results = results};
    const hm_schedule *schedule = &shop.schedule;
    bool done = hm_schedule_init(&shop.schedule, job);
    for (size_t lanes = 0; done && lanes < 2; lanes++) {
        done = schedule->corrections[lanes] == 0 ||
               hm_correction_init(&shop.corrections[lanes], lanes, schedule->sum_bits,
                                  schedule->corrections[lanes], modulus);
    }
    done = done && run_tasks(&shop);
    hm_correction_free(&shop.corrections[0]);
    hm_correction_free(&shop.corrections[1]);
    free(shop.schedule.tasks);
    return done;
}
