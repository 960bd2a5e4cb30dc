#include "stream/rows_proto.h"

#include "base/json_value.h"

enum { DATA_RECORD = 1, HEARTBEAT_RECORD, START_RECORD, END_RECORD, EVENT_RECORD };
enum {
    DATA_TIME = 1,
    DATA_SEQUENCE,
    DATA_TRANSACTION,
    DATA_IS_LAST,
    DATA_TABLE,
    DATA_COLUMNS,
    DATA_MODS,
    DATA_MOD_TYPE,
    DATA_CAPTURE,
    DATA_RECORD_COUNT,
    DATA_PARTITION_COUNT,
    DATA_TAG,
    DATA_IS_SYSTEM,
};
enum { MOD_KEYS = 1, MOD_OLD_VALUES, MOD_NEW_VALUES };
enum { MOD_VALUE_INDEX = 1, MOD_VALUE_VALUE };
enum { MOVE_TOKEN = 1, TIME_SECONDS = 1, TIME_NANOS = 2 };
enum { UNKNOWN_CONSTANT = 99 };

typedef struct constant {
    const char *name;
    uint64_t number;
} constant;

static const constant mod_types[] = {{"INSERT", 10}, {"UPDATE", 20}, {"DELETE", 30}, {0}};
static const constant captures[] = {{"OLD_AND_NEW_VALUES", 10},
                                    {"NEW_VALUES", 20},
                                    {"NEW_ROW", 30},
                                    {"NEW_ROW_AND_OLD_VALUES", 40},
                                    {0}};
static const constant annotations[] = {{"PG_NUMERIC", 2}, {"PG_JSONB", 3}, {"PG_OID", 4}, {0}};
static const constant type_codes[] = {
    {"BOOL", TYPE_BOOL},           {"INT64", TYPE_INT64}, {"FLOAT64", TYPE_FLOAT64},
    {"TIMESTAMP", TYPE_TIMESTAMP}, {"DATE", TYPE_DATE},   {"STRING", TYPE_STRING},
    {"BYTES", TYPE_BYTES},         {"ARRAY", TYPE_ARRAY}, {"NUMERIC", TYPE_NUMERIC},
    {"JSON", TYPE_JSON},           {"PROTO", TYPE_PROTO}, {"ENUM", TYPE_ENUM},
    {"FLOAT32", TYPE_FLOAT32},     {"UUID", TYPE_UUID},   {0}};

typedef enum field_kind { TEXT, NUMBER, TIME, CONSTANT, MESSAGE, MOVE, IMAGE } field_kind;

/* Lists of these end with a zeroed one. A JSON array stands for a repeated field. */
typedef struct field {
    const char *name;
    uint32_t number;
    field_kind kind;
    const struct field *fields;
    const constant *constants;
} field;

static const field type_fields[] = {
    {"code", 1, CONSTANT, .constants = type_codes},
    {"array_element_type", 2, MESSAGE, .fields = type_fields},
    {"type_annotation", 4, CONSTANT, .constants = annotations},
    {"proto_type_fqn", 5, .kind = TEXT},
    {0},
};
static const field column_fields[] = {
    {"name", 1, .kind = TEXT},
    {"type", 2, MESSAGE, .fields = type_fields},
    {"is_primary_key", 3, .kind = NUMBER},
    {"ordinal_position", 4, .kind = NUMBER},
    {0},
};
static const field mod_fields[] = {
    {"keys", MOD_KEYS, .kind = IMAGE},
    {"old_values", MOD_OLD_VALUES, .kind = IMAGE},
    {"new_values", MOD_NEW_VALUES, .kind = IMAGE},
    {0},
};
static const field data_fields[] = {
    {"commit_timestamp", DATA_TIME, .kind = TIME},
    {"record_sequence", DATA_SEQUENCE, .kind = TEXT},
    {"server_transaction_id", DATA_TRANSACTION, .kind = TEXT},
    {"is_last_record_in_transaction_in_partition", DATA_IS_LAST, .kind = NUMBER},
    {"table_name", DATA_TABLE, .kind = TEXT},
    {"column_types", DATA_COLUMNS, MESSAGE, .fields = column_fields},
    {"mods", DATA_MODS, MESSAGE, .fields = mod_fields},
    {"mod_type", DATA_MOD_TYPE, CONSTANT, .constants = mod_types},
    {"value_capture_type", DATA_CAPTURE, CONSTANT, .constants = captures},
    {"number_of_records_in_transaction", DATA_RECORD_COUNT, .kind = NUMBER},
    {"number_of_partitions_in_transaction", DATA_PARTITION_COUNT, .kind = NUMBER},
    {"transaction_tag", DATA_TAG, .kind = TEXT},
    {"is_system_transaction", DATA_IS_SYSTEM, .kind = NUMBER},
    {0},
};
static const field heartbeat_fields[] = {{"timestamp", 1, .kind = TIME}, {0}};
static const field start_fields[] = {
    {"start_timestamp", 1, .kind = TIME},
    {"record_sequence", 2, .kind = TEXT},
    {"partition_tokens", 3, .kind = TEXT},
    {0},
};
static const field end_fields[] = {
    {"end_timestamp", 1, .kind = TIME},
    {"record_sequence", 2, .kind = TEXT},
    {"partition_token", 3, .kind = TEXT},
    {0},
};
static const field event_fields[] = {
    {"commit_timestamp", 1, .kind = TIME}, {"record_sequence", 2, .kind = TEXT},
    {"partition_token", 3, .kind = TEXT},  {"move_in_events", 4, .kind = MOVE},
    {"move_out_events", 5, .kind = MOVE},  {0},
};
static const field record_fields[] = {
    {"data_change_record", DATA_RECORD, MESSAGE, .fields = data_fields},
    {"heartbeat_record", HEARTBEAT_RECORD, MESSAGE, .fields = heartbeat_fields},
    {"partition_start_record", START_RECORD, MESSAGE, .fields = start_fields},
    {"partition_end_record", END_RECORD, MESSAGE, .fields = end_fields},
    {"partition_event_record", EVENT_RECORD, MESSAGE, .fields = event_fields},
    {0},
};

/* As in any proto3 message, a default value is left out. */
static void write_number(sim_buffer *out, uint32_t number, uint64_t value) {
    if (value != 0)
        pb_write_integer(out, number, value);
}

static void write_constant(sim_buffer *out, uint32_t number, const constant *constants,
                           const char *name) {
    while (constants->name != NULL && !slice_equals(slice_of(name), constants->name))
        constants++;
    pb_write_integer(out, number, constants->name != NULL ? constants->number : UNKNOWN_CONSTANT);
}

/* From JSON ------------------------------------------------------------------------------------*/

static void write_damaged(sim_buffer *out, uint32_t number) {
    pb_write_text(out, number, "\xff");
}

static void write_time(sim_buffer *out, uint32_t number, const char *text) {
    sim_timestamp time;
    if (!timestamp_parse(slice_of(text), &time)) {
        write_damaged(out, number);
        return;
    }
    size_t start = pb_begin(out, number);
    write_number(out, TIME_SECONDS, (uint64_t)(time.us / SECOND_US));
    write_number(out, TIME_NANOS, (uint64_t)(time.us % SECOND_US * 1000 + time.extra_ns));
    pb_end(out, start);
}

/* A name that `columns` lacks gets an index past their end. */
static void write_image(sim_buffer *out, uint32_t number, json_t *image, const json_t *columns) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (image, name, value) {
        size_t index = 0;
        while (index < json_array_size(columns) &&
               !slice_equals(slice_of(json_string_value(
                                 json_object_get(json_array_get(columns, index), "name"))),
                             name))
            index++;
        size_t start = pb_begin(out, number);
        write_number(out, MOD_VALUE_INDEX, index);
        value_write_json(out, MOD_VALUE_VALUE, value);
        pb_end(out, start);
    }
}

static void write_fields(sim_buffer *out, const field *fields, json_t *object,
                         const json_t *columns);

static void write_field(sim_buffer *out, const field *self, json_t *json, const json_t *columns) {
    if (self->kind == TEXT && json_is_string(json)) {
        pb_write_bytes(out, self->number,
                       (sim_slice){json_string_value(json), json_string_length(json)});
    } else if (self->kind == NUMBER) {
        write_number(out, self->number,
                     json_is_true(json) ? 1 : (uint64_t)json_integer_value(json));
    } else if (self->kind == TIME) {
        write_time(out, self->number, json_string_value(json));
    } else if (self->kind == CONSTANT) {
        write_constant(out, self->number, self->constants, json_string_value(json));
    } else if (self->kind == IMAGE && json_is_object(json)) {
        write_image(out, self->number, json, columns);
    } else if (self->kind == MOVE && json_is_string(json)) {
        size_t start = pb_begin(out, self->number);
        pb_write_text(out, MOVE_TOKEN, json_string_value(json));
        pb_end(out, start);
    } else if (self->kind == MESSAGE && json_is_object(json)) {
        size_t start = pb_begin(out, self->number);
        write_fields(out, self->fields, json, columns);
        pb_end(out, start);
    } else {
        write_damaged(out, self->number);
    }
}

static void write_fields(sim_buffer *out, const field *fields, json_t *object,
                         const json_t *columns) {
    if (fields == data_fields)
        columns = json_object_get(object, "column_types");
    for (const field *self = fields; self->name != NULL; self++) {
        json_t *json = json_object_get(object, self->name);
        if (json != NULL && !json_is_null(json) && !json_is_array(json))
            write_field(out, self, json, columns);
        for (size_t i = 0; i < json_array_size(json); i++)
            write_field(out, self, json_array_get(json, i), columns);
    }
}

static void write_row(sim_buffer *out, sim_buffer *message) {
    sim_open_value text = value_begin(out, RESULT_VALUES, VALUE_STRING);
    buffer_append_base64(out, buffer_slice(message));
    value_end(out, text);
    message->size = 0;
}

void proto_rows_write_json(sim_buffer *out, const sim_rows *rows, json_t *record) {
    write_fields(rows->message, record_fields, record, NULL);
    write_row(out, rows->message);
}

/* From the history -----------------------------------------------------------------------------*/

static void write_columns(sim_buffer *out, const sim_rows *rows, const sim_change *change) {
    sim_buffer *rendered = rows_rendered_types(rows, change);
    if (rendered->size == 0) {
        json_t *record = json_pack("{s:o}", "column_types", rows_column_types(rows, change));
        write_fields(rendered, data_fields, record, NULL);
        json_decref(record);
    }
    buffer_append(out, buffer_slice(rendered));
}

static void write_cells(sim_buffer *out, uint32_t number, const sim_schema *schema,
                        const sim_change *change, sim_image image) {
    const sim_row row = change_image_row(schema, change, image);
    const sim_layout *layout = layout_of(schema, change->epoch, change->table);
    sim_column_set listed = change_listed_columns(schema, change);
    sim_column_set wanted = change_image_columns(schema, change, image);
    for (size_t i = 0, index = 0; i < layout->column_count; i++) {
        size_t position = layout->order[i];
        if ((wanted >> position & 1) != 0) {
            size_t start = pb_begin(out, number);
            write_number(out, MOD_VALUE_INDEX, index);
            row_write_value(out, MOD_VALUE_VALUE, schema, &row, position);
            pb_end(out, start);
        }
        index += listed >> position & 1;
    }
}

void proto_rows_write_data(sim_buffer *out, const sim_rows *rows, const sim_change *changes) {
    const sim_schema *schema = rows->schema;
    sim_buffer *message = rows->message;
    size_t record = pb_begin(message, DATA_RECORD);
    pb_write_time(message, DATA_TIME, changes->commit_us);
    size_t start = pb_begin(message, DATA_SEQUENCE);
    change_append_record_sequence(message, schema, changes);
    pb_end(message, start);
    start = pb_begin(message, DATA_TRANSACTION);
    change_append_transaction_id(message, schema, changes);
    pb_end(message, start);
    write_number(message, DATA_IS_LAST, changes->is_last_in_partition);
    pb_write_text(message, DATA_TABLE, table_name_in(schema, changes->epoch, changes->table));
    write_columns(message, rows, changes);
    for (const sim_change *change = changes; change < changes + changes->mod_count; change++) {
        start = pb_begin(message, DATA_MODS);
        write_cells(message, MOD_KEYS, schema, change, IMAGE_KEYS);
        write_cells(message, MOD_OLD_VALUES, schema, change, IMAGE_OLD_VALUES);
        write_cells(message, MOD_NEW_VALUES, schema, change, IMAGE_NEW_VALUES);
        pb_end(message, start);
    }
    write_constant(message, DATA_MOD_TYPE, mod_types, change_mod_type(changes));
    write_constant(message, DATA_CAPTURE, captures, change_capture_type(schema, changes));
    write_number(message, DATA_RECORD_COUNT, changes->records_in_transaction);
    write_number(message, DATA_PARTITION_COUNT, changes->partitions_in_transaction);
    if (changes->tag != TAG_NONE)
        pb_write_text(message, DATA_TAG, change_tag(changes));
    write_number(message, DATA_IS_SYSTEM, change_is_system(changes));
    pb_end(message, record);
    write_row(out, message);
}
