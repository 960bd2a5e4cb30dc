#include "encode/avro_reader/container.h"

#include <errno.h>
#include <inttypes.h>

#include "avro/codec.h"
#include "avro/reader.h"
#include "base/text/utf8.h"

enum {
    SYNC_BYTES = 16,
    MAX_BLOCK_BYTES = 512 << 20,
    MAX_SHOWN_NAME_BYTES = 64,
    MAX_METADATA_BYTES = 16 << 20,
    READ_STEP_BYTES = 1 << 20,
};

typedef struct container {
    FILE *in;
    sl_avro_printer *printer;
    uint64_t offset;
    uint64_t block_offset; /* Of the block being read; 0 within the header. */
    char sync[SYNC_BYTES];
    sl_avro_type_tree schema;
    sl_decompressor decompressor;
    sl_buffer stored;
} container;

static void container_free(container *file) {
    sl_avro_type_tree_free(&file->schema);
    sl_decompressor_free(&file->decompressor);
    sl_buffer_free(&file->stored);
}

/* Input ----------------------------------------------------------------------------------------*/

static sl_status read_exactly(container *file, char *into, size_t size, sl_error *err) {
    size_t got = fread(into, 1, size, file->in);
    file->offset += got;
    if (got == size)
        return SL_OK;
    if (ferror(file->in))
        return sl_fail_errno(err, errno, "read");
    return sl_fail(err, SL_FATAL, "the file is cut off after %" PRIu64 " bytes", file->offset);
}

static sl_status read_long(container *file, int64_t *value, sl_error *err) {
    char bytes[SL_VARINT_MAX_BYTES];
    size_t size = 0;
    do
        SL_TRY(read_exactly(file, &bytes[size++], 1, err));
    while ((bytes[size - 1] & 0x80) != 0 && size < sizeof bytes);
    return sl_avro_take_long(&(sl_bytes){bytes, size}, value, err);
}

/* Grows the buffer as the bytes arrive, so that a false length costs no memory. */
static sl_status read_sized(container *file, size_t limit_bytes, sl_buffer *into, sl_error *err) {
    int64_t size;
    SL_TRY(read_long(file, &size, err));
    if ((uint64_t)size > limit_bytes)
        return sl_fail(err, SL_FATAL, "a size of %" PRId64 " bytes is outside the limit of %zu MiB",
                       size, limit_bytes >> 20);
    for (into->size = 0; into->size < (size_t)size;) {
        size_t step = SL_MIN((size_t)size - into->size, READ_STEP_BYTES);
        SL_TRY(read_exactly(file, sl_buffer_reserve(into, step), step, err));
        into->size += step;
    }
    return SL_OK;
}

/* A read error is left for the next read to report. */
static bool at_end(container *file) {
    return ungetc(getc(file->in), file->in) == EOF && !ferror(file->in);
}

/* The header -----------------------------------------------------------------------------------*/

static sl_status read_metadata(container *file, sl_buffer *schema, sl_buffer *codec,
                               sl_error *err) {
    for (;;) {
        int64_t count, ignored_size;
        SL_TRY(read_long(file, &count, err));
        if (count == 0)
            return SL_OK;
        if (count < 0)
            SL_TRY(read_long(file, &ignored_size, err));
        for (; count != 0; count += count < 0 ? 1 : -1) {
            SL_TRY(read_sized(file, MAX_METADATA_BYTES, &file->stored, err));
            sl_bytes key = sl_buffer_bytes(&file->stored);
            sl_buffer *value = sl_bytes_equal(key, SL_LITERAL("avro.schema"))  ? schema
                               : sl_bytes_equal(key, SL_LITERAL("avro.codec")) ? codec
                                                                               : &file->stored;
            SL_TRY(read_sized(file, MAX_METADATA_BYTES, value, err));
        }
    }
}

static sl_status choose_codec(container *file, sl_bytes codec, sl_error *err) {
    sl_compression kind;
    if (sl_avro_codec_find(codec, &kind)) {
        file->decompressor = (sl_decompressor){.kind = kind, .limit_bytes = MAX_BLOCK_BYTES};
        return SL_OK;
    }
    SL_AUTO(sl_buffer_free) sl_buffer shown = {0};
    sl_utf8_add_printable(&shown, (sl_bytes){codec.data, SL_MIN(codec.size, MAX_SHOWN_NAME_BYTES)});
    return sl_fail(err, SL_FATAL,
                   "the codec \"%s\" is not one of null, snappy, deflate and zstandard",
                   sl_buffer_text(&shown));
}

static sl_status read_header(container *file, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer schema = {0};
    SL_AUTO(sl_buffer_free) sl_buffer codec = {0};
    sl_buffer_add(&codec, SL_LITERAL("null"));
    SL_TRY(read_metadata(file, &schema, &codec, err));
    SL_TRY(read_exactly(file, file->sync, sizeof file->sync, err));
    if (schema.size == 0)
        return sl_fail(err, SL_FATAL, "there is no schema");
    if (sl_avro_type_tree_parse(sl_buffer_bytes(&schema), &file->schema, err) != SL_OK)
        return sl_wrap(err, "invalid schema");
    return choose_codec(file, sl_buffer_bytes(&codec), err);
}

/* Blocks ---------------------------------------------------------------------------------------*/

static sl_status print_block(container *file, sl_error *err) {
    int64_t count;
    char sync[SYNC_BYTES];
    file->block_offset = file->offset;
    SL_TRY(read_long(file, &count, err));
    SL_TRY(read_sized(file, MAX_BLOCK_BYTES, &file->stored, err));
    SL_TRY(read_exactly(file, sync, sizeof sync, err));
    if (memcmp(sync, file->sync, sizeof sync) != 0)
        return sl_fail(err, SL_FATAL, "the sync marker differs from the header's");
    sl_bytes datums = sl_buffer_bytes(&file->stored);
    SL_TRY(sl_avro_codec_decompress(&file->decompressor, &datums, err));
    return sl_avro_print_block(file->printer, file->schema.root, datums, count, file->stored.size,
                               err);
}

static sl_status print_container(container *file, sl_error *err) {
    SL_TRY(read_header(file, err));
    while (!at_end(file))
        SL_TRY(print_block(file, err));
    return SL_OK;
}

sl_status sl_avro_container_print(FILE *in, sl_avro_printer *printer, sl_error *err) {
    SL_AUTO(container_free)
    container file = {.in = in, .printer = printer, .offset = SL_AVRO_MAGIC.size};
    sl_status status = print_container(&file, err);
    if (status == SL_OK || printer->output_failed)
        return status;
    return sl_wrap(err, "%s at offset %" PRIu64, file.block_offset == 0 ? "header" : "block",
                   file.block_offset);
}
