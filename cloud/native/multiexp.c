#include "multiexp.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "correction.h"
#include "methods.h"

typedef struct {
    const hm_job *job;
    const hm_modulus *modulus;
    hm_schedule schedule;
    hm_correction correction;
    atomic_size_t next_task;
    atomic_bool failed;
    pthread_mutex_t results_lock;
    unsigned char *results;
} workshop;

size_t hm_find_bad_base(const hm_terms *terms, const hm_modulus *modulus) {
    mp_limb_t base[HM_MAX_LIMBS];
    for (size_t term = 0; term < terms->count; term++) {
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

static bool run_task(workshop *shop, const hm_task *task) {
    const hm_modulus *modulus = shop->modulus;
    const hm_terms terms = hm_terms_slice(&shop->job->terms, task->first, task->end);
    hm_product product = {.started = false};
    const bool done = task->windows == 0 ? hm_straus(&product, &terms, task->high, modulus)
                                         : hm_buckets(&product, &terms, task->low, task->high,
                                                      task->windows, modulus);
    if (done && product.started) {
        hm_correct(&product, &shop->correction, &terms, task->low, task->high, modulus);
        merge(shop, task->group, product.value);
    }
    return done;
}

static void *work(void *argument) {
    workshop *shop = argument;
    while (!atomic_load(&shop->failed)) {
        const size_t index = atomic_fetch_add(&shop->next_task, 1);
        if (index >= shop->schedule.count) {
            break;
        }
        if (!run_task(shop, &shop->schedule.tasks[index])) {
            atomic_store(&shop->failed, true);
        }
    }
    return NULL;
}

/* The calling thread works too, so the job finishes even if no other thread can be started. */
static bool run_tasks(workshop *shop) {
    if (pthread_mutex_init(&shop->results_lock, NULL) != 0) {
        return false;
    }
    pthread_t others[HM_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < shop->job->threads && started + 1 < shop->schedule.count &&
           pthread_create(&others[started], NULL, work, shop) == 0) {
        started++;
    }
    work(shop);
    while (started > 0) {
        pthread_join(others[--started], NULL);
    }
    pthread_mutex_destroy(&shop->results_lock);
    return !atomic_load(&shop->failed);
}

bool hm_multi_exp(unsigned char *results, const hm_job *job, const hm_modulus *modulus) {
    memset(results, 0, job->groups * modulus->bytes);
    for (size_t group = 0; group < job->groups; group++) {
        results[group * modulus->bytes] = 1;
    }
    workshop shop = {.job = job, .modulus = modulus, .results = results};
    bool done = hm_schedule_init(&shop.schedule, job);
    if (done && shop.schedule.count > 0) {
        done = hm_correction_init(&shop.correction, shop.schedule.sum_bits, shop.schedule.count,
                                  modulus) &&
               run_tasks(&shop);
    }
    hm_correction_free(&shop.correction);
    free(shop.schedule.tasks);
    return done;
}
