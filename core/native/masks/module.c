/* hushmeter_core._masks: checks the arguments, then computes without the GIL. */
#include "arguments.h"

static hm_permute *permute; /* read and written only with the GIL */

static PyObject *derive(const Py_buffer *into, PyObject *seeds, PyObject *numbers, PyObject *counts,
                        PyObject *slots, bool masks) {
    size_t outputs;
    hm_labels labels;
    if (!hm_read_output(into, sizeof(hm_word), &outputs) ||
        !hm_read_labels(&labels, counts, slots, outputs)) {
        return NULL;
    }
    hm_stream *streams = hm_read_streams(seeds, numbers, labels.stream_count);
    if (streams == NULL) {
        return NULL;
    }
    labels.streams = streams;
    hm_permute *kernel = permute;
    PyThreadState *state = PyEval_SaveThread();
    const size_t hashed = hm_by_slot(into->buf, &labels, masks, kernel);
    PyEval_RestoreThread(state);
    PyMem_Free(streams);
    return PyLong_FromSize_t(hashed);
}

static PyObject *by_slot(PyObject *Py_UNUSED(module), PyObject *tuple) {
    Py_buffer into;
    PyObject *seeds, *numbers, *counts, *slots;
    int masks;
    if (!PyArg_ParseTuple(tuple, "w*OOOOp:by_slot", &into, &seeds, &numbers, &counts, &slots,
                          &masks)) {
        return NULL;
    }
    PyObject *result = derive(&into, seeds, numbers, counts, slots, masks);
    PyBuffer_Release(&into);
    return result;
}

static hm_stream *read_factor(hm_factor *factor, PyObject *given, size_t runs) {
    PyObject *seeds, *numbers;
    long long lag;
    if (!PyArg_ParseTuple(given, "OOL:factor", &seeds, &numbers, &lag)) {
        return NULL;
    }
    hm_stream *streams = hm_read_streams(seeds, numbers, runs);
    *factor = (hm_factor){streams, lag};
    return streams;
}

static PyObject *sum(hm_word *into, const hm_layout *layout, PyObject *left, PyObject *right) {
    hm_factor factors[2];
    hm_stream *first = read_factor(&factors[0], left, layout->run_count), *second = NULL;
    if (first != NULL && right != NULL) {
        second = read_factor(&factors[1], right, layout->run_count);
    }
    PyObject *result = NULL;
    if (!PyErr_Occurred()) {
        hm_permute *kernel = permute;
        PyThreadState *state = PyEval_SaveThread();
        const size_t hashed = right == NULL ? hm_linear_sums(into, layout, factors[0], kernel)
                                            : hm_product_sums(into, layout, factors, kernel);
        PyEval_RestoreThread(state);
        result = PyLong_FromSize_t(hashed);
    }
    PyMem_Free(first);
    PyMem_Free(second);
    return result;
}

static PyObject *by_group(PyObject *Py_UNUSED(module), PyObject *tuple) {
    Py_buffer into;
    PyObject *runs, *segments, *left, *right = NULL, *result = NULL;
    if (!PyArg_ParseTuple(tuple, "w*OOO!|O!:by_group", &into, &runs, &segments, &PyTuple_Type,
                          &left, &PyTuple_Type, &right)) {
        return NULL;
    }
    size_t groups;
    hm_layout layout;
    if (hm_read_output(&into, sizeof(hm_word), &groups) &&
        hm_read_layout(&layout, runs, segments, groups)) {
        result = sum(into.buf, &layout, left, right);
    }
    PyBuffer_Release(&into);
    return result;
}

static PyObject *count_by_group(PyObject *Py_UNUSED(module), PyObject *tuple) {
    Py_buffer into;
    PyObject *runs, *segments;
    if (!PyArg_ParseTuple(tuple, "w*OO:count_by_group", &into, &runs, &segments)) {
        return NULL;
    }
    size_t groups;
    hm_layout layout;
    const bool valid = hm_read_output(&into, sizeof(uint64_t), &groups) &&
                       hm_read_layout(&layout, runs, segments, groups);
    if (valid) {
        PyThreadState *state = PyEval_SaveThread();
        hm_count_slots(into.buf, &layout);
        PyEval_RestoreThread(state);
    }
    PyBuffer_Release(&into);
    return valid ? Py_NewRef(Py_None) : NULL;
}

static PyObject *kernels(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    hm_kernel found[HM_MAX_KERNELS];
    return hm_kernels(found) == 1 ? Py_BuildValue("[s]", found[0].name)
                                  : Py_BuildValue("[ss]", found[0].name, found[1].name);
}

static PyObject *use_kernel(PyObject *Py_UNUSED(module), PyObject *tuple) {
    const char *name;
    if (!PyArg_ParseTuple(tuple, "s:use_kernel", &name)) {
        return NULL;
    }
    hm_kernel found[HM_MAX_KERNELS];
    for (size_t index = hm_kernels(found); index-- > 0;) {
        if (strcmp(name, found[index].name) == 0) {
            permute = found[index].permute;
            Py_RETURN_NONE;
        }
    }
    return PyErr_Format(PyExc_ValueError, "this processor has no Keccak kernel named %s", name);
}

static PyMethodDef methods[] = {
    {"by_slot", by_slot, METH_VARARGS, "Add each slot's pad or mask to its output."},
    {"by_group", by_group, METH_VARARGS, "Add masks, or their products, to their groups' sums."},
    {"count_by_group", count_by_group, METH_VARARGS, "Add slots to their groups' counts."},
    {"kernels", kernels, METH_NOARGS, "The Keccak kernels that run here, fastest first."},
    {"use_kernel", use_kernel, METH_VARARGS, "Use this kernel from now on, not the fastest."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "hushmeter_core._masks",
    .m_doc = "Pads, masks and their sums, on a batched SHAKE128.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__masks(void) {
    hm_kernel found[HM_MAX_KERNELS];
    hm_kernels(found);
    permute = found[0].permute;
    return PyModuleDef_Init(&definition);
}
