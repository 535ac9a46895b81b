/* Access to the sections of an opened model file. docs/model-format.md specifies the bytes. */
#ifndef SHM_MODEL_H
#define SHM_MODEL_H

#include "shm.h"

/* Reads a section front to back. Once a read runs past the end, `next` is NULL and so is every later read. */
typedef struct {
    const unsigned char *next;
    size_t left;
} shm_cursor;

/* `tag` has four characters. `next` is NULL where the model has no such section. */
shm_cursor shm_model_section(const shm_model *model, const char *tag);

/* rows x columns items, in place. Sections start aligned to 8: lay the widest items out first. */
const void *shm_cursor_take(shm_cursor *cursor, size_t rows, size_t columns, size_t item_bytes);

/* Copies a struct of fixed-width fields. False where the section is too short. */
int shm_cursor_read(shm_cursor *cursor, void *to, size_t bytes);

/* A NUL-terminated string, in place. */
const char *shm_cursor_text(shm_cursor *cursor);

#define SHM_MAX_CHANNELS 256

typedef struct {
    double fs;
    uint32_t channels;
    uint32_t used_count;
    const uint32_t *used; /* each below `channels` */
    const char *unit;
} shm_sensor;

/* SHM_BAD_MODEL where the section is malformed; no channels where it is absent. */
shm_status shm_model_sensor(const shm_model *model, shm_sensor *sensor);

#endif
