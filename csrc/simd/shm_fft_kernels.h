/* Decimation in time, on real data throughout. After the passes that make transforms of n points, block k
   holds frequency k of each of the signal's size / n decimations, which are its columns. Only 0 < k < n / 2
   is kept, since the rest are conjugates. Frequencies 0 and n / 2 are real, and share the first block.

   A whole block has the same twiddles, so its columns fill vectors with no shuffles. Once a block is one row
   of eight columns, the last pass turns the rows, and works on successive frequencies instead.

   A vector of sixteen lanes holds two rows: two of one block at first, and in the end one each of two. */
#include "shm_complex_kernels.h"

#define ROWS (LANES > 8 ? 2 : 1)
#define WIDTH (8 * ROWS)

typedef struct {
    float re[WIDTH], im[WIDTH];
} K(strip);

SHM_INLINE cvec K(conjugate_gap)(cvec a, cvec b) { return c_make(a.re - b.re, b.im - a.im); }

/* Frequency k of four decimations of n points gives frequencies k, 2n - k, n - k and n + k of the whole. */
SHM_INLINE void K(join_four)(cvec *z, cvec w1, cvec w2, cvec w3)
{
    const cvec b = c_mul(z[1], w1), c = c_mul(z[2], w2), d = c_mul(z[3], w3);
    const cvec even = c_add(z[0], c), odd = c_add(b, d), gap = c_sub(z[0], c), cross = K(conjugate_gap)(d, b);
    z[0] = c_add(even, odd);
    z[1] = K(conjugate_gap)(even, odd);
    z[2] = c_make(gap.re - cross.im, cross.re - gap.im);
    z[3] = c_make(gap.re + cross.im, cross.re + gap.im);
}

/* Frequencies 0 and n / 2 give 0 and 2n, then n, n / 2 and 3n / 2. */
SHM_INLINE void K(join_four_real)(cvec *z)
{
    const cvec a = z[0], b = z[1], c = z[2], d = z[3];
    const vec even = a.re + c.re, odd = b.re + d.re;
    const vec gap = (b.im - d.im) * ROOT_HALF, sum = (b.im + d.im) * -ROOT_HALF;
    z[0] = c_make(even + odd, even - odd);
    z[1] = c_make(a.re - c.re, d.re - b.re);
    z[2] = c_make(a.im + gap, sum - c.im);
    z[3] = c_make(a.im - gap, sum + c.im);
}

/* The first radix / 2 blocks, from 4 or 8 samples. */
SHM_INLINE void K(join_samples)(size_t radix, const vec *x, cvec *z)
{
    if (radix == 4) {
        z[0] = c_make((x[0] + x[2]) + (x[1] + x[3]), (x[0] + x[2]) - (x[1] + x[3]));
        z[1] = c_make(x[0] - x[2], x[3] - x[1]);
        return;
    }
    SHM_UNROLL
    for (size_t j = 0; j < 4; j++)
        z[j] = c_make(x[j] + x[j + 4], x[j] - x[j + 4]);
    K(join_four_real)(z);
}

/* The mean of x - x[0]. Next to gravity, a mean rounded to float would leak into the lowest bins. */
static float K(mean_above_first)(const float *x, size_t count)
{
    const vec first = v_splat(x[0]);
    vec total = v_splat(0);
    size_t i = 0;
    for (size_t turns = count / (8 * LANES); turns > 0;) {
        const size_t batch = turns < 64 ? turns : 64; /* short sums round less */
        vec part[4] = {v_splat(0), v_splat(0), v_splat(0), v_splat(0)};
        for (const size_t stop = i + batch * 8 * LANES; i < stop; i += 8 * LANES) {
            SHM_UNROLL
            for (size_t j = 0; j < 8; j++)
                part[j % 4] += v_load(x + i + j * LANES) - first;
        }
        total += (part[0] + part[1]) + (part[2] + part[3]);
        turns -= batch;
    }
    for (; i + LANES <= count; i += LANES)
        total += v_load(x + i) - first;
    float sum = v_sum(total);
    for (; i < count; i++)
        sum += x[i] - x[0];
    return sum / (float)count;
}

SHM_INLINE void K(put_first_blocks)(size_t radix, const vec *samples, float *to, size_t columns)
{
    cvec z[4];
    K(join_samples)(radix, samples, z);
    SHM_UNROLL
    for (size_t j = 0; j < radix / 2; j++) {
        to += j ? 2 * columns : 0;
        KEEP_STEPPING(to);
        c_store(to, to + WIDTH, z[j]);
    }
}

SHM_INLINE void K(first_pass)(size_t radix, const shm_fft *fft, const float *x)
{
    const size_t columns = fft->padded / radix;
    float *const data = fft->data;
    for (size_t column = 0; column < columns; column += LANES) {
        vec samples[8];
        SHM_UNROLL
        for (size_t j = 0; j < radix; j++)
            samples[j] = v_load(x + j * columns + column);
        K(put_first_blocks)(radix, samples, data + column + column / WIDTH * WIDTH, columns);
    }
}

SHM_INLINE vec K(tapered)(vec x, cvec stretch, cvec column)
{
    const vec sine = c_mul(stretch, column).im;
    return x * (sine * sine);
}

/* The first pass on the samples less their mean, under the window and zero-padded. A butterfly's samples come
   from `radix` stretches of the frame, and the window's phase at each is that of its column plus its
   stretch's. */
SHM_INLINE void K(first_pass_tapered)(size_t radix, const shm_fft *fft, const shm_window *window,
                                      const float *x, float above_first)
{
    const size_t columns = fft->padded / radix, length = window->length, whole = length - length % LANES;
    const float *const fine = window->fine, *const coarse = window->coarse;
    float *const data = fft->data;
    const vec first = v_splat(x[0]), mean = v_splat(above_first);
    vec last = v_splat(0);
    for (size_t i = whole; i < length; i++)
        V_LANE(last, i - whole) = (x[i] - x[0] - above_first) * shm_window_at(window, i);
    cvec ahead[8];
    SHM_UNROLL
    for (size_t j = 0; j < radix; j++)
        ahead[j] = c_splat(coarse + (j * columns < length ? j * columns : 0) / SHM_WINDOW_STEP * 2);

    for (size_t start = 0; start < columns; start += WIDTH) {
        const cvec turned = c_splat(coarse + (start < length ? start : 0) / SHM_WINDOW_STEP * 2);
        const float *step = fine + start % SHM_WINDOW_STEP;
        const int is_inside = start + (radix - 1) * columns + WIDTH <= whole;
        for (size_t column = start; column < start + WIDTH; column += LANES, step += LANES) {
            const cvec phase = c_mul(turned, c_load(step, step + SHM_WINDOW_STEP));
            vec samples[8];
            if (is_inside) {
                const float *from = x + column;
                SHM_UNROLL
                for (size_t j = 0; j < radix; j++) {
                    from += j ? columns : 0;
                    KEEP_STEPPING(from);
                    samples[j] = K(tapered)(v_load(from) - first - mean, ahead[j], phase);
                }
            } else {
                SHM_UNROLL
                for (size_t j = 0, at = column; j < radix; j++, at += columns) {
                    KEEP_STEPPING(at);
                    samples[j] = at < whole ? K(tapered)(v_load(x + at) - first - mean, ahead[j], phase)
                                 : LANES > 1 && at == whole ? last
                                                            : v_splat(0);
                }
            }
            K(put_first_blocks)(radix, samples, data + start + column, columns);
        }
    }
}

SHM_INLINE void K(split_block)(K(strip) * x, size_t quarter, int is_first, const float *w)
{
    const cvec w1 = c_splat(w), w2 = c_splat(w + 2), w3 = c_splat(w + 4);
    for (const K(strip) *const end = x + quarter; x < end; x++)
        for (size_t column = 0; column < WIDTH; column += LANES) {
            cvec z[4];
            SHM_UNROLL
            for (size_t j = 0; j < 4; j++)
                z[j] = c_load(x[j * quarter].re + column, x[j * quarter].im + column);
            if (is_first)
                K(join_four_real)(z);
            else
                K(join_four)(z, w1, w2, w3);
            SHM_UNROLL
            for (size_t j = 0; j < 4; j++)
                c_store(x[j * quarter].re + column, x[j * quarter].im + column, z[j]);
        }
}

#if LANES == 16
SHM_INLINE vec K(halves)(const float *low, const float *high)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(low)), _mm256_loadu_ps(high), 1);
}

SHM_INLINE cvec K(twiddles_of_two)(const block *blocks, size_t at)
{
    const float *const w = blocks[0].twiddles + at, *const next = blocks[1].twiddles + at;
    return c_make(_mm512_mask_mov_ps(v_splat(w[0]), 0xFF00, v_splat(next[0])),
                  _mm512_mask_mov_ps(v_splat(w[1]), 0xFF00, v_splat(next[1])));
}

/* Blocks of four rows, two at a time. */
SHM_INLINE void K(split_smallest)(const shm_fft *fft, size_t first, size_t stop)
{
    const block *blocks = fft->blocks + first;
    K(strip) *x = (K(strip) *)fft->data + 2 * first;
    for (size_t at = first; at < stop; at += 2, x += 4, blocks += 2) {
        cvec z[4], real_first[4];
        SHM_UNROLL
        for (size_t j = 0; j < 2; j++) {
            const cvec one = c_load(x[j].re, x[j].im), other = c_load(x[j + 2].re, x[j + 2].im);
            real_first[2 * j] = z[2 * j] =
                c_make(V_LOW_HALVES(one.re, other.re), V_LOW_HALVES(one.im, other.im));
            real_first[2 * j + 1] = z[2 * j + 1] =
                c_make(V_HIGH_HALVES(one.re, other.re), V_HIGH_HALVES(one.im, other.im));
        }
        K(join_four)
        (z, K(twiddles_of_two)(blocks, 0), K(twiddles_of_two)(blocks, 2), K(twiddles_of_two)(blocks, 4));
        if (at == 0) {
            K(join_four_real)(real_first);
            SHM_UNROLL
            for (size_t j = 0; j < 4; j++)
                z[j] = c_make(_mm512_mask_mov_ps(z[j].re, 0xFF, real_first[j].re),
                              _mm512_mask_mov_ps(z[j].im, 0xFF, real_first[j].im));
        }
        SHM_UNROLL
        for (size_t j = 0; j < 4; j++)
            c_store(x[j].re, x[j].im, z[j]);
    }
}
#endif

SHM_INLINE void K(split_blocks)(const shm_fft *fft, size_t first, size_t stop, size_t rows)
{
#if LANES == 16
    if (rows == 4) {
        K(split_smallest)(fft, first, stop);
        return;
    }
#endif
    const size_t quarter = rows / (4 * ROWS);
    K(strip) *const x = (K(strip) *)fft->data;
    const block *const blocks = fft->blocks;
    if (first == 0)
        K(split_block)(x, quarter, 1, BLOCKS[0].twiddles);
    for (size_t at = first ? first : 1; at < stop; at++)
        K(split_block)(x + 4 * quarter * at, quarter, 0, blocks[at].twiddles);
}

/* Depth first, down to blocks that fit the nearest cache. */
SHM_INLINE void K(middle_passes)(const shm_fft *fft)
{
    const size_t rows = fft->padded / 16, largest = first_radix(fft->padded) == 8 ? rows / 4 : rows / 2;
    const size_t cached = rows < CACHED_ROWS ? rows : CACHED_ROWS;
    unsigned levels = 0;
    while (largest >> levels > 1)
        levels += 2;
    for (size_t start = 0; start < rows; start += cached)
        for (unsigned level = levels; level > 0; level -= 2) {
            const size_t size = (size_t)1 << level, first = start >> level;
            const size_t stop = (start + cached + size - 1) >> level;
            if (LANES > 1 && size == 4)
                K(split_blocks)(fft, first, stop, 4);
            else if (first << level == start)
                K(split_blocks)(fft, first, stop, size);
        }
}

/* Turns LANES rows, so that each result holds one column at successive frequencies. */
SHM_INLINE void K(gather)(const K(strip) * x, const group *at, size_t lane, cvec *even, cvec *odd)
{
    vec re[8], im[8];
    SHM_UNROLL
    for (size_t j = 0; j < 8; j++) {
#if LANES == 16
        const size_t low = at[0].rows[lane + j], high = at[1].rows[lane + j];
        const float *const one = x[low / 8 * 4 + low % 4].re + low / 4 % 2 * 8;
        const float *const other = x[high / 8 * 4 + high % 4].re + high / 4 % 2 * 8;
        re[j] = K(halves)(one, other);
        im[j] = K(halves)(one + WIDTH, other + WIDTH);
#else
        re[j] = v_load(x[at->rows[lane + j % LANES]].re + j / LANES * LANES);
        im[j] = v_load(x[at->rows[lane + j % LANES]].im + j / LANES * LANES);
#endif
    }
    SHM_UNROLL
    for (size_t j = 0; j < 8; j += LANES) {
        v_transpose(re + j);
        v_transpose(im + j);
    }
    SHM_UNROLL
    for (size_t j = 0; j < 4; j++) {
        even[j] = c_make(re[2 * j], im[2 * j]);
        odd[j] = c_make(re[2 * j + 1], im[2 * j + 1]);
    }
}

/* LANES bins from `bin` upwards, or downwards. */
SHM_INLINE void K(put)(output kind, float *re, float *im, size_t bin, int falling, cvec z)
{
    const size_t at = falling ? bin - (LANES - 1) : bin;
    vec value = kind == SPECTRUM ? z.re : z.re * z.re + z.im * z.im;
    value = falling ? v_reverse(value) : value;
    v_store(re + at, kind == ADDED_POWER ? value + v_load(re + at) : value);
    if (kind == SPECTRUM)
        v_store(im + at, falling ? v_reverse(z.im) : z.im);
}

/* Frequency 0 of the columns gives every n-th bin. Then frequency n / 2 takes over their row. */
SHM_INLINE void K(join_means)(K(strip) * x, size_t n, output kind, float *re, float *im)
{
    vec columns[8];
    cvec z[5];
    SHM_UNROLL
    for (size_t j = 0; j < 8; j++)
        columns[j] = v_splat(x->re[j]);
    K(join_samples)(8, columns, z);
    z[4] = c_make(z[0].im, v_splat(0));
    z[0].im = v_splat(0);
    SHM_UNROLL
    for (size_t j = 0; j < 5; j++) {
        const size_t bin = n * (j == 1 ? 2 : j == 2 ? 1 : j);
        const float a = V_LANE(z[j].re, 0), b = V_LANE(z[j].im, 0);
        re[bin] = kind == SPECTRUM ? a : a * a + b * b + (kind == ADDED_POWER ? re[bin] : 0);
        if (kind == SPECTRUM)
            im[bin] = b;
    }
    /* It is its own mirror image, so its bins are put twice. */
    const float share = kind == ADDED_POWER ? ROOT_HALF : 1;
    for (size_t j = 0; j < 8; j++) {
        x->re[j] = x->im[j] * share;
        x->im[j] = 0;
    }
}

SHM_INLINE cvec K(squared)(cvec w) { return c_make(w.re * w.re - w.im * w.im, (w.re + w.re) * w.im); }

/* Frequencies k, 2n - k, n - k and n + k of the even and the odd columns give those and their mirror images.
 */
SHM_INLINE void K(put_eight)(output kind, float *re, float *im, size_t n, size_t k, const cvec *even,
                             const cvec *odd)
{
    const size_t bins[4] = {k, 2 * n - k, n - k, n + k};
    SHM_UNROLL
    for (size_t j = 0; j < 4; j++) {
        const int falling = j == 1 || j == 2;
        K(put)(kind, re, im, bins[j], falling, c_add(even[j], odd[j]));
        K(put)(kind, re, im, 4 * n - bins[j], !falling, K(conjugate_gap)(even[j], odd[j]));
    }
}

SHM_INLINE void K(last_pass)(const shm_fft *fft, output kind, float *re, float *im, upcoming samples)
{
    K(strip) *const x = (K(strip) *)fft->data;
    const size_t n = fft->padded / 8;
    K(join_means)(x, n, kind, re, im);
    const group *at = fft->groups;
    for (size_t k = 1; k <= n / 2; at += ROWS) {
        /* This pass is busy with arithmetic, so it has time to fetch the next frame. */
        for (int line = 0; LANES > 1 && line < WIDTH && samples.from < samples.to; line++, samples.from += 64)
            SHM_PREFETCH(samples.from);
        for (size_t lane = 0; lane < 8; lane += LANES, k += LANES) {
            cvec even[4], odd[4];
            K(gather)(x, at, lane, even, odd);
#if LANES == 16
            const cvec w = c_make(K(halves)(at[0].re, at[1].re), K(halves)(at[0].im, at[1].im));
#else
            const cvec w = c_load(at->re + lane, at->im + lane);
#endif
            const cvec w2 = K(squared)(w), w4 = K(squared)(w2);
            const cvec eighth_on = c_make((w.re + w.im) * ROOT_HALF, (w.im - w.re) * ROOT_HALF);
            K(join_four)(odd, w2, w4, c_mul(w2, w4));
            odd[0] = c_mul(odd[0], w);
            odd[1] = c_mul(odd[1], c_make(-w.im, -w.re));
            odd[2] = c_mul(odd[2], c_make(-eighth_on.im, -eighth_on.re));
            odd[3] = c_mul(odd[3], eighth_on);
            K(join_four)(even, w2, w4, c_mul(w2, w4));
            if (kind == POWER)
                K(put_eight)(POWER, re, im, n, k, even, odd);
            else if (kind == ADDED_POWER)
                K(put_eight)(ADDED_POWER, re, im, n, k, even, odd);
            else
                K(put_eight)(SPECTRUM, re, im, n, k, even, odd);
        }
    }
}

static void K(finish)(const shm_fft *fft, output kind, float *re, float *im, upcoming samples)
{
    K(middle_passes)(fft);
    K(last_pass)(fft, kind, re, im, samples);
}

static void K(transform_frame)(const shm_fft *fft, const shm_window *window, const float *x, output kind,
                               float *re, float *im)
{
    const size_t length = window->length;
    const float mean = K(mean_above_first)(x, length);
    if (first_radix(fft->padded) == 8)
        K(first_pass_tapered)(8, fft, window, x, mean);
    else
        K(first_pass_tapered)(4, fft, window, x, mean);
    const uintptr_t after = (uintptr_t)(x + length);
    const int fetch = fft->padded >= WORTH_FETCHING && length <= LONGEST_FETCHED;
    K(finish)(fft, kind, re, im, (upcoming){after, after + (fetch ? length * sizeof *x : 0)});
}

/* `x` is read before anything is written, so `re` and `im` may lie over it. */
static void K(transform)(const shm_fft *fft, const float *x, float *re, float *im)
{
    if (LANES == 16 && fft->padded == SMALLEST_PADDED) { /* so few vectors that the loops should unroll */
        const shm_fft least = {fft->size, SMALLEST_PADDED, fft->data, BLOCKS, GROUPS};
        K(first_pass)(8, &least, x);
        K(split_blocks)(&least, 0, 4, 4);
        K(last_pass)(&least, SPECTRUM, re, im, (upcoming){0, 0});
        return;
    }
    if (first_radix(fft->padded) == 8)
        K(first_pass)(8, fft, x);
    else
        K(first_pass)(4, fft, x);
    K(finish)(fft, SPECTRUM, re, im, (upcoming){0, 0});
}

#undef ROWS
#undef WIDTH
