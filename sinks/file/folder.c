#include "folder.h"

#include "base/os/clock.h"
#include "rules/record_checks.h"

enum { BLOCK_BYTES = 64 << 10 };

void folder_free(file_folder *folder) {
    SL_FOR_EACH (file, &folder->files) {
        storage_file_free(file->stored);
        sl_buffer_free(&file->block);
    }
    free(folder->files.items);
    schema_spans_free(&folder->schemas);
    free(folder->directory);
}

/* One file -------------------------------------------------------------------------------------*/

static bool writes_json(const file_folder *folder) {
    return folder->output->settings.type == FILE_JSON;
}

static note_file describe_file(const file_folder *folder, const open_file *file) {
    return (note_file){.directory = folder->directory,
                       .sequence = file->sequence,
                       .type = folder->output->settings.type,
                       .length = file->stored->length};
}

static sl_status create_file(const file_folder *folder, open_file *file, sl_error *err) {
    const file_output *output = folder->output;
    const writer_context *context = output->context;
    note_file blank = {.sequence = file->sequence, .type = output->settings.type};
    file_name name = note_file_name(&blank, context->epoch);
    SL_AUTO_FREE char *path = names_path(folder->directory, context->prefix, name);
    SL_TRY(storage_create(context->storage, path, &file->stored, err));
    if (writes_json(folder))
        return SL_OK;
    return container_write_header(file->stored, file->schema->json, &output->codec, &file->marker,
                                  err);
}

static uint64_t room_in_file(const file_folder *folder, const open_file *file) {
    uint64_t limit = folder->output->settings.roll_bytes;
    uint64_t length = file->stored != NULL ? file->stored->length : 0;
    return limit - SL_MIN(length, limit);
}

/* Blocks shrink towards the end of a file, so that it ends close to roll_size. */
static size_t next_block_limit(const file_folder *folder, const open_file *file) {
    uint64_t room = room_in_file(folder, file);
    return (size_t)SL_MIN(room, BLOCK_BYTES);
}

/* In JSON, `records` lacks its last line end. */
static sl_status write_records(file_folder *folder, open_file *file, sl_bytes records, size_t count,
                               sl_error *err) {
    if (file->stored == NULL)
        SL_TRY(create_file(folder, file, err));
    if (writes_json(folder))
        SL_TRY(storage_append(file->stored, (sl_bytes[]){records, SL_LITERAL("\n")}, 2, err));
    else
        SL_TRY(container_write_block(file->stored, records, count, &folder->output->codec,
                                     &file->marker, err));
    file->block_limit = next_block_limit(folder, file);
    folder->output->note_outdated = true;
    return SL_OK;
}

static sl_status write_block(file_folder *folder, open_file *file, sl_error *err) {
    if (file->block_records == 0)
        return SL_OK;
    SL_TRY(write_records(folder, file, sl_buffer_bytes(&file->block), file->block_records, err));
    file->block.size = 0;
    file->block_records = 0;
    return SL_OK;
}

static void free_block(file_folder *folder, open_file *file) {
    folder->output->buffer_bytes -= file->block.capacity;
    sl_buffer_free(&file->block);
}

static sl_status seal_file(file_folder *folder, open_file *file, sl_error *err) {
    SL_TRY(write_block(folder, file, err));
    free_block(folder, file);
    if (file->stored == NULL)
        return SL_OK;
    SL_TRY(storage_finish(file->stored, err));
    note_file complete = describe_file(folder, file);
    if (note_file_is_staged(&complete))
        note_add(&folder->output->staged, complete);
    else
        note_add_sealed(&folder->output->sealed, complete);
    storage_file_free(file->stored);
    file->stored = NULL;
    folder->output->note_outdated = true;
    return SL_OK;
}

/* All its files --------------------------------------------------------------------------------*/

/* Each span takes its number now, since its first record may come after a later span's. */
static sl_status open_files(file_folder *folder, sl_error *err) {
    uint64_t *next_sequence = &folder->output->sealed.next_sequence;
    if (folder->files.count == 0) {
        folder->opened_ms = sl_clock_ms();
        folder->oldest_micros = INT64_MAX;
    }
    folder->files.capacity = folder->schemas.count; /* Folders may be many, so none to spare. */
    folder->files.items =
        sl_realloc(folder->files.items, folder->files.capacity * sizeof(open_file));
    for (size_t span = folder->files.count; span < folder->schemas.count; span++) {
        if (*next_sequence == SEQUENCE_LIMIT)
            return sl_fail(err, SL_FATAL, "the file numbers have run out; use another sink name");
        open_file *file = SL_PUSH(&folder->files);
        *file = (open_file){.schema = folder->schemas.spans[span].schema,
                            .sequence = (*next_sequence)++};
        file->block_limit = next_block_limit(folder, file);
    }
    return SL_OK;
}

static sl_status seal_files(file_folder *folder, sl_error *err) {
    SL_FOR_EACH (file, &folder->files)
        SL_TRY(seal_file(folder, file, err));
    folder->files.count = 0;
    return SL_OK;
}

sl_status folder_roll(file_folder *folder, sl_error *err) {
    if (folder->files.count == 0)
        return SL_OK;
    SL_TRY(seal_files(folder, err));
    schema_spans_roll(&folder->schemas);
    return SL_OK;
}

static sl_status roll_if_full(file_folder *folder, sl_error *err) {
    SL_FOR_EACH (file, &folder->files)
        if (room_in_file(folder, file) == 0)
            return folder_roll(folder, err);
    return SL_OK;
}

static sl_status write_blocks(file_folder *folder, sl_error *err) {
    SL_FOR_EACH (file, &folder->files)
        SL_TRY(write_block(folder, file, err));
    return roll_if_full(folder, err);
}

sl_status folder_release_buffers(file_folder *folder, sl_error *err) {
    SL_TRY(write_blocks(folder, err));
    SL_FOR_EACH (file, &folder->files)
        free_block(folder, file);
    return SL_OK;
}

sl_status folder_flush(file_folder *folder, int64_t now_ms, sl_error *err) {
    if (now_ms - folder->opened_ms >= folder->output->settings.roll_ms)
        return folder_roll(folder, err);
    SL_TRY(write_blocks(folder, err));
    SL_FOR_EACH (file, &folder->files)
        if (file->stored != NULL)
            SL_TRY(storage_sync(file->stored, err));
    return SL_OK;
}

uint64_t folder_open_bytes(const file_folder *folder) {
    uint64_t bytes = 0;
    SL_FOR_EACH (file, &folder->files)
        bytes += file->stored != NULL ? file->stored->length : 0;
    return bytes;
}

void folder_describe(const file_folder *folder, file_note *note) {
    SL_FOR_EACH (file, &folder->files)
        if (file->stored != NULL)
            *SL_PUSH(&note->files) = describe_file(folder, file);
}

/* Records --------------------------------------------------------------------------------------*/

static void buffer_record(file_folder *folder, open_file *file, sl_bytes value) {
    size_t capacity_before = file->block.capacity;
    if (writes_json(folder) && file->block_records > 0)
        sl_buffer_add_char(&file->block, '\n');
    sl_buffer_add(&file->block, value);
    file->block_records++;
    folder->output->buffer_bytes += file->block.capacity - capacity_before;
}

sl_status folder_add(file_folder *folder, const sl_record *record, sl_error *err) {
    placement place = schema_spans_place(&folder->schemas, record->schema, record->commit_micros);
    if (SL_UNLIKELY(place.spans_moved))
        SL_TRY(seal_files(folder, err));
    if (SL_UNLIKELY(place.span >= folder->files.count)) {
        SL_TRY(record_check_schema(record, &folder->output->settings, err));
        SL_TRY(open_files(folder, err));
    }
    open_file *file = &folder->files.items[place.span];
    folder->oldest_micros = SL_MIN(folder->oldest_micros, record->commit_micros);

    /* A large record is a block of its own, written from where it lies. */
    if (SL_UNLIKELY(record->value.size >= BLOCK_BYTES)) {
        SL_TRY(write_block(folder, file, err));
        SL_TRY(write_records(folder, file, record->value, 1, err));
        return roll_if_full(folder, err);
    }

    buffer_record(folder, file, record->value);
    if (SL_LIKELY(file->block.size < file->block_limit))
        return SL_OK;
    SL_TRY(write_block(folder, file, err));
    return roll_if_full(folder, err);
}
