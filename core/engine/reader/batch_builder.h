/* How one reader thread fills batches for one connector: which sinks take a record, and in what
 * form. Sinks of one format config share an encoder, and the bytes. Thread: one user at a time. */
#pragma once

#include "engine/queue/batch.h"
#include "engine/reader/snapshot_filter.h"
#include "engine/tables/table_guard.h"

/* All that it points to outlives the batch builders. */
typedef struct sl_batch_builder_setup {
    const sl_connector_config *config;
    const sl_source_facts *source;
    sl_schema_cache *schemas;
    sl_table_guard *guard;                /* NULL where nothing is remembered. */
    sl_time low_watermarks[SL_MAX_SINKS]; /* Each sink's, when the run began. */
    const sl_copies *snapshots;           /* The same, during a snapshot; otherwise NULL. */
} sl_batch_builder_setup;

typedef struct sl_batch_builder {
    const sl_batch_builder_setup *setup;
    size_t record_bytes;
    uint32_t filtering_sinks; /* A bit for each sink that looks at a record's transaction. */
    sl_time highest_low_watermark;
    struct sl_shared_encoder {
        sl_encoder *encoder;
        uint32_t sinks;
        sl_needs needs;
    } format_configs[SL_MAX_SINKS];
    size_t format_config_count;
    sl_outputs outputs;
    sl_snapshot_filter snapshot_filter;
} sl_batch_builder;

/* Once a record has taken `record_bytes` in one format config, the rest of it is a remainder. */
sl_batch_builder sl_batch_builder_make(const sl_batch_builder_setup *setup, size_t record_bytes);
void sl_batch_builder_free(sl_batch_builder *builder);

/* Owns: the caller frees it. */
sl_encoder *sl_batch_builder_new_encoder(const sl_batch_builder_setup *setup,
                                         const sl_sink_config *sink);

/* Those of the sinks that take the record. */
sl_needs sl_batch_builder_needs(sl_batch_builder *builder, const sl_table *table,
                                const sl_change_record *record);

/* Adds a record's outputs for each of `sinks` that takes them, or on failure none. Its progress
 * event must be the next that is added. Allocates only to grow, and for a remainder. */
SL_MUST_USE sl_status sl_batch_builder_add(sl_batch_builder *builder, sl_record_batch *batch,
                                           const sl_table *table, const sl_change_record *record,
                                           uint32_t sinks, sl_error *err);
