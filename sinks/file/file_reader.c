#include "file_reader.h"

#include "avro/reader.h"
#include "container.h"
#include "parquet/to_avro.h"

#define MAGIC SL_LITERAL("Obj\x01")

enum { MAX_RUN_BYTES = 512 << 20 };

typedef struct file_reader {
    stored_file file;
    bool exists;
    const sl_delivered_reader *reader;
    sl_delivered found;
    uint64_t taken_bytes;
    sl_buffer pending; /* The start of a header, a block or a line that is not whole yet. */

    bool has_header;
    sl_buffer schema;
    sl_decompressor codec;
    sync_marker marker;

    /* For Parquet: tells a failure of the storage or the reader from a damaged file. */
    sl_status callback_status;
} file_reader;

static void file_reader_free(file_reader *self) {
    sl_buffer_free(&self->pending);
    sl_buffer_free(&self->schema);
    sl_decompressor_free(&self->codec);
}

static sl_status fail_damaged(const file_reader *self, const char *flaw, sl_error *err) {
    return sl_fail(err, SL_FATAL, "%s. Put the original back, %s", flaw,
                   self->file.length == STORAGE_WHOLE ? "or remove the file" : STORAGE_START_ANEW);
}

static sl_status give(file_reader *self, sl_bytes values, sl_error *err) {
    self->found.values = values;
    return self->reader->take(self->reader->state, &self->found, err);
}

/* Avro containers. What is cut off stays in *rest, until the next piece has come. --------------*/

static bool take_metadata(sl_bytes *in, sl_bytes *schema, sl_bytes *codec) {
    for (uint64_t zigzag, ignored_size; sl_varint_take(in, &zigzag);) {
        int64_t count = sl_unzigzag(zigzag);
        if (count == 0)
            return true;
        if (count < 0 && !sl_varint_take(in, &ignored_size))
            return false;
        for (sl_bytes key, value; count != 0; count += count < 0 ? 1 : -1) {
            if (!sl_avro_try_bytes(in, &key) || !sl_avro_try_bytes(in, &value))
                return false;
            if (sl_bytes_equal(key, SL_LITERAL("avro.schema")))
                *schema = value;
            else if (sl_bytes_equal(key, SL_LITERAL("avro.codec")))
                *codec = value;
        }
    }
    return false;
}

static sl_status take_header(file_reader *self, sl_bytes *rest, sl_error *err) {
    sl_bytes in = *rest, magic = MAGIC, marker, schema = {0}, codec = SL_LITERAL("null");
    bool is_whole = sl_bytes_take(&in, MAGIC.size, &magic) && take_metadata(&in, &schema, &codec) &&
                    sl_bytes_take(&in, sizeof self->marker, &marker);
    if (!sl_bytes_equal(magic, MAGIC))
        return fail_damaged(self, "it is not an Avro file", err);
    if (!is_whole)
        return SL_OK;
    sl_compression kind;
    if (!sl_avro_codec_find(codec, &kind) || schema.size == 0)
        return fail_damaged(self, "its header has no schema, or names an unknown codec", err);
    self->codec = (sl_decompressor){.kind = kind, .limit_bytes = MAX_RUN_BYTES};
    sl_buffer_add(&self->schema, schema);
    self->found.schema.json = sl_buffer_bytes(&self->schema);
    memcpy(self->marker.bytes, marker.data, marker.size);
    self->has_header = true;
    *rest = in;
    return SL_OK;
}

static sl_status take_blocks(file_reader *self, sl_bytes *rest, sl_error *err) {
    if (!self->has_header)
        SL_TRY(take_header(self, rest, err));
    uint64_t count;
    for (sl_bytes in = *rest, block, marker;
         self->has_header && sl_varint_take(&in, &count) && sl_avro_try_bytes(&in, &block) &&
         sl_bytes_take(&in, sizeof self->marker, &marker);
         *rest = in) {
        if (memcmp(marker.data, self->marker.bytes, marker.size) != 0 ||
            sl_avro_codec_decompress(&self->codec, &block, err) != SL_OK)
            return fail_damaged(self, "a block is damaged", err);
        SL_TRY(give(self, block, err));
    }
    return SL_OK;
}

/* Parquet --------------------------------------------------------------------------------------*/

static sl_status read_range(void *state, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *err) {
    file_reader *self = state;
    storage_range range = {offset, size};
    self->callback_status =
        storage_read_range(self->file.storage, self->file.path, range, out, &self->exists, err);
    SL_TRY(self->callback_status);
    return self->exists ? SL_OK : sl_fail(err, SL_RETRY, "it has gone");
}

static sl_status take_rows(void *state, sl_bytes schema, sl_bytes datums, sl_error *err) {
    file_reader *self = state;
    self->found.schema.json = schema;
    return self->callback_status = give(self, datums, err);
}

static sl_status read_parquet(file_reader *self, sl_error *err) {
    storage_info info = {.exists = true, .length = self->file.length};
    if (info.length == STORAGE_WHOLE)
        SL_TRY(storage_inspect(self->file.storage, self->file.path, &info, err));
    self->exists = info.exists;
    sl_parquet_input input = {info.length, read_range, self};
    if (!self->exists || sl_parquet_to_avro(input, take_rows, self, err) == SL_OK)
        return SL_OK;
    if (self->callback_status != SL_OK || !self->exists)
        return self->callback_status;
    sl_error flaw = *err;
    return fail_damaged(self, flaw.message, err);
}

/* Files ----------------------------------------------------------------------------------------*/

/* Only the last `new_bytes` can have a line's end. */
static sl_status take_lines(file_reader *self, sl_bytes *rest, size_t new_bytes, sl_error *err) {
    const char *last = memrchr(rest->data + rest->size - new_bytes, '\n', new_bytes);
    sl_bytes lines;
    if (last == NULL || !sl_bytes_take(rest, (size_t)(last + 1 - rest->data), &lines))
        return SL_OK;
    return give(self, lines, err);
}

static sl_status take_piece(void *state, sl_bytes piece, sl_error *err) {
    file_reader *self = state;
    sl_buffer *pending = &self->pending;
    sl_bytes rest = piece;
    self->taken_bytes += piece.size;
    if (pending->size > 0) {
        sl_buffer_add(pending, piece);
        rest = sl_buffer_bytes(pending);
    }
    SL_TRY(self->found.encoding == SL_ENCODING_JSON ? take_lines(self, &rest, piece.size, err)
                                                    : take_blocks(self, &rest, err));
    if (rest.size > MAX_RUN_BYTES)
        return fail_damaged(self, "a block or a line has over 512 MiB", err);
    if (pending->size == 0)
        sl_buffer_add(pending, rest);
    else if (rest.size < pending->size)
        memmove(pending->data, rest.data, pending->size = rest.size);
    return SL_OK;
}

static sl_status read_in_order(file_reader *self, sl_error *err) {
    stored_file file = self->file;
    SL_TRY(storage_read(file.storage, file.path, file.length, (storage_reader){take_piece, self},
                        &self->exists, err));
    if (!self->exists)
        return SL_OK;
    if (file.length != STORAGE_WHOLE && self->taken_bytes < file.length)
        return fail_damaged(self, "it ends too early", err);
    if (file.type == FILE_JSON)
        return self->pending.size > 0 ? give(self, sl_buffer_bytes(&self->pending), err) : SL_OK;
    if (self->pending.size > 0 || !self->has_header)
        return fail_damaged(self, "it is not a whole Avro file", err);
    return SL_OK;
}

sl_status file_reader_read(stored_file file, sl_bytes table, const sl_delivered_reader *reader,
                           bool *exists, sl_error *err) {
    sl_encoding encoding = file.type == FILE_JSON ? SL_ENCODING_JSON : SL_ENCODING_AVRO;
    sl_delivered blank = {.size = sizeof blank, .encoding = encoding, .table = table};
    SL_AUTO(file_reader_free) file_reader self = {.file = file, .reader = reader, .found = blank};
    sl_status status =
        file.type == FILE_PARQUET ? read_parquet(&self, err) : read_in_order(&self, err);
    *exists = self.exists;
    if (status == SL_OK)
        return SL_OK;
    SL_AUTO_FREE char *place = storage_locate(file.storage, file.path);
    return sl_wrap(err, "%s", place);
}
