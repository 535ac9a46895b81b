/* Two filters meet on a grid at twice the lower rate. The sharp one is a half-band filter on that grid, so it
   has fixed weights and half of them are zero. A short one moves between the grid and any other positions: it
   need only pass what the sharp one passes, and stop what would fold onto that.
   Both are Kaiser-windowed sincs. */
#include "shm_arena.h"
#include "shm_convolve.h"

/* Reaches are on each side, in samples at the lower rate. Beta trades stopband depth for transition width.
   These give the filter from the grid SHM_GRID_TAPS. */
#define SHARP_REACH (SHM_SHARP_TAPS / 2)
#define SHARP_BETA 9.85
#define SHORT_BETA 11.0
#define SHORT_REACH_BY_WIDTH 3.5 /* the reach that this beta needs, times the width of the transition */
#define PASSBAND 0.45            /* of the lower rate */
#define WIDEST_TRANSITION 0.9    /* from the sharp stopband, at 0.55, to what the grid folds onto it */
#define LEAST_PHASES 256         /* rows of the short filter's table, for each sample at the lower rate */

/* A step this near to the decimation makes its own grid, every other point of which is an output. */
#define SAME_STEP 0.0051

#define BLOCK 512 /* samples at the lower rate that are worked on at a time, on the stack */

#define ONE_SAMPLE 4294967296.0

/* Positions, as whole samples from some origin and fractions in 1 / ONE_SAMPLE. */
typedef struct {
    uint32_t whole[SHM_CHUNK], fraction[SHM_CHUNK];
} places;

/* The short filter at evenly spaced phases, between which it is interpolated linearly. */
typedef struct {
    uint32_t taps;       /* a multiple of SHM_MAX_LANES */
    uint32_t phase_bits; /* there is one row more than phases, so that the last has a neighbour */
    float *rows;
} table;

struct shm_resampler {
    double decimation; /* at least 1 */
    table to_grid, from_grid;
    float sharp[2 * SHARP_REACH];
};

/* The position inside a signal that has the same value, once the signal is mirrored at both ends. */
static double folded(double position, size_t count)
{
    const double last = (double)(count - 1);
    position = fabs(position);
    if (position >= 2 * last)
        position = count > 1 ? fmod(position, 2 * last) : 0;
    return position > last ? 2 * last - position : position;
}

/* How many outputs span a few whole samples, as they do between nominal rates; 0 if none do, or if every
   output falls on a sample. */
static size_t phase_period(double step, size_t *spacing)
{
    for (*spacing = 1; *spacing <= 4 && step > 1e-6 && step != floor(step); ++*spacing) {
        const double period = floor((double)*spacing / step + 0.5);
        if (fabs(period * step - (double)*spacing) < 1e-12)
            return (size_t)period;
    }
    return 0;
}

static size_t whole_chunks(size_t count) { return (count + SHM_CHUNK - 1) / SHM_CHUNK * SHM_CHUNK; }

#define SHM_KERNELS "shm_resample_kernels.h"
#define SHM_REAL_BYTES 4
#include "simd/shm_simd_each.h"

static double bessel_i0(double x)
{
    double term = 1, sum = 1;
    for (int k = 1; term > 1e-9 * sum; k++) {
        term *= x * x / (4 * k * k);
        sum += term;
    }
    return sum;
}

static double windowed_sinc(double crossings, double reach, double beta)
{
    const double angle = SHM_PI * crossings, edge = crossings / reach;
    if (fabs(edge) >= 1)
        return 0;
    return (angle == 0 ? 1 : sin(angle) / angle) * bessel_i0(beta * sqrt(1 - edge * edge));
}

static void scale_to_sum(float *weights, size_t count, double wanted)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += weights[i];
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)(weights[i] * (wanted / sum));
}

/* For a signal with `stretch` samples to each at the lower rate. It also stops the signal's own rate, where a
   constant has its first image, so that all phases have one gain. */
static table make_table(shm_arena *arena, double stretch)
{
    const double least_reach = SHORT_REACH_BY_WIDTH / fmin(stretch - PASSBAND, WIDEST_TRANSITION);
    const uint32_t taps = (uint32_t)shm_padded((size_t)ceil(2 * least_reach * stretch));
    const double reach = taps / 2.0 / stretch, cut_off = fmin((PASSBAND + stretch) / 2, 1);
    uint32_t phase_bits = 1;
    while ((1u << phase_bits) * stretch < LEAST_PHASES)
        phase_bits++;
    const uint32_t phases = 1u << phase_bits;
    float *const rows = shm_arena_take_lines(arena, (size_t)(phases + 1) * taps, sizeof(float));
    for (uint32_t phase = 0; rows && 2 * phase <= phases; phase++) {
        float *const row = rows + (size_t)phase * taps, *const mirror =
                                                            rows + (size_t)(phases - phase) * taps;
        const double centre = taps / 2.0 - 1 + (double)phase / phases;
        for (uint32_t tap = 0; tap < taps; tap++)
            row[tap] =
                (float)windowed_sinc(2 * cut_off * (tap - centre) / stretch, 2 * cut_off * reach, SHORT_BETA);
        scale_to_sum(row, taps, 1);
        for (uint32_t tap = 0; tap < taps; tap++)
            mirror[taps - 1 - tap] = row[tap];
    }
    return (table){taps, phase_bits, rows};
}

static shm_resampler *lay_out(shm_arena *arena, double decimation)
{
    shm_resampler *const resampler = SHM_ARENA_STRUCT(arena, shm_resampler, 320);
    const table from_grid = make_table(arena, 2);
    const table to_grid = decimation == 1 || decimation == 2 ? from_grid : make_table(arena, decimation);
    if (!resampler)
        return NULL;
    resampler->decimation = decimation;
    resampler->to_grid = to_grid;
    resampler->from_grid = from_grid;
    for (int tap = 0; tap < 2 * SHARP_REACH; tap++)
        resampler->sharp[tap] = (float)windowed_sinc(tap + 0.5 - SHARP_REACH, SHARP_REACH, SHARP_BETA);
    scale_to_sum(resampler->sharp, 2 * SHARP_REACH, 1);
    return resampler;
}

shm_status shm_resampler_size(double decimation, size_t *bytes)
{
    shm_arena arena = shm_arena_on(NULL);
    if (!(decimation > 0 && decimation <= SHM_RESAMPLE_MAX_DECIMATION))
        return SHM_BAD_ARGUMENT;
    lay_out(&arena, fmax(decimation, 1));
    return shm_arena_size(&arena, bytes);
}

shm_status shm_resampler_init(double decimation, void *work, size_t work_bytes, shm_resampler **resampler)
{
    shm_arena arena = shm_arena_on(work);
    size_t needed = 0;
    SHM_TRY(shm_resampler_size(decimation, &needed));
    SHM_TRY(shm_arena_check(needed, work, work_bytes, resampler));
    *resampler = lay_out(&arena, fmax(decimation, 1));
    return SHM_OK;
}

shm_status shm_resample(const shm_resampler *resampler, const float *samples, size_t count,
                        const double *positions, double step, float *out, size_t out_count)
{
    if (!resampler || !samples || !out || count > PTRDIFF_MAX / sizeof(float))
        return SHM_BAD_ARGUMENT;
    /* Even steps need only their ends checked. */
    for (size_t i = 0; i < out_count; i = positions || i + 1 == out_count ? i + 1 : out_count - 1) {
        const double position = positions ? positions[i] : (double)i * step;
        if (!(position >= 0 && position < (double)count))
            return SHM_BAD_ARGUMENT;
    }
    const double decimation = resampler->decimation;
    if (!positions && decimation > 1 && fabs(step - decimation) <= SAME_STEP * decimation)
        SHM_DISPATCH(decimate_f32)(resampler, samples, count, step, out, out_count);
    else
        SHM_DISPATCH(resample_f32)(resampler, samples, count, positions, step, out, out_count);
    return SHM_OK;
}

shm_status shm_dejitter(const float *samples, size_t channels, size_t count, const float *lateness,
                        const float *back, float *out)
{
    if (!samples || !lateness || !back || !out || count < 2)
        return SHM_BAD_ARGUMENT;
    const size_t stop = SHM_DISPATCH(dejitter_inside_f32)(samples, channels, count, lateness, back, out);
    for (size_t i = 0; i < count; i = i == 1 ? stop : i + 1) {
        const size_t left = i ? i - 1 : 0, right = i + 1 < count ? i + 1 : i;
        const float share = back[i] / ((float)(right - left) + lateness[right] - lateness[left]);
        for (size_t at = 0; at < channels * count; at += count)
            out[at + i] = samples[at + i] - share * (samples[at + right] - samples[at + left]);
    }
    return SHM_OK;
}
