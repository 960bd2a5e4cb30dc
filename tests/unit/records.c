#include "records.h"

#include <inttypes.h>
#include <nettle/base64.h>

#include "spanner/client/result_metadata.h"
#include "spanner/client/result_set.h"
#include "spanner/stream/decode_postgresql.h"
#include "spanner/stream/decode_proto.h"
#include "support.h"

/* An object is an ARRAY of STRUCT, whose fields are in its order. */
static const char usual_shape[] =
    "{'data_change_record': {'commit_timestamp': 'TIMESTAMP', 'record_sequence': 'STRING',"
    "  'server_transaction_id': 'STRING', 'is_last_record_in_transaction_in_partition': 'BOOL',"
    "  'table_name': 'STRING', 'column_types': {'name': 'STRING', 'type': 'JSON',"
    "    'is_primary_key': 'BOOL', 'ordinal_position': 'INT64'},"
    "  'mods': {'keys': 'JSON', 'new_values': 'JSON', 'old_values': 'JSON'},"
    "  'mod_type': 'STRING', 'value_capture_type': 'STRING',"
    "  'number_of_records_in_transaction': 'INT64', 'number_of_partitions_in_transaction': 'INT64',"
    "  'transaction_tag': 'STRING', 'is_system_transaction': 'BOOL'},"
    " 'heartbeat_record': {'timestamp': 'TIMESTAMP'},"
    " 'child_partitions_record': {'start_timestamp': 'TIMESTAMP', 'record_sequence': 'STRING',"
    "  'child_partitions': {'token': 'STRING', 'parent_partition_tokens': 'ARRAY'}}}";

/* With each record's members in a random order, and some more. Column values stay as they are. */
static json_t *shuffled(const json_t *json) {
    if (json_is_array(json)) {
        json_t *array = json_array();
        for (size_t i = 0; i < json_array_size(json); i++)
            json_array_append_new(array, shuffled(json_array_get(json, i)));
        return array;
    }
    json_t *left = json_deep_copy(json);
    if (!json_is_object(json))
        return left;
    if (one_in(2))
        json_object_set_new(left, "added_later", json_null());
    json_t *object = json_object();
    while (json_object_size(left) > 0) {
        void *member = json_object_iter(left);
        for (size_t skipped = random_below(json_object_size(left)); skipped > 0; skipped--)
            member = json_object_iter_next(left, member);
        const char *name = json_object_iter_key(member);
        json_t *value = json_object_iter_value(member);
        bool is_opaque =
            strcmp(name, "type") == 0 || strcmp(name, "keys") == 0 || strstr(name, "_values");
        json_object_set_new(object, name, is_opaque ? json_incref(value) : shuffled(value));
        json_object_del(left, name);
    }
    json_decref(left);
    return object;
}

static json_t *type_of(json_t *shape) {
    if (!json_is_object(shape))
        return json_pack("{sO}", "code", shape);
    json_t *fields = json_array(), *field;
    const char *name;
    json_object_foreach (shape, name, field)
        json_array_append_new(fields, json_pack("{ssso}", "name", name, "type", type_of(field)));
    return json_pack("{sss{sss{so}}}", "code", "ARRAY", "arrayElementType", "code", "STRUCT",
                     "structType", "fields", fields);
}

static json_t *as_text(const json_t *json) {
    SL_AUTO_FREE char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
    return json_string(text);
}

/* What does not fit its type goes through as it is, so that tests can send it. */
static json_t *as_googlesql(json_t *shape, json_t *value) {
    const char *code = json_is_string(shape) ? json_string_value(shape) : "";
    if (value == NULL || json_is_null(value))
        return json_null();
    if (strcmp(code, "JSON") == 0 || (strcmp(code, "INT64") == 0 && json_is_integer(value)))
        return as_text(value);
    if (!json_is_object(shape) || !(json_is_object(value) || json_is_array(value)))
        return json_incref(value);

    json_auto_t *elements = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    json_t *array = json_array();
    for (size_t i = 0; i < json_array_size(elements); i++) {
        json_t *element = json_array_get(elements, i), *field;
        json_t *fields = json_is_object(element) ? json_array() : json_incref(element);
        const char *name;
        if (json_is_object(element))
            json_object_foreach (shape, name, field)
                json_array_append_new(fields, as_googlesql(field, json_object_get(element, name)));
        json_array_append_new(array, fields);
    }
    return array;
}

sl_bytes pack_value(const json_t *value) {
    json_auto_t *message = json_pack("{s[O]}", "values", value);
    return sl_wire_find(pack_result_set(message), SL_RESULT_VALUES_FIELD);
}

sl_bytes pack_in_base64(sl_bytes message) {
    SL_AUTO_FREE char *text = sl_alloc(BASE64_ENCODE_RAW_LENGTH(message.size) + 1);
    base64_encode_raw(text, message.size, (const uint8_t *)message.data);
    json_auto_t *value = json_string(text);
    return pack_value(value);
}

sl_bytes pack_row(const test_decoder *self, const json_t *row) {
    json_auto_t *copy = self->order == RANDOM_ORDER ? shuffled(row) : json_deep_copy(row);
    json_auto_t *value =
        self->dialect == GOOGLESQL ? as_googlesql(self->shape, copy) : as_text(copy);
    return pack_value(value);
}

/* The handler ----------------------------------------------------------------------------------*/

static sl_status note_data(void *seen, const sl_change_record *record, sl_error *err) {
    (void)err;
    sl_identity identity = sl_change_identity(record->transaction_id, record->sequence);
    assert_memory_equal(&identity, &record->identity, sizeof identity);
    sl_buffer_printf(
        seen, "%s %.*s %s %.*s/%.*s %.*s last=%d system=%d of=%" PRId64 "/%" PRId64 " tag=%.*s\n",
        sl_operation_names[record->operation], SL_SPAN(record->table),
        sl_time_format(record->commit_time).text, SL_SPAN(record->transaction_id),
        SL_SPAN(record->sequence), SL_SPAN(record->capture_type), record->is_last_in_partition,
        record->is_system_transaction, record->records_in_transaction,
        record->partitions_in_transaction, SL_SPAN(record->transaction_tag));
    if (record->has_unreadable_key)
        sl_buffer_add(seen, SL_LITERAL("unreadable key\n"));
    SL_FOR_EACH (column, &record->columns)
        sl_buffer_printf(seen, "column %" PRId64 " %.*s %.*s%s%s\n", column->ordinal,
                         SL_SPAN(column->name), SL_SPAN(column->type_json),
                         column->type.is_array ? " array" : "", column->is_key ? " key" : "");
    for (const sl_mod *mod = record->mods; mod != NULL && mod < record->mods + record->mod_count;
         mod++)
        sl_buffer_printf(seen, "mod %.*s old=%.*s new=%.*s\n", SL_SPAN(mod->key),
                         SL_SPAN(mod->old_values), SL_SPAN(mod->new_values));
    return SL_OK;
}

static void note_heartbeat(void *seen, sl_time time) {
    sl_buffer_printf(seen, "heartbeat %s\n", sl_time_format(time).text);
}

static sl_status note_children(void *seen, sl_time start, sl_children *children, sl_error *err) {
    (void)err;
    SL_FOR_EACH (child, children) {
        sl_buffer_printf(seen, "child %s %s", child->token, sl_time_format(start).text);
        SL_FOR_EACH (parent, &child->parents)
            sl_buffer_printf(seen, " %s", *parent);
        sl_buffer_add_char(seen, '\n');
    }
    return SL_OK;
}

static void note_tokens(sl_buffer *seen, const char *kind, sl_time time,
                        const sl_string_list *tokens) {
    sl_buffer_printf(seen, "%s %s", kind, sl_time_format(time).text);
    SL_FOR_EACH (token, tokens)
        sl_buffer_printf(seen, " %s", *token);
    sl_buffer_add_char(seen, '\n');
}

static sl_status note_start(void *seen, sl_time start, const sl_string_list *tokens,
                            sl_error *err) {
    (void)err;
    note_tokens(seen, "start", start, tokens);
    return SL_OK;
}

static sl_status note_event(void *seen, sl_time time, const sl_string_list *sources,
                            const sl_string_list *destinations, sl_error *err) {
    (void)err;
    note_tokens(seen, "in", time, sources);
    note_tokens(seen, "out", time, destinations);
    return SL_OK;
}

static sl_status note_end(void *seen, sl_time time, sl_error *err) {
    (void)err;
    note_tokens(seen, "end", time, &(sl_string_list){0});
    return SL_OK;
}

sl_status test_decoder_find_places(test_decoder *self) {
    json_auto_t *message = json_pack("{s{s{s[{ssso}]}}}", "metadata", "rowType", "fields", "name",
                                     "ChangeRecord", "type", type_of(self->shape));
    sl_bytes metadata = sl_wire_find(pack_result_set(message), 1);
    return sl_googlesql_fields_read(sl_result_metadata_row_type(metadata), &self->places,
                                    &self->err);
}

test_decoder *test_decoder_new(dialect chosen, field_order order) {
    static const sl_stream_handler handler = {.data = note_data,
                                              .heartbeat = note_heartbeat,
                                              .children = note_children,
                                              .start = note_start,
                                              .event = note_event,
                                              .end = note_end};
    test_decoder *self = sl_alloc(sizeof *self);
    self->dialect = chosen;
    self->order = order;
    self->decoder.handler = &handler;
    self->decoder.context = &self->seen;

    json_auto_t *shape = parse_json(usual_shape);
    if (order == LEGACY_ORDER) {
        json_object_del(json_object_get(shape, "data_change_record"), "transaction_tag");
        json_object_del(json_object_get(shape, "data_change_record"), "is_system_transaction");
    }
    self->shape = order == RANDOM_ORDER ? shuffled(shape) : json_incref(shape);
    expect_ok(test_decoder_find_places(self), &self->err);
    return self;
}

void test_decoder_free(test_decoder **self) {
    json_decref((*self)->shape);
    sl_decoder_free(&(*self)->decoder);
    sl_buffer_free(&(*self)->seen);
    free(*self);
    messages_release();
}

sl_status decode_value(test_decoder *self, sl_value column) {
    self->seen.size = 0;
    if (self->dialect == PROTO)
        return sl_proto_decode(&self->decoder, column, &self->err);
    return self->dialect == GOOGLESQL
               ? sl_googlesql_decode(&self->decoder, &self->places, column, &self->err)
               : sl_postgresql_decode(&self->decoder, column, &self->err);
}

sl_status decode_packed(test_decoder *self, sl_bytes value) {
    SL_AUTO_FREE char *copy = exact_copy(value);
    return decode_value(self, sl_value_read((sl_bytes){copy, value.size}));
}

sl_status decode_row(test_decoder *self, const json_t *row) {
    return decode_packed(self, pack_row(self, row));
}
