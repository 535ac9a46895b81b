/* MFCC with the paper's settings, then VMD in float and in double, with a mark on each side of each. */
#include <math.h>

#include "mark.h"
#include "shm.h"

#define MFCC_SAMPLES 60000
#define VMD_SAMPLES 2000
#define MODES 6
#define ITERATIONS 20

static unsigned char work[1 << 20];
static float x[MFCC_SAMPLES], coefficients[6 * 61];
static double wide[VMD_SAMPLES], modes[MODES * VMD_SAMPLES], residual[VMD_SAMPLES], centres[MODES];

static int run_mfcc(void)
{
    const shm_mfcc_config config = {{10000, 0, 5000, 61, SHM_SPACING_MEL}, 0, 6, 16384};
    shm_mfcc *mfcc;
    if (shm_mfcc_init(&config, work, sizeof work, &mfcc))
        return 1;
    mark();
    const shm_status status = shm_mfcc_run(mfcc, x, MFCC_SAMPLES, coefficients);
    mark();
    return status != SHM_OK;
}

static int run_vmd(shm_precision precision, const void *samples)
{
    const shm_vmd_config config = {precision, VMD_SAMPLES, 1, MODES, 400, 1000, 0, 0, 0};
    shm_vmd_progress progress;
    shm_vmd *vmd;
    if (shm_vmd_init(&config, work, sizeof work, &vmd))
        return 1;
    mark();
    const int failed = shm_vmd_start(vmd, samples, NULL) || shm_vmd_iterate(vmd, ITERATIONS, &progress) ||
                       shm_vmd_finish(vmd, modes, residual, centres);
    mark();
    return failed;
}

int main(void)
{
    uint32_t noise = 1;
    for (size_t i = 0; i < MFCC_SAMPLES; i++, noise = noise * 1664525 + 1013904223)
        x[i] = (float)noise / 4294967296.0f - 0.5f;
    for (size_t i = 0; i < VMD_SAMPLES; i++) {
        for (size_t mode = 1; mode <= MODES; mode++)
            x[i] += sinf(0.3f * (float)(mode * i));
        wide[i] = x[i];
    }
    return run_mfcc() || run_vmd(SHM_FLOAT32, x) || run_vmd(SHM_FLOAT64, wide);
}
