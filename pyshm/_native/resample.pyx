from pyshm._native.core cimport check, shm_status


cdef extern from "shm_resample_api.h" nogil:
    enum: SHM_RESAMPLE_MAX_DECIMATION

    ctypedef struct shm_resampler:
        pass

    shm_status shm_resampler_size(double decimation, size_t *bytes)
    shm_status shm_resampler_init(shm_resampler **resampler, double decimation, void *work, size_t bytes)
    shm_status shm_resample(const shm_resampler *resampler, const float *samples, size_t count,
                            const double *positions, double step, float *out, size_t out_count)


MAX_DECIMATION = SHM_RESAMPLE_MAX_DECIMATION


cdef class Resampler:
    cdef bytearray work
    cdef shm_resampler *resampler

    def __cinit__(self, double decimation):
        cdef size_t size
        check(shm_resampler_size(decimation, &size))
        self.work = bytearray(size)
        check(shm_resampler_init(&self.resampler, decimation, <char *>self.work, size))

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
