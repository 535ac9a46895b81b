#include "shm_curve.h"

#include <math.h>

int shm_all_within(const float *values, size_t count, float low, float high)
{
    for (size_t i = 0; i < count; i++)
        if (!(values[i] >= low && values[i] <= high))
            return 0;
    return 1;
}

int shm_curve_open(shm_curve *curve, shm_cursor *cursor, size_t count, size_t columns, int has_variances)
{
    const size_t variance_columns = has_variances ? columns : 0;
    curve->count = count;
    curve->columns = columns;
    curve->knots = shm_cursor_take(cursor, count, 1, sizeof(float));
    curve->means = shm_cursor_take(cursor, count, columns, sizeof(float));
    curve->variances = has_variances ? shm_cursor_take(cursor, count, columns, sizeof(float)) : NULL;
    int sound = cursor->next && count >= 2 &&
                shm_all_within(curve->knots, count, -SHM_LARGEST_STORED, SHM_LARGEST_STORED) &&
                shm_all_within(curve->means, count * columns, -SHM_LARGEST_STORED, SHM_LARGEST_STORED) &&
                shm_all_within(curve->variances, count * variance_columns, 1e-30f, SHM_LARGEST_STORED);
    for (size_t i = 1; sound && i < count; i++)
        sound = curve->knots[i] > curve->knots[i - 1];
    return sound;
}

shm_curve_point shm_curve_at(const shm_curve *curve, double x, size_t column)
{
    size_t low = 0;
    for (size_t high = curve->count - 1; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        if (x < curve->knots[middle])
            high = middle;
        else
            low = middle;
    }
    const size_t left = low * curve->columns + column, right = left + curve->columns;
    const double from = curve->knots[low], to = curve->knots[low + 1];
    const double inside = fmax(from, fmin(to, x)), share = (inside - from) / (to - from);
    shm_curve_point point = {0, ((double)curve->means[right] - curve->means[left]) / (to - from), 0,
                             x - inside};
    point.mean = curve->means[left] + point.slope * (x - from);
    if (curve->variances)
        point.variance = (1 - share) * curve->variances[left] + share * curve->variances[right];
    return point;
}
