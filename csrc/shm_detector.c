/* Weather moves the log frequencies along a curve. A record's place on it is the weather index, which is
   about the mean change of log frequency: higher is stiffer and colder. What lies off the curve is
   innovation, and so is an index that the temperature does not explain. A latent factor, such as sun on one
   span, moves them in a direction of its own. */
#include "shm_detector.h"

#include "shm_tuning.h"

#include <string.h>

#include "shm_cholesky.h"

enum { OFF, SLOPE, BEND, LATENT, CLOCK, COLUMNS };

/* The index of the weather that a record is held against, and how far the record lies from health there. */
typedef struct {
    double index, latent, score, p_value;
    double per_index;               /* the thermometer's innovation, for a unit of the index */
    double least_error, most_error; /* that the thermometer's error may add to that innovation */
} finding;

/* A record's weather index with its variance, how it moves with the clock, and how many modes it rests on. */
typedef struct {
    double value, variance, per_clock;
    size_t seen;
    double latent; /* the factor, in its standard deviations */
} weather_index;

/* What a record's shapes say of the weather. */
typedef struct {
    double unevenness, latent, latent_spread;
} shape_reading;

static double square(double x) { return x * x; }

/* The fall that 20 records confirm, given the variance that hides it. */
static float confirmed_fall(const shm_detector_head *head, double variance)
{
    return (float)(sqrt(variance) * (head->allowance + head->threshold / SHM_RECENT));
}

/* For version 1, whose fit did not try itself. */
static float estimate_smallest_change(const shm_detector *detector)
{
    const shm_detector_head *head = &detector->head;
    if (head->modes == 1) {
        const double middle = ((double)head->lowest_temperature + head->highest_temperature) / 2;
        return head->thermal_knots
                   ? (float)SHM_CLOCK_ERROR +
                         confirmed_fall(head, shm_curve_at(&detector->thermal, middle, 0).variance)
                   : confirmed_fall(head, head->index_variance);
    }
    double worst = 0;
    for (size_t k = 0; k < head->modes; k++)
        worst = fmax(worst,
                     shm_curve_at(&detector->weather, head->index_mean, k).variance +
                         (head->channels ? (double)detector->noise_gains[k] * detector->noise_limits[k] : 0));
    return confirmed_fall(head, 2 * worst); /* the weather takes up to half */
}

/* In version 1, a table's outliers could widen the curve's warm end until it excused any fall. */
static void trim_warm_end(shm_curve *curve)
{
    const size_t columns = curve->columns, middle = (curve->count - 1) / 2 * columns;
    size_t wide = 0;
    for (size_t at = 0; at < middle / 4; at++)
        if (curve->variances[at] > SHM_OUTLIER_VARIANCE * curve->variances[middle + at % columns])
            wide = at / columns + 1;
    curve->knots += wide, curve->count -= wide;
    curve->means += wide * columns, curve->variances += wide * columns;
}

static int open_trial(shm_detector *detector, const shm_model *model)
{
    shm_detector_trial *trial = &detector->trial;
    shm_cursor cursor = shm_model_section(model, "DET2");
    if (!cursor.next) {
        if (!detector->head.channels)
            trim_warm_end(&detector->weather);
        trial->smallest_change = estimate_smallest_change(detector);
        return 1;
    }
    const size_t modes = detector->head.modes, channels = detector->head.channels;
    shm_cursor_read(&cursor, trial, sizeof *trial);
    shm_cursor_take(&cursor, 2, modes, sizeof(float));
    detector->latent_weights = shm_cursor_take(&cursor, modes, channels, sizeof(float));
    return shm_curve_open(&detector->latent, &cursor, detector->head.weather_knots, detector->head.modes,
                          0) &&
           shm_all_within(&trial->slow_allowance, 1, 0, 1e3f) &&
           shm_all_within(&trial->slow_threshold, 1, 0, 1e5f) && trial->smallest_change >= 0;
}

enum { MEAN, PER_DEGREE, LOWEST, HIGHEST, SLOPES }; /* a row of `conditions` */

static void find_frosts(shm_detector *detector)
{
    const size_t width = detector->head.modes + 4;
    float warmest = NAN, coldest = NAN;
    for (size_t day = 0; day < detector->extent.days; day++) {
        const float index = detector->days[(day + 1) * width - 2];
        warmest = fminf(warmest, index), coldest = fmaxf(coldest, index);
    }
    const float frost = coldest - warmest - (float)SHM_THAWED_RANGE / 2;
    detector->coldest_day = fminf(coldest, detector->head.coldest_index);
    detector->thawed_index = frost > SHM_LEAST_FROST ? warmest + fminf(frost, (float)SHM_THAWED_RANGE)
                                                     : detector->head.warmest_index;
}

static int open_extent(shm_detector *detector, const shm_model *model)
{
    shm_detector_extent *extent = &detector->extent;
    shm_cursor cursor = shm_model_section(model, "DET3");
    if (!cursor.next)
        return 1;
    const size_t modes = detector->head.modes;
    shm_cursor_read(&cursor, extent, sizeof *extent);
    detector->conditions = shm_cursor_take(&cursor, extent->conditions, SLOPES + modes, sizeof(float));
    detector->scatter = shm_cursor_take(&cursor, modes + 1, 3, sizeof(float));
    detector->days = shm_cursor_take(&cursor, extent->days, modes + 4, sizeof(float));
    return cursor.next && shm_all_within(detector->scatter, 3 * (modes + 1), 0, 10) &&
           shm_all_within(detector->conditions, extent->conditions * (SLOPES + modes), -SHM_LARGEST_STORED,
                          SHM_LARGEST_STORED);
}

shm_status shm_detector_open(shm_detector *detector, const shm_model *model)
{
    const shm_detector_head *head = &detector->head;
    shm_cursor cursor = shm_model_section(model, "DETE");
    if (!shm_cursor_read(&cursor, &detector->head, sizeof detector->head) || head->modes - 1 >= SHM_MAX_MODES)
        return SHM_BAD_MODEL;
    const size_t modes = head->modes;
    detector->centres = shm_cursor_take(&cursor, 1, modes, sizeof(float));
    detector->noise_gains = shm_cursor_take(&cursor, 1, modes, sizeof(float));
    detector->noise_limits = shm_cursor_take(&cursor, 1, modes, sizeof(float));
    detector->correlation = shm_cursor_take(&cursor, modes, modes, sizeof(float));
    detector->bends = shm_cursor_take(&cursor, 1, modes, sizeof(float));
    detector->bend_errors = shm_cursor_take(&cursor, 1, modes, sizeof(float));
    detector->shape_means = shm_cursor_take(&cursor, modes, head->channels, sizeof(float));
    detector->shape_axis = shm_cursor_take(&cursor, modes, head->channels, sizeof(float));
    const int sound =
        shm_curve_open(&detector->weather, &cursor, head->weather_knots, modes, 1) &&
        (!head->thermal_knots || shm_curve_open(&detector->thermal, &cursor, head->thermal_knots, 1, 1)) &&
        shm_curve_open(&detector->tail, &cursor, head->tail_knots, 1, 0) &&
        shm_all_within(detector->bends, modes, -1, 1) && shm_all_within(detector->bend_errors, modes, 0, 1) &&
        shm_all_within(detector->shape_means, modes * head->channels, -2, 2) &&
        shm_all_within(detector->shape_axis, modes * head->channels, -2, 2) &&
        shm_all_within(detector->centres, modes, -80, 80) &&
        shm_all_within(detector->noise_gains, modes, 0, SHM_LARGEST_STORED) &&
        shm_all_within(detector->noise_limits, modes, 1e-30f, SHM_LARGEST_STORED) &&
        shm_all_within(detector->correlation, modes * modes, -1, 1) && head->patience > 0 &&
        shm_all_within(&head->allowance, 1, 0, 1e3f) && shm_all_within(&head->threshold, 1, 1e-3f, 1e3f) &&
        shm_all_within(&head->index_mean, 1, -80, 80) &&
        shm_all_within(&head->index_variance, 1, 1e-30f, SHM_LARGEST_STORED) &&
        head->warmest_index <= head->coldest_index && head->lowest_temperature <= head->highest_temperature;
    if (!(sound && open_trial(detector, model) && open_extent(detector, model)))
        return SHM_BAD_MODEL;
    find_frosts(detector);
    return SHM_OK;
}

void shm_detector_lay_out(shm_detector *detector, shm_arena *arena)
{
    const size_t modes = detector->head.modes;
    detector->factor = shm_arena_take(arena, modes * modes, sizeof(double));
    detector->centre = shm_arena_take(arena, modes, sizeof(double));
    detector->observed = shm_arena_take(arena, modes, sizeof(double));
    detector->noise = shm_arena_take(arena, modes, sizeof(double));
    detector->whitened = shm_arena_take(arena, COLUMNS * modes, sizeof(double));
    detector->innovation = shm_arena_take(arena, modes + 1, sizeof(double));
    detector->own_innovation = shm_arena_take(arena, modes + 1, sizeof(float));
}

float shm_median(const float *values, size_t count, size_t stride)
{
    float sorted[SHM_MAX_MODES];
    size_t seen = 0;
    for (; count--; values += stride) {
        if (!isfinite(*values))
            continue;
        size_t at = seen++;
        for (; at && sorted[at - 1] > *values; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = *values;
    }
    return seen ? (sorted[seen / 2] + sorted[(seen - 1) / 2]) / 2 : NAN;
}

/* A condition acts by what the temperature does not tell of it, and only within the baseline's range. */
static void place_centres(shm_detector *detector, const shm_occasion *occasion, const float *accepted)
{
    const size_t modes = detector->head.modes;
    for (size_t k = 0; k < modes; k++)
        detector->centre[k] = (double)detector->centres[k] + (accepted ? accepted[k] : 0);
    for (size_t c = 0; occasion->conditions && c < detector->extent.conditions; c++) {
        const float *row = detector->conditions + c * (SLOPES + modes);
        const double told = row[PER_DEGREE] != 0 ? (double)row[PER_DEGREE] * occasion->temperature : 0;
        const double excess = (double)occasion->conditions[c] - row[MEAN] - told;
        for (size_t k = 0; k < modes && isfinite(excess); k++)
            detector->centre[k] += row[SLOPES + k] * fmax(row[LOWEST], fmin(excess, row[HIGHEST]));
    }
}

/* Fills `observed` and `noise`, and starts the index at the median, which one changed mode cannot drag. */
static weather_index observe(shm_detector *detector, const shm_measurement *measurement, double clock)
{
    float changes[SHM_MAX_MODES];
    size_t seen = 0;
    for (size_t k = 0; k < detector->head.modes; k++) {
        const double frequency = measurement->frequency[k], spread = measurement->uncertainty[k];
        detector->observed[k] = changes[k] = NAN;
        const double noise = square(spread / frequency), excess = noise / detector->noise_limits[k];
        if (!(frequency > 0 && isfinite(frequency) && excess < SHM_MOST_VARIANCE_RATIO))
            continue;
        detector->observed[k] = log(frequency) - detector->centre[k] - clock;
        /* A variance above the usual is trusted less than it claims, since nothing has checked it. */
        detector->noise[k] = detector->noise_gains[k] * noise * fmax(1, excess);
        changes[k] = (float)detector->observed[k];
        seen++;
    }
    const weather_index index = {seen ? shm_median(changes, detector->head.modes, 1) : 0, 0, 0, seen, 0};
    return index;
}

static int factor_correlation(shm_detector *detector)
{
    const size_t modes = detector->head.modes;
    for (size_t i = 0; i < modes; i++)
        for (size_t j = 0; j <= i; j++) {
            const int missing = isnan(detector->observed[i]) || isnan(detector->observed[j]);
            detector->factor[i * modes + j] =
                missing ? (double)(i == j) : detector->correlation[i * modes + j];
        }
    return shm_cholesky(detector->factor, modes);
}

/* How many times `bends` the frequencies may be off, given how unevenly warm the shapes show the bridge. */
static double unevenness(const shm_detector *detector, const float *shapes)
{
    const size_t channels = shapes ? detector->head.channels : 0;
    double along = 0, length = 1e-300;
    for (size_t at = 0; at < detector->head.modes * channels; at++)
        if (isfinite(shapes[at])) {
            along += detector->shape_axis[at] * ((double)shapes[at] - detector->shape_means[at]);
            length += square(detector->shape_axis[at]);
        }
    return 1.5 * fmax(0, fmin(square(along / length), square(SHM_MOST_UNEVEN)) - 1);
}

/* The latent factor is known only as well as the change of shape allows, were it all noise. So shapes that
   have changed in any other way tell little. */
static shape_reading read_shapes(const shm_detector *detector, const float *shapes)
{
    const shm_detector_trial *trial = &detector->trial;
    const size_t channels = detector->head.channels;
    shape_reading reading = {unevenness(detector, shapes), 0, SHM_LATENT_REACH};
    float latent = trial->latent_offset, variance = trial->latent_variance;
    if (!shapes || !(trial->latent_gain > 0))
        return reading;
    for (size_t k = 0; k < detector->head.modes; k++) {
        float changes = 0, weights = 0;
        for (size_t at = k * channels; at < (k + 1) * channels; at++) {
            const float change = shapes[at] - detector->shape_means[at],
                        weight = detector->latent_weights[at];
            latent += weight * change, changes += change * change, weights += weight * weight;
        }
        variance += trial->latent_gain * weights * changes;
    }
    if (isfinite(latent + variance) && variance > 0) {
        const double trust = square(SHM_LATENT_REACH) / (square(SHM_LATENT_REACH) + variance);
        reading.latent = trust * latent, reading.latent_spread = sqrt(trust * variance);
    }
    return reading;
}

/* The index is held within the curve. */
static double loading(const shm_detector *detector, double index, size_t k)
{
    const shm_curve *latent = &detector->latent;
    if (!latent->count)
        return 0;
    return shm_curve_at(latent, fmax(latent->knots[0], fmin(index, latent->knots[latent->count - 1])), k)
        .mean;
}

/* How far the index may lie beyond the curve's warm end. Heat lowers every mode that feels it, so the one
   that has fallen least sets the limit. Otherwise a large fall of one mode would excuse itself. */
static double most_warming(const shm_detector *detector)
{
    double most = HUGE_VAL;
    for (size_t k = 0; k < detector->head.modes; k++) {
        if (isnan(detector->observed[k]))
            continue;
        const shm_curve_point end = shm_curve_at(&detector->weather, detector->weather.knots[0], k);
        if (SHM_SLOPE_RATIO * end.slope > 1)
            most = fmin(most, SHM_SLOPE_RATIO * fmax(0, end.mean - detector->observed[k]));
    }
    return most;
}

/* Freezing comes suddenly, but warming goes on much as it did through the baseline's range. */
static double extrapolation_variance(const shm_curve *curve, shm_curve_point point, double warming)
{
    const double range = (double)curve->knots[curve->count - 1] - curve->knots[0];
    const double beyond = fmax(point.beyond, -warming), ranges = fmin(1, fabs(beyond) / range);
    const double error = beyond > 0 ? SHM_COLD_ERROR : fmin(SHM_WARM_ERROR, ranges);
    return square(beyond * error);
}

static double column_product(const double *rows, size_t count, size_t a, size_t b)
{
    double total = 0;
    for (size_t k = 0; k < count; k++)
        total += rows[COLUMNS * k + a] * rows[COLUMNS * k + b];
    return total;
}

/* Shrinks every column along `column`, so that its length adds to the variance in that direction. */
static void widen_along(double *rows, size_t count, size_t column)
{
    const double wider = sqrt(1 + column_product(rows, count, column, column));
    for (size_t other = 0; other < COLUMNS && wider > 1; other++) {
        const double excused = column_product(rows, count, other, column) / (wider * (wider + 1));
        for (size_t k = 0; k < count && other != column; k++)
            rows[COLUMNS * k + other] -= excused * rows[COLUMNS * k + column];
    }
}

/* Takes the multiple of the slope that fits `column` out of it, and returns that multiple. */
static double take_weather_out(double *rows, size_t count, size_t column, double index_variance)
{
    const double step = index_variance * column_product(rows, count, column, SLOPE);
    for (size_t k = 0; k < count; k++)
        rows[COLUMNS * k + column] -= step * rows[COLUMNS * k + SLOPE];
    return step;
}

/* One generalised least-squares step along the curve. The rest goes to `innovation`, standardised. */
static void step_along_weather(shm_detector *detector, weather_index *index, shape_reading shapes,
                               double warming)
{
    const size_t modes = detector->head.modes;
    const shm_curve *weather = &detector->weather;
    const double uneven = shapes.unevenness;
    double *rows = detector->whitened;
    memset(rows, 0, COLUMNS * modes * sizeof(double));
    for (size_t k = 0; k < modes; k++) {
        if (isnan(detector->observed[k]))
            continue;
        const shm_curve_point healthy = shm_curve_at(weather, index->value, k);
        const double unknown =
            extrapolation_variance(weather, healthy, warming) + square(uneven * detector->bend_errors[k]);
        const double weight = 1 / sqrt(healthy.variance + detector->noise[k] + (modes > 1 ? unknown : 0));
        double *row = rows + COLUMNS * k;
        const double per_latent = loading(detector, index->value, k);
        row[OFF] = (detector->observed[k] - healthy.mean - shapes.latent * per_latent) * weight;
        row[SLOPE] = healthy.slope * weight;
        row[BEND] = uneven * detector->bends[k] * weight;
        row[LATENT] = shapes.latent_spread * per_latent * weight;
        row[CLOCK] = weight;
    }
    shm_solve_lower(detector->factor, modes, rows, COLUMNS);
    index->latent = shapes.latent;
    if (shapes.latent_spread > 1) /* then the frequencies tell it better */
        index->latent += shapes.latent_spread * column_product(rows, modes, OFF, LATENT) /
                         (1 + column_product(rows, modes, LATENT, LATENT));
    widen_along(rows, modes, LATENT);
    index->variance = 1 / column_product(rows, modes, SLOPE, SLOPE);
    index->value += take_weather_out(rows, modes, OFF, index->variance);
    index->per_clock = take_weather_out(rows, modes, CLOCK, index->variance);
    take_weather_out(rows, modes, BEND, index->variance);
    widen_along(rows, modes, BEND);
    for (size_t k = 0; k < modes; k++)
        detector->innovation[k] = rows[COLUMNS * k + OFF];
}

/* False if the record shows too few modes. `clock` is an error to undo, as a share. */
static int find_index(shm_detector *detector, const shm_measurement *measurement, double clock,
                      weather_index *index)
{
    const size_t modes = detector->head.modes;
    *index = observe(detector, measurement, clock);
    if (2 * index->seen < modes || !factor_correlation(detector))
        return 0;
    const shape_reading shapes = read_shapes(detector, measurement->shapes);
    const double warming = most_warming(detector);
    for (int step = 0; step < SHM_INDEX_STEPS; step++)
        step_along_weather(detector, index, shapes, warming);
    detector->innovation[modes] = 0;
    return isfinite(index->value + shm_dot(detector->innovation, detector->innovation, modes));
}

static void set_score(const shm_detector *detector, double score, finding *found)
{
    found->score = score;
    found->p_value = exp(fmax(-80, fmin(0, shm_curve_at(&detector->tail, score, 0).mean)));
}

/* The Wilson-Hilferty cube root puts sums of squares of any number of terms on one normal scale. */
static double score_of(const shm_detector *detector, size_t degrees)
{
    const double squares = shm_dot(detector->innovation, detector->innovation, detector->head.modes + 1);
    const double variance = 2 / (9 * (double)degrees);
    return (cbrt(squares / (double)degrees) - 1 + variance) / sqrt(variance);
}

static void conclude(const shm_detector *detector, double index, size_t degrees, finding *found)
{
    found->index = index;
    set_score(detector, score_of(detector, degrees), found);
}

static shm_abstention weigh_with_temperature(shm_detector *detector, weather_index index, double temperature,
                                             finding *found)
{
    if (temperature < detector->head.lowest_temperature)
        return SHM_ABSTAIN_COLD;
    if (temperature > detector->head.highest_temperature)
        return SHM_ABSTAIN_WARM;
    const shm_curve *thermal = &detector->thermal;
    const shm_curve_point healthy = shm_curve_at(thermal, temperature, 0);
    found->per_index = 1 / sqrt(healthy.variance + index.variance);
    detector->innovation[detector->head.modes] = (index.value - healthy.mean) * found->per_index;
    for (int side = -1; side <= 1; side += 2) {
        const double off =
            shm_curve_at(thermal, temperature + side * SHM_THERMOMETER_ERROR, 0).mean - healthy.mean;
        const double error = fmax(-SHM_CLOCK_ERROR, fmin(off, SHM_CLOCK_ERROR)) * found->per_index;
        found->least_error = fmin(found->least_error, error);
        found->most_error = fmax(found->most_error, error);
    }
    conclude(detector, healthy.mean, index.seen, found);
    return SHM_JUDGED;
}

/* One mode cannot tell the weather, so it is held against the baseline's whole spread. */
static shm_abstention weigh_one_mode(shm_detector *detector, weather_index index, finding *found)
{
    const shm_detector_head *head = &detector->head;
    const double spread = sqrt(head->index_variance), innovation = (index.value - head->index_mean) / spread;
    /* That spread is wide already, so the clock excuses only a shift that it could explain in full. */
    found->per_index = (fabs(innovation) - 2) * spread < SHM_CLOCK_ERROR ? 1 / spread : 0;
    if (index.value > head->coldest_index && innovation < SHM_FROST_REACH)
        return SHM_ABSTAIN_COLD;
    detector->innovation[1] = innovation;
    conclude(detector, head->index_mean, 1, found);
    return SHM_JUDGED;
}

/* Frost stiffens and damage softens: a record softer than any weather still counts if heat cannot explain
   it. */
static shm_abstention weigh_by_modes(shm_detector *detector, weather_index index, finding *found)
{
    if (index.seen < 2)
        return SHM_ABSTAIN_FEW_MODES;
    const double index_error = sqrt(index.variance);
    if (index.value - index_error > detector->head.coldest_index)
        return SHM_ABSTAIN_COLD;
    conclude(detector, index.value, index.seen - 1, found);
    return index.value + index_error < detector->head.warmest_index && found->p_value > SHM_FLAG_LEVEL
               ? SHM_ABSTAIN_WARM
               : SHM_JUDGED;
}

static shm_abstention weigh(shm_detector *detector, weather_index index, float temperature, finding *found)
{
    memset(found, 0, sizeof *found);
    found->latent = index.latent;
    if (!isnan(temperature))
        return weigh_with_temperature(detector, index, temperature, found);
    return detector->head.modes == 1 ? weigh_one_mode(detector, index, found)
                                     : weigh_by_modes(detector, index, found);
}

static double beyond(double value, double least, double most)
{
    return value - fmax(least, fmin(value, most));
}

/* Takes from `innovation` what the likeliest errors of thermometer and clock explain, given that `undone` of
   the clock's already is. Returns the squared length that is left. */
static double excuse_instruments(shm_detector *detector, weather_index index, const finding *found,
                                 double undone)
{
    const size_t modes = detector->head.modes;
    const double *rows = detector->whitened, per_clock = index.per_clock * found->per_index;
    const double pull = column_product(rows, modes, OFF, CLOCK);
    const double stiffness = column_product(rows, modes, CLOCK, CLOCK) + 1e-6;
    double *last = detector->innovation + modes, clock = pull / stiffness;
    clock += per_clock * beyond(*last - clock * per_clock, found->least_error, found->most_error) /
             (stiffness + square(per_clock));
    clock = fmax(-SHM_CLOCK_ERROR, fmin(undone + clock, SHM_CLOCK_ERROR)) - undone;
    for (size_t k = 0; k < modes; k++)
        detector->innovation[k] -= clock * rows[COLUMNS * k + CLOCK];
    *last = beyond(*last - clock * per_clock, found->least_error, found->most_error);
    return shm_dot(detector->innovation, detector->innovation, modes + 1);
}

/* A clock's error may carry a record across a bend of the curve, so one that is still far off is also tried
   from either end of that error. */
static void find_own_innovation(shm_detector *detector, const shm_measurement *measurement, float temperature,
                                weather_index index, finding found)
{
    const int trials = detector->head.modes > 1 ? 3 : 1;
    double least = HUGE_VAL;
    for (int trial = 0; trial < trials && least > square(detector->head.allowance); trial++) {
        const double clock = (trial == 2 ? -1 : trial) * SHM_CLOCK_ERROR;
        if (trial && !(find_index(detector, measurement, clock, &index) &&
                       shm_curve_at(&detector->weather, index.value, 0).beyond == 0 &&
                       weigh(detector, index, temperature, &found) == SHM_JUDGED))
            continue;
        const double left = excuse_instruments(detector, index, &found, clock);
        for (size_t k = 0; k <= detector->head.modes && (!trial || left < least / 2); k++)
            detector->own_innovation[k] = (float)fmax(-1e9, fmin(detector->innovation[k], 1e9));
        least = fmin(least, left);
    }
}

/* Whether mode k lies below all that weather can do. It must be displaced, or well measured. */
static int is_far(const shm_detector *detector, const shm_measurement *measurement, size_t k)
{
    const shm_detector_head *head = &detector->head;
    const double frequency = measurement->frequency[k];
    const int displaced = isinf(measurement->uncertainty[k]) && frequency > 0 && isfinite(frequency);
    if (!displaced && isnan(detector->observed[k]))
        return 0;
    const shm_curve_point warmest = shm_curve_at(&detector->weather, head->warmest_index, k);
    const double range = (double)head->coldest_index - head->warmest_index;
    const double margin = fmax(SHM_FAR_FROM_WARMEST, SHM_FAR_FROM_COLDEST - range);
    const double scatter = 3 * sqrt(warmest.variance + (displaced ? 0 : detector->noise[k]));
    return log(frequency) - detector->centre[k] < warmest.mean - margin - scatter;
}

static int repeats(const shm_detector *detector, const shm_measurement *measurement, shm_monitor_state *state)
{
    uint32_t row = 2166136261u, bits; /* FNV-1a, a word at a time */
    for (size_t k = 0; k < detector->head.modes; k++) {
        memcpy(&bits, measurement->frequency + k, sizeof bits);
        row = (row ^ (isnan(measurement->frequency[k]) ? 0 : bits)) * 16777619u;
    }
    state->equal_rows = row == state->last_row ? state->equal_rows + (state->equal_rows < UINT32_MAX) : 0;
    state->last_row = row;
    return state->equal_rows > detector->trial.longest_repeat;
}

/* A reading may well repeat, but not while the modes show the weather moving. */
static int thermometer_sticks(const shm_detector *detector, weather_index index, float reading,
                              shm_monitor_state *state)
{
    enum { SUSPECT = 3, STUCK };
    if (!state->equal_readings || reading != state->last_reading)
        state->last_reading = reading, state->its_index = (float)index.value, state->equal_readings = 0;
    state->equal_readings += state->equal_readings < SUSPECT;
    const double variance = shm_curve_at(&detector->thermal, reading, 0).variance + index.variance;
    if (state->equal_readings == SUSPECT &&
        square(index.value - state->its_index) > square(SHM_STUCK_THERMOMETER) * 2 * variance)
        state->equal_readings = STUCK;
    return state->equal_readings == STUCK;
}

/* The weather that a record with a far mode is shown against: by the thermometer, or else by the highest
   mode, since damage only lowers them. */
static double likeliest_index(const shm_detector *detector, float temperature)
{
    double index = -HUGE_VAL;
    for (size_t k = 0; k < detector->head.modes; k++)
        index = fmax(index, detector->observed[k]);
    if (!isnan(temperature))
        index = shm_curve_at(&detector->thermal, temperature, 0).mean;
    return fmax(detector->head.warmest_index, fmin(index, detector->head.coldest_index));
}

static double residual_of(const shm_detector *detector, const shm_measurement *measurement, double index,
                          double latent, size_t k)
{
    return log(measurement->frequency[k]) - detector->centre[k] -
           shm_curve_at(&detector->weather, index, k).mean - latent * loading(detector, index, k);
}

/* Fills `off` with each mode's residual, and returns their median. */
static float residuals_at(const shm_detector *detector, const shm_measurement *measurement,
                          weather_index index, float *off)
{
    for (size_t k = 0; k < detector->head.modes; k++)
        off[k] = isnan(detector->observed[k])
                     ? NAN
                     : (float)residual_of(detector, measurement, index.value, index.latent, k);
    return shm_median(off, detector->head.modes, 1);
}

/* Medians keep one changed or misidentified mode out of every departure but its own. A table has no shapes to
   read the weather from, so there that mode could pass for a latent factor, or drag the index. */
static void report_departures(const shm_detector *detector, const shm_measurement *measurement,
                              weather_index index, shm_assessment *result)
{
    const size_t modes = detector->head.modes;
    float off[SHM_MAX_MODES];
    if (!detector->head.channels && index.seen > 2) {
        index.value = index.latent = 0;
        for (int step = 0; step < SHM_INDEX_STEPS; step++)
            index.value += residuals_at(detector, measurement, index, off);
    }
    residuals_at(detector, measurement, index, off);
    for (size_t k = 0; k < modes; k++) {
        const float own = off[k];
        off[k] = NAN;
        result->departure[k] = own - shm_median(off, modes, 1);
        off[k] = own;
    }
    const shm_curve *thermal = &detector->thermal;
    const float temperature = detector->found.temperature;
    /* Frost stiffens only so far, so the curve stays level past its cold end. */
    const double expected = isnan(temperature)
                                ? detector->head.index_mean
                                : shm_curve_at(thermal, fmaxf(temperature, thermal->knots[0]), 0).mean;
    result->index = (float)index.value + (index.seen > 2 ? shm_median(off, modes, 1) : 0);
    result->departure[modes] = (float)(result->index - expected);
}

/* An even fall passes for weather within the baseline's range, or within the thermometer's error. */
static float even_change(const shm_detector *detector, float temperature)
{
    const shm_detector_head *head = &detector->head;
    if (!isnan(temperature))
        return (float)SHM_CLOCK_ERROR +
               confirmed_fall(head, shm_curve_at(&detector->thermal, temperature, 0).variance);
    return head->modes == 1 ? confirmed_fall(head, head->index_variance)
                            : (float)SHM_CLOCK_ERROR + head->coldest_index - head->warmest_index;
}

static void report(const shm_detector *detector, const shm_measurement *measurement, const finding *found,
                   shm_assessment *result)
{
    for (size_t k = 0; k < detector->head.modes; k++) {
        if (isnan(detector->observed[k]) && !is_far(detector, measurement, k))
            continue;
        const double off = residual_of(detector, measurement, found->index, found->latent, k);
        result->residual[k] = (float)off;
        result->corrected[k] = (float)exp(detector->centres[k] + off);
    }
    for (size_t k = 0; k <= detector->head.modes && detector->found.weighed; k++)
        result->surprise[k] = (float)fmax(-1e9, fmin(detector->innovation[k], 1e9));
    result->reason = SHM_JUDGED;
    result->score = (float)found->score;
    result->p_value = (float)found->p_value;
    result->flagged = found->p_value <= SHM_FLAG_LEVEL;
}

void shm_detector_admit(const shm_detector *detector, const shm_measurement *measurement,
                        shm_assessment *result)
{
    finding found = {.index = result->index, .latent = detector->found.latent};
    set_score(detector, detector->found.by_modes, &found);
    report(detector, measurement, &found, result);
}

void shm_detector_weigh(shm_detector *detector, const shm_measurement *measurement,
                        const shm_occasion *occasion, const float *accepted, shm_monitor_state *state,
                        shm_assessment *result)
{
    float temperature = occasion->temperature;
    const shm_detector_head *head = &detector->head;
    shm_finding *seen = &detector->found;
    finding found = {0};
    weather_index index;
    memset(seen, 0, sizeof *seen);
    memset(result, 0, sizeof *result);
    result->score = result->p_value = result->surprise[head->modes] = NAN;
    result->index = result->departure[head->modes] = seen->temperature = NAN;
    for (size_t k = 0; k < head->modes; k++)
        result->surprise[k] = result->residual[k] = result->corrected[k] = result->departure[k] = NAN;
    result->smallest_change = detector->trial.smallest_change;
    result->even_change = even_change(detector, head->thermal_knots ? temperature : NAN);
    place_centres(detector, occasion, accepted);
    if ((result->reason = measurement->reason) != SHM_JUDGED)
        return;

    const int placed = find_index(detector, measurement, 0, &index);
    if (index.seen && repeats(detector, measurement, state)) {
        result->reason = SHM_ABSTAIN_REPEATED;
        return;
    }
    const int has_reading = head->thermal_knots && !isnan(temperature);
    seen->thermometer_sticks =
        placed && has_reading && thermometer_sticks(detector, index, temperature, state);
    if (!has_reading || seen->thermometer_sticks)
        temperature = NAN;
    seen->temperature = temperature, seen->latent = index.latent;
    if (placed) {
        seen->by_modes = score_of(detector, index.seen > 1 ? index.seen - 1 : 1);
        report_departures(detector, measurement, index, result);
    }
    if (head->modes == 1 && isnan(temperature))
        result->smallest_change = fmaxf(result->smallest_change, confirmed_fall(head, head->index_variance));
    result->reason = placed ? weigh(detector, index, temperature, &found) : SHM_ABSTAIN_FEW_MODES;
    seen->weighed = result->reason == SHM_JUDGED;
    /* Noise alone may show one peak. */
    for (size_t k = 0; k < head->modes; k++)
        seen->far_below |=
            (placed || index.seen > 1 || isnan(detector->observed[k])) && is_far(detector, measurement, k);
    if (seen->far_below) {
        found.index = likeliest_index(detector, temperature), found.latent = 0;
        if (!seen->weighed || found.p_value > SHM_FLAG_LEVEL)
            set_score(detector, SHM_FAR_SCORE, &found);
    }
    if (seen->weighed || seen->far_below)
        report(detector, measurement, &found, result);
    if (seen->weighed)
        find_own_innovation(detector, measurement, temperature, index, found);
}
