#include "shm_vmd_features.h"

#include <float.h>

#include "shm_hilbert.h"
#include "shm_vmd.h"

#define MOST_SAMPLES 1048576u
#define MOST_ITERATIONS 100000u

/* The start of the VMDS section. */
typedef struct {
    double alpha, tau, tolerance;
    uint32_t modes, max_iterations, has_centres, reserved;
} stored_settings;

/* The longest length up to `count` with no prime factor above 7. Others would need a convolution, in
   several times the memory. */
static size_t usable_length(size_t count)
{
    for (;; count--) {
        size_t left = count;
        for (size_t factor = 2; factor <= 7; factor++)
            while (left % factor == 0)
                left /= factor;
        if (left == 1)
            return count;
    }
}

SHM_SET_UP shm_status shm_vmd_features_setup(shm_vmd_features *features, shm_arena *arena, shm_cursor section,
                                             double fs, size_t fewest, size_t most)
{
    stored_settings stored;
    if (!shm_cursor_read(&section, &stored, sizeof stored))
        return SHM_BAD_MODEL;
    shm_vmd_config config = {SHM_FLOAT32, fewest,           1, stored.modes, fs, stored.alpha,
                             stored.tau,  stored.tolerance, 0};
    features->config = config;
    features->max_iterations = stored.max_iterations;
    features->first_centres =
        stored.has_centres ? shm_cursor_take(&section, 1, stored.modes, sizeof(double)) : NULL;
    if (!section.next || !shm_vmd_is_valid(&config) || stored.modes > SHM_MAX_MODES ||
        stored.max_iterations == 0 || stored.max_iterations > MOST_ITERATIONS || fewest > most ||
        most > MOST_SAMPLES)
        return SHM_BAD_MODEL;

    /* A shorter transform may have the larger tables, so every length is measured. */
    shm_arena largest = shm_arena_on(NULL);
    for (size_t count = most; count >= fewest; count = config.samples - 1) {
        shm_arena measuring = shm_arena_on(NULL);
        shm_vmd measured;
        config.samples = usable_length(count);
        shm_vmd_layout(&measured, &measuring, &config, 1);
        shm_arena_merge(&largest, &measuring);
    }
    /* Not from the start of a line: a stream's first channel waits at this very place. */
    features->work = shm_arena_take(arena, largest.used, 1);
    return SHM_OK;
}

static void subtract_mean(const float *x, size_t count, float *out)
{
    const float first = x[0]; /* gravity goes first, or the sum would lose the vibration's digits */
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += out[i] = x[i] - first;
    const float mean = sum / (float)count;
    for (size_t i = 0; i < count; i++)
        out[i] -= mean;
}

/* A mode that an update leaves as it is equals the remainder times gain / (1 - gain), which this gives. So
   the centres and one spectrum give back any mode, and the modes' memory is free for the transforms. */
static float ratio_to_remainder(int32_t bin, float centre, float knee)
{
    const float distance = (float)bin - centre;
    return knee / (distance * distance + FLT_EPSILON);
}

/* The knee and a mode's centre, counted in bins. */
static float knee_of(const shm_vmd *vmd) { return (float)(vmd->knee / (vmd->bin_width * vmd->bin_width)); }

static float centre_of(const shm_vmd *vmd, size_t mode)
{
    return ((const float *)vmd->centres)[mode] / (float)vmd->bin_width;
}

/* Replaces the remainder by the one at which these centres come to rest. */
static void settle_remainder(const shm_vmd *vmd)
{
    const int32_t bins = (int32_t)vmd->config.samples;
    float *const remainder = vmd->remainders, *const shares = vmd->modes;
    for (size_t mode = 0; mode < vmd->config.modes; mode++) {
        const float knee = knee_of(vmd), centre = centre_of(vmd, mode);
        const float *const spectrum = shares + mode * vmd->stride;
        for (int32_t bin = 0; bin < bins; bin++) {
            remainder[bin] += spectrum[bin];
            shares[bin] = (mode ? shares[bin] : 1) + ratio_to_remainder(bin, centre, knee);
        }
    }
    for (int32_t bin = 0; bin < bins; bin++)
        remainder[bin] /= shares[bin];
}

static void settled_mode(const shm_vmd *vmd, size_t mode, float *spectrum)
{
    const float knee = knee_of(vmd), centre = centre_of(vmd, mode), *const remainder = vmd->remainders;
    for (int32_t bin = 0; bin < (int32_t)vmd->config.samples; bin++)
        spectrum[bin] = remainder[bin] * ratio_to_remainder(bin, centre, knee);
}

/* Hoare's selection: puts the value of that rank in its place, with none larger before it or smaller after.
 */
static void select_rank(float *x, int32_t count, int32_t rank)
{
    for (int32_t low = 0, high = count - 1; low < high;) {
        const float pivot = x[rank];
        int32_t up = low, down = high;
        while (up <= down) {
            while (x[up] < pivot)
                up++;
            while (pivot < x[down])
                down--;
            if (up <= down) {
                const float swapped = x[up];
                x[up++] = x[down];
                x[down--] = swapped;
            }
        }
        low = down < rank ? up : low;
        high = rank < up ? down : high;
    }
}

/* The values of rank count / 4, count / 2 and 3 count / 4. Reorders `x`. */
static void find_quartiles(float *x, int32_t count, float *quartiles)
{
    const int32_t lower = count / 4, middle = count / 2, upper = 3 * count / 4;
    select_rank(x, count, middle);
    quartiles[1] = x[middle];
    select_rank(x, middle, lower);
    select_rank(x + middle, count - middle, upper - middle);
    quartiles[0] = x[lower];
    quartiles[2] = x[upper];
}

shm_status shm_vmd_features_run(shm_vmd_features *features, const float *x, size_t count, float *values)
{
    const size_t n = features->config.samples = usable_length(count), modes = features->config.modes;
    shm_arena arena = shm_arena_on(features->work);
    shm_vmd vmd;
    shm_vmd_progress progress;
    double centres[SHM_MAX_MODES];
    shm_vmd_layout(&vmd, &arena, &features->config, 1);
    shm_dct_prepare(&vmd.dct);
    subtract_mean(x, n, vmd.remainders);
    SHM_TRY(shm_vmd_start(&vmd, vmd.remainders, features->first_centres));
    SHM_TRY(shm_vmd_iterate(&vmd, features->max_iterations, &progress));
    shm_vmd_rank(&vmd, centres);
    settle_remainder(&vmd);

    shm_dct_prepare(&vmd.dct);
    shm_hilbert hilbert = {vmd.dct.dft, vmd.config.fs};
    float *const spare = hilbert.dft.bands, *const mode = hilbert.dft.im;
    for (size_t rank = 0; rank < modes; rank++, values += SHM_VALUES_A_MODE) {
        settled_mode(&vmd, vmd.order[rank], spare);
        shm_dct_inverse_pair(&vmd.dct, (const void *[]){spare, spare}, 1, (void *[]){mode, mode});
        SHM_TRY(shm_hilbert_run(&hilbert, mode, spare, spare, spare));
        values[0] = (float)centres[rank];
        find_quartiles(spare, (int32_t)n, values + 1);
    }
    return SHM_OK;
}
