#include "parquet/to_avro.h"

#include "base/varint.h"
#include "parquet/avro_schema.h"
#include "parquet/column.h"

enum { RUN_BYTES = 64 << 10 };

/* How far a column has been read. */
typedef struct cursor {
    size_t entry, value_byte;
} cursor;

typedef struct assembler {
    sl_parquet_reader *reader;
    sl_bytes avro_schema;
    sl_parquet_schema schema;
    sl_parquet_rows rows;
    cursor *cursors; /* One for each column. */
    sl_buffer run;
} assembler;

static void assembler_free(assembler *self) {
    sl_parquet_reader_free(&self->reader);
    sl_parquet_rows_free(&self->rows);
    sl_parquet_schema_free(&self->schema);
    free(self->cursors);
    sl_buffer_free(&self->run);
}

/* A field's first column says whether it is there and how many items it has. Every entry must then
 * have the very levels that the converter would give it, or these return false. */

static bool add_fields(assembler *self, const sl_parquet_field *group, uint8_t repetition);

static void add_long(assembler *self, int64_t value) {
    sl_varint_add(&self->run, sl_zigzag(value));
}

/* Whether the path goes on past this definition level. */
static bool goes_past(const assembler *self, const sl_parquet_field *field, uint8_t definition) {
    const sl_parquet_column *column = &self->rows.columns[field->first_column];
    size_t entry = self->cursors[field->first_column].entry;
    return entry < column->definitions.size && sl_parquet_definition_at(column, entry) > definition;
}

/* Takes one from each column at or below the field. */
static bool take_entries(assembler *self, const sl_parquet_field *field, uint8_t repetition,
                         uint8_t definition) {
    for (size_t i = field->first_column; i < field->first_column + field->column_count; i++) {
        const sl_parquet_column *column = &self->rows.columns[i];
        size_t entry = self->cursors[i].entry++;
        if (entry >= column->definitions.size ||
            sl_parquet_repetition_at(column, entry) != repetition ||
            sl_parquet_definition_at(column, entry) != definition)
            return false;
    }
    return true;
}

/* Less the leading bytes that only repeat the sign. */
static sl_bytes shorten_decimal(sl_bytes bytes) {
    while (bytes.size > 1 && (uint8_t)bytes.data[0] == (bytes.data[1] & 0x80 ? 0xFF : 0))
        bytes = sl_bytes_after(bytes, 1);
    return bytes;
}

static bool add_leaf(assembler *self, const sl_parquet_field *leaf, uint8_t repetition) {
    if (!take_entries(self, leaf, repetition, leaf->definition))
        return false;
    cursor *at = &self->cursors[leaf->first_column];
    const sl_buffer *values = &self->rows.columns[leaf->first_column].values;
    sl_bytes value = sl_parquet_value_at(leaf, values->data + at->value_byte);
    at->value_byte += value.size;
    value = sl_parquet_content(leaf, value);
    switch (leaf->type) {
    case SL_PARQUET_INT32:
    case SL_PARQUET_INT64:
    case SL_PARQUET_DATE:
    case SL_PARQUET_TIMESTAMP:
        add_long(self, sl_parquet_integer(value));
        return true;
    case SL_PARQUET_DECIMAL:
        value = shorten_decimal(value);
        __attribute__((fallthrough));
    case SL_PARQUET_BYTES:
    case SL_PARQUET_STRING:
        add_long(self, (int64_t)value.size);
        break;
    default:
        break;
    }
    sl_buffer_add(&self->run, value);
    return true;
}

/* Of a list that is not empty. */
static size_t count_items(const assembler *self, const sl_parquet_field *item) {
    const sl_parquet_column *column = &self->rows.columns[item->first_column];
    size_t count = 1;
    for (size_t i = self->cursors[item->first_column].entry + 1;
         i < column->definitions.size && sl_parquet_repetition_at(column, i) >= item->repetition;
         i++)
        count += sl_parquet_repetition_at(column, i) == item->repetition;
    return count;
}

static bool add_items(assembler *self, const sl_parquet_field *collection, uint8_t repetition) {
    const sl_parquet_field *item = collection->children.items[0];
    if (goes_past(self, collection, collection->definition)) {
        size_t count = count_items(self, item);
        add_long(self, (int64_t)count);
        for (size_t i = 0; i < count; i++)
            if (!add_fields(self, item, i == 0 ? repetition : item->repetition))
                return false;
    } else if (!take_entries(self, collection, repetition, collection->definition)) {
        return false;
    }
    add_long(self, 0);
    return true;
}

static bool add_field(assembler *self, const sl_parquet_field *field, uint8_t repetition) {
    if (field->presence == SL_PARQUET_OPTIONAL) {
        bool is_present = false;
        if (field->type != SL_PARQUET_PLACEHOLDER) {
            is_present = goes_past(self, field, field->parent->definition);
            add_long(self, is_present);
        }
        if (!is_present)
            return take_entries(self, field, repetition, field->parent->definition);
    }
    if (field->type == SL_PARQUET_GROUP)
        return add_fields(self, field, repetition);
    if (field->type == SL_PARQUET_LIST || field->type == SL_PARQUET_MAP)
        return add_items(self, field, repetition);
    return add_leaf(self, field, repetition);
}

static bool add_fields(assembler *self, const sl_parquet_field *group, uint8_t repetition) {
    SL_FOR_EACH (field, &group->children)
        if (!add_field(self, *field, repetition))
            return false;
    return self->run.size <= INT32_MAX; /* A datum can be many times the size of its entries. */
}

/* Row groups -----------------------------------------------------------------------------------*/

static bool is_all_read(const assembler *self) {
    for (size_t i = 0; i < self->rows.column_count; i++)
        if (self->cursors[i].entry != self->rows.columns[i].definitions.size)
            return false;
    return true;
}

/* Replaces the run with the next rows, of which *left remain. */
static bool fill_run(assembler *self, size_t *left) {
    for (self->run.size = 0; *left > 0 && self->run.size < RUN_BYTES; --*left)
        if (!add_fields(self, self->schema.fields.items[0], 0))
            return false;
    return *left > 0 || is_all_read(self);
}

static sl_status visit_group(assembler *self, size_t number, sl_parquet_visitor *visit, void *state,
                             sl_error *err) {
    if (sl_parquet_reader_next(self->reader, &self->rows, err) != SL_OK)
        return sl_wrap(err, "row group %zu", number);
    memset(self->cursors, 0, self->rows.column_count * sizeof *self->cursors);
    for (size_t left = self->rows.count; left > 0;) {
        if (!fill_run(self, &left))
            return sl_fail(err, SL_FATAL, "row group %zu: its columns do not make up its rows",
                           number);
        SL_TRY(visit(state, self->avro_schema, sl_buffer_bytes(&self->run), err));
    }
    return SL_OK;
}

sl_status sl_parquet_to_avro_with_limit(sl_parquet_input input, size_t limit_bytes,
                                        sl_parquet_visitor *visit, void *state, sl_error *err) {
    SL_AUTO(assembler_free) assembler self = {0};
    SL_TRY(sl_parquet_reader_open(input, limit_bytes, AVRO_SCHEMA_KEY, &self.reader,
                                  &self.avro_schema, err));
    if (sl_parquet_schema_from_avro(self.avro_schema, &self.schema, err) != SL_OK)
        return sl_wrap(err, "the Parquet footer is damaged");
    SL_TRY(sl_parquet_reader_check_schema(self.reader, &self.schema, err));
    self.rows = sl_parquet_rows_new(&self.schema);
    self.cursors = sl_alloc(self.rows.column_count * sizeof *self.cursors);
    for (size_t i = 0; i < sl_parquet_reader_group_count(self.reader); i++)
        SL_TRY(visit_group(&self, i + 1, visit, state, err));
    return SL_OK;
}

sl_status sl_parquet_to_avro(sl_parquet_input input, sl_parquet_visitor *visit, void *state,
                             sl_error *err) {
    return sl_parquet_to_avro_with_limit(input, MAX_ROW_GROUP_BYTES, visit, state, err);
}
