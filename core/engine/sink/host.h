/* The host's side of <spanline/sink.h>: the table that plugins call, and the types behind its
 * handles. Thread: as that header says. */
#pragma once

#include "base/token_provider.h"
#include "encode/cells.h"
#include "encode/schema_cache.h"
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

    /* For typed rows. */
    const sl_strings *tables; /* The setup's. */
    sl_schema_cache *schemas; /* Owns what `table_schemas` has. May be NULL. */
    sl_map table_schemas;     /* By name. */
    sl_cells cells;
    sl_buffer cell_text;
};

/* Frees what its members own. */
void sl_context_destroy(sl_context *context);
/* For the host's table_schema. `table` must outlive the context. */
void sl_context_add_table_schema(sl_context *context, const sl_table_schema *table);
