/* The pyshm core: signal processing and inference for bridge monitoring, in C99 with libm alone.

   Memory    Nothing allocates. Ask X_size for the bytes, give X_init a workspace of any alignment, then
             process. Sizes are the same on every target. A workspace must not move after X_init.
   Threads   There are no mutable globals. A model is read-only and may be shared; a workspace serves one
             thread at a time.
   Samples   Channels lie one after another, `count` samples in each. Inputs are never written. */
#ifndef SHM_H
#define SHM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHM_VERSION_MAJOR 0
#define SHM_VERSION_MINOR 1
#define SHM_VERSION_PATCH 0

typedef enum {
    SHM_OK = 0,
    SHM_BAD_ARGUMENT,    /* a null pointer, or a setting outside its stated range */
    SHM_SMALL_WORKSPACE, /* fewer bytes than the size call asks for */
    SHM_BAD_MODEL,       /* damaged, cut short, or of another kind than the call needs */
    SHM_NEWER_MODEL,     /* written in a format that this core predates */
    SHM_TOO_SHORT,
    SHM_TOO_LONG,
    SHM_NOT_FINITE, /* NaN, infinity, or values so large that the result overflows */
    SHM_DEAD,       /* a channel is constant, or sticks at one value */
    SHM_CLIPPED,    /* a channel piles up at the end of its range */
    SHM_EMPTY_FILTER
} shm_status;

/* A short English phrase; never NULL. */
const char *shm_status_text(shm_status status);

/* The vector path in use: "avx2", "sse2", "neon" or "scalar". */
const char *shm_simd_path(void);

/* ---- Model files ----------------------------------------------------------------------------------------
 */

#define SHM_FORMAT_VERSION 1

typedef enum { SHM_KIND_CLASSIFIER = 1, SHM_KIND_MONITOR = 2 } shm_kind;

/* A checked .shm file, used in place: its bytes must outlive the model and all that is initialised from it.
 */
typedef struct {
    const void *bytes;
    size_t size;
} shm_model;

/* What a model expects of a record. The core cannot tell a wrong rate or unit from the samples. */
typedef struct {
    shm_kind kind;
    double fs;         /* Hz */
    uint32_t channels; /* in a record; 0 where the model takes rows of numbers instead */
    const char *unit;  /* UTF-8; empty where training did not state one */
} shm_model_info;

/* Checks the container and its checksum. `bytes` must be aligned to 8. `size` may exceed the file's own, as a
   flash partition does. Each init call then checks the sections that it uses. */
shm_status shm_model_open(shm_model *model, const void *bytes, size_t size);

shm_status shm_model_describe(const shm_model *model, shm_model_info *info);

#ifdef __cplusplus
}
#endif

#endif
