/* A mode's series is its departure from the other modes, which the weather hardly moves. The even series is
   the weather index itself, for which the thermometer or else the calendar accounts. Each history starts from
   the baseline's own days, and goes on learning the seasons, but never the level. */
#include "shm_days.h"

#include "shm_history.h"
#include "shm_tuning.h"

#include <math.h>
#include <string.h>

#define VERSION 1
#define YEAR 365.25
#define POOL SHM_MAX_MODES /* records that stand for a day */
#define ONSETS 8
#define SEEDS 13 /* made-up days, after which a history tries onsets */
#define MOST_TERMS 5

enum { RECORD, DAY, SPELL };       /* a row of `scatter` */
enum { EVEN, INDEX, TEMPERATURE }; /* a row of the pool, after the modes' departures */

/* One series, ready for the history's calls. */
typedef struct {
    shm_history_config config;
    shm_history_term terms[MOST_TERMS];
    double record, day; /* standard deviations */
    double given[2];
    size_t bytes;
    int even;
    shm_series *series;
    void *history;
} view;

static double square(double x) { return x * x; }

static size_t width_of(const shm_detector *detector) { return detector->head.modes + 3; }

/* One mode has no others to depart from. */
static size_t first_series(const shm_detector *detector) { return detector->head.modes == 1; }

static double middle_temperature(const shm_detector *detector)
{
    return ((double)detector->head.lowest_temperature + detector->head.highest_temperature) / 2;
}

/* ---- The model of a series --------------------------------------------------------------------------- */

static void add_term(view *one, shm_cause cause, double spread, double memory, int stands_in)
{
    const shm_history_term term = {0, spread, memory, cause, (uint32_t)stands_in};
    one->terms[one->config.term_count++] = term;
}

static void add_season(view *one, double spread, int stands_in)
{
    add_term(one, SHM_CAUSE_COSINE, spread, 0, stands_in);
    add_term(one, SHM_CAUSE_SINE, spread, 0, stands_in);
}

/* Where the baseline had too few days to tell. */
static double record_scatter(const shm_detector *detector, size_t k)
{
    const shm_detector_head *head = &detector->head;
    if (k == head->modes)
        return sqrt(head->thermal_knots
                        ? shm_curve_at(&detector->thermal, middle_temperature(detector), 0).variance
                        : head->index_variance);
    const double noise = head->channels ? (double)detector->noise_gains[k] * detector->noise_limits[k] : 0;
    return sqrt(2 * shm_curve_at(&detector->weather, head->index_mean, k).variance + noise);
}

static void describe_even(const shm_detector *detector, double spell, view *one)
{
    const shm_detector_head *head = &detector->head;
    if (head->modes > 1 || head->channels) /* a table of one mode has nothing else to show a fall by */
        one->config.slight_fall = SHM_CLOCK_ERROR;
    if (!head->thermal_knots) {
        one->config.slight_rise = INFINITY;
        add_term(one, SHM_CAUSE_CONSTANT, fmax(spell, SHM_AIR_SPELL), SHM_SPELL_DAYS, 0);
        add_season(one, fmax(3 * spell, SHM_AIR_WAVE), 0);
        return;
    }
    const double range = (double)head->highest_temperature - head->lowest_temperature;
    add_term(one, SHM_CAUSE_CONSTANT, fmax(spell, SHM_LEAST_SPELL), SHM_SPELL_DAYS, 0);
    add_term(one, SHM_CAUSE_TEMPERATURE, SHM_A_DEGREE * fmin(1, SHM_WIDEST_DEGREES / range), 0, 0);
    add_season(one, SHM_SEASON, 0);
    add_term(one, SHM_CAUSE_CONSTANT, SHM_AIR_WAVE, SHM_SPELL_DAYS, 1);
}

static void describe(const shm_detector *detector, size_t k, view *one)
{
    static const float unknown[3] = {0};
    const shm_detector_head *head = &detector->head;
    const float *scatter = detector->extent.days ? detector->scatter + 3 * k : unknown;
    one->even = k == head->modes;
    one->record = fmax(detector->extent.days ? scatter[RECORD] : record_scatter(detector, k), 1e-5);
    const double scale = head->channels && !one->even ? fmin(1, one->record / SHM_USUAL_SCATTER) : 1;
    const shm_history_config config = {.terms = one->terms,
                                       .onsets = ONSETS,
                                       .step = SHM_STEP_SOUGHT,
                                       .creep = SHM_STEP_SOUGHT,
                                       .slight_fall = scale * SHM_SLIGHT_FALL,
                                       .slight_rise = SHM_SLIGHT_RISE,
                                       .ruled_out = SHM_RULED_OUT,
                                       .recent = 3 * SHM_SPELL_DAYS,
                                       .false_alarm = SHM_YEARLY_ALARM};
    one->config = config;
    one->day = fmax(scatter[DAY], scale * SHM_LEAST_DAY);
    if (one->even) {
        describe_even(detector, scatter[SPELL], one);
    } else { /* past either end of the baseline's weather, a mode may leave the curve */
        add_term(one, SHM_CAUSE_CONSTANT, fmax(scatter[SPELL], scale * SHM_LEAST_SPELL), SHM_SPELL_DAYS, 0);
        const int frozen = detector->thawed_index > head->warmest_index; /* the baseline held a frost */
        add_term(one, SHM_CAUSE_GIVEN, frozen ? SHM_COLD_ERROR : SHM_WARM_ERROR, frozen ? YEAR : 0, 0);
        add_term(one, SHM_CAUSE_GIVEN, frozen ? SHM_COLD_ERROR : SHM_WARM_ERROR, 3 * SHM_SPELL_DAYS, 0);
    }
    one->bytes = 0;
    shm_history_size(&one->config, &one->bytes);
}

static shm_series *series_of(shm_days *days) { return (shm_series *)(days + 1); }

static float *pool_of(const shm_detector *detector, shm_days *days)
{
    return (float *)(series_of(days) + detector->head.modes + 1);
}

static size_t head_bytes(const shm_detector *detector)
{
    return sizeof(shm_days) + (detector->head.modes + 1) * sizeof(shm_series) +
           POOL * width_of(detector) * sizeof(float);
}

/* The even series' history comes last, since only its size differs. */
static void look_at(const shm_detector *detector, shm_days *days, size_t k, view *one)
{
    describe(detector, 0, one);
    one->history = (unsigned char *)days + head_bytes(detector) + (k - first_series(detector)) * one->bytes;
    one->series = series_of(days) + k;
    describe(detector, k, one);
}

size_t shm_days_size(const shm_detector *detector)
{
    size_t bytes = head_bytes(detector);
    view one;
    for (size_t k = first_series(detector); detector->head.modes && k <= detector->head.modes; k++) {
        describe(detector, k, &one);
        bytes += one.bytes;
    }
    return bytes;
}

int shm_days_open(shm_days *days, uint32_t checksum)
{
    if ((uintptr_t)days % 8 ||
        (days->version && (days->version != VERSION || days->model_checksum != checksum)))
        return 0;
    days->version = VERSION;
    days->model_checksum = checksum;
    return days->kept < POOL && days->skipped < 32 && days->relearning <= SHM_RELEARNT_RECORDS;
}

/* ---- One day ----------------------------------------------------------------------------------------- */

/* `row` is as in the pool, of one record or of a day's medians. */
static shm_observation observation_of(const shm_detector *detector, view *one, size_t k, const float *row,
                                      double day, double frost)
{
    const shm_detector_head *head = &detector->head;
    const float *weather = row + head->modes, temperature = weather[TEMPERATURE];
    shm_observation seen = {day, row[k], square(one->day), NAN, one->given, 0};
    /* How far the weather lies past the warm end of what the baseline knows, and past the cold end. */
    one->given[0] = fmax(detector->thawed_index - weather[INDEX], 0);
    one->given[1] = fmax(weather[INDEX] - head->coldest_index, 0) + SHM_FROST_SHARE * frost;
    if (one->even && head->thermal_knots && !isnan(temperature)) {
        const shm_curve *thermal = &detector->thermal;
        const double middle = middle_temperature(detector);
        seen.temperature = 15 + temperature - middle;
        seen.variance += fmax(
            shm_curve_at(thermal, temperature, 0).variance - shm_curve_at(thermal, middle, 0).variance, 0);
    }
    return seen;
}

/* The warmest reading at which a deck may be frozen. The freezing point is known only in Celsius. */
static double warmest_frost(const shm_detector *detector)
{
    const double middle = middle_temperature(detector);
    return middle > SHM_HOTTEST_MIDDLE ? middle : fmax(SHM_FROST_BELOW, detector->head.lowest_temperature);
}

/* How far the even series lies above what the season accounts for, where that may be frost; or else 0. Such
   a rise is never learnt, so the thaw that undoes it is no fall. */
static double frost_in(const shm_detector *detector, const shm_days *days, const view *even, const float *row,
                       shm_observation seen)
{
    const float temperature = row[detector->head.modes + TEMPERATURE];
    double mean = 0, variance = 0;
    if (temperature > warmest_frost(detector))
        return 0;
    if (isnan(seen.value)) /* as the baseline marks it */
        return fmax(row[detector->head.modes + INDEX] - detector->head.warmest_index, 0);
    seen.day += 4 * YEAR; /* the same season, with the spells forgotten */
    shm_history_expect(&even->config, even->history, &seen, &mean, &variance);
    const double rise = seen.value - mean;
    const int above_all = isnan(temperature) && seen.value > days->floor + SHM_THAWED_RANGE;
    return rise > fmax(SHM_LEAST_FROST, above_all ? 0 : SHM_FROST_ERRORS * sqrt(variance)) ? rise : 0;
}

static void conclude(view *one, double day)
{
    shm_history_result found;
    if (shm_history_assess(&one->config, one->history, &found) != SHM_OK)
        return;
    const double evidence = log(fmax(found.p_value, square(SHM_YEARLY_ALARM))) / log(SHM_YEARLY_ALARM);
    one->series->day = day;
    one->series->finding = found.finding;
    one->series->smallest = (float)found.smallest;
    /* The p-value is the least so far, so it is shown only while a change is in question. */
    one->series->evidence = (float)(found.finding >= SHM_FELL      ? fmax(evidence, 1)
                                    : found.finding == SHM_SUSPECT ? fmax(0, fmin(evidence, 0.99))
                                                                   : 0);
}

/* A fall that only undoes a rise is a thaw, after which the level is learnt again. So is any fall, in a watch
   that began in frost and has yet to see a calm spell. Returns whether this day is either. */
static int is_thawing(shm_days *days, view *even, shm_observation seen, double frost)
{
    double mean = 0, variance = 0;
    shm_history_expect(&even->config, even->history, &seen, &mean, &variance);
    const int known = days->calm >= SHM_CALM_DAYS;
    const int undoes = isnan(seen.temperature) && mean > days->floor + SHM_LEAST_FROST &&
                       seen.value > days->floor - SHM_LEAST_FROST;
    const double error = sqrt(variance + seen.variance);
    const int low = seen.value < mean - 2 * error, thaw = undoes ? seen.value < mean - error : low && !known;
    if (thaw)
        shm_history_reopen(&even->config, even->history, mean - seen.value);
    if (thaw || !low || seen.vouched) /* a fall that is in question must not excuse itself */
        days->floor = fminf(days->floor, (float)seen.value);
    if (!known)
        days->calm = thaw || frost > 0 ? 0 : (uint16_t)(days->calm + 1);
    return thaw || !known;
}

/* What today's median of series k is uncertain by, beyond that of a usual day. Damage moves all of a mode's
   values. A tracker that is lost gives few, or leaves many where they were, and such a day tells little. */
static double added_variance(const shm_detector *detector, shm_days *days, const view *one, size_t k,
                             const shm_observation *seen)
{
    const size_t width = width_of(detector);
    const float *value = pool_of(detector, days) + k;
    double count = 0, unmoved = 0, mean = 0, variance = 0;
    shm_history_expect(&one->config, one->history, seen, &mean, &variance);
    for (uint32_t at = 0; at < days->kept; at++, value += width)
        count += isnan(*value) ? 0 : 1, unmoved += fabs(*value - mean) < fabs(*value - seen->value);
    if (!one->even && count < SHM_FEWEST_OF_A_DAY * days->kept)
        return NAN;
    const double shift = fabs(seen->value - mean);
    const int split = !one->even && shift > SHM_WARNING_ERRORS * one->record && unmoved > SHM_UNMOVED * count;
    /* A median has half as much variance again as a mean. */
    return fmax(1.5 * square(one->record) / count - square(one->day), 0) + (split ? square(shift) : 0);
}

/* `row` has the medians of the pool, or else of a day of the baseline, which is `vouched` for. */
static void add_day(const shm_detector *detector, shm_days *days, const float *row, int vouched, double day,
                    double start)
{
    const size_t modes = detector->head.modes;
    view one;
    look_at(detector, days, modes, &one);
    one.config.start = start;
    shm_observation even = observation_of(detector, &one, modes, row, day, 0);
    even.vouched = vouched;
    const double frost = frost_in(detector, days, &one, row, even);
    const int thawing = is_thawing(days, &one, even, frost);
    days->frost = frost > 0 && !vouched ? fmin(days->frost, day) : NAN;
    for (size_t k = first_series(detector); k <= modes; k++) {
        if (frost > 0 && (k == modes || row[modes + INDEX] > detector->coldest_day))
            continue;
        look_at(detector, days, k, &one);
        one.config.start = one.even ? start : 0;
        shm_observation seen = observation_of(detector, &one, k, row, day, frost);
        seen.vouched = vouched || (one.even && thawing);
        if (!vouched)
            seen.variance += added_variance(detector, days, &one, k, &seen);
        if (!one.even && frost == 0 && isnan(even.temperature)) /* a frost too slight to tell from cold */
            seen.variance += square(fmax(even.value - days->floor - SHM_LEAST_FROST / 2, 0));
        if (shm_history_add(&one.config, one.history, &seen) == SHM_OK && !seen.vouched)
            conclude(&one, day);
    }
}

static void close_day(const shm_detector *detector, shm_days *days)
{
    const size_t width = width_of(detector), modes = detector->head.modes;
    float *const pool = pool_of(detector, days), row[SHM_MAX_MODES + 3];
    uint32_t readings = 0;
    for (size_t at = 0; at < days->kept; at++)
        readings += isnan(pool[at * width + modes + TEMPERATURE]) ? 0u : 1u;
    const int measured = 2 * readings > days->kept;
    for (float *weather = pool + modes; weather < pool + days->kept * width; weather += width)
        if (measured == !!isnan(weather[TEMPERATURE])) /* the few that are unlike the rest */
            weather[EVEN] = weather[TEMPERATURE] = NAN;
    for (size_t k = 0; k < width; k++)
        row[k] = shm_median(pool + k, days->kept, width);
    if (days->kept)
        add_day(detector, days, row, 0, days->today + 0.5, 0);
    days->seen = days->kept = days->skipped = 0;
}

/* Whenever the pool fills, every second record goes, so that it stays spread over the day. */
static void add_to_pool(const shm_detector *detector, shm_days *days, const float *row)
{
    const size_t width = width_of(detector);
    float *const pool = pool_of(detector, days);
    if (days->seen++ % (1ul << days->skipped))
        return;
    memcpy(pool + days->kept++ * width, row, width * sizeof *row);
    if (days->kept < POOL)
        return;
    for (days->kept = 1; days->kept < POOL / 2; days->kept++)
        memcpy(pool + days->kept * width, pool + 2 * days->kept * width, width * sizeof *row);
    days->skipped += days->skipped < 31;
}

/* ---- The calendar ------------------------------------------------------------------------------------ */

static void move_on(shm_days *days, double today)
{
    if (isnan(days->frost)) /* which says nothing of the thawed level */
        days->floor += (float)(SHM_SEASONS_A_DAY * fmax(today - days->today, 0));
    days->today = today;
}

/* Made-up days say what a baseline without dates knows: every departure was 0, in a season not known. */
static void seed(const shm_detector *detector, shm_days *days, double day)
{
    view one;
    float row[SHM_MAX_MODES + 3] = {0};
    row[detector->head.modes + INDEX] = detector->head.index_mean;
    row[detector->head.modes + TEMPERATURE] = (float)middle_temperature(detector);
    for (size_t k = first_series(detector); k <= detector->head.modes; k++) {
        look_at(detector, days, k, &one);
        const double unknown = one.even && !detector->head.thermal_knots ? 2 * SHM_AIR_WAVE : 0;
        for (int before = SEEDS; before > 0; before--) {
            shm_observation seen = observation_of(detector, &one, k, row, day - before, 0);
            seen.variance += square(one.record) + SEEDS * square(unknown);
            seen.vouched = 1;
            shm_history_add(&one.config, one.history, &seen);
        }
    }
}

/* The even series starts from its second lowest day, which is the least likely to be frozen. */
static void replay_baseline(const shm_detector *detector, shm_days *days)
{
    const size_t width = 1 + width_of(detector), count = detector->extent.days;
    float lowest = INFINITY, second = INFINITY;
    for (size_t at = 0; at < count; at++) {
        const float even = detector->days[at * width + 1 + detector->head.modes + EVEN];
        if (isnan(even))
            days->calm = detector->head.thermal_knots ? SHM_CALM_DAYS : 0;
        else
            second = fminf(second, fmaxf(lowest, even)), lowest = fminf(lowest, even);
    }
    for (const float *row = detector->days; row < detector->days + count * width; row += width) {
        move_on(days, row[0]);
        add_day(detector, days, row + 1, 1, days->today + 0.5, isinf(second) ? lowest : second);
    }
}

static void begin(const shm_detector *detector, shm_days *days, double day)
{
    days->today = floor(day) - 1;
    days->late = days->frost = days->floor = NAN;
    days->begun = 1, days->calm = SHM_CALM_DAYS;
    if (detector->extent.days)
        replay_baseline(detector, days);
    else
        seed(detector, days, floor(day));
    for (size_t k = first_series(detector); k <= detector->head.modes && days->most > 0; k++) {
        view one;
        look_at(detector, days, k, &one);
        shm_history_reopen(&one.config, one.history, one.even ? days->most / 2 : 2 * one.record);
    }
}

/* A record that comes late joins no day. But if late ones go on for days, or start the watch, then a clock
   was wrong or the past is being judged, and whole years are added so that the seasons stay in place. */
static int is_on_time(const shm_detector *detector, shm_days *days, double *day)
{
    const int first = !days->begun;
    if (first)
        begin(detector, days, *day);
    *day += days->years;
    if (*day < days->today) {
        days->late = fmin(days->late, *day);
        if (!first && *day < days->late + 2)
            return 0;
        const double years = round(YEAR * ceil((days->today + 1 - *day) / YEAR));
        days->years += years, *day += years;
    }
    days->late = NAN;
    if (floor(*day) > days->today)
        close_day(detector, days);
    move_on(days, floor(*day));
    return 1;
}

/* ---- One record -------------------------------------------------------------------------------------- */

/* Whether the latest records, or this one alone by far, lie off what the history expects. `off` gets by how
   much this one does. */
static int departs(view *one, shm_observation seen, double *off)
{
    double mean = 0, variance = 0;
    shm_history_expect(&one->config, one->history, &seen, &mean, &variance);
    *off = seen.value - mean;
    variance += seen.variance + SHM_TREND_WEIGHT / 2 * square(one->record);
    const double limit = SHM_WARNING_ERRORS * sqrt(variance);
    const double fall = fmax(limit, one->config.slight_fall), rise = fmax(limit, one->config.slight_rise);
    const double most = 2 * fall + 2 * one->record;
    float *const trend = &one->series->trend;
    if (isfinite(*off))
        *trend += SHM_TREND_WEIGHT * ((float)fmax(-most, fmin(*off, fmin(2 * rise, 3 * most))) - *trend);
    return *trend < -fall || *trend > rise || *off < -2 * most;
}

/* Whether all modes have fallen faster than a deck can warm, and further than they usually jump. */
static int is_sudden(shm_days *days, float even, double day)
{
    enum { SETTLED = 5 };
    const float moved = days->settled_count ? even - days->settled : 0;
    const double hours = 24 * fabs(day - days->settled_day);
    if (days->settled_count >= SETTLED && -moved > SHM_SUDDEN * (1 + hours) + 3 * days->unrest)
        return 1;
    days->settled = even - moved / 2;
    days->unrest = fmaxf(fabsf(moved), (1 - SHM_TREND_WEIGHT / 4) * days->unrest);
    days->settled_day = day;
    days->settled_count += days->settled_count < SETTLED;
    return 0;
}

/* The pool holds the residuals meanwhile. */
static void relearn(const shm_detector *detector, shm_days *days, const shm_measurement *measurement,
                    shm_assessment *result)
{
    const size_t modes = detector->head.modes, width = width_of(detector);
    float *const pool = pool_of(detector, days);
    if (result->reason != SHM_JUDGED && !isnan(result->index))
        shm_detector_admit(detector, measurement, result);
    if (result->reason != SHM_JUDGED)
        return;
    memcpy(pool + --days->relearning * width, result->residual, modes * sizeof *pool);
    for (size_t k = 0; k < modes && !days->relearning; k++) {
        const float level = shm_median(pool + k, SHM_RELEARNT_RECORDS, width);
        days->accepted[k] += isnan(level) ? 0 : fmaxf(-days->most, fminf(level, days->most));
    }
}

void shm_days_relearn(const shm_detector *detector, shm_days *days, float most)
{
    const shm_days before = *days;
    memset(days, 0, shm_days_size(detector));
    memcpy(days->accepted, before.accepted, sizeof before.accepted);
    days->relearning = most > 0 || before.relearning ? SHM_RELEARNT_RECORDS : 0;
    days->most = most > 0 ? most : before.most;
}

/* A mode that is too coarse, or has long been missing, does not void what half of them rule out. */
static void sum_up(const shm_detector *detector, shm_days *days, shm_dated *dated, shm_assessment *result)
{
    const size_t modes = detector->head.modes;
    size_t steady = 0;
    float smallest = 0;
    for (size_t k = first_series(detector); k <= modes; k++) {
        const shm_series *series = series_of(days) + k;
        const int fresh = series->finding != SHM_UNSEEN && days->today - series->day < SHM_SPELL_DAYS;
        dated->evidence = fmaxf(dated->evidence, series->evidence);
        dated->warning |= fresh && series->finding == SHM_SUSPECT;
        if (!fresh || series->finding != SHM_STEADY || !(series->smallest <= (float)SHM_RULED_OUT))
            continue;
        if (k == modes)
            result->even_change = series->smallest;
        if (k < modes || modes == 1)
            steady++, smallest = fmaxf(smallest, series->smallest);
    }
    dated->steady = 2 * steady > modes;
    if (dated->steady)
        result->smallest_change = smallest;
    else if (!detector->head.channels) /* no CUSUM of a table raises the alarm */
        result->smallest_change = fmaxf(result->smallest_change, 2 * (float)SHM_SLIGHT_FALL);
    if (days->today - days->frost > SHM_LONGEST_FROST)
        dated->evidence = 1;
}

shm_dated shm_days_add(const shm_detector *detector, shm_days *days, const shm_measurement *measurement,
                       double day, shm_assessment *result)
{
    const size_t modes = detector->head.modes;
    shm_dated dated = {.dated = !isnan(day), .ended = days->dated && isnan(day)};
    days->dated = (uint8_t)dated.dated;
    if ((dated.relearning = days->relearning > 0))
        relearn(detector, days, measurement, result);
    if (dated.relearning || !dated.dated)
        return dated;
    const int on_time = is_on_time(detector, days, &day);
    sum_up(detector, days, &dated, result);
    if (isnan(result->index))
        return dated;

    float row[SHM_MAX_MODES + 3];
    memcpy(row, result->departure, (modes + 1) * sizeof *row);
    row[modes + INDEX] = result->index, row[modes + TEMPERATURE] = detector->found.temperature;
    if (on_time)
        add_to_pool(detector, days, row);
    view one;
    look_at(detector, days, modes, &one);
    shm_observation seen = observation_of(detector, &one, modes, row, day, 0);
    const double frost = frost_in(detector, days, &one, row, seen);
    double off;
    seen.value -= frost;
    dated.warning |= departs(&one, seen, &off);
    dated.sudden = is_sudden(days, row[modes] - (float)frost, day) && off < -SHM_SUDDEN;
    dated.warning |= dated.sudden;
    if (days->calm < SHM_CALM_DAYS)
        result->even_change = INFINITY;
    else if (isnan(seen.temperature) && seen.value - off > days->floor + SHM_LEAST_FROST) /* a thaw's share */
        result->even_change =
            fmaxf(result->even_change, (float)(seen.value - off - days->floor + 2 * SHM_LEAST_FROST));
    result->even_change += (float)frost;
    if (frost > 0 && (modes == 1 || result->reason == SHM_ABSTAIN_COLD) &&
        !(isnan(days->frost) && frost < SHM_SUDDEN)) { /* nothing tells what this much frost may hide */
        dated.steady = 0;
        return dated;
    }
    for (size_t k = 0; k < modes && modes > 1; k++) {
        look_at(detector, days, k, &one);
        dated.warning |= departs(&one, observation_of(detector, &one, k, row, day, frost), &off);
    }
    if (dated.steady && (result->reason == SHM_ABSTAIN_COLD || result->reason == SHM_ABSTAIN_WARM))
        shm_detector_admit(detector, measurement, result);
    return dated;
}
