/* A schema is held as a JSON value here, called a shape: an object of shapes for a struct; for an
 * array, the pair of its items' shape and whether they are required; and otherwise the name of
 * Connect's type. */
#include "encode/debezium/json_expansion.h"

#include <jansson.h>

#include "base/json/scanner.h"
#include "base/json/writer.h"
#include "encode/java_json.h"

/* Each object of an array gets the members of all, so the result can be far larger than the text.
 * A batch has many events, so the limit follows the text's size. */
enum { MAX_GROWTH_FACTOR = 32, SPARE_BYTES = 64 << 10, MAX_EXPANDED_BYTES = 64 << 20 };

#define TYPE_OF_NULL "bytes"

/* Inferring ------------------------------------------------------------------------------------*/

typedef struct inference {
    uint32_t keeps;
    bool has_failed;
} inference;

/* Connect's type for a scalar. A container's is only for comparing. */
static const char *type_of(const json_t *value) {
    json_int_t integer = json_integer_value(value);
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        return "struct";
    case JSON_ARRAY:
        return "array";
    case JSON_STRING:
        return "string";
    case JSON_INTEGER:
        return integer >= INT32_MIN && integer <= INT32_MAX ? "int32" : "int64";
    case JSON_REAL:
        return "double";
    case JSON_NULL:
        return TYPE_OF_NULL;
    default:
        return "boolean";
    }
}

static json_t *infer(inference *self, json_t *value);

static json_t *infer_struct(inference *self, json_t *object) {
    json_t *shape = json_object(), *member;
    const char *name;
    json_object_foreach (object, name, member) {
        json_t *inferred = infer(self, member);
        if (inferred == NULL)
            continue;
        self->has_failed |= *name == '\0';
        json_object_set_new(shape, name, inferred);
    }
    return shape;
}

/* A member keeps the first shape that it had, unless that was a null's. */
static void merge_members(json_t *shape, json_t *other) {
    const char *name;
    json_t *member;
    json_object_foreach (other, name, member) {
        const json_t *known = json_object_get(shape, name);
        if (known == NULL || sl_same_text(json_string_value(known), TYPE_OF_NULL))
            json_object_set(shape, name, member);
    }
}

/* Gives whether they differ, if only in the order of their members. */
static bool merge_objects(inference *self, json_t *shape, json_t *array) {
    SL_AUTO_FREE char *first = json_dumps(shape, JSON_COMPACT);
    bool has_passed_first = false, do_differ = false;
    json_t *item;
    size_t i;
    json_array_foreach (array, i, item) {
        if (json_is_object(item) && has_passed_first) {
            json_auto_t *other = infer_struct(self, item);
            SL_AUTO_FREE char *text = do_differ ? NULL : json_dumps(other, JSON_COMPACT);
            do_differ = !sl_same_text(first, text);
            merge_members(shape, other);
        }
        has_passed_first |= json_is_object(item);
    }
    return do_differ;
}

/* Fails unless the items that are not null have one type. Objects that differ make the items
 * required. */
static json_t *infer_array(inference *self, json_t *array) {
    json_t *sample = json_null(), *item;
    size_t i;
    json_array_foreach (array, i, item) {
        if (json_is_null(sample))
            sample = item;
        self->has_failed |= !json_is_null(item) && strcmp(type_of(item), type_of(sample)) != 0;
    }
    json_t *items = infer(self, sample);
    self->has_failed |= items == NULL;
    bool are_required = json_is_object(sample) && merge_objects(self, items, array);
    return json_pack("[o?b]", items, are_required);
}

/* NULL for a value that is left out. Owns: the caller. */
static json_t *infer(inference *self, json_t *value) {
    if (json_is_object(value))
        return infer_struct(self, value);
    if (json_array_size(value) > 0)
        return infer_array(self, value);
    if (json_is_array(value))
        return self->keeps & SL_EXPANSION_KEEPS_EMPTY_ARRAYS ? json_pack("[sb]", "string", false)
                                                             : NULL;
    if (json_is_null(value) && !(self->keeps & SL_EXPANSION_KEEPS_NULLS))
        return NULL;
    return json_string(type_of(value));
}

/* Writing. Each function gives false once the output has passed `limit`. -----------------------*/

typedef struct output {
    sl_buffer *out;
    size_t limit;
} output;

static bool is_blank(const char *name) {
    return name == NULL || sl_bytes_trim(sl_text(name)).size == 0;
}

static bool has_required_items(const json_t *shape) {
    return json_is_true(json_array_get(shape, 1));
}

/* What a schema says beside its shape. The texts may be NULL. */
typedef struct label {
    const char *name, *field;
    bool is_required;
} label;

static bool add_schema(output to, json_t *shape, label own);

/* A struct is named by the path to it. */
static bool add_fields(output to, json_t *shape, const char *name) {
    const char *field, *comma = "";
    json_t *member;
    sl_buffer_add(to.out, SL_LITERAL(",\"fields\":["));
    json_object_foreach (shape, field, member) {
        SL_AUTO_FREE char *path = json_is_string(member) ? NULL
                                  : is_blank(name)       ? sl_strdup(field)
                                                         : sl_format("%s.%s", name, field);
        sl_buffer_add(to.out, sl_text(comma));
        comma = ",";
        if (!add_schema(to, member, (label){.name = path, .field = field}))
            return false;
    }
    sl_buffer_add_char(to.out, ']');
    return true;
}

static bool add_schema(output to, json_t *shape, label own) {
    json_t *items = json_array_get(shape, 0);
    sl_buffer_printf(to.out, "{\"type\":\"%s\"",
                     json_is_string(shape) ? json_string_value(shape) : type_of(shape));
    if (items != NULL) {
        sl_buffer_add(to.out, SL_LITERAL(",\"items\":"));
        if (!add_schema(to, items,
                        (label){.name = json_is_object(items) ? own.name : NULL,
                                .is_required = has_required_items(shape)}))
            return false;
    }
    if (json_is_object(shape) && !add_fields(to, shape, own.name))
        return false;
    sl_buffer_add(to.out, SL_LITERAL(",\"optional\":"));
    sl_json_add_bool(to.out, !own.is_required);
    if (json_is_object(shape) && own.name != NULL) {
        sl_buffer_add(to.out, SL_LITERAL(",\"name\":"));
        sl_java_add_string(to.out, sl_text(own.name));
    }
    if (own.field != NULL) {
        sl_buffer_add(to.out, SL_LITERAL(",\"field\":"));
        sl_java_add_string(to.out, sl_text(own.field));
    }
    sl_buffer_add_char(to.out, '}');
    return to.out->size <= to.limit;
}

static void add_scalar(sl_buffer *out, const json_t *value) {
    if (json_is_string(value))
        sl_java_add_string(out, (sl_bytes){json_string_value(value), json_string_length(value)});
    else if (json_is_integer(value))
        sl_buffer_add_int(out, json_integer_value(value));
    else if (json_is_real(value))
        sl_java_add_double(out, json_real_value(value));
    else
        sl_json_add_bool(out, json_is_true(value));
}

static bool add_value(output to, json_t *shape, const json_t *value);

static bool add_struct(output to, json_t *shape, const json_t *object) {
    const char *name, *comma = "";
    json_t *member;
    sl_buffer_add_char(to.out, '{');
    json_object_foreach (shape, name, member) {
        sl_buffer_add(to.out, sl_text(comma));
        comma = ",";
        sl_java_add_string(to.out, sl_text(name));
        sl_buffer_add_char(to.out, ':');
        if (!add_value(to, member, json_object_get(object, name)))
            return false;
    }
    sl_buffer_add_char(to.out, '}');
    return true;
}

static bool add_array(output to, json_t *shape, const json_t *array) {
    sl_buffer_add_char(to.out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        sl_buffer_add(to.out, sl_text(i > 0 ? "," : ""));
        const json_t *item = json_array_get(array, i);
        if ((json_is_null(item) && has_required_items(shape)) ||
            !add_value(to, json_array_get(shape, 0), item))
            return false;
    }
    sl_buffer_add_char(to.out, ']');
    return true;
}

/* Also false for a value that is not of its shape. `value` may be NULL. */
static bool add_value(output to, json_t *shape, const json_t *value) {
    if (value == NULL || json_is_null(value))
        sl_buffer_add(to.out, SL_LITERAL("null"));
    else if (json_is_object(value))
        return json_is_object(shape) && add_struct(to, shape, value);
    else if (json_is_array(value))
        return json_is_array(shape) && add_array(to, shape, value);
    else if (sl_same_text(json_string_value(shape), type_of(value)))
        add_scalar(to.out, value);
    else
        return false;
    return to.out->size <= to.limit;
}

static bool add_document(output to, json_t *shape, const json_t *document, const char *name) {
    if (name == NULL)
        return add_value(to, shape, document);
    sl_buffer_add(to.out, SL_LITERAL("{\"schema\":"));
    if (!add_schema(to, shape, (label){.name = name}))
        return false;
    sl_buffer_add(to.out, SL_LITERAL(",\"payload\":"));
    bool is_whole = add_value(to, shape, document);
    sl_buffer_add_char(to.out, '}');
    return is_whole;
}

sl_expansion_outcome sl_json_expand(sl_buffer *out, sl_bytes text, sl_expansion how) {
    if (text.size == 0 || text.data[0] != '{')
        return SL_LEFT_AS_TEXT;
    /* Jackson ignores what follows the document. Where only one of our two readers takes the text,
     * it is JSON that passes a limit of the other. */
    sl_json scanner = sl_json_scan(text);
    bool is_scanned = sl_json_next(&scanner, &(sl_json_value){0});
    json_error_t problem;
    json_auto_t *document =
        json_loadb(text.data, text.size, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &problem);
    /* Connect has no type for an integer of over 64 bits. */
    if (document == NULL && sl_bytes_start_with(sl_text(problem.text), SL_LITERAL("too big")))
        return SL_LEFT_AS_TEXT;
    if (!is_scanned || document == NULL)
        return is_scanned || document != NULL ? SL_NOT_EXPANDABLE : SL_LEFT_AS_TEXT;

    inference inferred = {.keeps = how.keeps};
    json_auto_t *shape = infer(&inferred, document);
    if (inferred.has_failed)
        return SL_LEFT_AS_TEXT;
    size_t start = out->size;
    output to = {out, start + SL_MIN(MAX_GROWTH_FACTOR * text.size + SPARE_BYTES,
                                     (size_t)MAX_EXPANDED_BYTES)};
    if (add_document(to, shape, document, how.schema_name))
        return SL_EXPANDED;
    bool is_too_large = out->size > to.limit;
    out->size = start;
    return is_too_large ? SL_NOT_EXPANDABLE : SL_LEFT_AS_TEXT;
}
