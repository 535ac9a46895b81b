/* A piecewise-straight curve, read in place from a model. */
#ifndef SHM_CURVE_H
#define SHM_CURVE_H

#include "shm_model.h"

#define SHM_LARGEST_STORED 1e9f

/* Straight between its knots, and beyond them. Each knot has `columns` means and as many variances. */
typedef struct {
    size_t count, columns;
    const float *knots, *means, *variances;
} shm_curve;

typedef struct {
    double mean, slope, variance;
    double beyond; /* how far outside the knots */
} shm_curve_point;

/* False for NaN too. */
int shm_all_within(const float *values, size_t count, float low, float high);

/* False unless there are two knots or more, rising, with bounded means and positive variances. */
int shm_curve_open(shm_curve *curve, shm_cursor *cursor, size_t count, size_t columns, int has_variances);

shm_curve_point shm_curve_at(const shm_curve *curve, double x, size_t column);

#endif
