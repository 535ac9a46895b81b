from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint32_t

import numpy as np

from pyshm._native.buffers cimport address
from pyshm._native.core cimport SHM_OK, check, shm_model, shm_status
from pyshm._native.workspace cimport Memory, ModelPool


cdef extern from "shm.h" nogil:
    ctypedef struct shm_result:
        int32_t index
        float score
        int familiar

    ctypedef struct shm_classifier_info:
        uint32_t features, scores

    ctypedef struct shm_classifier

    shm_status shm_classifier_size(const shm_model *model, size_t *bytes)
    shm_status shm_classifier_init(const shm_model *model, void *work, size_t size, shm_classifier **classifier)
    shm_status shm_classifier_describe(const shm_classifier *classifier, shm_classifier_info *info)
    shm_status shm_classifier_run(shm_classifier *classifier, const float *samples, size_t count, shm_result *result)
    shm_status shm_classifier_rows(shm_classifier *, const float *, size_t count, shm_result *, float *scores)
    shm_status shm_classifier_rows_f64(shm_classifier *, const double *, size_t count, shm_result *, float *scores)

    ctypedef struct shm_features
    shm_status shm_features_size(const shm_model *model, size_t *bytes)
    shm_status shm_features_init(const shm_model *model, void *work, size_t size, shm_features **features)
    size_t shm_features_count(const shm_features *features)
    shm_status shm_features_extract(shm_features *features, const float *samples, size_t count, float *row)
    size_t shm_features_bands(const shm_features *features, double *bins)

cdef enum:
    RESULTS_AT_ONCE = 64
    PLAIN = 0x301  # contiguous, aligned, and in the machine's byte order

# NumPy's `__array_struct__`, which tells in one call what would take five attributes.
cdef struct ArrayInterface:
    int two, dimensions
    char kind
    int itemsize, flags
    Py_ssize_t *shape
    Py_ssize_t *strides
    void *data

cdef object empty = np.empty, ndarray = np.ndarray
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64), INDEX = np.dtype(np.intp)


cdef class Extractor(ModelPool):
    cdef readonly size_t size

    def __init__(self, data):
        check(shm_features_size(&self.model, &self.workspace_bytes))
        cdef Memory workspace = self.borrow()
        self.size = shm_features_count(<shm_features *>workspace.handle)
        self.give_back(workspace)

    cdef void *initialise(self, void *work) except NULL:
        cdef shm_features *features = NULL
        check(shm_features_init(&self.model, work, self.workspace_bytes, &features))
        return features

    def run(self, samples):
        values = empty(self.size, FLOAT32)
        cdef float *row = <float *>address(values)
        cdef const float *source = <const float *>address(samples)
        cdef size_t count = samples.shape[1]
        cdef shm_status status
        cdef Memory workspace = self.borrow()
        with nogil:
            status = shm_features_extract(<shm_features *>workspace.handle, source, count, row)
        self.give_back(workspace)
        check(status)
        return values

    def band_centres(self):
        cdef Memory workspace = self.borrow()
        centres = empty(shm_features_bands(<shm_features *>workspace.handle, NULL), FLOAT64)
        shm_features_bands(<shm_features *>workspace.handle, <double *>address(centres))
        self.give_back(workspace)
        return centres


cdef class Engine(ModelPool):
    cdef readonly size_t features, score_count

    def __init__(self, data):
        cdef shm_classifier_info info
        check(shm_classifier_size(&self.model, &self.workspace_bytes))
        cdef Memory workspace = self.borrow()
        check(shm_classifier_describe(<shm_classifier *>workspace.handle, &info))
        self.give_back(workspace)
        self.features, self.score_count = info.features, info.scores

    cdef void *initialise(self, void *work) except NULL:
        cdef shm_classifier *classifier = NULL
        check(shm_classifier_init(&self.model, work, self.workspace_bytes, &classifier))
        return classifier

    def run(self, samples):
        cdef const float *source = <const float *>address(samples)
        cdef size_t count = samples.shape[1]
        cdef shm_result result
        cdef shm_status status
        cdef Memory workspace = self.borrow()
        with nogil:
            status = shm_classifier_run(<shm_classifier *>workspace.handle, source, count, &result)
        self.give_back(workspace)
        check(status)
        return result.index, result.score, result.familiar

    cdef int run_rows(
        self, const char *source, bint are_double, size_t count, Py_ssize_t *index, float *score, char *familiar,
        float *scores,
    ) except -1:
        cdef size_t row_bytes = self.features * (sizeof(double) if are_double else sizeof(float)), done = 0, step, i
        cdef shm_result results[RESULTS_AT_ONCE]
        cdef shm_status status = SHM_OK
        cdef Memory workspace = self.borrow()
        cdef shm_classifier *classifier = <shm_classifier *>workspace.handle
        with nogil:
            while done < count and status == SHM_OK:
                step = min(count - done, <size_t>RESULTS_AT_ONCE)
                if are_double:
                    status = shm_classifier_rows_f64(classifier, <const double *>source, step, results, scores)
                else:
                    status = shm_classifier_rows(classifier, <const float *>source, step, results, scores)
                for i in range(step):
                    index[done + i] = results[i].index
                    if score != NULL:
                        score[done + i] = results[i].score
                        familiar[done + i] = results[i].familiar != 0
                done += step
                source += step * row_bytes
                if scores != NULL:
                    scores += step * self.score_count
        self.give_back(workspace)
        return check(status)

    def rows(self, rows):
        cdef size_t count = len(rows)
        index, score, familiar = empty(count, INDEX), empty(count, FLOAT32), empty(count, bool)
        scores = empty((count, self.score_count), FLOAT32)
        self.run_rows(
            <const char *>address(rows), rows.itemsize == sizeof(double), count, <Py_ssize_t *>address(index),
            <float *>address(score), <char *>address(familiar), <float *>address(scores),
        )
        return index, score, familiar, scores

    def labels(self, rows, classes, list one_label_arrays):
        if type(rows) is not ndarray:
            return None
        capsule = rows.__array_struct__
        cdef ArrayInterface *array = <ArrayInterface *>PyCapsule_GetPointer(capsule, NULL)
        if array.kind != c'f' or array.itemsize not in (4, 8) or array.flags & PLAIN != PLAIN:
            return None
        if array.dimensions != 2 or <size_t>array.shape[1] != self.features:
            return None
        cdef size_t count = array.shape[0]
        cdef Py_ssize_t only
        index = None if count == 1 else empty(count, INDEX)
        cdef Py_ssize_t *found = &only if count == 1 else <Py_ssize_t *>address(index)
        self.run_rows(<const char *>array.data, array.itemsize == 8, count, found, NULL, NULL, NULL)
        return one_label_arrays[only].copy() if count == 1 else classes.take(index)
