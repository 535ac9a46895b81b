/* Tells a fault of the sensors from the mode shapes. Other changes of shape may be damage, and pass. */
#ifndef SHM_SHAPES_H
#define SHM_SHAPES_H

#include "shm_modes.h"

/* `shapes` is modes x channels, NaN for a mode that was not seen. `scratch` holds 2 x channels. */
shm_abstention shm_check_shapes(const shm_modes *modes, const float *shapes, float *scratch,
                                int32_t *channel);

#endif
