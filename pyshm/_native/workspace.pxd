from pyshm._native.core cimport shm_model


cdef class Memory:
    cdef Memory next_idle
    cdef void *block
    cdef void *start
    cdef void *handle


cdef class Pool:
    cdef readonly size_t workspace_bytes
    cdef Memory idle
    cdef void *initialise(self, void *work) except NULL
    cdef Memory borrow(self)
    cdef int give_back(self, Memory workspace) except -1


cdef class ModelPool(Pool):
    cdef shm_model model
    cdef Memory model_bytes
