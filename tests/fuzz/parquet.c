/* The converter and the reader of core/parquet. The parts of the input are an Avro schema, datums,
 * and edits. Whatever converts must read back, and give the same file when it is converted again.
 * Then each edit, two bytes of offset and a new byte, damages the file before it is read again. */
#include "parquet/from_avro.h"
#include "parquet/to_avro.h"
#include "target.h"

enum { MAX_READ_BYTES = 4 << 20, EDIT_BYTES = 3 };

/* NOLINTBEGIN(bugprone-reserved-identifier) */
uint32_t __wrap_libdeflate_crc32(uint32_t crc, const void *data, size_t size);
uint32_t __wrap_libdeflate_crc32(uint32_t crc, const void *data, size_t size) {
    (void)data, (void)size;
    return crc;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static sl_status keep(void *buffer, sl_bytes bytes, sl_error *err) {
    sl_buffer_add(buffer, bytes);
    return ((sl_buffer *)buffer)->size < MAX_READ_BYTES ? SL_OK : sl_fail(err, SL_RETRY, "enough");
}

static sl_status keep_datums(void *buffer, sl_bytes schema, sl_bytes datums, sl_error *err) {
    (void)schema;
    return keep(buffer, datums, err);
}

static sl_status read_range(void *state, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *err) {
    (void)err;
    const sl_buffer *file = state;
    SL_ASSERT(offset <= file->size && size <= file->size - offset);
    sl_buffer_add(out, (sl_bytes){file->data + offset, size});
    return SL_OK;
}

static sl_status read_back(sl_buffer *file, sl_buffer *datums) {
    datums->size = 0;
    return sl_parquet_to_avro_with_limit((sl_parquet_input){file->size, read_range, file},
                                         MAX_READ_BYTES, keep_datums, datums, &(sl_error){0});
}

static sl_status convert(sl_bytes schema, sl_bytes datums, sl_buffer *file) {
    sl_parquet_limits limits = {
        .row_group_bytes = 2000, .page_bytes = 100, .dictionary_bytes = 60, .row_bytes = 1 << 20};
    sl_error err;
    SL_AUTO(sl_parquet_converter_free) sl_parquet_converter *converter = NULL;
    SL_TRY(sl_parquet_converter_new_with_limits(schema, (sl_parquet_codec)(schema.size % 3), limits,
                                                (sl_parquet_output){keep, file}, &converter, &err));
    SL_TRY(sl_parquet_converter_add(converter, datums, &err));
    return sl_parquet_converter_finish(converter, &err);
}

void fuzz(sl_bytes input) {
    SL_AUTO(sl_buffer_free) sl_buffer file = {0};
    SL_AUTO(sl_buffer_free) sl_buffer again = {0};
    SL_AUTO(sl_buffer_free) sl_buffer datums = {0};
    sl_wire parts = sl_wire_scan(input);
    sl_bytes schema, part;
    if (!sl_wire_next_bytes(&parts, 1, &schema) || !take_part(&parts, &part) ||
        convert(schema, part, &file) != SL_OK)
        return;
    sl_status status = read_back(&file, &datums);
    SL_ASSERT(status != SL_FATAL);
    SL_ASSERT(status != SL_OK || (convert(schema, sl_buffer_bytes(&datums), &again) == SL_OK &&
                                  sl_bytes_equal(sl_buffer_bytes(&file), sl_buffer_bytes(&again))));

    if (!take_part(&parts, &part))
        return;
    for (; part.size >= EDIT_BYTES; part = sl_bytes_after(part, EDIT_BYTES)) {
        size_t offset = (size_t)(uint8_t)part.data[0] << 8 | (uint8_t)part.data[1];
        file.data[offset % file.size] = part.data[2];
    }
    read_back(&file, &datums);
}
