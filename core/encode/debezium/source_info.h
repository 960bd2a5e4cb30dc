/* The `source` member of Debezium's envelope: where a change comes from. Thread: any. */
#pragma once

#include "encode/debezium/connect_schema.h"
#include "encode/table_plan.h"

extern const sl_connect_schema sl_debezium_source_schema;

/* The two runs of members that are the same for all of a table's changes, already encoded. */
typedef struct sl_source_plan {
    sl_buffer producer, location;
} sl_source_plan;

/* Owns: the caller frees it. */
sl_source_plan sl_source_plan_make(sl_table_plan *table_plan);
void sl_source_plan_free(sl_source_plan *plan);

/* Gives the place in the writer's buffer of `low_watermark`, which it leaves null. */
size_t sl_debezium_write_source(sl_value_writer *values, const sl_source_plan *plan,
                                const sl_change *change);
/* As sl_format_ops.set_low_watermark. */
void sl_debezium_set_low_watermark(sl_writer *writer, sl_bytes rest, sl_time low_watermark);
/* One member alone, by its place in the schema, as ["null", T] whether it is optional or not. */
void sl_debezium_write_source_member(sl_value_writer *values, const sl_change *change,
                                     size_t index);
