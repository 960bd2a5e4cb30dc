#include "parquet/avro_schema.h"

#include "avro/type_tree.h"

/* A named type may be used many times, and within itself, so a short schema can pass these. */
enum { MAX_FIELDS = 1 << 16, MAX_DEPTH = 96, MAX_NAME_BYTES = 1024 };

static sl_status add_field(sl_parquet_schema *schema, sl_parquet_field *parent, sl_bytes name,
                           const sl_avro_type *type, sl_error *err);

/* False if there is none. */
static bool choose_type(const sl_avro_type *type, sl_parquet_field *field) {
    static const struct {
        sl_avro_kind kind;
        sl_avro_meaning meaning;
        sl_parquet_type type;
    } matches[] = {{SL_AVRO_BOOLEAN, SL_AVRO_PLAIN, SL_PARQUET_BOOLEAN},
                   {SL_AVRO_INT, SL_AVRO_PLAIN, SL_PARQUET_INT32},
                   {SL_AVRO_INT, SL_AVRO_DATE, SL_PARQUET_DATE},
                   {SL_AVRO_LONG, SL_AVRO_PLAIN, SL_PARQUET_INT64},
                   {SL_AVRO_LONG, SL_AVRO_TIMESTAMP, SL_PARQUET_TIMESTAMP},
                   {SL_AVRO_FLOAT, SL_AVRO_PLAIN, SL_PARQUET_FLOAT},
                   {SL_AVRO_DOUBLE, SL_AVRO_PLAIN, SL_PARQUET_DOUBLE},
                   {SL_AVRO_BYTES, SL_AVRO_PLAIN, SL_PARQUET_BYTES},
                   {SL_AVRO_BYTES, SL_AVRO_DECIMAL, SL_PARQUET_DECIMAL},
                   {SL_AVRO_STRING, SL_AVRO_PLAIN, SL_PARQUET_STRING},
                   {SL_AVRO_RECORD, SL_AVRO_PLAIN, SL_PARQUET_GROUP},
                   {SL_AVRO_ARRAY, SL_AVRO_PLAIN, SL_PARQUET_LIST},
                   {SL_AVRO_MAP, SL_AVRO_PLAIN, SL_PARQUET_MAP}};
    if (type->meaning == SL_AVRO_TIMESTAMP && type->scale != 6)
        return false;
    if (type->meaning == SL_AVRO_DECIMAL) {
        if (type->precision < SL_MAX(type->scale, 1) || type->precision > SL_PARQUET_DECIMAL_DIGITS)
            return false;
        field->precision = (int32_t)type->precision;
        field->scale = type->scale;
    }
    for (size_t i = 0; i < SL_COUNT(matches); i++) {
        if (matches[i].kind == type->kind && matches[i].meaning == type->meaning) {
            field->type = matches[i].type;
            return true;
        }
    }
    return false;
}

static sl_status refuse(const sl_parquet_field *field, const char *problem, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer path = {0};
    sl_parquet_add_path(&path, field);
    return sl_fail(err, SL_FATAL, "the field %.200s %s", sl_buffer_text(&path), problem);
}

static sl_status add_record_fields(sl_parquet_schema *schema, sl_parquet_field *group,
                                   const sl_avro_type *record, sl_error *err) {
    if (record->members.count == 0) {
        if (group->presence != SL_PARQUET_OPTIONAL)
            return refuse(group, "is an empty record that cannot be null", err);
        sl_parquet_schema_add(schema, group,
                              (sl_parquet_field){.name = SL_LITERAL("_empty"),
                                                 .type = SL_PARQUET_PLACEHOLDER,
                                                 .presence = SL_PARQUET_OPTIONAL});
    }
    SL_AUTO(sl_map_free) sl_map names = {0};
    SL_FOR_EACH (member, &record->members) {
        sl_bytes name = {member->label.data + 1, member->label.size - 2}; /* Less the quotes. */
        if (name.size > MAX_NAME_BYTES || memchr(name.data, '\\', name.size) != NULL)
            return refuse(group, "holds a name that is too long or is not an Avro name", err);
        if (sl_map_get(&names, name) != NULL)
            return refuse(group, "holds two fields of one name", err);
        sl_map_add(&names, name, member);
        SL_TRY(add_field(schema, group, name, member->type, err));
    }
    return SL_OK;
}

/* With the names that the specification gives. */
static sl_status add_items(sl_parquet_schema *schema, sl_parquet_field *collection,
                           const sl_avro_type *item, sl_error *err) {
    bool is_map = collection->type == SL_PARQUET_MAP;
    sl_parquet_field *repeated =
        sl_parquet_schema_add(schema, collection,
                              (sl_parquet_field){.name = sl_text(is_map ? "key_value" : "list"),
                                                 .type = SL_PARQUET_GROUP,
                                                 .presence = SL_PARQUET_REPEATED});
    if (is_map)
        sl_parquet_schema_add(
            schema, repeated,
            (sl_parquet_field){.name = SL_LITERAL("key"), .type = SL_PARQUET_STRING});
    return add_field(schema, repeated, sl_text(is_map ? "value" : "element"), item, err);
}

static sl_status add_field(sl_parquet_schema *schema, sl_parquet_field *parent, sl_bytes name,
                           const sl_avro_type *type, sl_error *err) {
    if (schema->fields.count >= MAX_FIELDS)
        return sl_fail(err, SL_FATAL, "it has more than the limit of %d fields", MAX_FIELDS);
    if (parent->depth >= MAX_DEPTH)
        return sl_fail(err, SL_FATAL, "its fields are nested more than %d deep", MAX_DEPTH);

    sl_parquet_field wanted = {.name = name};
    if (type->kind == SL_AVRO_UNION && type->members.count == 2 &&
        type->members.items[0].type->kind == SL_AVRO_NULL) {
        wanted.presence = SL_PARQUET_OPTIONAL;
        type = type->members.items[1].type;
    }
    bool has_type = choose_type(type, &wanted);
    sl_parquet_field *field = sl_parquet_schema_add(schema, parent, wanted);
    if (!has_type)
        return refuse(field,
                      type->kind == SL_AVRO_UNION ? "is a union other than [\"null\", T]"
                                                  : "has a type that is not supported",
                      err);
    if (field->type == SL_PARQUET_GROUP)
        return add_record_fields(schema, field, type, err);
    if (field->type == SL_PARQUET_LIST || field->type == SL_PARQUET_MAP)
        return add_items(schema, field, type->members.items[0].type, err);
    return SL_OK;
}

sl_status sl_parquet_schema_from_avro(sl_bytes json, sl_parquet_schema *schema, sl_error *err) {
    SL_AUTO(sl_avro_type_tree_free) sl_avro_type_tree tree = {0};
    if (sl_avro_type_tree_parse(json, &tree, err) != SL_OK)
        return sl_wrap(err, "invalid Avro schema");
    sl_parquet_field *root = sl_parquet_schema_add(
        schema, NULL, (sl_parquet_field){.name = SL_LITERAL("schema"), .type = SL_PARQUET_GROUP});
    sl_status status = tree.root->kind == SL_AVRO_RECORD && tree.root->members.count > 0
                           ? add_record_fields(schema, root, tree.root, err)
                           : sl_fail(err, SL_FATAL, "it is not a record with fields");
    return status == SL_OK ? SL_OK : sl_wrap(err, "the Avro schema has no Parquet form");
}
