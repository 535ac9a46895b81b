/* Starting centres from the spectrum's peaks. */

SHM_INLINE real K(sum_of_squares)(const real *x, size_t count)
{
    vec squares = v_splat(0);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        squares += v_load(x + i) * v_load(x + i);
    real total = v_sum(squares);
    for (; i < count; i++)
        total += x[i] * x[i];
    return total;
}

/* Ranks the first `count` modes by centre, in vmd->order. */
static void K(sort_modes)(const shm_vmd *vmd, size_t count)
{
    const real *centres = vmd->centres;
    for (size_t mode = 0; mode < count; mode++) {
        size_t rank = mode;
        for (; rank > 0 && centres[vmd->order[rank - 1]] > centres[mode]; rank--)
            vmd->order[rank] = vmd->order[rank - 1];
        vmd->order[rank] = (uint32_t)mode;
    }
}

/* Lists the local maxima of the energy in cells of `width` bins, and returns their number. */
static size_t K(find_peaks)(const shm_vmd *vmd, size_t width, real *strengths, real *peak_cells)
{
    const size_t n = vmd->config.samples, count = (n + width - 1) / width;
    real *cells = vmd->dct.dft.re;
    memset(cells - 2, 0, (count + 3 + LANES) * sizeof *cells);
    for (size_t channel = 0; channel < vmd->config.channels; channel++) {
        const real *spectrum = (const real *)vmd->remainders + channel * vmd->stride;
        for (size_t cell = 0, bin = 0; cell < count; cell++, bin += width)
            cells[cell] += K(sum_of_squares)(spectrum + bin, n - bin < width ? n - bin : width);
    }

    const real noise = (real)vmd->noise;
    size_t found = 0;
    for (size_t cell = 0; cell < count; cell += LANES) {
        const real *const around = cells + cell;
        const vec here = v_load(around), below = v_load(around - 1), above = v_load(around + 1);
        const vec strength = below + here + above;
        const ivec is_peak = (here > v_max(v_max(v_load(around - 2), below), v_splat(noise))) &
                             (here >= v_max(above, v_load(around + 2)));
        /* Written always and kept sometimes, because a branch on noise is mispredicted. */
        SHM_UNROLL
        for (size_t lane = 0; lane < LANES; lane++) {
            strengths[found] = V_LANE(strength, lane);
            peak_cells[found] = (real)(int32_t)(cell + lane);
            found += (size_t)(V_LANE(is_peak, lane) & 1);
        }
    }
    return found;
}

/* The centre of the energy in a cell and its neighbours. */
static real K(peak_centre)(const shm_vmd *vmd, size_t width, size_t cell)
{
    const size_t first = cell ? (cell - 1) * width : 0;
    real energy = 0, moment = 0;
    for (size_t channel = 0; channel < vmd->config.channels; channel++) {
        const real *spectrum = (const real *)vmd->remainders + channel * vmd->stride;
        for (size_t bin = first; bin < (cell + 2) * width && bin < vmd->config.samples; bin++) {
            energy += spectrum[bin] * spectrum[bin];
            moment += spectrum[bin] * spectrum[bin] * (real)(bin - first);
        }
    }
    return ((real)first + (energy > 0 ? moment / energy : 0)) * (real)vmd->bin_width;
}

/* The middle of the widest stretch that the first `count` modes leave free. */
static real K(widest_gap)(const shm_vmd *vmd, size_t count)
{
    const real *centres = vmd->centres, nyquist = (real)vmd->config.samples * (real)vmd->bin_width;
    real from = 0, widest = 0, middle = 0;
    K(sort_modes)(vmd, count);
    for (size_t rank = 0; rank <= count; rank++) {
        const real to = rank < count ? centres[vmd->order[rank]] : nyquist;
        if (to - from > widest) {
            widest = to - from;
            middle = (from + to) / 2;
        }
        from = to;
    }
    return middle;
}

/* Each mode takes the strongest peak that the filters before it leave, so a broad resonance does not draw
   them all. The strongest mode is thus updated first, before a weak neighbour can be dragged onto its peak.
 */
static void K(start_on_peaks)(const shm_vmd *vmd)
{
    /* A cell is a small part of a filter, and at least two bins, as a tone's phase decides which bin holds
     * it. */
    const double half_width = sqrt(vmd->knee) / vmd->bin_width;
    const size_t n = vmd->config.samples, width = (size_t)fmin(fmax(half_width / 32, 2), (double)n);
    const real knee = (real)(half_width * half_width / (double)width / (double)width);
    real *strengths = vmd->dct.dft.im, *cells = strengths + n / 2 + 1, *centres = vmd->centres;
    const size_t peaks = K(find_peaks)(vmd, width, strengths, cells);
    for (size_t mode = 0; mode < vmd->config.modes; mode++) {
        real strongest = 0, cell = 0;
        for (size_t peak = 0; peak < peaks; peak++)
            if (strengths[peak] > strongest) {
                strongest = strengths[peak];
                cell = cells[peak];
            }
        centres[mode] = strongest > 0 ? K(peak_centre)(vmd, width, (size_t)cell) : K(widest_gap)(vmd, mode);
        for (size_t peak = 0; peak < peaks; peak++) {
            const real square = (cells[peak] - cell) * (cells[peak] - cell);
            strengths[peak] *= square / (square + knee);
        }
    }
}
