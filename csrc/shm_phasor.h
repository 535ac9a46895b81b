/* Tables of sines and cosines come from turning a phasor in double, and are rounded to float once. */
#ifndef SHM_PHASOR_H
#define SHM_PHASOR_H

#include "shm_simd.h"

typedef struct {
    double re, im;
} shm_phasor;

static inline shm_phasor shm_phasor_at(double turns)
{
    const shm_phasor phasor = {cos(2 * SHM_PI * turns), sin(2 * SHM_PI * turns)};
    return phasor;
}

static inline shm_phasor shm_phasor_times(shm_phasor a, shm_phasor b)
{
    const shm_phasor product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

#endif
