#include "cli/verify/row_hasher.h"

#include <math.h>

#include "base/hash.h"
#include "encode/avro_reader/datum.h"
#include "encode/avro_reader/logical_types.h"
#include "encode/mask.h"
#include "model/key.h"

typedef struct field {
    sl_bytes name;      /* As records have it. */
    struct field *next; /* The one that last followed it in a record. */
    /* A column that is masked with a constant says no more than one that is absent, as it is from
     * the records that are older than the column. So the constant counts as NULL. */
    bool is_constant;
    uint64_t constant;
    /* In the change at hand, for a key column. */
    sl_node value;
    int64_t nanos;
} field;

struct sl_row_hasher {
    sl_columns columns;
    field *fields, start;
    uint64_t *cells;
    sl_map by_name;
    sl_avro_type_tree schema; /* Holds the fields' names. */
    sl_buffer object, key, text, spelling;
};

sl_status sl_row_hasher_new(const sl_table_plan *plan, sl_row_hasher **out, sl_error *err) {
    const sl_format_config *config = plan->setup->format_config;
    sl_row_hasher *self = *out = sl_alloc(sizeof *self);
    self->columns = sl_columns_copy(plan->format->describe != NULL ? plan->columns : plan->listed);
    self->fields = sl_alloc(self->columns.count * sizeof *self->fields);
    self->cells = sl_alloc(self->columns.count * sizeof *self->cells);
    SL_TRY(sl_avro_type_tree_parse(plan->schema->json, &self->schema, err));
    const sl_avro_type *row = sl_record_row_type(config, self->schema.root);
    for (size_t i = 0; i < self->columns.count; i++) {
        field *own = &self->fields[i];
        sl_mask mask;
        own->name = self->columns.items[i].name;
        own->is_constant = sl_mask_find(config->mask_columns, plan->table, own->name.data, &mask) &&
                           mask.kind == SL_MASK_CONSTANT;
        if (row != NULL) {
            const sl_buffer *quoted = &row->members.items[i].label;
            own->name = (sl_bytes){quoted->data + 1, quoted->size - 2};
        }
        sl_map_add(&self->by_name, own->name, own);
    }
    return SL_OK;
}

void sl_row_hasher_free(sl_row_hasher *self) {
    if (self == NULL)
        return;
    sl_columns_free(&self->columns);
    free(self->fields);
    free(self->cells);
    sl_map_free(&self->by_name);
    sl_avro_type_tree_free(&self->schema);
    sl_buffer_free(&self->object);
    sl_buffer_free(&self->key);
    sl_buffer_free(&self->text);
    sl_buffer_free(&self->spelling);
    free(self);
}

sl_columns sl_row_hasher_columns(const sl_row_hasher *self) {
    return self->columns;
}

/* Cells ----------------------------------------------------------------------------------------*/

/* Never SL_HASH_NULL or SL_HASH_UNKNOWN. */
static uint64_t hash_bytes(const void *data, size_t size, uint64_t seed) {
    return XXH3_64bits_withSeed(data, size, seed) | 2;
}

static uint64_t hash_float(sl_row_hasher *self, sl_bytes text, bool is_single) {
    self->spelling.size = 0;
    sl_buffer_add(&self->spelling, text);
    char *start = sl_buffer_text(&self->spelling), *end;
    double number = is_single ? (double)strtof(start, &end) : strtod(start, &end);
    if (text.size == 0 || end != start + text.size || isnan(number))
        return sl_hash(text) | 2;
    return hash_bytes(&number, sizeof number, 0);
}

/* A stream and a read may spell one value in different ways. */
static uint64_t hash_text(sl_row_hasher *self, sl_type_code code, sl_bytes text) {
    sl_timestamp time;
    switch (code) {
    case SL_TYPE_FLOAT32:
    case SL_TYPE_FLOAT64:
        return hash_float(self, text, code == SL_TYPE_FLOAT32);
    case SL_TYPE_TIMESTAMP:
        if (sl_timestamp_parse_value(text, &time))
            return hash_bytes((int64_t[]){time.seconds, time.nanos}, 2 * sizeof(int64_t), 0);
        break;
    case SL_TYPE_NUMERIC:
    case SL_TYPE_UUID:
        self->spelling.size = 0;
        if (sl_key_add_value(&self->spelling, SL_JSON_STRING, text, code))
            text = sl_buffer_bytes(&self->spelling);
        break;
    default:
        break;
    }
    return sl_hash(text) | 2;
}

static uint64_t hash_value(sl_row_hasher *self, sl_type_code code, const sl_node *node) {
    sl_bytes text = node->value.text;
    if (sl_node_is_null(node))
        return SL_HASH_NULL;
    if (node->value.kind == SL_JSON_ARRAY || node->value.kind == SL_JSON_OBJECT) {
        uint64_t hash = hash_bytes(&node->value.kind, sizeof node->value.kind, 0);
        sl_node_parts parts = sl_node_open(node);
        sl_json_value name;
        for (sl_node part; sl_node_next(&parts, &name, &part);)
            hash = hash_bytes((uint64_t[]){sl_hash(name.text), hash_value(self, code, &part)},
                              2 * sizeof hash, hash);
        return hash;
    }
    if (node->type != NULL && node->type->kind != SL_AVRO_STRING)
        return sl_hash(text) | 2;
    return hash_text(self, code, node->value.escaped ? sl_node_text(node, &self->text) : text);
}

/* Members come in the same order record after record, so the last order is tried first. */
static field *find_field(sl_row_hasher *self, field *previous, const sl_json_value *name) {
    if (previous->next != NULL && !name->escaped &&
        sl_bytes_equal(previous->next->name, name->text))
        return previous->next;
    field *found = sl_map_get(&self->by_name, sl_node_text(&(sl_node){NULL, *name}, &self->text));
    return found != NULL ? previous->next = found : NULL;
}

static bool hash_members(sl_row_hasher *self, const sl_node *row, bool is_expected) {
    sl_node_parts members = sl_node_open(row);
    sl_json_value name;
    field *previous = &self->start;
    for (sl_node value; sl_node_next(&members, &name, &value);) {
        field *own = find_field(self, previous, &name);
        if (own == NULL)
            continue;
        previous = own;
        size_t place = (size_t)(own - self->fields);
        uint64_t hash = hash_value(self, self->columns.items[place].type.code, &value);
        if (own->is_constant && is_expected)
            own->constant = hash;
        self->cells[place] = hash == own->constant ? SL_HASH_NULL : hash;
        own->value = value;
    }
    return !members.json.failed;
}

/* A path starts with its field's name, as in At, Times[2] or Visit.At. */
static void hash_nanos(sl_row_hasher *self, const sl_node *nanos) {
    sl_node_parts entries = sl_node_open(nanos);
    sl_json_value path;
    for (sl_node value; sl_node_next(&entries, &path, &value);) {
        sl_bytes name = {path.text.data, 0};
        while (name.size < path.text.size && strchr("[.", name.data[name.size]) == NULL)
            name.size++;
        field *own = sl_map_get(&self->by_name, name);
        if (own == NULL || own->is_constant || !sl_node_integer(&value, &own->nanos))
            continue;
        uint64_t *cell = &self->cells[own - self->fields];
        *cell = (*cell + 4 * hash_bytes(path.text.data, path.text.size, (uint64_t)own->nanos)) | 2;
    }
}

static void forget_uncaptured(sl_row_hasher *self, const sl_node *names) {
    sl_node_parts items = sl_node_open(names);
    sl_json_value unnamed;
    for (sl_node name; sl_node_next(&items, &unnamed, &name);) {
        const sl_column *column = sl_columns_find(self->columns, sl_node_text(&name, &self->text));
        if (column != NULL)
            self->cells[column - self->columns.items] = SL_HASH_UNKNOWN;
    }
}

/* Keys -----------------------------------------------------------------------------------------*/

static sl_status add_key_value(sl_buffer *out, const field *own, sl_error *err) {
    const sl_node *node = &own->value;
    if (sl_node_is_null(node))
        sl_buffer_add(out, SL_LITERAL("null"));
    else if (node->type == NULL)
        sl_buffer_add(out, sl_json_written(&node->value));
    else if (node->value.kind == SL_JSON_STRING)
        (node->type->kind == SL_AVRO_BYTES ? sl_spell_base64
                                           : sl_json_add_string)(out, node->value.text);
    else
        SL_TRY(sl_avro_add_json(out, node->type, node->value.text, err));
    if (own->nanos > 0 && node->type != NULL && node->type->meaning == SL_AVRO_TIMESTAMP) {
        out->size -= strlen("Z\"");
        sl_buffer_add_uint(out, (uint64_t)own->nanos, 3);
        sl_buffer_add(out, SL_LITERAL("Z\""));
    }
    return SL_OK;
}

/* For a format whose records have the key only as columns. */
static sl_status spell_key(sl_row_hasher *self, sl_bytes *key, sl_error *err) {
    sl_writer writer = {&self->object, .is_json = true};
    self->object.size = self->key.size = 0;
    sl_write_record_start(&writer);
    for (size_t i = 0; i < self->columns.count; i++) {
        if (!self->columns.items[i].is_key)
            continue;
        sl_write_item(&writer);
        sl_write_string(&writer, self->columns.items[i].name);
        sl_buffer_add_char(&self->object, ':');
        SL_TRY(add_key_value(&self->object, &self->fields[i], err));
    }
    sl_write_record_end(&writer);
    SL_TRY(sl_key_add(&self->key, sl_buffer_bytes(&self->object), self->columns, &self->text, err));
    *key = sl_buffer_bytes(&self->key);
    return SL_OK;
}

sl_status sl_row_hasher_hash(sl_row_hasher *self, const sl_found_change *change, sl_hashed_row *row,
                             sl_error *err) {
    for (size_t i = 0; i < self->columns.count; i++) {
        self->cells[i] = change->operation == SL_UPDATE ? SL_HASH_UNKNOWN : SL_HASH_NULL;
        self->fields[i].value = (sl_node){0};
        self->fields[i].nanos = 0;
    }
    if (!hash_members(self, &change->row, row->kind == SL_ROW_EXPECTED))
        return sl_fail(err, SL_FATAL, "a record's row is damaged");
    if (!sl_node_is_empty(&change->nanos))
        hash_nanos(self, &change->nanos);
    if (!sl_node_is_empty(&change->uncaptured))
        forget_uncaptured(self, &change->uncaptured);
    row->cells = self->cells;
    row->cell_count = (uint32_t)self->columns.count;
    row->key = change->key;
    return change->key.size > 0 ? SL_OK : spell_key(self, &row->key, err);
}
