#include "shm_scorer.h"

#include <float.h>

#define SHM_KERNELS "shm_scorer_kernels.h"
#define SHM_REAL_BYTES 4
#define SHM_WIDEST_TOO
#include "simd/shm_simd_each.h"

static int has_kernel(uint32_t head) { return head >= SHM_HEAD_POLYNOMIAL && head <= SHM_HEAD_SIGMOID; }
static int scores_pairs(uint32_t head) { return head != SHM_HEAD_ONE_VS_REST && head != SHM_HEAD_CENTROIDS; }

static const void *take_rows(shm_cursor *section, size_t rows, size_t width)
{
    return shm_cursor_take(section, rows, shm_padded(width), 4);
}

static shm_matrix take_matrix(shm_cursor *section, size_t rows, size_t width)
{
    const shm_matrix matrix = {take_rows(section, rows, width), rows, shm_padded(width)};
    return matrix;
}

shm_status shm_scorer_view(shm_scorer *scorer, shm_cursor section)
{
    const shm_scorer_header *const header = &scorer->header;
    if (!shm_cursor_read(&section, &scorer->header, sizeof scorer->header) ||
        header->head < SHM_HEAD_ONE_VS_REST || header->head > SHM_HEAD_CENTROIDS ||
        header->classes < (header->head == SHM_HEAD_CENTROIDS ? 1u : 2u) ||
        header->classes > SHM_MAX_CLASSES || header->features == 0 || header->features > SHM_MAX_WIDTH ||
        header->selected > SHM_MAX_WIDTH || header->projected > SHM_MAX_WIDTH || header->vectors == 0 ||
        header->vectors > SHM_MAX_WIDTH)
        return SHM_BAD_MODEL;

    const size_t classes = header->classes, inputs = header->selected ? header->selected : header->features;
    const int kernel = has_kernel(header->head);
    scorer->inputs = inputs;
    scorer->scores = scores_pairs(header->head) ? classes * (classes - 1) / 2 : classes;
    scorer->columns = header->selected ? take_rows(&section, 1, inputs) : NULL;
    scorer->centre = take_rows(&section, 1, inputs);
    scorer->scale = take_rows(&section, 1, inputs);
    scorer->offset = take_rows(&section, 1, inputs);
    scorer->projection = take_matrix(&section, header->projected, inputs);
    scorer->projection_bias = take_rows(&section, 1, header->projected);
    scorer->vectors = take_matrix(&section, header->vectors, header->projected ? header->projected : inputs);
    scorer->bias = take_rows(&section, header->head != SHM_HEAD_CENTROIDS, scorer->scores);
    scorer->dual = take_rows(&section, kernel ? classes - 1 : 0, header->vectors);
    scorer->class_ends = take_rows(&section, kernel ? 1 : 0, classes);
    return section.next && (kernel || header->vectors == scorer->scores) ? SHM_OK : SHM_BAD_MODEL;
}

static void widen(size_t *width, size_t needed)
{
    if (shm_padded(needed) > *width)
        *width = shm_padded(needed);
}

SHM_SET_UP shm_status shm_scorer_reserve(const shm_scorer *scorer, shm_scratch *scratch)
{
    const shm_scorer_header *const header = &scorer->header;
    for (size_t i = 0; i < header->selected; i++)
        if (scorer->columns[i] >= header->features)
            return SHM_BAD_MODEL;
    for (size_t i = 0; has_kernel(header->head) && i < header->classes; i++)
        if (scorer->class_ends[i] > (i + 1 < header->classes ? scorer->class_ends[i + 1] : header->vectors))
            return SHM_BAD_MODEL;
    widen(&scratch->input_width, scorer->inputs);
    widen(&scratch->projected_width, header->projected);
    widen(&scratch->kernel_width, has_kernel(header->head) ? header->vectors : 0);
    widen(&scratch->score_width, scorer->scores);
    return SHM_OK;
}

SHM_SET_UP void shm_scratch_setup(shm_scratch *scratch, shm_arena *arena)
{
    scratch->inputs = shm_arena_borrow(arena, scratch->rows * scratch->input_width, sizeof(float));
    scratch->projected = shm_arena_borrow(arena, scratch->rows * scratch->projected_width, sizeof(float));
    scratch->kernels = shm_arena_borrow(arena, scratch->rows * scratch->kernel_width, sizeof(float));
    scratch->scores = shm_arena_borrow(arena, scratch->rows * scratch->score_width, sizeof(float));
}

/* Like shm_dense, but into padded rows that a later step reads as whole vectors. */
static void pair_padded(shm_pairing pairing, const shm_matrix *matrix, const float *x, size_t count,
                        float *out)
{
    const size_t stride = shm_padded(matrix->rows);
    for (size_t row = 1; row <= count; row++)
        memset(out + row * stride - SHM_MAX_LANES, 0, SHM_MAX_LANES * sizeof *out);
    shm_dense(pairing, matrix, x, count, out, stride);
}

static void add_bias(float *rows, size_t count, size_t stride, const float *bias, size_t width)
{
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < width; i++)
            rows[row * stride + i] += bias[i];
}

static float weigh_class(const shm_scorer *scorer, const float *kernels, size_t owner, size_t dual_row)
{
    const size_t start = owner ? scorer->class_ends[owner - 1] : 0;
    const float *const dual = scorer->dual + dual_row * shm_padded(scorer->vectors.rows);
    return SHM_DISPATCH(dot_f32)(dual + start, kernels + start, scorer->class_ends[owner] - start);
}

static void score_with_kernel(const shm_scorer *scorer, const shm_scratch *scratch, const float *x,
                              size_t count)
{
    const size_t stride = shm_padded(scorer->vectors.rows), classes = scorer->header.classes;
    const shm_pairing pairing = scorer->header.head == SHM_HEAD_RBF ? SHM_SQUARED_DISTANCE : SHM_DOT_PRODUCT;
    float *score = scratch->scores;
    pair_padded(pairing, &scorer->vectors, x, count, scratch->kernels);
    SHM_DISPATCH(apply_kernel_f32)(&scorer->header, scratch->kernels, count * stride);
    for (const float *kernels = scratch->kernels; count--; kernels += stride)
        for (size_t i = 0; i < classes; i++)
            for (size_t j = i + 1; j < classes; j++)
                *score++ = weigh_class(scorer, kernels, i, j - 1) + weigh_class(scorer, kernels, j, i);
}

shm_status shm_scorer_run(const shm_scorer *scorer, const shm_scratch *scratch, const void *rows,
                          int are_double, size_t count)
{
    const size_t row_bytes = scorer->header.features * (are_double ? sizeof(double) : sizeof(float));
    const uint32_t head = scorer->header.head;
    float *x = scratch->inputs, *const scores = scratch->scores;
    for (size_t row = 0; row < count; row++)
        if (!SHM_DISPATCH_WIDEST(standardise_f32)(scorer, (const char *)rows + row * row_bytes, are_double,
                                                  x + row * shm_padded(scorer->inputs)))
            return SHM_NOT_FINITE;
    if (scorer->projection.rows) {
        pair_padded(SHM_DOT_PRODUCT, &scorer->projection, x, count, scratch->projected);
        x = scratch->projected;
        add_bias(x, count, scorer->vectors.stride, scorer->projection_bias, scorer->projection.rows);
    }

    if (has_kernel(head))
        score_with_kernel(scorer, scratch, x, count);
    else
        shm_dense(head == SHM_HEAD_CENTROIDS ? SHM_SQUARED_DISTANCE : SHM_DOT_PRODUCT, &scorer->vectors, x,
                  count, scores, scorer->scores);
    if (head == SHM_HEAD_CENTROIDS)
        for (size_t i = 0; i < count * scorer->scores; i++)
            scores[i] = sqrtf(fabsf(scores[i])); /* cannot set errno, which costs an MCU 1 kB */
    else
        add_bias(scores, count, scorer->scores, scorer->bias, scorer->scores);

    int finite = 1;
    for (size_t i = 0; i < count * scorer->scores; i++)
        finite &= fabsf(scores[i]) <= FLT_MAX;
    return finite ? SHM_OK : SHM_NOT_FINITE;
}

typedef struct {
    size_t votes;
    float sum, least;
} tally;

/* Pairs run (0,1), (0,2), ..., (1,2), ..., and a positive score votes for the first of the two. */
SHM_INLINE tally tally_class(const float *scores, size_t classes, size_t own)
{
    tally result = {0, 0, FLT_MAX};
    for (size_t other = 0; other < own; scores += classes - ++other) {
        const float margin = -scores[own - other - 1];
        result.votes += margin >= 0;
        result.sum += margin;
        result.least = margin < result.least ? margin : result.least;
    }
    for (size_t i = 0; i < classes - own - 1; i++) {
        result.votes += scores[i] > 0;
        result.sum += scores[i];
        result.least = scores[i] < result.least ? scores[i] : result.least;
    }
    return result;
}

/* The last one standing in a knock-out, which is the winner whenever some class wins all its pairs. */
static size_t knock_out(const float *scores, size_t classes)
{
    size_t holder = 0;
    for (size_t challenger = 1; challenger < classes; challenger++) {
        const size_t pair = holder * (2 * classes - holder - 3) / 2 + challenger - 1;
        holder += (challenger - holder) & (0 - (size_t)(scores[pair] <= 0)); /* a branch would mispredict */
    }
    return holder;
}

static void decide_by_votes(const shm_scorer *scorer, const float *scores, shm_result *result)
{
    const size_t classes = scorer->header.classes;
    const int sums_break_ties = scorer->header.head == SHM_HEAD_ONE_VS_ONE_SUMMED;
    size_t winner = knock_out(scores, classes);
    tally best = tally_class(scores, classes, winner);
    if (best.votes < classes - 1)
        for (size_t own = 0; own < classes; own++) {
            const tally next = tally_class(scores, classes, own);
            if (own == 0 || next.votes > best.votes ||
                (sums_break_ties && next.votes == best.votes && next.sum > best.sum)) {
                best = next;
                winner = own;
            }
        }
    result->index = (int32_t)winner;
    result->score = best.least;
}

void shm_scorer_decide(const shm_scorer *scorer, const float *scores, shm_result *result)
{
    if (scores_pairs(scorer->header.head)) {
        decide_by_votes(scorer, scores, result);
        return;
    }
    const int nearest = scorer->header.head == SHM_HEAD_CENTROIDS;
    float best = -FLT_MAX, runner_up = -FLT_MAX;
    result->index = 0;
    for (size_t i = 0; i < scorer->scores; i++) {
        const float merit = nearest ? -scores[i] : scores[i], loser = merit < best ? merit : best;
        runner_up = loser > runner_up ? loser : runner_up;
        result->index = merit > best ? (int32_t)i : result->index;
        best = merit > best ? merit : best;
    }
    result->score = nearest ? -best : best - runner_up;
}
