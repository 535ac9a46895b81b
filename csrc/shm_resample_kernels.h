/* filter_mirrored, for a window that lies wholly inside the signal. */
SHM_INLINE float K(filter_inside)(const float *window, size_t taps, const float *row, float blend)
{
    const vec centre = v_splat(window[taps / 2 - 1]);
    vec here[2] = {v_splat(0), v_splat(0)}, next[2] = {v_splat(0), v_splat(0)};
    for (size_t tap = 0; tap < taps; tap += 2 * LANES) {
        SHM_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const size_t at = tap + half * LANES;
            const vec difference = v_load(window + at) - centre;
            here[half] += v_load(row + at) * difference;
            next[half] += v_load(row + taps + at) * difference;
        }
    }
    return v_sum((here[0] + here[1]) * (1 - blend) + (next[0] + next[1]) * blend);
}

static shm_status K(resample)(const shm_resampler *resampler, const float *samples, size_t count,
                              const double *positions, double step, float *out, size_t out_count)
{
    const size_t taps = resampler->taps, before = taps / 2 - 1;
    const double end = (double)count, phases = resampler->phases;
    for (size_t i = 0; i < out_count; i++) {
        const double position = positions ? positions[i] : (double)(ptrdiff_t)i * step;
        if (!(position >= 0 && position < end))
            return SHM_BAD_ARGUMENT;
        const ptrdiff_t whole = (ptrdiff_t)position;
        const size_t centre = (size_t)whole;
        /* A fraction below one times a whole number never rounds up to that number. */
        const double phase = (position - (double)whole) * phases;
        const float *row = resampler->table + (size_t)(int32_t)phase * taps;
        const float blend = (float)(phase - (int32_t)phase);
        if (centre >= before && centre + taps / 2 < count)
            out[i] = samples[centre] + K(filter_inside)(samples + centre - before, taps, row, blend);
        else
            out[i] = samples[centre] + filter_mirrored(resampler, samples, count, centre, row, blend);
    }
    return SHM_OK;
}
