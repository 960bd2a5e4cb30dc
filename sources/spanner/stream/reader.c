#include "spanner/stream/reader.h"

#include <sys/queue.h>

#include "base/os/clock.h"
#include "model/token_text.h"
#include "spanner/client/failure.h"
#include "spanner/client/result_metadata.h"
#include "spanner/flow/window.h"
#include "spanner/rows/enricher.h"
#include "spanner/stream/decode_googlesql.h"
#include "spanner/stream/decode_postgresql.h"
#include "spanner/stream/decode_proto.h"
#include "spanner/stream/dispatch.h"

#include "spanner/stream/read_functions.h"

enum {
    TIMER_GRAIN_MS = 10,      /* Timers are found by a scan, so near ones are run together. */
    WINDOW_SECONDS = 20 * 60, /* With mutable key ranges, Spanner allows a query 30 minutes. */
    PLACEMENT_POLL_MS = 100,
    SHORTEST_HEARTBEAT_MS = 1000, /* The shortest that Spanner allows. */
};

struct sl_read {
    LIST_ENTRY(sl_read) link;
    sl_reader *reader;
    const char *token;
    sl_time end; /* The last commit time to read. */
    sl_token_kind kind;
    size_t function; /* Which of the stream's read functions it calls. */
    sl_dispatch dispatch;
    sl_streaming_call call;
    sl_googlesql_fields places;

    char *title;
    sl_window window;
};

struct sl_reader {
    sl_source *stream;
    sl_call_group calls;
    sl_window_pools pools;
    sl_decoder decoder;
    sl_enricher *enricher; /* NULL unless records need more than comes with them. */
    LIST_HEAD(, sl_read) reads;
};

static bool times_reading(const sl_read *read) {
    return read->reader->stream->setup.needs & SL_NEED_READING;
}

static void free_read(sl_read *read) {
    sl_streaming_call_end(&read->call);
    free(read->title);
    LIST_REMOVE(read, link);
    sl_dispatch_free(&read->dispatch);
    free(read);
}

/* Here and at any other end, the window goes first: the last event may wait for look-ups. */
static void park(sl_read *read) {
    sl_window_narrow(&read->window);
    sl_dispatch *dispatch = &read->dispatch;
    dispatch->output->ops->parked(dispatch->output, dispatch->state.position.time,
                                  &dispatch->awaited);
    free_read(read);
}

static void drain(sl_read *read) {
    sl_window_narrow(&read->window);
    read->dispatch.output->ops->drained(read->dispatch.output, read->end);
    free_read(read);
}

/* From the result set -------------------------------------------------------------------------*/

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    sl_read *read = context;
    const sl_source *stream = read->reader->stream;
    if (stream->info.has_mutable_key_ranges || stream->dialect == SL_DIALECT_POSTGRESQL)
        return SL_OK;
    return sl_googlesql_fields_read(sl_result_metadata_row_type(metadata), &read->places, err);
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    sl_read *read = context;
    if (SL_UNLIKELY(sl_dispatch_has_stopped(&read->dispatch)))
        return SL_OK;
    sl_decoder *decoder = &read->reader->decoder;
    decoder->context = &read->dispatch;
    decoder->storage = read->call.result.large_row;
    sl_value column = {.kind = SL_VALUE_INVALID};
    sl_row_next(&row, &column);
    if (read->reader->stream->info.has_mutable_key_ranges)
        return sl_proto_decode(decoder, column, err);
    if (read->reader->stream->dialect == SL_DIALECT_POSTGRESQL)
        return sl_postgresql_decode(decoder, column, err);
    return sl_googlesql_decode(decoder, &read->places, column, err);
}

/* From the call -------------------------------------------------------------------------------*/

static void start_query(sl_read *read);

static void await_message(sl_read *read, int64_t now_ms) {
    if (times_reading(read))
        read->dispatch.reading.awaited_at = sl_clock_wall();
    sl_streaming_call_await(&read->call, now_ms);
}

static bool admit(void *context) {
    sl_read *read = context;
    if (times_reading(read)) {
        sl_reading *reading = &read->dispatch.reading;
        reading->received_at = sl_clock_wall();
        reading->time_waited += reading->received_at - reading->awaited_at;
    }
    bool is_admitted = read->dispatch.output->ops->admit(read->dispatch.output);
    if (SL_UNLIKELY(!is_admitted))
        sl_window_pause(&read->window);
    return is_admitted;
}

static int64_t lag_ms_of(const sl_read *read) {
    return (sl_stream_now(read->reader->stream) - read->dispatch.state.position.time) /
           SL_MILLISECOND;
}

static void on_decoded(void *context, size_t message_bytes) {
    sl_read *read = context;
    if (SL_UNLIKELY(sl_dispatch_has_stopped(&read->dispatch))) {
        (read->dispatch.state.phase == SL_STREAM_DRAINED ? drain : park)(read);
        return;
    }
    if (read->dispatch.state.moved)
        sl_streaming_call_note_progress(&read->call);
    read->dispatch.output->ops->hold(read->dispatch.output, read->call.result.row.capacity);
    int64_t now_ms = sl_clock_coarse_ms();
    if (SL_UNLIKELY(sl_window_count(&read->window, message_bytes, now_ms)) &&
        sl_window_review(&read->window, lag_ms_of(read), now_ms))
        start_query(read);
    else
        await_message(read, now_ms);
}

static void on_completed(void *context) {
    sl_read *read = context;
    const sl_source *stream = read->reader->stream;
    sl_partition_state *state = &read->dispatch.state;
    switch (sl_partition_state_query_ended(state, sl_stream_now(stream))) {
    case SL_OUTCOME_ENDED:
        sl_window_narrow(&read->window);
        read->dispatch.output->ops->ended(read->dispatch.output, state->end, &state->children);
        free_read(read);
        break;
    case SL_OUTCOME_DRAINED:
        drain(read);
        break;
    case SL_OUTCOME_CONFIRM:
        sl_window_narrow(&read->window);
        start_query(read);
        break;
    case SL_OUTCOME_SLID:
        start_query(read);
        break;
    case SL_OUTCOME_CUT_OFF:
        sl_streaming_call_retry(&read->call,
                                stream->info.has_mutable_key_ranges
                                    ? "the query ended early"
                                    : "the query ended without naming children",
                                0);
        break;
    }
}

/* Whether a refusal only says that the partition is to be asked for otherwise. If so, sets that up.
 */
static bool follow_placement(sl_read *read, const sl_rpc_status *refusal) {
    const sl_source *stream = read->reader->stream;
    sl_time created;
    if (read->kind == SL_TOKEN_INITIAL_QUERY)
        return sl_is_before_placement(stream, refusal, &created) &&
               sl_position_reach(&read->dispatch.state.position, created);
    return sl_is_other_placements_token(refusal) && ++read->function < stream->functions.count;
}

static void on_failed(void *context, const sl_rpc_status *status, sl_error *err) {
    sl_read *read = context;
    if (status != NULL && follow_placement(read, status)) {
        start_query(read);
        return;
    }
    sl_source *stream = read->reader->stream;
    sl_time position = read->dispatch.state.position.time;
    if (status == NULL) {
        sl_fail(err, SL_FATAL,
                "malformed record after %s: %s. Nothing was skipped, and a restart reads it again",
                sl_time_format(position).text, err->message);
    } else if (sl_spanner_classify(status) == SL_SPANNER_START_TOO_OLD) {
        atomic_store(&stream->lost_position, position);
        sl_stream_fail_gap(stream, position, status, err);
    }
    sl_fail(err, err->status, "%s (%s)", err->message, read->title);
    read->dispatch.output->ops->failed(read->dispatch.output, err);
    free_read(read);
}

static char *on_retrying(void *context, const char *reason) {
    sl_read *read = context;
    sl_window_give_back(&read->window);
    return sl_format("%s: %s; reading on from %s", read->title, reason,
                     sl_time_format(read->dispatch.state.position.time).text);
}

static const sl_streaming_call_ops call_ops = {
    .admit = admit,
    .decoded = on_decoded,
    .completed = on_completed,
    .failed = on_failed,
    .retrying = on_retrying,
    .silence_reason = "nothing came within silence_timeout, not even a heartbeat",
    .max_silence_doublings = 3,
    .accepts_empty_reply = true, /* The partition's state decides what that means. */
};

/* A quiet partition's bounded read is complete only at the first heartbeat after its end. */
static int64_t heartbeat_ms_for(const sl_read *read) {
    int64_t usual_ms = read->reader->stream->config->heartbeat_ms;
    const sl_partition_state *state = &read->dispatch.state;
    return state->query_end > state->read_end ? SL_MIN(usual_ms, SHORTEST_HEARTBEAT_MS) : usual_ms;
}

static void start_query(sl_read *read) {
    sl_reader *reader = read->reader;
    if (!sl_streaming_call_may_start(&read->call))
        return;
    sl_partition_query query;
    sl_partition_state_begin_query(&read->dispatch.state, read->end);
    sl_partition_query_init(&query, reader->stream, read->function,
                            read->kind == SL_TOKEN_INITIAL_QUERY ? SL_ROOT_TOKEN : read->token,
                            read->dispatch.state.query_start, read->dispatch.state.query_end,
                            heartbeat_ms_for(read));
    sl_window_begin_call(&read->window);
    read->dispatch.reading.query_started_at = sl_clock_wall();
    read->dispatch.reading.time_waited = read->dispatch.reading.records_read = 0;
    if (read->dispatch.reading.running_at == 0)
        read->dispatch.reading.running_at = read->dispatch.reading.query_started_at;
    if (sl_streaming_call_start(&read->call, &query.statement))
        await_message(read, sl_clock_coarse_ms());
}

/* Placements ----------------------------------------------------------------------------------*/

static void name_placements(sl_read *read) {
    SL_AUTO(sl_children_free) sl_children children = {0};
    sl_read_functions_add_children(read->reader->stream, &children);
    read->dispatch.output->ops->ended(read->dispatch.output, read->dispatch.state.position.time,
                                      &children);
    free_read(read);
}

static void watch_placements(sl_read *read, int64_t now_ms) {
    const sl_source *stream = read->reader->stream;
    sl_partition_output *output = read->dispatch.output;
    sl_time known_at = atomic_load(&stream->placements_known_at);
    sl_error err;
    if (sl_read_functions_check_watch(stream, read->token, &err) != SL_OK) {
        output->ops->failed(output, &err);
        free_read(read);
    } else if (known_at > read->end) {
        drain(read);
    } else {
        if (sl_position_reach(&read->dispatch.state.position, known_at))
            output->ops->reached(output, known_at);
        sl_streaming_call_sleep(&read->call, now_ms + PLACEMENT_POLL_MS);
    }
}

/* From the engine -----------------------------------------------------------------------------*/

void sl_stream_resume(sl_read *read) {
    if (!sl_window_resume(&read->window))
        start_query(read);
}

static int64_t tick_reads(sl_reader *reader, int64_t now_ms) {
    if (now_ms < reader->calls.next_due_ms)
        return reader->calls.next_due_ms;
    /* Each read that sets a timer lowers this again. */
    reader->calls.next_due_ms = SL_NEVER;
    for (sl_read *read = LIST_FIRST(&reader->reads), *next; read != NULL; read = next) {
        next = LIST_NEXT(read, link);
        if (!sl_streaming_call_poll(&read->call, now_ms))
            reader->calls.next_due_ms = SL_MIN(reader->calls.next_due_ms, read->call.due_ms);
        else if (read->kind == SL_TOKEN_PLACEMENTS)
            name_placements(read);
        else if (read->kind == SL_TOKEN_PLACEMENT_WATCH)
            watch_placements(read, now_ms);
        else if (!sl_window_end_long_pause(&read->window))
            start_query(read);
    }
    return reader->calls.next_due_ms = SL_MAX(reader->calls.next_due_ms, now_ms + TIMER_GRAIN_MS);
}

int64_t sl_stream_tick(sl_reader *reader, int64_t now_ms) {
    int64_t enricher_ms =
        reader->enricher != NULL ? sl_enricher_tick(reader->enricher, now_ms) : SL_NEVER;
    int64_t reads_ms = tick_reads(reader, now_ms);
    return SL_MIN(enricher_ms, reads_ms);
}

sl_read *sl_stream_read(sl_reader *reader, const sl_assigned_partition *assignment,
                        sl_partition_output *output) {
    static const sl_result_handler rows = {on_metadata, on_row};
    static const sl_read_controls controls = {sl_stream_resume, free_read};
    sl_read *read = sl_alloc(sizeof *read);
    if (reader->enricher != NULL)
        output = sl_enricher_wrap(reader->enricher, output, read, &controls);
    sl_time window = reader->stream->info.has_mutable_key_ranges ? WINDOW_SECONDS * SL_SECOND : 0;
    size_t function;
    sl_token_kind kind = sl_token_kind_of(reader->stream, assignment->token, &function);
    const char *queried = kind == SL_TOKEN_INITIAL_QUERY ? SL_ROOT_TOKEN : assignment->token;
    sl_dispatch dispatch = {.output = output,
                            .state =
                                sl_partition_state_make(queried, &assignment->position, window),
                            .reading = {.partition = assignment->token,
                                        .partition_start = assignment->start,
                                        .partition_end = reader->stream->config->end,
                                        .scheduled_at = sl_clock_wall()}};
    *read =
        (sl_read){.reader = reader,
                  .token = assignment->token,
                  .end = assignment->end,
                  .kind = kind,
                  .function = function,
                  .dispatch = dispatch,
                  .call = sl_streaming_call_make(&reader->calls, &reader->pools.usual, &rows, read),
                  .title = sl_format("partition %s", sl_token_brief(assignment->token).text)};
    read->window = (sl_window){&reader->pools, &read->call, output, .title = read->title};
    LIST_INSERT_HEAD(&reader->reads, read, link);
    return read;
}

sl_reader *sl_stream_open_reader(sl_source *stream, sl_loop *loop) {
    sl_reader *reader = sl_alloc(sizeof *reader);
    reader->stream = stream;
    reader->calls = (sl_call_group){&call_ops,
                                    stream->client,
                                    loop,
                                    stream->log,
                                    stream->config->silence_timeout_ms,
                                    .warnings = &stream->retry_warnings};
    sl_channel_pool usual = {.endpoint = sl_spanner_endpoint(stream->client),
                             .allows_delay = true,
                             .has_chained_calls = true};
    reader->pools = sl_window_pools_make(usual, &stream->has_advised_on_memory);
    reader->decoder.handler = &sl_dispatch_handler;
    if (stream->setup.needs & SL_NEED_COLUMNS)
        reader->enricher = sl_enricher_new(&reader->calls, stream->catalog_cache);
    return reader;
}

void sl_stream_close_reader(sl_reader *reader) {
    while (!LIST_EMPTY(&reader->reads))
        free_read(LIST_FIRST(&reader->reads));
    sl_enricher_free(reader->enricher);
    sl_window_pools_free(&reader->pools);
    sl_decoder_free(&reader->decoder);
    free(reader);
}
