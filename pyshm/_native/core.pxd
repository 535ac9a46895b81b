cdef extern from "shm.h" nogil:
    ctypedef enum shm_status:
        SHM_OK
        SHM_BAD_ARGUMENT
        SHM_SMALL_WORKSPACE
        SHM_BAD_MODEL
        SHM_NEWER_MODEL
        SHM_TOO_SHORT
        SHM_TOO_LONG
        SHM_NOT_FINITE
        SHM_DEAD
        SHM_CLIPPED
        SHM_EMPTY_FILTER

    ctypedef struct shm_model:
        const void *bytes
        size_t size

    const char *shm_status_text(shm_status status)
    const char *shm_simd_path()
    shm_status shm_model_open(shm_model *model, const void *bytes, size_t size)


cdef inline int check(shm_status status) except -1:
    """Raise the exception that fits a failed call."""
    if status == SHM_OK:
        return 0
    from pyshm.errors import ModelError, RecordError

    text = shm_status_text(status).decode()
    if status in (SHM_BAD_MODEL, SHM_NEWER_MODEL):
        raise ModelError(text)
    if status in (SHM_TOO_SHORT, SHM_TOO_LONG, SHM_NOT_FINITE, SHM_DEAD, SHM_CLIPPED):
        raise RecordError(text)
    raise ValueError(text)
