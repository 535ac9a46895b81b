/* Compiles the file named by SHM_KERNELS once for each instruction set:

       #define SHM_KERNELS "shm_sum_kernels.h"      defines static real K(sum)(const real *x, size_t n)
       #define SHM_REAL_BYTES 4                     4 for float, 8 for double
       #include "shm_simd_each.h"
       ...
       total = SHM_DISPATCH(sum_f32)(x, n);

   With SHM_WIDEST_TOO, there is also an instance of 64 bytes for SHM_DISPATCH_WIDEST. Its lanes may be more
   than SHM_MAX_LANES. The macros are undefined again at the end. Include system headers before this file, not
   in a kernel. */
#include "shm_simd.h"

#if SHM_REAL_BYTES == 4
#define SHM_TYPE f32
#else
#define SHM_TYPE f64
#endif

#if defined __GNUC__ && !defined __clang__
#pragma GCC push_options
/* -std=c99 turns fused multiply-add off. */
#pragma GCC optimize("fp-contract=fast")
#if (SHM_BASE_VECTOR_BYTES || SHM_WIDE_VECTOR_BYTES) && defined __arm__ && SHM_REAL_BYTES == 4
/* ARMv7 NEON flushes denormals, so GCC uses it only when told that this is acceptable. NaN stays honoured. */
#pragma GCC optimize("unsafe-math-optimizations", "no-associative-math")
#endif
#endif

#define SHM_PATH base
#if SHM_BASE_VECTOR_BYTES == 0 || (defined __arm__ && SHM_REAL_BYTES == 8)
#define LANES 1
#elif SHM_REAL_BYTES == 4
#define LANES 4
#else
#define LANES 2
#endif
#include "shm_simd_ops.h"
#include SHM_KERNELS
#undef LANES
#undef SHM_PATH

#if SHM_WIDE_VECTOR_BYTES
#ifdef __arm__
#pragma GCC target("fpu=neon")
#elif defined __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif
#define SHM_PATH wide
#if defined __arm__ && SHM_REAL_BYTES == 8
#define LANES 1
#elif SHM_WIDE_VECTOR_BYTES / SHM_REAL_BYTES == 8
#define LANES 8
#else
#define LANES 4
#endif
#include "shm_simd_ops.h"
#include SHM_KERNELS
#undef LANES
#undef SHM_PATH
#ifdef __clang__
#pragma clang attribute pop
#endif
#endif

#if SHM_HAS_WIDEST && defined SHM_WIDEST_TOO
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512dq")
#endif
#define SHM_PATH widest
#define LANES (64 / SHM_REAL_BYTES)
#include "shm_simd_ops.h"
#include SHM_KERNELS
#undef LANES
#undef SHM_PATH
#ifdef __clang__
#pragma clang attribute pop
#endif
#endif

#if defined __GNUC__ && !defined __clang__
#pragma GCC pop_options
#endif

#undef SHM_TYPE
#undef SHM_REAL_BYTES
#undef SHM_KERNELS
#undef SHM_WIDEST_TOO
