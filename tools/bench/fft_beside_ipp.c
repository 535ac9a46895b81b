/* Prints each size, then the least seconds for pyshm's real FFT and for Intel IPP's, whose path is IPP_PATH. */
#define _POSIX_C_SOURCE 200112L
#include <ipp.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "shm.h"

#define ROUNDS 200
#define SAMPLES_A_ROUND 100000

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void race(int order)
{
    const int size = 1 << order, repeats = SAMPLES_A_ROUND / size;
    float *x = ippsMalloc_32f(size), *pairs = ippsMalloc_32f(size + 2);
    float *re = ippsMalloc_32f(size / 2 + 1), *im = ippsMalloc_32f(size / 2 + 1);
    for (int i = 0; i < size; i++)
        x[i] = (float)rand() / (float)RAND_MAX - 0.5f;

    size_t bytes;
    shm_fft *fft;
    require(!shm_fft_size((size_t)size, &bytes) && !shm_fft_init((size_t)size, malloc(bytes), bytes, &fft),
            "pyshm's plan");
    int plan_bytes, init_bytes, work_bytes;
    IppsFFTSpec_R_32f *plan;
    ippsFFTGetSize_R_32f(order, IPP_FFT_NODIV_BY_ANY, ippAlgHintFast, &plan_bytes, &init_bytes, &work_bytes);
    require(!ippsFFTInit_R_32f(&plan, order, IPP_FFT_NODIV_BY_ANY, ippAlgHintFast, ippsMalloc_8u(plan_bytes),
                               ippsMalloc_8u(init_bytes)),
            "IPP's plan");
    Ipp8u *work = ippsMalloc_8u(work_bytes);

    double ours = INFINITY, theirs = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = now();
        for (int i = 0; i < repeats; i++)
            shm_fft_run(fft, x, re, im);
        const double middle = now();
        for (int i = 0; i < repeats; i++)
            ippsFFTFwd_RToCCS_32f(x, pairs, plan, work);
        theirs = fmin(theirs, now() - middle);
        ours = fmin(ours, middle - start);
    }
    for (int k = 0; k <= size / 2; k++)
        require(hypot(re[k] - pairs[2 * k], im[k] - pairs[2 * k + 1]) < 2e-6 * sqrt(size),
                "the same spectrum");
    printf("%d %g %g\n", size, ours / repeats, theirs / repeats);
}

int main(void)
{
    require(!strncmp(ippsGetLibVersion()->targetCpu, IPP_PATH, 2), "IPP's path");
    for (int order = 8; order <= 14; order++)
        race(order);
    return 0;
}
