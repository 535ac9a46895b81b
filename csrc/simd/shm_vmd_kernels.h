#include "shm_scale_kernels.h"

#include "shm_vmd_peak_kernels.h"

SHM_INLINE double K(hertz_per_unit)(const shm_vmd *vmd)
{
    return vmd->config.fs / (2 * (double)vmd->config.samples * vmd->bin_width);
}

static shm_status K(start)(shm_vmd *vmd, const void *samples, const double *centres)
{
    const size_t n = vmd->config.samples, channels = vmd->config.channels, stride = vmd->stride;
    vmd->scale = K(working_scale)(samples, channels * n);
    if (vmd->scale == 0)
        return SHM_NOT_FINITE;
    vmd->samples = samples;
    const double error = 8 * (SHM_REAL_BYTES == 4 ? (double)FLT_EPSILON : DBL_EPSILON);
    vmd->noise = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        real *spectrum = (real *)vmd->remainders + channel * stride;
        shm_dct_forward(&vmd->dct, (const real *)samples + channel * n, vmd->scale, spectrum);
        memset(spectrum + n, 0, (stride - n) * sizeof(real));
        vmd->noise += K(sum_of_squares)(spectrum, n) * error * error;
    }
    if (vmd->multipliers)
        memset(vmd->multipliers, 0, channels * stride * sizeof(real));

    if (centres)
        for (size_t mode = 0; mode < vmd->config.modes; mode++)
            ((real *)vmd->centres)[mode] = (real)(centres[mode] / K(hertz_per_unit)(vmd));
    else
        K(start_on_peaks)(vmd);
    return SHM_OK;
}

/* Returns 0 if a mode overflowed on its way back to the samples' scale. */
static int K(subtract_modes)(const real *x, const real *modes, size_t mode_count, size_t count,
                             real *residual)
{
    ivec margins = v_bits(v_splat(0));
    size_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        vec low = v_load(x + i), high = v_load(x + i + LANES);
        for (size_t mode = 0; mode < mode_count; mode++) {
            low -= v_load(modes + mode * count + i);
            high -= v_load(modes + mode * count + i + LANES);
        }
        v_store(residual + i, low);
        v_store(residual + i + LANES, high);
        margins |= K(finite_margin)(low) | K(finite_margin)(high);
    }
    for (; i < count; i++) {
        residual[i] = x[i];
        for (size_t mode = 0; mode < mode_count; mode++)
            residual[i] -= modes[mode * count + i];
        margins |= K(finite_margin)(v_splat(residual[i]));
    }
    return !v_any(margins < 0);
}

static void K(rank)(const shm_vmd *vmd, double *centres)
{
    K(sort_modes)(vmd, vmd->config.modes);
    for (size_t rank = 0; rank < vmd->config.modes; rank++)
        centres[rank] = fmax(((const real *)vmd->centres)[vmd->order[rank]] * K(hertz_per_unit)(vmd), 0);
}

static shm_status K(finish)(shm_vmd *vmd, const void *samples, void *modes, void *residual)
{
    const size_t n = vmd->config.samples, channels = vmd->config.channels, count = vmd->config.modes;
    if (vmd->progress.iterations == 0)
        memset(vmd->modes, 0, count * channels * vmd->stride * sizeof(real));

    /* The spectra move to the output, out of the transform's way. */
    for (size_t rank = 0; rank < count; rank++)
        for (size_t channel = 0; channel < channels; channel++)
            memcpy((real *)modes + (rank * channels + channel) * n,
                   (const real *)vmd->modes + (vmd->order[rank] * channels + channel) * vmd->stride,
                   n * sizeof(real));

    /* Pairs stay within a channel, so that a strong channel's rounding error never reaches a weak one. */
    for (size_t channel = 0; channel < channels; channel++)
        for (size_t rank = 0; rank < count; rank += 2) {
            real *const first = (real *)modes + (rank * channels + channel) * n;
            real *const second = rank + 1 < count ? first + channels * n : first;
            shm_dct_inverse_pair(&vmd->dct, (const void *[]){first, second}, vmd->scale,
                                 (void *[]){first, second});
        }
    return K(subtract_modes)(samples, modes, count, channels * n, residual) ? SHM_OK : SHM_NOT_FINITE;
}
