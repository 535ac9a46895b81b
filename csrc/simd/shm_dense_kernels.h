SHM_INLINE void K(add_pairs)(shm_pairing pairing, const float *x, const float *matrix, size_t stride,
                             size_t left, vec *sums, size_t height, size_t width)
{
    SHM_UNROLL
    for (size_t i = 0; i < height; i++) {
        const vec a = v_load_padded(x + i * stride, left);
        SHM_UNROLL
        for (size_t j = 0; j < width; j++) {
            const vec b = v_load_padded(matrix + j * stride, left);
            sums[i * width + j] += pairing == SHM_DOT_PRODUCT ? a * b : (a - b) * (a - b);
        }
    }
}

/* Enough independent sums to keep the multipliers busy, and few enough to stay in registers. */
SHM_INLINE void K(tile)(shm_pairing pairing, const float *x, const float *matrix, size_t stride, float *out,
                        size_t out_stride, size_t height, size_t width)
{
    vec sums[LANES == 16 ? 16 : 12];
    size_t at = 0;
    SHM_UNROLL
    for (size_t s = 0; s < height * width; s++)
        sums[s] = v_splat(0);
    for (; at + LANES <= stride; at += LANES)
        K(add_pairs)(pairing, x + at, matrix + at, stride, LANES, sums, height, width);
    if (LANES == 16 && at < stride)
        K(add_pairs)(pairing, x + at, matrix + at, stride, LANES / 2, sums, height, width);
    SHM_UNROLL
    for (size_t s = 0; s < height * width; s++)
        out[s / width * out_stride + s % width] = v_sum(sums[s]);
}

SHM_INLINE void K(strip)(shm_pairing pairing, const shm_matrix *matrix, const float *x, float *out,
                         size_t out_stride, size_t height, size_t width)
{
    const size_t stride = matrix->stride, rows = matrix->rows;
    size_t j = 0;
    for (; j + width <= rows; j += width)
        K(tile)(pairing, x, matrix->values + j * stride, stride, out + j, out_stride, height, width);
    for (; LANES == 16 && j + 3 <= rows; j += 3)
        K(tile)(pairing, x, matrix->values + j * stride, stride, out + j, out_stride, height, 3);
    for (; j < rows; j++)
        K(tile)(pairing, x, matrix->values + j * stride, stride, out + j, out_stride, height, 1);
}

SHM_INLINE void K(all_rows)(shm_pairing pairing, const shm_matrix *matrix, const float *x, size_t count,
                            float *out, size_t out_stride)
{
    size_t i = 0;
    for (; LANES > 1 && i + SHM_DENSE_BLOCK <= count; i += SHM_DENSE_BLOCK)
        K(strip)
    (pairing, matrix, x + i * matrix->stride, out + i * out_stride, out_stride, SHM_DENSE_BLOCK,
     LANES == 16 ? 4 : 2 + (pairing == SHM_DOT_PRODUCT));
    for (; i < count; i++)
        K(strip)(pairing, matrix, x + i * matrix->stride, out + i * out_stride, out_stride, 1, 7);
}

static void K(dense)(shm_pairing pairing, const shm_matrix *matrix, const float *x, size_t count, float *out,
                     size_t out_stride)
{
    if (pairing == SHM_DOT_PRODUCT)
        K(all_rows)(SHM_DOT_PRODUCT, matrix, x, count, out, out_stride);
    else
        K(all_rows)(SHM_SQUARED_DISTANCE, matrix, x, count, out, out_stride);
}
