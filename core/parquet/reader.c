#include "parquet/reader.h"

#include "parquet/codec.h"
#include "parquet/page_reader.h"
#include "parquet/thrift.h"

enum {
    TAIL_BYTES = SIZE_BYTES + 4,
    /* Headers add to a row group, and so does compression at its worst. */
    MAX_STORED_GROUP_BYTES = MAX_ROW_GROUP_BYTES + MAX_ROW_GROUP_BYTES / 4,
};

struct sl_parquet_reader {
    sl_parquet_input input;
    sl_buffer footer;
    sl_thrift_struct file; /* Borrows from the footer. */
    sl_bytes groups;       /* The RowGroup structs that are left. */
    uint64_t offset;       /* Of the next row group. */
    sl_buffer stored;
    sl_page_reader pages;
};

bool sl_parquet_has_magic(sl_bytes start) {
    return sl_bytes_start_with(start, MAGIC);
}

static sl_status fail_footer(sl_error *err) {
    return sl_fail(err, SL_FATAL, "the Parquet footer is damaged");
}

static sl_status read_range(sl_parquet_input input, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *err) {
    out->size = 0;
    SL_TRY(input.read(input.state, offset, size, out, err));
    if (out->size != size)
        return sl_fail(err, SL_FATAL, "the file changed its size while it was read");
    return SL_OK;
}

/* The footer -----------------------------------------------------------------------------------*/

static sl_status read_footer(sl_parquet_reader *reader, sl_error *err) {
    sl_parquet_input input = reader->input;
    sl_buffer *footer = &reader->footer;
    if (input.size >= MAGIC.size + TAIL_BYTES)
        SL_TRY(read_range(input, input.size - TAIL_BYTES, TAIL_BYTES, footer, err));
    if (footer->size == 0 ||
        !sl_parquet_has_magic(sl_bytes_after(sl_buffer_bytes(footer), SIZE_BYTES)))
        return sl_fail(err, SL_FATAL,
                       "it does not end as a Parquet file does, so it may be cut off");
    size_t size = size_at(footer->data);
    if (size == 0 || size > MAX_FOOTER_BYTES || size > input.size - MAGIC.size - TAIL_BYTES)
        return fail_footer(err);
    SL_TRY(read_range(input, input.size - TAIL_BYTES - size, size, footer, err));
    sl_bytes rest = sl_buffer_bytes(footer);
    return sl_thrift_take(&rest, &reader->file) ? SL_OK : fail_footer(err);
}

static bool find_metadata(const sl_parquet_reader *reader, sl_bytes key, sl_bytes *value) {
    sl_thrift_struct pair;
    for (sl_bytes rest = reader->file.fields[FILE_METADATA].bytes; sl_thrift_take(&rest, &pair);) {
        *value = pair.fields[METADATA_VALUE].bytes;
        if (sl_bytes_equal(pair.fields[METADATA_KEY].bytes, key))
            return value->size > 0;
    }
    return false;
}

/* The footer has no checksum. But the row groups must fill the file up to it, and have its rows. */
static bool groups_add_up(const sl_parquet_reader *reader) {
    uint64_t bytes_left = reader->input.size - MAGIC.size - reader->footer.size - TAIL_BYTES;
    uint64_t row_count = 0;
    sl_bytes rest = reader->groups;
    for (size_t i = 0; i < sl_parquet_reader_group_count(reader); i++) {
        sl_thrift_struct group;
        if (!sl_thrift_take(&rest, &group))
            return false;
        uint64_t size = (uint64_t)group.fields[GROUP_STORED_SIZE].number;
        if (size == 0 || size > SL_MIN(bytes_left, MAX_STORED_GROUP_BYTES) ||
            group.fields[GROUP_ROW_COUNT].number <= 0)
            return false;
        bytes_left -= size;
        row_count += (uint64_t)group.fields[GROUP_ROW_COUNT].number;
    }
    return bytes_left == 0 && row_count == (uint64_t)reader->file.fields[FILE_ROW_COUNT].number;
}

sl_status sl_parquet_reader_open(sl_parquet_input input, size_t limit_bytes, sl_bytes key,
                                 sl_parquet_reader **reader, sl_bytes *value, sl_error *err) {
    sl_parquet_reader *self = *reader = sl_alloc(sizeof *self);
    self->input = input;
    self->offset = MAGIC.size;
    self->pages.decompressor.limit_bytes = limit_bytes;
    SL_TRY(read_footer(self, err));
    /* A program that rewrites a file may keep its metadata. */
    if (!sl_bytes_start_with(self->file.fields[FILE_CREATED_BY].bytes, SL_LITERAL(CREATED_BY)) ||
        !find_metadata(self, key, value))
        return sl_fail(err, SL_FATAL,
                       "spanline reads only the Parquet files that it wrote. Read this one with "
                       "DuckDB: SELECT * FROM read_parquet('FILE')");
    self->groups = self->file.fields[FILE_ROW_GROUPS].bytes;
    return groups_add_up(self) ? SL_OK : fail_footer(err);
}

void sl_parquet_reader_free(sl_parquet_reader **reader) {
    if (*reader == NULL)
        return;
    sl_buffer_free(&(*reader)->footer);
    sl_buffer_free(&(*reader)->stored);
    sl_page_reader_free(&(*reader)->pages);
    free(*reader);
    *reader = NULL;
}

sl_status sl_parquet_reader_check_schema(const sl_parquet_reader *reader,
                                         const sl_parquet_schema *schema, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer expected = {0};
    sl_parquet_schema_encode(schema, &expected);
    if (!sl_bytes_equal(sl_buffer_bytes(&expected), reader->file.fields[FILE_SCHEMA].bytes))
        return fail_footer(err);
    return SL_OK;
}

/* Row groups -----------------------------------------------------------------------------------*/

size_t sl_parquet_reader_group_count(const sl_parquet_reader *reader) {
    return (size_t)reader->file.fields[FILE_ROW_GROUPS].number;
}

static bool find_compression(int64_t codec_number, sl_compression *kind) {
    for (size_t i = 0; i < SL_COUNT(sl_parquet_codecs); i++) {
        *kind = sl_parquet_codecs[i].compression;
        if (sl_parquet_codecs[i].number == codec_number)
            return true;
    }
    return false;
}

/* Takes a chunk's description from one, and its pages from the other. */
static sl_status take_chunk(sl_parquet_reader *reader, sl_bytes *descriptions, sl_bytes *stored,
                            sl_parquet_rows *rows, sl_parquet_column *column, sl_error *err) {
    sl_thrift_struct outer, inner;
    sl_bytes pages;
    if (!sl_thrift_take(descriptions, &outer) ||
        !sl_thrift_take(&outer.fields[CHUNK_COLUMN].bytes, &inner) ||
        !find_compression(inner.fields[COLUMN_CODEC].number, &reader->pages.decompressor.kind) ||
        !sl_bytes_take(stored, (uint64_t)inner.fields[COLUMN_STORED_SIZE].number, &pages))
        return fail_footer(err);
    SL_TRY(sl_page_reader_read(&reader->pages, pages, rows, column, err));
    if (column->definitions.size != (uint64_t)inner.fields[COLUMN_ENTRY_COUNT].number)
        return sl_fail(err, SL_FATAL, "its pages and the footer differ on the count of values");
    return SL_OK;
}

sl_status sl_parquet_reader_next(sl_parquet_reader *reader, sl_parquet_rows *rows, sl_error *err) {
    sl_thrift_struct group;
    if (!sl_thrift_take(&reader->groups, &group))
        return fail_footer(err);
    size_t size = (size_t)group.fields[GROUP_STORED_SIZE].number;
    SL_TRY(read_range(reader->input, reader->offset, size, &reader->stored, err));
    reader->offset += size;

    sl_parquet_rows_clear(rows);
    rows->count = (size_t)group.fields[GROUP_ROW_COUNT].number;
    sl_bytes descriptions = group.fields[GROUP_CHUNKS].bytes;
    sl_bytes stored = sl_buffer_bytes(&reader->stored);
    for (size_t i = 0; i < rows->column_count; i++) {
        if (take_chunk(reader, &descriptions, &stored, rows, &rows->columns[i], err) != SL_OK) {
            SL_AUTO(sl_buffer_free) sl_buffer path = {0};
            sl_parquet_add_path(&path, rows->columns[i].field);
            return sl_wrap(err, "column %.200s", sl_buffer_text(&path));
        }
    }
    return stored.size == 0 ? SL_OK : fail_footer(err);
}
