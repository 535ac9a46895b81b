#include "shm_fft.h"

#include "shm_circle.h"
#include "shm_fft_tables.h"

/* The least size whose first pass leaves blocks that the others can split. */
#define SMALLEST_PADDED 256

/* Blocks of this many rows stay in the nearest cache through all their passes. */
#define CACHED_ROWS 256

/* Smaller transforms stay in the nearest cache, and longer frames would push this one out of the next. */
#define WORTH_FETCHING 8192
#define LONGEST_FETCHED 16384

/* Hides a value's history, so that the compiler steps one pointer and does not keep eight on the stack. */
#ifdef __GNUC__
#define KEEP_STEPPING(value) __asm__("" : "+r"(value))
#else
#define KEEP_STEPPING(value) ((void)0)
#endif

#define ROOT_HALF 0.707106781f

typedef enum { SPECTRUM, POWER, ADDED_POWER } output;

typedef struct {
    uintptr_t from, to;
} upcoming;

/* The last pass has radix 8 and those before it 4, so the first has what is left: 4 or 8. */
static inline size_t first_radix(size_t padded) { return padded & 0x55555555u ? 8 : 4; }

#define SHM_KERNELS "shm_fft_kernels.h"
#define SHM_REAL_BYTES 4
#define SHM_WIDEST_TOO
#include "simd/shm_simd_each.h"

int shm_fft_size_is_valid(size_t size) { return size >= 2 && size <= SHM_MAX_FFT && !(size & (size - 1)); }

static uint32_t row_of(size_t k, size_t rows)
{
    uint32_t reversed = 0;
    for (size_t code = GRAY(k); rows > 1; rows /= 2, code /= 2)
        reversed = 2 * reversed + (code & 1);
    return reversed;
}

static void fill_tables(block *blocks, group *groups, uint32_t size)
{
    shm_circle circle = shm_circle_by(-1.0 / size);
    circle.next = circle.step;
    for (size_t k = 0; k < size / 16; k++) {
        group *const to = groups + k / 8;
        shm_circle_fill(&circle, 1, 1, to->re + k % 8, to->im + k % 8);
        to->rows[k % 8] = row_of(k + 1, size / 16);
    }
    for (uint32_t power = 1; power <= 3; power++) {
        circle = shm_circle_by(-8.0 * power / size);
        for (size_t k = 0; k < size / 64; k++) {
            float *const to = blocks[row_of(k, size / 64)].twiddles + 2 * (power - 1);
            shm_circle_fill(&circle, 1, 1, to, to + 1);
        }
    }
}

SHM_SET_UP void shm_fft_setup(shm_fft *fft, shm_arena *arena, size_t size)
{
    const size_t padded = size < SMALLEST_PADDED ? SMALLEST_PADDED : size;
    fft->size = size;
    fft->padded = padded;
    fft->data = shm_arena_lend(arena, padded + 8, sizeof(float));
    if ((uintptr_t)fft->data % SHM_LINE_BYTES) /* so that a row is one cache line */
        fft->data += 8;
    if (padded <= LARGEST_TABULATED) {
        fft->blocks = BLOCKS;
        fft->groups = GROUPS + padded / 128 - 2;
        return;
    }
    block *const blocks = shm_arena_take(arena, padded / 64, sizeof *blocks);
    group *const groups = shm_arena_take(arena, padded / 128, sizeof *groups);
    fft->blocks = blocks;
    fft->groups = groups;
    if (arena->base)
        fill_tables(blocks, groups, (uint32_t)padded);
}

void shm_fft_pick_bins(const shm_fft *fft, const float *padded_bins, float *bins)
{
    const size_t stride = fft->padded / fft->size;
    for (size_t k = 0; stride > 1 && k <= fft->size / 2; k++)
        bins[k] = padded_bins[k * stride];
}

void shm_fft_frame(shm_fft *fft, const shm_window *window, const float *x, float *re, float *im)
{
    SHM_DISPATCH_WIDEST(transform_frame_f32)(fft, window, x, im ? SPECTRUM : POWER, re, im);
    shm_fft_pick_bins(fft, re, re);
    if (im)
        shm_fft_pick_bins(fft, im, im);
}

void shm_fft_add_power(shm_fft *fft, const shm_window *window, const float *x, float *sums)
{
    SHM_DISPATCH_WIDEST(transform_frame_f32)(fft, window, x, ADDED_POWER, sums, NULL);
}

static shm_fft *lay_out_public(shm_arena *arena, size_t size)
{
    shm_fft measured, *fft = SHM_ARENA_STRUCT(arena, shm_fft, 64);
    shm_fft_setup(fft ? fft : &measured, arena, size);
    return fft;
}

shm_status shm_fft_size(size_t size, size_t *bytes)
{
    shm_arena arena = shm_arena_on(NULL);
    if (!shm_fft_size_is_valid(size))
        return SHM_BAD_ARGUMENT;
    lay_out_public(&arena, size);
    return shm_arena_size(&arena, bytes);
}

shm_status shm_fft_init(size_t size, void *work, size_t work_bytes, shm_fft **fft)
{
    size_t needed = 0;
    SHM_TRY(shm_fft_size(size, &needed));
    SHM_TRY(shm_arena_check(needed, work, work_bytes, fft));
    shm_arena arena = shm_arena_on(work);
    *fft = lay_out_public(&arena, size);
    return SHM_OK;
}

static void run_padded(shm_fft *fft, const float *x, float *re, float *im)
{
    float values[SMALLEST_PADDED + 2] = {0}, *const padded_im = values + SMALLEST_PADDED / 2 + 1;
    memcpy(values, x, fft->size * sizeof *x);
    SHM_DISPATCH_WIDEST(transform_f32)(fft, values, values, padded_im);
    shm_fft_pick_bins(fft, values, re);
    shm_fft_pick_bins(fft, padded_im, im);
}

shm_status shm_fft_run(shm_fft *fft, const float *x, float *re, float *im)
{
    if (!fft || !x || !re || !im)
        return SHM_BAD_ARGUMENT;
    if (fft->size < fft->padded)
        run_padded(fft, x, re, im);
    else
        SHM_DISPATCH_WIDEST(transform_f32)(fft, x, re, im);
    return SHM_OK;
}
