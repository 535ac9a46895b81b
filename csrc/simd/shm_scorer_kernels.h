#include "shm_simd_math.h"

/* The features less their centre, as floats. Doubles are rounded only after the subtraction. */
SHM_INLINE void K(centre_slowly)(const shm_scorer *scorer, const void *row, int is_double, size_t from,
                                 float *to)
{
    const float *const centre = scorer->centre;
    if (is_double && !scorer->columns) {
        const double *const x = row;
        for (size_t i = from; i < scorer->inputs; i++)
            to[i] = (float)(x[i] - (double)centre[i]);
        return;
    }
    for (size_t i = from; i < scorer->inputs; i++) {
        const size_t at = scorer->columns ? scorer->columns[i] : i;
        to[i] = is_double ? (float)(((const double *)row)[at] - (double)centre[i])
                          : ((const float *)row)[at] - centre[i];
    }
}

/* Returns 0 in the lanes that are finite, and NaN in the others. */
SHM_INLINE vec K(scale_into)(float *to, vec centred, const float *scale, const float *offset, size_t left)
{
    const vec value = centred * v_load_padded(scale, left) + v_load_padded(offset, left);
    v_store_padded(to, value, left);
    return value - value;
}

/* False if a value is not finite. */
static int K(standardise)(const shm_scorer *scorer, const void *row, int is_double, float *to)
{
    const size_t padded = shm_padded(scorer->inputs);
    const size_t direct = is_double || scorer->columns ? 0 : scorer->inputs / LANES * LANES;
    const float *const centre = scorer->centre, *const scale = scorer->scale, *const offset = scorer->offset;
    const size_t item_bytes = is_double ? sizeof(double) : sizeof(float);
    const uintptr_t next_block = (uintptr_t)row + SHM_DENSE_BLOCK * scorer->header.features * item_bytes;
    ivec faults = v_bits(v_splat(0));

    memset(to + padded - SHM_MAX_LANES, 0, SHM_MAX_LANES * sizeof *to);
    K(centre_slowly)(scorer, row, is_double, direct, to);
    for (size_t i = 0; i < direct; i += LANES) {
        const vec centred = v_load((const float *)row + i) - v_load(centre + i);
        faults |= v_bits(K(scale_into)(to + i, centred, scale + i, offset + i, LANES));
        SHM_PREFETCH(next_block + i * sizeof(float));
    }
    for (size_t i = direct; i < padded; i += LANES) {
        const vec centred = v_load_padded(to + i, padded - i);
        faults |= v_bits(K(scale_into)(to + i, centred, scale + i, offset + i, padded - i));
        SHM_PREFETCH(next_block + i * item_bytes);
    }
    return v_sum(v_from_bits(faults)) == 0;
}

#if LANES <= SHM_MAX_LANES
/* Turns dot products, or squared distances for RBF, into kernel values. */
static void K(apply_kernel)(const shm_scorer_header *header, float *x, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        const vec scaled = v_load(x + i) * header->gamma;
        vec value = v_splat(1);
        if (header->head == SHM_HEAD_RBF) {
            value = v_exp(-scaled);
        } else if (header->head == SHM_HEAD_SIGMOID) {
            /* Near zero the exponential form of tanh cancels, and its series takes over. */
            const vec t = scaled + header->coef0, square = t * t;
            const vec series = t + t * square * (-1 / 3.0f + square * (2 / 15.0f - square * (17 / 315.0f)));
            value = v_select(square < 0.04f, series, 1 - 2 / (v_exp(2 * t) + 1));
        } else {
            vec base = scaled + header->coef0;
            for (uint32_t degree = header->degree; degree; degree /= 2, base *= base)
                if (degree & 1)
                    value *= base;
        }
        v_store(x + i, value);
    }
}

static float K(dot)(const float *a, const float *b, size_t count)
{
    vec even = v_splat(0), odd = v_splat(0);
    size_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even += v_load(a + i) * v_load(b + i);
        odd += v_load(a + i + LANES) * v_load(b + i + LANES);
    }
    float sum = v_sum(even + odd);
    for (; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}
#endif
