/* ---- Monitoring a bridge from sensors fixed to it ---------------------------------------------------- */
#ifndef SHM_MONITOR_API_H
#define SHM_MONITOR_API_H

#include "shm.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SHM_MAX_MODES 32
#define SHM_MONITOR_MAX_SAMPLES 16777216 /* in each channel; the workspace does not grow with the record */

/* Why a record was not judged. The values are stored in users' files and never change. */
typedef enum {
    SHM_JUDGED = 0,
    SHM_ABSTAIN_LENGTH,     /* too short for the model, or above SHM_MONITOR_MAX_SAMPLES */
    SHM_ABSTAIN_NOT_FINITE, /* NaN or infinity */
    SHM_ABSTAIN_DEAD,       /* a sensor is constant, stuck, or no longer moves with the bridge */
    SHM_ABSTAIN_CLIPPED,
    SHM_ABSTAIN_SWAPPED,   /* the mode shapes fit the baseline only with sensors exchanged or turned over */
    SHM_ABSTAIN_NO_DECAY,  /* the model reads free decays, and the record holds none */
    SHM_ABSTAIN_FEW_MODES, /* under half of the modes were seen, or too few to tell weather from change */
    SHM_ABSTAIN_COLD,      /* colder than the baseline, by the thermometer or by the frequencies */
    SHM_ABSTAIN_WARM
} shm_abstention;

/* A short English phrase; never NULL. */
const char *shm_abstention_text(shm_abstention reason);

/* The modes of one record, in the model's order. A mode that was not seen holds NaN. */
typedef struct {
    shm_abstention reason;
    int32_t channel; /* the sensor at fault, or -1 */
    uint32_t modes;
    float frequency[SHM_MAX_MODES];   /* Hz */
    float uncertainty[SHM_MAX_MODES]; /* Hz, one standard deviation */
    float damping[SHM_MAX_MODES];     /* share of critical; NaN under continuous traffic */
    const float *shapes; /* modes x channels, each of norm 1; lies in the workspace until the next record */
} shm_measurement;

/* The evidence so far. Zero it to start, and to reset an alarm. It holds no pointers: store its bytes to
   outlast a power cut. It belongs to the model that first used it. */
typedef struct {
    uint32_t version, model_checksum;
    uint8_t alarm, missing_mode;
    uint16_t missing_run;
    uint32_t abstentions;
    float drift[SHM_MAX_MODES + 1];
} shm_monitor_state;

typedef struct {
    shm_abstention reason; /* SHM_JUDGED, or why not */
    int flagged;           /* this record is unusual, as 1% of healthy ones are */
    int alarm;             /* a change is confirmed; stays on until the state is zeroed */
    int unwatched;         /* a long run of abstentions, or without one mode: no alarm is no comfort */
    float p_value;         /* NaN where not judged */
    float evidence;        /* the alarm comes on when this reaches `threshold` */
    float threshold;
    float score; /* what the p-value is read from: about standard normal on a healthy bridge */
    float surprise[SHM_MAX_MODES + 1]; /* standard deviations: one a mode, then one for the thermometer */
    float residual[SHM_MAX_MODES];     /* ln of the frequency over a healthy one in this weather, or NaN */
    float corrected[SHM_MAX_MODES];    /* Hz in the baseline's typical weather, or NaN */
} shm_assessment;

typedef struct shm_monitor shm_monitor;

shm_status shm_monitor_size(const shm_model *model, size_t *bytes);
shm_status shm_monitor_init(const shm_model *model, void *work, size_t work_bytes, shm_monitor **monitor);

/* Finds the modes in a record. A bad record is no error: it gives SHM_OK and a `reason`, which
   shm_monitor_judge must still see, so that a failing sensor leads to `unwatched`.
   SHM_BAD_MODEL where the model takes rows of frequencies. */
shm_status shm_monitor_measure(shm_monitor *monitor, const float *samples, size_t count,
                               shm_measurement *measurement);

/* Weighs one measurement against the baseline and adds it to `state`. Pass records in order of time.
   `temperature` is in the baseline's unit, or NAN. For frequencies from elsewhere, zero a measurement and set
   `modes` and `frequency`. SHM_BAD_ARGUMENT where the state is damaged or belongs to another model. */
shm_status shm_monitor_judge(shm_monitor *monitor, const shm_measurement *measurement, float temperature,
                             shm_monitor_state *state, shm_assessment *assessment);

#ifdef __cplusplus
}
#endif

#endif
