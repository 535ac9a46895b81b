from pyshm._native.core cimport SHM_BAD_MODEL, check, shm_model, shm_model_open, shm_simd_path


def check_container(bytes data not None):
    cdef shm_model model
    check(shm_model_open(&model, <const char *>data, len(data)))
    if model.size != <size_t>len(data):
        check(SHM_BAD_MODEL)


def simd_path():
    return shm_simd_path().decode()
