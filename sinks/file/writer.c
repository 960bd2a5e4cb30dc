#include "writer.h"

#include "base/os/clock.h"
#include "conversion_queue.h"
#include "rules/record_checks.h"
#include "success_marker.h"
#include "watermark_file.h"

enum {
    BUFFER_BUDGET_BYTES = 16 << 20, /* For the unwritten blocks of all folders together. */
    /* Beyond one for each table. Partitions that are days apart keep many periods open at once. */
    MAX_EXTRA_FOLDERS = 4096,
    COMPLETE_FILES_PER_COMMIT = 256, /* Asking for a commit at this many keeps the note small. */
    /* So that many tables need not share a small roll_size. */
    MIN_OPEN_STAGED_BYTES = 32 << 20,
};

typedef struct period_folder {
    time_period period;
    file_folder folder;
} period_folder;

typedef struct table_writer {
    char *directory;
    SL_VECTOR(period_folder) periods; /* The first is the one that was used last. */
} table_writer;

struct file_writer {
    file_output output;
    success_marker *success;        /* NULL if BY_NOTHING. */
    watermark_file *watermark;      /* NULL in a replay. */
    conversion_queue *conversions;  /* Always empty, unless it writes Parquet. */
    SL_VECTOR(table_writer) tables; /* By table_index; zeroed where none has been seen. */
    size_t extra_folders;
    commit_reach reached; /* Of the last flush whose complete files have all been sealed. */
    sl_buffer note;
    char owner[OWNER_ID_BYTES + 1];
};

file_writer *writer_new(const writer_context *context, task_reports *reports, const sl_setup *setup,
                        file_settings settings, const file_note *recovered) {
    file_writer *writer = sl_alloc(sizeof *writer);
    *writer = (file_writer){.output = {.context = context,
                                       .settings = settings,
                                       .codec = {.kind = settings.codec},
                                       .sealed = {.next_sequence = recovered->next_sequence},
                                       .note_outdated = true},
                            .conversions = conversion_queue_new(context, settings.parquet_codec),
                            .success = settings.by != BY_NOTHING
                                           ? success_marker_new(context->storage, reports, setup)
                                           : NULL};
    if (setup->replay == NULL)
        writer->watermark =
            watermark_file_new(context->storage, reports, setup, settings.watermark_interval_ms);
    memcpy(writer->owner, recovered->owner, sizeof writer->owner);
    SL_FOR_EACH (file, &recovered->files)
        if (!file->sealed)
            note_add_sealed(&writer->output.sealed, *file);
    return writer;
}

void writer_destroy(file_writer *writer) {
    if (writer == NULL)
        return;
    conversion_queue_destroy(writer->conversions);
    SL_FOR_EACH (table, &writer->tables) {
        SL_FOR_EACH (each, &table->periods)
            folder_free(&each->folder);
        free(table->periods.items);
        free(table->directory);
    }
    free(writer->tables.items);
    success_marker_destroy(writer->success);
    watermark_file_destroy(writer->watermark);
    note_free(&writer->output.sealed);
    note_free(&writer->output.staged);
    sl_compressor_free(&writer->output.codec);
    sl_buffer_free(&writer->note);
    free(writer);
}

/* Folders --------------------------------------------------------------------------------------*/

/* Seals and forgets the folders whose periods have ended by that time. */
static sl_status close_folders(file_writer *writer, int64_t micros, sl_error *err) {
    SL_FOR_EACH (table, &writer->tables) {
        for (size_t i = table->periods.count; i-- > 0;) {
            period_folder *each = &table->periods.items[i];
            if (each->period.end_micros > micros)
                continue;
            SL_TRY(folder_roll(&each->folder, err));
            folder_free(&each->folder);
            *each = table->periods.items[--table->periods.count];
            writer->extra_folders -= table->periods.count > 0;
        }
        if (table->periods.count == 0) {
            free(table->periods.items);
            *table = (table_writer){.directory = table->directory};
        }
    }
    return SL_OK;
}

static sl_status open_folder(file_writer *writer, table_writer *table, int64_t micros,
                             sl_error *err) {
    if (writer->extra_folders == MAX_EXTRA_FOLDERS)
        SL_TRY(close_folders(writer, INT64_MAX, err));
    writer->extra_folders += table->periods.count > 0;
    table->periods.capacity = table->periods.count + 1; /* Tables may be many, so none to spare. */
    table->periods.items =
        sl_realloc(table->periods.items, table->periods.capacity * sizeof(period_folder));
    time_period period = period_of(writer->output.settings.by, micros);
    *SL_PUSH(&table->periods) = (period_folder){
        period,
        {.output = &writer->output, .directory = period_directory(table->directory, period)}};
    return writer->success != NULL
               ? success_marker_expect(writer->success, table->directory, period, err)
               : SL_OK;
}

/* Puts the record's folder first. */
static sl_status switch_folder(file_writer *writer, table_writer *table, const sl_record *record,
                               sl_error *err) {
    if (table->directory == NULL)
        table->directory = names_directory(record->table);
    size_t index = 0;
    while (index < table->periods.count &&
           !period_holds(table->periods.items[index].period, record->commit_micros))
        index++;
    if (index == table->periods.count) {
        SL_TRY(open_folder(writer, table, record->commit_micros, err));
        index = table->periods.count - 1;
    }
    period_folder found = table->periods.items[index];
    table->periods.items[index] = table->periods.items[0];
    table->periods.items[0] = found;
    return SL_OK;
}

/* Records --------------------------------------------------------------------------------------*/

static sl_status release_buffers(file_writer *writer, sl_error *err) {
    SL_FOR_EACH (table, &writer->tables)
        SL_FOR_EACH (each, &table->periods)
            SL_TRY(folder_release_buffers(&each->folder, err));
    return SL_OK;
}

static sl_status refuse(const writer_context *context, const sl_record *record, sl_error reason,
                        sl_error *err) {
    return context->host->refuse(context->host_context, record, sizeof *record, reason.message,
                                 err);
}

sl_status writer_add(file_writer *writer, const sl_record *record, sl_error *err) {
    if (SL_UNLIKELY(record->value.size > LARGE_RECORD_BYTES) &&
        writer->output.settings.type == FILE_PARQUET && record_check_large(record, err) != SL_OK)
        return refuse(writer->output.context, record, *err, err);
    while (SL_UNLIKELY(record->table_index >= writer->tables.count))
        *SL_PUSH(&writer->tables) = (table_writer){0};
    table_writer *table = &writer->tables.items[record->table_index];
    if (SL_UNLIKELY(table->periods.count == 0 ||
                    !period_holds(table->periods.items[0].period, record->commit_micros)))
        SL_TRY(switch_folder(writer, table, record, err));
    SL_TRY(folder_add(&table->periods.items[0].folder, record, err));
    return SL_UNLIKELY(writer->output.buffer_bytes > BUFFER_BUDGET_BYTES)
               ? release_buffers(writer, err)
               : SL_OK;
}

/* Of the files that have taken their last record since the last commit. */
static size_t complete_count(const file_writer *writer) {
    return writer->output.sealed.files.count + writer->output.staged.files.count;
}

bool writer_wants_commit(const file_writer *writer) {
    return complete_count(writer) >= COMPLETE_FILES_PER_COMMIT ||
           conversion_queue_has_results(writer->conversions);
}

/* Commits --------------------------------------------------------------------------------------*/

static sl_status update_note(file_writer *writer, sl_error *err) {
    file_output *output = &writer->output;
    SL_AUTO(note_free)
    file_note note = {.epoch = output->context->epoch,
                      .next_sequence = output->sealed.next_sequence};
    memcpy(note.owner, writer->owner, sizeof note.owner);
    SL_FOR_EACH (file, &output->sealed.files)
        *SL_PUSH(&note.files) = *file;
    conversion_queue_describe(writer->conversions, &note);
    SL_FOR_EACH (table, &writer->tables)
        SL_FOR_EACH (each, &table->periods)
            folder_describe(&each->folder, &note);

    writer->note.size = 0;
    note_encode(&note, &writer->note);
    if (writer->note.size > SL_NOTE_MAX_BYTES)
        return sl_fail(err, SL_FATAL,
                       "%zu files in progress are too many for one commit; raise roll_size, or "
                       "share the tables among several sinks",
                       note.files.count);
    output->note_outdated = false;
    return SL_OK;
}

static sl_status roll_folders(file_writer *writer, sl_error *err) {
    SL_FOR_EACH (table, &writer->tables)
        SL_FOR_EACH (each, &table->periods)
            SL_TRY(folder_roll(&each->folder, err));
    return SL_OK;
}

/* A stop must convert every open Parquet file, so together they get only twice roll_size. */
static sl_status roll_largest_folders(file_writer *writer, sl_error *err) {
    uint64_t limit_bytes = SL_MAX(2 * writer->output.settings.roll_bytes, MIN_OPEN_STAGED_BYTES);
    for (;;) {
        file_folder *largest = NULL;
        uint64_t total_bytes = 0, largest_bytes = 0;
        SL_FOR_EACH (table, &writer->tables) {
            SL_FOR_EACH (each, &table->periods) {
                uint64_t bytes = folder_open_bytes(&each->folder);
                total_bytes += bytes;
                if (bytes > largest_bytes) {
                    largest = &each->folder;
                    largest_bytes = bytes;
                }
            }
        }
        if (total_bytes <= limit_bytes)
            return SL_OK;
        SL_TRY(folder_roll(largest, err));
    }
}

static int64_t oldest_open_micros(const file_writer *writer) {
    int64_t oldest_micros = INT64_MAX;
    SL_FOR_EACH (table, &writer->tables)
        SL_FOR_EACH (each, &table->periods)
            oldest_micros = SL_MIN(oldest_micros, folder_oldest_micros(&each->folder));
    return oldest_micros;
}

static sl_status seal_converted(file_writer *writer, const sl_commit *commit, sl_error *err) {
    file_output *output = &writer->output;
    size_t count_before = output->sealed.files.count;
    conversion_queue_add(writer->conversions, &output->staged,
                         (commit_reach){*commit, oldest_open_micros(writer)});
    SL_TRY(conversion_queue_advance(writer->conversions, &output->sealed, &writer->reached, err));
    output->note_outdated |= output->sealed.files.count > count_before;
    return SL_OK;
}

sl_status writer_flush(file_writer *writer, sl_commit *commit, sl_error *err) {
    SL_TRY(close_folders(writer, commit->last ? INT64_MAX : commit->complete_micros, err));
    int64_t now_ms = sl_clock_ms();
    SL_FOR_EACH (table, &writer->tables)
        SL_FOR_EACH (each, &table->periods)
            SL_TRY(folder_flush(&each->folder, now_ms, err));
    if (writer->output.settings.type == FILE_PARQUET)
        SL_TRY(roll_largest_folders(writer, err));
    if (writer->output.settings.rolls_together && complete_count(writer) > 0)
        SL_TRY(roll_folders(writer, err));
    SL_TRY(storage_settle(writer->output.context->storage, err));
    SL_TRY(seal_converted(writer, commit, err));
    if (writer->output.note_outdated)
        SL_TRY(update_note(writer, err));
    commit->note = sl_buffer_bytes(&writer->note);
    return SL_OK;
}

static sl_status tell_progress(file_writer *writer, sl_error *err) {
    const sl_commit *commit = &writer->reached.commit;
    task_progress own =
        progress_after(commit, writer->output.context->epoch, writer->reached.oldest_open_micros);
    if (writer->success != NULL)
        SL_TRY(success_marker_advance(writer->success, own, err));
    return writer->watermark != NULL ? watermark_file_advance(writer->watermark, commit, own, err)
                                     : SL_OK;
}

/* Only once the finished files have settled, so that a reader with an earlier note finds the one
 * or the other. */
static sl_status remove_staged(const file_output *output, sl_error *err) {
    const writer_context *context = output->context;
    if (output->settings.type != FILE_PARQUET || output->sealed.files.count == 0)
        return SL_OK;
    SL_FOR_EACH (file, &output->sealed.files) {
        if (file->type != FILE_PARQUET)
            continue;
        file_name name = note_file_name(file, context->epoch);
        name.is_staged = true;
        SL_AUTO_FREE char *path = names_path(file->directory, context->prefix, name);
        SL_TRY(storage_remove(context->storage, path, err));
    }
    return storage_settle(context->storage, err);
}

sl_status writer_publish(file_writer *writer, sl_error *err) {
    file_output *output = &writer->output;
    SL_ASSERT(!output->note_outdated);
    SL_FOR_EACH (file, &output->sealed.files)
        SL_TRY(publish_file(output->context, file, output->context->epoch, err));
    SL_TRY(storage_settle(output->context->storage, err));
    SL_TRY(remove_staged(output, err));
    /* The note may go on listing them, which spares a quiet stream a write of its state. */
    output->sealed.files.count = 0;
    sl_string_list_free(&output->sealed.directories);
    return tell_progress(writer, err);
}
