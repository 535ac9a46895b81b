/* The little that the C tests share. Each test is a program: `return check_summary();` ends its main. */
#ifndef CHECK_H
#define CHECK_H

#include <math.h>
#include <stdint.h>
#include <stdio.h>

#include "shm.h"

static int checks_run, checks_failed;
static uint32_t random_state = 1;

#define CHECK(condition) check_that((condition) != 0, #condition, __FILE__, __LINE__)

static inline int check_that(int holds, const char *text, const char *file, int line)
{
    checks_run++;
    if (!holds && checks_failed++ < 20)
        printf("%s:%d: failed: %s (random state %lu)\n", file, line, text, (unsigned long)random_state);
    return holds;
}

static inline int check_summary(void)
{
    printf("%s: %d checks, %d failed\n", shm_simd_path(), checks_run, checks_failed);
    return checks_failed != 0 || checks_run == 0;
}

/* Uniform in [-1, 1), and the same sequence on every target. */
static inline float random_sample(void)
{
    random_state ^= random_state << 13;
    random_state ^= random_state >> 17;
    random_state ^= random_state << 5;
    return (float)(random_state >> 8) / 8388608.0f - 1;
}

static inline double decibels(double signal_energy, double error_energy)
{
    return 10 * log10(signal_energy / (error_energy + 1e-300));
}

#endif
