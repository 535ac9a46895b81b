#include "shm_vmd.h"

#include <float.h>

#define SHM_KERNELS "shm_vmd_kernels.h"
#define SHM_REAL_BYTES 4
#include "simd/shm_simd_each.h"
#define SHM_KERNELS "shm_vmd_kernels.h"
#define SHM_REAL_BYTES 8
#include "simd/shm_simd_each.h"

int shm_vmd_is_valid(const shm_vmd_config *config)
{
    return config && shm_dft_supports(config->precision, config->samples) && config->channels >= 1 &&
           config->modes >= 1 && config->modes <= SHM_VMD_MAX_MODES &&
           config->channels <= SHM_ARENA_FULL / (config->modes + 2) && config->fs > 0 &&
           config->fs <= DBL_MAX && config->alpha >= SHM_VMD_MIN_ALPHA &&
           config->alpha <= SHM_VMD_MAX_ALPHA && config->tau >= 0 && config->tau < SHM_VMD_TAU_LIMIT &&
           config->tolerance >= 0 && config->absolute_tolerance >= 0;
}

void shm_vmd_layout(shm_vmd *vmd, shm_arena *arena, const shm_vmd_config *config, int lose_tables)
{
    const size_t real_bytes = config->precision, vector_pair = 2 * SHM_LINE_BYTES / real_bytes;
    memset(vmd, 0, sizeof *vmd);
    vmd->config = *config;
    int exponent;
    const double half_width = frexp(2 * (double)config->samples / sqrt(config->alpha), &exponent);
    vmd->bin_width = ldexp(1, -exponent);
    vmd->knee = half_width * half_width;

    vmd->stride = (config->samples / vector_pair + 1) * vector_pair;
    const size_t row_bytes = vmd->stride * real_bytes;
    vmd->remainders = shm_arena_take(arena, config->channels, row_bytes);
    vmd->multipliers = config->tau > 0 ? shm_arena_take(arena, config->channels, row_bytes) : NULL;
    vmd->centres = shm_arena_take(arena, config->modes, real_bytes);
    vmd->sums = shm_arena_take(arena, config->modes, 3 * real_bytes);
    vmd->order = shm_arena_take(arena, config->modes, sizeof *vmd->order);

    shm_arena transform = *arena;
    shm_dct_layout(&vmd->dct, &transform, config->precision, config->samples);
    if (!lose_tables)
        *arena = transform;
    shm_dft_layout_scratch(&vmd->dct.dft, &transform);
    vmd->modes = shm_arena_take_lines(arena, config->modes * config->channels, row_bytes);
    shm_arena_merge(arena, &transform);
}

static shm_vmd *lay_out_public(shm_arena *arena, const shm_vmd_config *config)
{
    shm_vmd measured, *vmd = SHM_ARENA_STRUCT(arena, shm_vmd, 576);
    shm_vmd_layout(vmd ? vmd : &measured, arena, config, 0);
    return vmd;
}

shm_status shm_vmd_size(const shm_vmd_config *config, size_t *bytes)
{
    if (!shm_vmd_is_valid(config))
        return SHM_BAD_ARGUMENT;
    shm_arena arena = shm_arena_on(NULL);
    lay_out_public(&arena, config);
    return shm_arena_size(&arena, bytes);
}

shm_status shm_vmd_init(const shm_vmd_config *config, void *work, size_t work_bytes, shm_vmd **vmd)
{
    size_t needed = 0;
    SHM_TRY(shm_vmd_size(config, &needed));
    SHM_TRY(shm_arena_check(needed, work, work_bytes, vmd));
    shm_arena arena = shm_arena_on(work);
    *vmd = lay_out_public(&arena, config);
    shm_dct_prepare(&(*vmd)->dct);
    return SHM_OK;
}

shm_status shm_vmd_start(shm_vmd *vmd, const void *samples, const double *centres)
{
    if (!vmd || !samples)
        return SHM_BAD_ARGUMENT;
    vmd->samples = NULL;
    for (size_t mode = 0; centres && mode < vmd->config.modes; mode++)
        if (!(centres[mode] >= 0 && centres[mode] <= vmd->config.fs / 2))
            return SHM_BAD_ARGUMENT;
    vmd->progress.iterations = 0;
    vmd->progress.converged = 0;
    return SHM_DISPATCH_REAL(vmd->config.precision, start)(vmd, samples, centres);
}

void shm_vmd_rank(const shm_vmd *vmd, double *centres)
{
    SHM_DISPATCH_REAL(vmd->config.precision, rank)(vmd, centres);
}

shm_status shm_vmd_finish(shm_vmd *vmd, void *modes, void *residual, double *centres)
{
    if (!vmd || !vmd->samples || !modes || !residual || !centres)
        return SHM_BAD_ARGUMENT;
    const void *const samples = vmd->samples;
    vmd->samples = NULL;
    shm_vmd_rank(vmd, centres);
    return SHM_DISPATCH_REAL(vmd->config.precision, finish)(vmd, samples, modes, residual);
}
