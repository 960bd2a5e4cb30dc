/* The type of a change stream row. */
#include "stream/rows.h"

#include <stdlib.h>

#define ARRAY_OF(list)                                                                             \
    .type = TYPE_STRUCT, .is_array = true, .fields = (list), .field_count = COUNT_OF(list)

static const sim_shape column_type_fields[] = {
    {"name", .type = TYPE_STRING},
    {"type", .type = TYPE_JSON},
    {"is_primary_key", .type = TYPE_BOOL},
    {"ordinal_position", .type = TYPE_INT64},
};

static const sim_shape mod_fields[] = {
    {"keys", TYPE_JSON, .id = FIELD_KEYS},
    {"new_values", TYPE_JSON, .id = FIELD_NEW_VALUES},
    {"old_values", TYPE_JSON, .id = FIELD_OLD_VALUES},
};

static const sim_shape data_fields[] = {
    {"commit_timestamp", TYPE_TIMESTAMP, .id = FIELD_COMMIT_TIMESTAMP},
    {"record_sequence", TYPE_STRING, .id = FIELD_RECORD_SEQUENCE},
    {"server_transaction_id", TYPE_STRING, .id = FIELD_TRANSACTION_ID},
    {"is_last_record_in_transaction_in_partition", TYPE_BOOL, .id = FIELD_IS_LAST_RECORD},
    {"table_name", TYPE_STRING, .id = FIELD_TABLE_NAME},
    {"column_types", ARRAY_OF(column_type_fields), .id = FIELD_COLUMN_TYPES},
    {"mods", ARRAY_OF(mod_fields), .id = FIELD_MODS},
    {"mod_type", TYPE_STRING, .id = FIELD_MOD_TYPE},
    {"value_capture_type", TYPE_STRING, .id = FIELD_CAPTURE_TYPE},
    {"number_of_records_in_transaction", TYPE_INT64, .id = FIELD_RECORD_COUNT},
    {"number_of_partitions_in_transaction", TYPE_INT64, .id = FIELD_PARTITION_COUNT},
    {"transaction_tag", TYPE_STRING, .id = FIELD_TAG},
    {"is_system_transaction", TYPE_BOOL, .id = FIELD_IS_SYSTEM},
};
/* Spanner's records of 2022 lack the last two. */
enum { LEGACY_DATA_FIELD_COUNT = COUNT_OF(data_fields) - 2 };

static const sim_shape heartbeat_fields[] = {{"timestamp", .type = TYPE_TIMESTAMP}};

static const sim_shape child_fields[] = {
    {"token", .type = TYPE_STRING},
    {"parent_partition_tokens", TYPE_STRING, .is_array = true},
};

static const sim_shape children_fields[] = {
    {"start_timestamp", .type = TYPE_TIMESTAMP},
    {"record_sequence", .type = TYPE_STRING},
    {"child_partitions", ARRAY_OF(child_fields)},
};

static const sim_shape record_fields[] = {
    {"data_change_record", ARRAY_OF(data_fields), .id = FIELD_DATA_CHANGE_RECORD},
    {"heartbeat_record", ARRAY_OF(heartbeat_fields)},
    {"child_partitions_record", ARRAY_OF(children_fields)},
};

static int compare_fields(const void *left, const void *right, void *schema) {
    return schema_compare_members(schema, ((const sim_shape *)left)->name,
                                  ((const sim_shape *)right)->name);
}

/* Sattolo's shuffle, which leaves no field where it was. */
static void shuffle(sim_shape *fields, size_t count, sim_random *random) {
    for (size_t last = count - 1; last > 0; last--) {
        size_t other = random_below(random, (uint32_t)last);
        sim_shape moved = fields[last];
        fields[last] = fields[other];
        fields[other] = moved;
    }
}

/* Replaces the shape's static fields, at every level, with copies in this run's order. */
static void arrange(sim_shape *shape, const sim_schema *schema, sim_random *random) {
    if (shape->field_count == 0)
        return;
    int order = schema->options->field_order;
    if (order == FIELDS_LEGACY && shape->id == FIELD_DATA_CHANGE_RECORD)
        shape->field_count = LEGACY_DATA_FIELD_COUNT;
    sim_shape *fields = allocate(shape->field_count, sizeof *fields);
    for (size_t i = 0; i < shape->field_count; i++) {
        fields[i] = shape->fields[i];
        arrange(&fields[i], schema, random);
    }
    if (order == FIELDS_SHUFFLED)
        shuffle(fields, shape->field_count, random);
    else if (is_postgresql(schema->options))
        qsort_r(fields, shape->field_count, sizeof *fields, compare_fields, (void *)schema);
    shape->fields = fields;
}

static void free_fields(const sim_shape *shape) {
    for (size_t i = 0; i < shape->field_count; i++)
        free_fields(&shape->fields[i]);
    free((void *)shape->fields);
}

static size_t column_types_count(const sim_schema *schema) {
    return schema->table_count << MAX_UPDATE_SHAPES;
}

void rows_init(sim_rows *rows, const sim_schema *schema) {
    static const int offsets_minutes[] = {-480, 0, 330};
    sim_random random = {~(uint64_t)schema->options->seed};
    *rows = (sim_rows){
        .schema = schema,
        .record = {"ChangeRecord", ARRAY_OF(record_fields)},
        .column_types = allocate(column_types_count(schema), sizeof *rows->column_types),
        .message = allocate(1, sizeof *rows->message),
    };
    arrange(&rows->record, schema, &random);
    if (is_postgresql(schema->options)) {
        rows->time_style.numeric_offset = true;
        rows->time_style.offset_minutes = RANDOM_PICK(&random, offsets_minutes);
        rows->time_style.padded = random_one_in(&random, 2);
    }
}

void rows_free(sim_rows *rows) {
    for (size_t i = 0; i < column_types_count(rows->schema); i++)
        buffer_free(&rows->column_types[i].field);
    free(rows->column_types);
    buffer_free(rows->message);
    free(rows->message);
    free_fields(&rows->record);
}

json_t *rows_column_types(const sim_rows *rows, const sim_change *change) {
    const sim_schema *schema = rows->schema;
    const sim_table *table = &schema->tables[change->table];
    const sim_layout *layout = layout_of(schema, change->epoch, change->table);
    sim_column_set listed = change_listed_columns(schema, change);
    json_t *columns = json_array();
    for (size_t i = 0; i < layout->column_count; i++) {
        size_t position = layout->order[i];
        if ((listed >> position & 1) == 0)
            continue;
        const sim_column *column = &table->columns[position];
        const sim_buffer *text = &layout_type(schema, table, layout, position)->json;
        json_t *type = is_mutable(schema->options) ? json_loadb(text->data, text->size, 0, NULL)
                                                   : json_stringn(text->data, text->size);
        json_array_append_new(columns,
                              json_pack("{s:s, s:o, s:b, s:i}", "name", column->name, "type", type,
                                        "is_primary_key", column->definition->key_position > 0,
                                        "ordinal_position", (int)i + 1));
    }
    return columns;
}

sim_buffer *rows_rendered_types(const sim_rows *rows, const sim_change *change) {
    size_t index = (size_t)change->table << MAX_UPDATE_SHAPES | change->record_shapes;
    sim_rendered_types *rendered = &rows->column_types[index];
    if (rendered->epoch != change->epoch)
        rendered->field.size = 0;
    rendered->epoch = change->epoch;
    return &rendered->field;
}

void rows_write_metadata(sim_buffer *out, const sim_rows *rows,
                         const sim_transaction *transaction) {
    static const sim_shape proto = {"ChangeRecord", TYPE_PROTO,
                                    .proto_name = "google.spanner.v1.ChangeStreamRecord"};
    const sim_options *options = rows->schema->options;
    if (!is_postgresql(options)) {
        results_write_metadata(out, is_mutable(options) ? &proto : &rows->record, 1, transaction);
        return;
    }
    sim_buffer function = {0};
    buffer_printf(&function, "%s%s%c", function_prefix(options), rows->schema->stream_name, '\0');
    const sim_shape column = {.name = function.data,
                              .type = is_mutable(options) ? TYPE_BYTES : TYPE_JSON,
                              .is_annotated = !is_mutable(options)};
    results_write_metadata(out, &column, 1, transaction);
    buffer_free(&function);
}
