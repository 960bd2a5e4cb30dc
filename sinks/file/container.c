#include "container.h"

#include <errno.h>
#include <unistd.h>

#include "base/varint.h"

static char *put_long(char *at, size_t value) {
    return sl_varint_put(at, sl_zigzag((int64_t)value));
}

static void add_long(sl_buffer *out, size_t value) {
    char *start = sl_buffer_reserve(out, SL_VARINT_MAX_BYTES);
    out->size += (size_t)(put_long(start, value) - start);
}

static void add_string(sl_buffer *out, sl_bytes text) {
    add_long(out, text.size);
    sl_buffer_add(out, text);
}

sl_status container_write_header(storage_file *file, sl_bytes schema_json,
                                 const sl_compressor *codec, sync_marker *marker, sl_error *err) {
    if (getentropy(marker->bytes, sizeof marker->bytes) != 0)
        return sl_fail_errno(err, errno, "choose a sync marker");

    SL_AUTO(sl_buffer_free) sl_buffer header = {0};
    sl_buffer_add(&header, SL_LITERAL("Obj\x01"));
    add_long(&header, 2); /* The metadata: a map of two entries, then its end. */
    add_string(&header, SL_LITERAL("avro.codec"));
    add_string(&header, sl_text(sl_avro_codec_names[codec->kind]));
    add_string(&header, SL_LITERAL("avro.schema"));
    add_string(&header, schema_json);
    add_long(&header, 0);

    sl_bytes parts[] = {sl_buffer_bytes(&header), {marker->bytes, sizeof marker->bytes}};
    return storage_append(file, parts, SL_COUNT(parts), err);
}

sl_status container_write_block(storage_file *file, sl_bytes datums, size_t count,
                                sl_compressor *codec, const sync_marker *marker, sl_error *err) {
    sl_bytes data = sl_avro_codec_compress(codec, datums);
    char head[2 * SL_VARINT_MAX_BYTES];
    char *head_end = put_long(put_long(head, count), data.size);

    sl_bytes parts[] = {
        {head, (size_t)(head_end - head)}, data, {marker->bytes, sizeof marker->bytes}};
    sl_status status = storage_append(file, parts, SL_COUNT(parts), err);
    sl_avro_codec_trim(codec);
    return status;
}
