/* The records of a test. They are made by the worker's own encoder, and are the same in every
 * process. A record's serial is its index, and its value has a marker that gives it.
 * No I/O. Thread: one user for each sl_sample_records. */
#pragma once

#include "encode/formats/registry.h"
#include "engine/queue/batch.h"

enum {
    SL_SAMPLE_MAX_RECORDS = 16384,
    SL_SAMPLE_KEYS = 3,        /* In each table. */
    SL_SAMPLE_TRANSACTION = 4, /* The records of each, with commit order. */
};

/* The suite numbers the formats as the registry does, and counts typed rows as one more. */
enum { SL_SAMPLE_TYPED_ROWS = SL_FORMAT_COUNT, SL_SAMPLE_FORMAT_COUNT };

static inline const struct sl_format_ops *sl_sample_format(int32_t format) {
    return format == SL_SAMPLE_TYPED_ROWS ? &sl_typed_format : sl_formats[format];
}

/* Which records to make. */
typedef struct sl_sample_plan {
    sl_strings tables;
    size_t large_bytes; /* If not 0, every eighth value has at least this many. */
    bool has_tombstones, changes_schemas;
    bool hides_tables; /* A typed sink is not told of them at open. */

    char name[32]; /* The connector's. No other plan has it, in any run. */
    sl_time start;
    int32_t format;
    sl_encoding encoding;
    bool has_commit_order;
    sl_row_request rows;
    bool is_mirrored; /* The sink takes typed rows, and keeps only the latest state of each. */
} sl_sample_plan;

/* The first serial from this one on that begins a transaction. Without commit order, each does. */
uint32_t sl_sample_plan_boundary(const sl_sample_plan *plan, uint32_t serial);
sl_time sl_sample_plan_commit_time(const sl_sample_plan *plan, uint32_t serial);

typedef struct sl_sample {
    sl_encoded record; /* Extents here are within the bytes of its sl_sample_records. */
    uint32_t row;      /* The serial of its row's first record. */
    /* What a sink must keep unchanged: the value, or a typed row's cell that has the marker. Empty
     * for a DELETE that has only its key. */
    sl_extent marked;
    size_t marker_offset; /* Within that. */
} sl_sample;

/* The first records of a plan. A zeroed one is empty. */
typedef struct sl_sample_records {
    sl_sample *items; /* By serial. */
    uint32_t count;
    uint32_t row_count; /* How many rows take turns. */
    sl_buffer bytes;
    char *marker_prefix; /* The serial follows it, in decimal. */

    sl_map by_id;
    sl_table *tables;
    SL_VECTOR(const sl_table_schema *) table_schemas; /* For typed rows: each table's first. */
    sl_schema_cache *schemas;
} sl_sample_records;

/* Owns: the caller frees the samples, on failure too. They borrow the plan. */
SL_MUST_USE sl_status sl_sample_records_make(sl_sample_records *samples, const sl_sample_plan *plan,
                                             uint32_t count, sl_error *err);
void sl_sample_records_free(sl_sample_records *samples);

/* NULL if no record has this id. */
const sl_sample *sl_sample_records_find(const sl_sample_records *samples, sl_bytes id);

static inline sl_bytes sl_sample_records_bytes(const sl_sample_records *samples, sl_extent extent) {
    return (sl_bytes){samples->bytes.data + extent.offset, extent.size};
}

/* A copy of the records from `first` to before `end`, for one sink runner. Owns: the caller. */
sl_record_batch *sl_sample_records_pack(const sl_sample_records *samples, uint32_t first,
                                        uint32_t end);
