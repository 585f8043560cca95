/* hushmeter_core._montgomery: the bare kernel, for tests and benchmarks. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "lanes.h"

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
    return PyUnicode_FromString(modulus.lanes ? "avx2" : modulus.adx ? "adx" : "gmp");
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

static void load_in_lane_form(hm_digits *out, const char *packed, const hm_lane_modulus *lanes) {
    mp_limb_t values[HM_LANES][HM_MAX_LIMBS];
    for (size_t lane = 0; lane < HM_LANES; lane++) {
        memcpy(values[lane], packed + lane * lanes->modulus->bytes, lanes->modulus->bytes);
        hm_to_lane_form(values[lane], values[lane], lanes);
    }
    hm_lanes_load_rows(out, values, lanes);
}

static PyObject *multiply_lanes(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *n, *left, *right;
    Py_ssize_t size, left_size, right_size;
    int times;
    hm_modulus modulus;
    if (!PyArg_ParseTuple(arguments, "y#y#z#i:multiply_lanes", &n, &size, &left, &left_size, &right,
                          &right_size, &times) ||
        !read_modulus(&modulus, n, size, false)) {
        return NULL;
    }
    if (!modulus.lanes || times < 0 || left_size != HM_LANES * size ||
        (right != NULL && right_size != left_size)) {
        PyErr_SetString(PyExc_ValueError, "this needs the avx2 kernel, and four numbers a side");
        return NULL;
    }
    hm_lane_modulus lanes;
    hm_lane_modulus_init(&lanes, &modulus);
    hm_lanes value;
    load_in_lane_form(value, left, &lanes);
    if (right == NULL) {
        hm_lanes_square(value, (unsigned)times, &lanes);
    } else {
        hm_lanes factor;
        load_in_lane_form(factor, right, &lanes);
        for (int i = 0; i < times; i++) {
            hm_lanes_multiply(value, value, factor, &lanes);
        }
    }
    mp_limb_t results[HM_LANES][HM_MAX_LIMBS];
    char packed[HM_LANES * HM_MAX_LANE_BYTES];
    hm_lanes_store(results, value, &lanes);
    for (size_t lane = 0; lane < HM_LANES; lane++) {
        hm_normalise(results[lane], &modulus);
        memcpy(packed + lane * modulus.bytes, results[lane], modulus.bytes);
    }
    return PyBytes_FromStringAndSize(packed, left_size);
}

static PyMethodDef methods[] = {
    {"kernel", kernel, METH_VARARGS, "Name the kernel that a modulus gets: avx2, adx or gmp."},
    {"multiply", multiply, METH_VARARGS,
     "Replace left by left * right / R, `times` times over. Without `right`, square it."},
    {"multiply_lanes", multiply_lanes, METH_VARARGS, "Do `multiply` on four numbers at once."},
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
