#include "spanner/stream/reader.h"

#include <sys/queue.h>

#include "base/backoff.h"
#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "spanner/client/failure.h"
#include "spanner/client/metadata.h"
#include "spanner/rows/enricher.h"
#include "spanner/stream/decode_googlesql.h"
#include "spanner/stream/decode_postgresql.h"
#include "spanner/stream/decode_proto.h"
#include "spanner/stream/dispatch.h"
#include "spanner/stream/hot_partition.h"

enum {
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 10000,
    SESSION_WAIT_MS = 100,
    WARNING_INTERVAL_MS = 10000,
    TIMER_GRAIN_MS = 10, /* Timers are found by a scan, so near ones are run together. */
    MAX_SILENCE_DOUBLINGS = 3,
    WINDOW_SECONDS = 20 * 60,     /* With mutable key ranges, Spanner allows a query 30 minutes. */
    SHORTEST_HEARTBEAT_MS = 1000, /* That Spanner allows. */
};

struct sl_read {
    LIST_ENTRY(sl_read) link;
    sl_reader *reader;
    const char *token;
    sl_dispatch relay;
    sl_backoff backoff;
    bool lost_session; /* That is how the last query ended. */
    unsigned silences; /* Queries in a row that the watchdog ended. */

    uint64_t received_bytes;
    sl_hot_partition heat;
    sl_channel_pool *wide_channels; /* Its own, while it is hot; otherwise NULL. */

    sl_call *call; /* NULL between queries. */
    sl_spanner_ticket ticket;
    sl_buffer waiting_message; /* Undecoded, until the partition output admits it. */
    sl_result_set result;
    sl_googlesql_fields layout;

    /* Between queries, when to make the next. In one, since when a message has been awaited, or
     * SL_NEVER while one waits to be admitted. */
    int64_t timer_ms;
};

struct sl_reader {
    sl_source *stream;
    sl_loop *loop;
    sl_channel_pool channels;
    uint64_t received_bytes;
    sl_decoder decoder;
    sl_enricher *enricher; /* NULL unless records need more than comes with them. */
    LIST_HEAD(, sl_read) reads;
    int64_t next_timer_ms; /* No read's timer is due before this. */
};

static int64_t due_ms(const sl_read *read) {
    if (read->call == NULL || read->timer_ms == SL_NEVER)
        return read->timer_ms;
    /* A query that is slow to start, not dead, must get through in the end. */
    unsigned doublings = SL_MIN(read->silences, MAX_SILENCE_DOUBLINGS);
    return read->timer_ms + (read->reader->stream->config->silence_timeout_ms << doublings);
}

static void set_timer(sl_read *read, int64_t timer_ms) {
    read->timer_ms = timer_ms;
    read->reader->next_timer_ms = SL_MIN(read->reader->next_timer_ms, due_ms(read));
}

static bool times_reading(const sl_read *read) {
    return read->reader->stream->setup.needs & SL_NEED_READING;
}

static void end_query(sl_read *read) {
    if (read->call != NULL)
        sl_call_abandon(read->call);
    read->call = NULL;
    sl_buffer_free(&read->waiting_message);
    sl_result_set_free(&read->result);
}

static sl_channel_pool *channels_of(sl_read *read) {
    return read->wide_channels != NULL ? read->wide_channels : &read->reader->channels;
}

static void set_wide(sl_read *read, bool is_wide) {
    if (read->wide_channels != NULL)
        sl_channel_pool_free(read->wide_channels);
    free(read->wide_channels);
    read->wide_channels = is_wide ? sl_alloc(sizeof *read->wide_channels) : NULL;
    if (is_wide)
        *read->wide_channels = (sl_channel_pool){
            .endpoint = read->reader->channels.endpoint, .is_wide = true, .is_patient = true};
}

static void free_read(sl_read *read) {
    end_query(read);
    set_wide(read, false);
    LIST_REMOVE(read, link);
    sl_dispatch_free(&read->relay);
    free(read);
}

static void fail(sl_read *read, sl_error *err) {
    sl_wrap(err, "partition %s", sl_token_shown(read->token));
    read->relay.output->ops->failed(read->relay.output, err);
    free_read(read);
}

static void park(sl_read *read) {
    sl_dispatch *relay = &read->relay;
    relay->output->ops->parked(relay->output, relay->progress.position.time, &relay->awaited);
    free_read(read);
}

static void drain(sl_read *read) {
    read->relay.output->ops->drained(read->relay.output, read->reader->stream->config->end);
    free_read(read);
}

static void log_break(const sl_read *read, const char *reason, int64_t now_ms) {
    sl_source *stream = read->reader->stream;
    int64_t allowed_ms = atomic_load(&stream->next_warning_ms);
    bool warn = now_ms >= allowed_ms &&
                atomic_compare_exchange_strong(&stream->next_warning_ms, &allowed_ms,
                                               now_ms + WARNING_INTERVAL_MS);
    size_t breaks = atomic_fetch_add(&stream->breaks_since_warning, 1) + 1;
    if (warn)
        atomic_store(&stream->breaks_since_warning, 0);
    SL_AUTO_FREE char *others =
        warn && breaks > 1 ? sl_format(" (%zu breaks since the last warning)", breaks) : NULL;
    sl_log(&stream->log, warn ? SL_LOG_WARN : SL_LOG_DEBUG,
           "partition %s: %s; reading on from %s%s", sl_token_shown(read->token), reason,
           sl_time_format(read->relay.progress.position.time).text, others != NULL ? others : "");
}

static void retry(sl_read *read, const char *reason, int64_t least_delay_ms) {
    int64_t now_ms = sl_clock_ms();
    log_break(read, reason, now_ms);
    sl_spanner_count_retry(read->reader->stream->client);
    end_query(read);
    read->relay.output->ops->hold(read->relay.output, 0);
    if (read->relay.progress.moved)
        read->backoff.failures = 0;
    int64_t delay_ms = sl_backoff_next(&read->backoff);
    set_timer(read, now_ms + SL_MAX(delay_ms, least_delay_ms));
}

/* From the result set -------------------------------------------------------------------------*/

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    sl_read *read = context;
    const sl_source *stream = read->reader->stream;
    sl_spanner_report_answer(stream->client, read->ticket);
    if (stream->info.has_mutable_key_ranges || stream->dialect == SL_DIALECT_POSTGRESQL)
        return SL_OK;
    return sl_googlesql_fields_read(sl_metadata_row_type(metadata), &read->layout, err);
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    sl_read *read = context;
    if (SL_UNLIKELY(sl_dispatch_has_stopped(&read->relay)))
        return SL_OK;
    sl_decoder *decoder = &read->reader->decoder;
    decoder->context = &read->relay;
    sl_value column = {.kind = SL_VALUE_INVALID};
    sl_row_next(&row, &column);
    if (read->reader->stream->info.has_mutable_key_ranges)
        return sl_proto_decode(decoder, column, err);
    if (read->reader->stream->dialect == SL_DIALECT_POSTGRESQL)
        return sl_postgresql_decode(decoder, column, err);
    return sl_googlesql_decode(decoder, &read->layout, column, err);
}

/* From the call -------------------------------------------------------------------------------*/

static void start_query(sl_read *read);

static sl_traffic traffic_of(const sl_read *read, int64_t now_ms) {
    return (sl_traffic){now_ms, read->received_bytes, read->reader->received_bytes};
}

static void note_refused_window(sl_read *read, int64_t now_ms) {
    sl_source *stream = read->reader->stream;
    if (atomic_exchange(&stream->contested_until_ms, now_ms + SL_HOT_PARTITION_COOLING_MS) == 0)
        sl_log(&stream->log, SL_LOG_INFO,
               "partition %s is behind, and there is no room to widen its window. If it stays "
               "behind while the sinks keep up, raise worker.memory",
               sl_token_shown(read->token));
}

/* A window belongs to a connection, so a partition changes it by making its query again. True if it
 * has done that. */
static bool review_window(sl_read *read, int64_t now_ms) {
    const sl_source *stream = read->reader->stream;
    sl_partition_output *output = read->relay.output;
    sl_time lag = sl_stream_now(stream) - read->relay.progress.position.time;
    bool is_hot =
        sl_hot_partition_review(&read->heat, traffic_of(read, now_ms), lag / SL_MILLISECOND,
                                now_ms < atomic_load(&stream->contested_until_ms));
    bool is_wide = output->ops->set_aside(output, is_hot ? SL_RPC_WIDE_WINDOW_BYTES : 0) && is_hot;
    if (is_hot && !is_wide)
        note_refused_window(read, now_ms);
    if (is_wide == (read->wide_channels != NULL))
        return false;
    sl_log(&stream->log, SL_LOG_DEBUG, "partition %s gets %s window", sl_token_shown(read->token),
           is_wide ? "a wide" : "the usual");
    end_query(read);
    output->ops->hold(output, 0);
    set_wide(read, is_wide);
    start_query(read);
    return true;
}

static void await_message(sl_read *read, int64_t now_ms) {
    set_timer(read, now_ms);
    if (times_reading(read))
        read->relay.reading.awaited_at = sl_clock_wall();
    sl_call_read(read->call);
}

static void take_message(sl_read *read, sl_bytes message) {
    static const sl_result_handler handler = {on_metadata, on_row};
    sl_error err;
    if (sl_result_set_add(&read->result, message, &handler, read, &err) != SL_OK) {
        sl_fail(&err, SL_FATAL,
                "malformed record after %s: %s. Nothing was skipped, and a restart reads it again",
                sl_time_format(read->relay.progress.position.time).text, err.message);
        fail(read, &err);
        return;
    }
    if (SL_UNLIKELY(sl_dispatch_has_stopped(&read->relay))) {
        (read->relay.progress.is_drained ? drain : park)(read);
        return;
    }
    if (read->relay.progress.moved)
        read->silences = 0;
    read->relay.output->ops->hold(read->relay.output, read->result.row.capacity);
    read->received_bytes += message.size;
    read->reader->received_bytes += message.size;
    int64_t now_ms = sl_clock_coarse_ms();
    if (!sl_hot_partition_is_due(&read->heat, traffic_of(read, now_ms)) ||
        !review_window(read, now_ms))
        await_message(read, now_ms);
}

static void on_message(void *context, sl_bytes message) {
    sl_read *read = context;
    if (times_reading(read)) {
        read->relay.reading.received_at = sl_clock_wall();
        read->relay.reading.time_waited +=
            read->relay.reading.received_at - read->relay.reading.awaited_at;
    }
    if (SL_LIKELY(read->relay.output->ops->admit(read->relay.output))) {
        take_message(read, message);
        return;
    }
    sl_buffer_add(&read->waiting_message, message);
    read->timer_ms = SL_NEVER;
}

void sl_stream_resume(sl_read *read) {
    SL_AUTO(sl_buffer_free) sl_buffer message = read->waiting_message;
    read->waiting_message = (sl_buffer){0};
    take_message(read, sl_buffer_bytes(&message));
}

static void on_clean_end(sl_read *read) {
    const sl_source *stream = read->reader->stream;
    sl_partition_state *progress = &read->relay.progress;
    if (sl_result_set_is_mid_row(&read->result)) {
        retry(read, "the query ended within a record", 0);
        return;
    }
    switch (sl_partition_state_query_ended(progress, sl_stream_now(stream))) {
    case SL_OUTCOME_ENDED:
        read->relay.output->ops->ended(read->relay.output, progress->end, &progress->children);
        free_read(read);
        break;
    case SL_OUTCOME_DRAINED:
        drain(read);
        break;
    case SL_OUTCOME_SLID:
    case SL_OUTCOME_CONFIRM:
        end_query(read);
        start_query(read);
        break;
    case SL_OUTCOME_CUT_OFF:
        retry(read,
              stream->info.has_mutable_key_ranges ? "the query ended early"
                                                  : "the query ended without naming children",
              0);
        break;
    }
}

static void on_closed(void *context, const sl_rpc_status *status) {
    sl_read *read = context;
    sl_source *stream = read->reader->stream;
    read->call = NULL;
    if (status->code == GRPC_STATUS_OK) {
        on_clean_end(read);
        return;
    }
    sl_error err;
    sl_spanner_failure failure = sl_spanner_classify(status);
    /* After an outage, this is the first sign that the server is back. */
    if (failure == SL_SPANNER_SESSION_LOST && !read->lost_session)
        read->backoff.failures = 0;
    read->lost_session = failure == SL_SPANNER_SESSION_LOST;
    if (failure == SL_SPANNER_START_TOO_OLD) {
        atomic_store(&stream->lost_position, read->relay.progress.position.time);
        sl_stream_fail_gap(stream, read->relay.progress.position.time, status, &err);
    } else {
        sl_spanner_report_failure(stream->client, read->ticket, status, &err);
    }
    if (err.status == SL_RETRY)
        retry(read, err.message, status->retry_delay_ms);
    else
        fail(read, &err);
}

/* A quiet partition's bounded read is complete only at the first heartbeat after its end. */
static int64_t heartbeat_ms_for(const sl_read *read) {
    int64_t usual_ms = read->reader->stream->config->heartbeat_ms;
    const sl_partition_state *progress = &read->relay.progress;
    return progress->query_end > progress->read_end ? SL_MIN(usual_ms, SHORTEST_HEARTBEAT_MS)
                                                    : usual_ms;
}

static void start_query(sl_read *read) {
    static const sl_call_handler handler = {on_message, on_closed};
    sl_reader *reader = read->reader;
    int64_t ready_ms = sl_channel_pool_ready_ms(channels_of(read));
    if (ready_ms > sl_clock_ms()) {
        set_timer(read, ready_ms);
        return;
    }
    sl_partition_query query;
    sl_partition_state_begin_query(&read->relay.progress, reader->stream->config->end);
    sl_partition_query_init(&query, reader->stream, read->token, read->relay.progress.query_start,
                            read->relay.progress.query_end, heartbeat_ms_for(read));
    read->relay.reading.query_started_at = sl_clock_wall();
    read->relay.reading.time_waited = read->relay.reading.records_read = 0;
    if (read->relay.reading.running_at == 0)
        read->relay.reading.running_at = read->relay.reading.query_started_at;
    read->call = sl_spanner_start(reader->stream->client, &query.statement, reader->loop,
                                  channels_of(read), &handler, read, &read->ticket);
    if (read->call != NULL)
        await_message(read, sl_clock_coarse_ms());
    else
        set_timer(read, sl_clock_ms() + SESSION_WAIT_MS);
}

/* From the engine -----------------------------------------------------------------------------*/

static void on_silence(sl_read *read, int64_t now_ms) {
    SL_AUTO_FREE char *reason = sl_format("nothing came for %s, not even a heartbeat",
                                          sl_duration_format(now_ms - read->timer_ms).text);
    sl_channel_retire(channels_of(read), sl_call_channel(read->call));
    read->silences++;
    retry(read, reason, 0);
}

static int64_t tick_reads(sl_reader *reader, int64_t now_ms) {
    if (now_ms < reader->next_timer_ms)
        return reader->next_timer_ms;
    int64_t next_ms = SL_NEVER;
    sl_read *read;
    LIST_FOREACH(read, &reader->reads, link) {
        if (due_ms(read) <= now_ms && read->call == NULL)
            start_query(read);
        else if (due_ms(read) <= now_ms)
            on_silence(read, now_ms);
        next_ms = SL_MIN(next_ms, due_ms(read));
    }
    return reader->next_timer_ms = SL_MAX(next_ms, now_ms + TIMER_GRAIN_MS);
}

int64_t sl_stream_tick(sl_reader *reader, int64_t now_ms) {
    int64_t enricher_ms =
        reader->enricher != NULL ? sl_enricher_tick(reader->enricher, now_ms) : SL_NEVER;
    int64_t reads_ms = tick_reads(reader, now_ms);
    return SL_MIN(enricher_ms, reads_ms);
}

sl_read *sl_stream_read(sl_reader *reader, const sl_assigned_partition *assignment,
                        sl_partition_output *output) {
    static const sl_read_controls controls = {sl_stream_resume, free_read};
    sl_read *read = sl_alloc(sizeof *read);
    if (reader->enricher != NULL)
        output = sl_enricher_wrap(reader->enricher, output, read, &controls);
    sl_time window = reader->stream->info.has_mutable_key_ranges ? WINDOW_SECONDS * SL_SECOND : 0;
    sl_dispatch relay = {
        .output = output,
        .progress = sl_partition_state_make(assignment->token, &assignment->position, window),
        .reading = {.partition = assignment->token,
                    .partition_start = assignment->start,
                    .partition_end = reader->stream->config->end,
                    .scheduled_at = sl_clock_wall()}};
    *read = (sl_read){.reader = reader,
                      .token = assignment->token,
                      .relay = relay,
                      .backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS}};
    read->heat.reviewed = traffic_of(read, sl_clock_coarse_ms());
    LIST_INSERT_HEAD(&reader->reads, read, link);
    set_timer(read, 0);
    return read;
}

sl_reader *sl_stream_open_reader(sl_source *stream, sl_loop *loop) {
    sl_reader *reader = sl_alloc(sizeof *reader);
    reader->stream = stream;
    reader->loop = loop;
    reader->channels =
        (sl_channel_pool){.endpoint = sl_spanner_endpoint(stream->client), .is_patient = true};
    reader->decoder.handler = &sl_dispatch_handler;
    reader->next_timer_ms = SL_NEVER;
    if (stream->setup.needs & SL_NEED_COLUMNS)
        reader->enricher = sl_enricher_new((sl_lookup_setup){stream->client, loop, stream->log,
                                                             stream->config->silence_timeout_ms},
                                           stream->catalog);
    return reader;
}

void sl_stream_close_reader(sl_reader *reader) {
    while (!LIST_EMPTY(&reader->reads))
        free_read(LIST_FIRST(&reader->reads));
    sl_enricher_free(reader->enricher);
    sl_channel_pool_free(&reader->channels);
    sl_decoder_free(&reader->decoder);
    free(reader);
}
