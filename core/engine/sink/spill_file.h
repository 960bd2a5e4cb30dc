/* A temporary file for held records that do not fit in memory. It has no name, so it cannot outlive
 * the process. Space is reused, so it holds at most twice what its blocks of each size have taken
 * at once. Thread: one user at a time. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "base/error.h"

enum { SL_SPILL_SIZE_CLASSES = 64 };

typedef struct sl_spill_setup {
    const char *directory; /* Outlives the file. */
    off_t max_bytes;
} sl_spill_setup;

/* Start with sl_spill_file_make. The file exists only while it has blocks. */
typedef struct sl_spill_file {
    sl_spill_setup setup;
    int fd;
    off_t end;
    size_t block_count;
    SL_VECTOR(off_t) free_places[SL_SPILL_SIZE_CLASSES]; /* For each power of two. */
} sl_spill_file;

sl_spill_file sl_spill_file_make(sl_spill_setup setup);
void sl_spill_file_free(sl_spill_file *file);

/* Writes the two parts as one block, which must not be empty. A failure says what to do. */
SL_MUST_USE sl_status sl_spill_file_put(sl_spill_file *file, sl_bytes first, sl_bytes second,
                                        off_t *place, sl_error *err);
/* Adds a block to the buffer, and frees its place. */
SL_MUST_USE sl_status sl_spill_file_take(sl_spill_file *file, off_t place, size_t size,
                                         sl_buffer *out, sl_error *err);
