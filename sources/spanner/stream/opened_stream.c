#include "spanner/stream/opened_stream.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "spanner/client/failure.h"
#include "spanner/stream/option_watch.h"

static char *read_function_sql(sl_dialect dialect, const sl_stream_info *info) {
    if (dialect == SL_DIALECT_POSTGRESQL)
        return sl_format("SELECT * FROM \"spanner\".\"read_%s_%s\"($1, $2, $3, $4, null)",
                         info->has_mutable_key_ranges ? "proto_bytes" : "json", info->name);
    return sl_format("SELECT ChangeRecord FROM READ_%s(start_timestamp => @p1, "
                     "end_timestamp => @p2, partition_token => @p3, "
                     "heartbeat_milliseconds => @p4, read_options => NULL)",
                     info->name);
}

static void gather_facts(sl_source *stream) {
    sl_string_list *texts = &stream->fact_texts;
    stream->facts = sl_spanner_facts(&stream->config->spanner, texts);
    stream->facts.is_postgresql = stream->dialect == SL_DIALECT_POSTGRESQL;
    stream->facts.stream = stream->config->stream;
    stream->facts.whole_rows_statement = *SL_PUSH(texts) = sl_format(
        stream->dialect == SL_DIALECT_POSTGRESQL
            ? "ALTER CHANGE STREAM \"%s\" SET (value_capture_type = 'NEW_ROW_AND_OLD_VALUES')"
            : "ALTER CHANGE STREAM %s SET OPTIONS (value_capture_type = 'NEW_ROW_AND_OLD_VALUES')",
        stream->info.name);
    if (sl_capture_named(sl_text(stream->info.options.capture_type)) !=
        SL_CAPTURE_NEW_ROW_AND_OLD_VALUES)
        stream->facts.partial_capture = stream->info.options.capture_type;
}

static sl_status connect_and_look_up(sl_source *stream, const atomic_bool *interrupted,
                                     sl_error *err) {
    const sl_stream_config *config = stream->config;
    SL_TRY(sl_spanner_open(&config->spanner, stream->log, interrupted, &stream->client, err));

    sl_database_info database;
    SL_TRY(sl_catalog_database(stream->client, &database, err));
    stream->dialect = database.dialect;
    stream->clock_offset = database.now - (sl_clock_ms() + 1) * SL_MILLISECOND;

    SL_TRY(sl_catalog_stream(stream->client, stream->dialect, config->stream, &stream->info, err));
    if (stream->info.has_function_per_placement)
        return sl_fail(err, SL_FATAL,
                       "change stream %s has the option per_placement_tvf, which this version "
                       "cannot read; use a stream created without that option",
                       stream->info.name);
    stream->sql = read_function_sql(stream->dialect, &stream->info);
    gather_facts(stream);
    return sl_option_watch_begin(stream, err);
}

sl_status sl_stream_open(const sl_source_setup *setup, sl_source **out, sl_error *err) {
    sl_source *stream = sl_alloc(sizeof *stream);
    stream->config = setup->config;
    stream->log = setup->log;
    stream->setup = *setup;
    if (connect_and_look_up(stream, setup->interrupted, err) != SL_OK) {
        sl_stream_close(stream);
        return err->status;
    }
    stream->catalog =
        sl_catalog_cache_new(stream->client, stream->dialect, stream->info.name, setup);
    const sl_stream_config *config = stream->config;
    stream->snapshot =
        sl_snapshot_new((sl_snapshot_setup){.client = stream->client,
                                            .catalog = stream->catalog,
                                            .log = stream->log,
                                            .capture_type = stream->info.options.capture_type,
                                            .priority = config->snapshot_priority,
                                            .parallelism = config->snapshot_parallelism,
                                            .silence_timeout_ms = config->silence_timeout_ms});
    *out = stream;
    return SL_OK;
}

void sl_stream_close(sl_source *stream) {
    sl_stream_refresh_free(&stream->refresh);
    sl_snapshot_free(stream->snapshot);
    sl_catalog_cache_free(stream->catalog);
    sl_spanner_close(stream->client);
    sl_string_list_free(&stream->fact_texts);
    free(stream->sql);
    free(stream);
}

sl_time sl_stream_now(const sl_source *stream) {
    return sl_clock_ms() * SL_MILLISECOND + stream->clock_offset;
}

void sl_partition_query_init(sl_partition_query *query, const sl_source *stream, const char *token,
                             sl_time start, sl_time end, int64_t heartbeat_ms) {
    query->start = sl_time_format(start);
    query->end = sl_time_format(end);
    snprintf(query->heartbeat, sizeof query->heartbeat, "%" PRId64, heartbeat_ms);
    query->statement =
        (sl_statement){.sql = stream->sql,
                       .parameters = {{SL_PARAMETER_TIMESTAMP, .text = query->start.text},
                                      {SL_PARAMETER_TIMESTAMP,
                                       .text = end != SL_TIME_MAX ? query->end.text : NULL},
                                      {SL_PARAMETER_STRING,
                                       .text = strcmp(token, SL_ROOT_TOKEN) != 0 ? token : NULL},
                                      {SL_PARAMETER_INT64, .text = query->heartbeat}},
                       .parameter_count = 4};
}

sl_status sl_stream_fail_gap(const sl_source *stream, sl_time position,
                             const sl_rpc_status *refusal, sl_error *err) {
    int64_t retention_ms = atomic_load(&stream->retention_ms);
    sl_time earliest;
    bool exact = sl_spanner_earliest_start(refusal, &earliest);
    if (!exact)
        earliest = sl_stream_now(stream) - retention_ms * SL_MILLISECOND;
    return sl_fail(err, SL_FATAL,
                   "change stream %s no longer has the changes from %s to %s%s: they are past its "
                   "retention of %s, or the stream was created again since. The stored position is "
                   "kept. To go on without them, stop the connector and run `spanline connectors "
                   "rewind NAME --to earliest --skip`, or give it a new name and "
                   "start = \"earliest\"",
                   stream->info.name, sl_time_format(position).text, exact ? "" : "about ",
                   sl_time_format(SL_MAX(earliest, position)).text,
                   sl_duration_format(retention_ms).text);
}
