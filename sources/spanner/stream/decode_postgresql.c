#include "spanner/stream/decode_postgresql.h"

#include "base/json/scanner.h"

static inline bool is_named(const sl_json_value *name, const char *expected) {
    return sl_bytes_equal(name->text, sl_text(expected));
}

static bool skip_value(sl_json *json) {
    sl_json_value ignored;
    return sl_json_next(json, &ignored);
}

static bool parse_column(sl_json *json, sl_column_list *list) {
    sl_column column = {0};
    bool sound = sl_json_enter(json, '{');
    for (sl_json_value name, value; sl_json_member(json, &name) && sl_json_next(json, &value);) {
        if (is_named(&name, "name")) {
            sound &=
                value.kind == SL_JSON_STRING && sl_json_content(&value, &list->names, &column.name);
        } else if (is_named(&name, "type")) {
            column.type_json = value.text;
        } else if (is_named(&name, "is_primary_key")) {
            column.is_key = value.kind == SL_JSON_TRUE;
            sound &= column.is_key || value.kind == SL_JSON_FALSE || value.kind == SL_JSON_NULL;
        } else if (is_named(&name, "ordinal_position")) {
            sound &= sl_bytes_to_int64(value.text, &column.ordinal);
        }
    }
    return sound && sl_column_list_add(list, column);
}

static bool parse_columns(const void *context, sl_column_list *list) {
    (void)context;
    sl_buffer_reserve(&list->names, list->source.size);
    sl_json json = sl_json_scan(sl_buffer_bytes(&list->source));
    sl_json_enter(&json, '[');
    while (sl_json_element(&json))
        if (!parse_column(&json, list))
            return false;
    return sl_json_finish(&json);
}

static bool read_columns(sl_decoder *decoder, sl_json *json, sl_columns *columns) {
    /* Most records have the columns of the one before, and then a comparison replaces the scan. */
    const sl_column_list *latest = decoder->columns.latest;
    if (latest != NULL && sl_json_pass_known(json, sl_buffer_bytes(&latest->source))) {
        *columns = latest->parsed;
        return true;
    }
    sl_json_value value;
    return sl_json_next(json, &value) && value.kind == SL_JSON_ARRAY &&
           sl_column_cache_get(&decoder->columns, value.text, parse_columns, NULL, columns);
}

static bool read_mod(sl_json *json, sl_mod *mod) {
    *mod = (sl_mod){0};
    sl_json_enter(json, '{');
    for (sl_json_value name, value; sl_json_member(json, &name) && sl_json_next(json, &value);) {
        sl_bytes *object = is_named(&name, "keys")         ? &mod->key
                           : is_named(&name, "new_values") ? &mod->new_values
                           : is_named(&name, "old_values") ? &mod->old_values
                                                           : NULL;
        if (object == NULL || value.kind == SL_JSON_NULL)
            continue;
        if (value.kind != SL_JSON_OBJECT)
            return false;
        *object = value.text;
    }
    return !json->failed;
}

static bool read_mods(sl_decoder *decoder, sl_json *json) {
    sl_json_enter(json, '[');
    while (sl_json_element(json))
        if (!read_mod(json, SL_PUSH(&decoder->mods)))
            return false;
    return !json->failed;
}

static sl_data_field field_named(sl_bytes name) {
    sl_data_field field = 0;
    while (field < SL_DATA_FIELD_COUNT && !sl_bytes_equal(name, sl_data_field_names[field]))
        field++;
    return field;
}

static bool read_data_field(sl_decoder *decoder, sl_json *json, sl_data_field field,
                            sl_draft *draft) {
    if (field == SL_DATA_COLUMN_TYPES)
        return read_columns(decoder, json, &draft->columns);
    if (field == SL_DATA_MODS)
        return read_mods(decoder, json);
    sl_json_value value;
    if (!sl_json_next(json, &value))
        return false;
    if (value.kind == SL_JSON_NULL)
        return true;
    /* Counts and flags are checked by their text, but any text would pass for a label. */
    bool may_be_bare = sl_data_field_is_flag(field) || field == SL_DATA_RECORD_COUNT ||
                       field == SL_DATA_PARTITION_COUNT;
    return (value.kind == SL_JSON_STRING || may_be_bare) && value.text.size <= SL_MAX_LABEL_BYTES &&
           sl_json_content(&value, &decoder->unescaped, &draft->fields[field]);
}

static sl_status decode_data(sl_decoder *decoder, sl_json *json, sl_error *err) {
    decoder->mods.count = decoder->unescaped.size = 0;
    sl_buffer_reserve(&decoder->unescaped, SL_DATA_FIELD_COUNT * SL_MAX_LABEL_BYTES);
    sl_draft draft = {0};
    bool seen[SL_DATA_FIELD_COUNT] = {0};
    for (sl_json_value name; sl_json_member(json, &name);) {
        sl_data_field field = field_named(name.text);
        if (field == SL_DATA_FIELD_COUNT) {
            skip_value(json);
            continue;
        }
        sl_json at_value = *json;
        if (SL_UNLIKELY(seen[field] || !read_data_field(decoder, json, field, &draft))) {
            /* The table's name may be yet to come. */
            *json = at_value;
            if (seen[field] || !skip_value(json))
                return sl_decoder_bad_field(sl_data_field_names[field].data, err);
            draft.bad_field = sl_data_field_names[field].data;
        }
        seen[field] = true;
    }
    if (json->failed)
        return sl_decoder_bad_field("data_change_record", err);
    if (!seen[SL_DATA_MODS] || !seen[SL_DATA_COLUMN_TYPES])
        draft.bad_field = seen[SL_DATA_MODS] ? "column_types" : "mods";
    return sl_decoder_deliver(decoder, &draft, err);
}

static sl_status decode_heartbeat(sl_decoder *decoder, sl_json *json, sl_error *err) {
    sl_bytes text = {0};
    for (sl_json_value name, value; sl_json_member(json, &name) && sl_json_next(json, &value);)
        if (is_named(&name, "timestamp"))
            text = value.text;
    if (json->failed)
        return sl_decoder_bad_field("heartbeat_record", err);
    sl_time time;
    SL_TRY(sl_decoder_time(text, "a heartbeat's timestamp", &time, err));
    decoder->handler->heartbeat(decoder->context, time);
    return SL_OK;
}

/* Adds a token to the list, unless it is null or empty. */
static bool read_token(sl_json *json, sl_string_list *tokens) {
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    sl_json_value value;
    sl_bytes token;
    if (!sl_json_next(json, &value))
        return false;
    if (value.kind == SL_JSON_NULL || value.text.size == 0)
        return true;
    if (value.kind != SL_JSON_STRING || !sl_json_content(&value, &scratch, &token) ||
        !sl_decoder_is_token(token))
        return false;
    sl_string_list_add(tokens, token);
    return true;
}

static bool read_child(sl_json *json, sl_children *children) {
    SL_AUTO(sl_string_list_free) sl_string_list token = {0};
    SL_AUTO(sl_string_list_free) sl_string_list parents = {0};
    bool sound = sl_json_enter(json, '{');
    for (sl_json_value name; sound && sl_json_member(json, &name);) {
        if (is_named(&name, "token")) {
            sound = read_token(json, &token);
        } else if (!is_named(&name, "parent_partition_tokens")) {
            sound = skip_value(json);
        } else if (!sl_json_pass_null(json)) {
            for (sound = sl_json_enter(json, '['); sound && sl_json_element(json);)
                sound = read_token(json, &parents);
        }
    }
    if (!sound || token.count != 1)
        return false;
    sl_children_add(children, sl_text(token.items[0]))->parents = sl_string_list_copy(&parents);
    return true;
}

static sl_status decode_children(sl_decoder *decoder, sl_json *json, sl_error *err) {
    SL_AUTO(sl_children_free) sl_children children = {0};
    sl_json_value start_text = {0};
    bool sound = true;
    for (sl_json_value name; sound && sl_json_member(json, &name);) {
        if (is_named(&name, "start_timestamp")) {
            sound = sl_json_next(json, &start_text);
        } else if (is_named(&name, "child_partitions")) {
            for (sound = sl_json_enter(json, '['); sound && sl_json_element(json);)
                sound = read_child(json, &children);
        } else {
            sound = skip_value(json);
        }
    }
    if (!sound || json->failed || children.count == 0)
        return sl_decoder_bad_field("child_partitions", err);
    sl_time start;
    SL_TRY(sl_decoder_time(start_text.text, "start_timestamp", &start, err));
    return decoder->handler->children(decoder->context, start, &children, err);
}

static sl_status decode_kind(sl_decoder *decoder, const sl_json_value *name, sl_json *json,
                             sl_error *err) {
    if (!sl_json_enter(json, '{'))
        return sl_fail(err, SL_FATAL, "a record is not a JSON object");
    if (is_named(name, "data_change_record"))
        return decode_data(decoder, json, err);
    if (is_named(name, "heartbeat_record"))
        return decode_heartbeat(decoder, json, err);
    if (is_named(name, "child_partitions_record"))
        return decode_children(decoder, json, err);
    /* It might hold changes, so passing over it could lose them. */
    return sl_fail(err, SL_FATAL, "a record is of an unknown kind, %.*s",
                   (int)SL_MIN(name->text.size, 64), name->text.data);
}

sl_status sl_postgresql_decode(sl_decoder *decoder, sl_value change_record, sl_error *err) {
    if (change_record.kind != SL_VALUE_STRING)
        return sl_fail(err, SL_FATAL, "a row is not JSONB");
    sl_json json = sl_json_scan(change_record.bytes);
    sl_json_enter(&json, '{');
    for (sl_json_value name; sl_json_member(&json, &name);)
        if (!sl_json_pass_null(&json))
            SL_TRY(decode_kind(decoder, &name, &json, err));
    return sl_json_finish(&json) ? SL_OK : sl_fail(err, SL_FATAL, "a row is not a JSON object");
}
