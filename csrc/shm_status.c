#include "shm.h"
#include "simd/shm_simd.h"

const char *shm_status_text(shm_status status)
{
    switch (status) {
    case SHM_OK:
        return "no error";
    case SHM_BAD_ARGUMENT:
        return "an argument is outside its range";
    case SHM_SMALL_WORKSPACE:
        return "the workspace is too small";
    case SHM_BAD_MODEL:
        return "the model is damaged, cut short or of another kind";
    case SHM_NEWER_MODEL:
        return "the model needs a newer version of pyshm";
    case SHM_TOO_SHORT:
        return "the record is too short";
    case SHM_TOO_LONG:
        return "the record is too long";
    case SHM_NOT_FINITE:
        return "a value is not finite, or is too large";
    case SHM_DEAD:
        return "the sensor is dead or stuck";
    case SHM_CLIPPED:
        return "the sensor is clipped";
    case SHM_EMPTY_FILTER:
        return "a filter holds no frequency bin";
    }
    return "unknown status";
}

const char *shm_simd_path(void)
{
#if SHM_BASE_VECTOR_BYTES == 0
    return SHM_USE_WIDE ? "neon" : "scalar";
#elif defined __SSE2__
    return SHM_USE_WIDEST ? "avx512" : SHM_USE_WIDE ? "avx2" : "sse2";
#else
    return "neon";
#endif
}
