/* Eight vectors at a time. Taps a vector apart share their loads. */
SHM_INLINE void K(convolve)(const float *weights, size_t taps, const float *x, size_t n, float *out)
{
    const size_t shared = taps < 4 * LANES ? taps / LANES : 4;
    for (size_t first = 0; first < n; first += 8 * LANES) {
        const float *const from = x + first - taps / 2;
        const vec middle = v_splat(x[first + 4 * LANES]);
        vec sums[8];
        SHM_UNROLL
        for (size_t k = 0; k < 8; k++)
            sums[k] = v_splat(0);
        for (size_t group = 0; group < taps / shared; group++) {
            const size_t tap = group / LANES * shared * LANES + group % LANES;
            SHM_UNROLL
            for (size_t load = 0; load < 7 + shared; load++) {
                const vec difference = v_load(from + tap + load * LANES) - middle;
                SHM_UNROLL
                for (size_t j = 0; j < shared; j++)
                    if (load >= j && load - j < 8)
                        sums[load - j] += difference * weights[tap + j * LANES];
            }
        }
        SHM_UNROLL
        for (size_t k = 0; k < 8; k++)
            v_store(out + first + k * LANES, sums[k] + middle);
    }
}

static void K(convolve_either)(const float *weights, size_t taps, const float *x, size_t n, float *out)
{
    if (taps == SHM_GRID_TAPS)
        K(convolve)(weights, SHM_GRID_TAPS, x, n, out);
    else
        K(convolve)(weights, SHM_SHARP_TAPS, x, n, out);
}

SHM_INLINE void K(filter_inside)(const float *rows, size_t taps, const float *x, const uint32_t *centres,
                                 const uint32_t *starts, const float *blends, float *out)
{
    const vec first_lane = v_select(v_iota() == 0, v_splat(1), v_splat(0));
    vec sums[SHM_CHUNK];
    for (size_t i = 0; i < SHM_CHUNK; i++) {
        const float *const centre = x + centres[i], *const row = rows + starts[i];
        const vec middle = v_splat(*centre);
        vec here = v_splat(-0.0f), next = here;
        for (size_t tap = 0; tap < taps; tap += LANES) {
            const vec difference = v_load(centre - (taps / 2 - 1) + tap) - middle;
            here += v_load(row + tap) * difference;
            if (blends)
                next += v_load(row + taps + tap) * difference;
        }
        sums[i] = (blends ? here + (next - here) * blends[i] : here) + middle * first_lane;
    }
    for (size_t i = 0; i < SHM_CHUNK; i += LANES)
        v_store(out + i, v_sums(sums + i));
}

/* Short filters are unrolled. */
SHM_INLINE void K(filter_unrolled)(const float *rows, size_t taps, const float *x, const uint32_t *centres,
                                   const uint32_t *starts, const float *blends, float *out)
{
    if (taps == 16)
        K(filter_inside)(rows, 16, x, centres, starts, blends, out);
    else if (taps == 24 && LANES < 16)
        K(filter_inside)(rows, 24, x, centres, starts, blends, out);
    else if (taps == 32)
        K(filter_inside)(rows, 32, x, centres, starts, blends, out);
    else
        K(filter_inside)(rows, taps, x, centres, starts, blends, out);
}

static void K(filter_at)(const float *rows, size_t taps, const float *x, const uint32_t *centres,
                         const uint32_t *starts, const float *blends, float *out)
{
    if (blends)
        K(filter_unrolled)(rows, taps, x, centres, starts, blends, out);
    else
        K(filter_unrolled)(rows, taps, x, centres, starts, NULL, out);
}
