/* Band-limited resampling by any ratio. */
#ifndef SHM_RESAMPLE_API_H
#define SHM_RESAMPLE_API_H

#include "shm.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SHM_RESAMPLE_MAX_DECIMATION 4096

/* A low-pass filter, flat to 0.45 of the lower of the two rates and 90 dB down from 0.55 of it. It is
   read-only after shm_resampler_init, so threads may share one. */
typedef struct shm_resampler shm_resampler;

/* `decimation` is the input rate over the output rate: above 0, at most SHM_RESAMPLE_MAX_DECIMATION. The
   workspace is under 120 kB up to a decimation of 32, and grows in proportion beyond 256. */
shm_status shm_resampler_size(double decimation, size_t *bytes);
shm_status shm_resampler_init(shm_resampler **resampler, double decimation, void *work, size_t bytes);

/* Writes the value of one channel at each position, counted in input samples from 0 to count - 1. Where
   `positions` is NULL they are 0, step, 2 step and so on. The signal is mirrored at its ends, which blurs the
   32 samples (at the lower rate) next to each. A constant comes out exactly constant. */
shm_status shm_resample(const shm_resampler *resampler, const float *samples, size_t count,
                        const double *positions, double step, float *out, size_t out_count);

/* Undoes jitter. Sample i of each channel was taken at i + lateness[i], counted in steps, and those times
   rise. Writes the signal back[i] steps before each sample, from the polynomial through it and two neighbours
   on each side; keep that within half a step. The first and last two samples follow the slope beside them. */
shm_status shm_dejitter(const float *samples, size_t channels, size_t count, const float *lateness,
                        const float *back, float *out);

#ifdef __cplusplus
}
#endif

#endif
