#include "parquet/page_writer.h"

#include <libdeflate.h>

#include "parquet/hybrid.h"
#include "parquet/statistics.h"

enum { MAX_PENDING_BYTES = 256 << 10 };

/* A place in a column, counted in three ways. */
typedef struct position {
    size_t entry, value, value_byte;
} position;

typedef struct chunk {
    const sl_parquet_column *column;
    size_t value_count;
    bool has_dictionary;
    uint64_t offset, plain_offset; /* The writer's, at the start. */
    uint64_t data_offset;          /* After the dictionary. */
} chunk;

void sl_page_writer_free(sl_page_writer *writer) {
    sl_compressor_free(&writer->compressor);
    sl_buffer_free(&writer->pending);
    sl_parquet_dictionary_free(&writer->dictionary);
    sl_buffer_free(&writer->body);
    sl_buffer_free(&writer->widened);
}

/* Output ---------------------------------------------------------------------------------------*/

sl_status sl_page_writer_flush(sl_page_writer *writer, sl_error *err) {
    sl_bytes pending = sl_buffer_bytes(&writer->pending);
    writer->pending.size = 0;
    return pending.size > 0 ? writer->output.write(writer->output.state, pending, err) : SL_OK;
}

sl_status sl_page_writer_add_bytes(sl_page_writer *writer, sl_bytes bytes, sl_error *err) {
    writer->offset += bytes.size;
    writer->plain_offset += bytes.size;
    if (writer->pending.size + bytes.size > MAX_PENDING_BYTES)
        SL_TRY(sl_page_writer_flush(writer, err));
    if (bytes.size > MAX_PENDING_BYTES)
        return writer->output.write(writer->output.state, bytes, err);
    sl_buffer_add(&writer->pending, bytes);
    return SL_OK;
}

/* Pages ----------------------------------------------------------------------------------------*/

static sl_status write_page(sl_page_writer *writer, int type, size_t count, int encoding,
                            sl_bytes body, sl_error *err) {
    sl_bytes stored = sl_compress(&writer->compressor, body);
    SL_ASSERT(body.size <= INT32_MAX && stored.size <= INT32_MAX && count <= INT32_MAX);
    SL_AUTO(sl_buffer_free) sl_buffer encoded = {0};
    sl_thrift_writer header = {.out = &encoded};
    sl_thrift_i32(&header, PAGE_TYPE, type);
    sl_thrift_i32(&header, PAGE_PLAIN_SIZE, (int32_t)body.size);
    sl_thrift_i32(&header, PAGE_STORED_SIZE, (int32_t)stored.size);
    sl_thrift_i32(&header, PAGE_CRC, (int32_t)libdeflate_crc32(0, stored.data, stored.size));
    sl_thrift_writer details =
        sl_thrift_begin(&header, type == DATA_PAGE ? PAGE_DATA_DETAILS : PAGE_DICTIONARY_DETAILS);
    sl_thrift_i32(&details, DETAILS_COUNT, (int32_t)count);
    sl_thrift_i32(&details, DETAILS_ENCODING, encoding);
    if (type == DATA_PAGE) {
        sl_thrift_i32(&details, DETAILS_DEFINITION_ENCODING, ENCODING_RLE);
        sl_thrift_i32(&details, DETAILS_REPETITION_ENCODING, ENCODING_RLE);
    }
    sl_thrift_end(&details);
    sl_thrift_end(&header);

    SL_TRY(sl_page_writer_add_bytes(writer, sl_buffer_bytes(&encoded), err));
    SL_TRY(sl_page_writer_add_bytes(writer, stored, err));
    writer->plain_offset = writer->plain_offset - stored.size + body.size;
    return SL_OK;
}

static const uint16_t *widen(sl_page_writer *writer, const char *bytes, size_t count) {
    uint16_t *numbers = (void *)sl_buffer_reserve(&writer->widened, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint8_t)bytes[i];
    return numbers;
}

/* Levels that can only be 0 are left out. */
static void add_levels(sl_page_writer *writer, const sl_buffer *levels, uint8_t largest,
                       size_t first, size_t count) {
    if (largest == 0)
        return;
    sl_buffer *body = &writer->body;
    size_t start = body->size;
    sl_buffer_add(body, (sl_bytes){(char[SIZE_BYTES]){0}, SIZE_BYTES});
    sl_hybrid_encode(body, widen(writer, levels->data + first, count), count,
                     sl_hybrid_width(largest));
    put_size(body->data + start, body->size - start - SIZE_BYTES);
}

static sl_status write_data_page(sl_page_writer *writer, const chunk *of, position start,
                                 position end, sl_error *err) {
    const sl_parquet_column *column = of->column;
    size_t entry_count = end.entry - start.entry, value_count = end.value - start.value;
    const char *values = sl_buffer_bytes(&column->values).data + start.value_byte;
    sl_buffer *body = &writer->body;
    body->size = 0;
    add_levels(writer, &column->repetitions, column->field->repetition, start.entry, entry_count);
    add_levels(writer, &column->definitions, column->field->definition, start.entry, entry_count);
    if (of->has_dictionary) {
        unsigned width = sl_hybrid_width(writer->dictionary.count - 1);
        sl_buffer_add_char(body, (char)width);
        sl_hybrid_encode(body, writer->dictionary.indexes + start.value, value_count, width);
    } else if (column->field->type == SL_PARQUET_BOOLEAN) {
        sl_bits_pack(body, widen(writer, values, value_count), value_count, 1);
    } else {
        sl_buffer_add(body, (sl_bytes){values, end.value_byte - start.value_byte});
    }
    return write_page(writer, DATA_PAGE, entry_count,
                      of->has_dictionary ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN,
                      sl_buffer_bytes(body), err);
}

/* The first start of a row that is at least page_bytes further on, or else the column's end. */
static position find_page_end(const chunk *of, position at, size_t page_bytes) {
    const sl_parquet_column *column = of->column;
    position last = {column->definitions.size, of->value_count, column->values.size};
    size_t full = at.entry + at.value_byte + page_bytes;
    if (last.entry + last.value_byte <= full)
        return last;
    do {
        if (sl_parquet_definition_at(column, at.entry++) == column->field->definition) {
            at.value++;
            at.value_byte +=
                sl_parquet_value_at(column->field, column->values.data + at.value_byte).size;
        }
    } while (at.entry < last.entry &&
             (at.entry + at.value_byte < full || sl_parquet_repetition_at(column, at.entry) > 0));
    return at;
}

/* Chunks ---------------------------------------------------------------------------------------*/

static void add_path(sl_buffer *out, const sl_parquet_field *field) {
    if (field->depth > 1)
        add_path(out, field->parent);
    sl_thrift_add_binary(out, field->name);
}

static void describe(const sl_page_writer *writer, const chunk *written, sl_buffer *out) {
    const sl_parquet_column *column = written->column;
    sl_thrift_writer outer = {.out = out};
    sl_thrift_i64(&outer, CHUNK_OFFSET, 0); /* Required, but no longer used. */
    sl_thrift_writer inner = sl_thrift_begin(&outer, CHUNK_COLUMN);
    sl_thrift_i32(&inner, COLUMN_TYPE, sl_parquet_physical_type(column->field));
    sl_thrift_list(&inner, COLUMN_ENCODINGS, SL_THRIFT_I32, written->has_dictionary ? 3 : 2);
    sl_thrift_add_integer(out, ENCODING_PLAIN);
    sl_thrift_add_integer(out, ENCODING_RLE);
    if (written->has_dictionary)
        sl_thrift_add_integer(out, ENCODING_RLE_DICTIONARY);
    sl_thrift_list(&inner, COLUMN_PATH, SL_THRIFT_BINARY, column->field->depth);
    add_path(out, column->field);
    sl_thrift_i32(&inner, COLUMN_CODEC, sl_parquet_codecs[writer->codec].number);
    sl_thrift_i64(&inner, COLUMN_ENTRY_COUNT, column->definitions.size);
    sl_thrift_i64(&inner, COLUMN_PLAIN_SIZE, writer->plain_offset - written->plain_offset);
    sl_thrift_i64(&inner, COLUMN_STORED_SIZE, writer->offset - written->offset);
    sl_thrift_i64(&inner, COLUMN_DATA_OFFSET, written->data_offset);
    if (written->has_dictionary)
        sl_thrift_i64(&inner, COLUMN_DICTIONARY_OFFSET, written->offset);

    sl_thrift_writer statistics = sl_thrift_begin(&inner, COLUMN_STATISTICS);
    const sl_buffer *values =
        written->has_dictionary ? &writer->dictionary.values : &column->values;
    sl_parquet_write_statistics(&statistics, column->field, sl_buffer_bytes(values),
                                column->definitions.size - written->value_count);
    sl_thrift_end(&statistics);
    sl_thrift_end(&inner);
    sl_thrift_end(&outer);
}

sl_status sl_page_writer_add_column(sl_page_writer *writer, const sl_parquet_column *column,
                                    sl_buffer *description, sl_error *err) {
    chunk next = {.column = column,
                  .value_count = sl_parquet_count_values(column, 0),
                  .offset = writer->offset,
                  .plain_offset = writer->plain_offset};
    sl_parquet_dictionary *dictionary = &writer->dictionary;
    next.has_dictionary = sl_parquet_dictionary_build(dictionary, column, next.value_count,
                                                      writer->limits.dictionary_bytes);
    if (next.has_dictionary)
        SL_TRY(write_page(writer, DICTIONARY_PAGE, dictionary->count, ENCODING_PLAIN,
                          sl_buffer_bytes(&dictionary->values), err));
    next.data_offset = writer->offset;
    for (position start = {0}, end; start.entry < column->definitions.size; start = end) {
        end = find_page_end(&next, start, writer->limits.page_bytes);
        SL_TRY(write_data_page(writer, &next, start, end, err));
    }
    describe(writer, &next, description);
    return SL_OK;
}
