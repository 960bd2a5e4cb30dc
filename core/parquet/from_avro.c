#include "parquet/from_avro.h"

#include "avro/reader.h"
#include "parquet/avro_schema.h"
#include "parquet/column.h"

/* The Parquet schema has the shape of the Avro one, so it alone guides the walk through a datum. */
struct sl_parquet_converter {
    sl_buffer avro_schema;
    sl_parquet_schema schema;
    sl_parquet_writer *writer;
    sl_parquet_rows *rows;
    uint64_t datum_count;
    size_t peak_bytes;
    sl_bytes in; /* What is left of the datums. */
};

/* In these, `repetition` is the level of the next entry of each column at or below the field. */

static sl_status add_fields(sl_parquet_converter *self, const sl_parquet_field *group,
                            uint8_t repetition, sl_error *err);

/* Says that the path ends early, at a NULL or an empty list. */
SL_INLINE void add_absence(sl_parquet_converter *self, const sl_parquet_field *field,
                           uint8_t repetition, uint8_t definition) {
    for (size_t i = 0; i < field->column_count; i++)
        sl_parquet_add_entry(self->rows, field->first_column + i, repetition, definition);
}

/* Avro leaves out the leading bytes that only repeat the sign. */
static sl_status add_decimal(sl_parquet_converter *self, const sl_parquet_field *leaf,
                             uint8_t repetition, sl_error *err) {
    sl_bytes bytes = SL_LITERAL("");
    SL_TRY(sl_avro_take_bytes(&self->in, &bytes, err));
    if (bytes.size == 0 || bytes.size > SL_PARQUET_DECIMAL_BYTES)
        return sl_fail(err, SL_FATAL, "a decimal has %zu bytes, and not 1 to %d", bytes.size,
                       SL_PARQUET_DECIMAL_BYTES);
    char *value = sl_parquet_add_value(self->rows, leaf, repetition, SL_PARQUET_DECIMAL_BYTES);
    memset(value, bytes.data[0] & 0x80 ? 0xFF : 0, SL_PARQUET_DECIMAL_BYTES);
    memcpy(value + SL_PARQUET_DECIMAL_BYTES - bytes.size, bytes.data, bytes.size);
    return SL_OK;
}

static sl_status add_items(sl_parquet_converter *self, const sl_parquet_field *collection,
                           uint8_t repetition, sl_error *err) {
    const sl_parquet_field *item = collection->children.items[0];
    int64_t left = 0;
    SL_TRY(sl_avro_take_count(&self->in, &left, err));
    if (left == 0)
        add_absence(self, collection, repetition, collection->definition);
    for (; left != 0; repetition = item->repetition) {
        if ((uint64_t)left > self->in.size)
            return sl_fail(err, SL_FATAL, "a count of %" PRId64 " is impossible in %zu bytes", left,
                           self->in.size);
        SL_TRY(add_fields(self, item, repetition, err));
        SL_TRY(sl_parquet_writer_check_row(self->writer, err));
        if (--left == 0)
            SL_TRY(sl_avro_take_count(&self->in, &left, err));
    }
    return SL_OK;
}

SL_INLINE sl_status add_present(sl_parquet_converter *self, const sl_parquet_field *field,
                                uint8_t repetition, sl_error *err) {
    sl_parquet_rows *rows = self->rows;
    bool truth = false;
    int64_t number = 0;
    sl_bytes bytes = SL_LITERAL("");
    switch (field->type) {
    case SL_PARQUET_BOOLEAN:
        SL_TRY(sl_avro_take_boolean(&self->in, &truth, err));
        *sl_parquet_add_value(rows, field, repetition, 1) = (char)truth;
        break;
    case SL_PARQUET_INT32:
    case SL_PARQUET_DATE:
        SL_TRY(sl_avro_take_int(&self->in, &number, err));
        memcpy(sl_parquet_add_value(rows, field, repetition, 4),
               &(uint32_t){htole32((uint32_t)number)}, 4);
        break;
    case SL_PARQUET_INT64:
    case SL_PARQUET_TIMESTAMP:
        SL_TRY(sl_avro_take_long(&self->in, &number, err));
        memcpy(sl_parquet_add_value(rows, field, repetition, 8),
               &(uint64_t){htole64((uint64_t)number)}, 8);
        break;
    case SL_PARQUET_FLOAT:
    case SL_PARQUET_DOUBLE:
        SL_TRY(sl_avro_take_fixed(&self->in, field->value_bytes, &bytes, err));
        memcpy(sl_parquet_add_value(rows, field, repetition, bytes.size), bytes.data, bytes.size);
        break;
    case SL_PARQUET_BYTES:
    case SL_PARQUET_STRING: {
        SL_TRY(sl_avro_take_bytes(&self->in, &bytes, err));
        char *value = sl_parquet_add_value(rows, field, repetition, SIZE_BYTES + bytes.size);
        put_size(value, bytes.size);
        memcpy(value + SIZE_BYTES, bytes.data, bytes.size);
        break;
    }
    case SL_PARQUET_DECIMAL:
        return add_decimal(self, field, repetition, err);
    case SL_PARQUET_PLACEHOLDER: /* It is never present. */
        break;
    case SL_PARQUET_GROUP:
        return add_fields(self, field, repetition, err);
    case SL_PARQUET_LIST:
    case SL_PARQUET_MAP:
        return add_items(self, field, repetition, err);
    }
    return SL_OK;
}

static sl_status add_fields(sl_parquet_converter *self, const sl_parquet_field *group,
                            uint8_t repetition, sl_error *err) {
    for (size_t i = 0; i < group->children.count; i++) {
        const sl_parquet_field *field = group->children.items[i];
        int64_t branch = field->presence == SL_PARQUET_REQUIRED;
        if (field->presence == SL_PARQUET_OPTIONAL && field->type != SL_PARQUET_PLACEHOLDER)
            SL_TRY(sl_avro_take_long(&self->in, &branch, err));
        if (branch == 1)
            SL_TRY(add_present(self, field, repetition, err));
        else if (branch == 0)
            add_absence(self, field, repetition, group->definition);
        else
            return sl_fail(err, SL_FATAL, "union branch %" PRId64 " is not in the schema", branch);
    }
    return SL_OK;
}

sl_status sl_parquet_converter_add(sl_parquet_converter *converter, sl_bytes datums,
                                   sl_error *err) {
    for (converter->in = datums; converter->in.size > 0;) {
        converter->datum_count++;
        if (add_fields(converter, converter->schema.fields.items[0], 0, err) != SL_OK ||
            sl_parquet_writer_check_row(converter->writer, err) != SL_OK)
            return sl_wrap(err, "record %" PRIu64, converter->datum_count);
        converter->peak_bytes = SL_MAX(converter->peak_bytes, converter->rows->size);
        SL_TRY(sl_parquet_writer_end_row(converter->writer, err));
    }
    return SL_OK;
}

size_t sl_parquet_converter_peak_bytes(const sl_parquet_converter *converter) {
    return converter->peak_bytes;
}

sl_status sl_parquet_converter_finish(sl_parquet_converter *converter, sl_error *err) {
    return sl_parquet_writer_finish(converter->writer, AVRO_SCHEMA_KEY,
                                    sl_buffer_bytes(&converter->avro_schema), err);
}

sl_status sl_parquet_converter_new_with_limits(sl_bytes avro_schema, sl_parquet_codec codec,
                                               sl_parquet_limits limits, sl_parquet_output output,
                                               sl_parquet_converter **converter, sl_error *err) {
    sl_parquet_converter *self = *converter = sl_alloc(sizeof *self);
    sl_status status = sl_parquet_schema_from_avro(avro_schema, &self->schema, err);
    if (status != SL_OK) {
        sl_parquet_converter_free(converter);
        return status;
    }
    sl_buffer_add(&self->avro_schema, avro_schema);
    self->writer = sl_parquet_writer_new(&self->schema, codec, limits, output);
    self->rows = sl_parquet_writer_rows(self->writer);
    return SL_OK;
}

sl_status sl_parquet_converter_new(sl_bytes avro_schema, sl_parquet_codec codec,
                                   sl_parquet_output output, sl_parquet_converter **converter,
                                   sl_error *err) {
    return sl_parquet_converter_new_with_limits(avro_schema, codec, sl_parquet_default_limits,
                                                output, converter, err);
}

void sl_parquet_converter_free(sl_parquet_converter **converter) {
    if (*converter == NULL)
        return;
    sl_parquet_writer_free((*converter)->writer);
    sl_parquet_schema_free(&(*converter)->schema);
    sl_buffer_free(&(*converter)->avro_schema);
    free(*converter);
    *converter = NULL;
}
