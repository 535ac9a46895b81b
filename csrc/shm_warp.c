#include <math.h>

#include "shm.h"

#define SHM_KERNELS "shm_warp_kernels.h"
#define SHM_REAL_BYTES 4
#include "simd/shm_simd_each.h"

#define LARGEST_STEP 3 /* samples by which the lag may change from one segment to the next */

shm_status shm_spline_at(const float *knots, size_t count, const float *positions, float *out,
                         size_t out_count)
{
    if (!knots || !positions || !out || count < 4)
        return SHM_BAD_ARGUMENT;
    SHM_DISPATCH(spline_f32)(knots, (float)(count - 2), positions, out, out_count);
    return SHM_OK;
}

/* The correlation coefficient of one segment of the pattern with the signal, at each lag. */
static void correlate(const float *restrict signal, const float *restrict pattern, size_t segment,
                      size_t lags, float *restrict products, float *restrict energies)
{
    float energy = 0;
    for (size_t lag = 0; lag < lags; lag++)
        products[lag] = energies[lag] = 0;
    for (size_t i = 0; i < segment; i++) {
        energy += pattern[i] * pattern[i];
        for (size_t lag = 0; lag < lags; lag++) {
            products[lag] += pattern[i] * signal[i + lag];
            energies[lag] += signal[i + lag] * signal[i + lag];
        }
    }
    for (size_t lag = 0; lag < lags; lag++)
        products[lag] /= sqrtf(energy * energies[lag] + 1e-30f);
}

/* The lag of the previous segment from which `lag` is best reached, and the score of doing so. */
static size_t best_origin(const float *scores, size_t lags, size_t lag, float penalty, float *score)
{
    size_t best = lag;
    *score = scores[lag];
    for (size_t from = lag > LARGEST_STEP ? lag - LARGEST_STEP : 0; from < lags && from <= lag + LARGEST_STEP;
         from++) {
        const float step = (float)((int32_t)from - (int32_t)lag),
                    tried = scores[from] - penalty * step * step;
        best = tried > *score ? from : best;
        *score = tried > *score ? tried : *score;
    }
    return best;
}

shm_status shm_warp_path(const float *signal, const float *pattern, size_t segments, size_t segment,
                         size_t lags, float penalty, float *work, int32_t *path)
{
    if (!signal || !pattern || !work || !path || !segments || !segment || !lags || !(penalty >= 0))
        return SHM_BAD_ARGUMENT;
    float *energies = work + segments * lags, *scores = work, score;
    for (size_t s = 0; s < segments; s++) {
        scores = work + s * lags;
        correlate(signal + s * segment, pattern + s * segment, segment, lags, scores, energies);
        for (size_t lag = 0; s > 0 && lag < lags; lag++) {
            best_origin(scores - lags, lags, lag, penalty, &score);
            scores[lag] += score;
        }
    }
    size_t lag = 0;
    for (size_t other = 1; other < lags; other++)
        lag = scores[other] > scores[lag] ? other : lag;
    for (size_t s = segments; s-- > 0;) {
        path[s] = (int32_t)lag;
        if (s > 0)
            lag = best_origin(work + (s - 1) * lags, lags, lag, penalty, &score);
    }
    return SHM_OK;
}
