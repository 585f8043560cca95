/* hushmeter_core._powers: checks the sizes, then computes without the GIL. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "methods.h"

#define MAX_TEETH 16U
#define MAX_PARTS (1U << 16)

static int refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return 0;
}

/* This and the next two are converters for PyArg_ParseTuple. Bytes cannot change under us. */
static int read_bytes(PyObject *object, hm_exponent *out) {
    out->bytes = (const unsigned char *)PyBytes_AsString(object);
    out->size = out->bytes == NULL ? 0 : (size_t)PyBytes_Size(object);
    return out->bytes != NULL;
}

static int read_ring(PyObject *object, hm_ring *ring) {
    hm_exponent packed;
    return read_bytes(object, &packed) &&
           ((packed.size > 0 &&
             hm_ring_init(ring, packed.bytes + 1, packed.size - 1, packed.bytes[0] == 2)) ||
            refuse("the ring must be of an odd number of at most 4096 bits"));
}

static int read_comb(PyObject *object, hm_comb *comb) {
    return PyArg_Parse(object, "(III)", &comb->teeth, &comb->tables, &comb->steps) &&
           ((comb->teeth - 1 < MAX_TEETH && comb->tables - 1 < 256 && comb->steps < MAX_PARTS) ||
            refuse("no comb has this shape"));
}

static bool holds(hm_exponent data, size_t elements, const hm_ring *ring) {
    return data.size == elements * ring->size * sizeof(mp_limb_t) ||
           refuse("the numbers are not as wide as the ring's");
}

static PyObject *finish(const mp_limb_t *value, const hm_ring *ring) {
    unsigned char number[HM_MAX_BYTES];
    hm_ring_store(number, value, ring);
    return PyBytes_FromStringAndSize((char *)number, (Py_ssize_t)(ring->size * sizeof(mp_limb_t)));
}

static PyObject *comb_table(PyObject *module, PyObject *arguments) {
    (void)module;
    hm_ring ring;
    hm_comb comb;
    hm_exponent base;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", read_ring, &ring, read_comb, &comb, read_bytes,
                          &base) ||
        !holds(base, 1, &ring)) {
        return NULL;
    }
    const size_t size = base.size * comb.tables << comb.teeth;
    PyObject *table = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (table != NULL) {
        mp_limb_t *entries = (void *)PyBytes_AsString(table);
        PyThreadState *state = PyEval_SaveThread();
        hm_element value;
        hm_ring_load(value, base.bytes, &ring);
        hm_comb_build(entries, value, comb, &ring);
        PyEval_RestoreThread(state);
    }
    return table;
}

static PyObject *comb_power(PyObject *module, PyObject *arguments) {
    (void)module;
    hm_ring ring;
    hm_comb comb;
    hm_exponent table, exponent;
    if (!PyArg_ParseTuple(arguments, "O&O&O&O&", read_ring, &ring, read_comb, &comb, read_bytes,
                          &table, read_bytes, &exponent) ||
        !holds(table, (size_t)comb.tables << comb.teeth, &ring)) {
        return NULL;
    }
    hm_element value;
    PyThreadState *state = PyEval_SaveThread();
    hm_comb_power(value, (const void *)table.bytes, comb, exponent, &ring);
    PyEval_RestoreThread(state);
    return finish(value, &ring);
}

static PyObject *product(PyObject *module, PyObject *arguments) {
    (void)module;
    hm_ring ring;
    hm_exponent bases, exponents;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", read_ring, &ring, read_bytes, &bases, read_bytes,
                          &exponents)) {
        return NULL;
    }
    const size_t count = bases.size / (ring.size * sizeof(mp_limb_t));
    if (!holds(bases, count, &ring)) {
        return NULL;
    }
    exponents.size = count == 0 ? 0 : exponents.size / count;
    hm_element value;
    PyThreadState *state = PyEval_SaveThread();
    const bool done = hm_product_of_powers(value, bases.bytes, exponents, count, &ring);
    PyEval_RestoreThread(state);
    return done ? finish(value, &ring) : PyErr_NoMemory();
}

static PyObject *secret_power(PyObject *module, PyObject *arguments) {
    (void)module;
    hm_ring ring;
    hm_exponent base, exponent;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", read_ring, &ring, read_bytes, &base, read_bytes,
                          &exponent) ||
        !holds(base, 1, &ring)) {
        return NULL;
    }
    hm_element loaded, value;
    PyThreadState *state = PyEval_SaveThread();
    hm_ring_load(loaded, base.bytes, &ring);
    hm_secret_power(value, loaded, exponent, &ring);
    PyEval_RestoreThread(state);
    return finish(value, &ring);
}

static PyMethodDef methods[] = {
    {"comb_table", comb_table, METH_VARARGS, "A base's table, for a comb of some shape."},
    {"comb_power", comb_power, METH_VARARGS, "A power of the base whose table is given."},
    {"product", product, METH_VARARGS, "The product of each base to its exponent."},
    {"secret_power", secret_power, METH_VARARGS, "A power, in constant time."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "hushmeter_core._powers",
    .m_doc = "The core of hushmeter_core.multikey.powers.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__powers(void) {
    return PyModuleDef_Init(&definition);
}
