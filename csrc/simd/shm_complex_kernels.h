/* Vectors of complex numbers. */
#ifndef cvec
#define cvec K(cvec)
#define c_make K(c_make)
#define c_splat K(c_splat)
#define c_load K(c_load)
#define c_store K(c_store)
#define c_add K(c_add)
#define c_sub K(c_sub)
#define c_mul K(c_mul)
#endif

typedef struct {
    vec re, im;
} cvec;

SHM_INLINE cvec c_make(vec re, vec im)
{
    const cvec z = {re, im};
    return z;
}

SHM_INLINE cvec c_splat(const real *pair) { return c_make(v_splat(pair[0]), v_splat(pair[1])); }
SHM_INLINE cvec c_add(cvec a, cvec b) { return c_make(a.re + b.re, a.im + b.im); }
SHM_INLINE cvec c_sub(cvec a, cvec b) { return c_make(a.re - b.re, a.im - b.im); }
SHM_INLINE cvec c_mul(cvec a, cvec b) { return c_make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }

SHM_INLINE cvec c_load(const real *re, const real *im)
{
    cvec z = c_make(v_load(re), v_load(im));
#if defined V_X86 || LANES == 16
    __asm__("" : "+v"(z.re), "+v"(z.im)); /* or GCC would load each again for each of its uses */
#endif
    return z;
}

SHM_INLINE void c_store(real *re, real *im, cvec z)
{
    v_store(re, z.re);
    v_store(im, z.im);
}
