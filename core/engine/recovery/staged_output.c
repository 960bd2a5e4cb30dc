#include "engine/recovery/staged_output.h"

#include "checkpoint/codec.h"

static bool has_staged_output(const sl_startup *startup, size_t index) {
    const sl_checkpoint *stored = startup->resume_sinks.items[index].stored;
    return stored != NULL && stored->header.has_staged_output && startup->notes[index].size > 0 &&
           startup->config->sinks.items[index].delivery == SL_STAGED;
}

bool sl_staged_output_may_exist(const sl_connector_config *config, sl_store *store) {
    SL_AUTO(sl_startup_free) sl_startup startup = {.config = config, .store = store};
    sl_error err;
    bool is_read = sl_startup_read_store(&startup, &err) == SL_OK;
    for (size_t i = 0; i < config->sinks.count; i++)
        if (is_read ? has_staged_output(&startup, i) : config->sinks.items[i].delivery == SL_STAGED)
            return true;
    return false;
}

sl_status sl_staged_output_finish_sink(sl_startup *startup, size_t index, sl_error *err) {
    if (!has_staged_output(startup, index))
        return SL_OK;
    sl_sink_handle *sink = &startup->sinks[index];
    SL_AUTO(sl_entries_free) sl_entries entries = {0};
    sl_store_update update = {
        .task = startup->config->task, .sink = sink->config->name, .entries = &entries};
    SL_TRY(sl_sink_open(sink, err));
    SL_TRY(sl_sink_flush(sink, &entries, (sl_commit_times){0}, true, &update.note, err));
    /* The plugin's own lasts only until the next call. */
    sl_buffer_add(&sink->closing_note, update.note);
    startup->notes[index] = update.note = sl_buffer_bytes(&sink->closing_note);
    SL_TRY(sl_store_commit(startup->store, startup->config->name, &update, 1, err));
    SL_TRY(sl_sink_publish(sink, err));

    sl_checkpoint *stored = startup->resume_sinks.items[index].stored;
    stored->header.has_staged_output = false;
    sl_checkpoint_encode_header(stored, &entries);
    return sl_store_commit(startup->store, startup->config->name, &update, 1, err);
}

sl_status sl_staged_output_finish(const sl_connector_config *config, sl_store *store,
                                  sl_task_events *task_events, sl_error *err) {
    SL_AUTO(sl_store_release) sl_store *claimed = NULL;
    sl_claim claim = {.connector = config->name,
                      .task = config->task,
                      .assigned_of = config->task_count,
                      .interrupted = &task_events->stopping};
    SL_TRY(sl_store_claim(store, &claim, &claimed, err));
    SL_AUTO(sl_startup_free)
    sl_startup startup = {.config = config, .store = claimed, .task_events = task_events};
    SL_TRY(sl_startup_take_over(&startup, err));
    for (size_t i = 0; i < config->sinks.count; i++)
        SL_TRY(sl_staged_output_finish_sink(&startup, i, err));
    return SL_OK;
}
