/* From rows of features to scores and a class: select, standardise, project, then a linear, kernel or
   centroid head. The classifier is one scorer, and each test of familiarity is another. */
#ifndef SHM_SCORER_H
#define SHM_SCORER_H

#include "shm_arena.h"
#include "shm_dense.h"
#include "shm_model.h"

#define SHM_MAX_CLASSES 1024u

enum {
    SHM_HEAD_ONE_VS_REST = 1,
    SHM_HEAD_ONE_VS_ONE,        /* tied votes go to the lowest class, as in SVC */
    SHM_HEAD_ONE_VS_ONE_SUMMED, /* tied votes go to the larger sum of scores, as in OneVsOneClassifier */
    SHM_HEAD_POLYNOMIAL,
    SHM_HEAD_RBF,
    SHM_HEAD_SIGMOID,
    SHM_HEAD_CENTROIDS
};

/* The start of a scorer's section. */
typedef struct {
    uint32_t head, classes, features, selected, projected, vectors, degree;
    float gamma, coef0, limit;
    uint32_t reserved[6];
} shm_scorer_header;

/* A view of a section. Sizes are checked when it is made; the indices inside, by shm_scorer_reserve. */
typedef struct {
    shm_scorer_header header;
    size_t inputs, scores;
    const uint32_t *columns;              /* NULL where every feature is used */
    const float *centre, *scale, *offset; /* (x - centre) scale + offset */
    shm_matrix projection, vectors;
    const float *projection_bias, *bias, *dual;
    const uint32_t *class_ends; /* one past each class's last support vector */
} shm_scorer;

/* Buffers for `rows` rows, wide enough for every scorer that shares them. */
typedef struct {
    size_t rows, input_width, projected_width, kernel_width, score_width;
    float *inputs, *projected, *kernels, *scores;
} shm_scratch;

shm_status shm_scorer_view(shm_scorer *scorer, shm_cursor section);
shm_status shm_scorer_reserve(const shm_scorer *scorer, shm_scratch *scratch);
void shm_scratch_setup(shm_scratch *scratch, shm_arena *arena);

/* Fills scratch->scores, `scores` values a row, from at most scratch->rows rows of float or double. */
shm_status shm_scorer_run(const shm_scorer *scorer, const shm_scratch *scratch, const void *rows,
                          int are_double, size_t count);

/* Sets the index and the score from one row's scores. */
void shm_scorer_decide(const shm_scorer *scorer, const float *scores, shm_result *result);

#endif
