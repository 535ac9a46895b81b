/* Variational mode decomposition and the analytic signal. */
#ifndef SHM_VMD_API_H
#define SHM_VMD_API_H

#include "shm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The type behind the `void *` arrays below, and of all arithmetic on them. The value is its size. */
typedef enum { SHM_FLOAT32 = 4, SHM_FLOAT64 = 8 } shm_precision;

#define SHM_MAX_TRANSFORM_SAMPLES 100000000u

/* ---- Variational mode decomposition ---------------------------------------------------------------------
 */

#define SHM_VMD_MAX_MODES 1000u
#define SHM_VMD_MIN_ALPHA 1e-6
#define SHM_VMD_MAX_ALPHA 1e15
#define SHM_VMD_TAU_LIMIT 4.0

typedef struct {
    shm_precision precision;
    size_t samples;  /* in each channel; 2 to SHM_MAX_TRANSFORM_SAMPLES */
    size_t channels; /* at least 1; all share the centre frequencies */
    size_t modes;    /* 1 to SHM_VMD_MAX_MODES */
    double fs;       /* Hz */
    /* Each mode's filter is 1 / (1 + alpha ((f - centre) / fs)^2), so more makes narrower modes.
       SHM_VMD_MIN_ALPHA to SHM_VMD_MAX_ALPHA. */
    double alpha;
    /* The step of the multiplier that forces the modes to add up to the signal, below SHM_VMD_TAU_LIMIT.
       0 leaves noise in the residual. */
    double tau;
    /* Converged once an iteration's squared change of each mode, over the mode's energy, sums to less than
       this. 0 never converges. */
    double tolerance;
    /* If above 0, the squared changes themselves must also sum to less than this, in the samples' unit
       squared. */
    double absolute_tolerance;
} shm_vmd_config;

typedef struct {
    size_t iterations; /* since shm_vmd_start */
    int converged;
} shm_vmd_progress;

typedef struct shm_vmd shm_vmd;

shm_status shm_vmd_size(const shm_vmd_config *config, size_t *bytes);
shm_status shm_vmd_init(shm_vmd **vmd, const shm_vmd_config *config, void *work, size_t bytes);

/* Begins on a record, which must stay in place until shm_vmd_finish. `centres` holds a starting frequency for
   each mode, 0 to fs / 2, or is NULL to start on the spectrum's peaks. Refuses NaN and infinity. */
shm_status shm_vmd_start(shm_vmd *vmd, const void *samples, const double *centres);

/* Runs until convergence, or for `limit` more iterations; call it again to go on. */
shm_status shm_vmd_iterate(shm_vmd *vmd, size_t limit, shm_vmd_progress *progress);

/* Writes modes[mode][channel][sample] in ascending order of centres[mode], in Hz, and what they leave of the
   record as residual[channel][sample]. */
shm_status shm_vmd_finish(shm_vmd *vmd, void *modes, void *residual, double *centres);

/* ---- The analytic signal --------------------------------------------------------------------------------
 */

typedef struct {
    shm_precision precision;
    size_t samples; /* 2 to SHM_MAX_TRANSFORM_SAMPLES */
    double fs;      /* Hz */
} shm_hilbert_config;

typedef struct shm_hilbert shm_hilbert;

shm_status shm_hilbert_size(const shm_hilbert_config *config, size_t *bytes);
shm_status shm_hilbert_init(shm_hilbert **hilbert, const shm_hilbert_config *config, void *work,
                            size_t bytes);

/* Writes, for each sample of one signal taken as periodic, the analytic signal's amplitude, its unwrapped
   phase in radians, and the phase's central difference in Hz (one-sided at the ends). */
shm_status shm_hilbert_process(shm_hilbert *hilbert, const void *samples, void *amplitude, void *phase,
                               void *frequency);

#ifdef __cplusplus
}
#endif

#endif
