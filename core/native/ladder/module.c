/* hushmeter_core._ladder: checks the buffers, then encrypts without the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "ladder.h"
#include "parallel.h"

#define CAPSULE "hushmeter_core._ladder.key"

typedef struct {
    const hm_ladder *ladder;
    const unsigned char *messages;
    size_t count;
    unsigned char *ciphertexts;
} batch;

static PyObject *refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return NULL;
}

static void release(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *prepare(PyObject *module, PyObject *arguments) {
    (void)module;
    const unsigned char *n, *y;
    Py_ssize_t size, y_size;
    if (!PyArg_ParseTuple(arguments, "y#y#:prepare", &n, &size, &y, &y_size)) {
        return NULL;
    }
    hm_ladder *ladder = PyMem_Malloc(sizeof *ladder);
    if (ladder == NULL) {
        return PyErr_NoMemory();
    }
    PyObject *capsule = y_size == size && hm_ladder_init(ladder, n, y, (size_t)size)
                            ? PyCapsule_New(ladder, CAPSULE, release)
                            : refuse("these numbers are not a public key");
    if (capsule == NULL) {
        PyMem_Free(ladder);
    }
    return capsule;
}

static bool encrypt_some(void *context, size_t index) {
    const batch *job = context;
    const size_t first = index * HM_LANES, left = job->count - first;
    return hm_encrypt(job->ciphertexts + first * job->ladder->modulus.bytes,
                      job->messages + first * HM_MESSAGE_BYTES, left < HM_LANES ? left : HM_LANES,
                      job->ladder);
}

static PyObject *encrypt_all(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    batch job;
    Py_ssize_t size;
    int threads;
    if (!PyArg_ParseTuple(arguments, "Oy#i:encrypt", &capsule, &job.messages, &size, &threads) ||
        (job.ladder = PyCapsule_GetPointer(capsule, CAPSULE)) == NULL) {
        return NULL;
    }
    if (size % HM_MESSAGE_BYTES != 0 || threads < 1) {
        return refuse("messages have 16 bytes each, and threads must be at least 1");
    }
    const Py_ssize_t count = size / HM_MESSAGE_BYTES, width = (Py_ssize_t)job.ladder->modulus.bytes;
    if (count > PY_SSIZE_T_MAX / width) {
        return PyErr_NoMemory();
    }
    PyObject *ciphertexts = PyBytes_FromStringAndSize(NULL, count * width);
    if (ciphertexts == NULL) {
        return NULL;
    }
    job.count = (size_t)count;
    job.ciphertexts = (unsigned char *)PyBytes_AsString(ciphertexts);

    PyThreadState *state = PyEval_SaveThread();
    const bool done = hm_run_parallel(encrypt_some, &job, (job.count + HM_LANES - 1) / HM_LANES,
                                      (unsigned)threads);
    PyEval_RestoreThread(state);

    if (!done) {
        Py_DECREF(ciphertexts);
        PyErr_SetString(PyExc_OSError, "the operating system gave no randomness");
        return NULL;
    }
    return ciphertexts;
}

static PyMethodDef methods[] = {
    {"prepare", prepare, METH_VARARGS, "Tabulate the powers of y mod N."},
    {"encrypt", encrypt_all, METH_VARARGS, "The core of PublicKey.encrypt_many."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "hushmeter_core._ladder",
    .m_doc = "Joye-Libert encryption.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__ladder(void) {
    return PyModuleDef_Init(&definition);
}
