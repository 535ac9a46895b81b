#include "shm_dense.h"

#define SHM_KERNELS "shm_dense_kernels.h"
#define SHM_REAL_BYTES 4
#define SHM_WIDEST_TOO
#include "simd/shm_simd_each.h"

void shm_dense(shm_pairing pairing, const shm_matrix *matrix, const float *x, size_t count, float *out,
               size_t out_stride)
{
    SHM_DISPATCH_WIDEST(dense_f32)(pairing, matrix, x, count, out, out_stride);
}
