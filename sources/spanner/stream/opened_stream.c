#include "spanner/stream/opened_stream.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os/clock.h"
#include "base/text/backfill_advice.h"
#include "base/text/quantity.h"
#include "base/text/shell_word.h"
#include "spanner/client/failure.h"

sl_time sl_stream_now(const sl_source *stream) {
    return sl_clock_ms() * SL_MILLISECOND + stream->clock_offset;
}

void sl_partition_query_init(sl_partition_query *query, const sl_source *stream, size_t function,
                             const char *token, sl_time start, sl_time end, int64_t heartbeat_ms) {
    query->start = sl_time_format(start);
    query->end = sl_time_format(end);
    snprintf(query->heartbeat, sizeof query->heartbeat, "%" PRId64, heartbeat_ms);
    query->statement =
        (sl_statement){.sql = stream->queries.items[function],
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
    SL_AUTO_FREE char *connector = sl_shell_word(stream->log.connector);
    SL_AUTO_FREE char *healing = sl_backfill_advice(stream->log.connector);
    return sl_fail(err, SL_FATAL,
                   "change stream %s no longer has the changes from %s to %s%s: they are past its "
                   "retention of %s, or the stream was created again since. The stored position is "
                   "kept. To go on without them, stop the connector, run `spanline connectors "
                   "rewind %s --to earliest --skip` and resume it, or give it a new name and "
                   "start = \"earliest\". %s",
                   stream->info.name, sl_time_format(position).text, exact ? "" : "about ",
                   sl_time_format(SL_MAX(earliest, position)).text,
                   sl_duration_format(retention_ms).text, connector, healing);
}
