#include "parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "secret.h"

typedef struct {
    hm_task_function *task;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
} task_queue;

static void *work(void *argument) {
    task_queue *queue = argument;
    while (!atomic_load(&queue->failed)) {
        const size_t index = atomic_fetch_add(&queue->next, 1);
        if (index >= queue->count) {
            break;
        }
        if (!queue->task(queue->context, index)) {
            atomic_store(&queue->failed, true);
        }
    }
    hm_wipe_stack();
    return NULL;
}

/* The calling thread works too, so the job finishes even if no other thread can be started. */
bool hm_run_parallel(hm_task_function *task, void *context, size_t count, unsigned threads) {
    task_queue queue = {.task = task, .context = context, .count = count};
    pthread_t others[HM_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < HM_MAX_THREADS && started + 1 < threads && started + 1 < count &&
           pthread_create(&others[started], NULL, work, &queue) == 0) {
        started++;
    }
    work(&queue);
    while (started > 0) {
        pthread_join(others[--started], NULL);
    }
    return !atomic_load(&queue.failed);
}
