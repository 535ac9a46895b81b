/* Which instruction sets this build holds, and the choice among them at run time.
   Kernels are written once against shm_simd_ops.h and instantiated by shm_simd_each.h. */
#ifndef SHM_SIMD_H
#define SHM_SIMD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __FAST_MATH__
#error "Build without -ffast-math: it removes the checks that refuse NaN and infinity."
#endif

/* 0 forces the scalar path, 16 stops at SSE2 or NEON, and 32 at AVX2. */
#ifndef SHM_MAX_VECTOR_BYTES
#define SHM_MAX_VECTOR_BYTES 64
#endif

#if defined __GNUC__ && SHM_MAX_VECTOR_BYTES >= 16 && (defined __SSE2__ || defined __ARM_NEON)
#define SHM_BASE_VECTOR_BYTES 16
#ifdef __SSE2__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif
#else
#define SHM_BASE_VECTOR_BYTES 0
#endif

/* A wider path than the compiler's flags promise, for the processors that have it.
   GCC for Windows does not align the stack for 32-byte vectors. */
#if SHM_BASE_VECTOR_BYTES && SHM_MAX_VECTOR_BYTES >= 32 && defined __x86_64__ && !defined _WIN32
#define SHM_WIDE_VECTOR_BYTES 32
#define SHM_USE_WIDE (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#elif !SHM_BASE_VECTOR_BYTES && SHM_MAX_VECTOR_BYTES >= 16 && defined __ARM_PCS_VFP && defined __linux__ &&  \
    !defined __ARM_FEATURE_FMA && !defined __clang__ && __GNUC__ >= 8
#include <sys/auxv.h>
#define SHM_WIDE_VECTOR_BYTES 16
#define SHM_HWCAP_NEON (1ul << 12)
#define SHM_USE_WIDE (getauxval(AT_HWCAP) & SHM_HWCAP_NEON)
#else
#define SHM_WIDE_VECTOR_BYTES 0
#endif

#if SHM_WIDE_VECTOR_BYTES
#define SHM_DISPATCH(kernel) (SHM_USE_WIDE ? kernel##_wide : kernel##_base)
#else
#define SHM_USE_WIDE 0
#define SHM_DISPATCH(kernel) kernel##_base
#endif

/* AVX-512, for the kernels that gain by it. The first processors that had it slow their clocks to run it, and
   are known by their lack of VBMI. */
#if SHM_WIDE_VECTOR_BYTES == 32 && SHM_MAX_VECTOR_BYTES >= 64
#define SHM_HAS_WIDEST 1
#define SHM_USE_WIDEST (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi"))
#define SHM_DISPATCH_WIDEST(kernel) (SHM_USE_WIDEST ? kernel##_widest : SHM_DISPATCH(kernel))
#else
#define SHM_HAS_WIDEST 0
#define SHM_USE_WIDEST 0
#define SHM_DISPATCH_WIDEST SHM_DISPATCH
#endif

/* Buffers are padded for the wide path, so that workspace sizes are the same on every target. */
#define SHM_MAX_LANES 8

/* A whole number of its vectors. */
static inline size_t shm_padded(size_t width)
{
    return (width + SHM_MAX_LANES - 1) & ~(size_t)(SHM_MAX_LANES - 1);
}

#ifdef __GNUC__
#define SHM_INLINE static inline __attribute__((always_inline, unused))
#define SHM_UNROLL _Pragma("GCC unroll 16")
#else
#define SHM_INLINE static inline
#define SHM_UNROLL
#endif

/* Takes an integer address, since it may lie past an array: a prefetch never faults. */
#if SHM_BASE_VECTOR_BYTES
#define SHM_PREFETCH(address) __builtin_prefetch((const void *)(uintptr_t)(address))
#else
#define SHM_PREFETCH(address) ((void)(address))
#endif

#define SHM_PI 3.14159265358979323846

#define SHM_PASTE_(name, type, path) name##_##type##_##path
#define SHM_PASTE(name, type, path) SHM_PASTE_(name, type, path)

/* Inside a kernel file, the name of this instance: K(sum) is sum_f32_wide, sum_f64_base and so on. */
#define K(name) SHM_PASTE(name, SHM_TYPE, SHM_PATH)

#endif
