#include "shm_evidence.h"

#include "shm_tuning.h"

#include <math.h>
#include <string.h>

static float length_of(const float *vector, size_t count)
{
    float squares = 0;
    for (size_t k = 0; k < count; k++)
        squares += vector[k] * vector[k];
    return sqrtf(squares);
}

int shm_evidence_open(shm_monitor_state *state, uint32_t checksum)
{
    static const shm_monitor_state fresh = {0};
    const size_t all = SHM_MAX_MODES + 1;
    if (memcmp(state, &fresh, sizeof fresh) != 0 &&
        (state->version - 1 >= SHM_STATE_VERSION || state->model_checksum != checksum))
        return 0;
    if (state->version == 1) {
        const size_t added = offsetof(shm_monitor_state, own_cusum);
        memset((unsigned char *)state + added, 0, sizeof *state - added);
        memcpy(state->own_cusum, state->cusum, sizeof state->cusum);
        /* Version 1 kept only a count of the latest abstentions. */
        state->recent = state->abstentions < SHM_RECENT ? state->abstentions : SHM_RECENT;
    }
    state->version = SHM_STATE_VERSION;
    state->model_checksum = checksum;
    return length_of(state->cusum, all) + length_of(state->own_cusum, all) +
               length_of(state->slow_cusum, all) + fabsf(state->urgent) <
           1e6f;
}

/* Crosier's multivariate CUSUM. Innovations add as vectors, so a lasting change builds up where scatter
   cancels, and each record takes `allowance` off the length. None adds more than `most`. */
static void accumulate(float *cusum, const float *innovation, size_t count, float most, float allowance,
                       float threshold)
{
    const float weight = most / fmaxf(most, length_of(innovation, count));
    for (size_t k = 0; k < count; k++)
        cusum[k] += weight * innovation[k];
    const float length = length_of(cusum, count), kept = fminf(length - allowance, 2 * threshold);
    for (size_t k = 0; k < count; k++)
        cusum[k] = kept > 0 ? cusum[k] * kept / length : 0;
}

/* The most that a record adds to the evidence. */
static float step_of(const shm_detector *detector, const shm_dated *dated)
{
    const float records = dated->dated ? 0 : (float)detector->extent.persistence - 0.5f;
    return detector->head.threshold / fmaxf(1 / SHM_MOST_EVIDENCE, records);
}

/* Whether the histories account for a record, though the baseline's weather may not. */
static int expected(const shm_dated *dated, const shm_assessment *result, size_t modes)
{
    for (size_t k = 0; k < modes; k++)
        if (isfinite(result->residual[k]) && isnan(result->departure[k])) /* it has left its place */
            return 0;
    return dated->steady && !dated->warning;
}

/* The share of a step that a dated record adds to the alarm that cannot wait. A mode that has been found by
   its own shape is not misidentified, which no table can show. Damage lowers modes, and frost raises them. */
static float urgency(const shm_detector *detector, const shm_measurement *measurement, const shm_dated *dated,
                     const shm_assessment *result)
{
    const shm_detector_head *head = &detector->head;
    if (!head->channels || !measurement->shapes)
        return 0;
    if ((detector->found.far_below && !expected(dated, result, head->modes)) || dated->sudden)
        return 1;
    float lowest = 0, highest = 0;
    for (size_t k = 0; k < head->modes; k++)
        lowest = fminf(lowest, result->departure[k]), highest = fmaxf(highest, result->departure[k]);
    /* Modes that a crack leaves alone seem to have risen, by as much as the rest have fallen together. */
    const int fallen = highest < -SHM_SLOPE_RATIO * lowest || highest < SHM_SLIGHT_RISE;
    if (!detector->found.weighed || !fallen || highest - lowest < SHM_LEAST_URGENT)
        return 0;
    const float excess = length_of(detector->own_innovation, head->modes + 1) - head->allowance;
    return fminf(excess / (SHM_MOST_EVIDENCE * head->threshold) - SHM_URGENT_STEPS, 1);
}

static void add_record(const shm_detector *detector, const shm_assessment *result, float step, float urgent,
                       shm_monitor_state *state)
{
    const shm_detector_head *head = &detector->head;
    const shm_detector_trial *trial = &detector->trial;
    const size_t count = head->modes + 1;
    const float most = head->allowance + step;
    state->urgent = urgent > 0 ? fminf(state->urgent + urgent * step, 2 * head->threshold)
                               : fmaxf(state->urgent - step / 2, 0);
    if (!detector->found.weighed)
        return;
    accumulate(state->cusum, result->surprise, count, most, head->allowance, head->threshold);
    accumulate(state->own_cusum, detector->own_innovation, count, most, head->allowance, head->threshold);
    /* Strong sun leaves a slight error, for as long as it lasts. So does a holiday, which stiffens the
       bridge, for a tracker that is apt to misidentify modes. */
    const int holiday = detector->extent.persistence && result->departure[head->modes] > SHM_SLIGHT_FALL / 2;
    if (trial->slow_threshold > 0 && fabs(detector->found.latent) < SHM_ORDINARY_LATENT)
        accumulate(state->slow_cusum, detector->own_innovation, count, holiday ? 1e-6f : most,
                   trial->slow_allowance, trial->slow_threshold);
}

/* A judged record only halves the run, so that one in twenty does not pass for a watched bridge. */
static void count_abstentions(uint32_t patience, int judged, shm_monitor_state *state)
{
    if (judged)
        state->abstentions /= 2;
    else if (state->abstentions / 2 < patience - 1)
        state->abstentions++;
    state->recent = state->recent < SHM_RECENT ? state->recent + 1 : SHM_RECENT;
    state->recently_judged = (state->recently_judged << 1 | (uint32_t)judged) & ((1ul << SHM_RECENT) - 1);
}

/* Following one missing mode until it returns, then the next, comes to rest on any that stays away. */
static void count_missing_mode(uint32_t modes, const shm_assessment *result, shm_monitor_state *state)
{
    for (uint32_t step = 0; step < modes; step++) {
        const uint32_t k = (state->missing_mode + step) % modes;
        if (isnan(result->residual[k])) {
            state->missing_mode = (uint8_t)k;
            if (state->missing_run < UINT16_MAX)
                state->missing_run++;
            return;
        }
        state->missing_run = 0;
    }
}

/* Each as a share of its threshold. */
typedef struct {
    float quick, own, slow;
} cusums;

/* What keeps the records so far from ruling out a change. Once a history is steady, it has learnt seasons
   that the baseline lacked, and overrules the CUSUMs of a table. */
static shm_status_reason status_reason_of(const shm_detector *detector, const shm_monitor_state *state,
                                          const shm_dated *dated, const shm_assessment *result, cusums sums)
{
    const int by_records = !dated->steady || (detector->head.channels && detector->found.weighed);
    uint32_t judged = 0;
    for (uint32_t bits = state->recently_judged; bits; bits >>= 1)
        judged += bits & 1;
    if (dated->relearning)
        return SHM_INCONCLUSIVE_RELEARNING;
    if (result->reason != SHM_JUDGED)
        return dated->warning ? SHM_INCONCLUSIVE_WARNING : SHM_INCONCLUSIVE_NOT_JUDGED;
    if (detector->found.thermometer_sticks)
        return SHM_INCONCLUSIVE_THERMOMETER;
    if (by_records && state->urgent == 0 && sums.quick > SHM_RISING && sums.own < sums.quick / 2)
        return SHM_INCONCLUSIVE_INSTRUMENTS;
    if (dated->warning)
        return SHM_INCONCLUSIVE_WARNING;
    if (state->urgent > 0 || (detector->found.far_below && !expected(dated, result, detector->head.modes)) ||
        (by_records && (result->flagged || sums.quick > SHM_RISING || sums.slow > SHM_SLOWLY_RISING)))
        return SHM_INCONCLUSIVE_RISING;
    if (2 * judged <= state->recent || state->abstentions >= detector->head.patience)
        return SHM_INCONCLUSIVE_FEW_JUDGED;
    if (state->missing_run >= (detector->head.channels ? SHM_MISSED_RECORDS : detector->head.patience))
        return SHM_INCONCLUSIVE_MISSING_MODE;
    if (!(result->smallest_change <= (float)SHM_RULED_OUT))
        return SHM_INCONCLUSIVE_COARSE;
    return result->smallest_change > (float)SHM_RULED_OUT / 2 && judged < SHM_FEWEST_JUDGED
               ? SHM_INCONCLUSIVE_EARLY
               : SHM_CONCLUSIVE;
}

void shm_evidence_add(const shm_detector *detector, const shm_measurement *measurement,
                      const shm_dated *dated, shm_monitor_state *state, shm_assessment *result)
{
    const shm_detector_head *head = &detector->head;
    const size_t count = head->modes + 1;
    if (dated->ended) /* what dated records built up was only a warning */
        memset(state->cusum, 0, offsetof(shm_monitor_state, urgent) - offsetof(shm_monitor_state, cusum));
    count_abstentions(head->patience, result->reason == SHM_JUDGED, state);
    if (!dated->relearning && (result->reason == SHM_JUDGED || dated->sudden)) {
        const float urgent =
            dated->dated ? urgency(detector, measurement, dated, result) : (float)detector->found.far_below;
        add_record(detector, result, step_of(detector, dated), urgent, state);
    }
    if (result->reason == SHM_JUDGED)
        count_missing_mode(head->modes, result, state);
    const cusums sums = {length_of(state->cusum, count) / head->threshold,
                         length_of(state->own_cusum, count) / head->threshold,
                         length_of(state->slow_cusum, count) / fmaxf(detector->trial.slow_threshold, 1)};
    const float share = dated->dated ? dated->evidence
                                     : fmaxf(fminf(sums.quick, sums.own + SHM_INSTRUMENTS_SHARE), sums.slow);
    result->evidence = fmaxf(share * head->threshold, state->urgent);
    result->threshold = head->threshold;
    state->alarm |= result->evidence >= head->threshold;
    result->alarm = state->alarm != 0;
    result->unwatched = state->abstentions >= head->patience || state->missing_run >= head->patience;
    result->status_reason =
        result->alarm ? SHM_CONCLUSIVE : status_reason_of(detector, state, dated, result, sums);
    result->status = result->alarm ? SHM_CHANGED : result->status_reason ? SHM_INCONCLUSIVE : SHM_UNCHANGED;
}
