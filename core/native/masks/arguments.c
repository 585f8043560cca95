#include "arguments.h"

#include "pieces.h"

static bool require(bool condition, const char *message) {
    if (!condition) {
        PyErr_SetString(PyExc_ValueError, message);
    }
    return condition;
}

static const void *read_array(PyObject *bytes, size_t size, size_t *count) {
    if (!require(PyBytes_Check(bytes) && (size_t)PyBytes_GET_SIZE(bytes) % size == 0,
                 "an array must be bytes that hold whole items")) {
        return NULL;
    }
    *count = (size_t)PyBytes_GET_SIZE(bytes) / size;
    return PyBytes_AS_STRING(bytes);
}

bool hm_read_output(const Py_buffer *into, size_t size, size_t *count) {
    *count = (size_t)into->len / size;
    return require((size_t)into->len % size == 0 && (uintptr_t)into->buf % _Alignof(uint64_t) == 0,
                   "the output must be an aligned array of whole sums");
}

hm_stream *hm_read_streams(PyObject *seeds, PyObject *channels_and_revisions, size_t count) {
    size_t given = 0;
    const uint32_t *numbers = read_array(channels_and_revisions, sizeof(uint32_t), &given);
    if (numbers == NULL ||
        !require(given == count && PyTuple_Check(seeds) && (size_t)PyTuple_GET_SIZE(seeds) == count,
                 "each stream needs one seed, in a tuple, and one channel and revision")) {
        return NULL;
    }
    hm_stream *streams = PyMem_Calloc(count, sizeof(hm_stream));
    if (streams == NULL) {
        PyErr_NoMemory();
        return NULL;
    }
    for (size_t index = 0; index < count; index++) {
        PyObject *seed = PyTuple_GET_ITEM(seeds, (Py_ssize_t)index);
        if (!require(PyBytes_Check(seed) && PyBytes_GET_SIZE(seed) == HM_SEED_BYTES,
                     "a seed is 32 bytes")) {
            PyMem_Free(streams);
            return NULL;
        }
        streams[index] = (hm_stream){(unsigned char *)PyBytes_AS_STRING(seed), numbers[index]};
    }
    return streams;
}

bool hm_read_labels(hm_labels *labels, PyObject *counts, PyObject *slots, size_t outputs) {
    size_t left = 0;
    labels->counts = read_array(counts, sizeof(uint64_t), &labels->stream_count);
    labels->slots = read_array(slots, sizeof(uint64_t), &left);
    if (labels->counts == NULL || labels->slots == NULL ||
        !require(left == outputs, "each slot needs one output")) {
        return false;
    }
    size_t stream = 0;
    for (; stream < labels->stream_count && labels->counts[stream] <= left; stream++) {
        left -= (size_t)labels->counts[stream];
    }
    return require(stream == labels->stream_count && left == 0,
                   "the counts must add up to the number of slots");
}

bool hm_read_layout(hm_layout *layout, PyObject *runs, PyObject *segments, size_t groups) {
    *layout = (hm_layout){.segments = NULL};
    layout->runs = read_array(runs, sizeof(hm_run), &layout->run_count);
    if (layout->runs == NULL) {
        return false;
    }
    if (segments == Py_None) {
        return require(layout->run_count == groups, "without segments, each run needs one output");
    }
    layout->segments = read_array(segments, sizeof(hm_segment), &layout->segment_count);
    if (layout->segments == NULL) {
        return false;
    }
    uint64_t reached = 0;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const hm_segment *segment = &layout->segments[index];
        if (!require(segment->first >= reached, "segments must ascend and not overlap") ||
            !require(segment->group < groups, "a segment names a group that the output lacks")) {
            return false;
        }
        reached = hm_segment_end(segment);
    }
    return true;
}
