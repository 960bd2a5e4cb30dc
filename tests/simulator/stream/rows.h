/* Change stream records as result rows: nested STRUCTs in GoogleSQL, one JSONB in PostgreSQL, or
 * a proto in either if key ranges are mutable.
 * Each rows_write function appends one Value, as field RESULT_VALUES. */
#ifndef SIM_STREAM_ROWS_H
#define SIM_STREAM_ROWS_H

#include "base/timestamp.h"
#include "history/change.h"
#include "spanner/results.h"

/* The ids of the fields that rows_write_data fills. */
typedef enum sim_record_field {
    FIELD_OTHER,
    FIELD_DATA_CHANGE_RECORD,
    FIELD_COMMIT_TIMESTAMP,
    FIELD_RECORD_SEQUENCE,
    FIELD_TRANSACTION_ID,
    FIELD_IS_LAST_RECORD,
    FIELD_TABLE_NAME,
    FIELD_COLUMN_TYPES,
    FIELD_MODS,
    FIELD_KEYS,
    FIELD_NEW_VALUES,
    FIELD_OLD_VALUES,
    FIELD_MOD_TYPE,
    FIELD_CAPTURE_TYPE,
    FIELD_RECORD_COUNT,
    FIELD_PARTITION_COUNT,
    FIELD_TAG,
    FIELD_IS_SYSTEM,
} sim_record_field;

/* A record's column_types, as last rendered for one table and set of update shapes. */
typedef struct sim_rendered_types {
    sim_buffer field;
    uint32_t epoch;
} sim_rendered_types;

typedef struct sim_rows {
    const sim_schema *schema;
    sim_shape record; /* With its fields in this run's order. */
    sim_time_style time_style;
    sim_rendered_types *column_types;
    sim_buffer *message; /* Where a proto is put together. */
} sim_rows;

/* Owns: borrows `schema`. The caller calls rows_free. */
void rows_init(sim_rows *rows, const sim_schema *schema);
void rows_free(sim_rows *rows);

void rows_write_metadata(sim_buffer *out, const sim_rows *rows, const sim_transaction *transaction);

/* The record that starts at `changes`. This is the hot path, and allocates nothing. */
void rows_write_data(sim_buffer *out, const sim_rows *rows, const sim_change *changes);

/* Any record, given as {"heartbeat_record": {...}} or the like. A member of an unexpected type is
 * sent as it is, so this also makes malformed records. */
void rows_write_json(sim_buffer *out, const sim_rows *rows, json_t *record);
void rows_write_heartbeat(sim_buffer *out, const sim_rows *rows, sim_timestamp time);
/* Owns: takes `children`, an array of what rows_child returns. */
void rows_write_children(sim_buffer *out, const sim_rows *rows, sim_timestamp start,
                         uint64_t sequence, json_t *children);
/* Owns: takes `parents`, an array of tokens. */
json_t *rows_child(const sim_rows *rows, const char *token, json_t *parents);

/* The record's column_types. Owns: the caller. */
json_t *rows_column_types(const sim_rows *rows, const sim_change *change);
/* Where they are kept once rendered. The caller fills it if it is empty. */
sim_buffer *rows_rendered_types(const sim_rows *rows, const sim_change *change);

/* One field of a record: a list element in GoogleSQL, JSON text in PostgreSQL. */
void rows_write_field(sim_buffer *out, const sim_rows *rows, const sim_shape *field, json_t *json);

#endif
