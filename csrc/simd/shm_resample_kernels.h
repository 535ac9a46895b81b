/* The weights sum to one, so filtering the differences from the centre sample gives the same value, and loses
   no precision to gravity or to a converter's offset. The signal is mirrored at its ends. */
static float K(filter_mirrored)(const table *filter, const float *x, size_t count, size_t centre,
                                const float *row, float blend)
{
    const size_t taps = filter->taps, period = count > 1 ? 2 * (count - 1) : 1;
    size_t at = (centre + period - (taps / 2 - 1) % period) % period;
    vec here = v_splat(0), next = here;
    for (size_t tap = 0; tap < taps; tap += LANES) {
        vec samples = v_splat(0);
        if (at + LANES < count) {
            samples = v_load(x + at);
            at += LANES;
        } else {
            for (size_t lane = 0; lane < LANES; lane++, at = at + 1 < period ? at + 1 : 0)
                V_LANE(samples, lane) = x[at < count ? at : period - at];
        }
        here += v_load(row + tap) * (samples - x[centre]);
        next += v_load(row + taps + tap) * (samples - x[centre]);
    }
    return x[centre] + v_sum(here + (next - here) * blend);
}

/* The short filter at a chunk of places, counted from sample `origin`. None lies past sample `last`. */
static void K(interpolate)(const table *filter, const float *x, size_t count, size_t origin, size_t last,
                           const places *at, float *out)
{
    const uint32_t taps = filter->taps, bits = filter->phase_bits;
    uint32_t rows[SHM_CHUNK], between_rows = 0; /* none is, between rates in a simple ratio */
    float blends[SHM_CHUNK];
    for (size_t i = 0; i < SHM_CHUNK; i++) {
        rows[i] = (at->fraction[i] >> (32 - bits)) * taps;
        blends[i] = (float)(int32_t)(at->fraction[i] << bits >> 1) * (float)(2 / ONE_SAMPLE);
        between_rows |= at->fraction[i] << bits;
    }
    if (origin + 1 < taps / 2 || last + taps / 2 >= count)
        for (size_t i = 0; i < SHM_CHUNK; i++)
            out[i] = K(filter_mirrored)(filter, x, count, origin + at->whole[i], filter->rows + rows[i],
                                        blends[i]);
    else
        shm_filter_at(filter->rows, taps, x + origin, at->whole, rows, between_rows ? blends : NULL, out);
}

/* The same at a chunk of positions from 0 to count - 1. */
static void K(sample_at)(const table *filter, const float *x, size_t count, const double *positions,
                         float *out)
{
    double least = positions[0], most = least;
    for (size_t i = 1; i < SHM_CHUNK; i++) {
        least = positions[i] < least ? positions[i] : least;
        most = positions[i] > most ? positions[i] : most;
    }
    const size_t origin = (size_t)least;
    places at;
    for (size_t i = 0; i < SHM_CHUNK; i++) {
        const uint64_t fixed = (uint64_t)(int64_t)((positions[i] - (double)origin) * ONE_SAMPLE);
        at.whole[i] = (uint32_t)(fixed >> 32);
        at.fraction[i] = (uint32_t)fixed;
    }
    K(interpolate)(filter, x, count, origin, (size_t)most, &at, out);
}

/* The short filter at first, first + step and so on, of the mirrored signal. Writes whole chunks. */
static void K(sample)(const shm_resampler *resampler, const table *filter, const float *x, size_t count,
                      double first, double step, size_t n, float *out)
{
    /* The sinc from the grid is zero at every other sample, so it leaves whole positions as they are. */
    const int copies =
        filter->rows == resampler->from_grid.rows && first == floor(first) && (step == 1 || step == 2);
    places ahead;
    for (uint64_t i = 0, fixed = 0; i < SHM_CHUNK && !copies; i++, fixed += (uint64_t)(step * ONE_SAMPLE)) {
        ahead.whole[i] = (uint32_t)(fixed >> 32);
        ahead.fraction[i] = (uint32_t)fixed;
    }
    for (size_t done = 0; done < n; done += SHM_CHUNK, out += SHM_CHUNK) {
        const double least = first + (double)done * step, most = least + (SHM_CHUNK - 1) * step;
        if (least < 0 || most >= (double)(count - 1)) {
            double mirrored[SHM_CHUNK];
            for (size_t i = 0; i < SHM_CHUNK; i++)
                mirrored[i] = folded(least + (double)i * step, count);
            K(sample_at)(filter, x, count, mirrored, out);
        } else if (copies) {
            const float *const from = x + (size_t)least;
            for (size_t i = 0; i < SHM_CHUNK; i += LANES)
                v_store(out + i, step == 1 ? v_load(from + i)
                                           : v_even(v_load(from + 2 * i), v_load(from + 2 * i + LANES)));
        } else {
            const size_t origin = (size_t)least;
            const uint32_t fraction = (uint32_t)((least - (double)origin) * ONE_SAMPLE);
            places at;
            for (size_t i = 0; i < SHM_CHUNK; i++) {
                at.fraction[i] = ahead.fraction[i] + fraction;
                at.whole[i] = ahead.whole[i] + (at.fraction[i] < fraction);
            }
            K(interpolate)(filter, x, count, origin, origin + at.whole[SHM_CHUNK - 1], &at, out);
        }
    }
}

static void K(decimate)(const shm_resampler *resampler, const float *x, size_t count, double step, float *out,
                        size_t out_count)
{
    float even[BLOCK], odd[BLOCK + 2 * SHARP_REACH];
    for (size_t done = 0; done < out_count; done += BLOCK) {
        const size_t size = out_count - done < BLOCK ? out_count - done : BLOCK;
        K(sample)
        (resampler, &resampler->to_grid, x, count, ((double)done + 0.5 - SHARP_REACH) * step, step,
         size + 2 * SHARP_REACH, odd);
        shm_convolve(resampler->sharp, SHM_SHARP_TAPS, odd + SHARP_REACH, size, odd);
        K(sample)(resampler, &resampler->to_grid, x, count, (double)done * step, step, size, even);
        for (size_t i = 0; i < size; i++)
            out[done + i] = (even[i] + odd[i]) * 0.5f;
    }
}

/* The filtered signal at `size` samples of the lower rate from `first` on, and half-way after each. */
static void K(fill_grid)(const shm_resampler *resampler, const float *x, size_t count, double first,
                         size_t size, float *grid)
{
    const double step = resampler->decimation, start = (first - SHARP_REACH) * step;
    float even[BLOCK + 2 * SHARP_REACH], odd[BLOCK + 2 * SHARP_REACH], *const after = grid + size;
    K(sample)(resampler, &resampler->to_grid, x, count, start, step, size + 2 * SHARP_REACH, even);
    shm_convolve(resampler->sharp, SHM_SHARP_TAPS, even + SHARP_REACH + 1, size, after);
    if (step > 1) {
        K(sample)
        (resampler, &resampler->to_grid, x, count, start + step / 2, step, size + 2 * SHARP_REACH, odd);
        shm_convolve(resampler->sharp, SHM_SHARP_TAPS, odd + SHARP_REACH, size, grid);
        for (size_t i = 0; i < size; i++) {
            even[SHARP_REACH + i] = (even[SHARP_REACH + i] + grid[i]) * 0.5f;
            after[i] = (after[i] + odd[SHARP_REACH + i]) * 0.5f;
        }
    }
    for (size_t i = 0; i < size; i += LANES) {
        const vec on = v_load(even + SHARP_REACH + i), between = v_load(after + i);
        v_store(grid + 2 * i, v_zip_low(on, between));
        v_store(grid + 2 * i + LANES, v_zip_high(on, between));
    }
}

/* `sample` from the grid, where `period` outputs span a whole `spacing` of its samples. Each phase then has
   fixed weights. Up to a chunk past the last position is read. */
static void K(sample_by_phase)(const table *filter, const float *grid, double first, size_t period,
                               size_t spacing, size_t n, float *out)
{
    float weights[SHM_GRID_TAPS], values[2 * BLOCK];
    for (size_t phase = 0; phase < period; phase++) {
        const double position = first + (double)(phase * spacing) / (double)period;
        const double row = (position - floor(position)) * (1u << filter->phase_bits);
        const float *const here = filter->rows + (size_t)row * SHM_GRID_TAPS,
                           blend = (float)(row - floor(row));
        for (size_t tap = 0; tap < SHM_GRID_TAPS; tap++)
            weights[tap] = here[tap] + (here[SHM_GRID_TAPS + tap] - here[tap]) * blend;
        shm_convolve(weights, SHM_GRID_TAPS, grid + (size_t)position + 1,
                     (n - 1 - phase) / period * spacing + 1, values);
        for (size_t i = phase, at = 0; i < n; i += period, at += spacing)
            out[i] = values[at];
    }
}

static void K(resample)(const shm_resampler *resampler, const float *x, size_t count, const double *positions,
                        double step, float *out, size_t out_count)
{
    const table *const filter = &resampler->from_grid;
    const size_t margin = SHM_GRID_TAPS / 4 + 1; /* at the lower rate */
    const double per_sample = 1 / resampler->decimation,
                 span = (double)(BLOCK - 2 * margin - 2) * resampler->decimation;
    const double grid_step = 2 * step * per_sample;
    size_t spacing = 0;
    const size_t period = positions ? 0 : phase_period(grid_step, &spacing);
    float grid[2 * BLOCK + SHM_CHUNK], values[SHM_CHUNK];
    for (size_t done = 0, n; done < out_count; done += n) {
        /* As many positions as one block holds. */
        double least = positions ? positions[done] : (double)done * step, most = least;
        if (positions) {
            for (n = 1; done + n < out_count && positions[done + n] > most - span &&
                        positions[done + n] < least + span;
                 n++) {
                least = positions[done + n] < least ? positions[done + n] : least;
                most = positions[done + n] > most ? positions[done + n] : most;
            }
        } else {
            n = (double)(out_count - done) * step <= span ? out_count - done : (size_t)(span / step) + 1;
            n = n > SHM_CHUNK && done + n < out_count ? n - n % SHM_CHUNK : n;
            most += (double)(n - 1) * step;
        }
        const double first = floor(least * per_sample) - (double)margin;
        const size_t size = whole_chunks((size_t)(most * per_sample - first) + margin + 1);
        K(fill_grid)(resampler, x, count, first, size, grid);

        const double start = 2 * (least * per_sample - first);
        if (period && n * spacing >= SHM_CHUNK * period) {
            for (size_t i = 0; i < SHM_CHUNK; i++)
                grid[2 * size + i] = grid[2 * size - 1];
            K(sample_by_phase)(filter, grid, start, period, spacing, n, out + done);
            continue;
        }
        const size_t even = positions ? 0 : n - n % SHM_CHUNK;
        if (even)
            K(sample)(resampler, filter, grid, 2 * size, start, grid_step, even, out + done);
        for (size_t at = done + even; at < done + n; at += SHM_CHUNK) {
            const size_t chunk = done + n - at < SHM_CHUNK ? done + n - at : SHM_CHUNK;
            double on_grid[SHM_CHUNK];
            for (size_t i = 0; i < SHM_CHUNK; i++) {
                const size_t index = at + (i < chunk ? i : 0);
                on_grid[i] = 2 * ((positions ? positions[index] : (double)index * step) * per_sample - first);
            }
            K(sample_at)(filter, grid, 2 * size, on_grid, values);
            memcpy(out + at, values, chunk * sizeof *out);
        }
    }
}

/* Lagrange's polynomial through five points, on differences so that a stuck sensor stays exactly stuck.
   Starts at sample 2 and returns where it stopped, which is there if the signal is too short for a vector. */
static size_t K(dejitter_inside)(const float *samples, size_t channels, size_t count, const float *lateness,
                                 const float *back, float *out)
{
    if (count < LANES + 4)
        return 2;
    for (size_t next = 2; next < count - 2; next += LANES) {
        const size_t i = next + LANES <= count - 2 ? next : count - 2 - LANES;
        const vec wanted = v_load(lateness + i) - v_load(back + i);
        vec nodes[5], weights[5];
        SHM_UNROLL
        for (size_t k = 0; k < 5; k++)
            nodes[k] = v_load(lateness + i + k - 2) - wanted + ((float)k - 2);
        SHM_UNROLL
        for (size_t k = 0; k < 5; k++) {
            vec above = v_splat(1), below = v_splat(1);
            SHM_UNROLL
            for (size_t other = 0; other < 5; other++)
                if (other != k) {
                    above *= nodes[other];
                    below *= nodes[other] - nodes[k];
                }
            weights[k] = above / below;
        }
        for (size_t at = i; at < channels * count; at += count) {
            const vec centre = v_load(samples + at);
            vec change = v_splat(0);
            SHM_UNROLL
            for (size_t k = 0; k < 5; k++)
                if (k != 2)
                    change += weights[k] * (v_load(samples + at + k - 2) - centre);
            v_store(out + at, centre + change);
        }
    }
    return count - 2;
}
