#include "spanner/client/type.h"

#include <inttypes.h>

#include "base/json/writer.h"
#include "base/protobuf.h"

enum { TYPE_CODE = 1, TYPE_ELEMENT = 2, TYPE_ANNOTATION = 4, TYPE_PROTO_NAME = 5 };

/* Indexed by TypeCode. */
static const char *const codes[] = {NULL,     "BOOL",  "INT64", "FLOAT64", "TIMESTAMP", "DATE",
                                    "STRING", "BYTES", "ARRAY", "STRUCT",  "NUMERIC",   "JSON",
                                    NULL,     "PROTO", "ENUM",  "FLOAT32", "INTERVAL",  "UUID"};
static const char *const annotations[] = {NULL, NULL, "PG_NUMERIC", "PG_JSONB", "PG_OID"};

/* A type code that is newer than this program is written as its number. */
static void add_enum(sl_buffer *out, uint64_t number, const char *const *names, size_t count) {
    if (number < count && names[number] != NULL)
        sl_json_add_string(out, sl_text(names[number]));
    else
        sl_buffer_printf(out, "\"%" PRIu64 "\"", number);
}

/* With the members sorted by name. An array's elements are never arrays. */
static bool add_type_json(sl_buffer *out, sl_bytes type, bool is_element) {
    uint64_t code = 0, annotation = 0;
    sl_wire wire = sl_wire_scan(type);
    for (sl_wire_field field; sl_wire_next(&wire, &field);) {
        if (field.tag == SL_WIRE_TAG(TYPE_CODE, SL_WIRE_VARINT))
            code = field.varint;
        else if (field.tag == SL_WIRE_TAG(TYPE_ANNOTATION, SL_WIRE_VARINT))
            annotation = field.varint;
    }
    sl_bytes element = sl_wire_find(type, TYPE_ELEMENT), name = sl_wire_find(type, TYPE_PROTO_NAME);
    sl_buffer_add_char(out, '{');
    if (element.size > 0) {
        sl_buffer_add(out, SL_LITERAL("\"array_element_type\":"));
        if (is_element || !add_type_json(out, element, true))
            return false;
        sl_buffer_add_char(out, ',');
    }
    sl_buffer_add(out, SL_LITERAL("\"code\":"));
    add_enum(out, code, codes, SL_COUNT(codes));
    if (name.size > 0) {
        sl_buffer_add(out, SL_LITERAL(",\"proto_type_fqn\":"));
        sl_json_add_string(out, name);
    }
    if (annotation != 0) {
        sl_buffer_add(out, SL_LITERAL(",\"type_annotation\":"));
        add_enum(out, annotation, annotations, SL_COUNT(annotations));
    }
    sl_buffer_add_char(out, '}');
    return !wire.failed && code != 0;
}

bool sl_type_add_json(sl_buffer *out, sl_bytes type) {
    return add_type_json(out, type, false);
}
