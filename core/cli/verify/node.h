/* One value of an encoded record, in Avro or JSON, so that what reads a record is written once for
 * both. It trusts none of its input, and allocates nothing.
 * Owns: nothing; a node points into the record and its schema. Thread: any. */
#pragma once

#include "avro/type_tree.h"
#include "base/json/scanner.h"

/* A zeroed one is absent, and of the kind SL_JSON_NULL. In Avro, a union is the value of its
 * branch, a record or a map is an object, and strings, bytes and symbols are strings. Any other
 * scalar is a number whose text is its encoding. */
typedef struct sl_node {
    const sl_avro_type *type; /* NULL in JSON. */
    sl_json_value value;
} sl_node;

static inline bool sl_node_is_null(const sl_node *node) {
    return node->value.kind == SL_JSON_NULL;
}

/* Whether it is null, or an object or array with nothing in it. Any part would take more bytes. */
static inline bool sl_node_is_empty(const sl_node *node) {
    return sl_node_is_null(node) || node->value.text.size <= strlen("{}");
}

/* The record that `bytes` start with, of which nothing is checked yet. */
static inline sl_node sl_node_record(sl_bytes bytes, const sl_avro_type *type) {
    return (sl_node){type, {SL_JSON_OBJECT, false, bytes}};
}

/* Walks an object or an array. Any other node has no parts. */
typedef struct sl_node_parts {
    const sl_avro_type *type;
    sl_json json; /* In Avro too, it holds the place and the failure. */
    bool has_names, is_over;
    int64_t left; /* In this run of an Avro array or map; or the fields that a record has left. */
} sl_node_parts;

sl_node_parts sl_node_open(const sl_node *node);
/* False at the end, and at damage, which sets parts->json.failed. */
bool sl_node_next(sl_node_parts *parts, sl_json_value *name, sl_node *part);

/* Fills found[i] with the member names[i], or else zeroes it, and cuts the node's text to the
 * object's true length. False if the object is damaged. */
SL_MUST_USE bool sl_node_pick(sl_node *object, const sl_bytes *names, size_t count, sl_node *found);

SL_MUST_USE bool sl_node_integer(const sl_node *node, int64_t *number);
/* A string's content, for which `scratch` may be emptied and used. Empty for any other node. */
sl_bytes sl_node_text(const sl_node *node, sl_buffer *scratch);
