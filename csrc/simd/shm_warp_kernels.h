SHM_INLINE vec K(spline_of)(const float *knots, float end, vec position)
{
    const ivec inside = (position >= 1) & (position < end);
    position = v_select(inside, position, v_splat(1));
    float wholes[LANES], taps[4][LANES];
    SHM_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        const int32_t at = (int32_t)V_LANE(position, lane);
        wholes[lane] = (float)at;
        SHM_UNROLL
        for (int tap = 0; tap < 4; tap++)
            taps[tap][lane] = knots[at - 1 + tap];
    }
    const vec u = position - v_load(wholes), v = 1 - u;
    const vec before = v * v * v * v_load(taps[0]) + (4 + 3 * u * u * (u - 2)) * v_load(taps[1]);
    const vec after = u * u * u * v_load(taps[3]) + (4 + 3 * v * v * (v - 2)) * v_load(taps[2]);
    return v_select(inside, (before + after) * (1.0f / 6), v_splat(0));
}

static void K(spline)(const float *knots, float end, const float *positions, float *out, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        v_store(out + i, K(spline_of)(knots, end, v_load(positions + i)));
    if (i < count)
        v_store_first(out + i, K(spline_of)(knots, end, v_load_first(positions + i, count - i)), count - i);
}
