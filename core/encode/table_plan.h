/* What the encoder works out once for each table and list of columns: the column filter, the
 * fields' names and the schemas. Thread: one user at a time. */
#pragma once

#include "encode/column_filter.h"
#include "encode/format.h"
#include "encode/schema_cache.h"

typedef struct sl_format_plan sl_format_plan;

/* What all the table plans of one format config share. All that it points to outlives them. */
typedef struct sl_encoder_setup {
    const sl_format_config *format_config;
    const sl_format_ops *untyped_format; /* It writes any value as it came. */
    const sl_source_facts *source;
    sl_origin_hash origin;
    sl_schema_cache *schemas;
    sl_log_scope log; /* Names the connector too. */

    /* A format may order a key's members by a number, which must then never change, or rows would
     * move to other Kafka partitions. Gives the table's stored number, after storing `proposed` if
     * there is none yet. May be NULL.
     * Thread: any. */
    uint32_t (*pin_key_order)(void *context, const char *table, uint32_t proposed);
    void *context;
} sl_encoder_setup;

typedef struct sl_table_plan {
    const sl_encoder_setup *setup;
    const sl_format_ops *format;
    sl_buffer cache_key; /* What the encoder finds it by. */
    char *table;
    sl_column_filter *filter; /* May be NULL. If it withholds the table, the rest is not set. */
    sl_columns listed;        /* The record's own, filtered. */
    const sl_schema *schema, *key_schema;

    /* The rest is for typed formats. */

    sl_columns columns;    /* All of the table's, filtered, in its order. */
    sl_bytes *field_names; /* For each, a name that Avro allows. Each ends with NUL. */
    sl_column_index index;
    size_t *cell_starts; /* Scratch space for sl_row_write_cells. */
    char *space;         /* The Avro namespace of the table's records. */
    sl_text_types as_text;
    const sl_column *ts_column;  /* May be NULL. */
    sl_format_plan *format_plan; /* What else the format works out once. May be NULL. */
    /* Why the format refuses every change with these columns, and what to do. May be NULL. */
    char *misfit;
} sl_table_plan;

/* Uses the record's table, its two lists of columns, and whether it lists them all. Fails if the
 * format config cannot apply to them. Owns: the caller frees *plan, on failure too. */
SL_MUST_USE sl_status sl_table_plan_make(const sl_encoder_setup *setup,
                                         const sl_change_record *record, sl_table_plan **plan,
                                         sl_error *err);
void sl_table_plan_free(sl_table_plan *plan);
