/* While a vehicle is on the bridge, its mass and springs shift the modes; the higher modes die within moments
   of its leaving. So the fit starts late, where the bridge must be free, and grows backwards for as long as
   damped sinusoids explain the samples. */
#include "shm_decay.h"

#include "shm_tuning.h"
#include "simd/shm_simd.h"

/* The float sums cannot resolve a smaller share of the energy. */
#define LEAST_LEFTOVER 1e-5

void shm_decay_lay_out(shm_decay *decay, const shm_modes *modes, shm_arena *arena)
{
    shm_damped_lay_out(&decay->fit, modes->head.count, modes->channels, arena);
    shm_stretch_lay_out(&decay->stretch, &decay->fit, arena);
    shm_stretch_lay_out(&decay->trial_stretch, &decay->fit, arena);
    shm_damped_step_lay_out(&decay->step, &decay->fit, arena);
    shm_damped_step_lay_out(&decay->trial_step, &decay->fit, arena);
}

static double envelope(const shm_modes *modes, const shm_centred *record, size_t start)
{
    double power = 0;
    for (size_t c = 0; c < modes->channels; c++)
        if (shm_is_sound(record, c))
            power += shm_centred_sum(record->samples + c * record->count + start, modes->head.block,
                                     record->offset[c], record->gain, 1);
    return power;
}

/* Sets `free` two thirds of the way down in decibels, and cuts a long tail of noise. */
static void trim(const shm_modes *modes, const shm_centred *record, double top, double bottom, shm_fall *fall)
{
    const size_t block = modes->head.block;
    const double floor = fmax(bottom, top * LEAST_LEFTOVER), late = floor * cbrt(top / floor);
    size_t quiet = fall->free = fall->peak;
    for (size_t at = fall->peak; at + 2 * block <= fall->end; at += block) {
        const double power = envelope(modes, record, at);
        if (power > late)
            fall->free = at;
        if (power > 2 * floor)
            quiet = at + block;
    }
    const size_t enough = quiet + 2 * (quiet - fall->free) + 2 * block;
    if (fall->end > enough)
        fall->end = enough;
}

int shm_next_fall(const shm_modes *modes, const shm_centred *record, shm_fall *fall)
{
    const size_t block = modes->head.block;
    const float periods = fminf(1 / (2 * (float)SHM_PI * modes->mode[0].damping), SHM_LEAST_PERIODS);
    const size_t shortest = block + (size_t)(periods / modes->mode[0].frequency);
    double top = 0, bottom = 0;
    size_t at = fall->end, low = at;
    for (; at + block <= record->count; at += block) {
        const double power = envelope(modes, record, at);
        if (power > SHM_RISE * bottom && top > SHM_LEAST_FALL * bottom && low > fall->peak + shortest)
            break;
        if (power > SHM_RISE * bottom || power >= top)
            top = bottom = power, fall->peak = at;
        if (power <= bottom)
            bottom = power, low = at;
    }
    if (!(top > SHM_LEAST_FALL * bottom && low > fall->peak + shortest))
        return 0;
    fall->end = low + block;
    trim(modes, record, top, bottom, fall);
    return 1;
}

int shm_shorten_fall(const shm_modes *modes, const shm_centred *record, shm_fall *fall)
{
    const double top = envelope(modes, record, fall->peak), bottom = envelope(modes, record, fall->free);
    fall->end = fall->free + modes->head.block;
    trim(modes, record, top, bottom, fall);
    return top > SHM_LEAST_FALL * bottom;
}

static size_t length_of(const shm_stretch *stretch) { return stretch->end - stretch->start; }

/* Takes each channel's noise from what the last step leaves unexplained. */
static void reweigh(shm_decay *decay, const shm_modes *modes)
{
    const shm_damped_step *step = &decay->step;
    const double kept = fmax(step->misfit / (step->misfit + step->gain), 0.01);
    const double degrees =
        (double)(length_of(&decay->stretch) - 2 * decay->fit.modes) / modes->head.oversampling;
    for (size_t c = 0; c < decay->fit.channels; c++)
        decay->fit.weight[c] = (float)(degrees / fmax(kept * step->leftover[c],
                                                      LEAST_LEFTOVER * decay->stretch.energy[c] + 1e-25));
}

static int stands_out(const shm_decay *decay, size_t k)
{
    const size_t channels = decay->fit.channels;
    const float *a = decay->step.amplitudes + 2 * k * channels, *b = a + channels;
    const float rate = (float)decay->fit.poles[k].rate, length = (float)length_of(&decay->stretch);
    float squares = 0;
    for (size_t c = 0; c < channels; c++)
        squares += decay->fit.weight[c] * (a[c] * a[c] + b[c] * b[c]);
    return squares * (1 - expf(-2 * rate * length)) / (4 * rate) > SHM_LEAST_ENERGY + 3 * (double)channels;
}

/* Steps no further than the width of each peak, within which the fit is nearly linear. A mode that the
   stretch does not show yet would follow the noise; it waits where the others say that the weather has put
   it. */
static void move_poles(shm_decay *decay, const shm_modes *modes)
{
    shm_damped *fit = &decay->fit;
    const double length = (double)length_of(&decay->stretch);
    double scales = 0, shown = 0;
    uint32_t waiting = 0;
    for (size_t k = 0; k < fit->modes; k++) {
        shm_pole *pole = &fit->poles[k];
        if (!stands_out(decay, k)) {
            waiting |= (uint32_t)1 << k;
            continue;
        }
        const double width = pole->rate + 2 / length;
        const float *step = decay->step.step + 2 * k;
        pole->angle += fmax(-width, fmin(width, step[1]));
        pole->rate += fmax(-width / 2, fmin(width, step[0]));
        pole->rate = fmax(0.02 / length, fmin(pole->rate, SHM_MOST_DAMPING * fit->expected[k].angle));
        scales += pole->angle / modes->mode[k].frequency, shown++;
    }
    for (size_t k = 0; shown > 0 && k < fit->modes; k++)
        if ((waiting & ~decay->placed) >> k & 1)
            fit->poles[k].angle = fit->expected[k].angle = modes->mode[k].frequency * scales / shown;
}

static int extend_if_free(shm_decay *decay, const shm_modes *modes, const shm_centred *record, size_t added)
{
    shm_stretch stretch = decay->trial_stretch;
    shm_damped_step step = decay->trial_step;
    shm_stretch_extend(&stretch, &decay->stretch, &decay->fit, record, decay->stretch.start - added);
    const double noise =
        SHM_NOISE_ALLOWANCE * (double)added * (double)modes->channels / modes->head.oversampling + SHM_SLACK;
    if (!shm_damped_solve(&decay->fit, &stretch, &step) ||
        step.misfit - decay->step.misfit > noise + modes->head.tolerance * (step.energy - decay->step.energy))
        return 0;
    decay->trial_stretch = decay->stretch, decay->stretch = stretch;
    decay->trial_step = decay->step, decay->step = step;
    return 1;
}

/* Doubles the stride until the fit breaks, then halves it down to `finest`. */
static void grow(shm_decay *decay, const shm_modes *modes, const shm_centred *record, size_t earliest,
                 size_t stride, size_t finest)
{
    for (int broken = 0; stride >= finest; stride = broken ? stride / 2 : stride * 2)
        if (decay->stretch.start < earliest + stride || !extend_if_free(decay, modes, record, stride))
            broken = 1;
}

static int solve_from(shm_decay *decay, const shm_centred *record, size_t start, size_t end)
{
    shm_stretch_begin(&decay->stretch, &decay->fit, end);
    shm_stretch_extend(&decay->stretch, &decay->stretch, &decay->fit, record, start);
    return shm_damped_solve(&decay->fit, &decay->stretch, &decay->step);
}

/* Alternates between moving the poles and growing the stretch, until neither has anything left to gain. */
static int settle(shm_decay *decay, const shm_modes *modes, const shm_centred *record, shm_fall *fall)
{
    const size_t block = modes->head.block, earliest = fall->peak > 2 * block ? fall->peak - 2 * block : 0;
    const size_t finest = 1 + (size_t)(0.25f / modes->mode[modes->head.count - 1].frequency);
    size_t stride = 2 * block;
    int growing = 1;
    if (fall->end - fall->free < 8 * decay->fit.modes + finest)
        return 0;
    for (int pass = 0; pass < SHM_PASSES; pass++) {
        if (!solve_from(decay, record, fall->free, fall->end))
            return 0;
        if (!growing && (decay->step.gain < SHM_SETTLED || pass == SHM_PASSES - 1))
            return 1;
        reweigh(decay, modes);
        if (growing && !shm_damped_solve(&decay->fit, &decay->stretch, &decay->step))
            return 0;
        if (growing && pass > 0 && (decay->step.gain < 0.03 * decay->step.misfit || pass > 2)) {
            grow(decay, modes, record, earliest, stride, finest);
            stride = 2 * finest;
            const int grown = decay->stretch.start + 2 * finest < fall->free;
            growing = (grown || decay->step.gain > 10 * SHM_SETTLED) && pass < SHM_PASSES - 4;
            /* The last samples taken may hold a trace of the load. */
            fall->free = decay->stretch.start + (growing ? 0 : finest);
        }
        move_poles(decay, modes);
    }
    return 0;
}

static double misfit_between(shm_decay *decay, const shm_centred *record, size_t start, size_t end)
{
    shm_stretch *part = &decay->trial_stretch;
    shm_stretch_begin(part, &decay->fit, end);
    shm_stretch_extend(part, part, &decay->fit, record, start);
    return shm_damped_solve(&decay->fit, part, &decay->trial_step) ? decay->trial_step.misfit : HUGE_VAL;
}

/* The variances assume white noise. A light vehicle, a hidden mode or lost samples leave errors at the modes'
   own frequencies instead, and then two parts of the stretch fit much better apart than together. Returns the
   factor by which the variances fall short. */
static double disturbance(shm_decay *decay, const shm_centred *record)
{
    const size_t start = decay->stretch.start, end = decay->stretch.end, poles = 2 * decay->fit.modes;
    const size_t quarter = (end - start) / 4, split = start + (quarter > 2 * poles ? quarter : 2 * poles);
    const double apart =
        misfit_between(decay, record, start, split) + misfit_between(decay, record, split, end);
    const double freed = (double)(poles * (decay->fit.channels + 1)), chance = freed + 3 * sqrt(2 * freed);
    return 1 + fmax(0, decay->step.misfit - apart - chance) / SHM_DISTURBED_DEGREES;
}

/* Two poles that have passed each other have exchanged modes, unless they start close together. */
static int keeps_order(const shm_damped *fit, const shm_modes *modes, size_t k)
{
    for (size_t j = 0; j < fit->modes; j++) {
        const double usual = modes->mode[j].frequency / modes->mode[k].frequency - 1;
        if (fabs(usual) > SHM_CLOSE_MODES && usual * (fit->poles[j].angle - fit->poles[k].angle) < 0)
            return 0;
    }
    return 1;
}

size_t shm_decay_fit(shm_decay *decay, const shm_modes *modes, const shm_centred *record, shm_fall *fall,
                     shm_estimate *found)
{
    shm_damped *fit = &decay->fit;
    size_t seen = 0;
    decay->placed = 0;
    for (size_t k = 0; k < fit->modes; k++) {
        const double angle = 2 * SHM_PI * found[k].frequency;
        const shm_pole pole = {modes->mode[k].damping * angle, angle};
        fit->poles[k] = fit->expected[k] = pole;
        decay->placed |= (uint32_t)(found[k].precision > 0) << k;
        found[k].precision = 0;
    }
    for (size_t c = 0; c < fit->channels; c++)
        fit->weight[c] = 1;
    if (!settle(decay, modes, record, fall))
        return 0;
    const double inflation = disturbance(decay, record);
    for (size_t k = 0; k < fit->modes; k++) {
        const float *step = decay->step.step + 2 * k;
        const double variance = shm_damped_variance(fit, &decay->step, k);
        const double rate = fit->poles[k].rate + step[0], angle = fit->poles[k].angle + step[1];
        const double strayed = angle / fit->expected[k].angle - 1;
        if (keeps_order(fit, modes, k) && strayed > -modes->mode[k].below && strayed < modes->mode[k].above &&
            stands_out(decay, k) && sqrt(variance) < SHM_MOST_RELATIVE_SPREAD * angle &&
            hypot(step[0], step[1]) < 3 * sqrt(variance)) {
            const shm_estimate fitted = {angle / (2 * SHM_PI), 4 * SHM_PI * SHM_PI / (inflation * variance),
                                         rate / angle};
            found[k] = fitted;
            seen++;
        }
    }
    return seen;
}

void shm_decay_shape(const shm_decay *decay, size_t mode, double *shape)
{
    const size_t channels = decay->fit.channels;
    const float *a = decay->step.amplitudes + 2 * mode * channels, *b = a + channels;
    double across = 0, along = 0;
    for (size_t c = 0; c < channels; c++)
        across += 2 * a[c] * b[c], along += a[c] * a[c] - b[c] * b[c];
    const double phase = atan2(across, along) / 2, cosine = cos(phase), sine = sin(phase);
    for (size_t c = 0; c < channels; c++)
        shape[c] = a[c] * cosine + b[c] * sine;
}
