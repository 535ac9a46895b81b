/* Finds each mode's peak in the spectrum of the channels combined by that mode's shape. */
#ifndef SHM_PEAKS_H
#define SHM_PEAKS_H

#include "shm_fft.h"
#include "shm_modes.h"

typedef struct {
    shm_fft fft;
    shm_window window;
    float *points, *power;
    float *bands[SHM_MAX_MODES]; /* the spectrum around each mode */
} shm_peaks;

/* Also fills the tables, unless the arena is measuring. */
void shm_peaks_lay_out(shm_peaks *peaks, const shm_modes *modes, shm_arena *arena);

/* Averages over the frames between two samples; a shorter stretch is padded. Every mode gets a frequency, and
   those that stand out from their surroundings a precision. */
void shm_peaks_find(shm_peaks *peaks, const shm_modes *modes, const shm_centred *record, size_t start,
                    size_t end, shm_estimate *found);

#endif
