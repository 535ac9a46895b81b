#include "shm_vmd.h"

#define SHM_KERNELS "shm_vmd_sweep_kernels.h"
#define SHM_REAL_BYTES 4
#define SHM_WIDEST_TOO
#include "simd/shm_simd_each.h"
#define SHM_KERNELS "shm_vmd_sweep_kernels.h"
#define SHM_REAL_BYTES 8
#define SHM_WIDEST_TOO
#include "simd/shm_simd_each.h"

shm_status shm_vmd_iterate(shm_vmd *vmd, size_t limit, shm_vmd_progress *progress)
{
    if (!vmd || !vmd->samples || !progress)
        return SHM_BAD_ARGUMENT;
    if (vmd->config.precision == SHM_FLOAT32)
        SHM_DISPATCH_WIDEST(iterate_f32)(vmd, limit);
    else
        SHM_DISPATCH_WIDEST(iterate_f64)(vmd, limit);
    *progress = vmd->progress;
    return SHM_OK;
}
