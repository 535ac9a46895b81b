/* Variational mode decomposition (Dragomiretskiy and Zosso, 2014). The spectrum of a record with mirrored
   ends is its DCT-II times a fixed phase, and the filters are real, so the iterations run on real numbers.

   The transforms run only before and after the iterations, so their scratch lies over the modes. */
#ifndef SHM_VMD_H
#define SHM_VMD_H

#include "shm_dct.h"

struct shm_vmd {
    shm_vmd_config config;
    shm_dct dct;

    /* Frequency runs in steps of `bin_width`, a power of two so that stepping is exact. In that unit a
       filter is knee / (knee + distance^2). */
    double bin_width, knee;
    void *centres;

    /* Spectra, `stride` apart and zero past the last bin. */
    size_t stride;
    void *remainders;  /* for each channel: signal + multiplier - modes */
    void *multipliers; /* for each channel, if tau > 0 */
    void *modes;       /* for each mode and channel */

    void *sums;      /* for each mode, over one iteration */
    uint32_t *order; /* modes by ascending centre */

    const void *samples; /* NULL until started */
    double scale;        /* from samples to spectra */
    double noise;        /* below this energy, a mode or a peak is rounding error */
    shm_vmd_progress progress;
};

int shm_vmd_is_valid(const shm_vmd_config *config);

/* The remainders come first, and may hold one channel's samples for shm_vmd_start. With `lose_tables`, the
   transform's tables also lie over the modes, and need shm_dct_prepare again after the iterations. */
void shm_vmd_layout(shm_vmd *vmd, shm_arena *arena, const shm_vmd_config *config, int lose_tables);

/* Ranks the modes in `order`, and writes their centres in Hz, ascending. */
void shm_vmd_rank(const shm_vmd *vmd, double *centres);

#endif
