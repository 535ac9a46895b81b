/* The vocabulary of a kernel, defined afresh for each instance by shm_simd_each.h.

   `vec` holds LANES values of type `real`, and `ivec` as many integers of the same width. C's operators work
   on both, also against a scalar. Combine comparisons with & and |, and pass them to v_select or v_any: their
   true value differs between one lane and many. */
#ifndef SHM_SIMD_OPS_NAMES
#define SHM_SIMD_OPS_NAMES
#define real K(real)
#define integer K(integer)
#define vec K(vec)
#define ivec K(ivec)
#define v_load K(v_load)
#define v_store K(v_store)
#define v_load_first K(v_load_first)
#define v_store_first K(v_store_first)
#define v_load_padded K(v_load_padded)
#define v_store_padded K(v_store_padded)
#define v_splat K(v_splat)
#define v_iota K(v_iota)
#define v_bits K(v_bits)
#define v_from_bits K(v_from_bits)
#define v_select K(v_select)
#define v_any K(v_any)
#define v_min K(v_min)
#define v_max K(v_max)
#define v_abs K(v_abs)
#define v_sqrt K(v_sqrt)
#define v_sum K(v_sum)
#define v_reverse K(v_reverse)
#define v_even K(v_even)
#define v_odd K(v_odd)
#define v_zip_low K(v_zip_low)
#define v_zip_high K(v_zip_high)
#define v_transpose K(v_transpose)
#define v_sums K(v_sums)

/* Picks lanes by index from a followed by b. Only where LANES > 1. */
#ifdef __clang__
#define V_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define V_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif
#endif

#undef V_X86
#if SHM_REAL_BYTES == 4
typedef float real;
typedef int32_t integer;
#if defined __SSE2__ && LANES == 8
#define V_X86(operation) _mm256_##operation##_ps
#elif defined __SSE2__ && LANES == 4
#define V_X86(operation) _mm_##operation##_ps
#endif
#else
typedef double real;
typedef int64_t integer;
#if defined __SSE2__ && LANES == 4
#define V_X86(operation) _mm256_##operation##_pd
#elif defined __SSE2__ && LANES == 2
#define V_X86(operation) _mm_##operation##_pd
#endif
#endif

#undef V_LANE
#if LANES == 1
typedef real vec;
typedef integer ivec;
#define V_LANE(v, lane) ((&(v))[lane])
#else
typedef real vec __attribute__((vector_size(LANES * SHM_REAL_BYTES)));
typedef integer ivec __attribute__((vector_size(LANES * SHM_REAL_BYTES)));
typedef real K(loose_vec) __attribute__((vector_size(LANES * SHM_REAL_BYTES), aligned(4), may_alias));
#define V_LANE(v, lane) ((v)[lane])
#endif

#if LANES == 1
SHM_INLINE vec v_load(const real *from) { return *from; }
SHM_INLINE void v_store(real *to, vec v) { *to = v; }
SHM_INLINE vec v_splat(real value) { return value; }
SHM_INLINE ivec v_bits(vec v)
{
    ivec bits;
    memcpy(&bits, &v, sizeof bits);
    return bits;
}
SHM_INLINE vec v_from_bits(ivec bits)
{
    vec v;
    memcpy(&v, &bits, sizeof v);
    return v;
}
SHM_INLINE vec v_select(ivec condition, vec yes, vec no) { return condition ? yes : no; }
#else
/* Loads and stores need no alignment. */
SHM_INLINE vec v_load(const real *from) { return *(const K(loose_vec) *)from; }
SHM_INLINE void v_store(real *to, vec v) { *(K(loose_vec) *)to = v; }
#if LANES == 16
SHM_INLINE vec v_splat(real x) { return (vec){x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x}; }
#elif LANES == 8
SHM_INLINE vec v_splat(real x) { return (vec){x, x, x, x, x, x, x, x}; }
#elif LANES == 4
SHM_INLINE vec v_splat(real x) { return (vec){x, x, x, x}; }
#else
SHM_INLINE vec v_splat(real x) { return (vec){x, x}; }
#endif
SHM_INLINE ivec v_bits(vec v) { return (ivec)v; }
SHM_INLINE vec v_from_bits(ivec bits) { return (vec)bits; }
SHM_INLINE vec v_select(ivec condition, vec yes, vec no)
{
#if defined V_X86 && LANES * SHM_REAL_BYTES == 32
    return V_X86(blendv)(no, yes, (vec)condition);
#else
    return (vec)((condition & (ivec)yes) | (~condition & (ivec)no));
#endif
}
#endif

/* The first `count` lanes, at most LANES, for the end of an array. The others load as zero. */
SHM_INLINE vec v_load_first(const real *from, size_t count)
{
    vec v = v_splat(0);
    for (size_t lane = 0; lane < LANES && lane < count; lane++)
        V_LANE(v, lane) = from[lane];
    return v;
}

SHM_INLINE void v_store_first(real *to, vec v, size_t count)
{
    for (size_t lane = 0; lane < LANES && lane < count; lane++)
        to[lane] = V_LANE(v, lane);
}

/* For an array that is padded by shm_padded, with `left` values to go. They may fill only half a vector. */
#if LANES == 16
SHM_INLINE vec v_load_padded(const real *from, size_t left)
{
    return left < LANES ? (vec)_mm512_maskz_loadu_ps(0xFF, from) : v_load(from);
}
SHM_INLINE void v_store_padded(real *to, vec v, size_t left)
{
    _mm512_mask_storeu_ps(to, left < LANES ? 0xFF : 0xFFFF, v);
}
#else
SHM_INLINE vec v_load_padded(const real *from, size_t left) { return (void)left, v_load(from); }
SHM_INLINE void v_store_padded(real *to, vec v, size_t left) { (void)left, v_store(to, v); }
#endif

SHM_INLINE vec v_iota(void)
{
    static const real counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return v_load(counting);
}

SHM_INLINE int v_any(ivec condition)
{
#ifdef V_X86
    return V_X86(movemask)((vec)condition) != 0;
#else
    integer any = 0;
    SHM_UNROLL
    for (int lane = 0; lane < LANES; lane++)
        any |= V_LANE(condition, lane);
    return any != 0;
#endif
}

/* Both give b where either argument is NaN. */
#ifdef V_X86
SHM_INLINE vec v_min(vec a, vec b) { return V_X86(min)(a, b); }
SHM_INLINE vec v_max(vec a, vec b) { return V_X86(max)(a, b); }
#else
SHM_INLINE vec v_min(vec a, vec b) { return v_select(a < b, a, b); }
SHM_INLINE vec v_max(vec a, vec b) { return v_select(a > b, a, b); }
#endif

SHM_INLINE vec v_abs(vec v)
{
    return v_from_bits(v_bits(v) & (integer)(UINT64_MAX >> (65 - 8 * SHM_REAL_BYTES)));
}

SHM_INLINE vec v_sqrt(vec v)
{
#ifdef V_X86
    return V_X86(sqrt)(v);
#elif defined __aarch64__ && LANES == 4
    return vsqrtq_f32(v);
#elif defined __aarch64__ && LANES == 2
    return vsqrtq_f64(v);
#else
    for (int lane = 0; lane < LANES; lane++)
        V_LANE(v, lane) =
            SHM_REAL_BYTES == 4 ? (real)sqrtf((float)V_LANE(v, lane)) : (real)sqrt(V_LANE(v, lane));
    return v;
#endif
}

/* v_even and v_odd undo the interleaving that v_zip_low and v_zip_high make of a and b.
   v_transpose exchanges the rows and lanes of LANES vectors, in place. */
#if LANES == 1
SHM_INLINE real v_sum(vec v) { return v; }
SHM_INLINE vec v_reverse(vec v) { return v; }
SHM_INLINE vec v_even(vec a, vec b) { return (void)b, a; }
SHM_INLINE vec v_odd(vec a, vec b) { return (void)a, b; }
SHM_INLINE vec v_zip_low(vec a, vec b) { return (void)b, a; }
SHM_INLINE vec v_zip_high(vec a, vec b) { return (void)a, b; }
SHM_INLINE void v_transpose(vec *rows) { (void)rows; }
#elif LANES == 2
SHM_INLINE real v_sum(vec v) { return v[0] + v[1]; }
SHM_INLINE vec v_reverse(vec v) { return V_SHUFFLE(v, v, 1, 0); }
SHM_INLINE vec v_even(vec a, vec b) { return V_SHUFFLE(a, b, 0, 2); }
SHM_INLINE vec v_odd(vec a, vec b) { return V_SHUFFLE(a, b, 1, 3); }
SHM_INLINE vec v_zip_low(vec a, vec b) { return v_even(a, b); }
SHM_INLINE vec v_zip_high(vec a, vec b) { return v_odd(a, b); }
SHM_INLINE void v_transpose(vec *rows)
{
    const vec first = v_even(rows[0], rows[1]);
    rows[1] = v_odd(rows[0], rows[1]);
    rows[0] = first;
}
#elif LANES == 4
SHM_INLINE real v_sum(vec v)
{
    v += V_SHUFFLE(v, v, 2, 3, 0, 1);
    return v[0] + v[1];
}
SHM_INLINE vec v_reverse(vec v) { return V_SHUFFLE(v, v, 3, 2, 1, 0); }
SHM_INLINE vec v_even(vec a, vec b) { return V_SHUFFLE(a, b, 0, 2, 4, 6); }
SHM_INLINE vec v_odd(vec a, vec b) { return V_SHUFFLE(a, b, 1, 3, 5, 7); }
SHM_INLINE vec v_zip_low(vec a, vec b) { return V_SHUFFLE(a, b, 0, 4, 1, 5); }
SHM_INLINE vec v_zip_high(vec a, vec b) { return V_SHUFFLE(a, b, 2, 6, 3, 7); }
SHM_INLINE void v_transpose(vec *rows)
{
#if SHM_REAL_BYTES == 8 /* on AVX2 a zip crosses the halves, which is slow */
    const vec a = V_SHUFFLE(rows[0], rows[1], 0, 4, 2, 6), b = V_SHUFFLE(rows[0], rows[1], 1, 5, 3, 7);
    const vec c = V_SHUFFLE(rows[2], rows[3], 0, 4, 2, 6), d = V_SHUFFLE(rows[2], rows[3], 1, 5, 3, 7);
    rows[0] = V_SHUFFLE(a, c, 0, 1, 4, 5);
    rows[1] = V_SHUFFLE(b, d, 0, 1, 4, 5);
    rows[2] = V_SHUFFLE(a, c, 2, 3, 6, 7);
    rows[3] = V_SHUFFLE(b, d, 2, 3, 6, 7);
#else
    const vec a = v_zip_low(rows[0], rows[2]), b = v_zip_high(rows[0], rows[2]);
    const vec c = v_zip_low(rows[1], rows[3]), d = v_zip_high(rows[1], rows[3]);
    rows[0] = v_zip_low(a, c);
    rows[1] = v_zip_high(a, c);
    rows[2] = v_zip_low(b, d);
    rows[3] = v_zip_high(b, d);
#endif
}
#elif LANES == 16 /* has only what its kernels need, and transposes each half of eight rows by itself */
#define V_SECOND(lane) ((lane) < 8 ? (lane) + 8 : (lane) + 16)
#define V_FIRST(lane) (V_SECOND(lane) - 8)
#define V_IN_HALVES(a, b, l0, l1, l2, l3, l4, l5, l6, l7)                                                    \
    V_SHUFFLE(a, b, V_FIRST(l0), V_FIRST(l1), V_FIRST(l2), V_FIRST(l3), V_FIRST(l4), V_FIRST(l5),            \
              V_FIRST(l6), V_FIRST(l7), V_SECOND(l0), V_SECOND(l1), V_SECOND(l2), V_SECOND(l3),              \
              V_SECOND(l4), V_SECOND(l5), V_SECOND(l6), V_SECOND(l7))
#define V_LOW_HALVES(a, b) V_SHUFFLE(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23)
#define V_HIGH_HALVES(a, b) V_SHUFFLE(a, b, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31)
SHM_INLINE real v_sum(vec v) { return _mm512_reduce_add_ps(v); }
SHM_INLINE vec v_reverse(vec v)
{
    return V_SHUFFLE(v, v, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
}
#else
#define V_IN_HALVES V_SHUFFLE
SHM_INLINE real v_sum(vec v)
{
    v += V_SHUFFLE(v, v, 4, 5, 6, 7, 0, 1, 2, 3);
    v += V_SHUFFLE(v, v, 2, 3, 0, 1, 6, 7, 4, 5);
    return v[0] + v[1];
}
SHM_INLINE vec v_reverse(vec v) { return V_SHUFFLE(v, v, 7, 6, 5, 4, 3, 2, 1, 0); }
SHM_INLINE vec v_even(vec a, vec b) { return V_SHUFFLE(a, b, 0, 2, 4, 6, 8, 10, 12, 14); }
SHM_INLINE vec v_odd(vec a, vec b) { return V_SHUFFLE(a, b, 1, 3, 5, 7, 9, 11, 13, 15); }
SHM_INLINE vec v_zip_low(vec a, vec b) { return V_SHUFFLE(a, b, 0, 8, 1, 9, 2, 10, 3, 11); }
SHM_INLINE vec v_zip_high(vec a, vec b) { return V_SHUFFLE(a, b, 4, 12, 5, 13, 6, 14, 7, 15); }
#endif

#if LANES >= 8
SHM_INLINE void v_transpose(vec *rows)
{
    vec pairs[8], quads[8];
    SHM_UNROLL
    for (int k = 0; k < 8; k += 2) {
        pairs[k] = V_IN_HALVES(rows[k], rows[k + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        pairs[k + 1] = V_IN_HALVES(rows[k], rows[k + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    SHM_UNROLL
    for (int k = 0; k < 8; k += 2) {
        const int from = (k & 4) + (k & 2) / 2;
        quads[k] = V_IN_HALVES(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        quads[k + 1] = V_IN_HALVES(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    SHM_UNROLL
    for (int k = 0; k < 4; k++) {
        rows[k] = V_IN_HALVES(quads[k], quads[k + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        rows[k + 4] = V_IN_HALVES(quads[k], quads[k + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
}
#endif

/* The sum of each of LANES vectors. */
SHM_INLINE vec v_sums(const vec *rows)
{
    vec v[LANES];
#if LANES == 16
    SHM_UNROLL
    for (int k = 0; k < 8; k++)
        v[k] = V_LOW_HALVES(rows[k], rows[k + 8]) + V_HIGH_HALVES(rows[k], rows[k + 8]);
    rows = v;
#endif
#if LANES >= 8
    SHM_UNROLL
    for (int k = 0; k < 4; k++)
        v[k] = V_IN_HALVES(rows[2 * k], rows[2 * k + 1], 0, 8, 1, 9, 4, 12, 5, 13) +
               V_IN_HALVES(rows[2 * k], rows[2 * k + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    SHM_UNROLL
    for (int k = 0; k < 2; k++)
        v[k] = V_IN_HALVES(v[2 * k], v[2 * k + 1], 0, 1, 8, 9, 4, 5, 12, 13) +
               V_IN_HALVES(v[2 * k], v[2 * k + 1], 2, 3, 10, 11, 6, 7, 14, 15);
    return V_IN_HALVES(v[0], v[1], 0, 1, 2, 3, 8, 9, 10, 11) +
           V_IN_HALVES(v[0], v[1], 4, 5, 6, 7, 12, 13, 14, 15);
#else
    memcpy(v, rows, sizeof v);
    v_transpose(v);
    SHM_UNROLL
    for (int k = 1; k < LANES; k++)
        v[0] += v[k];
    return v[0];
#endif
}
#undef V_IN_HALVES
