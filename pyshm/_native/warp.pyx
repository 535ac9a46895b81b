from libc.stdint cimport int32_t

import numpy as np

from pyshm._native.core cimport check, shm_status


cdef extern from "shm.h" nogil:
    shm_status shm_spline_at(const float *knots, size_t count, const float *positions, float *out, size_t out_count)
    shm_status shm_warp_path(const float *signal, const float *pattern, size_t segments, size_t segment,
                             size_t lags, float penalty, float *work, int32_t *path)


def spline_at(knots, positions):
    return splines_at(knots[:, None], positions)[:, 0]


def splines_at(const float[:, :, :] knots not None, const float[:, ::1] positions not None):
    if knots.shape[0] != positions.shape[0] or knots.strides[2] != sizeof(float):
        raise ValueError("each group of knots needs a row of positions, and each row must be contiguous")
    cdef float[:, :, ::1] out = np.empty((knots.shape[0], knots.shape[1], positions.shape[1]), np.float32)
    cdef Py_ssize_t row, member
    for row in range(knots.shape[0]):
        for member in range(knots.shape[1]):
            check(shm_spline_at(&knots[row, member, 0], knots.shape[2], &positions[row, 0], &out[row, member, 0],
                                out.shape[2]))
    return np.asarray(out)


def interpolate(const float[:, ::1] values not None, const float[:, :] positions not None):
    if values.shape[0] != positions.shape[0] or values.shape[1] < 2:
        raise ValueError("each row of two or more values needs a row of positions")
    cdef float[:, ::1] out = np.empty((positions.shape[0], positions.shape[1]), np.float32)
    cdef Py_ssize_t row, column, left, last = values.shape[1] - 1
    cdef float at
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            at = min(positions[row, column], <float>last) if positions[row, column] > 0 else 0
            left = min(<Py_ssize_t>at, last - 1)
            out[row, column] = values[row, left] + (at - left) * (values[row, left + 1] - values[row, left])
    return np.asarray(out)


def warp_paths(const float[:, ::1] signals not None, const float[:, ::1] patterns not None, size_t segment,
               float penalty):
    if signals.shape[0] != patterns.shape[0] or not 0 < segment <= <size_t>patterns.shape[1] <= <size_t>signals.shape[1]:
        raise ValueError("each signal needs a pattern, no longer than itself and no shorter than a segment")
    cdef size_t segments = patterns.shape[1] // segment, lags = signals.shape[1] - patterns.shape[1] + 1
    cdef float[::1] work = np.empty((segments + 1) * lags, np.float32)
    cdef int32_t[:, ::1] paths = np.empty((signals.shape[0], segments), np.int32)
    cdef Py_ssize_t row
    for row in range(signals.shape[0]):
        check(shm_warp_path(&signals[row, 0], &patterns[row, 0], segments, segment, lags, penalty, &work[0],
                            &paths[row, 0]))
    return np.asarray(paths)
