#include "parquet/page_reader.h"

#include <libdeflate.h>

#include "parquet/hybrid.h"
#include "parquet/thrift.h"

typedef struct page {
    sl_page_reader *reader;
    sl_parquet_rows *rows;
    sl_parquet_column *column;
    sl_bytes body; /* What is left of it. */
} page;

void sl_page_reader_free(sl_page_reader *reader) {
    sl_decompressor_free(&reader->decompressor);
    sl_buffer_free(&reader->dictionary);
    free(reader->distinct.items);
    sl_buffer_free(&reader->numbers);
}

/* A few bytes can stand for any number of entries, so room is claimed before it is allocated. */
static bool claim(page *self, uint64_t size) {
    if (size > self->reader->decompressor.limit_bytes - self->rows->size)
        return false;
    self->rows->size += size;
    return true;
}

static uint16_t *room_for_numbers(page *self, size_t count) {
    return (void *)sl_buffer_reserve(&self->reader->numbers, count * sizeof(uint16_t));
}

/* False if one is above `largest`. */
static bool add_narrowed(sl_buffer *out, const uint16_t *numbers, size_t count, uint8_t largest) {
    char *bytes = sl_buffer_reserve(out, count);
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] > largest)
            return false;
        bytes[i] = (char)numbers[i];
    }
    out->size += count;
    return true;
}

static bool take_levels(page *self, uint64_t count, uint8_t largest, sl_buffer *levels) {
    if (!claim(self, count))
        return false;
    if (largest == 0) {
        memset(sl_buffer_reserve(levels, count), 0, count);
        levels->size += count;
        return true;
    }
    sl_bytes size, encoded;
    uint16_t *numbers = room_for_numbers(self, count);
    return sl_bytes_take(&self->body, SIZE_BYTES, &size) &&
           sl_bytes_take(&self->body, size_at(size.data), &encoded) &&
           sl_hybrid_decode(encoded, numbers, count, sl_hybrid_width(largest)) &&
           add_narrowed(levels, numbers, count, largest);
}

static bool take_value(sl_bytes *in, const sl_parquet_field *leaf, sl_bytes *value) {
    return (leaf->value_bytes > 0 || in->size >= SIZE_BYTES) &&
           sl_bytes_take(in, sl_parquet_value_at(leaf, in->data).size, value);
}

static bool read_plain_values(page *self, size_t count) {
    sl_bytes rest = self->body, value;
    for (size_t i = 0; i < count; i++)
        if (!take_value(&rest, self->column->field, &value))
            return false;
    if (rest.size > 0 || !claim(self, self->body.size))
        return false;
    sl_buffer_add(&self->column->values, self->body);
    return true;
}

static bool read_booleans(page *self, size_t count) {
    uint16_t *numbers = room_for_numbers(self, count);
    return claim(self, count) && sl_bits_unpack(&self->body, numbers, count, 1) &&
           self->body.size == 0 && add_narrowed(&self->column->values, numbers, count, 1);
}

static bool read_indexed_values(page *self, size_t count) {
    const sl_page_reader *reader = self->reader;
    uint16_t *indexes = room_for_numbers(self, count);
    sl_bytes width;
    if (!sl_bytes_take(&self->body, 1, &width) ||
        !sl_hybrid_decode(self->body, indexes, count, (uint8_t)width.data[0]))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (indexes[i] >= reader->distinct.count ||
            !claim(self, reader->distinct.items[indexes[i]].size))
            return false;
        sl_buffer_add(&self->column->values, reader->distinct.items[indexes[i]]);
    }
    return true;
}

static bool read_data(page *self, uint64_t entry_count, int64_t encoding) {
    sl_parquet_column *column = self->column;
    const sl_parquet_field *leaf = column->field;
    size_t first = column->definitions.size;
    if ((leaf->repetition > 0 &&
         !take_levels(self, entry_count, leaf->repetition, &column->repetitions)) ||
        !take_levels(self, entry_count, leaf->definition, &column->definitions))
        return false;
    size_t count = sl_parquet_count_values(column, first);
    if (encoding == ENCODING_RLE_DICTIONARY)
        return read_indexed_values(self, count);
    return encoding == ENCODING_PLAIN &&
           (leaf->type == SL_PARQUET_BOOLEAN ? read_booleans : read_plain_values)(self, count);
}

static bool read_dictionary(page *self, uint64_t count) {
    sl_page_reader *reader = self->reader;
    if (count > MAX_DICTIONARY_ENTRIES || self->column->field->type == SL_PARQUET_BOOLEAN)
        return false;
    reader->dictionary.size = reader->distinct.count = 0;
    sl_buffer_add(&reader->dictionary, self->body);
    sl_bytes rest = sl_buffer_bytes(&reader->dictionary);
    for (size_t i = 0; i < count; i++)
        if (!take_value(&rest, self->column->field, SL_PUSH(&reader->distinct)))
            return false;
    return rest.size == 0;
}

static sl_status take_page(page *self, sl_bytes *pages, sl_error *err) {
    sl_thrift_struct header, details;
    sl_bytes stored;
    if (!sl_thrift_take(pages, &header) ||
        !sl_bytes_take(pages, (uint64_t)header.fields[PAGE_STORED_SIZE].number, &stored))
        return sl_fail(err, SL_FATAL, "a page's header is damaged");
    if ((int32_t)libdeflate_crc32(0, stored.data, stored.size) != header.fields[PAGE_CRC].number)
        return sl_fail(err, SL_FATAL, "a page's checksum does not match its data");
    SL_TRY(sl_decompress(&self->reader->decompressor, stored, &self->body, err));

    bool is_data = header.fields[PAGE_TYPE].number == DATA_PAGE;
    sl_bytes encoded = header.fields[is_data ? PAGE_DATA_DETAILS : PAGE_DICTIONARY_DETAILS].bytes;
    if (!sl_thrift_take(&encoded, &details) ||
        (uint64_t)header.fields[PAGE_PLAIN_SIZE].number != self->body.size)
        return sl_fail(err, SL_FATAL, "a page's header is damaged");
    uint64_t count = (uint64_t)details.fields[DETAILS_COUNT].number;
    if (!(is_data ? read_data(self, count, details.fields[DETAILS_ENCODING].number)
                  : read_dictionary(self, count)))
        return sl_fail(err, SL_FATAL, "a page is damaged, or holds more than a row group can");
    return SL_OK;
}

sl_status sl_page_reader_read(sl_page_reader *reader, sl_bytes pages, sl_parquet_rows *rows,
                              sl_parquet_column *column, sl_error *err) {
    reader->distinct.count = 0;
    while (pages.size > 0)
        SL_TRY(take_page(&(page){.reader = reader, .rows = rows, .column = column}, &pages, err));
    return SL_OK;
}
