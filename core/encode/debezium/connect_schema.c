#include "encode/debezium/connect_schema.h"

#include <ctype.h>

#include "base/text/identifier.h"
#include "encode/java_json.h"
#include "encode/names.h"

static const struct {
    const char *json, *avro;
} type_names[] = {
    [SL_CONNECT_BOOLEAN] = {"boolean", "boolean"}, [SL_CONNECT_INT32] = {"int32", "int"},
    [SL_CONNECT_INT64] = {"int64", "long"},        [SL_CONNECT_FLOAT] = {"float", "float"},
    [SL_CONNECT_DOUBLE] = {"double", "double"},    [SL_CONNECT_STRING] = {"string", "string"},
    [SL_CONNECT_BYTES] = {"bytes", "bytes"},       [SL_CONNECT_ARRAY] = {"array", "array"},
    [SL_CONNECT_STRUCT] = {"struct", "record"},
};

static void add_text_member(sl_buffer *out, const char *name, const char *text) {
    if (text == NULL)
        return;
    sl_buffer_printf(out, ",\"%s\":", name);
    sl_java_add_string(out, sl_text(text));
}

/* The JSON and Avro converters write these members in this order, the latter with a prefix. */
static void add_properties(sl_buffer *out, const sl_connect_schema *schema, const char *prefix) {
    if (schema->version > 0)
        sl_buffer_printf(out, ",\"%sversion\":%d", prefix, schema->version);
    if (schema->allowed != NULL) {
        sl_buffer_printf(out, ",\"%sparameters\":{\"allowed\":", prefix);
        sl_java_add_string(out, sl_text(schema->allowed));
        sl_buffer_add_char(out, '}');
    }
    if (schema->fallback != NULL) {
        sl_buffer_printf(out, ",\"%sdefault\":", prefix);
        sl_java_add_string(out, sl_text(schema->fallback));
    }
}

/* JSON -----------------------------------------------------------------------------------------*/

void sl_connect_add_json(sl_buffer *out, const sl_connect_schema *schema) {
    sl_buffer_printf(out, "{\"type\":\"%s\"", type_names[schema->type].json);
    if (schema->type == SL_CONNECT_ARRAY) {
        sl_buffer_add(out, SL_LITERAL(",\"items\":"));
        sl_connect_add_json(out, schema->members);
    } else if (schema->type == SL_CONNECT_STRUCT) {
        sl_buffer_add(out, SL_LITERAL(",\"fields\":["));
        for (size_t i = 0; i < schema->member_count; i++) {
            sl_buffer_add(out, sl_text(i > 0 ? "," : ""));
            sl_connect_add_json(out, &schema->members[i]);
        }
        sl_buffer_add_char(out, ']');
    }
    sl_buffer_printf(out, ",\"optional\":%s", schema->is_optional ? "true" : "false");
    add_text_member(out, "name", schema->name);
    add_properties(out, schema, "");
    add_text_member(out, "field", schema->field);
    sl_buffer_add_char(out, '}');
}

/* Avro -----------------------------------------------------------------------------------------*/

static bool is_name_character(char c) {
    return (uint8_t)c < 0x80 && (isalnum((uint8_t)c) || c == '_');
}

static bool has_field(const sl_connect_schema *parent, const char *name) {
    for (size_t i = 0; i < parent->member_count; i++)
        if (strcmp(parent->members[i].field, name) == 0)
            return true;
    return false;
}

static void add_field_name(sl_buffer *out, const sl_connect_schema *parent, const char *name) {
    size_t start = out->size;
    sl_identifier_add(out, sl_text(name));
    while (strcmp(sl_buffer_text(out) + start, name) != 0 && has_field(parent, out->data + start))
        sl_buffer_add(out, SL_AVRO_NAME_TIEBREAK);
}

/* An underscore for each forbidden character, and before a part that is empty or starts with a
 * digit. Owns: the caller. */
static char *adjust_name(const char *dotted_name) {
    sl_buffer name = {0};
    for (sl_bytes rest = sl_text(dotted_name), part; sl_bytes_split(&rest, '.', &part);) {
        if (name.size > 0)
            sl_buffer_add_char(&name, '.');
        if (part.size == 0 || sl_is_digit(part.data[0]))
            sl_buffer_add_char(&name, '_');
        for (const char *at = part.data; at < part.data + part.size; at++)
            if (((uint8_t)*at & 0xC0) != 0x80) /* It starts a character. */
                sl_buffer_add(&name, (sl_bytes){is_name_character(*at) ? at : "_", 1});
    }
    return sl_buffer_text(&name);
}

/* Names are spelled as Java's Avro spells them, without the enclosing record's namespace, so that a
 * registry that compares texts finds Debezium's schema. */
typedef struct avro_scope {
    sl_string_list *defined; /* The full names of the records so far. */
    sl_bytes namespace;
} avro_scope;

static void add_avro(sl_buffer *out, const sl_connect_schema *schema, avro_scope scope);

static sl_bytes namespace_of(const char *name) {
    const char *dot = strrchr(name, '.');
    SL_ASSERT(dot != NULL);
    return (sl_bytes){name, (size_t)(dot - name)};
}

static void add_record_members(sl_buffer *out, const sl_connect_schema *schema, const char *name,
                               avro_scope outer) {
    avro_scope scope = {outer.defined, namespace_of(name)};
    sl_string_list_add(scope.defined, sl_text(name));
    add_text_member(out, "name", name + scope.namespace.size + 1);
    if (!sl_bytes_equal(scope.namespace, outer.namespace))
        sl_buffer_printf(out, ",\"namespace\":\"%.*s\"", SL_SPAN(scope.namespace));
    sl_buffer_add(out, SL_LITERAL(",\"fields\":["));
    for (size_t i = 0; i < schema->member_count; i++) {
        const sl_connect_schema *member = &schema->members[i];
        sl_buffer_printf(out, "%s{\"name\":\"", i > 0 ? "," : "");
        add_field_name(out, schema, member->field);
        sl_buffer_add(out, SL_LITERAL("\",\"type\":"));
        add_avro(out, member, scope);
        add_text_member(out, "default", member->fallback);
        if (member->is_optional && member->fallback == NULL)
            sl_buffer_add(out, SL_LITERAL(",\"default\":null"));
        sl_buffer_add_char(out, '}');
    }
    sl_buffer_add_char(out, ']');
}

static void add_required(sl_buffer *out, const sl_connect_schema *schema, avro_scope scope) {
    const char *type = type_names[schema->type].avro;
    if (schema->name == NULL && schema->type != SL_CONNECT_ARRAY) {
        sl_buffer_printf(out, "\"%s\"", type);
        return;
    }
    SL_AUTO_FREE char *name = schema->name != NULL ? adjust_name(schema->name) : NULL;
    if (name != NULL && sl_string_list_has(scope.defined, name)) {
        bool is_near = sl_bytes_equal(namespace_of(name), scope.namespace);
        sl_buffer_printf(out, "\"%s\"", is_near ? name + scope.namespace.size + 1 : name);
        return;
    }
    sl_buffer_printf(out, "{\"type\":\"%s\"", type);
    if (schema->type == SL_CONNECT_ARRAY) {
        sl_buffer_add(out, SL_LITERAL(",\"items\":"));
        add_avro(out, schema->members, scope);
    } else if (schema->type == SL_CONNECT_STRUCT) {
        SL_ASSERT(name != NULL);
        add_record_members(out, schema, name, scope);
    }
    add_properties(out, schema, "connect.");
    add_text_member(out, "connect.name", name);
    sl_buffer_add_char(out, '}');
}

/* A union starts with the type of its default. */
static void add_avro(sl_buffer *out, const sl_connect_schema *schema, avro_scope scope) {
    if (schema->is_optional)
        sl_buffer_add(out, sl_text(schema->fallback == NULL ? "[\"null\"," : "["));
    add_required(out, schema, scope);
    if (schema->is_optional)
        sl_buffer_add(out, sl_text(schema->fallback == NULL ? "]" : ",\"null\"]"));
}

void sl_connect_add_avro(sl_buffer *out, const sl_connect_schema *schema) {
    SL_AUTO(sl_string_list_free) sl_string_list defined = {0};
    add_avro(out, schema, (avro_scope){&defined, SL_LITERAL("")});
}
