#include "avro/type_tree.h"

#include "base/json/document.h"
#include "base/json/writer.h"
#include "base/text/utf8.h"

enum { MAX_DECIMAL_SCALE = 1000, MAX_NAME_BYTES = 1024, MAX_SCHEMA_VALUES = 1 << 18 };

/* Where in the schema a type stands. */
typedef struct scope {
    sl_avro_type_tree *tree;
    sl_bytes namespace;
    int depth;
} scope;

static sl_status parse_type(scope at, const json_t *json, const sl_avro_type **type, sl_error *err);

static sl_bytes text_of(const json_t *json) {
    return (sl_bytes){json_string_value(json), json_string_length(json)};
}

/* The subject comes from the file, so it is made safe to show. */
static sl_status fail_about(sl_error *err, const char *problem, sl_bytes subject) {
    SL_AUTO(sl_buffer_free) sl_buffer shown = {0};
    sl_utf8_add_printable(&shown, (sl_bytes){subject.data, SL_MIN(subject.size, 200)});
    return sl_fail(err, SL_FATAL, "%s: %s", problem, sl_buffer_text(&shown));
}

static sl_status require(const json_t *object, const char *key, json_type expected,
                         const json_t **member, sl_error *err) {
    *member = json_object_get(object, key);
    if (*member == NULL || json_typeof(*member) != expected)
        return sl_fail(err, SL_FATAL, "a \"%s\" is missing or of the wrong kind", key);
    return SL_OK;
}

static bool find_kind(sl_bytes name, sl_avro_kind *kind) {
    static const char *const names[] = {
        [SL_AVRO_NULL] = "null",   [SL_AVRO_BOOLEAN] = "boolean", [SL_AVRO_INT] = "int",
        [SL_AVRO_LONG] = "long",   [SL_AVRO_FLOAT] = "float",     [SL_AVRO_DOUBLE] = "double",
        [SL_AVRO_BYTES] = "bytes", [SL_AVRO_STRING] = "string",   [SL_AVRO_RECORD] = "record",
        [SL_AVRO_ENUM] = "enum",   [SL_AVRO_FIXED] = "fixed",     [SL_AVRO_ARRAY] = "array",
        [SL_AVRO_MAP] = "map"};
    for (*kind = 0; *kind < SL_COUNT(names); ++*kind)
        if (sl_bytes_equal(name, sl_text(names[*kind])))
            return true;
    *kind = SL_AVRO_RECORD;
    return sl_bytes_equal(name, SL_LITERAL("error"));
}

/* Names ----------------------------------------------------------------------------------------*/

static char *qualify(sl_bytes name, sl_bytes namespace) {
    if (namespace.size == 0 || memchr(name.data, '.', name.size) != NULL)
        return sl_bytes_dup(name);
    return sl_format("%.*s.%.*s", SL_SPAN(namespace), SL_SPAN(name));
}

/* Also makes the type's namespace that of the scope. */
static sl_status define_name(scope *at, const json_t *json, sl_avro_type *type, sl_error *err) {
    const json_t *name, *namespace = json_object_get(json, "namespace");
    SL_TRY(require(json, "name", JSON_STRING, &name, err));
    type->full_name =
        qualify(text_of(name), json_is_string(namespace) ? text_of(namespace) : at->namespace);
    sl_bytes full_name = sl_text(type->full_name);
    if (full_name.size > MAX_NAME_BYTES) /* Every type within would repeat its namespace. */
        return fail_about(err, "a name is too long", full_name);
    if (sl_map_get(&at->tree->by_full_name, full_name) != NULL)
        return fail_about(err, "a name is defined twice", full_name);
    sl_map_add(&at->tree->by_full_name, full_name, type);

    const char *last_dot = strrchr(type->full_name, '.');
    at->namespace = (sl_bytes){full_name.data, last_dot ? (size_t)(last_dot - full_name.data) : 0};
    return SL_OK;
}

static sl_status resolve_name(scope at, sl_bytes name, const sl_avro_type **type, sl_error *err) {
    SL_AUTO_FREE char *full_name = qualify(name, at.namespace);
    *type = sl_map_get(&at.tree->by_full_name, sl_text(full_name));
    if (*type == NULL) /* There is no other way to spell a type that has no namespace. */
        *type = sl_map_get(&at.tree->by_full_name, name);
    return *type != NULL ? SL_OK : fail_about(err, "unknown type", name);
}

/* Types ----------------------------------------------------------------------------------------*/

static sl_avro_member *add_member(sl_avro_type *type, const json_t *name) {
    sl_avro_member *member = SL_PUSH(&type->members);
    *member = (sl_avro_member){0};
    if (name != NULL)
        sl_json_add_string(&member->label, text_of(name));
    return member;
}

static sl_status parse_record(scope at, const json_t *json, sl_avro_type *type, sl_error *err) {
    const json_t *fields, *name;
    SL_TRY(define_name(&at, json, type, err));
    SL_TRY(require(json, "fields", JSON_ARRAY, &fields, err));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        SL_TRY(require(field, "name", JSON_STRING, &name, err));
        SL_TRY(parse_type(at, json_object_get(field, "type"), &add_member(type, name)->type, err));
    }
    return SL_OK;
}

static sl_status parse_enum(scope at, const json_t *json, sl_avro_type *type, sl_error *err) {
    const json_t *symbols;
    SL_TRY(define_name(&at, json, type, err));
    SL_TRY(require(json, "symbols", JSON_ARRAY, &symbols, err));
    for (size_t i = 0; i < json_array_size(symbols); i++) {
        if (!json_is_string(json_array_get(symbols, i)))
            return sl_fail(err, SL_FATAL, "an enum's symbol is not a string");
        add_member(type, json_array_get(symbols, i));
    }
    return SL_OK;
}

static sl_status parse_fixed(scope at, const json_t *json, sl_avro_type *type, sl_error *err) {
    const json_t *size;
    SL_TRY(define_name(&at, json, type, err));
    SL_TRY(require(json, "size", JSON_INTEGER, &size, err));
    if (json_integer_value(size) < 0)
        return sl_fail(err, SL_FATAL, "a fixed has a negative size");
    type->size = (size_t)json_integer_value(size);
    return SL_OK;
}

/* As the specification asks, a logical type that is unknown or invalid is ignored. */
static void parse_meaning(const json_t *json, sl_avro_type *type) {
    static const struct {
        const char *name;
        sl_avro_kind kind;
        sl_avro_meaning meaning;
        int scale;
    } known[] = {{"date", SL_AVRO_INT, SL_AVRO_DATE, 0},
                 {"timestamp-millis", SL_AVRO_LONG, SL_AVRO_TIMESTAMP, 3},
                 {"timestamp-micros", SL_AVRO_LONG, SL_AVRO_TIMESTAMP, 6},
                 {"timestamp-nanos", SL_AVRO_LONG, SL_AVRO_TIMESTAMP, 9},
                 {"decimal", SL_AVRO_BYTES, SL_AVRO_DECIMAL, 0},
                 {"decimal", SL_AVRO_FIXED, SL_AVRO_DECIMAL, 0}};
    sl_bytes name = text_of(json_object_get(json, "logicalType"));
    for (size_t i = 0; i < SL_COUNT(known); i++) {
        if (known[i].kind == type->kind && sl_bytes_equal(name, sl_text(known[i].name))) {
            type->meaning = known[i].meaning;
            type->scale = known[i].scale;
        }
    }
    if (type->meaning != SL_AVRO_DECIMAL)
        return;
    type->precision = json_integer_value(json_object_get(json, "precision"));
    json_int_t scale = json_integer_value(json_object_get(json, "scale"));
    if (scale >= 0 && scale <= MAX_DECIMAL_SCALE)
        type->scale = (int)scale;
    else
        type->meaning = SL_AVRO_PLAIN;
}

static sl_status parse_details(scope at, const json_t *json, sl_avro_type *type, sl_error *err) {
    parse_meaning(json, type);
    switch (type->kind) {
    case SL_AVRO_RECORD:
        return parse_record(at, json, type, err);
    case SL_AVRO_ENUM:
        return parse_enum(at, json, type, err);
    case SL_AVRO_FIXED:
        return parse_fixed(at, json, type, err);
    case SL_AVRO_ARRAY:
        return parse_type(at, json_object_get(json, "items"), &add_member(type, NULL)->type, err);
    case SL_AVRO_MAP:
        return parse_type(at, json_object_get(json, "values"), &add_member(type, NULL)->type, err);
    case SL_AVRO_UNION:
        for (size_t i = 0; i < json_array_size(json); i++)
            SL_TRY(parse_type(at, json_array_get(json, i), &add_member(type, NULL)->type, err));
        return SL_OK;
    default:
        return SL_OK;
    }
}

static sl_status parse_type(scope at, const json_t *json, const sl_avro_type **type,
                            sl_error *err) {
    if (++at.depth > SL_AVRO_MAX_DEPTH)
        return sl_fail(err, SL_FATAL, "types are nested more than %d deep", SL_AVRO_MAX_DEPTH);
    sl_avro_kind kind = SL_AVRO_UNION;
    if (!json_is_array(json)) {
        const json_t *name = json_is_object(json) ? json_object_get(json, "type") : json;
        if (!json_is_string(name))
            return sl_fail(err, SL_FATAL, "a type is missing or is not a name");
        if (!find_kind(text_of(name), &kind) || (kind > SL_AVRO_STRING && name == json))
            return resolve_name(at, text_of(name), type, err);
    }
    sl_avro_type *added = *SL_PUSH(&at.tree->types) = sl_alloc(sizeof *added);
    added->kind = kind;
    *type = added;
    return parse_details(at, json, added, err);
}

sl_status sl_avro_type_tree_parse(sl_bytes json, sl_avro_type_tree *tree, sl_error *err) {
    if (sl_json_document_count_values(json) > MAX_SCHEMA_VALUES)
        return sl_fail(err, SL_FATAL, "it has more than the limit of %d JSON values",
                       MAX_SCHEMA_VALUES);
    json_error_t problem;
    json_auto_t *root =
        json_loadb(json.data, json.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (root == NULL)
        return fail_about(err, "not JSON", sl_text(problem.text));
    return parse_type((scope){.tree = tree}, root, &tree->root, err);
}

void sl_avro_type_tree_free(sl_avro_type_tree *tree) {
    for (size_t i = 0; i < tree->types.count; i++) {
        sl_avro_type *type = tree->types.items[i];
        for (size_t j = 0; j < type->members.count; j++)
            sl_buffer_free(&type->members.items[j].label);
        free(type->members.items);
        free(type->full_name);
        free(type);
    }
    free(tree->types.items);
    sl_map_free(&tree->by_full_name);
    *tree = (sl_avro_type_tree){0};
}
