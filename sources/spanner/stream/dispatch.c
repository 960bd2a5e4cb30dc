#include "spanner/stream/dispatch.h"

static sl_status on_data(void *context, const sl_change_record *record, sl_error *err) {
    sl_dispatch *dispatch = context;
    bool is_new;
    SL_TRY(sl_partition_state_record(&dispatch->state, record, &is_new, err));
    dispatch->reading.records_read++;
    sl_change_record known = *record;
    known.reading = &dispatch->reading;
    if (is_new)
        dispatch->output->ops->record(dispatch->output, &known);
    return SL_OK;
}

static bool takes_table(void *context, sl_bytes table) {
    sl_partition_output *output = ((sl_dispatch *)context)->output;
    return output->ops->takes_table(output, table);
}

static void on_heartbeat(void *context, sl_time time) {
    sl_dispatch *dispatch = context;
    /* A query says nothing of the changes after its end. */
    time = SL_MIN(time, dispatch->state.query_end);
    if (sl_partition_state_heartbeat(&dispatch->state, time))
        dispatch->output->ops->reached(dispatch->output, time);
}

static sl_status on_children(void *context, sl_time start, sl_children *children, sl_error *err) {
    sl_dispatch *dispatch = context;
    sl_partition_output *output = dispatch->output;
    size_t had = dispatch->state.children.count;
    SL_TRY(sl_partition_state_children(&dispatch->state, start, children, err));
    sl_children early = sl_partition_state_early_children(&dispatch->state, had);
    if (early.count > 0)
        output->ops->named(output, dispatch->state.end, &early);
    return SL_OK;
}

static sl_status on_start(void *context, sl_time start, const sl_string_list *tokens,
                          sl_error *err) {
    sl_dispatch *dispatch = context;
    bool counts;
    SL_TRY(sl_partition_state_start_record(&dispatch->state, start, tokens, &counts, err));
    if (counts)
        dispatch->output->ops->announced(dispatch->output, start, tokens);
    return SL_OK;
}

/* The move-outs go first, or two partitions that trade ranges would wait for each other. */
static sl_status on_event(void *context, sl_time time, const sl_string_list *sources,
                          const sl_string_list *destinations, sl_error *err) {
    sl_dispatch *dispatch = context;
    sl_partition_output *output = dispatch->output;
    if (destinations->count == 0 && sl_partition_state_repeats_opening(&dispatch->state, time))
        return SL_OK;
    bool counts;
    SL_TRY(sl_partition_state_event_record(&dispatch->state, time, &counts, err));
    if (!counts)
        return SL_OK;
    if (destinations->count > 0)
        output->ops->moved_out(output, time, destinations);
    else
        output->ops->reached(output, time);
    if (sources->count > 0 && !output->ops->may_move_in(output, time, sources))
        dispatch->awaited = sl_string_list_copy(sources);
    return SL_OK;
}

static sl_status on_end(void *context, sl_time time, sl_error *err) {
    return sl_partition_state_end_record(&((sl_dispatch *)context)->state, time, err);
}

const sl_stream_handler sl_dispatch_handler = {.data = on_data,
                                               .takes_table = takes_table,
                                               .heartbeat = on_heartbeat,
                                               .children = on_children,
                                               .start = on_start,
                                               .event = on_event,
                                               .end = on_end};

void sl_dispatch_free(sl_dispatch *dispatch) {
    sl_partition_state_free(&dispatch->state);
    sl_string_list_free(&dispatch->awaited);
}
