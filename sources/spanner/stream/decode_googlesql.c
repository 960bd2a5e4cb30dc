#include "spanner/stream/decode_googlesql.h"

#include "base/json/scanner.h"
#include "spanner/client/result_metadata.h"

enum { MAX_STRUCT_FIELDS = 48 };

enum { KIND_DATA, KIND_HEARTBEAT, KIND_CHILDREN };
enum { COLUMN_NAME, COLUMN_TYPE, COLUMN_IS_KEY, COLUMN_ORDINAL };
enum { MOD_KEYS, MOD_NEW_VALUES, MOD_OLD_VALUES };
enum { CHILDREN_START, CHILDREN_LIST };
enum { CHILD_TOKEN, CHILD_PARENTS };

/* `names` ends with NULL. */
static sl_status find_fields(sl_bytes struct_type, const char *const *names, int8_t *places,
                             sl_error *err) {
    for (size_t i = 0; names[i] != NULL; i++) {
        int place = sl_struct_type_find(struct_type, names[i]);
        places[i] = (int8_t)(place < MAX_STRUCT_FIELDS ? place : -1);
        if (places[i] < 0)
            return sl_fail(err, SL_FATAL, "the result's type has no field %s", names[i]);
    }
    return SL_OK;
}

#define FIND_FIELDS(struct_type, places, ...)                                                      \
    find_fields(struct_type, (const char *const[]){__VA_ARGS__, NULL}, places, err)

sl_status sl_googlesql_fields_read(sl_bytes row_type, sl_googlesql_fields *places, sl_error *err) {
    sl_bytes kinds = sl_struct_type_element(row_type, 0);
    SL_TRY(FIND_FIELDS(kinds, places->kinds, "data_change_record", "heartbeat_record",
                       "child_partitions_record"));

    sl_bytes data = sl_struct_type_element(kinds, places->kinds[KIND_DATA]);
    for (sl_data_field field = 0; field < SL_DATA_FIELD_COUNT; field++)
        if (FIND_FIELDS(data, &places->data[field], sl_data_field_names[field].data) != SL_OK &&
            field < SL_DATA_TRANSACTION_TAG)
            return err->status;
    SL_TRY(FIND_FIELDS(sl_struct_type_element(data, places->data[SL_DATA_COLUMN_TYPES]),
                       places->column, "name", "type", "is_primary_key", "ordinal_position"));
    SL_TRY(FIND_FIELDS(sl_struct_type_element(data, places->data[SL_DATA_MODS]), places->mod,
                       "keys", "new_values", "old_values"));

    SL_TRY(FIND_FIELDS(sl_struct_type_element(kinds, places->kinds[KIND_HEARTBEAT]),
                       places->heartbeat, "timestamp"));

    sl_bytes children = sl_struct_type_element(kinds, places->kinds[KIND_CHILDREN]);
    SL_TRY(FIND_FIELDS(children, places->children, "start_timestamp", "child_partitions"));
    return FIND_FIELDS(sl_struct_type_element(children, places->children[CHILDREN_LIST]),
                       places->child, "token", "parent_partition_tokens");
}

/* Picks `count` fields out of a struct. Those of a NULL struct are all NULL. */
SL_INLINE bool read_struct(sl_value value, const int8_t *places, size_t count, sl_value *fields) {
    sl_value all[MAX_STRUCT_FIELDS];
    int width = 0;
    sl_wire list = sl_list_scan(value);
    while (width < MAX_STRUCT_FIELDS && sl_list_next(&list, &all[width]))
        width++;
    for (size_t i = 0; i < count; i++) {
        if (places[i] >= 0 && places[i] < width)
            fields[i] = all[places[i]];
        else if (places[i] < 0 || value.kind == SL_VALUE_NULL)
            fields[i] = (sl_value){.kind = SL_VALUE_NULL};
        else
            return false;
    }
    return !list.failed;
}

#define READ_STRUCT(value, places, fields) read_struct(value, places, SL_COUNT(fields), fields)

static inline sl_bytes string_of(sl_value value) {
    return value.kind == SL_VALUE_STRING ? value.bytes : (sl_bytes){0};
}

static bool is_empty_list(sl_value value) {
    return value.kind == SL_VALUE_NULL || (value.kind == SL_VALUE_LIST && value.bytes.size == 0);
}

static bool parse_columns(const void *context, sl_column_list *columns) {
    const sl_googlesql_fields *places = context;
    sl_wire list = sl_wire_scan(sl_buffer_bytes(&columns->source));
    for (sl_value element, fields[SL_COUNT(places->column)]; sl_list_next(&list, &element);) {
        if (!READ_STRUCT(element, places->column, fields) ||
            (fields[COLUMN_IS_KEY].kind != SL_VALUE_BOOL &&
             fields[COLUMN_IS_KEY].kind != SL_VALUE_NULL))
            return false;
        sl_column column = {.name = string_of(fields[COLUMN_NAME]),
                            .type_json = string_of(fields[COLUMN_TYPE]),
                            .is_key = fields[COLUMN_IS_KEY].flag};
        if (!sl_bytes_to_int64(string_of(fields[COLUMN_ORDINAL]), &column.ordinal) ||
            !sl_column_list_add(columns, column))
            return false;
    }
    return !list.failed;
}

static inline bool read_values(sl_value value, sl_bytes *values) {
    *values = string_of(value);
    return value.kind == SL_VALUE_NULL || (values->size > 0 && sl_json_is_object(*values));
}

/* Gives the name of a field that is not valid, or NULL. */
static const char *read_mods(sl_decoder *decoder, const sl_googlesql_fields *places,
                             sl_value mods) {
    decoder->mods.count = 0;
    sl_wire list = sl_list_scan(mods);
    for (sl_value element, fields[SL_COUNT(places->mod)]; sl_list_next(&list, &element);) {
        if (!READ_STRUCT(element, places->mod, fields))
            return "mods";
        sl_mod *mod = SL_PUSH(&decoder->mods);
        *mod = (sl_mod){.key = string_of(fields[MOD_KEYS])};
        if (!read_values(fields[MOD_NEW_VALUES], &mod->new_values))
            return "new_values";
        if (!read_values(fields[MOD_OLD_VALUES], &mod->old_values))
            return "old_values";
    }
    return list.failed || mods.kind == SL_VALUE_NULL ? "mods" : NULL;
}

/* An element with no time and no content is a filler, which some servers send for "none". */

static sl_status decode_data(sl_decoder *decoder, const sl_googlesql_fields *places,
                             sl_value record, sl_error *err) {
    sl_value fields[SL_DATA_FIELD_COUNT];
    if (!READ_STRUCT(record, places->data, fields))
        return sl_decoder_bad_field("data_change_record", err);
    if (fields[SL_DATA_COMMIT_TIMESTAMP].kind == SL_VALUE_NULL &&
        is_empty_list(fields[SL_DATA_MODS]))
        return SL_OK;

    sl_draft draft;
    draft.columns = (sl_columns){0};
    for (size_t i = 0; i < SL_DATA_FIELD_COUNT; i++) {
        draft.fields[i] = string_of(fields[i]);
        if (fields[i].kind == SL_VALUE_STRING || i == SL_DATA_COLUMN_TYPES || i == SL_DATA_MODS)
            continue;
        if (fields[i].kind == SL_VALUE_BOOL && sl_data_field_is_flag(i))
            draft.fields[i] = fields[i].flag ? SL_LITERAL("true") : SL_LITERAL("false");
        else if (fields[i].kind != SL_VALUE_NULL)
            return sl_decoder_bad_field(sl_data_field_names[i].data, err);
    }
    sl_value types = fields[SL_DATA_COLUMN_TYPES];
    if (types.kind != SL_VALUE_LIST ||
        !sl_column_cache_get(&decoder->columns, types.bytes, parse_columns, places, &draft.columns))
        draft.bad_field = "column_types";
    else
        draft.bad_field = read_mods(decoder, places, fields[SL_DATA_MODS]);
    return sl_decoder_deliver(decoder, &draft, err);
}

static sl_status decode_heartbeat(sl_decoder *decoder, const sl_googlesql_fields *places,
                                  sl_value record, sl_error *err) {
    sl_value fields[SL_COUNT(places->heartbeat)];
    if (!READ_STRUCT(record, places->heartbeat, fields))
        return sl_decoder_bad_field("heartbeat_record", err);
    if (fields[0].kind == SL_VALUE_NULL)
        return SL_OK;
    sl_time time;
    SL_TRY(sl_decoder_time(string_of(fields[0]), "a heartbeat's timestamp", &time, err));
    decoder->handler->heartbeat(decoder->context, time);
    return SL_OK;
}

static bool read_child(const sl_googlesql_fields *places, sl_value value, sl_children *children) {
    sl_value fields[SL_COUNT(places->child)];
    if (!READ_STRUCT(value, places->child, fields) ||
        !sl_decoder_is_token(string_of(fields[CHILD_TOKEN])))
        return false;
    sl_child *child = sl_children_add(children, fields[CHILD_TOKEN].bytes);
    sl_wire parents = sl_list_scan(fields[CHILD_PARENTS]);
    for (sl_value parent; sl_list_next(&parents, &parent);) {
        if (sl_decoder_is_token(string_of(parent)))
            sl_string_list_add(&child->parents, parent.bytes);
        else if (parent.kind == SL_VALUE_STRING ? parent.bytes.size > 0
                                                : parent.kind != SL_VALUE_NULL)
            return false;
    }
    return !parents.failed;
}

static sl_status decode_children(sl_decoder *decoder, const sl_googlesql_fields *places,
                                 sl_value record, sl_error *err) {
    sl_value fields[SL_COUNT(places->children)];
    if (!READ_STRUCT(record, places->children, fields))
        return sl_decoder_bad_field("child_partitions_record", err);
    if (fields[CHILDREN_START].kind == SL_VALUE_NULL && is_empty_list(fields[CHILDREN_LIST]))
        return SL_OK;
    sl_time start;
    SL_TRY(sl_decoder_time(string_of(fields[CHILDREN_START]), "start_timestamp", &start, err));

    SL_AUTO(sl_children_free) sl_children children = {0};
    sl_wire list = sl_list_scan(fields[CHILDREN_LIST]);
    for (sl_value child; !list.failed && sl_list_next(&list, &child);)
        list.failed = !read_child(places, child, &children);
    if (list.failed || children.count == 0)
        return sl_decoder_bad_field("child_partitions", err);
    return decoder->handler->children(decoder->context, start, &children, err);
}

typedef sl_status record_decoder(sl_decoder *decoder, const sl_googlesql_fields *places,
                                 sl_value record, sl_error *err);

static inline sl_status decode_each(sl_decoder *decoder, const sl_googlesql_fields *places,
                                    sl_value array, record_decoder *decode, sl_error *err) {
    sl_wire list = sl_list_scan(array);
    for (sl_value element; sl_list_next(&list, &element);)
        SL_TRY(decode(decoder, places, element, err));
    return list.failed ? sl_decoder_bad_field("an array of ChangeRecord", err) : SL_OK;
}

static sl_status decode_kinds(sl_decoder *decoder, const sl_googlesql_fields *places,
                              sl_value record, sl_error *err) {
    sl_value kinds[SL_COUNT(places->kinds)];
    if (!READ_STRUCT(record, places->kinds, kinds))
        return sl_decoder_bad_field("a field of ChangeRecord", err);
    SL_TRY(decode_each(decoder, places, kinds[KIND_DATA], decode_data, err));
    SL_TRY(decode_each(decoder, places, kinds[KIND_HEARTBEAT], decode_heartbeat, err));
    return decode_each(decoder, places, kinds[KIND_CHILDREN], decode_children, err);
}

sl_status sl_googlesql_decode(sl_decoder *decoder, const sl_googlesql_fields *places,
                              sl_value change_record, sl_error *err) {
    if (change_record.kind != SL_VALUE_LIST)
        return sl_decoder_bad_field("ChangeRecord", err);
    return decode_each(decoder, places, change_record, decode_kinds, err);
}
