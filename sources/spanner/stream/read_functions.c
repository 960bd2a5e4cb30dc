#include "spanner/stream/read_functions.h"

#include "base/os/clock.h"
#include "base/text/shell_word.h"
#include "spanner/client/failure.h"
#include "spanner/client/sql_text.h"

#define INITIAL_PREFIX "placement/"
#define WATCH_PREFIX "placements/"

/* A refusal that names a time this close to the edge of retention may mean that edge. */
#define EDGE_MARGIN (60 * SL_SECOND)

static const char *function_prefix(const sl_source *stream) {
    if (stream->dialect != SL_DIALECT_POSTGRESQL)
        return "READ_";
    return stream->info.has_mutable_key_ranges ? "read_proto_bytes_" : "read_json_";
}

static char *query_of(const char *function, sl_dialect dialect) {
    SL_AUTO(sl_buffer_free) sl_buffer name = {0};
    sl_sql_add_name(&name, sl_text(function), dialect == SL_DIALECT_POSTGRESQL);
    if (dialect == SL_DIALECT_POSTGRESQL)
        return sl_format("SELECT * FROM \"spanner\".%s($1, $2, $3, $4, null)",
                         sl_buffer_text(&name));
    return sl_format("SELECT ChangeRecord FROM %s(start_timestamp => @p1, end_timestamp => @p2, "
                     "partition_token => @p3, heartbeat_milliseconds => @p4, read_options => NULL)",
                     sl_sql_is_word(function) ? function : sl_buffer_text(&name));
}

static sl_status list_functions(sl_source *stream, sl_string_list *functions, sl_time *read_time,
                                sl_error *err) {
    stream->next_placements_ms = sl_clock_ms() + stream->config->heartbeat_ms;
    return sl_catalog_placement_functions(&stream->catalog, function_prefix(stream), functions,
                                          read_time, err);
}

sl_status sl_read_functions_open(sl_source *stream, sl_error *err) {
    sl_time read_time = 0;
    if (stream->info.has_function_per_placement)
        SL_TRY(list_functions(stream, &stream->functions, &read_time, err));
    else
        *SL_PUSH(&stream->functions) =
            sl_format("%s%s", function_prefix(stream), stream->info.name);
    if (stream->functions.count == 0)
        return sl_fail(err, SL_FATAL,
                       "change stream %s has the option per_placement_tvf, but INFORMATION_SCHEMA "
                       "shows none of its read functions; grant the role EXECUTE on each",
                       stream->info.name);
    atomic_store(&stream->placements_known_at, read_time);
    SL_FOR_EACH (function, &stream->functions)
        *SL_PUSH(&stream->queries) = query_of(*function, stream->dialect);
    return SL_OK;
}

sl_status sl_read_functions_maintain(sl_source *stream, sl_error *err) {
    if (!stream->info.has_function_per_placement || sl_clock_ms() < stream->next_placements_ms)
        return SL_OK;
    SL_AUTO(sl_string_list_free) sl_string_list functions = {0};
    sl_time read_time;
    sl_status status = list_functions(stream, &functions, &read_time, err);
    if (status != SL_OK) /* Readers report an outage already. */
        return status == SL_RETRY ? SL_OK : status;
    SL_FOR_EACH (function, &functions)
        if (!sl_string_list_has(&stream->functions, *function))
            return sl_fail(err, SL_RETRY, "the stream has a new read function, %s", *function);
    atomic_store(&stream->placements_known_at, read_time);
    return SL_OK;
}

sl_token_kind sl_token_kind_of(const sl_source *stream, const char *token, size_t *function) {
    *function = 0;
    if (strcmp(token, SL_ROOT_TOKEN) == 0)
        return stream->info.has_function_per_placement ? SL_TOKEN_PLACEMENTS
                                                       : SL_TOKEN_INITIAL_QUERY;
    if (!stream->info.has_function_per_placement)
        return SL_TOKEN_PARTITION;
    if (sl_bytes_start_with(sl_text(token), SL_LITERAL(WATCH_PREFIX)))
        return SL_TOKEN_PLACEMENT_WATCH;
    if (!sl_bytes_start_with(sl_text(token), SL_LITERAL(INITIAL_PREFIX)))
        return SL_TOKEN_PARTITION;
    while (*function < stream->functions.count &&
           strcmp(stream->functions.items[*function], token + strlen(INITIAL_PREFIX)) != 0)
        ++*function;
    if (*function < stream->functions.count)
        return SL_TOKEN_INITIAL_QUERY;
    /* Its placement has been dropped. Every function will refuse the token, and say so. */
    *function = 0;
    return SL_TOKEN_PARTITION;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void sl_read_functions_add_children(const sl_source *stream, sl_children *children) {
    SL_AUTO(sl_string_list_free) sl_string_list sorted = sl_string_list_copy(&stream->functions);
    qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_names);
    SL_AUTO(sl_buffer_free) sl_buffer watch = {0};
    sl_buffer_add(&watch, SL_LITERAL(WATCH_PREFIX));
    SL_FOR_EACH (function, &sorted) {
        SL_AUTO_FREE char *token = sl_format(INITIAL_PREFIX "%s", *function);
        sl_children_add(children, sl_text(token));
        sl_buffer_printf(&watch, "%s/", *function);
    }
    sl_children_add(children, sl_buffer_bytes(&watch));
}

sl_status sl_read_functions_check_watch(const sl_source *stream, const char *token, sl_error *err) {
    SL_AUTO_FREE char *connector = sl_shell_word(stream->log.connector);
    SL_FOR_EACH (function, &stream->functions) {
        SL_AUTO_FREE char *item = sl_format("/%s/", *function);
        if (strstr(token, item) == NULL)
            return sl_fail(err, SL_FATAL,
                           "change stream %s has a new placement, which is read through %s. "
                           "Nothing was skipped. Stop the connector, and run `spanline connectors "
                           "rewind %s --to TIME` with the watermark that its status shows. "
                           "Changes after that time come again, with the same ids",
                           stream->info.name, *function, connector);
    }
    return SL_OK;
}

bool sl_is_other_placements_token(const sl_rpc_status *refusal) {
    return refusal->code == GRPC_STATUS_INVALID_ARGUMENT &&
           strstr(refusal->message, "does not belong") != NULL;
}

bool sl_is_before_placement(const sl_source *stream, const sl_rpc_status *refusal,
                            sl_time *created) {
    sl_time edge = sl_stream_now(stream) - atomic_load(&stream->retention_ms) * SL_MILLISECOND;
    return stream->info.has_function_per_placement &&
           sl_spanner_classify(refusal) == SL_SPANNER_START_TOO_OLD &&
           sl_spanner_earliest_start(refusal, created) && *created > edge + EDGE_MARGIN;
}
