#include "parquet/writer.h"

#include "parquet/page_writer.h"
#include "parquet/thrift.h"

enum { FORMAT_VERSION = 1, ORDER_BY_TYPE = 1 };

const sl_parquet_limits sl_parquet_default_limits = {.row_group_bytes = 16 << 20,
                                                     .page_bytes = 1 << 20,
                                                     .dictionary_bytes = 1 << 20,
                                                     .row_bytes = MAX_ROW_BYTES};

struct sl_parquet_writer {
    const sl_parquet_schema *schema;
    sl_page_writer pages;
    sl_parquet_rows rows;  /* Of the row group at hand. */
    size_t row_start;      /* Their size before the row at hand. */
    uint64_t written_rows; /* In earlier row groups. */
    size_t group_count;
    sl_buffer groups; /* The footer's RowGroup structs. */
};

sl_parquet_writer *sl_parquet_writer_new(const sl_parquet_schema *schema, sl_parquet_codec codec,
                                         sl_parquet_limits limits, sl_parquet_output output) {
    sl_parquet_writer *writer = sl_alloc(sizeof *writer);
    writer->schema = schema;
    writer->pages = (sl_page_writer){.output = output,
                                     .codec = codec,
                                     .limits = limits,
                                     .compressor.kind = sl_parquet_codecs[codec].compression,
                                     .offset = MAGIC.size};
    sl_buffer_add(&writer->pages.pending, MAGIC);
    writer->rows = sl_parquet_rows_new(schema);
    return writer;
}

void sl_parquet_writer_free(sl_parquet_writer *writer) {
    if (writer == NULL)
        return;
    sl_page_writer_free(&writer->pages);
    sl_parquet_rows_free(&writer->rows);
    sl_buffer_free(&writer->groups);
    free(writer);
}

sl_parquet_rows *sl_parquet_writer_rows(sl_parquet_writer *writer) {
    return &writer->rows;
}

static sl_status check_footer(const sl_buffer *footer, sl_error *err) {
    if (footer->size > MAX_FOOTER_BYTES)
        return sl_fail(err, SL_FATAL, "the Parquet footer passes the limit of %d MiB",
                       MAX_FOOTER_BYTES >> 20);
    return SL_OK;
}

static sl_status write_row_group(sl_parquet_writer *writer, sl_error *err) {
    sl_page_writer *pages = &writer->pages;
    sl_parquet_rows *rows = &writer->rows;
    uint64_t offset = pages->offset, plain_offset = pages->plain_offset;
    sl_thrift_writer group = {.out = &writer->groups};
    sl_thrift_list(&group, GROUP_CHUNKS, SL_THRIFT_STRUCT, rows->column_count);
    for (size_t i = 0; i < rows->column_count; i++) {
        SL_TRY(sl_page_writer_add_column(pages, &rows->columns[i], &writer->groups, err));
        SL_TRY(check_footer(&writer->groups, err));
    }
    sl_thrift_i64(&group, GROUP_PLAIN_SIZE, pages->plain_offset - plain_offset);
    sl_thrift_i64(&group, GROUP_ROW_COUNT, rows->count);
    sl_thrift_i64(&group, GROUP_OFFSET, offset);
    sl_thrift_i64(&group, GROUP_STORED_SIZE, pages->offset - offset);
    sl_thrift_end(&group);

    writer->group_count++;
    writer->written_rows += rows->count;
    sl_parquet_rows_clear(rows);
    return SL_OK;
}

sl_status sl_parquet_writer_check_row(const sl_parquet_writer *writer, sl_error *err) {
    size_t limit_bytes = writer->pages.limits.row_bytes;
    if (writer->rows.size - writer->row_start > limit_bytes)
        return sl_fail(err, SL_FATAL,
                       "it takes more than %zu bytes, the limit for a row that Parquet's 32-bit "
                       "sizes set",
                       limit_bytes);
    return SL_OK;
}

sl_status sl_parquet_writer_end_row(sl_parquet_writer *writer, sl_error *err) {
    SL_ASSERT(writer->rows.size - writer->row_start <= writer->pages.limits.row_bytes);
    writer->rows.count++;
    if (writer->rows.size >= writer->pages.limits.row_group_bytes)
        SL_TRY(write_row_group(writer, err));
    writer->row_start = writer->rows.size;
    return SL_OK;
}

static void encode_footer(const sl_parquet_writer *writer, sl_bytes key, sl_bytes value,
                          sl_buffer *out) {
    sl_thrift_writer file = {.out = out};
    sl_thrift_i32(&file, FILE_VERSION, FORMAT_VERSION);
    sl_thrift_list(&file, FILE_SCHEMA, SL_THRIFT_STRUCT, writer->schema->fields.count);
    sl_parquet_schema_encode(writer->schema, out);
    sl_thrift_i64(&file, FILE_ROW_COUNT, writer->written_rows);
    sl_thrift_list(&file, FILE_ROW_GROUPS, SL_THRIFT_STRUCT, writer->group_count);
    sl_buffer_add(out, sl_buffer_bytes(&writer->groups));

    sl_thrift_list(&file, FILE_METADATA, SL_THRIFT_STRUCT, 1);
    sl_thrift_writer pair = {.out = out};
    sl_thrift_binary(&pair, METADATA_KEY, key);
    sl_thrift_binary(&pair, METADATA_VALUE, value);
    sl_thrift_end(&pair);
    sl_thrift_binary(&file, FILE_CREATED_BY, SL_LITERAL(CREATED_BY SL_VERSION));

    /* Readers ignore a column's bounds unless it has an order. */
    sl_thrift_list(&file, FILE_COLUMN_ORDERS, SL_THRIFT_STRUCT, writer->rows.column_count);
    for (size_t i = 0; i < writer->rows.column_count; i++) {
        sl_thrift_writer order = {.out = out};
        sl_thrift_empty_struct(&order, ORDER_BY_TYPE);
        sl_thrift_end(&order);
    }
    sl_thrift_end(&file);
}

sl_status sl_parquet_writer_finish(sl_parquet_writer *writer, sl_bytes key, sl_bytes value,
                                   sl_error *err) {
    SL_ASSERT(writer->rows.size == writer->row_start);
    if (writer->rows.count > 0)
        SL_TRY(write_row_group(writer, err));
    SL_AUTO(sl_buffer_free) sl_buffer footer = {0};
    encode_footer(writer, key, value, &footer);
    SL_TRY(check_footer(&footer, err));
    put_size(sl_buffer_reserve(&footer, SIZE_BYTES), footer.size);
    footer.size += SIZE_BYTES;
    sl_buffer_add(&footer, MAGIC);
    SL_TRY(sl_page_writer_add_bytes(&writer->pages, sl_buffer_bytes(&footer), err));
    return sl_page_writer_flush(&writer->pages, err);
}
