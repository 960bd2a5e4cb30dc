#include "fields.h"

#include <strings.h>

#include "base/json/document.h"

/* Each kind's name in SQL, and the older one that replies may have. */
static const char *const kind_names[][2] = {
    [FIELD_OTHER] = {"another type", ""},
    [FIELD_BOOL] = {"BOOL", "BOOLEAN"},
    [FIELD_INT64] = {"INT64", "INTEGER"},
    [FIELD_FLOAT64] = {"FLOAT64", "FLOAT"},
    [FIELD_NUMERIC] = {"NUMERIC", "DECIMAL"},
    [FIELD_BIGNUMERIC] = {"BIGNUMERIC", "BIGDECIMAL"},
    [FIELD_STRING] = {"STRING", "STRING"},
    [FIELD_BYTES] = {"BYTES", "BYTES"},
    [FIELD_JSON] = {"JSON", "JSON"},
    [FIELD_DATE] = {"DATE", "DATE"},
    [FIELD_TIMESTAMP] = {"TIMESTAMP", "TIMESTAMP"},
    [FIELD_RECORD] = {"RECORD", "STRUCT"},
};

static field_kind natural_kind(sl_type_code type) {
    switch (type) {
    case SL_TYPE_BOOL:
        return FIELD_BOOL;
    case SL_TYPE_INT64:
    case SL_TYPE_ENUM:
        return FIELD_INT64;
    case SL_TYPE_FLOAT32:
    case SL_TYPE_FLOAT64:
        return FIELD_FLOAT64;
    case SL_TYPE_NUMERIC:
        return FIELD_NUMERIC;
    case SL_TYPE_BYTES:
    case SL_TYPE_PROTO:
        return FIELD_BYTES;
    case SL_TYPE_JSON:
    case SL_TYPE_STRUCT:
        return FIELD_JSON;
    case SL_TYPE_DATE:
        return FIELD_DATE;
    case SL_TYPE_TIMESTAMP:
        return FIELD_TIMESTAMP;
    default:
        /* PostgreSQL's numeric too: BIGNUMERIC has no NaN, and rounds past 38 decimals. */
        return FIELD_STRING;
    }
}

field_type field_type_for(const bigquery_config *config, const sl_column_schema *column) {
    field_kind kind = natural_kind(column->type);
    if (column->is_array && config->arrays == ARRAYS_TEXT)
        return (field_type){FIELD_STRING, false};
    return (field_type){kind == FIELD_JSON && config->json == JSON_TEXT ? FIELD_STRING : kind,
                        column->is_array};
}

bool field_type_holds(field_type type, const sl_column_schema *column) {
    if (type.is_repeated != column->is_array)
        return column->is_array && type.kind == FIELD_STRING;
    field_kind natural = natural_kind(column->type);
    return type.kind == natural || (natural == FIELD_JSON && type.kind == FIELD_STRING) ||
           (natural == FIELD_NUMERIC && type.kind == FIELD_BIGNUMERIC);
}

char *field_type_in_sql(field_type type) {
    return sl_format(type.is_repeated ? "ARRAY<%s>" : "%s", kind_names[type.kind][0]);
}

bool field_rounds(const json_t *field) {
    return json_object_get(field, "precision") != NULL || json_object_get(field, "scale") != NULL;
}

char *field_describe(const json_t *field) {
    field_type type = field_type_of(field);
    if (type.kind != FIELD_OTHER)
        return field_type_in_sql(type);
    const char *name = sl_member_text(field, "type"), *scale = sl_member_text(field, "scale");
    SL_AUTO_FREE char *element =
        field_rounds(field) ? sl_format("%s(%s, %s)", name, sl_member_text(field, "precision"),
                                        *scale != '\0' ? scale : "0")
                            : sl_strdup(name);
    return sl_format(type.is_repeated ? "ARRAY<%s>" : "%s", element);
}

field_type field_type_of(const json_t *field) {
    field_type type = {.is_repeated = strcmp(sl_member_text(field, "mode"), "REPEATED") == 0};
    if (field_rounds(field))
        return type;
    const char *name = sl_member_text(field, "type");
    for (field_kind kind = FIELD_BOOL; kind <= FIELD_RECORD; kind++)
        if (strcmp(name, kind_names[kind][0]) == 0 || strcmp(name, kind_names[kind][1]) == 0)
            type.kind = kind;
    return type;
}

json_t *fields_find(const json_t *fields, const char *name) {
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (strcasecmp(sl_member_text(json_array_get(fields, i), "name"), name) == 0)
            return json_array_get(fields, i);
    return NULL;
}

json_t *fields_add(json_t *fields, const char *name, field_type type) {
    json_t *field = json_pack("{s:s, s:s, s:s}", "name", name, "type", kind_names[type.kind][0],
                              "mode", type.is_repeated ? "REPEATED" : "NULLABLE");
    SL_ASSERT(json_array_append_new(fields, field) == 0);
    return field;
}
