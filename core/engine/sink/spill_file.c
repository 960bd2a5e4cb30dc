#include "engine/sink/spill_file.h"

#include <errno.h>
#include <unistd.h>

#include "base/os/file.h"

sl_spill_file sl_spill_file_make(sl_spill_setup setup) {
    return (sl_spill_file){.setup = setup, .fd = -1};
}

void sl_spill_file_free(sl_spill_file *file) {
    sl_fd_close(&file->fd);
    for (size_t i = 0; i < SL_SPILL_SIZE_CLASSES; i++)
        free(file->free_places[i].items);
    *file = sl_spill_file_make(file->setup);
}

/* The least power of two that the size fits in. */
static unsigned size_class(size_t size) {
    return size > 1 ? SL_SPILL_SIZE_CLASSES - (unsigned)__builtin_clzll(size - 1) : 0;
}

static off_t find_place(sl_spill_file *file, size_t size) {
    unsigned power = size_class(size);
    if (file->free_places[power].count > 0)
        return file->free_places[power].items[--file->free_places[power].count];
    off_t place = file->end;
    file->end += (off_t)1 << power;
    return place;
}

static sl_status seek(const sl_spill_file *file, off_t place, sl_error *err) {
    return lseek(file->fd, place, SEEK_SET) == place
               ? SL_OK
               : sl_fail_errno(err, errno, "seek in a temporary file");
}

static sl_status write_block(sl_spill_file *file, off_t place, sl_bytes first, sl_bytes second,
                             sl_error *err) {
    if (file->fd < 0)
        SL_TRY(sl_open_temporary_file(file->setup.directory, &file->fd, err));
    SL_TRY(seek(file, place, err));
    SL_TRY(sl_write_all(file->fd, first, "a temporary file", err));
    return sl_write_all(file->fd, second, "a temporary file", err);
}

sl_status sl_spill_file_put(sl_spill_file *file, sl_bytes first, sl_bytes second, off_t *place,
                            sl_error *err) {
    *place = find_place(file, first.size + second.size);
    file->block_count++;
    if (file->end > file->setup.max_bytes)
        return sl_fail(
            err, SL_FATAL,
            "they would take over %lld MiB in %s; raise worker.max_spill if there is room",
            (long long)file->setup.max_bytes >> 20, file->setup.directory);
    if (write_block(file, *place, first, second, err) == SL_OK)
        return SL_OK;
    return sl_fail(
        err, err->status,
        "%s. They need at least %lld MiB in %s. Make room there, set TMPDIR to a directory that "
        "has it, or raise worker.memory",
        err->message, ((long long)file->end >> 20) + 1, file->setup.directory);
}

sl_status sl_spill_file_take(sl_spill_file *file, off_t place, size_t size, sl_buffer *out,
                             sl_error *err) {
    size_t end = out->size + size;
    SL_TRY(seek(file, place, err));
    SL_TRY(sl_read_up_to(file->fd, size, "a temporary file", out, err));
    if (out->size != end)
        return sl_fail(err, SL_RETRY, "a temporary file has been cut short");
    *SL_PUSH(&file->free_places[size_class(size)]) = place;
    if (--file->block_count == 0)
        sl_spill_file_free(file);
    return SL_OK;
}
