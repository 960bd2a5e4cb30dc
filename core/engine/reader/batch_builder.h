/* How one reader thread fills parcels for one connector: which sinks take a record, and in what
 * form. Sinks of one style share an encoder, and the bytes. Thread: one user at a time. */
#pragma once

#include "engine/queue/batch.h"
#include "engine/tables/table_guard.h"

/* All that it points to outlives the packers. */
typedef struct sl_packer_setup {
    const sl_connector_config *config;
    const sl_source_facts *source;
    sl_schema_set *schemas;
    sl_table_guard *guard;        /* NULL where nothing is remembered. */
    sl_time floors[SL_MAX_SINKS]; /* Each sink had every change before this when the run began. */
} sl_packer_setup;

typedef struct sl_packer {
    const sl_packer_setup *setup;
    uint32_t filtering_lanes; /* A bit for each sink that looks at a record's transaction. */
    sl_time highest_floor;
    struct sl_packer_style {
        sl_encoder *encoder;
        uint32_t lanes;
        sl_needs needs;
    } styles[SL_MAX_SINKS];
    size_t style_count;
    sl_outputs outputs;
} sl_packer;

sl_packer sl_packer_make(const sl_packer_setup *setup);
void sl_packer_free(sl_packer *packer);

/* Owns: the caller frees it. */
sl_encoder *sl_packer_new_encoder(const sl_packer_setup *setup, const sl_sink_config *sink);

/* Those of the sinks that take the record. */
sl_needs sl_packer_needs(const sl_packer *packer, const sl_table *table,
                         const sl_change_record *record);

/* Adds a record's outputs for each sink that takes them, or on failure none. Its mark must be the
 * next that is added. Allocates only to grow. */
SL_MUST_USE sl_status sl_packer_add(sl_packer *packer, sl_parcel *parcel, const sl_table *table,
                                    const sl_change_record *record, sl_error *err);
