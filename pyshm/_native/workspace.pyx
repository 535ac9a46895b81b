"""Initialised workspaces, kept for reuse and lent to one thread at a time."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.string cimport memcpy

from pyshm._native.core cimport check, shm_model_open

cdef enum:
    CACHE_LINE = 64
    LARGEST_KEPT = 1 << 24


cdef class Memory:
    def __cinit__(self, size_t size):
        self.block = PyMem_RawMalloc(size + CACHE_LINE)
        if self.block == NULL:
            raise MemoryError(f"no room for a workspace of {size} bytes")
        self.start = <char *>self.block + (CACHE_LINE - <size_t>self.block % CACHE_LINE)

    def __dealloc__(self):
        PyMem_RawFree(self.block)


cdef class Pool:
    cdef void *initialise(self, void *work) except NULL:
        raise NotImplementedError

    cdef Memory borrow(self):
        cdef Memory workspace = self.idle
        if workspace is not None:
            self.idle, workspace.next_idle = workspace.next_idle, None
            return workspace
        workspace = Memory(self.workspace_bytes)
        workspace.handle = self.initialise(workspace.start)
        return workspace

    cdef int give_back(self, Memory workspace) except -1:
        if self.workspace_bytes <= LARGEST_KEPT:
            workspace.next_idle, self.idle = self.idle, workspace
        return 0


cdef class ModelPool(Pool):
    def __cinit__(self, bytes data not None):
        self.model_bytes = Memory(len(data))  # a copy, so that vectors of weights never straddle cache lines
        memcpy(self.model_bytes.start, <const char *>data, len(data))
        check(shm_model_open(&self.model, self.model_bytes.start, len(data)))
