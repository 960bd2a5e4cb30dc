/* Gathers the records of one directory into blocks, and rolls its files. A file is open while it
 * takes records, then sealed until a commit lets it be published, then finished. A Parquet file is
 * sealed only once it has been converted. Thread: one at a time. */
#pragma once

#include "container.h"
#include "recovery.h"
#include "rules/file_settings.h"
#include "rules/schema_spans.h"

/* What the folders of one writer share. */
typedef struct file_output {
    const writer_context *context;
    file_settings settings;
    sl_compressor codec;
    size_t buffer_bytes; /* The capacity of all unwritten blocks. */
    file_note sealed;    /* Each folder's in sequence order. It also gives out the numbers. */
    file_note staged;    /* Complete since the last commit, and not yet converted. */
    bool note_outdated;
} file_output;

/* One span's share of the records since the folder last rolled, which may be none. */
typedef struct open_file {
    const sl_schema *schema;
    uint64_t sequence;
    sl_buffer block;
    size_t block_records;
    size_t block_limit;   /* The size at which the block is written. */
    storage_file *stored; /* NULL until the first block is written, so no file is ever empty. */
    sync_marker marker;
} open_file;

/* Its files are sealed together, so that they appear in name order. Start with the first two
 * members. Owns: the directory. */
typedef struct file_folder {
    file_output *output;
    char *directory;
    SL_VECTOR(open_file) files; /* By span. None, or one for each. */
    int64_t opened_ms;
    int64_t oldest_micros; /* The least commit time in its files, while it has any. */
    schema_spans schemas;
} file_folder;

/* Drops buffered records and leaves every file as it is. */
void folder_free(file_folder *folder);

SL_MUST_USE sl_status folder_add(file_folder *folder, const sl_record *record, sl_error *err);
/* Writes its blocks, and gives back their memory. */
SL_MUST_USE sl_status folder_release_buffers(file_folder *folder, sl_error *err);
/* Seals its open files. */
SL_MUST_USE sl_status folder_roll(file_folder *folder, sl_error *err);
/* Syncs every record, and rolls if that is due. */
SL_MUST_USE sl_status folder_flush(file_folder *folder, int64_t now_ms, sl_error *err);

/* The least commit time in its open files; INT64_MAX if it has none. */
static inline int64_t folder_oldest_micros(const file_folder *folder) {
    return folder->files.count > 0 ? folder->oldest_micros : INT64_MAX;
}

/* Of its open files, without the unwritten blocks. */
uint64_t folder_open_bytes(const file_folder *folder);
/* Adds its open files to the note, which borrows the directory. */
void folder_describe(const file_folder *folder, file_note *note);
