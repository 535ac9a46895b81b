/* One iteration. A bin's update needs only that bin of the other modes, and a centre is not used again until
   the next iteration, so all modes are updated a block of bins at a time, while the block is in cache. */

#define SWEEP_BLOCK (256 * LANES)

typedef struct {
    real energy;
    real moment; /* of the energy, about the mode's centre */
    real change;
} K(mode_sums);

/* The gains of two vectors of bins from one division, which is what limits the speed. Then steps on. */
SHM_INLINE void K(next_gains)(vec distances[2], real knee, real step, vec gains[2])
{
    const vec a = distances[0] * distances[0] + knee, b = distances[1] * distances[1] + knee;
    const vec shared = knee / (a * b);
    gains[0] = shared * b;
    gains[1] = shared * a;
    distances[0] += step;
    distances[1] += step;
}

/* Filters `count` bins, the first of them `distance` from the mode's centre. In the first iteration the mode
   counts as zero, whatever its memory holds. */
SHM_INLINE void K(filter)(real *remainder, real *mode, size_t count, real distance, real bin_width, real knee,
                          int is_first, int measure_change, K(mode_sums) * sums)
{
    const real step = 2 * LANES * bin_width;
    const vec zero = v_splat(0), first = v_iota() * bin_width + distance;
    vec distances[2] = {first, first + step / 2}, gains[2], coming[2];
    /* Summing the running energy weighs each bin by its distance from the end, without a multiplication. */
    vec energy[2] = {zero, zero}, lever[2] = {zero, zero}, change[2] = {zero, zero};
    /* Gains are computed two steps ahead, to hide the division's latency. */
    K(next_gains)(distances, knee, step, gains);
    K(next_gains)(distances, knee, step, coming);
    for (size_t bin = 0; bin < count; bin += 2 * LANES) {
        SHM_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const size_t at = bin + half * LANES;
            const vec old = is_first ? zero : v_load(mode + at), input = v_load(remainder + at) + old;
            const vec output = input * gains[half];
            v_store(mode + at, output);
            v_store(remainder + at, input - output);
            energy[half] += output * output;
            lever[half] += energy[half];
            if (measure_change)
                change[half] += (output - old) * (output - old);
            gains[half] = coming[half];
        }
        K(next_gains)(distances, knee, step, coming);
    }
    sums->energy += v_sum(energy[0] + energy[1]);
    sums->moment += v_sum(energy[0] * (distances[0] - 2 * step) + energy[1] * (distances[1] - 2 * step) -
                          (lever[0] + lever[1]) * step);
    sums->change += v_sum(change[0] + change[1]);
}

static void K(step_multiplier)(real *remainder, real *multiplier, size_t count, real half_tau)
{
    for (size_t bin = 0; bin < count; bin += LANES) {
        const vec left = v_load(remainder + bin), old = v_load(multiplier + bin),
                  step = (left - old) * half_tau;
        v_store(remainder + bin, left + step);
        v_store(multiplier + bin, old + step);
    }
}

static void K(sweep)(const shm_vmd *vmd)
{
    const size_t n = vmd->config.samples, channels = vmd->config.channels, modes = vmd->config.modes;
    const real bin_width = (real)vmd->bin_width, knee = (real)vmd->knee, half_tau = (real)vmd->config.tau / 2;
    const real *centres = vmd->centres;
    const int is_first = vmd->progress.iterations == 0, may_converge = vmd->config.tolerance > 0;
    K(mode_sums) *sums = vmd->sums;
    memset(sums, 0, modes * sizeof *sums);

    for (size_t channel = 0; channel < channels; channel++)
        for (size_t bin = 0; bin < n; bin += SWEEP_BLOCK) {
            const size_t count = n - bin < SWEEP_BLOCK ? n - bin : SWEEP_BLOCK,
                         at = channel * vmd->stride + bin;
            real *remainder = (real *)vmd->remainders + at;
            for (size_t k = 0; k < modes; k++) {
                real *mode = (real *)vmd->modes + k * channels * vmd->stride + at;
                const real distance = (real)bin * bin_width - centres[k];
                if (is_first)
                    K(filter)(remainder, mode, count, distance, bin_width, knee, 1, 1, sums + k);
                else if (may_converge)
                    K(filter)(remainder, mode, count, distance, bin_width, knee, 0, 1, sums + k);
                else
                    K(filter)(remainder, mode, count, distance, bin_width, knee, 0, 0, sums + k);
            }
            if (vmd->multipliers)
                K(step_multiplier)(remainder, (real *)vmd->multipliers + at, count, half_tau);
        }
}

static void K(iterate)(shm_vmd *vmd, size_t limit)
{
    const shm_vmd_config *config = &vmd->config;
    const real noise = (real)vmd->noise;
    /* By Parseval's theorem, a spectrum's squares sum to n / 2 times those of its samples. */
    const double absolute_limit =
        config->absolute_tolerance * vmd->scale * vmd->scale * (double)config->samples / 2;
    const K(mode_sums) *sums = vmd->sums;
    real *centres = vmd->centres;

    for (; limit > 0 && !vmd->progress.converged; limit--) {
        K(sweep)(vmd);
        real relative_change = 0, absolute_change = 0;
        for (size_t mode = 0; mode < config->modes; mode++) {
            const real energy = sums[mode].energy, change = sums[mode].change;
            if (energy > noise) {
                centres[mode] += sums[mode].moment / energy;
                relative_change += change / energy;
                absolute_change += change;
            }
        }
        vmd->progress.iterations++;
        vmd->progress.converged = relative_change < config->tolerance &&
                                  (config->absolute_tolerance == 0 || absolute_change <= absolute_limit);
    }
}

#undef SWEEP_BLOCK
