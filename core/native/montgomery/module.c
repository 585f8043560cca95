/* hushmeter_core._montgomery: the bare kernel, for tests and benchmarks. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "montgomery.h"

static bool read_modulus(hm_modulus *modulus, const char *bytes, Py_ssize_t size, int secret) {
    if (!hm_modulus_init(modulus, (const unsigned char *)bytes, (size_t)size,
                         secret ? HM_SECRET_VALUES : HM_PUBLIC_VALUES)) {
        PyErr_SetString(PyExc_ValueError, "no kernel takes this modulus");
        return false;
    }
    return true;
}

static PyObject *kernel(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *n;
    Py_ssize_t size;
    hm_modulus modulus;
    if (!PyArg_ParseTuple(arguments, "y#:kernel", &n, &size) ||
        !read_modulus(&modulus, n, size, false)) {
        return NULL;
    }
    return PyUnicode_FromString(modulus.adx ? "adx" : "gmp");
}

static PyObject *multiply(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *n, *left, *right;
    Py_ssize_t size, left_size, right_size, times;
    int secret = false;
    hm_modulus modulus;
    if (!PyArg_ParseTuple(arguments, "y#y#z#n|p:multiply", &n, &size, &left, &left_size, &right,
                          &right_size, &times, &secret) ||
        !read_modulus(&modulus, n, size, secret)) {
        return NULL;
    }
    if (left_size != size || (right != NULL && right_size != size)) {
        PyErr_SetString(PyExc_ValueError, "each factor must be as wide as the modulus");
        return NULL;
    }
    mp_limb_t value[HM_MAX_LIMBS], factor[HM_MAX_LIMBS];
    memcpy(value, left, modulus.bytes);
    memcpy(factor, right != NULL ? right : left, modulus.bytes);
    for (Py_ssize_t i = 0; i < times; i++) {
        hm_multiply(value, value, right != NULL ? factor : value, &modulus);
    }
    hm_normalise(value, &modulus);
    return PyBytes_FromStringAndSize((const char *)value, size);
}

static PyMethodDef methods[] = {
    {"kernel", kernel, METH_VARARGS, "Name the kernel that a modulus gets: adx or gmp."},
    {"multiply", multiply, METH_VARARGS,
     "Replace left by left * right / R, `times` times over. Without `right`, square it."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "hushmeter_core._montgomery",
    .m_doc = "The Montgomery kernel.",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__montgomery(void) {
    return PyModuleDef_Init(&definition);
}
