from pyshm._native.core cimport check, shm_status


cdef extern from "shm.h" nogil:
    enum: SHM_RESAMPLE_MAX_DECIMATION

    ctypedef struct shm_resampler:
        pass

    shm_status shm_resampler_size(double decimation, size_t *bytes)
    shm_status shm_resampler_init(double decimation, void *work, size_t work_bytes, shm_resampler **resampler)
    shm_status shm_resample(const shm_resampler *resampler, const float *samples, size_t count,
                            const double *positions, double step, float *out, size_t out_count)
    shm_status shm_dejitter(const float *samples, size_t channels, size_t count, const float *lateness,
                            const float *back, float *out)


MAX_DECIMATION = SHM_RESAMPLE_MAX_DECIMATION


cdef class Resampler:
    cdef bytearray work
    cdef shm_resampler *resampler

    def __cinit__(self, double decimation):
        cdef size_t size
        check(shm_resampler_size(decimation, &size))
        self.work = bytearray(size)
        check(shm_resampler_init(decimation, <char *>self.work, size, &self.resampler))

    def evenly(self, const float[::1] samples not None, double step, float[::1] out not None):
        self.run(samples, NULL, step, out)

    def at(self, const float[::1] samples not None, const double[::1] positions not None, float[::1] out not None):
        if positions.shape[0] != out.shape[0]:
            raise ValueError("out must hold one value for each position")
        self.run(samples, &positions[0], 0, out)

    cdef int run(self, const float[::1] samples, const double *positions, double step, float[::1] out) except -1:
        cdef const float *source = &samples[0]
        cdef float *target = &out[0]
        cdef shm_status status
        with nogil:
            status = shm_resample(self.resampler, source, samples.shape[0], positions, step, target, out.shape[0])
        return check(status)


def dejitter(const float[:, ::1] samples not None, const float[::1] lateness not None,
             const float[::1] back not None, float[:, ::1] out not None):
    cdef Py_ssize_t channels = samples.shape[0], count = samples.shape[1]
    if (lateness.shape[0], back.shape[0], out.shape[1], out.shape[0]) != (count, count, count, channels):
        raise ValueError("the arrays differ in length")
    cdef shm_status status
    with nogil:
        status = shm_dejitter(&samples[0, 0], channels, count, &lateness[0], &back[0], &out[0, 0])
    check(status)
