/* An opened query source: what its readers share. Thread: constant once opened, unless stated. */
#pragma once

#include "model/source.h"
#include "spanner/query/cursor.h"

/* Rows that share the bookmark's value. A set of this many takes 12 MiB outside the budget, and a
 * connector has three, and one more for each sink. */
enum { SL_QUERY_MAX_TIES = 500000 };

typedef struct sl_query {
    const sl_query_config *config;
    sl_log_scope log;
    sl_spanner *client;
    sl_dialect dialect;
    sl_time clock_offset;    /* Spanner's clock less our monotonic one. */
    sl_result_schema schema; /* As it was at the start. */
    sl_source_facts facts;
    sl_string_list fact_texts;

} sl_query;

/* sl_reader_ops.read: makes one shard's passes. */
sl_read *sl_query_read(sl_reader *reader, const sl_assigned_partition *assignment,
                       sl_partition_output *output);
