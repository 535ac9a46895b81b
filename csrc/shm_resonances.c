/* Whittle's likelihood, by Fisher scoring. It reads a peak's flanks as well as its top, and so scatters about
   half as much as the top's position does. A neighbour that the sensors cannot cancel is fitted along with
   it, at the frequency and width that the neighbour's own fit has reached. */
#include "shm_resonances.h"

#define SHM_FLOAT_MATRICES
#include "shm_cholesky.h"
#include "shm_tuning.h"
#include "simd/shm_simd.h"

#define WINDOW_WIDTH 1.0f /* what the window adds to a fitted width's square, in squared bins */

/* The position steps in widths, and the others in their logarithms. */
enum { POSITION, WIDTH, FLOOR, HEIGHT, BELOW, ABOVE, TERMS };

/* In bins. The heights are those within this mode's spectrum. */
typedef struct {
    float term[TERMS];
    uint8_t neighbour[2];
} resonance;

static float usual_width(const shm_mode *mode, float position)
{
    return sqrtf(mode->damping * position * mode->damping * position + WINDOW_WIDTH);
}

/* The power of an oscillator's acceleration, 1 at its natural frequency; `off` is in widths. */
static float response(const resonance *mode, float bin, float *off)
{
    const float position = mode->term[POSITION], ratio = bin / position;
    *off = (bin - position) * (1 + 1 / ratio) / (2 * mode->term[WIDTH]);
    return ratio * ratio / (1 + *off * *off);
}

static float power_at(shm_band b, float bin)
{
    return b.power[(size_t)fmaxf(0, fminf(bin + 0.5f - (float)b.first, (float)b.count - 1))];
}

/* The nearest mode on one side that shows in mode k's spectrum; k if there is none. */
static size_t neighbour_of(const shm_modes *modes, size_t k, size_t direction)
{
    for (size_t j = k + direction; j < modes->head.count; j += direction) {
        float leak = 0;
        for (size_t c = 0; c < modes->channels; c++)
            leak += modes->shapes[k * modes->channels + c] * modes->shapes[j * modes->channels + c];
        if (fabsf(modes->mode[j].frequency / modes->mode[k].frequency - 1) > SHM_NEIGHBOURHOOD)
            break;
        if (leak * leak > SHM_LEAST_LEAK)
            return j;
    }
    return k;
}

/* Mode j's position and width in the bins of mode k, whose window may have another length. */
static resonance seen_from(const resonance *all, const shm_modes *modes, size_t k, size_t j)
{
    resonance seen = all[j];
    if (shm_step_of(modes, k) != shm_step_of(modes, j)) {
        const float ratio = (float)shm_step_of(modes, k) / (float)shm_step_of(modes, j);
        const float own = fmaxf(0, seen.term[WIDTH] * seen.term[WIDTH] - WINDOW_WIDTH);
        seen.term[POSITION] *= ratio;
        seen.term[WIDTH] = sqrtf(own * ratio * ratio + WINDOW_WIDTH);
    }
    return seen;
}

static float averages_of(const shm_peaks *peaks, size_t k) { return (float)(peaks->frames[k] + 1) / 4; }

/* One step for mode k. Returns the variance of its position, in squared bins, or 0 if it shows no peak. */
static float improve(resonance *all, const shm_modes *modes, const shm_centred *record, size_t k, shm_band b,
                     float averages)
{
    float *term = all[k].term, slope[TERMS] = {0}, score[TERMS] = {0}, sums[TERMS][TERMS] = {{0}}, off;
    const uint8_t *const neighbour = all[k].neighbour;
    const resonance sides[2] = {seen_from(all, modes, k, neighbour[0]),
                                seen_from(all, modes, k, neighbour[1])};
    const float usual = usual_width(modes->mode + k, term[POSITION]);
    const float reach = fminf(SHM_FITTED_WIDTHS * usual, SHM_NEIGHBOURHOOD * b.centre + 2 * usual);
    const float low = fmaxf(sides[0].term[POSITION] - reach, (float)b.first + 1);
    const float high = fminf(sides[1].term[POSITION] + reach, (float)(b.first + b.count));
    const float most_ratio = 1 + SHM_MOST_SPIKE / sqrtf(averages);
    /* Padding doubled the bins, so every other one holds all that there is. */
    for (size_t bin = (size_t)low / 2 * 2 + 2; (float)bin < high; bin += 2) {
        if (record->hums && shm_peaks_is_levelled(modes, record, k, (float)bin, 0))
            continue;
        for (size_t side = 0; side < 2; side++)
            if (neighbour[side] != k)
                slope[BELOW + side] = term[BELOW + side] * response(sides + side, (float)bin, &off);
        slope[HEIGHT] = term[HEIGHT] * response(all + k, (float)bin, &off);
        slope[POSITION] = 2 * slope[HEIGHT] * off / (1 + off * off);
        slope[WIDTH] = slope[POSITION] * off;
        slope[FLOOR] = term[FLOOR];
        const float inverse = 1 / (slope[FLOOR] + slope[HEIGHT] + slope[BELOW] + slope[ABOVE]);
        const float misfit = fminf(b.power[bin - b.first] * inverse, most_ratio) - 1;
        for (size_t i = 0; i < TERMS; i++) {
            slope[i] *= inverse;
            score[i] += slope[i] * misfit;
            for (size_t j = 0; j <= i; j++)
                sums[i][j] += slope[i] * slope[j];
        }
    }
    float information[TERMS * TERMS], step[TERMS], spread[TERMS] = {1};
    for (size_t i = 0; i < TERMS; i++) {
        step[i] = averages * score[i];
        for (size_t j = 0; j <= i; j++)
            information[i * TERMS + j] = averages * sums[i][j] + (i == j ? 0.5f : 0);
    }
    information[WIDTH * TERMS + WIDTH] += 1 / (SHM_WIDTH_SPREAD * SHM_WIDTH_SPREAD);
    step[WIDTH] -= logf(term[WIDTH] / usual) / (SHM_WIDTH_SPREAD * SHM_WIDTH_SPREAD);
    if (!shm_cholesky(information, TERMS))
        return 0;
    shm_solve_lower(information, TERMS, step, 1);
    shm_solve_upper(information, TERMS, step, 1);
    shm_solve_lower(information, TERMS, spread, 1);
    const float variance = shm_dot(spread, spread, TERMS), moved = step[POSITION];
    term[POSITION] += term[WIDTH] * fmaxf(-0.7f, fminf(0.7f, moved));
    term[POSITION] = fmaxf((float)b.first + 1, fminf(term[POSITION], (float)(b.first + b.count)));
    for (size_t i = WIDTH; i < TERMS; i++) {
        const float most = i == WIDTH ? 0.3f : 1;
        term[i] *= expf(fmaxf(-most, fminf(most, step[i])));
    }
    /* A curve would fit an empty spectrum too, and stay where it started. */
    const int shown = power_at(b, term[POSITION]) > 0 &&
                      term[HEIGHT] > term[FLOOR] * (0.5f + SHM_MOST_SPIKE / sqrtf(averages * term[WIDTH])) &&
                      variance < SHM_MOST_WIDTH_ERROR * SHM_MOST_WIDTH_ERROR && moved * moved < variance;
    return shown ? variance * term[WIDTH] * term[WIDTH] : 0;
}

void shm_resonances_fit(const shm_peaks *peaks, const shm_modes *modes, const shm_centred *record,
                        shm_estimate *found)
{
    resonance all[SHM_MAX_MODES];
    for (size_t k = 0; k < modes->head.count; k++) {
        const float bins = shm_bins_per_cycle(modes, k);
        const shm_band b = shm_band_of(peaks, modes, k);
        float *term = all[k].term;
        term[POSITION] = fmaxf(1, (float)found[k].frequency * bins);
        term[WIDTH] = usual_width(modes->mode + k, term[POSITION]);
        term[HEIGHT] = 1e-20f + (power_at(b, term[POSITION] - term[WIDTH] / 2) +
                                 power_at(b, term[POSITION] + term[WIDTH] / 2)) /
                                    2;
        term[FLOOR] = fminf(0.01f * term[HEIGHT], 0.3f * (float)peaks->frames[k]);
        for (size_t side = 0; side < 2; side++) {
            const size_t j = neighbour_of(modes, k, side ? 1 : (size_t)-1);
            all[k].neighbour[side] = (uint8_t)j;
            term[BELOW + side] = power_at(b, (float)found[j].frequency * bins) / 2;
        }
    }
    for (int pass = 0; pass < SHM_PASSES; pass++)
        for (size_t k = 0; k < modes->head.count; k++) {
            const shm_band b = shm_band_of(peaks, modes, k);
            const float bins = shm_bins_per_cycle(modes, k), *term = all[k].term;
            const float variance = improve(all, modes, record, k, b, averages_of(peaks, k));
            const float strayed = term[POSITION] / (peaks->scale * b.centre) - 1;
            const int seen =
                variance > 0 && strayed > -modes->mode[k].below && strayed < modes->mode[k].above;
            found[k].frequency = term[POSITION] / bins;
            found[k].precision = seen ? bins * bins / variance : 0;
            found[k].damping = sqrtf(fmaxf(0, term[WIDTH] * term[WIDTH] - WINDOW_WIDTH)) / term[POSITION];
        }
}
