/* Reads chunks (model/chunk.h) of a stream's tables, as scans.
 * Thread: as sl_reader_ops says of the functions with these names. */
#pragma once

#include "spanner/rows/catalog_cache.h"
#include "spanner/scan/scanner.h"

/* What a source's chunks share. It and all that it points to outlive the readers. */
typedef struct sl_chunk_source {
    sl_spanner *client;
    sl_catalog_cache *catalog;
    sl_log_scope log;
    const char *capture_type;
    int32_t priority; /* Index into sl_spanner_priorities. */
    int64_t silence_timeout_ms;
    sl_time clock_offset; /* Spanner's clock less our monotonic one. */
} sl_chunk_source;

sl_reader *sl_chunk_reader_open(sl_chunk_source *source, sl_loop *loop);
sl_read *sl_chunk_reader_read(sl_reader *reader, const sl_assigned_partition *assignment,
                              sl_partition_output *output);
