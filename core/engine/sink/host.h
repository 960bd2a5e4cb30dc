/* The host's side of <spanline/sink.h>: the table that plugins call, and the types behind its
 * handles. Thread: as that header says. */
#pragma once

#include "base/token_provider.h"
#include "engine/status/metrics.h"
#include "engine/status/task_events.h"
#include "model/entries.h"
#include "state/dead_letter_store.h"

extern const sl_host sl_host_table;

struct sl_batch {
    const sl_record_batch *whole;
    const sl_encoded_list *records;
};

/* Where plugins' tokens come from. Thread: before any sink is opened. */
void sl_host_use_tokens(sl_token_provider *provider);

/* For the host's own use of a bucket. With a context, waits end when its sink is interrupted. */
sl_gcs_access sl_host_bucket_access(const char *credentials, sl_context *context);

struct sl_context {
    sl_log_scope log;
    const sl_task_events *task_events;
    sl_metrics *metrics;                /* May be NULL. */
    _Atomic int64_t interrupt_after_ms; /* How long into closing the sink counts as interrupted. */
    /* Handles a record that the sink has refused. NULL stops the connector. */
    sl_status (*on_refused)(void *owner, const sl_record *record, const char *reason,
                            sl_error *err);
    void *owner;
    bool has_events; /* Then a table is not one among many, to be left out. */
    bool flush_requested, has_refused_stamp;
    sl_entries restored;
};
