/* VMD, and the analytic signal of its modes, through the public calls. */
#include <string.h>

#include "check.h"

#define LONGEST 809
#define CHANNELS 2
#define MODES 3
#define FS 400.0
#define TWO_PI 6.283185307179586

static const double tones[MODES] = {12, 45, 110};
static unsigned char work[250000];

static union values {
    float single[MODES * CHANNELS * LONGEST + 1];
    double twice[MODES * CHANNELS * LONGEST + 1];
} samples, modes, resumed, residual, amplitude, phase, frequency;

static shm_precision precision;

static double get(const union values *array, size_t i)
{
    return precision == SHM_FLOAT32 ? array->single[i] : array->twice[i];
}

static void set(union values *array, size_t i, double value)
{
    if (precision == SHM_FLOAT32)
        array->single[i] = (float)value;
    else
        array->twice[i] = value;
}

static double tone(size_t mode, size_t channel, size_t j)
{
    return cos(TWO_PI * tones[mode] * (double)j / FS + (double)channel) * (double)(1 + mode);
}

/* NaN throughout, and flush with the end, where the address sanitizer watches. */
static void *workspace(size_t bytes) { return memset(work + sizeof work - bytes, 0xff, bytes); }

static shm_vmd *make_vmd(const shm_vmd_config *config)
{
    shm_vmd *vmd = NULL;
    size_t bytes = 0;
    CHECK(shm_vmd_size(config, &bytes) == SHM_OK && bytes <= sizeof work);
    CHECK(shm_vmd_init(config, work, bytes - 1, &vmd) == SHM_SMALL_WORKSPACE);
    CHECK(shm_vmd_init(config, workspace(bytes), bytes, &vmd) == SHM_OK);
    return vmd;
}

static void check_first_mode_is_steady(size_t n)
{
    const shm_hilbert_config config = {precision, n, FS};
    shm_hilbert *hilbert = NULL;
    size_t bytes = 0;
    CHECK(shm_hilbert_size(&config, &bytes) == SHM_OK && bytes <= sizeof work);
    CHECK(shm_hilbert_init(&config, work, bytes - 1, &hilbert) == SHM_SMALL_WORKSPACE);
    CHECK(shm_hilbert_init(&config, workspace(bytes), bytes, &hilbert) == SHM_OK);
    set(&amplitude, n, 7), set(&phase, n, 7), set(&frequency, n, 7);
    CHECK(shm_hilbert_run(hilbert, &modes, &amplitude, &phase, &frequency) == SHM_OK);
    CHECK(get(&amplitude, n) == 7 && get(&phase, n) == 7 && get(&frequency, n) == 7);
    for (size_t j = n / 3; j < n - n / 3; j += 5) {
        CHECK(fabs(get(&amplitude, j) - 1) < 0.03);
        CHECK(fabs(get(&phase, j) - TWO_PI * tones[0] * (double)j / FS) < 0.03);
        CHECK(fabs(get(&frequency, j) - tones[0]) < 1);
    }
    set(&modes, n - 1, NAN);
    CHECK(shm_hilbert_run(hilbert, &modes, &amplitude, &phase, &frequency) == SHM_NOT_FINITE);
}

static void check_tones(size_t n, double tau)
{
    const shm_vmd_config config = {precision, n, CHANNELS, MODES, FS, 2000, tau, 1e-5, 0};
    const size_t count = CHANNELS * n;
    shm_vmd *vmd = make_vmd(&config);
    shm_vmd_progress progress;
    double centres[MODES];
    for (size_t i = 0; i < count; i++)
        set(&samples, i, tone(0, i / n, i % n) + tone(1, i / n, i % n) + tone(2, i / n, i % n));
    set(&modes, MODES * count, 7), set(&residual, count, 7);

    CHECK(shm_vmd_start(vmd, &samples, NULL) == SHM_OK);
    CHECK(shm_vmd_iterate(vmd, 100, &progress) == SHM_OK && progress.converged);
    CHECK(shm_vmd_finish(vmd, &modes, &residual, centres) == SHM_OK);
    CHECK(shm_vmd_finish(vmd, &modes, &residual, centres) == SHM_BAD_ARGUMENT);
    CHECK(get(&modes, MODES * count) == 7 && get(&residual, count) == 7);
    for (size_t mode = 0; mode < MODES; mode++) {
        const size_t middle = n / 2 + mode;
        CHECK(fabs(centres[mode] - tones[mode]) < 0.2);
        CHECK(fabs(get(&modes, mode * count + n + middle) - tone(mode, 1, middle)) < 0.02);
    }
    for (size_t i = 0; i < count; i += 7) {
        const double sum = get(&modes, i) + get(&modes, count + i) + get(&modes, 2 * count + i);
        CHECK(fabs(sum + get(&residual, i) - get(&samples, i)) < 1e-5);
    }

    /* The same workspace again, one iteration at a time. */
    CHECK(shm_vmd_start(vmd, &samples, NULL) == SHM_OK);
    for (size_t done = 1, needed = progress.iterations; done <= needed; done++)
        CHECK(shm_vmd_iterate(vmd, 1, &progress) == SHM_OK && progress.converged == (done == needed));
    CHECK(shm_vmd_finish(vmd, &resumed, &residual, centres) == SHM_OK);
    CHECK(memcmp(&modes, &resumed, MODES * count * precision) == 0);

    check_first_mode_is_steady(n);
}

static void check_refusals(void)
{
    const shm_vmd_config good = {precision, 64, 1, 2, FS, 1000, 0, 1e-5, 0};
    shm_vmd_config bad[] = {good, good, good, good, good, good};
    bad[0].samples = 1;
    bad[1].modes = 0;
    bad[2].alpha = NAN;
    bad[3].tau = SHM_VMD_TAU_LIMIT;
    bad[4].channels = SIZE_MAX / 64;
    bad[5].fs = 0;
    size_t bytes;
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CHECK(shm_vmd_size(bad + i, &bytes) == SHM_BAD_ARGUMENT);

    shm_vmd *vmd = make_vmd(&good);
    shm_vmd_progress progress;
    const double too_high[] = {10, FS};
    CHECK(shm_vmd_iterate(vmd, 1, &progress) == SHM_BAD_ARGUMENT);
    CHECK(shm_vmd_start(vmd, &samples, too_high) == SHM_BAD_ARGUMENT);
    double centres[2];
    CHECK(shm_vmd_start(vmd, &samples, NULL) == SHM_OK);
    CHECK(shm_vmd_finish(vmd, &modes, &residual, centres) == SHM_OK); /* with no iteration */
    CHECK(get(&modes, 70) == 0 && get(&residual, 6) == get(&samples, 6));
    set(&samples, 63, INFINITY);
    CHECK(shm_vmd_start(vmd, &samples, NULL) == SHM_NOT_FINITE);
}

static void check_size_is_the_same_on_every_target(void)
{
    const shm_vmd_config config = {SHM_FLOAT32, 2000, 1, 6, FS, 1000, 0, 1e-5, 0};
    size_t bytes = 0;
    CHECK(shm_vmd_size(&config, &bytes) == SHM_OK && bytes == 65504);
}

int main(void)
{
    for (precision = SHM_FLOAT32; precision <= SHM_FLOAT64; precision += 4) {
        check_tones(600, 0);
        check_tones(LONGEST, 0);
        check_tones(LONGEST - 8, 0.01);
        check_refusals();
    }
    check_size_is_the_same_on_every_target();
    return check_summary();
}
