/* hushmeter_cloud._multiexp: checks the buffers, then computes without the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "methods.h"
#include "multiexp.h"
#include "parallel.h"

typedef struct {
    Py_buffer modulus, bases, exponents, offsets;
    int threads, window_bits;
} arguments;

static PyObject *refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return NULL;
}

static bool offsets_are_valid(const hm_job *job) {
    for (size_t group = 0; group < job->groups; group++) {
        if (job->offsets[group] > job->offsets[group + 1]) {
            return false;
        }
    }
    return job->offsets[0] == 0 && (uint64_t)job->offsets[job->groups] == job->terms.count;
}

static PyObject *compute(const hm_job *job, const hm_modulus *modulus) {
    if (!offsets_are_valid(job)) {
        return refuse("the offsets must ascend from 0 to the number of terms");
    }
    if (job->groups > (size_t)PY_SSIZE_T_MAX / modulus->bytes) {
        return PyErr_NoMemory();
    }
    PyObject *results = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(job->groups * modulus->bytes));
    if (results == NULL) {
        return NULL;
    }
    unsigned char *out = (unsigned char *)PyBytes_AsString(results);

    PyThreadState *state = PyEval_SaveThread();
    const size_t bad_base = hm_find_bad_base(&job->terms, modulus);
    const bool done = bad_base == job->terms.count && hm_multi_exp(out, job, modulus);
    PyEval_RestoreThread(state);

    if (done) {
        return results;
    }
    Py_DECREF(results);
    if (bad_base < job->terms.count) {
        return PyErr_Format(PyExc_ArithmeticError, "base %zu is 0 or not below the modulus",
                            bad_base);
    }
    return PyErr_NoMemory();
}

static PyObject *check_and_compute(const arguments *given) {
    hm_modulus modulus;
    if (!hm_modulus_init(&modulus, given->modulus.buf, (size_t)given->modulus.len,
                         HM_PUBLIC_VALUES)) {
        return refuse("the modulus must be odd, above 1, of at most 8192 bits, and as wide as a "
                      "base, in whole machine words");
    }
    const size_t count = (size_t)given->bases.len / modulus.bytes;
    if ((size_t)given->bases.len % modulus.bytes != 0 ||
        (size_t)given->exponents.len != count * HM_EXPONENT_BYTES) {
        return refuse("each term needs one whole base and one 128-bit exponent");
    }
    const size_t offset_bytes = (size_t)given->offsets.len;
    if (offset_bytes == 0 || offset_bytes % sizeof(int64_t) != 0) {
        return refuse("the offsets must be 64-bit integers, one more than there are groups");
    }
    if (given->threads < 1) {
        return refuse("threads must be at least 1");
    }
    if (given->window_bits < 0 || given->window_bits > HM_MAX_BUCKET_BITS) {
        return refuse("a window has at most 20 bits, or 0 to have it chosen");
    }

    /* A copy, so that no other thread can change the offsets once they have been checked. */
    int64_t *offsets = PyMem_Malloc(offset_bytes);
    if (offsets == NULL) {
        return PyErr_NoMemory();
    }
    memcpy(offsets, given->offsets.buf, offset_bytes);
    const hm_job job = {
        .terms = {given->bases.buf, given->exponents.buf, modulus.bytes, count},
        .offsets = offsets,
        .groups = offset_bytes / sizeof(int64_t) - 1,
        .threads = given->threads < HM_MAX_THREADS ? (unsigned)given->threads : HM_MAX_THREADS,
        .lanes = modulus.lanes,
        .forced_window_bits = (unsigned)given->window_bits,
    };
    PyObject *results = compute(&job, &modulus);
    PyMem_Free(offsets);
    return results;
}

static PyObject *multi_exp(PyObject *module, PyObject *tuple) {
    (void)module;
    arguments given = {.window_bits = 0};
    if (!PyArg_ParseTuple(tuple, "y*y*y*y*i|i:multi_exp", &given.modulus, &given.bases,
                          &given.exponents, &given.offsets, &given.threads, &given.window_bits)) {
        return NULL;
    }
    PyObject *results = check_and_compute(&given);
    PyBuffer_Release(&given.modulus);
    PyBuffer_Release(&given.bases);
    PyBuffer_Release(&given.exponents);
    PyBuffer_Release(&given.offsets);
    return results;
}

static PyObject *multiply_all(const Py_buffer *given, const Py_buffer *left,
                              const Py_buffer *right) {
    hm_modulus modulus;
    if (!hm_modulus_init(&modulus, given->buf, (size_t)given->len, HM_PUBLIC_VALUES) ||
        left->len != right->len || (size_t)left->len % modulus.bytes != 0) {
        return refuse("both sides need as many whole values, each as wide as the odd modulus");
    }
    PyObject *results = PyBytes_FromStringAndSize(NULL, left->len);
    if (results == NULL) {
        return NULL;
    }
    char *out = PyBytes_AsString(results);
    PyThreadState *state = PyEval_SaveThread();
    for (size_t at = 0; at < (size_t)left->len; at += modulus.bytes) {
        mp_limb_t product[HM_MAX_LIMBS], factor[HM_MAX_LIMBS];
        memcpy(product, (const char *)left->buf + at, modulus.bytes);
        memcpy(factor, (const char *)right->buf + at, modulus.bytes);
        hm_multiply(product, product, factor, &modulus);
        hm_normalise(product, &modulus);
        memcpy(out + at, product, modulus.bytes);
    }
    PyEval_RestoreThread(state);
    return results;
}

static PyObject *multiply_pairs(PyObject *module, PyObject *tuple) {
    (void)module;
    Py_buffer modulus, left, right;
    if (!PyArg_ParseTuple(tuple, "y*y*y*:multiply_pairs", &modulus, &left, &right)) {
        return NULL;
    }
    PyObject *results = multiply_all(&modulus, &left, &right);
    PyBuffer_Release(&modulus);
    PyBuffer_Release(&left);
    PyBuffer_Release(&right);
    return results;
}

static PyMethodDef methods[] = {
    {"multiply_pairs", multiply_pairs, METH_VARARGS, "Each left * right / R mod N."},
    {"multi_exp", multi_exp, METH_VARARGS, "The core of hushmeter_cloud.multiexp.multi_exp."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "hushmeter_cloud._multiexp",
    .m_doc = "Multi-exponentiation.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__multiexp(void) {
    return PyModuleDef_Init(&definition);
}
