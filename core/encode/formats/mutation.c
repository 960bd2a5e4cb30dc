/* The formats `mutation` and `chronon`: typed rows before and after a change. */
#include "encode/names.h"
#include "encode/row.h"

/* Nanoseconds ----------------------------------------------------------------------------------*/

/* Avro's timestamp-micros has no room for the last three digits of a TIMESTAMP. They go in a map
 * from each value's path, such as At, Times[2] or Visit.At, to a number from 1 to 999. While the
 * map is written, values->scratch holds the path of the value at hand. */
#define NANOS_FIELD(name)                                                                          \
    ",{\"name\":\"" name "\",\"type\":{\"type\":\"map\",\"values\":\"long\"},\"default\":{}}"
#define NANOS_FIELDS NANOS_FIELD("nanos_before") NANOS_FIELD("nanos_after")

static void write_nanos_of_value(sl_value_writer *values, const sl_column_type *type,
                                 const sl_json_value *value);

static void write_nanos_of_timestamp(sl_value_writer *values, const sl_json_value *value) {
    SL_AUTO(sl_buffer_free) sl_buffer unescaped = {0};
    sl_bytes text;
    sl_timestamp timestamp;
    if (!sl_json_content(value, &unescaped, &text) || !sl_timestamp_parse_value(text, &timestamp) ||
        timestamp.nanos % SL_MICROSECOND == 0)
        return;
    sl_write_map_key(&values->writer, sl_buffer_bytes(&values->scratch));
    sl_write_long(&values->writer, timestamp.nanos % SL_MICROSECOND);
}

/* Spanner spells both an ARRAY and a STRUCT as a JSON array. */
static void write_nanos_of_parts(sl_value_writer *values, const sl_column_type *type,
                                 sl_bytes array) {
    sl_buffer *path = &values->scratch;
    size_t path_size = path->size;
    sl_json json = sl_json_scan(array);
    sl_json_enter(&json, '[');
    sl_json_value part;
    for (size_t i = 0; sl_json_element(&json) && sl_json_next(&json, &part); i++) {
        path->size = path_size;
        if (type->is_array) {
            sl_buffer_add_char(path, '[');
            sl_buffer_add_uint(path, i, 1);
            sl_buffer_add_char(path, ']');
            write_nanos_of_value(values, &(sl_column_type){type->code, false, type->fields}, &part);
        } else if (i < type->fields.count) {
            sl_buffer_add_char(path, '.');
            sl_avro_add_field_name(path, type->fields, type->fields.items[i].name);
            write_nanos_of_value(values, &type->fields.items[i].type, &part);
        }
    }
}

static void write_nanos_of_value(sl_value_writer *values, const sl_column_type *type,
                                 const sl_json_value *value) {
    if (type->code != SL_TYPE_TIMESTAMP && type->code != SL_TYPE_STRUCT)
        return;
    if (value->kind == SL_JSON_ARRAY)
        write_nanos_of_parts(values, type, value->text);
    else if (value->kind == SL_JSON_STRING)
        write_nanos_of_timestamp(values, value);
}

/* Writes one row's map. This reads the TIMESTAMPs a second time, so it does that only if writing
 * the rows has set met_nanos. */
static void write_nanos(sl_datum *datum, sl_bytes field, const sl_table_plan *plan,
                        const sl_json_cell *row) {
    sl_value_writer *values = &datum->values;
    sl_write_map_start(sl_write_field(&values->writer, field));
    for (size_t i = 0; values->met_nanos && row != NULL && i < plan->columns.count; i++) {
        values->scratch.size = 0;
        sl_buffer_add(&values->scratch, plan->field_names[i]);
        write_nanos_of_value(values, &plan->columns.items[i].type, &row[i]);
    }
    sl_write_map_end(&values->writer);
}

/* What they share ------------------------------------------------------------------------------*/

#define TAKE_CAPTURED_ROWS                                                                         \
    "rows = \"captured\", to take what there is, with the names of the missing columns"

#define RECORD_START "{\"type\":\"record\",\"name\":\"%s\",\"namespace\":\"%s\",\"fields\":["

static void describe_common_fields(sl_buffer *out, const sl_table_plan *plan, const char *name) {
    sl_buffer_printf(out,
                     RECORD_START
                     "{\"name\":\"table\",\"type\":\"string\"},"
                     "{\"name\":\"op\",\"type\":\"string\"},"
                     "{\"name\":\"ts\",\"type\":\"long\"},"
                     "{\"name\":\"mutation_ts\",\"type\":\"long\"},"
                     "{\"name\":\"commit_timestamp\",\"type\":{\"type\":\"long\",\"logicalType\":"
                     "\"timestamp-micros\"}},"
                     "{\"name\":\"id\",\"type\":\"string\"},"
                     "{\"name\":\"key\",\"type\":\"string\"},"
                     "{\"name\":\"snapshot\",\"type\":\"boolean\"},",
                     name, plan->space);
}

/* `extra_fields` follow the columns, and may be empty. */
static void describe_rows(sl_buffer *out, const sl_table_plan *plan, const char *name,
                          const char *extra_fields) {
    sl_buffer_printf(
        out,
        "{\"name\":\"before\",\"type\":[\"null\",{\"type\":\"record\",\"name\":\"%s\",\"fields\":[",
        name);
    sl_row_describe(out, plan, *extra_fields != '\0');
    sl_buffer_printf(out,
                     "%s]}],\"default\":null},"
                     "{\"name\":\"after\",\"type\":[\"null\",\"%s.%s\"],\"default\":null}",
                     extra_fields, plan->space, name);
}

static void write_common_fields(sl_writer *writer, const sl_change *change) {
    const sl_change_record *record = change->record;
    sl_write_record_start(writer);
    sl_write_string(SL_FIELD(writer, "table"), record->table);
    sl_write_string(SL_FIELD(writer, "op"), sl_text(sl_operation_names[record->operation]));
    sl_write_long(SL_FIELD(writer, "ts"),
                  sl_row_event_ms(change, change->after != NULL ? change->after : change->before));
    sl_write_long(SL_FIELD(writer, "mutation_ts"), record->commit_time / SL_MILLISECOND);
    sl_write_micros(SL_FIELD(writer, "commit_timestamp"),
                    sl_time_to_timestamp(record->commit_time));
    sl_write_string(SL_FIELD(writer, "id"), change->id);
    sl_write_string(SL_FIELD(writer, "key"), change->mod->key);
    sl_write_boolean(SL_FIELD(writer, "snapshot"), record->is_snapshot);
}

static void write_nanos_of_both(sl_datum *datum, const sl_change *change) {
    write_nanos(datum, SL_LITERAL("nanos_before"), change->table_plan, change->before);
    write_nanos(datum, SL_LITERAL("nanos_after"), change->table_plan, change->after);
}

/* mutation -------------------------------------------------------------------------------------*/

#define NAMES_FIELD(name)                                                                          \
    ",{\"name\":\"" name "\",\"type\":{\"type\":\"array\",\"items\":\"string\"},\"default\":[]}"

#define OPTIONAL_FIELD(name, type)                                                                 \
    ",{\"name\":\"" name "\",\"type\":[\"null\",\"" type "\"],\"default\":null}"

static void describe_mutation(sl_buffer *out, const sl_table_plan *plan) {
    describe_common_fields(out, plan, "Mutation");
    describe_rows(out, plan, "Row", "");
    sl_buffer_add(
        out, SL_LITERAL(NAMES_FIELD("missing_before") NAMES_FIELD("missing_after") NANOS_FIELDS));
    if (plan->setup->format_config->shows_transactions)
        sl_buffer_add(out, SL_LITERAL(OPTIONAL_FIELD("transaction", "string")
                                          OPTIONAL_FIELD("transaction_index", "long")
                                              OPTIONAL_FIELD("transaction_count", "long")));
    sl_buffer_add(out, SL_LITERAL("]}"));
}

/* How a record ends that stands in no transaction: with three nulls. */
static sl_bytes end_without_transaction(const sl_writer *writer) {
    return writer->is_json ? SL_LITERAL(",\"transaction\":null,\"transaction_index\":null,"
                                        "\"transaction_count\":null}")
                           : SL_LITERAL("\0\0\0");
}

static void set_transaction(sl_writer *writer, sl_bytes id, sl_transaction_place place) {
    writer->out->size -= end_without_transaction(writer).size;
    sl_write_optional_string(SL_FIELD(writer, "transaction"), true, id);
    sl_write_optional_long(SL_FIELD(writer, "transaction_index"), true, place.index);
    sl_write_optional_long(SL_FIELD(writer, "transaction_count"), true, place.count);
    sl_write_record_end(writer);
}

static void write_plain_row(sl_datum *datum, sl_table_plan *plan, const sl_json_cell *row,
                            const sl_json_cell *earlier) {
    if (!sl_write_optional(&datum->values.writer, row != NULL))
        return;
    sl_write_record_start(&datum->values.writer);
    sl_row_write(datum, plan, row, earlier);
    sl_write_record_end(&datum->values.writer);
}

static void write_missing(sl_writer *writer, sl_columns columns, const sl_json_cell *row) {
    size_t count = 0;
    for (size_t i = 0; row != NULL && i < columns.count; i++)
        count += !sl_json_cell_is_captured(&row[i]);
    sl_write_array_start(writer, count);
    for (size_t i = 0; count > 0 && i < columns.count; i++) {
        if (!sl_json_cell_is_captured(&row[i])) {
            sl_write_item(writer);
            sl_write_string(writer, columns.items[i].name);
        }
    }
    sl_write_array_end(writer);
}

static void write_mutation(sl_datum *datum, const sl_change *change) {
    sl_writer *writer = &datum->values.writer;
    datum->values.met_nanos = false;
    write_common_fields(writer, change);
    SL_FIELD(writer, "before");
    write_plain_row(datum, change->table_plan, change->before, NULL);
    SL_FIELD(writer, "after");
    write_plain_row(datum, change->table_plan, change->after, change->before);
    write_missing(SL_FIELD(writer, "missing_before"), change->table_plan->columns, change->before);
    write_missing(SL_FIELD(writer, "missing_after"), change->table_plan->columns, change->after);
    write_nanos_of_both(datum, change);
    if (change->table_plan->setup->format_config->shows_transactions)
        sl_buffer_add(writer->out, end_without_transaction(writer));
    else
        sl_write_record_end(writer);
}

const sl_format_ops sl_mutation_format = {
    .name = "mutation",
    .describe = describe_mutation,
    .write = write_mutation,
    .shared_options = SL_TAKES_ROWS | SL_TAKES_EVENT_TIME | SL_TAKES_PARQUET,
    .partial_rows_advice = TAKE_CAPTURED_ROWS,
    .set_transaction = set_transaction,
};

/* chronon --------------------------------------------------------------------------------------*/

#define CHRONON_FIELDS                                                                             \
    "{\"name\":\"ts\",\"type\":\"long\"},{\"name\":\"mutation_ts\",\"type\":\"long\"},"            \
    "{\"name\":\"is_before\",\"type\":\"boolean\"}"

typedef struct chronon_config {
    int32_t layout;
} chronon_config;

enum { LAYOUT_ENVELOPE, LAYOUT_FLAT };

static const sl_option chronon_options[] = {
    {.name = "chronon_layout",
     .type = SL_OPTION_CHOICE,
     .choices = (const char *const[]){"envelope", "flat", NULL},
     .fallback = "envelope",
     .offset = offsetof(chronon_config, layout),
     .help =
         "For chronon: one record with both rows, or a mutation table's rows, two for an update."},
};

static sl_status validate_chronon(const sl_format_config *config, sl_setting_error *err) {
    if (config->rows == SL_ROWS_CAPTURED)
        return sl_fail_setting(
            err, "rows",
            "Chronon subtracts each row before a change from its aggregates, so it needs whole "
            "ones; use \"lookup\", or a stream that captures NEW_ROW_AND_OLD_VALUES");
    return SL_OK;
}

static bool is_flat(const sl_format_config *config) {
    const chronon_config *own = config->own;
    return own != NULL && own->layout == LAYOUT_FLAT;
}

static void describe_chronon(sl_buffer *out, const sl_table_plan *plan) {
    if (is_flat(plan->setup->format_config)) {
        sl_buffer_printf(out, RECORD_START, "ChrononMutationRow", plan->space);
        sl_row_describe(out, plan, true);
        sl_buffer_add(out, SL_LITERAL(CHRONON_FIELDS
                                      ",{\"name\":\"ds\",\"type\":\"string\"},"
                                      "{\"name\":\"change_id\",\"type\":\"string\"},"
                                      "{\"name\":\"is_snapshot\",\"type\":\"boolean\"}" NANOS_FIELD(
                                          "change_nanos")));
    } else {
        describe_common_fields(out, plan, "ChrononMutation");
        describe_rows(out, plan, "ChrononRow", CHRONON_FIELDS);
        sl_buffer_add(out, SL_LITERAL(NANOS_FIELDS));
    }
    sl_buffer_add(out, SL_LITERAL("]}"));
}

static size_t count_chronon_parts(const sl_format_config *config, sl_operation operation) {
    return is_flat(config) && operation == SL_UPDATE ? 2 : 1;
}

static void write_chronon_row(sl_datum *datum, const sl_change *change, bool is_before) {
    sl_writer *writer = &datum->values.writer;
    const sl_change_record *record = change->record;
    const sl_json_cell *row = is_before ? change->before : change->after;
    bool is_alone = is_flat(change->table_plan->setup->format_config);
    sl_write_record_start(writer);
    sl_row_write(datum, change->table_plan, row, is_before || is_alone ? NULL : change->before);
    sl_write_long(SL_FIELD(writer, "ts"), sl_row_event_ms(change, row));
    sl_write_long(SL_FIELD(writer, "mutation_ts"), record->commit_time / SL_MILLISECOND);
    sl_write_boolean(SL_FIELD(writer, "is_before"), is_before);
    if (is_alone) {
        sl_time_text day = sl_time_format(record->commit_time);
        sl_write_string(SL_FIELD(writer, "ds"), (sl_bytes){day.text, strlen("0000-00-00")});
        sl_write_string(SL_FIELD(writer, "change_id"), change->id);
        sl_write_boolean(SL_FIELD(writer, "is_snapshot"), record->is_snapshot);
        write_nanos(datum, SL_LITERAL("change_nanos"), change->table_plan, row);
    }
    sl_write_record_end(writer);
}

static void write_chronon(sl_datum *datum, const sl_change *change) {
    sl_writer *writer = &datum->values.writer;
    datum->values.met_nanos = false;
    if (is_flat(change->table_plan->setup->format_config)) {
        write_chronon_row(datum, change, change->before != NULL && change->part == 0);
        return;
    }
    write_common_fields(writer, change);
    if (sl_write_optional(SL_FIELD(writer, "before"), change->before != NULL))
        write_chronon_row(datum, change, true);
    if (sl_write_optional(SL_FIELD(writer, "after"), change->after != NULL))
        write_chronon_row(datum, change, false);
    write_nanos_of_both(datum, change);
    sl_write_record_end(writer);
}

const sl_format_ops sl_chronon_format = {
    .name = "chronon",
    .describe = describe_chronon,
    .write = write_chronon,
    .shared_options = SL_TAKES_ROWS | SL_TAKES_EVENT_TIME | SL_TAKES_PARQUET,
    .options = SL_OPTION_TABLE(chronon_options),
    .config_size = sizeof(chronon_config),
    .validate = validate_chronon,
    .setup_flags = SL_SETUP_REFUSES_TOMBSTONES,
    .mirrors_tables = true,
    .partial_rows_advice = "format = \"mutation\" and " TAKE_CAPTURED_ROWS,
    .count_parts = count_chronon_parts,
    /* Chronon refuses a date, and would take a decimal for raw bytes. */
    .as_text = SL_TEXT_DATES | SL_TEXT_NUMERICS,
    .reserved_names = (const char *const[]){"ts", "ds", "ts_ds", "is_before", "mutation_ts",
                                            "change_id", "is_snapshot", "change_nanos", NULL},
};
