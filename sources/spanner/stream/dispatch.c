#include "spanner/stream/dispatch.h"

static sl_status on_data(void *context, const sl_change_record *record, sl_error *err) {
    sl_relay *relay = context;
    bool is_new;
    SL_TRY(sl_progress_record(&relay->progress, record, &is_new, err));
    relay->reading.records_read++;
    sl_change_record known = *record;
    known.reading = &relay->reading;
    if (is_new)
        relay->feed->ops->record(relay->feed, &known);
    return SL_OK;
}

static void on_heartbeat(void *context, sl_time time) {
    sl_relay *relay = context;
    /* A query says nothing of the changes after its end. */
    time = SL_MIN(time, relay->progress.query_end);
    if (sl_progress_heartbeat(&relay->progress, time))
        relay->feed->ops->reached(relay->feed, time);
}

static sl_status on_children(void *context, sl_time start, sl_children *children, sl_error *err) {
    return sl_progress_children(&((sl_relay *)context)->progress, start, children, err);
}

static sl_status on_start(void *context, sl_time start, const sl_string_list *tokens,
                          sl_error *err) {
    sl_relay *relay = context;
    bool counts;
    SL_TRY(sl_progress_start_record(&relay->progress, start, tokens, &counts, err));
    if (counts)
        relay->feed->ops->announced(relay->feed, start, tokens);
    return SL_OK;
}

/* The move-outs go first, or two partitions that trade ranges would wait for each other. */
static sl_status on_event(void *context, sl_time time, const sl_string_list *sources,
                          const sl_string_list *destinations, sl_error *err) {
    sl_relay *relay = context;
    sl_feed *feed = relay->feed;
    bool counts;
    SL_TRY(sl_progress_event_record(&relay->progress, time, &counts, err));
    if (!counts)
        return SL_OK;
    if (destinations->count > 0)
        feed->ops->moved_out(feed, time, destinations);
    else
        feed->ops->reached(feed, time);
    if (sources->count > 0 && !feed->ops->may_move_in(feed, time, sources))
        relay->awaited = sl_string_list_copy(sources);
    return SL_OK;
}

static sl_status on_end(void *context, sl_time time, sl_error *err) {
    return sl_progress_end_record(&((sl_relay *)context)->progress, time, err);
}

const sl_stream_handler sl_relay_handler = {.data = on_data,
                                            .heartbeat = on_heartbeat,
                                            .children = on_children,
                                            .start = on_start,
                                            .event = on_event,
                                            .end = on_end};

void sl_relay_free(sl_relay *relay) {
    sl_progress_free(&relay->progress);
    sl_string_list_free(&relay->awaited);
}
