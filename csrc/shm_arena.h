/* Carves a caller's workspace into aligned buffers. One layout function serves both to measure, on an arena
   without memory, and to initialise, so that the two cannot disagree. */
#ifndef SHM_ARENA_H
#define SHM_ARENA_H

#include "shm.h"

#define SHM_ARENA_ALIGNMENT 32u
#define SHM_LINE_BYTES 64u /* of the cache, and of the widest vector */
#define SHM_ARENA_FULL (SIZE_MAX / 2)

/* Marks a function that runs once, so that it is compiled for size. */
#ifdef __GNUC__
#define SHM_SET_UP __attribute__((cold))
#else
#define SHM_SET_UP
#endif

typedef struct {
    unsigned char *base;     /* NULL while measuring */
    size_t used;             /* sticks at SHM_ARENA_FULL on overflow */
    size_t spare, spare_end; /* offsets of what shm_arena_lend has left */
} shm_arena;

/* `work` has any alignment, or is NULL to measure. */
static inline shm_arena shm_arena_on(void *work)
{
    shm_arena arena = {NULL, 0, 0, 0};
    if (work)
        arena.base = (unsigned char *)work + (0 - (uintptr_t)work) % SHM_ARENA_ALIGNMENT;
    return arena;
}

static inline void *shm_arena_take(shm_arena *arena, size_t count, size_t item_bytes)
{
    const size_t start = arena->used;
    if (start >= SHM_ARENA_FULL || (item_bytes && count > (SHM_ARENA_FULL - start) / item_bytes)) {
        arena->used = SHM_ARENA_FULL;
        return NULL;
    }
    arena->used += (count * item_bytes + SHM_ARENA_ALIGNMENT - 1) & ~(size_t)(SHM_ARENA_ALIGNMENT - 1);
    return arena->base ? arena->base + start : NULL;
}

/* Likewise, from the start of a line. */
static inline void *shm_arena_take_lines(shm_arena *arena, size_t count, size_t item_bytes)
{
    unsigned char *const place = shm_arena_take(arena, count, item_bytes);
    shm_arena_take(arena, 1, SHM_LINE_BYTES - SHM_ARENA_ALIGNMENT);
    return place ? place + (uintptr_t)place % SHM_LINE_BYTES : NULL;
}

/* Takes a buffer of scratch, and offers it again to buffers that are in use only while it is idle. */
static inline void *shm_arena_lend(shm_arena *arena, size_t count, size_t item_bytes)
{
    arena->spare = arena->used;
    void *const place = shm_arena_take(arena, count, item_bytes);
    arena->spare_end = arena->used;
    return place;
}

/* Takes from the lent buffer where there is room. Borrowers never overlap each other. */
static inline void *shm_arena_borrow(shm_arena *arena, size_t count, size_t item_bytes)
{
    shm_arena lent = {arena->base, arena->spare, 0, 0};
    void *const place = shm_arena_take(&lent, count, item_bytes);
    if (lent.used > arena->spare_end)
        return shm_arena_take(arena, count, item_bytes);
    arena->spare = lent.used;
    return place;
}

/* `copy` began as a copy of `arena`, for buffers that are idle while the arena's later ones are in use. */
static inline void shm_arena_merge(shm_arena *arena, const shm_arena *copy)
{
    arena->used = copy->used > arena->used ? copy->used : arena->used;
}

/* Structs shrink with 32-bit pointers, so each takes a fixed `reserve` that is checked when compiling. */
#define SHM_ARENA_STRUCT(arena, type, reserve)                                                               \
    ((type *)shm_arena_take(arena, sizeof(char[sizeof(type) <= (reserve) ? (reserve) : -1]), 1))

/* The workspace that a measured layout needs at any alignment. */
static inline shm_status shm_arena_size(const shm_arena *measured, size_t *bytes)
{
    if (!bytes || measured->used >= SHM_ARENA_FULL)
        return SHM_BAD_ARGUMENT;
    *bytes = measured->used + SHM_ARENA_ALIGNMENT;
    return SHM_OK;
}

/* What every init call checks of its arguments. */
static inline shm_status shm_arena_check(size_t needed, const void *work, size_t work_bytes,
                                         const void *handle)
{
    return !work || !handle ? SHM_BAD_ARGUMENT : work_bytes < needed ? SHM_SMALL_WORKSPACE : SHM_OK;
}

/* Returns a failed call's status from the calling function. */
#define SHM_TRY(call)                                                                                        \
    do {                                                                                                     \
        const shm_status tried = (call);                                                                     \
        if (tried != SHM_OK)                                                                                 \
            return tried;                                                                                    \
    } while (0)

#endif
