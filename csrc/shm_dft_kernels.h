#include "shm_complex_kernels.h"
#include "shm_dft_column_kernels.h"

/* Transforms LANES columns from `column` on, twiddles them, and stores them as rows. Lanes past the last
   column hold the start of the next row, and end up where nothing reads them. */
static void K(first_step)(const shm_dft *dft, const real *re, const real *im, size_t column)
{
    const size_t rows = dft->first.length, columns = dft->second.length;
    const uint32_t *positions = dft->first.positions;
    cvec *strip = dft->strip;
    for (size_t row = 0; row < rows; row++)
        strip[row] = c_load(re + row * columns + column, im + row * columns + column);
    K(transform_columns)(&dft->first, strip, dft->butterfly);

    const real *group =
        (const real *)dft->group_twiddles + 2 * (column / SHM_MAX_LANES) * shm_whole_vectors(rows);
    const real *lanes = (const real *)dft->lane_twiddles + column % SHM_MAX_LANES;
    cvec *tile = (cvec *)dft->transposed + column;
    for (size_t row = 0; row < rows; row += LANES, tile += shm_whole_vectors(columns)) {
        vec tile_re[LANES], tile_im[LANES];
        SHM_UNROLL
        for (size_t i = 0; i < LANES; i++) {
            const real *lane = lanes + 2 * SHM_MAX_LANES * (row + i);
            const cvec twiddle = c_mul(c_splat(group + 2 * (row + i)), c_load(lane, lane + SHM_MAX_LANES));
            const cvec z = c_mul(strip[positions[row + i]], twiddle);
            tile_re[i] = z.re;
            tile_im[i] = z.im;
        }
        v_transpose(tile_re);
        v_transpose(tile_im);
        SHM_UNROLL
        for (size_t i = 0; i < LANES; i++)
            tile[i] = c_make(tile_re[i], tile_im[i]);
    }
}

/* Transforms LANES rows from `row` on, and stores them as columns. */
static void K(second_step)(const shm_dft *dft, real *re, real *im, size_t row)
{
    const size_t rows = dft->first.length, columns = dft->second.length;
    const uint32_t *positions = dft->second.positions;
    cvec *strip = (cvec *)dft->transposed + row / LANES * shm_whole_vectors(columns);
    K(transform_columns)(&dft->second, strip, dft->butterfly);
    for (size_t k = 0; k < columns; k++)
        c_store(re + k * rows + row, im + k * rows + row, strip[positions[k]]);
}

static void K(transform_matrix)(const shm_dft *dft, real *re, real *im)
{
    for (size_t column = 0; column < dft->second.length; column += LANES)
        K(first_step)(dft, re, im, column);
    /* A partly filled vector spills over what the first rows write, so it goes before them. */
    const size_t whole_rows = dft->first.length / LANES * LANES;
    if (whole_rows < dft->first.length)
        K(second_step)(dft, re, im, whole_rows);
    for (size_t row = 0; row < whole_rows; row += LANES)
        K(second_step)(dft, re, im, row);
}

static void K(multiply)(real *re, real *im, const real *by_re, const real *by_im, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        c_store(re + i, im + i, c_mul(c_load(re + i, im + i), c_load(by_re + i, by_im + i)));
}

static void K(clear)(real *re, real *im, size_t from, size_t to)
{
    memset(re + from, 0, (to - from) * sizeof *re);
    memset(im + from, 0, (to - from) * sizeof *im);
}

static void K(transform)(const shm_dft *dft, void *re, void *im)
{
    if (dft->area == dft->length) {
        K(transform_matrix)(dft, re, im);
        return;
    }
    K(multiply)(re, im, dft->chirp_re, dft->chirp_im, dft->length);
    K(clear)(re, im, dft->length, dft->area);
    K(transform_matrix)(dft, re, im);
    /* With the parts exchanged, this multiplies by the conjugate chirp's spectrum and transforms back. */
    K(multiply)(im, re, dft->response_re, dft->response_im, dft->area);
    K(transform_matrix)(dft, im, re);
    K(multiply)(re, im, dft->chirp_re, dft->chirp_im, dft->length);
}

/* The chirp is exp(-pi i k^2 / length). The response is its spectrum, taken over negative k too. */
static void K(prepare_convolution)(const shm_dft *dft)
{
    const size_t length = dft->length, area = dft->area;
    const real scale = 1 / (real)area;
    real *chirp_re = dft->chirp_re, *chirp_im = dft->chirp_im, *re = dft->response_re, *im = dft->response_im;
    K(fill_roots)(&dft->chirp_roots);
    K(clear)(chirp_re, chirp_im, length, shm_whole_vectors(length));
    K(clear)(re, im, length, area + SHM_MAX_LANES);
    for (size_t k = 0, square = 0; k < length; k++) {
        K(root)(&dft->chirp_roots, square, chirp_re + k, chirp_im + k);
        re[k] = re[area - k] = chirp_re[k] * scale;
        im[k] = im[area - k] = chirp_im[k] * scale;
        square += 2 * k + 1;
        square -= square >= 2 * length ? 2 * length : 0;
    }
    K(transform_matrix)(dft, re, im);
}

static void K(fill_pairs)(const shm_roots *roots, real *pairs, size_t count, size_t step)
{
    for (size_t k = 0; k < count; k++)
        K(root)(roots, k * step, pairs + 2 * k, pairs + 2 * k + 1);
}

static void K(prepare)(const shm_dft *dft)
{
    const size_t rows = dft->first.length, columns = dft->second.length,
                 padded_rows = shm_whole_vectors(rows);
    K(fill_roots)(&dft->roots);
    K(fill_pairs)(&dft->roots, dft->first.roots, rows, columns);
    K(fill_pairs)(&dft->roots, dft->second.roots, columns, rows);

    /* The twiddle of a row and column is root row * column: one factor for the column's group of
       SHM_MAX_LANES, and one for its place in the group. */
    real *group = dft->group_twiddles, *lanes = dft->lane_twiddles;
    for (size_t column = 0; column < columns; column += SHM_MAX_LANES, group += 2 * padded_rows)
        K(fill_pairs)(&dft->roots, group, padded_rows, column);
    for (size_t row = 0; row < padded_rows; row++, lanes += 2 * SHM_MAX_LANES)
        for (size_t lane = 0; lane < SHM_MAX_LANES; lane++)
            K(root)(&dft->roots, row * lane, lanes + lane, lanes + SHM_MAX_LANES + lane);

    /* Stray lanes never reach a result, but denormals in them would be slow. */
    K(clear)((real *)dft->re - SHM_MAX_LANES, (real *)dft->im - SHM_MAX_LANES, 0, SHM_MAX_LANES);
    K(clear)(dft->re, dft->im, dft->length, shm_whole_vectors(dft->length));
    K(clear)(dft->re, dft->im, dft->area, dft->area + SHM_MAX_LANES);
    if (dft->area > dft->length)
        K(prepare_convolution)(dft);
}
