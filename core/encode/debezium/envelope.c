/* The format `debezium`: the key of Debezium's Spanner connector, and its envelope or unwrapped
 * row, byte for byte. */
#include "encode/debezium/envelope.h"

#include "encode/debezium/connect_column.h"
#include "encode/debezium/metadata.h"
#include "encode/row.h"

#define DELETED_FIELD "__deleted"

typedef struct column_plan {
    sl_buffer quoted_name;
    sl_connect_column connect;
} column_plan;

/* A member of the envelope that an unwrapped row keeps. */
typedef struct added_field {
    char *name;
    sl_buffer quoted_name;
    sl_metadata_member member;
} added_field;

typedef SL_VECTOR(sl_connect_schema) schema_list;

struct sl_format_plan {
    sl_debezium_config config;
    sl_debezium_names names;
    sl_source_plan source;
    column_plan *columns;         /* One for each of the table plan's. */
    SL_VECTOR(size_t) key_places; /* Among them, in the order of the key's members. */
    sl_buffer quoted_key_field;
    SL_VECTOR(added_field) added;
    sl_connect_schema key_schema, value_schema;
    schema_list key_fields, row_fields, value_fields; /* What those two point to. */
    /* With json_schemas, all that comes before the payload. Otherwise empty. */
    sl_buffer key_prefix, value_prefix, null_prefix;
};

/* Schemas --------------------------------------------------------------------------------------*/

/* It borrows the arguments. */
static sl_connect_schema struct_of(const char *name, const schema_list *fields) {
    return (sl_connect_schema){.type = SL_CONNECT_STRUCT,
                               .name = name,
                               .members = fields->items,
                               .member_count = fields->count};
}

static sl_connect_schema row_schema(const char *field, const sl_format_plan *plan) {
    sl_connect_schema row = struct_of(plan->names.row, &plan->row_fields);
    row.field = field;
    row.is_optional = true;
    return row;
}

static void plan_key_schema(sl_format_plan *plan) {
    schema_list *fields = &plan->key_fields;
    SL_FOR_EACH (place, &plan->key_places)
        *SL_PUSH(fields) = plan->columns[*place].connect.schema;
    if (plan->names.key_field != NULL) {
        *SL_PUSH(fields) = (sl_connect_schema){plan->names.key_field, .type = SL_CONNECT_STRING};
        sl_java_add_string(&plan->quoted_key_field, sl_text(plan->names.key_field));
    }
    plan->key_schema = struct_of(plan->names.key, fields);
}

static void plan_envelope_schema(sl_format_plan *plan) {
    schema_list *fields = &plan->value_fields;
    *SL_PUSH(fields) = row_schema("before", plan);
    *SL_PUSH(fields) = row_schema("after", plan);
    for (size_t i = 0; i < SL_METADATA_COUNT; i++)
        *SL_PUSH(fields) = *sl_metadata_schemas[i];
    plan->value_schema = struct_of(plan->names.envelope, fields);
    plan->value_schema.version = 2;
}

static void plan_unwrapped_schema(sl_format_plan *plan) {
    schema_list *fields = &plan->value_fields;
    SL_FOR_EACH (column, &plan->row_fields)
        *SL_PUSH(fields) = *column;
    if (plan->config.unwrap.deletes == SL_DELETES_REWRITE)
        *SL_PUSH(fields) =
            (sl_connect_schema){DELETED_FIELD, SL_CONNECT_STRING, .is_optional = true};
    SL_FOR_EACH (added, &plan->added) {
        sl_connect_schema *field = SL_PUSH(fields);
        *field = *sl_metadata_schema(added->member);
        field->field = added->name;
        field->is_optional = true;
        field->fallback = NULL;
    }
    plan->value_schema = struct_of(plan->names.row, fields);
}

void sl_envelope_describe_key(sl_buffer *out, const sl_table_plan *table_plan) {
    sl_connect_add_avro(out, &table_plan->format_plan->key_schema);
}

void sl_envelope_describe_value(sl_buffer *out, const sl_table_plan *table_plan) {
    sl_connect_add_avro(out, &table_plan->format_plan->value_schema);
}

/* Plans ----------------------------------------------------------------------------------------*/

static void plan_column(column_plan *plan, const sl_column *column) {
    sl_java_add_string(&plan->quoted_name, column->name);
    sl_connect_column_init(&plan->connect, column);
    plan->connect.schema.field = column->name.data;
}

/* Debezium takes a key's members from a HashMap of all the watched columns. Those that a sink
 * excludes count too, so that leaving one out moves no key. The map's order changes as it grows,
 * which would move a row to another partition, so a table keeps the size that it first had. */
static void plan_key(sl_table_plan *table_plan, sl_columns watched) {
    const sl_encoder_setup *setup = table_plan->setup;
    sl_columns written = table_plan->columns;
    SL_AUTO_FREE sl_bytes *names = sl_alloc(watched.count * sizeof *names);
    SL_AUTO_FREE size_t *order = sl_alloc(watched.count * sizeof *order);
    for (size_t i = 0; i < watched.count; i++)
        names[i] = watched.items[i].name;
    uint32_t buckets = sl_java_map_buckets(names, watched.count);
    if (setup->pin_key_order != NULL)
        buckets = setup->pin_key_order(setup->context, table_plan->table, buckets);
    sl_java_map_order(names, watched.count, buckets, order);
    for (size_t i = 0; i < watched.count; i++)
        if (watched.items[order[i]].is_key)
            *SL_PUSH(&table_plan->format_plan->key_places) =
                (size_t)(sl_columns_find(written, names[order[i]]) - written.items);
}

static void plan_prefix(sl_buffer *prefix, sl_connect_schema schema) {
    sl_buffer_add(prefix, SL_LITERAL("{\"schema\":"));
    sl_connect_add_json(prefix, &schema);
    sl_buffer_add(prefix, SL_LITERAL(",\"payload\":"));
}

static void plan_added_fields(sl_format_plan *plan, sl_strings items) {
    for (size_t i = 0; i < items.count; i++) {
        sl_metadata_field field;
        SL_ASSERT(sl_metadata_field_parse(items.items[i], &field));
        added_field *added = SL_PUSH(&plan->added);
        *added = (added_field){.name = sl_bytes_dup(field.name), .member = field.member};
        sl_java_add_string(&added->quoted_name, field.name);
    }
}

/* The first `column_count` fields are known to differ. */
static sl_status check_distinct(schema_list fields, size_t column_count, const char *setting,
                                const sl_table_plan *table_plan, sl_error *err) {
    for (size_t i = column_count; i < fields.count; i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(fields.items[earlier].field, fields.items[i].field) == 0)
                return sl_fail(err, SL_FATAL,
                               "%s: table %s would have two fields named %s; choose another name, "
                               "or leave the column out with exclude_columns",
                               setting, table_plan->table, fields.items[i].field);
    return SL_OK;
}

sl_status sl_envelope_make_plan(sl_table_plan *table_plan, sl_columns watched, sl_error *err) {
    const sl_format_config *format_config = table_plan->setup->format_config;
    sl_format_plan *plan = table_plan->format_plan = sl_alloc(sizeof *plan);
    if (format_config->own != NULL)
        plan->config = *(const sl_debezium_config *)format_config->own;
    plan->columns = sl_alloc(table_plan->columns.count * sizeof *plan->columns);
    for (size_t i = 0; i < table_plan->columns.count; i++) {
        plan_column(&plan->columns[i], &table_plan->columns.items[i]);
        *SL_PUSH(&plan->row_fields) = plan->columns[i].connect.schema;
    }
    plan_key(table_plan, watched);
    plan->source = sl_source_plan_make(table_plan);
    plan_added_fields(plan, plan->config.unwrap.fields);
    SL_TRY(sl_debezium_names_make(&plan->names, &plan->config.logical,
                                  table_plan->setup->log.connector, table_plan->table, err));
    plan_key_schema(plan);
    SL_TRY(check_distinct(plan->key_fields, plan->key_places.count, "logical_key_field", table_plan,
                          err));
    if (plan->config.unwrap.is_on) {
        plan_unwrapped_schema(plan);
        SL_TRY(
            check_distinct(plan->value_fields, plan->row_fields.count, "unwrap", table_plan, err));
    } else {
        plan_envelope_schema(plan);
    }

    if (format_config->encoding == SL_ENCODING_JSON && plan->config.json_schemas) {
        plan_prefix(&plan->key_prefix, plan->key_schema);
        plan_prefix(&plan->value_prefix, plan->value_schema);
        /* A null is the envelope's `after` as it was, so nothing is added to its schema. */
        if (plan->config.unwrap.deletes == SL_DELETES_NULL)
            plan_prefix(&plan->null_prefix, row_schema(NULL, plan));
    }
    return SL_OK;
}

void sl_envelope_free_plan(sl_table_plan *table_plan) {
    sl_format_plan *plan = table_plan->format_plan;
    for (size_t i = 0; i < table_plan->columns.count; i++)
        sl_buffer_free(&plan->columns[i].quoted_name);
    free(plan->columns);
    free(plan->key_places.items);
    SL_FOR_EACH (added, &plan->added) {
        free(added->name);
        sl_buffer_free(&added->quoted_name);
    }
    free(plan->added.items);
    free(plan->key_fields.items);
    free(plan->row_fields.items);
    free(plan->value_fields.items);
    sl_debezium_names_free(&plan->names);
    sl_source_plan_free(&plan->source);
    sl_buffer_free(&plan->quoted_key_field);
    sl_buffer_free(&plan->null_prefix);
    sl_buffer_free(&plan->key_prefix);
    sl_buffer_free(&plan->value_prefix);
    free(plan);
}

/* Data -----------------------------------------------------------------------------------------*/

static void start_payload(sl_writer *writer, const sl_buffer *prefix) {
    sl_buffer_add(writer->out, sl_buffer_bytes(prefix));
    sl_write_record_start(writer);
}

static void end_payload(sl_writer *writer, const sl_buffer *prefix) {
    sl_write_record_end(writer);
    if (prefix->size > 0)
        sl_write_record_end(writer);
}

SL_INLINE sl_writer *write_name(sl_writer *writer, const sl_buffer *quoted_name) {
    return sl_write_field(writer, (sl_bytes){quoted_name->data + 1, quoted_name->size - 2});
}

static void write_column(sl_datum *datum, const sl_table_plan *table_plan, const sl_json_cell *row,
                         size_t place) {
    const column_plan *column = &table_plan->format_plan->columns[place];
    const sl_json_cell *cell = &row[place];
    sl_value_writer *values = &datum->values;
    write_name(&values->writer, &column->quoted_name);
    bool fits = column->connect.schema.is_optional
                    ? sl_value_write(values, &column->connect.written_as, cell)
                    : cell->kind != SL_JSON_NULL &&
                          sl_value_write_present(values, &column->connect.written_as, cell);
    if (SL_UNLIKELY(!fits))
        datum->mismatch = &table_plan->columns.items[place];
}

void sl_envelope_write_key(sl_datum *datum, const sl_change *change) {
    const sl_format_plan *plan = change->table_plan->format_plan;
    const sl_json_cell *row = change->after != NULL ? change->after : change->before;
    start_payload(&datum->values.writer, &plan->key_prefix);
    SL_FOR_EACH (place, &plan->key_places)
        write_column(datum, change->table_plan, row, *place);
    if (plan->names.key_field != NULL)
        sl_write_string(write_name(&datum->values.writer, &plan->quoted_key_field),
                        sl_text(plan->names.key_value));
    end_payload(&datum->values.writer, &plan->key_prefix);
}

static void write_row(sl_datum *datum, const sl_table_plan *table_plan, const sl_json_cell *row,
                      const sl_json_cell *earlier) {
    sl_write_record_start(&datum->values.writer);
    sl_row_write_cells(datum, table_plan, row, earlier, write_column);
    sl_write_record_end(&datum->values.writer);
}

static void write_envelope(sl_datum *datum, const sl_change *change, bool is_stamp) {
    sl_writer *writer = &datum->values.writer;
    const sl_table_plan *table_plan = change->table_plan;
    size_t start = writer->out->size;
    start_payload(writer, &table_plan->format_plan->value_prefix);
    if (sl_write_optional(SL_FIELD(writer, "before"), change->before != NULL))
        write_row(datum, table_plan, change->before, NULL);
    if (sl_write_optional(SL_FIELD(writer, "after"), change->after != NULL))
        write_row(datum, table_plan, change->after, change->before);
    size_t watermark_at =
        sl_metadata_write(&datum->values, &table_plan->format_plan->source, change, is_stamp);
    datum->watermark_at = (uint32_t)(watermark_at - start);
    end_payload(writer, &table_plan->format_plan->value_prefix);
}

static void write_unwrapped(sl_datum *datum, const sl_change *change) {
    sl_writer *writer = &datum->values.writer;
    const sl_table_plan *table_plan = change->table_plan;
    bool is_delete = change->after == NULL;
    start_payload(writer, &table_plan->format_plan->value_prefix);
    sl_row_write_cells(datum, table_plan, is_delete ? change->before : change->after, NULL,
                       write_column);
    if (table_plan->format_plan->config.unwrap.deletes == SL_DELETES_REWRITE)
        sl_write_optional_string(SL_FIELD(writer, DELETED_FIELD), true,
                                 is_delete ? SL_LITERAL("true") : SL_LITERAL("false"));
    SL_FOR_EACH (added, &table_plan->format_plan->added) {
        write_name(writer, &added->quoted_name);
        sl_metadata_write_member(&datum->values, change, added->member);
    }
    end_payload(writer, &table_plan->format_plan->value_prefix);
}

static void write_null(sl_writer *writer, const sl_buffer *prefix) {
    sl_buffer_add(writer->out, sl_buffer_bytes(prefix));
    sl_write_optional(writer, false);
    if (prefix->size > 0)
        sl_write_record_end(writer);
}

void sl_envelope_write_value(sl_datum *datum, const sl_change *change) {
    const sl_unwrap_config *unwrap = &change->table_plan->format_plan->config.unwrap;
    if (!unwrap->is_on)
        write_envelope(datum, change, false);
    else if (change->after != NULL || unwrap->deletes == SL_DELETES_REWRITE)
        write_unwrapped(datum, change);
    else if (unwrap->deletes == SL_DELETES_NULL)
        write_null(&datum->values.writer, &change->table_plan->format_plan->null_prefix);
}

void sl_envelope_write_stamp(sl_datum *datum, const sl_change *change) {
    write_envelope(datum, change, true);
}
