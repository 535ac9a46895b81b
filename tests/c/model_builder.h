/* Assembles a .shm file in memory, a section at a time. */
#ifndef MODEL_BUILDER_H
#define MODEL_BUILDER_H

#include <string.h>

#include "shm.h"

static union {
    double aligned;
    uint32_t words[1024];
    unsigned char bytes[4096];
} file;
static size_t file_size;

static inline void begin_model(shm_kind kind, size_t most_sections)
{
    memset(&file, 0, sizeof file);
    memcpy(file.bytes, "\211SHM", 4);
    file.words[1] = SHM_FORMAT_VERSION;
    file.words[4] = (uint32_t)kind;
    file_size = 24 + 12 * most_sections;
}

static inline void begin_section(const char *tag)
{
    uint32_t *const entry = file.words + 6 + 3 * file.words[5]++;
    file_size = (file_size + 31) / 32 * 32;
    memcpy(entry, tag, 4);
    entry[1] = (uint32_t)file_size;
}

static inline void put(const void *data, size_t size)
{
    memcpy(file.bytes + file_size, data, size);
    file_size += size;
    file.words[5 + 3 * file.words[5]] += (uint32_t)size;
}

static inline void put_row(float value, size_t width)
{
    while (width--)
        put(&value, sizeof value);
}

/* Sets the size and the checksum first. */
static inline shm_status open_model(shm_model *model)
{
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 8 * 16; bit < 8 * file_size; bit++)
        crc = (crc >> 1) ^ ((crc ^ (uint32_t)(file.bytes[bit / 8] >> bit % 8)) & 1 ? 0xEDB88320u : 0);
    file.words[2] = (uint32_t)file_size;
    file.words[3] = ~crc;
    return shm_model_open(model, file.bytes, file_size);
}

#endif
