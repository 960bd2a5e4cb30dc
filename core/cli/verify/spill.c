#include "cli/verify/spill.h"

#include <errno.h>
#include <stdio_ext.h>

#include "base/os/file.h"

enum { BUFFER_BYTES = 32 << 10 };

/* The cells and the key follow it. */
typedef struct header {
    sl_time time;
    uint32_t table, compacted_log, key_size;
    uint16_t cell_count; /* Spanner allows 1,024 columns. */
    uint8_t kind;
    bool is_foreign;
} header;

static sl_status advise(sl_error *err) {
    return sl_fail(err, SL_FATAL, "%s; set TMPDIR to a directory that has room", err->message);
}

static sl_status fail(const char *action, sl_error *err) {
    sl_fail_errno(err, errno, "%s a temporary file in %s", action, sl_temporary_directory(NULL));
    return advise(err);
}

static sl_status create(sl_spill *spill, sl_error *err) {
    int fd;
    if (sl_open_temporary_file(sl_temporary_directory(NULL), &fd, err) != SL_OK)
        return advise(err);
    spill->file = fdopen(fd, "w+");
    SL_ASSERT(spill->file != NULL);
    spill->file_buffer = sl_realloc(NULL, BUFFER_BYTES);
    __fsetlocking(spill->file, FSETLOCKING_BYCALLER);
    setvbuf(spill->file, spill->file_buffer, _IOFBF, BUFFER_BYTES);
    return SL_OK;
}

void sl_spill_free(sl_spill *spill) {
    if (spill->file != NULL)
        fclose(spill->file);
    free(spill->file_buffer);
    sl_buffer_free(&spill->last_read);
    *spill = (sl_spill){0};
}

static bool write_bytes(sl_spill *spill, const void *data, size_t size) {
    spill->bytes += size;
    return size == 0 || fwrite(data, 1, size, spill->file) == size;
}

sl_status sl_spill_add(sl_spill *spill, const sl_hashed_row *row, sl_error *err) {
    if (SL_UNLIKELY(spill->file == NULL))
        SL_TRY(create(spill, err));
    SL_ASSERT(row->cell_count <= UINT16_MAX && row->key.size <= UINT32_MAX);
    header head = {.time = row->time,
                   .table = row->table,
                   .compacted_log = row->compacted_log,
                   .key_size = (uint32_t)row->key.size,
                   .cell_count = (uint16_t)row->cell_count,
                   .kind = (uint8_t)row->kind,
                   .is_foreign = row->is_foreign};
    if (!write_bytes(spill, &head, sizeof head) ||
        !write_bytes(spill, row->cells, row->cell_count * sizeof *row->cells) ||
        !write_bytes(spill, row->key.data, row->key.size))
        return fail("write", err);
    spill->rows++;
    return SL_OK;
}

sl_status sl_spill_seek(sl_spill *spill, uint64_t offset, sl_error *err) {
    if (spill->file != NULL && fseeko(spill->file, (off_t)offset, SEEK_SET) != 0)
        return fail("write", err);
    return SL_OK;
}

sl_status sl_spill_read(sl_spill *spill, sl_hashed_row *row, sl_error *err) {
    header head;
    if (fread(&head, 1, sizeof head, spill->file) != sizeof head)
        return fail("read", err);
    size_t cell_bytes = head.cell_count * sizeof *row->cells, size = cell_bytes + head.key_size;
    char *room = sl_buffer_reserve(&spill->last_read, size);
    if (fread(room, 1, size, spill->file) != size)
        return fail("read", err);
    *row = (sl_hashed_row){.kind = head.kind,
                           .table = head.table,
                           .compacted_log = head.compacted_log,
                           .cell_count = head.cell_count,
                           .is_foreign = head.is_foreign,
                           .time = head.time,
                           .key = {room + cell_bytes, head.key_size},
                           .cells = (const void *)room};
    return SL_OK;
}
