/* A mixed-radix transform in place, by decimation in frequency. Each lane holds a column of its own. */

/* Stores output q of a butterfly, turned by root q * turn. */
SHM_INLINE void K(put)(cvec *x, size_t span, size_t q, cvec value, const real *roots, size_t turn)
{
    x[q * span] = turn ? c_mul(value, c_splat(roots + 2 * q * turn)) : value;
}

/* Stores outputs q and radix - q, which are even -+ i odd. */
SHM_INLINE void K(put_pair)(cvec *x, size_t span, size_t q, size_t radix, cvec even, cvec odd,
                            const real *roots, size_t turn)
{
    K(put)(x, span, q, c_make(even.re + odd.im, even.im - odd.re), roots, turn);
    K(put)(x, span, radix - q, c_make(even.re - odd.im, even.im + odd.re), roots, turn);
}

SHM_INLINE void K(butterfly2)(cvec *x, size_t span, const real *roots, size_t turn)
{
    const cvec a = x[0], b = x[span];
    x[0] = c_add(a, b);
    K(put)(x, span, 1, c_sub(a, b), roots, turn);
}

SHM_INLINE void K(butterfly4)(cvec *x, size_t span, const real *roots, size_t turn)
{
    const cvec a = x[0], b = x[span], c = x[2 * span], d = x[3 * span];
    const cvec even = c_add(a, c), odd = c_add(b, d);
    x[0] = c_add(even, odd);
    K(put)(x, span, 2, c_sub(even, odd), roots, turn);
    K(put_pair)(x, span, 1, 4, c_sub(a, c), c_sub(b, d), roots, turn);
}

/* Folds inputs j and radix - j into their sum and difference, which need only cosines and sines. Those of
   order `radix` are every `unit`-th root. */
SHM_INLINE void K(butterfly_odd)(cvec *x, size_t span, const real *roots, size_t turn, size_t radix,
                                 size_t unit, cvec *folded)
{
    const size_t half = radix / 2;
    const cvec head = x[0];
    cvec total = head;
    UNROLL_SMALL_RADIX
    for (size_t j = 1; j <= half; j++) {
        const cvec a = x[j * span], b = x[(radix - j) * span];
        folded[2 * j - 2] = c_add(a, b);
        folded[2 * j - 1] = c_sub(b, a);
        total = c_add(total, folded[2 * j - 2]);
    }
    x[0] = total;
    UNROLL_SMALL_RADIX
    for (size_t q = 1; q <= half; q++) {
        cvec w = c_splat(roots + 2 * q * unit);
        cvec even = c_make(head.re + w.re * folded[0].re, head.im + w.re * folded[0].im);
        cvec odd = c_make(w.im * folded[1].re, w.im * folded[1].im);
        size_t power = q;
        UNROLL_SMALL_RADIX
        for (size_t j = 1; j < half; j++) {
            power = power + q < radix ? power + q : power + q - radix;
            w = c_splat(roots + 2 * power * unit);
            even = c_make(even.re + w.re * folded[2 * j].re, even.im + w.re * folded[2 * j].im);
            odd = c_make(odd.re + w.im * folded[2 * j + 1].re, odd.im + w.im * folded[2 * j + 1].im);
        }
        K(put_pair)(x, span, q, radix, even, odd, roots, turn);
    }
}

/* Splits each of `blocks` transforms into `radix` transforms of `span` points. */
SHM_INLINE void K(pass)(cvec *x, const real *roots, size_t blocks, size_t radix, size_t span, cvec *folded)
{
    for (size_t block = 0; block < blocks; block++, x += radix * span)
        for (size_t j = 0; j < span; j++)
            if (radix == 2)
                K(butterfly2)(x + j, span, roots, j * blocks);
            else if (radix == 4)
                K(butterfly4)(x + j, span, roots, j * blocks);
            else
                K(butterfly_odd)(x + j, span, roots, j * blocks, radix, blocks * span, folded);
}

static void K(transform_columns)(const shm_dft_column *column, cvec *x, cvec *butterfly)
{
    size_t blocks = 1, span = column->length;
    for (const unsigned char *radix = column->radices; *radix; blocks *= *radix++) {
        cvec in_registers[6];
        span /= *radix;
        switch (*radix) {
        case 2:
            K(pass)(x, column->roots, blocks, 2, span, NULL);
            break;
        case 3:
            K(pass)(x, column->roots, blocks, 3, span, in_registers);
            break;
        case 4:
            K(pass)(x, column->roots, blocks, 4, span, NULL);
            break;
        case 5:
            K(pass)(x, column->roots, blocks, 5, span, in_registers);
            break;
        case 7:
            K(pass)(x, column->roots, blocks, 7, span, in_registers);
            break;
        default:
            K(pass)(x, column->roots, blocks, *radix, span, butterfly);
        }
    }
}
