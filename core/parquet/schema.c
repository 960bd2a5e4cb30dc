#include "parquet/schema.h"

#include "base/hash.h"
#include "base/text/utf8.h"
#include "parquet/thrift.h"

/* Ids leave room above them, where a table format can add its own. */
enum { MAX_ID = 1 << 30 };

/* From parquet.thrift. A converted type is the older form of a logical type. */
enum { BOOLEAN, INT32, INT64, FLOAT = 4, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY };
enum {
    LOGICAL_STRING = 1,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_DECIMAL = 5,
    LOGICAL_DATE,
    LOGICAL_TIMESTAMP = 8,
};
enum {
    CONVERTED_UTF8,
    CONVERTED_MAP,
    CONVERTED_LIST = 3,
    CONVERTED_DECIMAL = 5,
    CONVERTED_DATE,
    CONVERTED_TIMESTAMP_MICROS = 10,
};
enum {
    FIELD_TYPE = 1,
    FIELD_TYPE_LENGTH,
    FIELD_PRESENCE,
    FIELD_NAME,
    FIELD_CHILD_COUNT,
    FIELD_CONVERTED_TYPE,
    FIELD_SCALE,
    FIELD_PRECISION,
    FIELD_ID,
    FIELD_LOGICAL_TYPE,
};
enum { DECIMAL_SCALE = 1, DECIMAL_PRECISION };
enum { TIMESTAMP_IS_UTC = 1, TIMESTAMP_UNIT };
enum { UNIT_MICROS = 2 };

static const struct {
    uint8_t physical, value_bytes, logical /* 0 for none. */, converted;
} types[] = {
    [SL_PARQUET_BOOLEAN] = {BOOLEAN, 1, 0, 0},
    [SL_PARQUET_INT32] = {INT32, 4, 0, 0},
    [SL_PARQUET_INT64] = {INT64, 8, 0, 0},
    [SL_PARQUET_FLOAT] = {FLOAT, 4, 0, 0},
    [SL_PARQUET_DOUBLE] = {DOUBLE, 8, 0, 0},
    [SL_PARQUET_BYTES] = {BYTE_ARRAY, 0, 0, 0},
    [SL_PARQUET_STRING] = {BYTE_ARRAY, 0, LOGICAL_STRING, CONVERTED_UTF8},
    [SL_PARQUET_DATE] = {INT32, 4, LOGICAL_DATE, CONVERTED_DATE},
    [SL_PARQUET_TIMESTAMP] = {INT64, 8, LOGICAL_TIMESTAMP, CONVERTED_TIMESTAMP_MICROS},
    [SL_PARQUET_DECIMAL] = {FIXED_LEN_BYTE_ARRAY, SL_PARQUET_DECIMAL_BYTES, LOGICAL_DECIMAL,
                            CONVERTED_DECIMAL},
    [SL_PARQUET_PLACEHOLDER] = {BOOLEAN, 1, 0, 0},
    [SL_PARQUET_LIST] = {.logical = LOGICAL_LIST, .converted = CONVERTED_LIST},
    [SL_PARQUET_MAP] = {.logical = LOGICAL_MAP, .converted = CONVERTED_MAP},
};

static bool is_leaf(const sl_parquet_field *field) {
    return field->type < SL_PARQUET_GROUP;
}

int32_t sl_parquet_physical_type(const sl_parquet_field *leaf) {
    return types[leaf->type].physical;
}

/* Building -------------------------------------------------------------------------------------*/

static void assign_id(sl_parquet_schema *schema, sl_parquet_field *field) {
    uint64_t kind = (uint64_t)types[field->type].logical << 8 | types[field->type].physical;
    field->path_hash =
        XXH3_64bits_withSeed(field->name.data, field->name.size, field->parent->path_hash ^ kind);
    field->id = (int32_t)(field->path_hash % MAX_ID) + 1;
    sl_bytes key = {(const char *)&field->id, sizeof field->id};
    while (sl_map_get(&schema->by_id, key) != NULL)
        field->id = field->id % MAX_ID + 1;
    sl_map_add(&schema->by_id, key, field);
}

sl_parquet_field *sl_parquet_schema_add(sl_parquet_schema *schema, sl_parquet_field *parent,
                                        sl_parquet_field field) {
    sl_parquet_field *added = *SL_PUSH(&schema->fields) = sl_alloc(sizeof *added);
    *added = field;
    added->name.data = sl_bytes_dup(field.name);
    if (parent == NULL)
        return added;

    SL_ASSERT(parent->depth < UINT8_MAX);
    *SL_PUSH(&parent->children) = added;
    added->parent = parent;
    added->first_column = schema->columns.count;
    added->repetition = (uint8_t)(parent->repetition + (field.presence == SL_PARQUET_REPEATED));
    added->definition = (uint8_t)(parent->definition + (field.presence != SL_PARQUET_REQUIRED));
    added->depth = (uint8_t)(parent->depth + 1);
    added->value_bytes = types[field.type].value_bytes;
    assign_id(schema, added);
    if (is_leaf(added)) {
        *SL_PUSH(&schema->columns) = added;
        for (sl_parquet_field *above = added; above != NULL; above = above->parent)
            above->column_count++;
    }
    return added;
}

void sl_parquet_schema_free(sl_parquet_schema *schema) {
    SL_FOR_EACH (field, &schema->fields) {
        free((char *)(*field)->name.data);
        free((*field)->children.items);
        free(*field);
    }
    free(schema->fields.items);
    free(schema->columns.items);
    sl_map_free(&schema->by_id);
    *schema = (sl_parquet_schema){0};
}

/* Describing -----------------------------------------------------------------------------------*/

static void encode_logical_type(sl_thrift_writer *element, const sl_parquet_field *field) {
    sl_thrift_writer choice = sl_thrift_begin(element, FIELD_LOGICAL_TYPE);
    sl_thrift_writer details = sl_thrift_begin(&choice, types[field->type].logical);
    if (field->type == SL_PARQUET_DECIMAL) {
        sl_thrift_i32(&details, DECIMAL_SCALE, field->scale);
        sl_thrift_i32(&details, DECIMAL_PRECISION, field->precision);
    } else if (field->type == SL_PARQUET_TIMESTAMP) {
        sl_thrift_bool(&details, TIMESTAMP_IS_UTC, true);
        sl_thrift_writer unit = sl_thrift_begin(&details, TIMESTAMP_UNIT);
        sl_thrift_empty_struct(&unit, UNIT_MICROS);
        sl_thrift_end(&unit);
    }
    sl_thrift_end(&details);
    sl_thrift_end(&choice);
}

static void encode_field(sl_buffer *out, const sl_parquet_field *field) {
    sl_thrift_writer element = {.out = out};
    bool is_root = field->parent == NULL, is_logical = types[field->type].logical != 0;
    if (is_leaf(field))
        sl_thrift_i32(&element, FIELD_TYPE, sl_parquet_physical_type(field));
    if (field->type == SL_PARQUET_DECIMAL)
        sl_thrift_i32(&element, FIELD_TYPE_LENGTH, field->value_bytes);
    if (!is_root)
        sl_thrift_i32(&element, FIELD_PRESENCE, (int32_t)field->presence);
    sl_thrift_binary(&element, FIELD_NAME, field->name);
    if (!is_leaf(field))
        sl_thrift_i32(&element, FIELD_CHILD_COUNT, (int32_t)field->children.count);
    if (is_logical)
        sl_thrift_i32(&element, FIELD_CONVERTED_TYPE, types[field->type].converted);
    if (field->type == SL_PARQUET_DECIMAL) {
        sl_thrift_i32(&element, FIELD_SCALE, field->scale);
        sl_thrift_i32(&element, FIELD_PRECISION, field->precision);
    }
    if (!is_root && field->presence != SL_PARQUET_REPEATED)
        sl_thrift_i32(&element, FIELD_ID, field->id);
    if (is_logical)
        encode_logical_type(&element, field);
    sl_thrift_end(&element);
}

void sl_parquet_schema_encode(const sl_parquet_schema *schema, sl_buffer *out) {
    SL_FOR_EACH (field, &schema->fields)
        encode_field(out, *field);
}

void sl_parquet_add_path(sl_buffer *out, const sl_parquet_field *field) {
    if (field->depth > 1) {
        sl_parquet_add_path(out, field->parent);
        sl_buffer_add_char(out, '.');
    }
    sl_utf8_add_printable(out, field->name);
}
