/* One sink, behind calls that distrust its plugin's answers and say in every error which sink it
 * was. Thread: one user at a time. */
#pragma once

#include "engine/sink/host.h"
#include "state/dead_letter_store.h"
#include "state/store.h"

/* The plugin keeps pointers into it, so it must not be moved. */
typedef struct sl_sink_handle {
    const sl_sink_config *config;
    const char *state_dir; /* The worker's, or NULL. */
    sl_context context;
    sl_setup setup;
    sl_buffer closing_note; /* For engine/recovery/staged_output.h. */
    sl_sink *sink;          /* NULL unless it is open. */
    bool is_open;
    sl_dead_letter_store letter_store; /* Zeroed unless it keeps dead letters. */
    uint64_t dead_letters;             /* Kept since it was opened. */
    sl_time oldest_letter;             /* The least commit time among those, or SL_TIME_MAX. */
    int64_t next_warning_ms;
} sl_sink_handle;

/* Where a sink's dead letters are, whatever its on_error says now. `context` may be NULL. */
sl_dead_letter_store sl_sink_letter_store(const sl_connector_config *connector,
                                          const sl_sink_config *config, sl_context *context);

/* Durable on SL_OK. */
SL_MUST_USE sl_status sl_sink_put_letter(sl_dead_letter_store *store, const sl_sink_config *config,
                                         const sl_record *record, const char *reason,
                                         sl_error *err);

/* All that the arguments point to must outlive the handle. */
void sl_sink_init(sl_sink_handle *handle, const sl_connector_config *connector,
                  const sl_sink_config *config, const sl_task_events *task_events, uint64_t epoch,
                  sl_bytes note);
/* Closes the sink if it is open. */
void sl_sink_destroy(sl_sink_handle *handle);

/* After either, a transactional sink's entries are in context.restored. */
SL_MUST_USE sl_status sl_sink_open(sl_sink_handle *handle, sl_error *err);
SL_MUST_USE sl_status sl_sink_check(sl_sink_handle *handle, sl_error *err);

SL_MUST_USE sl_status sl_sink_write(sl_sink_handle *handle, const sl_batch *batch, sl_error *err);
/* How far a commit goes, as in sl_commit. Each is 0 if it is not known. */
typedef struct sl_commit_times {
    sl_time complete, watermark;
} sl_commit_times;

/* *note is empty unless the sink is staged, and is borrowed until the next call. */
SL_MUST_USE sl_status sl_sink_flush(sl_sink_handle *handle, const sl_entries *changes,
                                    sl_commit_times times, bool last, sl_bytes *note,
                                    sl_error *err);
/* Does nothing unless the sink is staged. */
SL_MUST_USE sl_status sl_sink_publish(sl_sink_handle *handle, sl_error *err);
