#include "shm_tracker.h"

#include "shm_tuning.h"
#include "shm_cholesky.h"
#include "shm_curve.h"
#include "shm_resonances.h"
#include "shm_shapes.h"
#include "simd/shm_simd.h"

#define MAX_FRAME 4096
#define MAX_DECIMATION 1024
#define MAX_STEP 65536
#define MAX_OTHERS 256

static int within(float value, float low, float high) { return value >= low && value <= high; }

shm_status shm_tracker_open(shm_tracker *tracker, const shm_model *model)
{
    shm_sensor sensor;
    shm_modes *modes = &tracker->modes;
    const shm_modes_head *head = &modes->head;
    shm_cursor cursor = shm_model_section(model, "MODE");
    if (shm_model_sensor(model, &sensor) != SHM_OK || !sensor.channels ||
        !shm_cursor_read(&cursor, &modes->head, sizeof modes->head))
        return SHM_BAD_MODEL;
    tracker->fs = sensor.fs;
    modes->channels = sensor.channels;
    modes->mode = shm_cursor_take(&cursor, 1, head->count, sizeof(shm_mode));
    modes->shapes = shm_cursor_take(&cursor, head->count, modes->channels, sizeof(float));
    shm_cursor steps = shm_model_section(model, "STEP");
    if (steps.next) {
        modes->steps = shm_cursor_take(&steps, 1, head->count, sizeof(uint32_t));
        if (!modes->steps || head->method == SHM_FREE_DECAY)
            return SHM_BAD_MODEL;
    }
    int sound = cursor.next && head->method <= SHM_AMBIENT_CURVES && head->count - 1 < SHM_MAX_MODES &&
                head->frame >= 64 && head->frame <= MAX_FRAME && !(head->frame & (head->frame - 1)) &&
                head->decimation - 1 < MAX_DECIMATION && head->block >= 8 && head->shortest >= 8 &&
                head->block <= SHM_MONITOR_MAX_SAMPLES && within(head->tolerance, 0, 1) &&
                within(head->oversampling, 1, 1e6f) && within(head->shape_limit, 0, 1);
    for (size_t k = 0; sound && k < head->count; k++) {
        const shm_mode mode = modes->mode[k];
        const size_t step = shm_step_of(modes, k);
        sound = step <= MAX_STEP && (!modes->steps || step * head->frame <= head->shortest) &&
                within(mode.frequency * (float)step, 1 / (float)head->frame, 0.5f) &&
                within(mode.damping, 1e-5f, 0.2f) && within(mode.below, 0, 0.25f) &&
                within(mode.above, 0, 0.25f);
        for (size_t c = 0; c < modes->channels; c++)
            sound &= within(modes->shapes[k * modes->channels + c], -1.001f, 1.001f);
    }
    cursor = shm_model_section(model, "PEAK");
    if (shm_cursor_read(&cursor, &modes->other_count, sizeof modes->other_count)) {
        modes->others = shm_cursor_take(&cursor, 1, modes->other_count, sizeof(float));
        sound = sound && modes->others && modes->other_count <= MAX_OTHERS &&
                shm_all_within(modes->others, modes->other_count, 0, 0.5f);
    }
    return sound ? SHM_OK : SHM_BAD_MODEL;
}

void shm_tracker_lay_out(shm_tracker *tracker, shm_arena *arena)
{
    const size_t count = tracker->modes.head.count, channels = tracker->modes.channels;
    shm_peaks_lay_out(&tracker->peaks, &tracker->modes, arena);
    shm_mains_lay_out(&tracker->mains, channels, tracker->fs, arena);
    if (tracker->modes.head.method == SHM_FREE_DECAY)
        shm_decay_lay_out(&tracker->decay, &tracker->modes, arena);
    else
        shm_filters_lay_out(&tracker->filters, &tracker->modes, arena);
    if (tracker->modes.steps) {
        shm_ambient_lay_out(&tracker->ambient, &tracker->modes, arena);
        tracker->screens = shm_arena_take(arena, channels, sizeof(shm_screen));
        tracker->absences = shm_arena_take(arena, channels, sizeof(shm_absence));
        if (arena->base)
            memset(tracker->absences, 0, channels * sizeof(shm_absence));
    }
    tracker->found = shm_arena_take(arena, count, sizeof(shm_estimate));
    tracker->pooled = shm_arena_take(arena, count, sizeof(shm_estimate));
    tracker->shape = shm_arena_take(arena, channels, sizeof(double));
    tracker->pooled_shapes = shm_arena_take(arena, count * channels, sizeof(double));
    tracker->offset = shm_arena_take(arena, channels, sizeof(float));
    tracker->shapes = shm_arena_take(arena, count * channels, sizeof(float));
    tracker->sorted = shm_arena_take(arena, 2 * channels, sizeof(float));
}

static float range_of(const shm_screen *screen) { return screen->top.outer + screen->bottom.outer; }

static shm_abstention fault_of(const shm_screen *screen)
{
    const shm_status status = shm_screen_verdict(screen);
    if (status == SHM_NOT_FINITE || !isfinite(range_of(screen)))
        return SHM_ABSTAIN_NOT_FINITE;
    if (status != SHM_OK || !isfinite(1 / range_of(screen)))
        return status == SHM_CLIPPED ? SHM_ABSTAIN_CLIPPED : SHM_ABSTAIN_DEAD;
    return SHM_JUDGED;
}

static void leave_out(shm_tracker *tracker, size_t channel, shm_abstention fault, shm_measurement *result)
{
    tracker->offset[channel] = NAN;
    tracker->faulty++;
    if (result->fault == SHM_JUDGED)
        result->fault = fault, result->channel = (int32_t)channel;
}

static int can_measure(const shm_tracker *tracker)
{
    return 2 * tracker->faulty <= tracker->modes.channels && !tracker->is_spoilt;
}

static void screen_and_centre(shm_tracker *tracker, shm_centred *record, shm_measurement *result)
{
    float widest = 1e-37f;
    for (size_t c = 0; c < tracker->modes.channels; c++) {
        const float *const x = record->samples + c * record->count;
        shm_screen screen;
        shm_screen_begin(&screen);
        shm_screen_push(&screen, x, record->count);
        if (fault_of(&screen) != SHM_JUDGED) {
            leave_out(tracker, c, fault_of(&screen), result);
            continue;
        }
        const float range = range_of(&screen);
        const double sum = shm_centred_sum(x, record->count, x[0], 1 / range, 0);
        tracker->offset[c] = x[0] + (float)(sum / (double)record->count) * range;
        widest = fmaxf(widest, range);
    }
    record->gain = 1 / widest;
}

static void forget_pooled(shm_tracker *tracker)
{
    memset(tracker->pooled, 0, tracker->modes.head.count * sizeof(shm_estimate));
    memset(tracker->pooled_shapes, 0, tracker->modes.head.count * tracker->modes.channels * sizeof(double));
}

static double information(const shm_estimate *estimates, size_t count)
{
    double total = 0;
    for (size_t k = 0; k < count; k++)
        total += estimates[k].precision * estimates[k].frequency * estimates[k].frequency;
    return total;
}

static void pool_decay(shm_tracker *tracker)
{
    const size_t count = tracker->modes.head.count;
    const double added = information(tracker->found, count), held = information(tracker->pooled, count);
    if (added > SHM_OUTWEIGHED * held)
        forget_pooled(tracker);
    for (size_t k = 0; k < count && added * SHM_OUTWEIGHED > held; k++) {
        const shm_estimate found = tracker->found[k];
        shm_estimate *pooled = &tracker->pooled[k];
        if (!(found.precision > 0))
            continue;
        pooled->precision += found.precision;
        const double share = found.precision / pooled->precision;
        pooled->frequency += share * (found.frequency - pooled->frequency);
        pooled->damping += share * (found.damping - pooled->damping);
        shm_decay_shape(&tracker->decay, k, tracker->shape);
        shm_pool_shape(&tracker->modes, k, tracker->shape, found.precision, tracker->pooled_shapes);
    }
}

/* A mode far from its usual place stops the fit from growing, just where that mode rises from the noise. So
   while modes are missing, their peaks are sought again a little before that point. Returns how many are
   seen. */
static size_t fit_fall(shm_tracker *tracker, const shm_centred *record, shm_fall fall)
{
    const shm_modes *modes = &tracker->modes;
    const size_t span = (size_t)modes->head.frame * modes->head.decimation;
    size_t seen = 0;
    for (size_t attempt = 0; attempt < SHM_ATTEMPTS && seen < modes->head.count; attempt++) {
        const size_t lead = attempt ? modes->head.block : 0, start = fall.free > lead ? fall.free - lead : 0;
        shm_peaks_average(&tracker->peaks, modes, record, start,
                          fall.end - start > span ? start + span : fall.end);
        shm_peaks_pick(&tracker->peaks, modes, record, tracker->found);
        const size_t before = seen;
        seen = shm_decay_fit(&tracker->decay, modes, record, &fall, tracker->found);
        if (attempt && seen <= before)
            break;
    }
    return seen;
}

static shm_abstention measure_decays(shm_tracker *tracker, const shm_centred *record)
{
    shm_abstention reason = SHM_ABSTAIN_NO_DECAY;
    for (shm_fall fall = {0, 0, 0}; shm_next_fall(&tracker->modes, record, &fall); reason = SHM_JUDGED) {
        shm_fall shorter = fall;
        if (2 * fit_fall(tracker, record, fall) < tracker->modes.head.count &&
            shm_shorten_fall(&tracker->modes, record, &shorter))
            fit_fall(tracker, record, shorter);
        pool_decay(tracker);
    }
    return reason;
}

static void find_ambient_modes(shm_tracker *tracker, const shm_centred *record)
{
    shm_peaks_pick(&tracker->peaks, &tracker->modes, record, tracker->pooled);
    if (tracker->modes.head.method == SHM_AMBIENT_CURVES)
        shm_resonances_fit(&tracker->peaks, &tracker->modes, record, tracker->pooled);
}

/* As models without a STEP section were calibrated: the spectra first, and then the shapes. */
static shm_abstention measure_in_two_passes(shm_tracker *tracker, const shm_centred *record)
{
    const shm_modes *modes = &tracker->modes;
    shm_peaks_average(&tracker->peaks, modes, record, 0, record->count);
    find_ambient_modes(tracker, record);
    shm_filters_begin(&tracker->filters, modes);
    for (size_t k = 0; k < modes->head.count; k++)
        shm_filters_tune(&tracker->filters, modes, k, tracker->pooled[k].frequency);
    for (size_t block = modes->head.block, end = record->count; end >= block; end -= block)
        shm_filters_pool(&tracker->filters, modes, record, end - block, block, tracker->pooled_shapes);
    return SHM_JUDGED;
}

/* A streamed record has no samples: they have been pushed. */
static shm_abstention measure_in_one_pass(shm_tracker *tracker, shm_centred *record)
{
    if (record->samples) {
        shm_ambient_begin(tracker);
        shm_ambient_push(tracker, record->samples, record->count, SHM_FLOATS, 1, NULL);
    }
    shm_ambient_finish(tracker);
    record->hums = tracker->ambient.record.hums;
    memcpy(record->hum, tracker->ambient.record.hum, sizeof record->hum);
    find_ambient_modes(tracker, record);
    return SHM_JUDGED;
}

/* Without some sensors, a shape takes the norm that the others have in the baseline. */
static void report_modes(shm_tracker *tracker, const shm_centred *record, shm_measurement *result)
{
    const size_t channels = tracker->modes.channels;
    for (size_t k = 0; k < result->modes; k++) {
        const shm_estimate mode = tracker->pooled[k];
        const double *shape = tracker->pooled_shapes + k * channels;
        const float *usual = tracker->modes.shapes + k * channels;
        const double squares = shm_dot(shape, shape, channels);
        const int seen = mode.precision > 0 && squares > 0 &&
                         !shm_peaks_near_hum(&tracker->modes, record, k, mode.frequency);
        float share = 1;
        result->frequency[k] = seen ? (float)(mode.frequency * tracker->fs) : NAN;
        result->uncertainty[k] = seen ? (float)(tracker->fs / sqrt(mode.precision)) : NAN;
        result->damping[k] = seen ? (float)mode.damping : NAN;
        for (size_t c = 0; c < channels && seen; c++)
            share -= shm_is_sound(record, c) ? 0 : usual[c] * usual[c];
        const double scale = seen ? sqrt(fmaxf(share, 0) / squares) : NAN;
        for (size_t c = 0; c < channels; c++)
            tracker->shapes[k * channels + c] =
                seen && shm_is_sound(record, c) ? (float)(shape[c] * scale) : NAN;
    }
}

/* A mode that has left its place, or lost the sensors that tell it apart, may settle on another's peak. It
   then lies nearer to that mode's place than to its own, and shows that mode's shape. */
static int drop_mistaken(shm_tracker *tracker)
{
    const shm_modes *modes = &tracker->modes;
    const size_t channels = modes->channels;
    int dropped = 0;
    for (size_t k = 0; k < modes->head.count; k++) {
        const float at = (float)tracker->pooled[k].frequency / tracker->peaks.scale;
        for (size_t j = 0; j < modes->head.count; j++)
            if (fabsf(at - modes->mode[j].frequency) < fabsf(at - modes->mode[k].frequency) &&
                shm_same_shape(tracker->shapes + k * channels, modes->shapes + j * channels, channels))
                tracker->pooled[k].precision = 0, dropped = 1;
    }
    return dropped;
}

/* Turning over the sensors of one span makes each mode look like its neighbour, and so find that one's peak.
 */
static int have_exchanged(const shm_modes *modes, const shm_measurement *result)
{
    size_t exchanged = 0;
    for (size_t k = 1; k < result->modes; k++) {
        const float gap = modes->mode[k].frequency / modes->mode[k - 1].frequency - 1;
        exchanged += fabsf(result->frequency[k - 1] / result->frequency[k] - 1 - gap) < gap / 3;
    }
    return 4 * exchanged > result->modes;
}

/* Measures again without each sensor that turns out to be silent, while half of them remain. */
static shm_abstention measure(shm_tracker *tracker, shm_centred *record, shm_measurement *result)
{
    const shm_modes *modes = &tracker->modes;
    for (; can_measure(tracker); forget_pooled(tracker)) {
        const shm_abstention reason = modes->head.method == SHM_FREE_DECAY ? measure_decays(tracker, record)
                                      : modes->steps ? measure_in_one_pass(tracker, record)
                                                     : measure_in_two_passes(tracker, record);
        report_modes(tracker, record, result);
        if (drop_mistaken(tracker))
            report_modes(tracker, record, result);
        const int32_t silent = shm_silent_sensor(modes, tracker->shapes);
        if (silent < 0)
            return have_exchanged(modes, result) ||
                           shm_sensors_seem_swapped(modes, tracker->shapes, tracker->sorted)
                       ? SHM_ABSTAIN_SWAPPED
                       : reason;
        leave_out(tracker, (size_t)silent, SHM_ABSTAIN_DEAD, result);
        if (!record->samples) { /* only its shapes could tell that it is back, so it is tried seldom */
            tracker->absences[silent] = (shm_absence){SHM_ABSTAIN_DEAD, SHM_RECENT - 1};
            tracker->is_spoilt = 1;
        }
    }
    report_modes(tracker, record, result);
    return result->fault;
}

/* Gross damage takes modes out of reach, and may leave others in their place, which then look like swapped
   sensors. One displaced mode is believed only where the record is otherwise as usual, and the model knows
   the healthy bridge's other peaks. Two are, even beside stronger peaks, where a decay fits few modes. */
static void seek_displaced(shm_tracker *tracker, const shm_centred *record, shm_measurement *result)
{
    const shm_modes *modes = &tracker->modes;
    const int usual = result->reason == SHM_JUDGED;
    float found[SHM_MAX_MODES], known[SHM_MAX_MODES];
    uint32_t displaced = 0, seen = 0, count = 0;
    for (size_t k = 0; k < result->modes; k++) {
        found[k] = usual && tracker->pooled[k].precision > 0 ? (float)tracker->pooled[k].frequency : 0;
        seen += found[k] > 0;
    }
    const int attempts = usual && modes->head.method == SHM_FREE_DECAY && 2 * seen < result->modes ? 2 : 1;
    for (int attempt = 0; attempt < attempts && !displaced; attempt++) {
        const float ratio = attempt ? 1 / SHM_DOMINANT : SHM_DOMINANT;
        memcpy(known, found, result->modes * sizeof(float));
        count = 0;
        for (size_t k = 0; k < result->modes; k++)
            if (!(known[k] > 0) &&
                (known[k] = shm_peaks_displaced(&tracker->peaks, modes, record, k, known, ratio)) > 0)
                displaced |= (uint32_t)1 << k, count++;
        if (count < (usual && modes->others && !attempt ? 1u : 2u))
            displaced = 0;
    }
    if (!displaced)
        return;
    for (size_t k = 0; k < result->modes; k++)
        if (!usual || displaced >> k & 1)
            tracker->pooled[k].precision = 0;
    report_modes(tracker, record, result);
    for (size_t k = 0; k < result->modes; k++)
        if (displaced >> k & 1)
            result->frequency[k] = (float)(known[k] * tracker->fs), result->uncertainty[k] = INFINITY;
    result->reason = SHM_JUDGED;
}

/* False, with the result complete, for a record of a length that is not judged. */
static int open_result(shm_tracker *tracker, const shm_centred *record, shm_measurement *result)
{
    memset(result, 0, sizeof *result);
    result->channel = -1;
    result->modes = tracker->modes.head.count;
    result->shapes = tracker->shapes;
    tracker->faulty = 0;
    tracker->is_streaming = tracker->is_spoilt = 0;
    if (record->count >= tracker->modes.head.shortest && record->count <= SHM_MONITOR_MAX_SAMPLES)
        return 1;
    forget_pooled(tracker);
    report_modes(tracker, record, result);
    result->reason = SHM_ABSTAIN_LENGTH;
    return 0;
}

static void complete_result(shm_tracker *tracker, shm_centred *record, shm_measurement *result)
{
    result->reason = measure(tracker, record, result);
    if (can_measure(tracker))
        seek_displaced(tracker, record, result);
    if (record->hums && result->fault == SHM_JUDGED)
        result->fault = SHM_ABSTAIN_HUM;
}

void shm_tracker_measure(shm_tracker *tracker, const float *samples, size_t count, shm_measurement *result)
{
    shm_centred record = {samples, tracker->offset, count, 1, 0, {0}};
    if (!open_result(tracker, &record, result))
        return;
    forget_pooled(tracker);
    screen_and_centre(tracker, &record, result);
    if (!tracker->modes.steps) {
        shm_mains_begin(&tracker->mains);
        shm_mains_push(&tracker->mains, &record, count);
    }
    complete_result(tracker, &record, result);
}

shm_status shm_tracker_begin(shm_tracker *tracker)
{
    if (!tracker->modes.steps)
        return SHM_BAD_MODEL;
    for (size_t c = 0; c < tracker->modes.channels; c++) {
        tracker->offset[c] = tracker->absences[c].records ? NAN : 0;
        shm_screen_begin(tracker->screens + c);
    }
    forget_pooled(tracker);
    shm_ambient_begin(tracker);
    tracker->pushed = 0;
    tracker->is_streaming = 1;
    return SHM_OK;
}

shm_status shm_tracker_push(shm_tracker *tracker, const void *values, size_t scans, shm_encoding encoding,
                            float scale)
{
    if (!tracker->is_streaming)
        return SHM_BAD_ARGUMENT;
    if (scans > SHM_MONITOR_MAX_SAMPLES || (tracker->pushed += scans) > SHM_MONITOR_MAX_SAMPLES) {
        tracker->pushed = SHM_MONITOR_MAX_SAMPLES + 1;
        return SHM_TOO_LONG;
    }
    shm_ambient_push(tracker, values, scans, encoding, scale, tracker->screens);
    return SHM_OK;
}

/* A sensor that fails its screening spoils this record, and is left out of the next. */
static void note_absences(shm_tracker *tracker, shm_measurement *result)
{
    for (size_t c = 0; c < tracker->modes.channels; c++) {
        shm_absence *const absence = tracker->absences + c;
        const shm_abstention fault = fault_of(tracker->screens + c);
        if (fault != SHM_JUDGED || absence->records)
            leave_out(tracker, c, fault != SHM_JUDGED ? fault : (shm_abstention)absence->fault, result);
        tracker->is_spoilt |= fault != SHM_JUDGED && !absence->records;
        if (fault != SHM_JUDGED)
            *absence = (shm_absence){(uint8_t)fault, 1};
        else if (absence->records)
            absence->records--;
    }
}

shm_status shm_tracker_finish(shm_tracker *tracker, shm_measurement *result)
{
    shm_centred record = {NULL, tracker->offset, tracker->pushed, 1, 0, {0}};
    if (!tracker->is_streaming)
        return SHM_BAD_ARGUMENT;
    if (!open_result(tracker, &record, result))
        return SHM_OK;
    note_absences(tracker, result);
    if (!can_measure(tracker))
        forget_pooled(tracker);
    complete_result(tracker, &record, result);
    if (2 * tracker->faulty > tracker->modes.channels) /* so few could not measure the next record either */
        memset(tracker->absences, 0, tracker->modes.channels * sizeof(shm_absence));
    return SHM_OK;
}
