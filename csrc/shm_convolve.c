#include "shm_convolve.h"

#define SHM_KERNELS "shm_convolve_kernels.h"
#define SHM_REAL_BYTES 4
#define SHM_WIDEST_TOO
#include "simd/shm_simd_each.h"

void shm_convolve(const float *weights, size_t taps, const float *x, size_t n, float *out)
{
    /* The widest path takes two chunks at a time. */
    const size_t paired = (n + SHM_CHUNK - 1) / (2 * SHM_CHUNK) * (2 * SHM_CHUNK);
    SHM_DISPATCH_WIDEST(convolve_either_f32)(weights, taps, x, paired, out);
    if (paired < n)
        SHM_DISPATCH(convolve_either_f32)(weights, taps, x + paired, n - paired, out + paired);
}

void shm_filter_at(const float *rows, size_t taps, const float *x, const uint32_t *centres,
                   const uint32_t *starts, const float *blends, float *out)
{
    if (taps % 16)
        SHM_DISPATCH(filter_at_f32)(rows, taps, x, centres, starts, blends, out);
    else
        SHM_DISPATCH_WIDEST(filter_at_f32)(rows, taps, x, centres, starts, blends, out);
}
