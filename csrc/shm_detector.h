/* From one record's frequencies to its innovation and p-value. See docs/monitor-format.md for the fields. */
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

/* What the fit learned by trying itself. Version 1 has none of it. */
typedef struct {
    uint32_t longest_repeat; /* of one row, that a coarsely rounded table shows by chance */
    float slow_allowance, slow_threshold, smallest_change;
    float latent_offset, latent_variance, latent_gain; /* of reading the latent factor from the shapes */
} shm_detector_trial;

/* The head of DET3, which versions 1 and 2 lack. */
typedef struct {
    uint32_t persistence; /* undated records that an alarm takes at least */
    uint32_t conditions, days;
} shm_detector_extent;

/* What else the evidence needs to know of the record at hand. */
typedef struct {
    int weighed;   /* its innovation is known */
    int far_below; /* a mode lies below all that weather can do */
    int thermometer_sticks;
    float temperature; /* NaN unless it was used */
    double latent;     /* the factor, in its standard deviations */
    double by_modes;   /* the score that the modes give without the thermometer */
} shm_finding;

typedef struct {
    shm_detector_head head;
    shm_detector_trial trial;
    shm_detector_extent extent;
    const float *conditions, *scatter, *days; /* the tables of DET3, or NULL */
    /* Weather indices. Below the first, the curve is no guide: it ends there, or frost has set its slope. */
    float thawed_index, coldest_day;
    const float *centres, *noise_gains, *noise_limits, *correlation;
    /* Sun on one span moves the shapes along `shape_axis`, and frequencies by `bends` times the square. */
    const float *shape_means, *shape_axis, *bends, *bend_errors;
    shm_curve weather;           /* each mode's log frequency, against the weather index */
    shm_curve thermal;           /* the weather index, against temperature; may be empty */
    shm_curve tail;              /* the log of the p-value, against the score; has no variances */
    shm_curve latent;            /* how a latent factor moves each mode, against the index; may be empty */
    const float *latent_weights; /* of each change of shape */
    shm_finding found;
    float *own_innovation; /* less what an error of the clock or the thermometer explains */
    double *centre;        /* of each log frequency, in the record's conditions and at the accepted level */
    double *factor, *observed, *noise, *whitened, *innovation;
} shm_detector;

/* Reads and checks the sections DETE, DET2 and DET3. */
shm_status shm_detector_open(shm_detector *detector, const shm_model *model);
void shm_detector_lay_out(shm_detector *detector, shm_arena *arena);

/* Sets what `result` says of this record alone. The state only remembers the last row and reading.
   `accepted` is each mode's level over the baseline's, or NULL. */
void shm_detector_weigh(shm_detector *detector, const shm_measurement *measurement,
                        const shm_occasion *occasion, const float *accepted, shm_monitor_state *state,
                        shm_assessment *result);

/* Judges after all a record that was only outside the baseline's weather, by its modes alone. */
void shm_detector_admit(const shm_detector *detector, const shm_measurement *measurement,
                        shm_assessment *result);

/* Of the finite ones among `count` values, at most SHM_MAX_MODES, that lie `stride` apart; or NaN. */
float shm_median(const float *values, size_t count, size_t stride);

#endif
