#include "engine/sink/sink_handle.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "state/dead_letters.h"

enum { WARNING_INTERVAL_MS = 10000 };

static void report_trouble(void *context, const char *cause) {
    if (context != NULL)
        sl_host_table.report_trouble(context, cause);
}

sl_dead_letter_store sl_sink_letter_store(const sl_connector_config *connector,
                                          const sl_sink_config *config, sl_context *context) {
    const char *state_dir = connector->worker->state_dir;
    SL_AUTO_FREE char *in_state = sl_format("%s/dead-letters", state_dir != NULL ? state_dir : ".");
    sl_gcs_access access = sl_host_bucket_access(config->dead_letter_credentials, context);
    access.endpoint = config->dead_letter_endpoint;
    access.ca_file = config->dead_letter_ca_file;
    access.report_trouble = report_trouble;
    return sl_dead_letter_store_make(config->dead_letter_path != NULL ? config->dead_letter_path
                                                                      : in_state,
                                     connector->name, config->name, access);
}

sl_status sl_sink_put_letter(sl_dead_letter_store *store, const sl_sink_config *config,
                             const sl_record *record, const char *reason, sl_error *err) {
    SL_AUTO_FREE char *table = sl_bytes_dup(record->table);
    return sl_dead_letter_put(store, record, config->format_config.encoding,
                              sl_format_config_hiding_digest(&config->format_config, table), reason,
                              err);
}

static sl_status keep_dead_letter(void *owner, const sl_record *record, const char *reason,
                                  sl_error *err) {
    sl_sink_handle *handle = owner;
    if (sl_sink_put_letter(&handle->letter_store, handle->config, record, reason, err) != SL_OK)
        return sl_wrap(err, "keep a dead letter");
    handle->dead_letters++;
    handle->oldest_letter = SL_MIN(handle->oldest_letter, record->commit_micros * SL_MICROSECOND);
    sl_metrics_count_dead_letter(handle->context.metrics, handle->config->name, record->table,
                                 record->value.size);
    int64_t now_ms = sl_clock_ms();
    bool warn = now_ms >= handle->next_warning_ms;
    if (warn)
        handle->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
    sl_log(&handle->context.log, warn ? SL_LOG_WARN : SL_LOG_DEBUG,
           "the change to table %.*s committed at %s is now a dead letter, number %" PRIu64
           " of this run: %s%s",
           SL_SPAN(record->table), sl_time_format(record->commit_micros * SL_MICROSECOND).text,
           handle->dead_letters, reason,
           handle->setup.replay == NULL ? ". `spanline dead-letters list FILE` shows them all"
                                        : "");
    return SL_OK;
}

void sl_sink_init(sl_sink_handle *handle, const sl_connector_config *connector,
                  const sl_sink_config *config, const sl_task_events *task_events, uint64_t epoch,
                  sl_bytes note) {
    *handle = (sl_sink_handle){
        .config = config,
        .state_dir = connector->worker->state_dir,
        .context = {.log = sl_connector_log_scope(connector), .task_events = task_events},
        .setup = sl_sink_setup(connector, config),
        .oldest_letter = SL_TIME_MAX};
    handle->context.log.sink = config->name;
    handle->context.has_events = sl_format_config_has_events(&config->format_config);
    if (config->on_error == SL_ON_ERROR_DEAD_LETTER) {
        handle->letter_store = sl_sink_letter_store(connector, config, &handle->context);
        handle->context.on_refused = keep_dead_letter;
        handle->context.owner = handle;
    }
    handle->context.tables = &handle->setup.tables;
    handle->setup.context = &handle->context;
    handle->setup.epoch = epoch;
    if (note.size > 0)
        handle->setup.note = note;
}

static const sl_sink_plugin *plugin_of(const sl_sink_handle *handle) {
    return &handle->config->plugin->table;
}

void sl_sink_destroy(sl_sink_handle *handle) {
    if (handle->is_open)
        plugin_of(handle)->close(handle->sink);
    report_trouble(&handle->context, NULL);
    if (handle->dead_letters > 0)
        sl_log(&handle->context.log, SL_LOG_WARN,
               "%" PRIu64 " changes of this run were not delivered, and are dead letters in %s",
               handle->dead_letters, handle->letter_store.place);
    sl_context_destroy(&handle->context);
    sl_buffer_free(&handle->closing_note);
    sl_dead_letter_store_free(&handle->letter_store);
}

static sl_error *cleared(sl_error *err) {
    err->message[0] = '\0';
    return err;
}

/* The returned status decides, whatever the plugin left in err. */
static sl_status answer(const sl_sink_handle *handle, const char *call, sl_status status,
                        sl_error *err) {
    if (status == SL_OK)
        return SL_OK;
    err->message[sizeof err->message - 1] = '\0';
    if (err->message[0] == '\0')
        sl_fail(err, status, "the plugin's %s failed and gave no reason", call);
    err->status = sl_failure(status);
    return sl_wrap(err, "sink \"%s\"", handle->config->name);
}

sl_status sl_sink_open(sl_sink_handle *handle, sl_error *err) {
    sl_status status = plugin_of(handle)->open(&handle->setup, &handle->sink, cleared(err));
    handle->is_open = status == SL_OK;
    return answer(handle, "open", status, err);
}

/* state_dir is checked for its own sake, and may be yet to be made. */
static sl_status check_spill_directory(const sl_sink_handle *handle, sl_error *err) {
    const char *directory = sl_temporary_directory(handle->state_dir);
    if (handle->config->order != SL_ORDER_COMMIT || directory == handle->state_dir ||
        access(directory, W_OK | X_OK) == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "sink \"%s\": a large transaction would wait in %s, which cannot be written to; "
                   "set TMPDIR to a directory that can",
                   handle->config->name, directory);
}

sl_status sl_sink_check(sl_sink_handle *handle, sl_error *err) {
    SL_TRY(check_spill_directory(handle, err));
    if (handle->letter_store.place != NULL &&
        sl_dead_letter_store_check(&handle->letter_store, err) != SL_OK)
        return sl_wrap(err, "sink \"%s\": dead_letter_path", handle->config->name);
    if (plugin_of(handle)->check == NULL)
        return SL_OK;
    return answer(handle, "check", plugin_of(handle)->check(&handle->setup, cleared(err)), err);
}

sl_status sl_sink_write(sl_sink_handle *handle, const sl_batch *batch, sl_error *err) {
    return answer(handle, "write", plugin_of(handle)->write(handle->sink, batch, cleared(err)),
                  err);
}

sl_status sl_sink_flush(sl_sink_handle *handle, const sl_entries *changes, sl_commit_times times,
                        bool last, sl_bytes *note, sl_error *err) {
    sl_delivery delivery = handle->config->delivery;
    sl_commit commit = {.size = sizeof commit,
                        .last = last,
                        .complete_micros = times.complete / SL_MICROSECOND,
                        .watermark_micros = times.watermark / SL_MICROSECOND};
    if (delivery == SL_TRANSACTIONAL) {
        commit.entries = changes->all.items;
        commit.entry_count = changes->all.count;
    }
    handle->context.flush_requested = false;
    sl_status status = plugin_of(handle)->flush(handle->sink, &commit, cleared(err));
    *note = delivery == SL_STAGED ? commit.note : (sl_bytes){0};
    if (status == SL_OK && delivery == SL_STAGED &&
        (note->size == 0 || note->size > SL_NOTE_MAX_BYTES))
        status = sl_fail(err, SL_FATAL, "the plugin's note has %zu bytes, not 1 to %u", note->size,
                         SL_NOTE_MAX_BYTES);
    return answer(handle, "flush", status, err);
}

sl_status sl_sink_publish(sl_sink_handle *handle, sl_error *err) {
    if (handle->config->delivery != SL_STAGED)
        return SL_OK;
    return answer(handle, "publish", plugin_of(handle)->publish(handle->sink, cleared(err)), err);
}
