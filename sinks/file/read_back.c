#include "read_back.h"

#include <libdeflate.h>
#include <snappy-c.h>
#include <zstd.h>

#include "base/varint.h"
#include "container.h"

enum { MAX_FILE_BYTES = 1 << 30, MAX_BLOCK_BYTES = 64 << 20 };

typedef struct listing {
    const writer_context *context;
    sl_string_list paths;
} listing;

static void listing_free(listing *found) {
    sl_string_list_free(&found->paths);
}

static sl_status list_finished(void *state, const char *directory, const char *text,
                               sl_error *err) {
    (void)err;
    listing *found = state;
    file_name name;
    if (names_parse(text, found->context->prefix, &name) && name.finished)
        *SL_PUSH(&found->paths) = sl_format("%s/%s", directory, text);
    return SL_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* *block becomes the plain bytes, which are in `room`, of MAX_BLOCK_BYTES, unless they were. */
static bool expand(codec_kind codec, sl_bytes *block, char *room) {
    size_t size = MAX_BLOCK_BYTES;
    bool is_sound = false;
    switch (codec) {
    case CODEC_NULL:
        return true;
    case CODEC_SNAPPY: /* A checksum follows the data. */
        is_sound = block->size >= sizeof(uint32_t) &&
                   snappy_uncompress(block->data, block->size - sizeof(uint32_t), room, &size) ==
                       SNAPPY_OK;
        break;
    case CODEC_DEFLATE: {
        struct libdeflate_decompressor *deflate = libdeflate_alloc_decompressor();
        SL_ASSERT(deflate != NULL);
        is_sound = libdeflate_deflate_decompress(deflate, block->data, block->size, room, size,
                                                 &size) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(deflate);
        break;
    }
    case CODEC_ZSTANDARD:
        size = ZSTD_decompress(room, size, block->data, block->size);
        is_sound = !ZSTD_isError(size);
        break;
    }
    *block = (sl_bytes){room, size};
    return is_sound;
}

static bool take(sl_bytes *in, uint64_t size, sl_bytes *taken) {
    if (size > in->size)
        return false;
    *taken = (sl_bytes){in->data, size};
    *in = sl_bytes_after(*in, size);
    return true;
}

static bool take_sized(sl_bytes *in, sl_bytes *taken) {
    uint64_t size;
    return sl_varint_take(in, &size) && take(in, (uint64_t)sl_unzigzag(size), taken);
}

/* As container.c writes it: the magic, a map in one piece, and the sync marker. */
static bool take_header(sl_bytes *in, sl_bytes *marker) {
    sl_bytes magic, key, value;
    uint64_t count;
    if (!take(in, 4, &magic) || !sl_bytes_equal(magic, SL_LITERAL("Obj\x01")) ||
        !sl_varint_take(in, &count))
        return false;
    for (int64_t left = sl_unzigzag(count); left > 0; left--)
        if (!take_sized(in, &key) || !take_sized(in, &value))
            return false;
    return sl_varint_take(in, &count) && count == 0 && take(in, sizeof(sync_marker), marker);
}

static bool visit_blocks(sl_bytes in, codec_kind codec, char *room, sl_visitor *visit,
                         void *state) {
    sl_bytes marker, block, end;
    if (!take_header(&in, &marker))
        return false;
    for (uint64_t count; in.size > 0; visit(state, block))
        if (!sl_varint_take(&in, &count) || !take_sized(&in, &block) ||
            !take(&in, marker.size, &end) || !sl_bytes_equal(end, marker) ||
            !expand(codec, &block, room))
            return false;
    return true;
}

sl_status read_back(const writer_context *context, codec_kind codec, sl_visitor *visit, void *state,
                    sl_error *err) {
    SL_AUTO(listing_free) listing found = {.context = context};
    SL_TRY(storage_list(context->storage, "", list_finished, &found, err));
    if (found.paths.count > 0)
        qsort(found.paths.items, found.paths.count, sizeof(char *), compare_paths);

    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_AUTO_FREE char *room = sl_realloc(NULL, MAX_BLOCK_BYTES);
    SL_FOR_EACH (path, &found.paths) {
        contents.size = 0;
        SL_TRY(storage_read(context->storage, *path, MAX_FILE_BYTES, &contents, err));
        if (strcmp(strrchr(*path, '.') + 1, names_extension(SL_ENCODING_JSON)) == 0)
            visit(state, sl_buffer_bytes(&contents));
        else if (!visit_blocks(sl_buffer_bytes(&contents), codec, room, visit, state))
            return sl_fail(err, SL_FATAL, "%s/%s is not a whole Avro file", context->storage->root,
                           *path);
    }
    return SL_OK;
}
