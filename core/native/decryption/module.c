/* hushmeter_core._decryption: checks the buffers, then decrypts without the GIL.
 * It is a module of its own so that no server loads it. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "parallel.h"
#include "subgroup.h"

#define CAPSULE "hushmeter_core._decryption.key"
/* A message, then 1 if it is valid. An invalid one is all zeros. */
#define RESULT_BYTES (HM_MESSAGE_BYTES + 1)

typedef struct {
    hm_subgroup p, q;
} master_key;

typedef struct {
    const master_key *key;
    const unsigned char *ciphertexts;
    size_t width, count;
    int confirm;
    unsigned char *results;
} batch;

static PyObject *refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return NULL;
}

static void destroy(master_key *key) {
    hm_wipe(key, sizeof *key);
    PyMem_Free(key);
}

static void release(PyObject *capsule) {
    destroy(PyCapsule_GetPointer(capsule, CAPSULE));
}

static PyObject *prepare(PyObject *module, PyObject *arguments) {
    (void)module;
    const unsigned char *p, *q, *y;
    Py_ssize_t size, q_size, y_size;
    if (!PyArg_ParseTuple(arguments, "y#y#y#:prepare", &p, &size, &q, &q_size, &y, &y_size)) {
        return NULL;
    }
    master_key *key = PyMem_Malloc(sizeof *key);
    if (key == NULL) {
        return PyErr_NoMemory();
    }
    const bool valid = q_size == size && y_size - size == size &&
                       hm_subgroup_init(&key->p, p, y, (size_t)size) &&
                       hm_subgroup_init(&key->q, q, y, (size_t)size);
    hm_wipe_stack();
    PyObject *capsule =
        valid ? PyCapsule_New(key, CAPSULE, release) : refuse("these numbers are not a master key");
    if (capsule == NULL) {
        destroy(key);
    }
    return capsule;
}

static bool decrypt_some(void *context, size_t index) {
    const batch *job = context;
    const size_t first = index * HM_LANES;
    const size_t count = job->count - first < HM_LANES ? job->count - first : HM_LANES;
    const unsigned char *ciphertexts = job->ciphertexts + first * job->width;
    _Alignas(HM_LINE_BYTES) mp_limb_t mod_p[HM_LANES][HM_MAX_LIMBS], mod_q[HM_LANES][HM_MAX_LIMBS];
    hm_project(mod_p, ciphertexts, count, &job->key->p.prime);
    if (job->confirm) {
        hm_project(mod_q, ciphertexts, count, &job->key->q.prime);
    }
    for (size_t i = 0; i < count; i++) {
        unsigned char message[HM_MESSAGE_BYTES];
        unsigned valid = hm_find_message(message, mod_p[i], &job->key->p);
        if (job->confirm) {
            /* Any unit decrypts to something mod p. Only a ciphertext gives the same mod q. */
            valid &= hm_confirm_message(message, mod_q[i], &job->key->q);
        }
        unsigned char *result = job->results + (first + i) * RESULT_BYTES;
        for (size_t byte = 0; byte < HM_MESSAGE_BYTES; byte++) {
            result[byte] = (unsigned char)(message[byte] & -valid);
        }
        result[HM_MESSAGE_BYTES] = (unsigned char)valid;
    }
    return true;
}

static PyObject *decrypt_all(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    batch job;
    Py_ssize_t size;
    int threads;
    if (!PyArg_ParseTuple(arguments, "Oy#pi:decrypt", &capsule, &job.ciphertexts, &size,
                          &job.confirm, &threads) ||
        (job.key = PyCapsule_GetPointer(capsule, CAPSULE)) == NULL) {
        return NULL;
    }
    job.width = 2 * job.key->p.prime.bytes;
    if ((size_t)size % job.width != 0 || threads < 1) {
        return refuse("ciphertexts are as wide as N, and threads must be at least 1");
    }
    job.count = (size_t)size / job.width;
    PyObject *results = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(job.count * RESULT_BYTES));
    if (results == NULL) {
        return NULL;
    }
    job.results = (unsigned char *)PyBytes_AsString(results);

    PyThreadState *state = PyEval_SaveThread();
    hm_run_parallel(decrypt_some, &job, (job.count + HM_LANES - 1) / HM_LANES, (unsigned)threads);
    PyEval_RestoreThread(state);
    return results;
}

static PyMethodDef methods[] = {
    {"prepare", prepare, METH_VARARGS, "Tabulate the generator's powers mod p and mod q."},
    {"decrypt", decrypt_all, METH_VARARGS,
     "Give 17 bytes for each ciphertext: its message, then 1 if it is valid."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "hushmeter_core._decryption",
    .m_doc = "Joye-Libert decryption.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__decryption(void) {
    return PyModuleDef_Init(&definition);
}
