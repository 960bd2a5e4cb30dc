#include "cli/verify/node.h"

#include "avro/reader.h"

/* Avro -----------------------------------------------------------------------------------------*/

SL_INLINE const sl_avro_member *take_choice(sl_bytes *in, const sl_avro_type *type) {
    int64_t index;
    return sl_avro_try_long(in, &index) && (uint64_t)index < type->members.count
               ? &type->members.items[index]
               : NULL;
}

SL_INLINE sl_json_value name_of(const sl_avro_member *member) {
    return (sl_json_value){SL_JSON_STRING, false, {member->label.data + 1, member->label.size - 2}};
}

/* Starts the next run of an array's or a map's items, each of which takes a byte at least. */
static bool take_count(sl_bytes *in, int64_t *count) {
    int64_t ignored_size;
    if (!sl_avro_try_long(in, count) || *count == INT64_MIN ||
        (*count < 0 && !sl_avro_try_long(in, &ignored_size)))
        return false;
    *count = *count < 0 ? -*count : *count;
    return (uint64_t)*count <= in->size;
}

static bool take_compound(sl_bytes *in, int depth, sl_node *node);

SL_INLINE bool take_avro(sl_bytes *in, const sl_avro_type *type, int depth, sl_node *node) {
    const sl_avro_member *chosen;
    if (type->kind == SL_AVRO_UNION) {
        if ((chosen = take_choice(in, type)) == NULL)
            return false;
        type = chosen->type;
    }
    *node = (sl_node){type, {SL_JSON_NUMBER, false, {in->data, 0}}};
    sl_json_value *value = &node->value;
    int64_t number;
    switch (type->kind) {
    case SL_AVRO_NULL:
        value->kind = SL_JSON_NULL;
        return true;
    case SL_AVRO_BOOLEAN:
        value->kind = in->size > 0 && in->data[0] != 0 ? SL_JSON_TRUE : SL_JSON_FALSE;
        return sl_bytes_take(in, 1, &value->text);
    case SL_AVRO_INT:
    case SL_AVRO_LONG:
        if (!sl_avro_try_long(in, &number))
            return false;
        value->text.size = (size_t)(in->data - value->text.data);
        return true;
    case SL_AVRO_FLOAT:
        return sl_bytes_take(in, sizeof(float), &value->text);
    case SL_AVRO_DOUBLE:
        return sl_bytes_take(in, sizeof(double), &value->text);
    case SL_AVRO_FIXED:
        return sl_bytes_take(in, type->size, &value->text);
    case SL_AVRO_BYTES:
    case SL_AVRO_STRING:
        value->kind = SL_JSON_STRING;
        return sl_avro_try_bytes(in, &value->text);
    case SL_AVRO_ENUM:
        if ((chosen = take_choice(in, type)) != NULL)
            *value = name_of(chosen);
        return chosen != NULL;
    case SL_AVRO_RECORD:
    case SL_AVRO_ARRAY:
    case SL_AVRO_MAP:
        return take_compound(in, depth, node);
    case SL_AVRO_UNION: /* Avro has none directly within another. */
        break;
    }
    return false;
}

static bool skip_items(sl_bytes *in, const sl_avro_type *type, int depth) {
    sl_node item;
    sl_bytes name;
    for (int64_t left; take_count(in, &left);) {
        if (left == 0)
            return true;
        for (; left > 0; left--)
            if ((type->kind == SL_AVRO_MAP && !sl_avro_try_bytes(in, &name)) ||
                !take_avro(in, type->members.items[0].type, depth, &item))
                return false;
    }
    return false;
}

/* No format has an empty record within another. Refusing one keeps the work linear in the bytes. */
static bool take_compound(sl_bytes *in, int depth, sl_node *node) {
    const sl_avro_type *type = node->type;
    sl_bytes rest = *in;
    sl_node field;
    if (depth == SL_AVRO_MAX_DEPTH ||
        (type->kind != SL_AVRO_RECORD && !skip_items(&rest, type, depth + 1)))
        return false;
    for (size_t i = 0; type->kind == SL_AVRO_RECORD && i < type->members.count; i++)
        if (!take_avro(&rest, type->members.items[i].type, depth + 1, &field))
            return false;
    node->value.kind = type->kind == SL_AVRO_ARRAY ? SL_JSON_ARRAY : SL_JSON_OBJECT;
    return rest.size < in->size && sl_bytes_take(in, in->size - rest.size, &node->value.text);
}

SL_INLINE bool next_in_avro(sl_node_parts *parts, sl_json_value *name, sl_node *part) {
    const sl_avro_type *type = parts->type;
    const sl_avro_member *member = type->members.items;
    sl_bytes in = {parts->json.at, (size_t)(parts->json.end - parts->json.at)};
    bool is_sound =
        type->kind == SL_AVRO_RECORD || parts->left > 0 || take_count(&in, &parts->left);
    parts->is_over = !is_sound || parts->left == 0;
    if (!parts->is_over) {
        *name = (sl_json_value){.kind = SL_JSON_STRING};
        if (type->kind == SL_AVRO_RECORD) {
            member += type->members.count - (size_t)parts->left;
            *name = name_of(member);
        }
        parts->left--;
        is_sound = (type->kind != SL_AVRO_MAP || sl_avro_try_bytes(&in, &name->text)) &&
                   take_avro(&in, member->type, 0, part);
    }
    parts->json.at = in.data;
    parts->json.failed = !is_sound;
    return is_sound && !parts->is_over;
}

/* Either encoding ------------------------------------------------------------------------------*/

sl_node_parts sl_node_open(const sl_node *node) {
    sl_node_parts parts = {.type = node->type, .has_names = node->value.kind == SL_JSON_OBJECT};
    parts.is_over = !parts.has_names && node->value.kind != SL_JSON_ARRAY;
    if (parts.is_over)
        return parts;
    parts.json = sl_json_scan(node->value.text);
    if (node->type == NULL)
        sl_json_enter(&parts.json, parts.has_names ? '{' : '[');
    else if (node->type->kind == SL_AVRO_RECORD)
        parts.left = (int64_t)node->type->members.count;
    else if (node->type->kind != SL_AVRO_ARRAY && node->type->kind != SL_AVRO_MAP)
        parts.json.failed = true;
    return parts;
}

SL_INLINE bool next(sl_node_parts *parts, sl_json_value *name, sl_node *part) {
    if (parts->is_over || parts->json.failed)
        return false;
    if (parts->type != NULL)
        return next_in_avro(parts, name, part);
    part->type = NULL;
    *name = (sl_json_value){.kind = SL_JSON_STRING};
    parts->is_over =
        !(parts->has_names ? sl_json_member(&parts->json, name) : sl_json_element(&parts->json));
    return !parts->is_over && sl_json_next(&parts->json, &part->value);
}

bool sl_node_next(sl_node_parts *parts, sl_json_value *name, sl_node *part) {
    return next(parts, name, part);
}

/* Looks from *next on, and then from the start, since members mostly come in the names' order. */
SL_INLINE size_t find_name(sl_bytes name, const sl_bytes *names, size_t count, size_t *next) {
    for (size_t left = count, i = *next; left > 0; left--, i++) {
        i = i < count ? i : 0;
        if (names[i].size == name.size && sl_bytes_equal(name, names[i])) {
            *next = i + 1;
            return i;
        }
    }
    return count;
}

bool sl_node_pick(sl_node *object, const sl_bytes *names, size_t count, sl_node *found) {
    memset(found, 0, count * sizeof *found);
    if (object->value.kind != SL_JSON_OBJECT)
        return false;
    uint64_t sizes = 0; /* Most other members are told by the size of their names. */
    for (size_t i = 0; i < count; i++)
        sizes |= UINT64_C(1) << names[i].size % 64;
    sl_node_parts parts = sl_node_open(object);
    sl_json_value name;
    size_t next_name = 0;
    for (sl_node member; next(&parts, &name, &member);) {
        size_t place = sizes >> name.text.size % 64 & 1
                           ? find_name(name.text, names, count, &next_name)
                           : count;
        if (place < count)
            found[place] = member;
    }
    object->value.text.size = (size_t)(parts.json.at - object->value.text.data);
    return !parts.json.failed;
}

bool sl_node_integer(const sl_node *node, int64_t *number) {
    sl_bytes text = node->value.text;
    if (node->value.kind != SL_JSON_NUMBER)
        return false;
    return node->type == NULL ? sl_bytes_to_int64(text, number) : sl_avro_try_long(&text, number);
}

sl_bytes sl_node_text(const sl_node *node, sl_buffer *scratch) {
    sl_bytes text;
    scratch->size = 0;
    return node->value.kind == SL_JSON_STRING && sl_json_content(&node->value, scratch, &text)
               ? text
               : SL_LITERAL("");
}
