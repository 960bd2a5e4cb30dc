#include "spanner/stream/start.h"

#include "base/text/quantity.h"
#include "spanner/client/failure.h"
#include "spanner/rows/lookup.h"
#include "spanner/stream/option_watch.h"
#include "spanner/stream/table_survey.h"

enum { MAX_MARGIN_MS = 60000 };

static sl_status try_function(sl_source *stream, size_t function, sl_time time,
                              sl_rpc_status *refusal, sl_error *err) {
    static const sl_result_handler ignore = {sl_result_ignore_metadata, sl_result_ignore_row};
    sl_partition_query query;
    sl_partition_query_init(&query, stream, function, SL_ROOT_TOKEN, time, time,
                            stream->config->heartbeat_ms);
    if (sl_spanner_run(stream->client, &query.statement, &ignore, NULL, refusal, err) != SL_OK ||
        (refusal->code != GRPC_STATUS_OK &&
         sl_spanner_classify(refusal) != SL_SPANNER_START_TOO_OLD &&
         sl_spanner_fail(refusal, err) != SL_OK))
        return sl_wrap(err, "read change stream %s from %s", stream->info.name,
                       sl_time_format(time).text);
    return SL_OK;
}

/* On SL_OK, the time is either readable (refusal->code is OK) or too old. A placement may be
 * younger than the stream, so the answer is that of the function that reaches furthest back. */
static sl_status try_time(sl_source *stream, sl_time time, sl_rpc_status *refusal, sl_error *err) {
    SL_TRY(try_function(stream, 0, time, refusal, err));
    for (size_t i = 1; i < stream->functions.count && refusal->code != GRPC_STATUS_OK; i++) {
        sl_rpc_status other;
        SL_TRY(try_function(stream, i, time, &other, err));
        sl_time ours, theirs;
        if (!sl_spanner_earliest_start(refusal, &ours) ||
            !sl_spanner_earliest_start(&other, &theirs) || theirs < ours)
            *refusal = other;
    }
    return SL_OK;
}

static sl_status is_before_stream(sl_source *stream, sl_time time, bool *is_too_old,
                                  sl_error *err) {
    sl_rpc_status refusal;
    SL_TRY(try_time(stream, time, &refusal, err));
    *is_too_old = refusal.code != GRPC_STATUS_OK;
    return SL_OK;
}

static sl_status is_before_versions(sl_source *stream, sl_time time, bool *is_too_old,
                                    sl_error *err) {
    return sl_catalog_is_too_old(stream->client, time, is_too_old, err);
}

static sl_time whole_micros(sl_time time) {
    return time - time % SL_MICROSECOND;
}

static sl_time margin_for(int64_t retention_ms) {
    return SL_MIN(retention_ms / 10, MAX_MARGIN_MS) * SL_MILLISECOND;
}

typedef sl_status age_test(sl_source *stream, sl_time time, bool *is_too_old, sl_error *err);

/* Finds by halving an edge that Spanner does not name. `too_old` has failed the test. */
static sl_status search_earliest(sl_source *stream, age_test *test, sl_time too_old,
                                 sl_time *earliest, sl_error *err) {
    *earliest = whole_micros(sl_stream_now(stream));
    while (*earliest - too_old >= 2 * SL_MICROSECOND) {
        sl_time middle = whole_micros(too_old + (*earliest - too_old) / 2);
        bool is_too_old;
        SL_TRY(test(stream, middle, &is_too_old, err));
        *(is_too_old ? &too_old : earliest) = middle;
    }
    return SL_OK;
}

/* The stream's creation, if that is retained. The edge of retention moves with the clock, so there
 * a margin is left for the first queries to be made in. */
static sl_status find_earliest(sl_source *stream, sl_time *start, sl_error *err) {
    int64_t retention_ms = stream->latest.options.retention_ms;
    sl_time margin = margin_for(retention_ms);
    sl_rpc_status refusal;
    *start = whole_micros(sl_stream_now(stream) - retention_ms * SL_MILLISECOND + margin);
    SL_TRY(try_time(stream, *start, &refusal, err));
    if (refusal.code == GRPC_STATUS_OK)
        return SL_OK;

    if (!sl_spanner_earliest_start(&refusal, start))
        SL_TRY(search_earliest(stream, is_before_stream, *start, start, err));
    SL_TRY(try_time(stream, *start, &refusal, err));
    /* Refused now, so it was the moving edge: retention is shorter than the catalogue implied. */
    if (refusal.code != GRPC_STATUS_OK)
        *start = SL_MIN(*start + margin, whole_micros(sl_stream_now(stream)));
    return SL_OK;
}

static sl_status choose_start(sl_source *stream, sl_time *start, sl_error *err) {
    sl_database_info database;
    SL_TRY(sl_catalog_database(stream->client, &database, err));
    switch (stream->config->start_kind) {
    case SL_START_NOW:
    case SL_START_SNAPSHOT:
        *start = database.now;
        break;
    case SL_START_EARLIEST:
        return find_earliest(stream, start, err);
    case SL_START_AT:
        *start = stream->config->start;
        if (*start > database.now)
            return sl_fail(err, SL_FATAL,
                           "start: %s is in the future, as Spanner's time is %s; use \"now\" or an "
                           "earlier time",
                           sl_time_format(*start).text, sl_time_format(database.now).text);
        break;
    }
    return SL_OK;
}

static sl_status find_readable_start(sl_source *stream, sl_time *start, sl_error *err) {
    SL_TRY(choose_start(stream, start, err));
    if (*start > stream->config->end)
        return sl_fail(err, SL_FATAL, "end: %s is before the start, which is %s; change either",
                       sl_time_format(stream->config->end).text, sl_time_format(*start).text);

    sl_rpc_status refusal;
    SL_TRY(try_time(stream, *start, &refusal, err));
    if (refusal.code == GRPC_STATUS_OK)
        return SL_OK;
    sl_time earliest;
    bool named = sl_spanner_earliest_start(&refusal, &earliest);
    return sl_fail(err, SL_FATAL,
                   "start: %s is before change stream %s was created, or past its retention of "
                   "%s; use \"earliest\" or a %s%s",
                   sl_time_format(*start).text, stream->info.name,
                   sl_duration_format(stream->latest.options.retention_ms).text,
                   named ? "time after " : "later time",
                   named ? sl_time_format(earliest).text : "");
}

/* The oldest time that look-ups can serve. After version_retention_period is raised, old versions
 * only build up as time passes, so the option may promise more than there is. */
static sl_status find_versions_edge(sl_source *stream, sl_time *edge, sl_error *err) {
    int64_t retention_ms = stream->latest.options.version_retention_ms;
    *edge = whole_micros(sl_stream_now(stream) - retention_ms * SL_MILLISECOND +
                         margin_for(retention_ms));
    bool is_too_old;
    SL_TRY(is_before_versions(stream, *edge, &is_too_old, err));
    if (!is_too_old)
        return SL_OK;
    SL_TRY(search_earliest(stream, is_before_versions, *edge, edge, err));
    /* The row before a change is read a microsecond earlier. */
    *edge += SL_MICROSECOND;
    return SL_OK;
}

/* A start that look-ups cannot serve must not be stored, since a stored position wins. */
static sl_status keep_within_look_ups(sl_source *stream, bool may_move, sl_time *start,
                                      sl_error *err) {
    bool is_too_old;
    SL_TRY(is_before_versions(stream, *start, &is_too_old, err));
    if (!is_too_old)
        return SL_OK;
    sl_time edge;
    SL_TRY(find_versions_edge(stream, &edge, err));
    int64_t retention_ms = stream->latest.options.version_retention_ms;
    if (!may_move || edge > stream->config->end)
        return sl_fail(err, SL_FATAL,
                       "start: rows = \"lookup\" reaches back only as far as the database has old "
                       "versions (its version retention is %s), so the changes from %s on cannot "
                       "all be read; use a time "
                       "after %s, \"now\", \"snapshot\", or rows = \"captured\"",
                       sl_duration_format(retention_ms).text, sl_time_format(*start).text,
                       sl_time_format(edge).text);
    sl_log(&stream->log, SL_LOG_WARN,
           "look-ups reach back only as far as the database has old versions (its version "
           "retention is %s), so the start leaves out the stream's changes from %s to %s",
           sl_duration_format(retention_ms).text, sl_time_format(*start).text,
           sl_time_format(edge).text);
    *start = edge;
    return SL_OK;
}

/* Moves *start back from the present by `waited`, or as far towards that as can be read. */
static sl_status go_back(sl_source *stream, sl_time waited, sl_time *start, sl_error *err) {
    sl_time present = *start, wanted = whole_micros(present - waited);
    bool is_too_old;
    SL_TRY(is_before_stream(stream, wanted, &is_too_old, err));
    *start = wanted;
    if (is_too_old)
        SL_TRY(find_earliest(stream, start, err));
    *start = SL_MIN(SL_MAX(*start, wanted), present);
    if (waited > stream->latest.options.retention_ms * SL_MILLISECOND)
        sl_log(
            &stream->log, SL_LOG_WARN,
            "it was first started at %s, but the stream no longer has the changes from then to %s",
            sl_time_format(wanted).text, sl_time_format(*start).text);
    return sl_stream_looks_up(stream) ? keep_within_look_ups(stream, true, start, err) : SL_OK;
}

sl_status sl_stream_first_position(sl_source *stream, sl_time waited, sl_beginning *beginning,
                                   sl_error *err) {
    *beginning = (sl_beginning){.has_stream = true};
    SL_TRY(find_readable_start(stream, &beginning->start, err));
    if (stream->config->start_kind == SL_START_SNAPSHOT) {
        sl_time time = beginning->start;
        *beginning = (sl_beginning){.start = time + 1, .has_stream = true, .has_snapshot = true};
        return sl_stream_warn_of_unseen_tables(stream, err);
    }
    if (stream->config->start_kind == SL_START_NOW)
        return go_back(stream, waited, &beginning->start, err);
    return sl_stream_looks_up(stream) ? keep_within_look_ups(stream, false, &beginning->start, err)
                                      : SL_OK;
}

sl_status sl_stream_check_position(sl_source *stream, sl_time time, sl_error *err) {
    sl_rpc_status refusal;
    SL_TRY(try_time(stream, time, &refusal, err));
    if (refusal.code != GRPC_STATUS_OK) {
        sl_option_watch_read_now(stream);
        return sl_stream_fail_gap(stream, time, &refusal, err);
    }
    bool is_past = false;
    if (sl_stream_looks_up(stream))
        SL_TRY(is_before_versions(stream, time, &is_past, err));
    return is_past ? sl_lookup_fail_too_old(stream->log.connector, time, err) : SL_OK;
}

sl_status sl_stream_earliest(sl_source *stream, sl_time *time, sl_error *err) {
    SL_TRY(find_earliest(stream, time, err));
    return sl_stream_looks_up(stream) ? keep_within_look_ups(stream, true, time, err) : SL_OK;
}
