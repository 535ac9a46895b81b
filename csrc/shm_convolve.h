/* The resampler's inner loops. */
#ifndef SHM_CONVOLVE_H
#define SHM_CONVOLVE_H

#include "simd/shm_simd.h"

#define SHM_SHARP_TAPS 64
#define SHM_GRID_TAPS 16
#define SHM_CHUNK (8 * SHM_MAX_LANES) /* values at a time */

/* With either number of taps, centred half a sample before each of x[0] to x[n - 1], in whole chunks. `out`
   may lie behind what is read. */
void shm_convolve(const float *weights, size_t taps, const float *x, size_t n, float *out);

/* A chunk of outputs, each centred on a sample of `x` whose window lies wholly inside it. Each has the
   weights at its start in `rows`, which are blended with the next row's unless `blends` is NULL. */
void shm_filter_at(const float *rows, size_t taps, const float *x, const uint32_t *centres,
                   const uint32_t *starts, const float *blends, float *out);

#endif
