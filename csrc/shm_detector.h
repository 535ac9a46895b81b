/* From one record's frequencies to a p-value and the alarm. docs/monitor-format.md specifies the fields. */
#ifndef SHM_DETECTOR_H
#define SHM_DETECTOR_H

#include "shm_arena.h"
#include "shm_curve.h"

typedef struct {
    uint32_t modes, channels, weather_knots, thermal_knots, tail_knots;
    uint32_t patience; /* abstentions in a run before the bridge counts as unwatched */
    float allowance, threshold;
    float warmest_index, coldest_index, index_mean, index_variance;
    float lowest_temperature, highest_temperature;
} shm_detector_head;

typedef struct {
    shm_detector_head head;
    const float *centres, *noise_gains, *noise_limits, *correlation;
    /* Sun on one span moves the shapes along `shape_axis`, and frequencies by `bends` times the square. */
    const float *shape_means, *shape_axis, *bends, *bend_errors;
    shm_curve weather; /* each mode's log frequency, against the weather index */
    shm_curve thermal; /* the weather index, against temperature; may be empty */
    shm_curve tail;    /* the log of the p-value, against the score; has no variances */
    double *factor, *observed, *noise, *whitened, *surprise;
} shm_detector;

/* Reads and checks the section DETE. */
shm_status shm_detector_open(shm_detector *detector, const shm_model *model);
void shm_detector_lay_out(shm_detector *detector, shm_arena *arena);

/* Sets all of `result` but `unwatched`, and the state's drift and alarm. */
void shm_detector_judge(shm_detector *detector, const shm_measurement *measurement, float temperature,
                        shm_monitor_state *state, shm_assessment *result);

#endif
