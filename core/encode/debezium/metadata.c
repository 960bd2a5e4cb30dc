#include "encode/debezium/metadata.h"

#include "base/text/utf8.h"

enum { SOURCE, OP, TS_MS, TS_US, TS_NS, TRANSACTION };

static const sl_connect_schema transaction_fields[] = {
    {"id", .type = SL_CONNECT_STRING},
    {"total_order", .type = SL_CONNECT_INT64},
    {"data_collection_order", .type = SL_CONNECT_INT64},
};

const sl_connect_schema *const sl_metadata_schemas[SL_METADATA_COUNT] = {
    [SOURCE] = &sl_debezium_source_schema,
    [OP] = &(const sl_connect_schema){"op", .type = SL_CONNECT_STRING},
    [TS_MS] = &(const sl_connect_schema){"ts_ms", SL_CONNECT_INT64, .is_optional = true},
    [TS_US] = &(const sl_connect_schema){"ts_us", SL_CONNECT_INT64, .is_optional = true},
    [TS_NS] = &(const sl_connect_schema){"ts_ns", SL_CONNECT_INT64, .is_optional = true},
    [TRANSACTION] = &(const sl_connect_schema){"transaction", SL_CONNECT_STRUCT,
                                               .is_optional = true, .name = "event.block",
                                               .version = 1, .members = transaction_fields,
                                               .member_count = SL_COUNT(transaction_fields)},
};

static sl_bytes operation_letter(const sl_change_record *record) {
    static const char letters[] = {[SL_INSERT] = 'c', [SL_UPDATE] = 'u', [SL_DELETE] = 'd'};
    return (sl_bytes){record->is_snapshot ? "r" : &letters[record->operation], 1};
}

static sl_time processed_at(const sl_change_record *record) {
    return record->reading != NULL ? record->reading->received_at : record->commit_time;
}

size_t sl_metadata_write(sl_value_writer *values, const sl_source_plan *source,
                         const sl_change *change, bool is_stamp) {
    sl_writer *writer = &values->writer;
    sl_time time = processed_at(change->record);
    SL_FIELD(writer, "source");
    size_t watermark_at = sl_debezium_write_source(values, source, change);
    sl_write_string(SL_FIELD(writer, "op"),
                    is_stamp ? SL_LITERAL("m") : operation_letter(change->record));
    sl_write_optional_long(SL_FIELD(writer, "ts_ms"), true, time / SL_MILLISECOND);
    sl_write_optional_long(SL_FIELD(writer, "ts_us"), !is_stamp, time / SL_MICROSECOND);
    sl_write_optional_long(SL_FIELD(writer, "ts_ns"), !is_stamp, time);
    sl_write_optional(SL_FIELD(writer, "transaction"), false);
    return watermark_at;
}

void sl_metadata_write_member(sl_value_writer *values, const sl_change *change,
                              sl_metadata_member member) {
    static const sl_time units[] = {
        [TS_MS] = SL_MILLISECOND, [TS_US] = SL_MICROSECOND, [TS_NS] = 1};
    sl_writer *writer = &values->writer;
    if (member.outer == SOURCE)
        sl_debezium_write_source_member(values, change, member.inner);
    else if (member.outer == OP)
        sl_write_optional_string(writer, true, operation_letter(change->record));
    else if (member.outer == TRANSACTION)
        sl_write_optional(writer, false);
    else
        sl_write_optional_long(writer, true, processed_at(change->record) / units[member.outer]);
}

bool sl_metadata_find(sl_bytes path, sl_metadata_member *member) {
    for (size_t outer = 0; outer < SL_METADATA_COUNT; outer++) {
        const sl_connect_schema *schema = sl_metadata_schemas[outer];
        *member = (sl_metadata_member){.outer = outer};
        if (schema->type != SL_CONNECT_STRUCT && sl_bytes_equal(path, sl_text(schema->field)))
            return true;
        for (; member->inner < schema->member_count; member->inner++) {
            SL_AUTO_FREE char *dotted =
                sl_format("%s.%s", schema->field, schema->members[member->inner].field);
            if (sl_bytes_equal(path, sl_text(dotted)))
                return true;
        }
    }
    return false;
}

const sl_connect_schema *sl_metadata_schema(sl_metadata_member member) {
    const sl_connect_schema *outer = sl_metadata_schemas[member.outer];
    return outer->type == SL_CONNECT_STRUCT ? &outer->members[member.inner] : outer;
}

bool sl_metadata_field_parse(const char *text, sl_metadata_field *field) {
    const char *equals = strrchr(text, '=');
    if (equals == NULL)
        return false;
    field->name = sl_bytes_trim((sl_bytes){text, (size_t)(equals - text)});
    return field->name.size > 0 && sl_utf8_valid(field->name) &&
           sl_metadata_find(sl_bytes_trim(sl_text(equals + 1)), &field->member);
}
