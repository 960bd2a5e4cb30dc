/* The records of a test. They are made by the worker's own encoder, and are the same in every
 * process. A record's serial is its place in the script, and its value has a marker that gives it.
 * No I/O. Thread: one user for each sl_samples. */
#pragma once

#include "engine/queue/batch.h"

enum { SL_SCRIPT_MAX_RECORDS = 16384, SL_SCRIPT_KEYS = 3 /* In each table. */ };

typedef struct sl_script {
    sl_strings tables;
    size_t large_bytes; /* If not 0, every eighth value has at least this many. */
    bool has_tombstones, changes_schemas;

    char name[32]; /* The connector's. No other script has it, in any run. */
    sl_time start;
    int32_t format;
    sl_encoding encoding;
} sl_script;

typedef struct sl_sample {
    sl_encoded record;    /* Its extents are within the bytes of its sl_samples. */
    size_t marker_offset; /* Within the value. */
} sl_sample;

/* The start of a script. A zeroed one is empty. */
typedef struct sl_samples {
    sl_sample *items; /* By serial. */
    uint32_t count;
    uint32_t row_count; /* A record's row is its serial modulo this. */
    sl_buffer bytes;
    char *marker_prefix; /* The serial follows it, in decimal. */

    sl_map by_id;
    sl_table *tables;
    sl_schema_cache *schemas;
} sl_samples;

/* Owns: the caller frees the samples, on failure too. They borrow the script. */
SL_MUST_USE sl_status sl_samples_make(sl_samples *samples, const sl_script *script, uint32_t count,
                                      sl_error *err);
void sl_samples_free(sl_samples *samples);

/* NULL if no record has this id. */
const sl_sample *sl_samples_find(const sl_samples *samples, sl_bytes id);

static inline sl_bytes sl_samples_bytes(const sl_samples *samples, sl_extent extent) {
    return (sl_bytes){samples->bytes.data + extent.offset, extent.size};
}

/* A copy of the records from `first` to before `end`, for one sink runner. Owns: the caller. */
sl_record_batch *sl_samples_pack(const sl_samples *samples, uint32_t first, uint32_t end);
