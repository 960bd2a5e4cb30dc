/* Writes the keys and values of the format `debezium`, which debezium/format.c declares.
 * The functions are those of sl_format_ops. Thread: the table plan's. */
#pragma once

#include "encode/debezium/logical_tables.h"
#include "encode/table_plan.h"

enum { SL_DELETES_REWRITE, SL_DELETES_TOMBSTONE, SL_DELETES_NULL };
enum { SL_MAX_UNWRAP_FIELDS = 256 };

/* The settings of Debezium's ExtractNewRecordState. */
typedef struct sl_unwrap_config {
    bool is_on;
    int32_t deletes;
    sl_strings fields;
} sl_unwrap_config;

typedef struct sl_debezium_config {
    bool json_schemas, low_watermarks;
    int64_t stamp_interval_ms;
    sl_unwrap_config unwrap;
    sl_logical_config logical;
} sl_debezium_config;

sl_status sl_envelope_make_plan(sl_table_plan *table_plan, sl_columns watched, sl_error *err);
void sl_envelope_free_plan(sl_table_plan *table_plan);
void sl_envelope_describe_key(sl_buffer *out, const sl_table_plan *table_plan);
void sl_envelope_describe_value(sl_buffer *out, const sl_table_plan *table_plan);
void sl_envelope_write_key(sl_datum *datum, const sl_change *change);
void sl_envelope_write_value(sl_datum *datum, const sl_change *change);
void sl_envelope_write_stamp(sl_datum *datum, const sl_change *change);
