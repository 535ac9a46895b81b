/* The power-of-two real FFT behind every spectrum of the drive-by path. */
#ifndef SHM_FFT_H
#define SHM_FFT_H

#include "shm_arena.h"
#include "shm_window.h"

struct shm_fft {
    size_t size;
    size_t padded; /* small sizes are zero-padded to fill the vectors, and their bins picked out afterwards */
    float *data;   /* `padded` values; a frame may be prepared here */
    float *block_twiddles, *lane_twiddles;
    uint32_t *reversed;
};

/* What an output array must hold: the bins of the padded size, and room for one whole vector after them. */
#define SHM_FFT_OUTPUT(fft) ((fft)->padded / 2 + 1 + 8)

int shm_fft_size_is_valid(size_t size);

/* Takes the buffers and, unless the arena only measures, fills the tables. */
void shm_fft_setup(shm_fft *fft, shm_arena *arena, size_t size);

/* The spectrum of `x` less its mean, under `window`, zero-padded. Where `im` is NULL, `re` gets the power. */
void shm_fft_frame(shm_fft *fft, const shm_window *window, const float *x, float *re, float *im);

#endif
