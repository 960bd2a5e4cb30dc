#include "schema_diff.h"

static const char *text_of(const json_t *object, const char *member) {
    const char *text = json_string_value(json_object_get(object, member));
    return text != NULL ? text : "";
}

/* The T of ["null", T] or [T, "null"], and any other type as it is. */
static const json_t *without_null(const json_t *type) {
    for (size_t i = 0; json_array_size(type) == 2 && i < 2; i++) {
        const char *name = json_string_value(json_array_get(type, i));
        if (name != NULL && strcmp(name, "null") == 0)
            return json_array_get(type, 1 - i);
    }
    return type;
}

/* NULL if there is no such field. */
static const json_t *type_of(const json_t *fields, const char *name) {
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (strcmp(text_of(json_array_get(fields, i), "name"), name) == 0)
            return without_null(json_object_get(json_array_get(fields, i), "type"));
    return NULL;
}

/* The first of `before` and `after` defines the row, and the other only names it. */
static const json_t *columns_of(const json_t *schema) {
    const json_t *fields = json_object_get(schema, "fields");
    const json_t *before = json_object_get(type_of(fields, "before"), "fields");
    const json_t *after = json_object_get(type_of(fields, "after"), "fields");
    return before != NULL ? before : after != NULL ? after : fields;
}

static void add_type(sl_buffer *out, const json_t *type) {
    for (; json_object_get(type, "items") != NULL;
         type = without_null(json_object_get(type, "items")))
        sl_buffer_add(out, SL_LITERAL("array of "));
    const char *name = json_is_string(type)                    ? json_string_value(type)
                       : json_is_array(type)                   ? "union"
                       : *text_of(type, "logicalType") != '\0' ? text_of(type, "logicalType")
                                                               : text_of(type, "type");
    sl_buffer_printf(out, "%.32s", name);
}

typedef struct difference_list {
    sl_buffer *out;
    size_t count;
} difference_list;

/* A type is NULL where the column is missing. */
static void compare(difference_list *list, const char *name, const json_t *was, const json_t *is) {
    if (json_equal(was, is) || ++list->count > SCHEMA_DIFF_MAX_SHOWN)
        return;
    sl_buffer_printf(list->out, "%scolumn %.128s is %s",
                     list->count == 1 ? ". Against the subject's latest version, " : ", ", name,
                     was == NULL  ? "added"
                     : is == NULL ? "dropped"
                                  : "retyped from ");
    if (was == NULL || is == NULL)
        return;
    add_type(list->out, was);
    sl_buffer_add(list->out, SL_LITERAL(" to "));
    add_type(list->out, is);
}

/* Retyped columns come first: they are the likely cause, and the list may be cut. */
static void compare_columns(const json_t *old, const json_t *new, sl_buffer *out) {
    difference_list list = {.out = out};
    for (size_t i = 0; i < json_array_size(new); i++) {
        const char *name = text_of(json_array_get(new, i), "name");
        if (type_of(old, name) != NULL)
            compare(&list, name, type_of(old, name), type_of(new, name));
    }
    for (size_t i = 0; i < json_array_size(new); i++) {
        const char *name = text_of(json_array_get(new, i), "name");
        if (type_of(old, name) == NULL)
            compare(&list, name, NULL, type_of(new, name));
    }
    for (size_t i = 0; i < json_array_size(old); i++) {
        const char *name = text_of(json_array_get(old, i), "name");
        if (type_of(new, name) == NULL)
            compare(&list, name, type_of(old, name), NULL);
    }
    if (list.count > SCHEMA_DIFF_MAX_SHOWN)
        sl_buffer_printf(out, ", and %zu more differ", list.count - SCHEMA_DIFF_MAX_SHOWN);
}

char *schema_full_name(const json_t *schema) {
    const char *space = text_of(schema, "namespace"), *name = text_of(schema, "name");
    return *space == '\0' || strchr(name, '.') != NULL ? sl_strdup(name)
                                                       : sl_format("%s.%s", space, name);
}

void schema_diff_explain(sl_bytes latest_json, sl_bytes refused_json, sl_buffer *out) {
    json_auto_t *latest = json_loadb(latest_json.data, latest_json.size, 0, NULL);
    json_auto_t *refused = json_loadb(refused_json.data, refused_json.size, 0, NULL);
    if (columns_of(latest) == NULL || columns_of(refused) == NULL)
        return;
    SL_AUTO_FREE char *theirs = schema_full_name(latest);
    SL_AUTO_FREE char *ours = schema_full_name(refused);
    if (strcmp(theirs, ours) == 0)
        compare_columns(columns_of(latest), columns_of(refused), out);
    else
        sl_buffer_printf(out,
                         ". The subject's latest version is another record, %.256s, not %.256s",
                         theirs, ours);
}
