/* The pyshm core: signal processing and inference for bridge monitoring, in C99 with libm alone.

   Memory    Nothing allocates. Ask X_size for the bytes, give X_init a workspace of any alignment, then
             process. Sizes are the same on every target. A workspace must not move after X_init.
   Threads   There are no mutable globals. A model is read-only and may be shared; a workspace serves one
             thread at a time.
   Samples   Channels lie one after another, `count` samples in each. Inputs are never written. */
#ifndef SHM_H
#define SHM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHM_VERSION_MAJOR 0
#define SHM_VERSION_MINOR 3
#define SHM_VERSION_PATCH 0

typedef enum {
    SHM_OK = 0,
    SHM_BAD_ARGUMENT,    /* a null pointer, or a setting outside its stated range */
    SHM_SMALL_WORKSPACE, /* fewer bytes than the size call asks for */
    SHM_BAD_MODEL,       /* damaged, cut short, or of another kind than the call needs */
    SHM_NEWER_MODEL,     /* written in a format that this core predates */
    SHM_TOO_SHORT,       /* fewer samples than the model or the settings need */
    SHM_TOO_LONG,        /* more than they have room for */
    SHM_NOT_FINITE,      /* NaN, infinity, or values so large that the result overflows */
    SHM_DEAD,            /* a channel is constant, or sticks at one value */
    SHM_CLIPPED,         /* a channel piles up at the end of its range */
    SHM_EMPTY_FILTER     /* a filter lies between two bins: raise n_fft, or use fewer filters */
} shm_status;

/* A short English phrase; never NULL. */
const char *shm_status_text(shm_status status);

/* The vector path in use: "avx512", "avx2", "sse2", "neon" or "scalar". */
const char *shm_simd_path(void);

/* ---- Real FFT ---------------------------------------------------------------------------------------- */

#define SHM_MAX_FFT 16777216u

typedef struct shm_fft shm_fft;

/* `size` is a power of two, from 2 to SHM_MAX_FFT. */
shm_status shm_fft_size(size_t size, size_t *bytes);
shm_status shm_fft_init(size_t size, void *work, size_t work_bytes, shm_fft **fft);

/* `size` samples give bins 0 to size / 2, unnormalised. */
shm_status shm_fft_run(shm_fft *fft, const float *x, float *re, float *im);

/* ---- MFCC -------------------------------------------------------------------------------------------- */

#define SHM_MAX_FILTERS 1024u
#define SHM_MAX_FRAMES 65536u

enum {
    SHM_SPACING_MEL = 0, /* edges even in 5 ln(1 + f / 5 Hz): fine where a bridge's low modes are */
    SHM_SPACING_EVEN = 1 /* edges even in Hz */
};

typedef struct {
    double fs;         /* Hz */
    double fmin, fmax; /* Hz; the outer edges, with 0 <= fmin < fmax <= fs / 2 */
    uint32_t filters;  /* 1 to SHM_MAX_FILTERS; more of them need a larger FFT */
    uint32_t spacing;  /* SHM_SPACING_MEL or SHM_SPACING_EVEN */
} shm_bank_config;

typedef struct {
    shm_bank_config bank; /* the triangular filters that sum each frame's power */
    double overlap;       /* the share of a frame that the next one repeats, in [0, 1) */
    uint32_t frames;      /* 1 to SHM_MAX_FRAMES; they divide the record among them, whatever its length */
    uint32_t n_fft; /* a power of two; bounds the frame's length, and costs 8 bytes of workspace a point */
} shm_mfcc_config;

typedef struct shm_mfcc shm_mfcc;

/* The least n_fft that holds a frame of a `count`-sample record and leaves no filter empty. */
shm_status shm_mfcc_smallest_fft(const shm_mfcc_config *config, size_t count, uint32_t *n_fft);

shm_status shm_mfcc_size(const shm_mfcc_config *config, size_t *bytes);
shm_status shm_mfcc_init(const shm_mfcc_config *config, void *work, size_t work_bytes, shm_mfcc **mfcc);

/* One channel gives frames x filters coefficients. */
shm_status shm_mfcc_run(shm_mfcc *mfcc, const float *x, size_t count, float *coefficients);

/* The samples in each of `frames` frames that divide a `count`-sample record. */
size_t shm_mfcc_frame_length(size_t count, size_t frames, double overlap);

/* The samples from the start of one frame of `length` samples to the start of the next. */
size_t shm_mfcc_frame_hop(size_t length, double overlap);

/* The first steps of shm_mfcc_run. The first writes the Hann window of one frame of a `count`-sample record,
   and the second frames x (n_fft / 2 + 1) powers. */
shm_status shm_mfcc_window(shm_mfcc *mfcc, size_t count, float *window);
shm_status shm_mfcc_power(shm_mfcc *mfcc, const float *x, size_t count, float *power);

/* The type behind the `void *` arrays below, and of all arithmetic on them. The value is its size. */
typedef enum { SHM_FLOAT32 = 4, SHM_FLOAT64 = 8 } shm_precision;

#define SHM_MAX_TRANSFORM_SAMPLES 100000000u

/* ---- Variational mode decomposition ------------------------------------------------------------------ */

#define SHM_VMD_MAX_MODES 1000u
#define SHM_VMD_MIN_ALPHA 1e-6
#define SHM_VMD_MAX_ALPHA 1e15
#define SHM_VMD_TAU_LIMIT 4.0

typedef struct {
    shm_precision precision; /* float32 takes half the memory and about half the time */
    size_t samples;          /* in each channel; 2 to SHM_MAX_TRANSFORM_SAMPLES */
    size_t channels;         /* at least 1; all share the centre frequencies */
    size_t modes;            /* 1 to SHM_VMD_MAX_MODES */
    double fs;               /* Hz */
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
    int converged;     /* nonzero once the tolerances are met */
} shm_vmd_progress;

typedef struct shm_vmd shm_vmd;

shm_status shm_vmd_size(const shm_vmd_config *config, size_t *bytes);
shm_status shm_vmd_init(const shm_vmd_config *config, void *work, size_t work_bytes, shm_vmd **vmd);

/* Begins on a record, which must stay in place until shm_vmd_finish. `centres` holds a starting frequency for
   each mode, 0 to fs / 2, or is NULL to start on the spectrum's peaks. Refuses NaN and infinity. */
shm_status shm_vmd_start(shm_vmd *vmd, const void *samples, const double *centres);

/* Runs until convergence, or for `limit` more iterations; call it again to go on. */
shm_status shm_vmd_iterate(shm_vmd *vmd, size_t limit, shm_vmd_progress *progress);

/* Writes modes[mode][channel][sample] in ascending order of centres[mode], in Hz, and what they leave of the
   record as residual[channel][sample]. The transforms reuse the modes' memory, so this ends the record:
   shm_vmd_start comes next. */
shm_status shm_vmd_finish(shm_vmd *vmd, void *modes, void *residual, double *centres);

/* ---- The analytic signal ----------------------------------------------------------------------------- */

typedef struct {
    shm_precision precision; /* in float32, a long record's unwrapped phase loses digits */
    size_t samples;          /* 2 to SHM_MAX_TRANSFORM_SAMPLES */
    double fs;               /* Hz */
} shm_hilbert_config;

typedef struct shm_hilbert shm_hilbert;

shm_status shm_hilbert_size(const shm_hilbert_config *config, size_t *bytes);
shm_status shm_hilbert_init(const shm_hilbert_config *config, void *work, size_t work_bytes,
                            shm_hilbert **hilbert);

/* Writes, for each sample of one signal taken as periodic, the analytic signal's amplitude, its unwrapped
   phase in radians, and the phase's central difference in Hz (one-sided at the ends). */
shm_status shm_hilbert_run(shm_hilbert *hilbert, const void *samples, void *amplitude, void *phase,
                           void *frequency);

/* ---- Resampling -------------------------------------------------------------------------------------- */

#define SHM_RESAMPLE_MAX_DECIMATION 4096

/* A low-pass filter, flat to 0.45 of the lower of the two rates and 90 dB down from 0.55 of it. It is
   read-only after shm_resampler_init, so threads may share one. */
typedef struct shm_resampler shm_resampler;

/* `decimation` is the input rate over the output rate: above 0, at most SHM_RESAMPLE_MAX_DECIMATION. The
   workspace is under 40 kB up to a decimation of 256, and grows in proportion beyond. */
shm_status shm_resampler_size(double decimation, size_t *bytes);
shm_status shm_resampler_init(double decimation, void *work, size_t work_bytes, shm_resampler **resampler);

/* Writes the value of one channel at each position, counted in input samples from 0 to count - 1. Where
   `positions` is NULL they are 0, step, 2 step and so on. The signal is mirrored at its ends, which blurs
   about 32 samples (at the lower rate) next to each. A constant comes out exactly constant. It takes 16 kB
   of stack. */
shm_status shm_resample(const shm_resampler *resampler, const float *samples, size_t count,
                        const double *positions, double step, float *out, size_t out_count);

/* Undoes jitter. Sample i of each channel was taken at i + lateness[i], counted in steps, and those times
   rise. Writes the signal back[i] steps before each sample, from the polynomial through it and two neighbours
   on each side; keep that within half a step. The first and last two samples follow the slope beside them. */
shm_status shm_dejitter(const float *samples, size_t channels, size_t count, const float *lateness,
                        const float *back, float *out);

/* ---- Screening --------------------------------------------------------------------------------------- */

/* SHM_NOT_FINITE, SHM_DEAD or SHM_CLIPPED for a channel that a model would refuse. Resampling smooths such
   faults away, so screen first. */
shm_status shm_screen_channel(const float *x, size_t count);

/* ---- Model files ------------------------------------------------------------------------------------- */

#define SHM_FORMAT_VERSION 3

typedef enum {
    SHM_KIND_CLASSIFIER = 1,
    SHM_KIND_MONITOR = 2,
    SHM_KIND_PAPER = 3 /* runs in Python only */
} shm_kind;

/* A checked .shm file, used in place. Its bytes must outlive the model and all that is made from it. */
typedef struct {
    const void *bytes; /* the caller's own, as given to shm_model_open */
    size_t size;       /* in bytes, as the file states it */
} shm_model;

/* What a model expects of a record. The core cannot tell a wrong rate or unit from the samples. */
typedef struct {
    shm_kind kind;     /* which family of calls runs it */
    double fs;         /* Hz */
    uint32_t channels; /* in a record; 0 where the model takes rows of numbers instead */
    const char *unit;  /* UTF-8; empty where training did not state one */
} shm_model_info;

/* Checks the container and its checksum. `bytes` must be aligned to 8. `size` may exceed the file's own, as a
   flash partition does. Each init call then checks the sections that it uses. */
shm_status shm_model_open(shm_model *model, const void *bytes, size_t size);

shm_status shm_model_describe(const shm_model *model, shm_model_info *info);

/* ---- A model's features without its classifier, for training ----------------------------------------- */

typedef struct shm_features shm_features;

shm_status shm_features_size(const shm_model *model, size_t *bytes);
shm_status shm_features_init(const shm_model *model, void *work, size_t work_bytes, shm_features **features);

/* The values in a row of features. */
size_t shm_features_count(const shm_features *features);
shm_status shm_features_extract(shm_features *features, const float *samples, size_t count, float *row);

/* The number of bands in each signal's levels, or 0 for other features. Unless NULL, `bins` takes their
   centres. */
size_t shm_features_bands(const shm_features *features, double *bins);

/* ---- Classifying a pass ------------------------------------------------------------------------------ */

typedef struct {
    int32_t index;     /* of the class; -1 after a refusal */
    const char *label; /* UTF-8, inside the model; empty after a refusal */
    float score;       /* the margin by which the label won; for K-means, the distance to its centre */
    int familiar;      /* 0: unlike anything in training, so distrust the label. -1: the model cannot tell */
} shm_result;

typedef struct {
    uint32_t classes;                  /* a result's index is below this */
    uint32_t features;                 /* the values in a row */
    uint32_t scores;                   /* a row: one for each class, or for each pair of classes */
    uint32_t min_samples, max_samples; /* in each channel; 0 where the model takes rows of numbers */
} shm_classifier_info;

typedef struct shm_classifier shm_classifier;

shm_status shm_classifier_size(const shm_model *model, size_t *bytes);
shm_status shm_classifier_init(const shm_model *model, void *work, size_t work_bytes,
                               shm_classifier **classifier);
shm_status shm_classifier_describe(const shm_classifier *classifier, shm_classifier_info *info);

/* A whole pass. For a model that takes rows of numbers, `samples` is one row and `count` its length. */
shm_status shm_classifier_run(shm_classifier *classifier, const float *samples, size_t count,
                              shm_result *result);

/* shm_classifier_init and shm_classifier_run in one call, at the price of building the tables each time. */
shm_status shm_classify(const shm_model *model, const float *samples, size_t count, void *work,
                        size_t work_bytes, shm_result *result);

/* `count` rows of features that the caller already has. `scores` is NULL, or takes count x info.scores
   values. The double version subtracts the training mean before it rounds to float. */
shm_status shm_classifier_rows(shm_classifier *classifier, const float *rows, size_t count,
                               shm_result *results, float *scores);
shm_status shm_classifier_rows_f64(shm_classifier *classifier, const double *rows, size_t count,
                                   shm_result *results, float *scores);

/* ---- Streaming a pass -------------------------------------------------------------------------------- */

/* Begin, push chunks of any size, finish: the result equals that of shm_classifier_run, in the same
   workspace. `count` is the pass's length in samples a channel, or 0 if it is not yet known. An MFCC model
   needs it, since its frames divide the pass; the others do not. */
shm_status shm_stream_begin(shm_classifier *classifier, size_t count);

/* Chunks are interleaved, as a sensor's FIFO gives them: `scans` times one value for each channel. */
shm_status shm_stream_push(shm_classifier *classifier, const float *values, size_t scans);

/* Raw counts; `scale` is the model's unit for one count. An offset does not matter. */
shm_status shm_stream_push_i16(shm_classifier *classifier, const int16_t *counts, size_t scans, float scale);
shm_status shm_stream_push_i32(shm_classifier *classifier, const int32_t *counts, size_t scans, float scale);

shm_status shm_stream_finish(shm_classifier *classifier, shm_result *result);

/* ---- Lining up passes -------------------------------------------------------------------------------- */

/* The cubic B-spline on `count` knots, at least 4, at positions counted in knots. It smooths them, and hardly
   aliases. Positions outside 1 to count - 2 give 0. */
shm_status shm_spline_at(const float *knots, size_t count, const float *positions, float *out,
                         size_t out_count);

/* Finds the lag, from 0 to lags - 1, at which `signal` matches each segment of `pattern`. The path has the
   highest sum of correlation coefficients, less `penalty` times the square of each change of lag. `pattern`
   holds segments * segment samples, `signal` lags - 1 more, and `work` (segments + 1) * lags floats. */
shm_status shm_warp_path(const float *signal, const float *pattern, size_t segments, size_t segment,
                         size_t lags, float penalty, float *work, int32_t *path);

/* ---- A measurement's history ------------------------------------------------------------------------- */

/* A measurement is a constant level, plus terms, plus noise with outliers. One Kalman filter assumes that
   nothing more happens. Each of a bounded number of others assumes a step or a creep from its own onset.
   Values are in any one unit, called `u` here, in which damage is a fall. Times are in days. */

#define SHM_HISTORY_MAX_TERMS 62u
#define SHM_HISTORY_MAX_ONSETS 64u

/* What a term's coefficient multiplies. */
typedef enum {
    SHM_CAUSE_CONSTANT = 0, /* 1 */
    SHM_CAUSE_TEMPERATURE,  /* degrees Celsius above 15 */
    SHM_CAUSE_FROST,        /* degrees Celsius below 0 */
    SHM_CAUSE_COSINE,       /* of the time of year */
    SHM_CAUSE_SINE,         /* likewise */
    SHM_CAUSE_GIVEN         /* the next of the observation's own numbers */
} shm_cause;

typedef struct {
    double mean, spread; /* of the coefficient before any data; a wider one is learnt, and hides more */
    double memory;       /* days in which an autoregression forgets, about a mean of 0; 0 for a constant */
    uint32_t cause;      /* a shm_cause */
    uint32_t stands_in;  /* nonzero: the term stands in for the thermometer, and acts only without one */
} shm_history_term;

typedef struct {
    const shm_history_term *terms; /* `term_count` of them; the level is none of these */
    uint32_t term_count;           /* at most SHM_HISTORY_MAX_TERMS */
    uint32_t onsets;    /* 6 to SHM_HISTORY_MAX_ONSETS; more date a change better, and cost memory */
    double start;       /* u: about the first values, such as their median, in case the very first is wild */
    double step, creep; /* u, and u a year: the standard deviation of the changes that are looked for */
    double slight_fall, slight_rise; /* u, at least 0: a smaller change is no alarm; may be INFINITY */
    double ruled_out;                /* u, above 0: the fall that SHM_STEADY rules out */
    double recent;                   /* days, above 0: how far back that evidence may reach */
    double false_alarm;              /* in (0, 1): the chance in a year, or at a given onset */
} shm_history_config;

typedef struct {
    double day;          /* never before the last one. Its whole part names the day */
    double value;        /* u, finite */
    double variance;     /* above 0, and right up to a factor, which is learnt */
    double temperature;  /* degrees Celsius, or NAN */
    const double *given; /* a finite number for each term of SHM_CAUSE_GIVEN */
    int vouched;         /* nonzero: the bridge is known not to have changed up to here */
} shm_observation;

typedef enum {
    SHM_UNSEEN = 0, /* nothing has been observed since the last time that was vouched for */
    SHM_COARSE,     /* the recent observations do not rule the fall out */
    SHM_SUSPECT,    /* there may be a change, but it has not lasted or is not sure */
    SHM_STEADY,     /* the fall is ruled out */
    SHM_FELL,       /* an alarm, which stays until shm_history_accept */
    SHM_ROSE        /* likewise */
} shm_history_finding;

/* As of the last observation. Numbers that are not known are NaN. */
typedef struct {
    shm_history_finding finding; /* the one to act on */
    int creeping;                /* the change grows from its onset, and is no step */
    double change, error;  /* u, with one standard deviation: of the likeliest change, or else a recent one */
    double onset;          /* the day on which that change begins */
    double raised;         /* the day on which the alarm came on */
    double smallest;       /* u: the recent fall that would raise the alarm nine times in ten */
    double p_value;        /* the alarm comes on when this falls to `false_alarm` */
    double level;          /* u, before the change, with every term at 0 */
    double log_likelihood; /* of all observations, with no change; for choosing the terms' spreads */
} shm_history_result;

/* The state is aligned to 8, and holds no pointers. Zero it to start, and store its bytes to outlast a power
   cut. Only the limits and `false_alarm` of its config may differ from one call to the next. */
shm_status shm_history_size(const shm_history_config *config, size_t *bytes);

shm_status shm_history_add(const shm_history_config *config, void *state, const shm_observation *observation);

/* Says that a step may begin with the next observation. That one onset is then tested by itself. `guess`
   is its rough size, in case that observation is wild. */
shm_status shm_history_give_onset(const shm_history_config *config, void *state, double guess);

/* Takes the present level as sound, and clears the alarm. */
shm_status shm_history_accept(const shm_history_config *config, void *state);

shm_status shm_history_assess(const shm_history_config *config, const void *state,
                              shm_history_result *result);

/* The part of any observation, earlier ones too, that the terms with no memory now account for. */
shm_status shm_history_explain(const shm_history_config *config, const void *state,
                               const shm_observation *observation, double *part);

/* ---- Monitoring a bridge from sensors fixed to it ---------------------------------------------------- */

#define SHM_MAX_MODES 32
#define SHM_MONITOR_MAX_SAMPLES 16777216 /* in each channel; the workspace does not grow with the record */

/* What the fitting of a monitor shares with the core. Sizes are shares of a frequency. */
#define SHM_RULED_OUT 0.04       /* the fall that SHM_UNCHANGED must rule out */
#define SHM_SPELL_DAYS 10.0      /* in which a spell of weather or traffic is forgotten */
#define SHM_THAWED_RANGE 0.02    /* of the weather index in a winter, without its frosts */
#define SHM_SEASONS_A_DAY 0.0004 /* the most that the seasons move that index */

/* Why a record was not judged, or what fault it was judged in spite of. */
typedef enum {
    SHM_JUDGED = 0,
    SHM_ABSTAIN_LENGTH,     /* too short for the model, or above SHM_MONITOR_MAX_SAMPLES */
    SHM_ABSTAIN_NOT_FINITE, /* NaN or infinity */
    SHM_ABSTAIN_DEAD,       /* a sensor is constant, stuck, or no longer moves with the bridge */
    SHM_ABSTAIN_CLIPPED,    /* a sensor piles up at the end of its range */
    SHM_ABSTAIN_SWAPPED,    /* the mode shapes fit the baseline only with sensors exchanged or turned over */
    SHM_ABSTAIN_NO_DECAY,   /* the model reads free decays, and the record holds none */
    SHM_ABSTAIN_FEW_MODES,  /* under half of the modes were seen, or too few to tell weather from change */
    SHM_ABSTAIN_COLD,       /* colder than the baseline, by the thermometer or by the frequencies */
    SHM_ABSTAIN_WARM,       /* warmer, likewise */
    SHM_ABSTAIN_HUM,        /* the mains, at 50, 60, 100 or 120 Hz */
    SHM_ABSTAIN_REPEATED    /* the very frequencies of the record before */
} shm_abstention;

/* A short English phrase; never NULL. */
const char *shm_abstention_text(shm_abstention reason);

typedef enum { SHM_INCONCLUSIVE = 0, SHM_UNCHANGED, SHM_CHANGED } shm_verdict;

/* Why the verdict is inconclusive. */
typedef enum {
    SHM_CONCLUSIVE = 0,
    SHM_INCONCLUSIVE_NOT_JUDGED,   /* the monitor abstained on this record */
    SHM_INCONCLUSIVE_FEW_JUDGED,   /* half or more of the latest 20 records were not judged */
    SHM_INCONCLUSIVE_MISSING_MODE, /* one mode stays away */
    SHM_INCONCLUSIVE_RISING,       /* the record is unusual, or evidence is building */
    SHM_INCONCLUSIVE_INSTRUMENTS,  /* a shift that the clock or the thermometer could explain */
    SHM_INCONCLUSIVE_THERMOMETER,  /* it sticks at one reading */
    SHM_INCONCLUSIVE_COARSE,       /* the baseline cannot rule out a fall of 4% */
    SHM_INCONCLUSIVE_EARLY,        /* it can, but not from so few records */
    SHM_INCONCLUSIVE_WARNING,      /* dated records have shifted, but not for long enough */
    SHM_INCONCLUSIVE_RELEARNING    /* shm_monitor_relearn has not yet had its records */
} shm_status_reason;

/* A short English phrase; never NULL. */
const char *shm_status_reason_text(shm_status_reason status_reason);

/* The modes of one record, in the model's order. A mode that was not seen holds NaN. One that has left its
   place for a peak far below has that peak's frequency, an infinite uncertainty and no shape. */
typedef struct {
    shm_abstention reason;            /* SHM_JUDGED, or why the record cannot be */
    int32_t channel;                  /* the sensor at fault, or -1 */
    uint32_t modes;                   /* that the model follows: the values in use in each array */
    float frequency[SHM_MAX_MODES];   /* Hz */
    float uncertainty[SHM_MAX_MODES]; /* Hz, one standard deviation */
    float damping[SHM_MAX_MODES];     /* share of critical; NaN where the model reads only peaks */
    /* modes x channels, of norm 1, with NaN for a faulty sensor; in the workspace until the next record */
    const float *shapes;
    shm_abstention fault; /* hum, or what is wrong with `channel`, which was left out; else SHM_JUDGED */
} shm_measurement;

/* The evidence so far. Zero it to start, and to reset an alarm. It holds no pointers: store its bytes to
   outlast a power cut. It belongs to the model that first used it. Version 1 ended after `cusum`, and goes on
   when copied to the start. */
typedef struct {
    uint32_t version;               /* of this layout; 0 until the first record */
    uint32_t model_checksum;        /* of the model that it belongs to */
    uint8_t alarm;                  /* nonzero once a change is confirmed */
    uint8_t missing_mode;           /* the index of a mode that stays away */
    uint16_t missing_run;           /* judged records in a row without that mode */
    uint32_t abstentions;           /* their run so far; a judged record halves it */
    float cusum[SHM_MAX_MODES + 1]; /* of the standardised residuals: one a mode, then the thermometer's */
    float own_cusum[SHM_MAX_MODES + 1];  /* the same, less what a clock or a thermometer could explain */
    float slow_cusum[SHM_MAX_MODES + 1]; /* of those again, with a smaller allowance */
    float urgent;                        /* the evidence of damage that is too large to wait for days */
    uint32_t recent;                     /* the records so far, up to 20 */
    uint32_t recently_judged;            /* a bit for each of them, with the newest lowest */
    uint32_t last_row;                   /* a hash of the last record's frequencies */
    uint32_t equal_rows;                 /* how often they have repeated since, as from a stuck feed */
    uint32_t equal_readings; /* likewise of the thermometer, up to 3; 4 once it is known to stick */
    float last_reading;      /* of the thermometer, in the baseline's unit */
    float its_index;         /* the weather index when that reading was first given */
} shm_monitor_state;

typedef struct {
    shm_abstention reason; /* SHM_JUDGED, or why not */
    int flagged;           /* this record is unusual, as 1% of healthy ones are */
    int alarm;             /* a change is confirmed; stays on until the state is zeroed */
    int unwatched;         /* a long run of abstentions, or without one mode */
    float p_value;         /* NaN where not judged */
    float evidence;        /* the alarm comes on when this reaches `threshold` */
    float threshold;       /* set by the baseline, and the same for every record */
    float score;           /* what the p-value is read from: about standard normal on a healthy bridge */
    float surprise[SHM_MAX_MODES + 1]; /* standardised residuals: one a mode, then the thermometer's */
    float residual[SHM_MAX_MODES];     /* ln of the frequency over a healthy one in this weather, or NaN */
    float corrected[SHM_MAX_MODES];    /* Hz in the baseline's typical weather, or NaN */
    shm_verdict status;                /* of the bridge, as of this record: the one to act on */
    shm_status_reason status_reason;   /* SHM_CONCLUSIVE, or why the status is not */
    float smallest_change; /* the fall of a mode's frequency that SHM_UNCHANGED rules out, as a share */
    float even_change;     /* and the fall of all modes together; of a sudden one, for dated records */
    /* What a history follows, or NaN: each mode's `residual` less the median of the others', and then the
       weather index less what the thermometer, or else the baseline's mean, makes of it. */
    float departure[SHM_MAX_MODES + 1];
    float index; /* the weather index: about the mean change of the log frequencies, or NaN */
} shm_assessment;

/* What is known of a record besides its modes. */
typedef struct {
    double day;              /* since 1970 began, with the time of day as its fraction; or NAN */
    float temperature;       /* in the baseline's unit, or NAN */
    const float *conditions; /* one for each that the baseline learnt, NAN if missing; or NULL for none */
} shm_occasion;

typedef struct shm_monitor shm_monitor;

shm_status shm_monitor_size(const shm_model *model, size_t *bytes);
shm_status shm_monitor_init(const shm_model *model, void *work, size_t work_bytes, shm_monitor **monitor);

/* Finds the modes in a record. A bad record is no error: it gives SHM_OK and a `reason`, which
   shm_monitor_judge must still see, so that a failing sensor shows in the status.
   SHM_BAD_MODEL where the model takes rows of frequencies. */
shm_status shm_monitor_measure(shm_monitor *monitor, const float *samples, size_t count,
                               shm_measurement *measurement);

/* Weighs one measurement against the baseline and adds it to `state`. Pass records in order of time.
   `temperature` is in the baseline's unit, or NAN. For frequencies from elsewhere, zero a measurement and set
   `modes` and `frequency`. SHM_BAD_ARGUMENT where the state is damaged or belongs to another model. */
shm_status shm_monitor_judge(shm_monitor *monitor, const shm_measurement *measurement, float temperature,
                             shm_monitor_state *state, shm_assessment *assessment);

/* A history goes with one state, and holds the days so far. It is aligned to 8, and holds no pointers. Zero
   it with the state, and store its bytes with the state's. */
shm_status shm_monitor_history_size(const shm_monitor *monitor, size_t *bytes);

/* As shm_monitor_judge, with time as the unit of evidence: a shift must last for three days, unless it is
   large and the record's own shapes bear it out. `history` may be NULL while no record has a `day`. */
shm_status shm_monitor_judge_at(shm_monitor *monitor, const shm_measurement *measurement,
                                const shm_occasion *occasion, shm_monitor_state *state, void *history,
                                shm_assessment *assessment);

#define SHM_RELEARNT_RECORDS 10u

/* Clears the alarm and the evidence, after an inspection or a repair. The next SHM_RELEARNT_RECORDS that are
   measured set each mode's new level, which may differ from the old by the share `most`, up to 1. With 0,
   the levels stay as they are. */
shm_status shm_monitor_relearn(shm_monitor *monitor, float most, shm_monitor_state *state, void *history);

/* ---- Streaming an ambient record --------------------------------------------------------------------- */

/* Begin, push chunks of any size, finish: the measurement equals that of shm_monitor_measure, in the same
   workspace, and the record is never held. SHM_BAD_MODEL unless the model has a STEP section.

   A stream cannot go back. So a sensor's new fault costs the record, with that fault as its `reason`, and the
   workspace then leaves the sensor out until it has passed the screening for one record. One that has only
   stopped moving with the bridge is tried again in every twentieth record. */
shm_status shm_monitor_begin(shm_monitor *monitor);

/* Chunks are as for shm_stream_push and its kin. */
shm_status shm_monitor_push(shm_monitor *monitor, const float *values, size_t scans);
shm_status shm_monitor_push_i16(shm_monitor *monitor, const int16_t *counts, size_t scans, float scale);
shm_status shm_monitor_push_i32(shm_monitor *monitor, const int32_t *counts, size_t scans, float scale);

shm_status shm_monitor_finish(shm_monitor *monitor, shm_measurement *measurement);

#ifdef __cplusplus
}
#endif

#endif
