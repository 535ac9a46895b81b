#include "shm_peaks.h"

#include "shm_tuning.h"
#include "simd/shm_simd.h"

/* Neighbouring bins vary together: a Hann window spreads over two, and padding doubles that. */
#define BINS_PER_DEGREE 4.0f
#define HUM_BINS 8.0f     /* that hum fills on each side: two side lobes of the window */
#define WINDOW_WIDTH 1.0f /* the second moment of a pure tone under the kernel, in squared bins */

/* The kernel-weighted power at a position, and what a Newton step towards the peak needs. */
typedef struct {
    float height, slope, bend, slope_variance, moment;
} smoothed;

static size_t fft_points(const shm_modes *modes) { return 2 * (size_t)modes->head.frame; }

/* A decay is strongest at its start, so it lies under the falling half of a window twice as long. */
static size_t window_points(const shm_modes *modes)
{
    return modes->head.method == SHM_FREE_DECAY ? fft_points(modes) : modes->head.frame;
}

float shm_bins_per_cycle(const shm_modes *modes, size_t k)
{
    return (float)fft_points(modes) * (float)shm_step_of(modes, k);
}

static shm_band empty_band(const shm_modes *modes, size_t k)
{
    const float centre = modes->mode[k].frequency * shm_bins_per_cycle(modes, k);
    const size_t first = (size_t)(centre * (1 - SHM_BAND)), wanted = (size_t)(centre * (1 + SHM_BAND)) + 2;
    const size_t end = wanted < modes->head.frame ? wanted : modes->head.frame;
    const shm_band result = {NULL, first, end - first, centre,
                             fmaxf(SHM_KERNEL * centre, SHM_LEAST_KERNEL_BINS)};
    return result;
}

shm_band shm_band_of(const shm_peaks *peaks, const shm_modes *modes, size_t k)
{
    shm_band result = empty_band(modes, k);
    result.power = peaks->bands[k] + (modes->steps ? result.first : 0);
    return result;
}

static shm_band band_from_zero(const shm_peaks *peaks, const shm_modes *modes, size_t k)
{
    shm_band b = empty_band(modes, k);
    b.power = modes->steps ? peaks->bands[k] : peaks->wide, b.count += b.first, b.first = 0;
    return b;
}

void shm_peaks_lay_out(shm_peaks *peaks, const shm_modes *modes, shm_arena *arena)
{
    for (size_t k = 0; k < modes->head.count; k++) {
        const shm_band b = empty_band(modes, k);
        peaks->bands[k] = shm_arena_take(arena, b.count + (modes->steps ? b.first : 0), sizeof(float));
    }
    peaks->frames = shm_arena_take(arena, modes->head.count, sizeof *peaks->frames);
    if (!modes->steps) {
        peaks->wide = shm_arena_take(arena, modes->head.frame, sizeof(float));
        peaks->points = shm_arena_take(arena, window_points(modes), sizeof(float));
        peaks->weights = shm_arena_take(arena, modes->channels, sizeof(float));
    }
    shm_fft_setup(&peaks->fft, arena, fft_points(modes));
    shm_window_setup(&peaks->window, arena, window_points(modes));
    peaks->power = shm_arena_take(arena, SHM_FFT_OUTPUT(&peaks->fft), sizeof(float));
    if (arena->base)
        shm_window_resize(&peaks->window, window_points(modes));
}

static int is_near(const shm_modes *modes, size_t k, size_t j)
{
    return j < modes->head.count &&
           fabsf(modes->mode[j].frequency / modes->mode[k].frequency - 1) < SHM_LEAK_REACH;
}

/* The amplitude with which mode j shows in the channels combined by these weights. */
static float amplitude_of(const shm_modes *modes, size_t j, const float *weights, size_t stride)
{
    float sum = 0;
    for (size_t c = 0; c < modes->channels; c++)
        sum += modes->shapes[j * modes->channels + c] * weights[c * stride];
    return sum;
}

/* Adds as much of neighbour j's shape as makes up for what the faulty sensors saw of it. */
static void cancel_neighbour(const shm_modes *modes, const shm_centred *record, size_t k, size_t j,
                             float *weights, size_t stride)
{
    const float *own = modes->shapes + k * modes->channels, *other = modes->shapes + j * modes->channels;
    float lost = 0, squares = 1e-9f;
    for (size_t c = 0; c < modes->channels; c++)
        if (shm_is_sound(record, c))
            squares += other[c] * other[c];
        else
            lost += own[c] * other[c];
    for (size_t c = 0; c < modes->channels; c++)
        weights[c * stride] += shm_is_sound(record, c) ? lost / squares * other[c] : 0;
}

/* Without some sensors, other modes would leak into mode k's spectrum and seem to move it. The two next to it
   are cancelled. If any still leaks much more than in the baseline, mode k gets no weights and goes unseen.
   A decay's fit parts the modes by itself. */
void shm_peaks_weigh(const shm_modes *modes, const shm_centred *record, size_t k, float *weights,
                     size_t stride)
{
    const float *shape = modes->shapes + k * modes->channels;
    for (size_t c = 0; c < modes->channels; c++)
        weights[c * stride] = shm_is_sound(record, c) ? shape[c] : 0;
    for (size_t j = k ? k - 1 : 1; j <= k + 1; j += 2)
        if (is_near(modes, k, j))
            cancel_neighbour(modes, record, k, j, weights, stride);
    const float own = amplitude_of(modes, k, weights, stride);
    float gain = record->gain;
    for (size_t j = 0; j < modes->head.count && modes->head.method != SHM_FREE_DECAY; j++) {
        const float leak = amplitude_of(modes, j, weights, stride), usual = amplitude_of(modes, j, shape, 1);
        if (is_near(modes, k, j) && leak * leak > (usual * usual + SHM_MOST_NEW_LEAK) * own * own)
            gain = 0;
    }
    for (size_t c = 0; c < modes->channels; c++)
        weights[c * stride] *= gain;
}

static void load_frame(shm_peaks *peaks, const shm_modes *modes, const shm_centred *record, size_t start,
                       size_t end)
{
    const size_t decimation = modes->head.decimation, available = (end - start) / decimation;
    const size_t count = available < modes->head.frame ? available : modes->head.frame;
    float *points = peaks->points + window_points(modes) - modes->head.frame;
    memset(peaks->points, 0, window_points(modes) * sizeof(float));
    for (size_t c = 0; c < modes->channels; c++) {
        const float *x = record->samples + c * record->count + start, offset = record->offset[c];
        const float weight = peaks->weights[c];
        for (size_t phase = 0; phase < decimation && weight != 0; phase++)
            for (size_t i = 0; i < count; i++)
                points[i] += weight * (x[i * decimation + phase] - offset);
    }
}

/* Each frame counts by its level in `around`, so that a heavy truck, whose own mass shifts the modes, weighs
   no more than the ringing that it leaves. */
static void add_frame(shm_peaks *peaks, const float *points, shm_band around, shm_band b)
{
    const float *const power = peaks->power;
    float log_level = 0;
    size_t counted = 0;
    shm_fft_frame(&peaks->fft, &peaks->window, points, peaks->power, NULL);
    for (size_t i = 0; i < around.count; i += 1 + around.count / 32, counted++)
        log_level += logf(power[around.first + i] + 1e-30f);
    const float weight = expf(-log_level / (float)counted);
    for (size_t i = 0; i < b.count; i++)
        b.power[i] += weight * power[b.first + i];
}

/* Levels the bins that hum fills. */
static void remove_hum(shm_band b, const shm_modes *modes, const shm_centred *record, size_t k)
{
    for (size_t t = 0; t < record->hums; t++) {
        const float at = record->hum[t] * shm_bins_per_cycle(modes, k) - (float)b.first;
        const float low = fmaxf(at - HUM_BINS, 0), high = fminf(at + HUM_BINS, (float)b.count - 1);
        for (size_t i = (size_t)low + 1; (float)(i + 1) <= high; i++)
            b.power[i] = fminf(b.power[(size_t)low], b.power[(size_t)high]);
    }
}

int shm_peaks_is_levelled(const shm_modes *modes, const shm_centred *record, size_t k, float bin,
                          float margin)
{
    int levelled = 0;
    for (size_t t = 0; t < record->hums && modes->steps; t++)
        levelled |= fabsf(bin - record->hum[t] * shm_bins_per_cycle(modes, k)) < HUM_BINS + margin;
    return levelled;
}

/* A fitted curve skips the levelled bins. A peak's top is moved by any that its kernel reaches. */
int shm_peaks_near_hum(const shm_modes *modes, const shm_centred *record, size_t k, double frequency)
{
    const float margin = modes->head.method == SHM_AMBIENT_CURVES ? 2 : 1 + empty_band(modes, k).half_width;
    int near =
        shm_peaks_is_levelled(modes, record, k, (float)frequency * shm_bins_per_cycle(modes, k), margin);
    for (size_t t = 0; t < record->hums; t++)
        near |= fabs(frequency - record->hum[t]) < SHM_HUM_REACH * frequency;
    return near;
}

/* Fills the band with the spectrum of the channels combined by mode k's shape. Returns the frames added. */
static size_t average(shm_peaks *peaks, const shm_modes *modes, const shm_centred *record, size_t k,
                      shm_band b, size_t start, size_t end)
{
    const size_t span = (size_t)modes->head.frame * modes->head.decimation, hop = span / 4;
    const size_t frames = end - start > span ? 1 + (end - start - span) / hop : 1;
    memset(b.power, 0, b.count * sizeof(float));
    shm_peaks_weigh(modes, record, k, peaks->weights, 1);
    for (size_t frame = 0; frame < frames; frame++) {
        load_frame(peaks, modes, record, start + frame * hop, end);
        add_frame(peaks, peaks->points, b, b);
    }
    return frames;
}

void shm_peaks_average(shm_peaks *peaks, const shm_modes *modes, const shm_centred *record, size_t start,
                       size_t end)
{
    for (size_t k = 0; k < modes->head.count; k++)
        peaks->frames[k] =
            (uint32_t)average(peaks, modes, record, k, shm_band_of(peaks, modes, k), start, end);
}

void shm_peaks_begin(shm_peaks *peaks, const shm_modes *modes)
{
    for (size_t k = 0; k < modes->head.count; k++) {
        memset(peaks->bands[k], 0, band_from_zero(peaks, modes, k).count * sizeof(float));
        peaks->frames[k] = 0;
    }
}

void shm_peaks_add(shm_peaks *peaks, const shm_modes *modes, size_t k, const float *points)
{
    add_frame(peaks, points, shm_band_of(peaks, modes, k), band_from_zero(peaks, modes, k));
    peaks->frames[k]++;
}

static smoothed smooth(shm_band b, float position)
{
    smoothed sums = {1e-30f, 0, 0, 0, 0};
    const float at = position - (float)b.first, low = at - b.half_width, high = at + b.half_width;
    const float per_bin = 1 / b.half_width;
    for (size_t i = low > 0 ? (size_t)low + 1 : 0; i < b.count && (float)i < high; i++) {
        const float u = ((float)i - at) * per_bin, taper = 1 - u * u, pull = b.power[i] * u * taper;
        sums.height += b.power[i] * taper * taper;
        sums.slope += pull;
        sums.bend += b.power[i] * (1 - 3 * u * u);
        sums.slope_variance += pull * pull;
        sums.moment += pull * u * taper;
    }
    return sums;
}

/* Weather moves all modes by nearly one factor, which tells apart neighbours that look alike. */
static float common_scale(const shm_peaks *peaks, const shm_modes *modes)
{
    float best = 1, best_score = -HUGE_VALF;
    for (int step = -SHM_WEATHER_STEPS; step <= SHM_WEATHER_STEPS; step++) {
        const float scale = 1 + SHM_WEATHER_REACH * (float)step / SHM_WEATHER_STEPS;
        float score = 0;
        for (size_t k = 0; k < modes->head.count; k++) {
            const shm_band b = shm_band_of(peaks, modes, k);
            score += logf(smooth(b, scale * b.centre).height +
                          SHM_NOISE_LEVEL * (float)peaks->frames[k] * b.half_width);
        }
        if (score > best_score || (score == best_score && step == 0)) /* with no frames yet, all tie */
            best = scale, best_score = score;
    }
    return best;
}

/* The highest summit within reach of `expected`; a far one must be higher to win. */
static float best_summit(shm_band b, shm_mode mode, float expected)
{
    const float stride = b.half_width / 3;
    const int lowest = -(int)(mode.below * expected / stride) - 1;
    const int highest = (int)(mode.above * expected / stride) + 1;
    float best = expected, best_score = 0;
    float before = smooth(b, expected + (float)(lowest - 1) * stride).height;
    float here = smooth(b, expected + (float)lowest * stride).height;
    for (int step = lowest; step <= highest; step++) {
        const float position = expected + (float)step * stride, after = smooth(b, position + stride).height;
        const float distance = (position / expected - 1) / SHM_KERNEL,
                    score = here / (1 + distance * distance);
        if (here >= before && here > after && score > best_score)
            best = position, best_score = score;
        before = here, here = after;
    }
    return best;
}

/* The geometric mean of the valleys on the two sides. */
static float flank(shm_band b, float position)
{
    float mean = 1;
    for (int side = -1; side <= 1; side += 2) {
        const float stride = (float)side * b.half_width;
        const float inner = smooth(b, position + stride).height,
                    outer = smooth(b, position + 2 * stride).height;
        mean *= sqrtf(fminf(inner, outer));
    }
    return mean;
}

/* In bins. A mode without a clear peak stays at `expected`. */
static shm_estimate find_peak(shm_band b, shm_mode mode, float expected, size_t frames, int ambient)
{
    shm_estimate peak = {expected, 0, NAN};
    float position = best_summit(b, mode, expected);
    smoothed top = smooth(b, position);
    for (int i = 0; i < 4 && top.bend > 0; i++) {
        position += b.half_width * fmaxf(-0.2f, fminf(0.2f, top.slope / top.bend));
        top = smooth(b, position);
    }
    const float averages = (float)(frames + 1) / 2, degrees = averages * b.half_width / BINS_PER_DEGREE;
    const float least =
        ambient ? flank(b, position) * (1 + 4 / sqrtf(degrees)) : SHM_CLEAR_PEAK * b.half_width;
    if (top.bend > 0 && fabsf(top.slope) < 0.1f * top.bend && position > 1 && top.height > least) {
        /* The part of a peak's width that is only the window's does not vary from record to record. */
        const float width = b.half_width * b.half_width * top.moment / top.height;
        const double sharpness = top.bend / b.half_width, own = fmaxf(0.1f, 1 - WINDOW_WIDTH / width);
        peak.frequency = position;
        peak.precision = sharpness * sharpness * averages / (own * BINS_PER_DEGREE * top.slope_variance);
    }
    return peak;
}

void shm_peaks_pick(shm_peaks *peaks, const shm_modes *modes, const shm_centred *record, shm_estimate *found)
{
    for (size_t k = 0; k < modes->head.count; k++)
        remove_hum(shm_band_of(peaks, modes, k), modes, record, k);
    peaks->scale = common_scale(peaks, modes);
    for (size_t k = 0; k < modes->head.count; k++) {
        const double bins = shm_bins_per_cycle(modes, k);
        const shm_band b = shm_band_of(peaks, modes, k);
        found[k] = find_peak(b, modes->mode[k], peaks->scale * b.centre, peaks->frames[k],
                             modes->head.method != SHM_FREE_DECAY);
        found[k].frequency /= bins;
        found[k].precision *= bins * bins;
    }
}

static int may_be_at(float usual, float frequency)
{
    return frequency > SHM_WARMEST_PLACE * usual && frequency < SHM_COLDEST_PLACE * usual;
}

static int is_found(const shm_modes *modes, const float *known, float frequency)
{
    int found = 0;
    for (size_t j = 0; j < modes->head.count; j++)
        found |= fabsf(frequency - known[j]) < SHM_KERNEL * frequency;
    return found;
}

static int may_be_healthy(const shm_modes *modes, const float *known, float frequency)
{
    int healthy = 0;
    for (size_t j = 0; j < modes->head.count; j++) {
        const float usual = modes->mode[j].frequency;
        /* A load on the deck moves the peak of a mode that is still in its place. */
        healthy |= known[j] > 0
                       ? may_be_at(usual, known[j]) && fabsf(frequency / known[j] - 1) < 1 - SHM_WARMEST_PLACE
                       : may_be_at(usual, frequency);
    }
    for (size_t j = 0; j < modes->other_count; j++)
        healthy |= may_be_at(modes->others[j], frequency);
    return healthy;
}

/* A local loss of stiffness takes no mode past two that stay in their places. */
static float lowest_sought(const shm_modes *modes, const float *known, size_t k)
{
    const float lowest = SHM_LOWEST_SOUGHT * modes->mode[k].frequency;
    for (size_t passed = 0; k-- > 0;)
        if (may_be_at(modes->mode[k].frequency, known[k]) && ++passed == 2)
            return fmaxf(lowest, known[k]);
    return lowest;
}

/* A summit, well above the valley on either side. */
static int is_resonance(shm_band b, float at, float height)
{
    const float apart = fmaxf(SHM_NEIGHBOURHOOD * at, 3 * b.half_width);
    for (int side = -1; side <= 1; side += 2) {
        const float valley =
            fminf(smooth(b, at + (float)side * apart).height, smooth(b, at + (float)side * apart / 2).height);
        if (height <= smooth(b, at + (float)side * b.half_width / 2).height ||
            height <= SHM_DOMINANT * valley)
            return 0;
    }
    return 1;
}

float shm_peaks_displaced(shm_peaks *peaks, const shm_modes *modes, const shm_centred *record, size_t k,
                          const float *known, float least_ratio)
{
    const float bins = shm_bins_per_cycle(modes, k), usual = modes->mode[k].frequency;
    shm_band b = band_from_zero(peaks, modes, k);
    if (!modes->steps)
        average(peaks, modes, record, k, b, 0, record->count);
    remove_hum(b, modes, record, k);
    float best = 0, best_height = 0, height_in_place = 0;
    for (float at = fmaxf(lowest_sought(modes, known, k) * bins, 2 * SHM_LEAST_KERNEL_BINS);
         at < SHM_COLDEST_PLACE * b.centre; at += b.half_width / 4) {
        b.half_width = fmaxf(SHM_KERNEL * at / 2, SHM_LEAST_KERNEL_BINS / 2);
        const float height = smooth(b, at).height, density = height / b.half_width;
        if (is_found(modes, known, at / bins))
            continue;
        if (may_be_at(usual, at / bins))
            height_in_place = fmaxf(height_in_place, density);
        else if (density > best_height && !may_be_healthy(modes, known, at / bins) &&
                 is_resonance(b, at, height))
            best = at, best_height = density;
    }
    return best_height > least_ratio * height_in_place ? best / bins : 0;
}
