#include "cli/verify/record_reader.h"

#include "encode/debezium/envelope.h"
#include "encode/formats/registry.h"

#define NAME(text) {"" text, sizeof(text) - 1}

static bool is_format(const sl_format_config *config, int format) {
    return config->format == sl_formats[format];
}

void sl_record_reader_free(sl_record_reader *reader) {
    sl_buffer_free(&reader->table);
    sl_buffer_free(&reader->key);
    sl_buffer_free(&reader->row);
    sl_buffer_free(&reader->scratch);
}

sl_time sl_time_of_id(sl_bytes id) {
    char text[] = "YYYY-MM-DDThh:mm:ss.nnnnnnnnnZ";
    if (id.size < strlen("YYYYMMDDThhmmss.nnnnnnnnnZ"))
        return 0;
    memcpy(text, id.data, 4);
    memcpy(text + 5, id.data + 4, 2);
    memcpy(text + 8, id.data + 6, 5);
    memcpy(text + 14, id.data + 11, 2);
    memcpy(text + 17, id.data + 13, 13);
    sl_time time;
    return sl_time_parse((sl_bytes){text, sizeof text - 1}, &time) ? time : 0;
}

bool sl_id_is_foreign(sl_bytes id, const sl_origin_hash *origin) {
    const char *colon = id.size > 0 ? memrchr(id.data, ':', id.size) : NULL;
    /* The number of a part may follow the origin. */
    return colon != NULL && !sl_bytes_start_with(sl_bytes_after(id, (size_t)(colon + 1 - id.data)),
                                                 (sl_bytes){origin->text, sizeof origin->text});
}

static sl_status fail_unreadable(const sl_record_reader *reader, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "a record is damaged, or is not in the sink's format \"%s\" as it is set now. "
                   "If it is in a file, put the original back, or remove the file and repair",
                   reader->config->format->name);
}

/* mod and record, which hold Spanner's JSON as text --------------------------------------------*/

static sl_status give_mod(sl_record_reader *reader, sl_found_change change, const sl_node *type,
                          const sl_node *key, const sl_node *new_values, sl_error *err) {
    change.key = sl_node_text(key, &reader->key);
    if (change.key.size == 0 ||
        !sl_operation_parse(sl_node_text(type, &reader->scratch), &change.operation))
        return fail_unreadable(reader, err);
    if (change.operation != SL_DELETE)
        change.row = sl_node_record(sl_node_text(new_values, &reader->row), NULL);
    return reader->take(reader->context, &change, err);
}

static sl_status read_mod(sl_record_reader *reader, sl_node *record, sl_error *err) {
    enum { KEY, NEW_VALUES, ID, TABLE, TYPE, COUNT };
    static const sl_bytes names[COUNT] = {NAME("keysJson"), NAME("newValuesJson"), NAME("id"),
                                          NAME("tableName"), NAME("modType")};
    sl_node found[COUNT];
    if (!sl_node_pick(record, names, COUNT, found))
        return fail_unreadable(reader, err);
    sl_found_change change = {.id = found[ID].value.text,
                              .table = sl_node_text(&found[TABLE], &reader->table)};
    return give_mod(reader, change, &found[TYPE], &found[KEY], &found[NEW_VALUES], err);
}

static sl_status read_beam_record(sl_record_reader *reader, sl_node *record, sl_error *err) {
    enum { TIME, MODS, TABLE, TYPE, COUNT };
    static const sl_bytes names[COUNT] = {NAME("commitTimestamp"), NAME("mods"), NAME("tableName"),
                                          NAME("modType")};
    static const sl_bytes time_names[] = {NAME("seconds"), NAME("nanos")};
    static const sl_bytes mod_names[] = {NAME("keysJson"), NAME("newValuesJson")};
    sl_node found[COUNT], pair[2];
    int64_t seconds, nanos;
    sl_found_change change = {0};
    if (!sl_node_pick(record, names, COUNT, found) ||
        !sl_node_pick(&found[TIME], time_names, 2, pair) || !sl_node_integer(&pair[0], &seconds) ||
        !sl_node_integer(&pair[1], &nanos) || nanos < 0 || nanos >= SL_SECOND ||
        !sl_timestamp_to_time((sl_timestamp){seconds, (int32_t)nanos}, &change.time))
        return fail_unreadable(reader, err);
    change.table = sl_node_text(&found[TABLE], &reader->table);

    sl_node_parts mods = sl_node_open(&found[MODS]);
    sl_json_value unnamed;
    for (sl_node mod; sl_node_next(&mods, &unnamed, &mod);)
        SL_TRY(sl_node_pick(&mod, mod_names, 2, pair)
                   ? give_mod(reader, change, &found[TYPE], &pair[0], &pair[1], err)
                   : fail_unreadable(reader, err));
    return SL_OK;
}

/* mutation and chronon -------------------------------------------------------------------------*/

/* In Chronon's flat layout an update is two records. Its row before counts as a delete here, which
 * the row after then undoes. */
static sl_status read_mutation(sl_record_reader *reader, sl_node *record, sl_error *err) {
    enum { TABLE, OP, ID, KEY, AFTER, MISSING, NANOS, IS_BEFORE, FLAT_ID, FLAT_NANOS, COUNT };
    static const sl_bytes names[COUNT] = {NAME("table"),       NAME("op"),
                                          NAME("id"),          NAME("key"),
                                          NAME("after"),       NAME("missing_after"),
                                          NAME("nanos_after"), NAME("is_before"),
                                          NAME("change_id"),   NAME("change_nanos")};
    sl_node found[COUNT];
    if (!sl_node_pick(record, names, COUNT, found))
        return fail_unreadable(reader, err);
    if (!sl_node_is_null(&found[FLAT_ID])) {
        sl_found_change flat = {
            .id = found[FLAT_ID].value.text,
            .operation = found[IS_BEFORE].value.kind == SL_JSON_TRUE ? SL_DELETE : SL_INSERT,
            .row = *record,
            .nanos = found[FLAT_NANOS]};
        return reader->take(reader->context, &flat, err);
    }
    sl_found_change change = {.id = found[ID].value.text,
                              .table = sl_node_text(&found[TABLE], &reader->table),
                              .key = sl_node_text(&found[KEY], &reader->key),
                              .row = found[AFTER],
                              .nanos = found[NANOS],
                              .uncaptured = found[MISSING]};
    if (change.key.size == 0 || !sl_operation_parse(found[OP].value.text, &change.operation))
        return fail_unreadable(reader, err);
    return reader->take(reader->context, &change, err);
}

/* debezium -------------------------------------------------------------------------------------*/

static const sl_debezium_config *debezium_config(const sl_format_config *config) {
    return config->own;
}

/* Steps into the payload, where JSON has a schema beside it. */
static bool unwrap_payload(const sl_record_reader *reader, sl_node *record, sl_node *payload) {
    *payload = *record;
    if (record->type != NULL || !debezium_config(reader->config)->json_schemas)
        return true;
    return sl_node_pick(record, (sl_bytes[]){NAME("payload")}, 1, payload) &&
           payload->value.text.data != NULL;
}

static sl_time scaled_time(const sl_node *node, int64_t unit) {
    int64_t number;
    return sl_node_integer(node, &number) && number > 0 && number <= SL_TIME_MAX / unit
               ? number * unit
               : 0;
}

static sl_status read_envelope(sl_record_reader *reader, sl_node *envelope, sl_error *err) {
    enum { BEFORE, AFTER, SOURCE, COUNT };
    enum { TABLE, NANOS, MILLIS, SOURCE_COUNT };
    static const sl_bytes names[COUNT] = {NAME("before"), NAME("after"), NAME("source")};
    static const sl_bytes source_names[SOURCE_COUNT] = {NAME("table"), NAME("ts_ns"),
                                                        NAME("ts_ms")};
    sl_node found[COUNT], source[SOURCE_COUNT];
    if (!sl_node_pick(envelope, names, COUNT, found) ||
        !sl_node_pick(&found[SOURCE], source_names, SOURCE_COUNT, source))
        return fail_unreadable(reader, err);
    bool is_delete = sl_node_is_null(&found[AFTER]);
    sl_found_change change = {.time = SL_MAX(scaled_time(&source[NANOS], 1),
                                             scaled_time(&source[MILLIS], SL_MILLISECOND)),
                              .operation = is_delete ? SL_DELETE : SL_INSERT,
                              .table = sl_node_text(&source[TABLE], &reader->table),
                              .row = found[is_delete ? BEFORE : AFTER]};
    return reader->take(reader->context, &change, err);
}

/* The name under which unwrap_fields adds a member of the envelope. NULL data if it does not. */
static sl_bytes added_name(const sl_format_config *config, const char *member) {
    sl_strings fields = debezium_config(config)->unwrap.fields;
    for (size_t i = 0; i < fields.count; i++) {
        const char *sign = strchr(fields.items[i], '=');
        if (sign != NULL && strcmp(sign + 1, member) == 0)
            return (sl_bytes){fields.items[i], (size_t)(sign - fields.items[i])};
    }
    return (sl_bytes){0};
}

static sl_status read_unwrapped(sl_record_reader *reader, sl_node *row, sl_error *err) {
    enum { DELETED, NANOS, MICROS, COUNT };
    sl_bytes names[COUNT] = {NAME("__deleted"), added_name(reader->config, "source.ts_ns"),
                             added_name(reader->config, "source.ts_us")};
    sl_node found[COUNT];
    if (!sl_node_pick(row, names, COUNT, found))
        return fail_unreadable(reader, err);
    bool is_delete = debezium_config(reader->config)->unwrap.deletes == SL_DELETES_REWRITE &&
                     sl_bytes_equal(found[DELETED].value.text, SL_LITERAL("true"));
    sl_found_change change = {
        .time = SL_MAX(scaled_time(&found[NANOS], 1), scaled_time(&found[MICROS], SL_MICROSECOND)),
        .operation = is_delete ? SL_DELETE : SL_INSERT,
        .row = *row};
    return reader->take(reader->context, &change, err);
}

static sl_status read_tombstone(sl_record_reader *reader, sl_node key, sl_error *err) {
    sl_found_change change = {.operation = SL_DELETE};
    if (key.value.text.data == NULL)
        return fail_unreadable(reader, err);
    if (!is_format(reader->config, SL_FORMAT_DEBEZIUM))
        change.key = key.value.text;
    else if (!unwrap_payload(reader, &key, &change.row))
        return fail_unreadable(reader, err);
    return reader->take(reader->context, &change, err);
}

static sl_status read_debezium(sl_record_reader *reader, sl_node *record, sl_node key,
                               sl_error *err) {
    sl_node payload;
    if (!unwrap_payload(reader, record, &payload))
        return fail_unreadable(reader, err);
    if (sl_node_is_null(&payload))
        return read_tombstone(reader, key, err);
    sl_node *content = payload.value.text.data == record->value.text.data ? record : &payload;
    return debezium_config(reader->config)->unwrap.is_on ? read_unwrapped(reader, content, err)
                                                         : read_envelope(reader, content, err);
}

/* Any format -----------------------------------------------------------------------------------*/

static sl_status read_record(sl_record_reader *reader, sl_node *record, sl_node key,
                             sl_error *err) {
    if (is_format(reader->config, SL_FORMAT_MOD))
        return read_mod(reader, record, err);
    if (is_format(reader->config, SL_FORMAT_RECORD))
        return read_beam_record(reader, record, err);
    if (is_format(reader->config, SL_FORMAT_DEBEZIUM))
        return read_debezium(reader, record, key, err);
    return read_mutation(reader, record, err);
}

sl_status sl_record_reader_read(sl_record_reader *reader, sl_bytes *values,
                                const sl_avro_type *type, sl_node key, sl_error *err) {
    if (type == NULL && values->data != NULL)
        *values = sl_bytes_trim(*values);
    if (values->data == NULL || (type == NULL && sl_bytes_equal(*values, SL_LITERAL("null")))) {
        values->size = 0;
        return read_tombstone(reader, key, err);
    }
    if (values->size == 0)
        return SL_OK;
    sl_node record = sl_node_record(*values, type);
    SL_TRY(read_record(reader, &record, key, err));
    *values = sl_bytes_after(*values, record.value.text.size);
    return record.value.text.size > 0 ? SL_OK : fail_unreadable(reader, err);
}

const sl_avro_type *sl_record_row_type(const sl_format_config *config, const sl_avro_type *root) {
    bool is_debezium = is_format(config, SL_FORMAT_DEBEZIUM);
    if (config->format->describe == NULL || (is_debezium && config->encoding == SL_ENCODING_JSON))
        return NULL;
    /* A flat record may have a column of this name too, but no column is a record. */
    SL_FOR_EACH (field, &root->members)
        if (sl_bytes_equal(sl_buffer_bytes(&field->label), SL_LITERAL("\"after\"")))
            SL_FOR_EACH (branch, &field->type->members)
                if (branch->type->kind == SL_AVRO_RECORD)
                    return branch->type;
    return root;
}

bool sl_records_have_whole_rows(const sl_format_config *config, const char *partial_capture) {
    return partial_capture == NULL || config->rows == SL_ROWS_LOOKUP ||
           sl_capture_named(sl_text(partial_capture)) == SL_CAPTURE_NEW_ROW;
}

sl_status sl_record_reader_check(const sl_format_config *config, const char *partial_capture,
                                 sl_error *err) {
    static const int known[] = {SL_FORMAT_MOD, SL_FORMAT_MUTATION, SL_FORMAT_CHRONON,
                                SL_FORMAT_RECORD, SL_FORMAT_DEBEZIUM};
    bool is_known = false;
    for (size_t i = 0; i < SL_COUNT(known); i++)
        is_known |= is_format(config, known[i]);
    if (sl_format_config_gives_cells(config))
        return sl_fail(err, SL_FATAL, "its plugin takes typed rows, which cannot be read back");
    if (!is_known)
        return sl_fail(err, SL_FATAL, "the format \"%s\" does not hold a table's rows",
                       config->format->name);
    if (is_format(config, SL_FORMAT_DEBEZIUM) &&
        !sl_records_have_whole_rows(config, partial_capture))
        return sl_fail(err, SL_FATAL,
                       "the stream captures %s, and in the format \"debezium\" a column that was "
                       "not sent looks like NULL. Set rows = \"lookup\", and backfill the sink",
                       partial_capture);
    return SL_OK;
}
