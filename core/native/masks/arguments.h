/* Checks what Python passes. All inputs are bytes and tuples, which no other thread can change
 * once the GIL is released. Each function sets an exception where it returns false or NULL. */
#ifndef HM_ARGUMENTS_H
#define HM_ARGUMENTS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "sums.h"

/* The number of items of `size` bytes in a buffer of 64-bit integers. */
bool hm_read_output(const Py_buffer *into, size_t size, size_t *count);
/* `count` streams, to be freed with PyMem_Free. They point into the seeds and copy none. */
hm_stream *hm_read_streams(PyObject *seeds, PyObject *channels_and_revisions, size_t count);
/* All of `labels` but its streams. */
bool hm_read_labels(hm_labels *labels, PyObject *counts, PyObject *slots, size_t outputs);
bool hm_read_layout(hm_layout *layout, PyObject *runs, PyObject *segments, size_t groups);

#endif
