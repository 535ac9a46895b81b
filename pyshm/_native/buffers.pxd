# Typed memoryviews cost about 300 ns each, which is more than the smallest calls take in C.
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer


cdef inline void *address(object array) except? NULL:
    """The data of a contiguous array, which the caller has checked and keeps alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void *data = view.buf
    PyBuffer_Release(&view)
    return data
