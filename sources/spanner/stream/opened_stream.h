/* An opened change stream: what its readers share. Thread: constant once opened, unless stated. */
#pragma once

#include "model/source.h"
#include "spanner/client/catalog.h"
#include "spanner/client/streaming_call.h"
#include "spanner/copy/chunk_reader.h"
#include "spanner/stream/config.h"

struct sl_source {
    const sl_stream_config *config;
    sl_log_scope log;
    sl_spanner *client;
    sl_dialect dialect;
    sl_stream_info info; /* As it was when the stream was opened. */
    sl_source_facts facts;
    sl_string_list fact_texts;
    sl_source_setup setup;
    sl_chunk_source chunks;
    sl_stream_catalog catalog;
    sl_catalog_cache *catalog_cache;
    /* Its read function, or one for each placement; and the query that calls each. */
    sl_string_list functions, queries;
    sl_time clock_offset; /* Spanner's clock less our monotonic one. */

    /* Only the task's thread uses these. */
    sl_stream_info latest;      /* As it was last read. */
    sl_watch_clause clause;     /* As of the last survey. */
    bool has_sent_partial_rows; /* Its capture type has at some time left values out. */
    sl_stream_refresh *refresh; /* NULL between readings. */
    int64_t next_refresh_ms;
    unsigned failed_refreshes; /* In a row. */
    int64_t next_placements_ms;

    _Atomic int64_t retention_ms;        /* That of `latest`, for readers. */
    _Atomic sl_time lost_position;       /* A position that Spanner refused as too old, or 0. */
    _Atomic sl_time placements_known_at; /* No placement had been added by then. */

    sl_retry_warnings retry_warnings; /* Shared by the partitions of all reader threads. */

    atomic_bool has_advised_on_memory; /* For a partition that could have no wide window. */
};

/* Whether its changes have to be completed by look-ups. Thread: the task's. */
static inline bool sl_stream_looks_up(const sl_source *stream) {
    return stream->setup.needs & SL_NEED_ROWS && stream->has_sent_partial_rows;
}

/* By Spanner's clock, and never ahead of it. */
sl_time sl_stream_now(const sl_source *stream);

/* `statement` points into the rest, so a query must not be moved. It borrows the token. */
typedef struct sl_partition_query {
    sl_statement statement;
    sl_time_text start, end;
    char heartbeat[24];
} sl_partition_query;

/* `function` is a place in stream->functions. `end` is SL_TIME_MAX for none. */
void sl_partition_query_init(sl_partition_query *query, const sl_source *stream, size_t function,
                             const char *token, sl_time start, sl_time end, int64_t heartbeat_ms);

/* Reports that the changes from `position` on are gone, with the interval and the way out. */
sl_status sl_stream_fail_gap(const sl_source *stream, sl_time position,
                             const sl_rpc_status *refusal, sl_error *err);
