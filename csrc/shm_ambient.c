#include "shm_ambient.h"

#include "shm_tracker.h"
#include "shm_tuning.h"
#include "simd/shm_simd.h"

#define BLOCK 64

/* Times the first motion. Only a broken record goes further, and its powers must not overflow. */
#define LARGEST 1e9f

/* Butterworth's filter of order 8, 53 dB down where it would alias onto its mode. The sections are
   state-variable filters, which keep their precision in float however low the corner. */
#define SECTIONS 4
#define CORNER 0.35 /* of the rate of a mode's points */

typedef struct shm_low_pass {
    float gain[SHM_MAX_LANES]; /* of each integrator; 0 for a mode that keeps every sample */
    float share[SECTIONS][SHM_MAX_LANES];
    float band[SECTIONS][SHM_MAX_LANES], low[SECTIONS][SHM_MAX_LANES];
} low_pass;

typedef struct shm_ambient_mode {
    uint32_t filled, skipped; /* points in its frame, and samples before the next */
    float tuned;              /* where its shape is read, in cycles a sample */
} mode_state;

#define SHM_KERNELS "shm_ambient_kernels.h"
#define SHM_REAL_BYTES 4
#include "simd/shm_simd_each.h"

SHM_SET_UP void shm_ambient_lay_out(shm_ambient *ambient, const shm_modes *modes, shm_arena *arena)
{
    const size_t count = modes->head.count, channels = modes->channels, width = shm_padded(count);
    ambient->block = shm_arena_take(arena, channels * BLOCK, sizeof(float));
    ambient->origin = shm_arena_take(arena, channels, sizeof(float));
    ambient->weights = shm_arena_take(arena, channels * width, sizeof(float));
    ambient->filters = shm_arena_take(arena, width / SHM_MAX_LANES, sizeof(low_pass));
    ambient->passed = shm_arena_take(arena, BLOCK * SHM_MAX_LANES, sizeof(float));
    ambient->frames = shm_arena_take(arena, count * modes->head.frame, sizeof(float));
    ambient->mode = shm_arena_take(arena, count, sizeof(mode_state));
    if (!arena->base)
        return;
    memset(ambient->weights, 0, channels * width * sizeof(float));
    memset(ambient->filters, 0, width / SHM_MAX_LANES * sizeof(low_pass));
    for (size_t k = 0; k < count; k++) {
        low_pass *const filter = ambient->filters + k / SHM_MAX_LANES;
        const double angle = SHM_PI * CORNER / modes->steps[k];
        const double gain = modes->steps[k] > 1 ? sin(angle) / cos(angle) : 0;
        filter->gain[k % SHM_MAX_LANES] = (float)gain;
        for (int s = 0; s < SECTIONS; s++) {
            const double damping = 2 * cos(SHM_PI * (2 * s + 1) / (4 * SECTIONS));
            filter->share[s][k % SHM_MAX_LANES] = (float)(1 / (1 + gain * (gain + damping)));
        }
    }
}

void shm_ambient_begin(shm_tracker *tracker)
{
    const shm_modes *const modes = &tracker->modes;
    shm_ambient *const ambient = &tracker->ambient;
    const size_t width = shm_padded(modes->head.count);
    ambient->record = (shm_centred){ambient->block, tracker->offset, BLOCK, 1, 0, {0}};
    ambient->gain = 0;
    ambient->filled = ambient->count = 0;
    ambient->next_tuning = modes->head.frame;
    for (size_t c = 0; c < modes->channels; c++)
        tracker->offset[c] *= 0; /* NaN stays */
    shm_mains_begin(&tracker->mains);
    shm_peaks_begin(&tracker->peaks, modes);
    shm_filters_begin(&tracker->filters, modes);
    for (size_t k = 0; k < modes->head.count; k++) {
        ambient->mode[k] = (mode_state){0, 0, modes->mode[k].frequency};
        shm_filters_tune(&tracker->filters, modes, k, ambient->mode[k].tuned);
        shm_peaks_weigh(modes, &ambient->record, k, ambient->weights + k, width);
    }
    for (low_pass *filter = ambient->filters; filter < ambient->filters + width / SHM_MAX_LANES; filter++) {
        memset(filter->band, 0, sizeof filter->band);
        memset(filter->low, 0, sizeof filter->low);
    }
}

static float first_gain(const shm_ambient *ambient, size_t channels)
{
    float widest = 0;
    for (size_t c = 0; c < channels; c++)
        for (size_t i = 0; i < ambient->filled; i++)
            widest = fmaxf(widest, fabsf(ambient->block[c * BLOCK + i] - ambient->origin[c]));
    return widest > 0 ? 1 / fmaxf(widest, 1e-37f) : 0;
}

static float centred(float x, float origin, float gain)
{
    const float value = (x - origin) * gain;
    return fabsf(value) < LARGEST ? value : 0;
}

/* Also turns the block round, since the narrow filters read backwards. A faulty channel becomes zeros. */
static void centre_block(shm_ambient *ambient, size_t channels)
{
    for (size_t c = 0; c < channels && !ambient->count; c++)
        ambient->origin[c] = ambient->block[c * BLOCK] + ambient->record.offset[c];
    const float gain = ambient->gain = ambient->gain > 0 ? ambient->gain : first_gain(ambient, channels);
    for (size_t c = 0; c < channels; c++) {
        float *const x = ambient->block + c * BLOCK;
        const float origin = ambient->origin[c];
        for (size_t low = 0, high = ambient->filled; low < high--; low++) {
            const float first = centred(x[low], origin, gain);
            x[low] = centred(x[high], origin, gain);
            x[high] = first;
        }
    }
}

/* Frames overlap by three quarters. */
static void add_points(shm_tracker *tracker, size_t k)
{
    shm_ambient *const ambient = &tracker->ambient;
    const size_t length = tracker->modes.head.frame, step = tracker->modes.steps[k], count = ambient->filled;
    const float *const passed = ambient->passed + k % SHM_MAX_LANES;
    float *const frame = ambient->frames + k * length;
    size_t at = ambient->mode[k].skipped, filled = ambient->mode[k].filled;
    for (; at < count; at += step) {
        frame[filled++] = passed[at * SHM_MAX_LANES];
        if (filled < length)
            continue;
        shm_peaks_add(&tracker->peaks, &tracker->modes, k, frame);
        filled -= length / 4;
        memmove(frame, frame + length / 4, filled * sizeof *frame);
    }
    ambient->mode[k].skipped = (uint32_t)(at - count), ambient->mode[k].filled = (uint32_t)filled;
}

/* A shape is read at its mode's frequency, which only the whole record tells. So the filters follow the peaks
   found so far, and what a filter has pooled keeps only the power that it passed at the new place. */
static void follow_peaks(shm_tracker *tracker)
{
    const shm_modes *const modes = &tracker->modes;
    shm_peaks_pick(&tracker->peaks, modes, &tracker->ambient.record, tracker->found);
    for (size_t k = 0; k < modes->head.count; k++) {
        float *const tuned = &tracker->ambient.mode[k].tuned;
        const double frequency = tracker->found[k].frequency;
        const double off = (frequency / *tuned - 1) / SHM_SHAPE_FILTER, amplitude = 1 / (1 + off * off);
        if (!(frequency > 0))
            continue;
        for (size_t c = 0; c < modes->channels; c++)
            tracker->pooled_shapes[k * modes->channels + c] *= amplitude * amplitude;
        shm_filters_tune(&tracker->filters, modes, k, *tuned = (float)frequency);
    }
}

static void take_block(shm_tracker *tracker)
{
    const shm_modes *const modes = &tracker->modes;
    shm_ambient *const ambient = &tracker->ambient;
    const size_t count = modes->head.count;
    centre_block(ambient, modes->channels);
    shm_mains_push(&tracker->mains, &ambient->record, ambient->filled);
    for (size_t k = 0; k < count; k++) {
        if (k % SHM_MAX_LANES == 0)
            SHM_DISPATCH(low_pass_f32)
        (ambient->filters + k / SHM_MAX_LANES, count - k, ambient->weights + k, shm_padded(count),
         ambient->block, modes->channels, ambient->filled, ambient->passed);
        add_points(tracker, k);
    }
    shm_filters_pool(&tracker->filters, modes, &ambient->record, 0, ambient->filled, tracker->pooled_shapes);
    ambient->count += ambient->filled, ambient->filled = 0;
}

void shm_ambient_push(shm_tracker *tracker, const void *values, size_t count, shm_encoding encoding,
                      float scale, shm_screen *screens)
{
    shm_ambient *const ambient = &tracker->ambient;
    const size_t channels = tracker->modes.channels;
    for (size_t done = 0, taken; done < count; done += taken) {
        if (!ambient->filled && ambient->count >= ambient->next_tuning) {
            follow_peaks(tracker);
            ambient->next_tuning *= 4;
        }
        taken = count - done < BLOCK - ambient->filled ? count - done : BLOCK - ambient->filled;
        for (size_t c = 0; c < channels; c++) {
            float *const to = ambient->block + c * BLOCK + ambient->filled;
            if (screens) {
                shm_decode(to, taken, values, done * channels + c, channels, encoding, scale);
                shm_screen_push(screens + c, to, taken);
            } else {
                memcpy(to, (const float *)values + c * count + done, taken * sizeof *to);
            }
        }
        if ((ambient->filled += taken) == BLOCK)
            take_block(tracker);
    }
}

void shm_ambient_finish(shm_tracker *tracker)
{
    if (tracker->ambient.filled)
        take_block(tracker);
}
