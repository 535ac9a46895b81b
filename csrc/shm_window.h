/* The symmetric Hann window, held as two short tables so that a new length costs almost nothing:
   w[16 a + b] = 1/2 - 1/2 cos(A + B), expanded with A from `coarse` and B from `fine`. */
#ifndef SHM_WINDOW_H
#define SHM_WINDOW_H

#include "shm_arena.h"

#define SHM_WINDOW_STEP 16
#define SHM_WINDOW_SHORTEST 4

typedef struct {
    size_t length;
    float *fine;   /* SHM_WINDOW_STEP cosines, then as many sines */
    float *coarse; /* cosine and sine of every SHM_WINDOW_STEP-th sample, each times 1/4 */
} shm_window;

void shm_window_setup(shm_window *window, shm_arena *arena, size_t longest);
void shm_window_resize(shm_window *window, size_t length);

/* The sum of the squared weights. */
static inline float shm_window_energy(const shm_window *window)
{
    return 0.375f * (float)(window->length - 1);
}

#endif
