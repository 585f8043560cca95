/* Runs numbered tasks on several threads. Nothing here touches Python. */
#ifndef HM_PARALLEL_H
#define HM_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

#define HM_MAX_THREADS 256

typedef bool hm_task_function(void *context, size_t index);

/* Runs tasks 0 to count - 1, each on the next free thread, and wipes the threads' stacks.
 * False if a task returned false, after which no more are started. */
bool hm_run_parallel(hm_task_function *task, void *context, size_t count, unsigned threads);

#endif
