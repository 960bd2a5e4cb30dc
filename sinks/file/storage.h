/* All the I/O of the file sink, on a disk or in a bucket. Paths are "<directory>/<name>", relative
 * to the root.
 *
 * What a call changes is durable after the next storage_settle, which may also be the first to make
 * the change and to report its failure. Between two of those, changes happen in any order, except
 * that a directory's files are published in turn. Nothing may be retried after a failure: once a
 * sync has failed, the kernel may have dropped the pages and would report the next as a success.
 * Thread: one at a time, except where stated. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

typedef struct file_storage file_storage;

/* A file in progress. */
typedef struct storage_file {
    file_storage *storage;
    uint64_t length;
} storage_file;

typedef struct storage_info {
    bool exists;
    uint64_t length;
    int64_t age_seconds; /* Since it was last written or renamed. */
} storage_info;

typedef sl_status storage_visitor(void *state, const char *directory, const char *name,
                                  sl_error *err);

/* Takes a file's bytes, piece by piece. */
typedef struct storage_reader {
    sl_status (*take)(void *state, sl_bytes piece, sl_error *err);
    void *state;
} storage_reader;

/* Gives all of a file's bytes to `out`. */
typedef struct storage_source {
    sl_status (*produce)(void *state, storage_reader out, sl_error *err);
    void *state;
} storage_source;

typedef struct storage_range {
    uint64_t offset;
    size_t size;
} storage_range;

/* A small JSON file that is replaced, as it was read. A zeroed one is absent. */
typedef struct storage_document {
    sl_buffer contents;
    int64_t generation; /* Only in a bucket. */
} storage_document;

static inline void storage_document_free(storage_document *document) {
    sl_buffer_free(&document->contents);
}

#define STORAGE_WHOLE UINT64_MAX /* As a length. */

enum { STORAGE_MAX_PARTS = 4, STORAGE_MAX_MARKER_BYTES = 64 << 10 };
/* Reading a file of up to this length takes few threads, so many can be read side by side. */
enum { STORAGE_SMALL_FILE_BYTES = 256 << 10 };

/* Each is described at the function of its name, below. */
typedef struct storage_ops {
    void (*destroy)(file_storage *storage);
    char *(*locate)(const file_storage *storage, const char *path);
    sl_status (*make_root)(file_storage *storage, sl_error *err);
    sl_status (*check_root)(file_storage *storage, sl_error *err);
    sl_status (*create)(file_storage *storage, const char *path, storage_file **file,
                        sl_error *err);
    sl_status (*append)(storage_file *file, const sl_bytes *parts, size_t count, sl_error *err);
    sl_status (*sync)(storage_file *file, sl_error *err);
    sl_status (*finish)(storage_file *file, sl_error *err);
    void (*file_free)(storage_file *file);
    sl_status (*copy)(file_storage *storage, const char *from, const char *to, uint64_t length,
                      sl_error *err);
    sl_status (*write)(file_storage *storage, const char *path, storage_source source,
                       sl_error *err);
    sl_status (*confirm)(file_storage *storage, const char *path, uint64_t length, sl_error *err);
    sl_status (*publish)(file_storage *storage, const char *from, const char *to, uint64_t length,
                         bool must_exist, sl_error *err);
    sl_status (*touch)(file_storage *storage, const char *path, sl_error *err);
    sl_status (*remove)(file_storage *storage, const char *path, sl_error *err);
    sl_status (*settle)(file_storage *storage, sl_error *err);
    sl_status (*survey)(file_storage *storage, storage_visitor *visit, void *state, sl_error *err);
    sl_status (*list)(file_storage *storage, const char *below, storage_visitor *visit, void *state,
                      sl_error *err);
    sl_status (*inspect)(file_storage *storage, const char *path, storage_info *info,
                         sl_error *err);
    sl_status (*read)(file_storage *storage, const char *path, uint64_t length,
                      storage_reader reader, bool *exists, sl_error *err);
    sl_status (*read_range)(file_storage *storage, const char *path, storage_range range,
                            sl_buffer *out, bool *exists, sl_error *err);
    sl_status (*create_marker)(file_storage *storage, const char *path, sl_bytes contents,
                               sl_error *err);
    sl_status (*read_marker)(file_storage *storage, const char *path, sl_buffer *contents,
                             bool *exists, sl_error *err);
    sl_status (*read_document)(file_storage *storage, const char *path, storage_document *document,
                               sl_error *err);
    sl_status (*replace_document)(file_storage *storage, const char *path,
                                  const storage_document *old, sl_bytes contents, bool *is_replaced,
                                  sl_error *err);
} storage_ops;

struct file_storage {
    const storage_ops *ops;
    const char *root;
};

/* Its files must have been freed. */
static inline void storage_destroy(file_storage *storage) {
    storage->ops->destroy(storage);
}

/* For messages: where the operator finds a file, with the root. Owns: the caller. */
static inline char *storage_locate(const file_storage *storage, const char *path) {
    return storage->ops->locate(storage, path);
}

SL_MUST_USE static inline sl_status storage_make_root(file_storage *storage, sl_error *err) {
    return storage->ops->make_root(storage, err);
}

/* Whether storage_make_root and later writes would be allowed. Writes nothing. */
SL_MUST_USE static inline sl_status storage_check_root(file_storage *storage, sl_error *err) {
    return storage->ops->check_root(storage, err);
}

/* Files in progress ----------------------------------------------------------------------------*/

/* Of a name that starts with a dot, and is new. Owns: the caller frees *file. */
SL_MUST_USE static inline sl_status storage_create(file_storage *storage, const char *path,
                                                   storage_file **file, sl_error *err) {
    return storage->ops->create(storage, path, file, err);
}

SL_MUST_USE static inline sl_status storage_append(storage_file *file, const sl_bytes *parts,
                                                   size_t count, sl_error *err) {
    SL_ASSERT(count <= STORAGE_MAX_PARTS);
    for (size_t i = 0; i < count; i++)
        file->length += parts[i].size;
    return file->storage->ops->append(file, parts, count, err);
}

/* Appended bytes need this too, before they can settle. On a disk, it also confirms that the file
 * is still there. */
SL_MUST_USE static inline sl_status storage_sync(storage_file *file, sl_error *err) {
    return file->storage->ops->sync(file, err);
}

/* The last sync of a file. It confirms that all of the file is still there. */
SL_MUST_USE static inline sl_status storage_finish(storage_file *file, sl_error *err) {
    return file->storage->ops->finish(file, err);
}

/* Accepts NULL. Neither syncs nor removes the file. */
static inline void storage_file_free(storage_file *file) {
    if (file != NULL)
        file->storage->ops->file_free(file);
}

/* Whole files ----------------------------------------------------------------------------------*/

/* Makes a new file in progress from another, as far as a length that it had at a sync. */
SL_MUST_USE static inline sl_status storage_copy(file_storage *storage, const char *from,
                                                 const char *to, uint64_t length, sl_error *err) {
    return storage->ops->copy(storage, from, to, length, err);
}

/* Makes a new file in progress, beside one that has settled. It is durable on return.
 * Thread: any, beside any other call. */
SL_MUST_USE static inline sl_status storage_write(file_storage *storage, const char *path,
                                                  storage_source source, sl_error *err) {
    return storage->ops->write(storage, path, source, err);
}

/* Confirms that all of such a file is still there. */
SL_MUST_USE static inline sl_status storage_confirm(file_storage *storage, const char *path,
                                                    uint64_t length, sl_error *err) {
    return storage->ops->confirm(storage, path, length, err);
}

/* Renames within a directory, never onto another file. A source that is gone counts as renamed,
 * unless must_exist is set and the target is missing too. Then it fails, and leaves an empty
 * source, so that the next start refuses that and does not take the file for published. */
SL_MUST_USE static inline sl_status storage_publish(file_storage *storage, const char *from,
                                                    const char *to, uint64_t length,
                                                    bool must_exist, sl_error *err) {
    return storage->ops->publish(storage, from, to, length, must_exist, err);
}

/* The second way out, once committed records are gone from a file in progress. */
#define STORAGE_START_ANEW                                                                         \
    "or write its records again: use another connector name, and a start that is early enough, "   \
    "such as \"earliest\". A rewind or a reset of the offsets does not clear this"

/* The failure of storage_publish, for both kinds of storage. */
static inline sl_status storage_fail_removed(const char *root, const char *path, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "%s/%s held committed records, and was removed just before it was finished; put "
                   "it back, " STORAGE_START_ANEW
                   ". In a cluster, this is harmless if the task has moved",
                   root, path);
}

/* Makes an empty file, unless it exists. */
SL_MUST_USE static inline sl_status storage_touch(file_storage *storage, const char *path,
                                                  sl_error *err) {
    return storage->ops->touch(storage, path, err);
}

/* A file that is gone counts as removed. */
SL_MUST_USE static inline sl_status storage_remove(file_storage *storage, const char *path,
                                                   sl_error *err) {
    return storage->ops->remove(storage, path, err);
}

SL_MUST_USE static inline sl_status storage_settle(file_storage *storage, sl_error *err) {
    return storage->ops->settle(storage, err);
}

/* Reading --------------------------------------------------------------------------------------*/

/* Visits at least the writer's files in progress and the one that it finished last, until a visit
 * fails. */
SL_MUST_USE static inline sl_status storage_survey(file_storage *storage, storage_visitor *visit,
                                                   void *state, sl_error *err) {
    return storage->ops->survey(storage, visit, state, err);
}

/* Visits at least the finished and the touched files in the subdirectories of `below`, which is ""
 * for the root, and in their folders for periods. It leaves out those that start with `_`. */
SL_MUST_USE static inline sl_status storage_list(file_storage *storage, const char *below,
                                                 storage_visitor *visit, void *state,
                                                 sl_error *err) {
    return storage->ops->list(storage, below, visit, state, err);
}

/* Of a file or a directory. The answer may date from the last storage_survey. */
SL_MUST_USE static inline sl_status storage_inspect(file_storage *storage, const char *path,
                                                    storage_info *info, sl_error *err) {
    return storage->ops->inspect(storage, path, info, err);
}

/* Reads a finished file as STORAGE_WHOLE, or one in progress as far as a length that it had at a
 * sync. *exists is false if the file is gone, which may show only after some pieces.
 * Thread: any, beside any other call. */
SL_MUST_USE static inline sl_status storage_read(file_storage *storage, const char *path,
                                                 uint64_t length, storage_reader reader,
                                                 bool *exists, sl_error *err) {
    return storage->ops->read(storage, path, length, reader, exists, err);
}

/* Adds to *out a range that the file has, if it still exists. */
SL_MUST_USE static inline sl_status storage_read_range(file_storage *storage, const char *path,
                                                       storage_range range, sl_buffer *out,
                                                       bool *exists, sl_error *err) {
    return storage->ops->read_range(storage, path, range, out, exists, err);
}

/* Markers --------------------------------------------------------------------------------------*/

/* Makes a small file, whole and at once, unless it exists. Of two callers, only one makes it. */
SL_MUST_USE static inline sl_status storage_create_marker(file_storage *storage, const char *path,
                                                          sl_bytes contents, sl_error *err) {
    return storage->ops->create_marker(storage, path, contents, err);
}

/* Adds such a file, if it exists, to *contents. */
SL_MUST_USE static inline sl_status storage_read_marker(file_storage *storage, const char *path,
                                                        sl_buffer *contents, bool *exists,
                                                        sl_error *err) {
    return storage->ops->read_marker(storage, path, contents, exists, err);
}

/* Documents ------------------------------------------------------------------------------------*/

/* Fills a zeroed document. Owns: the caller frees it, also after a failure. */
SL_MUST_USE static inline sl_status storage_read_document(file_storage *storage, const char *path,
                                                          storage_document *document,
                                                          sl_error *err) {
    return storage->ops->read_document(storage, path, document, err);
}

/* Replaces it whole and at once, and only if it is still as `old`, however long the caller is
 * frozen on the way. It may also give way to another caller who is doing the same. */
SL_MUST_USE static inline sl_status
storage_replace_document(file_storage *storage, const char *path, const storage_document *old,
                         sl_bytes contents, bool *is_replaced, sl_error *err) {
    return storage->ops->replace_document(storage, path, old, contents, is_replaced, err);
}
