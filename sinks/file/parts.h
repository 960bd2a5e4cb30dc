/* A file in progress in a bucket, where nothing can be appended to. It is a run of objects that
 * never change, one or more for each commit. A frozen format:
 *
 *     _spanline/parts/<name>/<directory>/<number of the part, from 0>
 *
 * They are kept away from the tables' folders, since a wildcard in BigQuery matches dot files too.
 * The file exists for as long as its part 0 does, so that is the first to go.
 * Thread: any, with one at a time for each file. */
#pragma once

#include "rpc/gcs/gcs.h"
#include "rules/names.h"
#include "storage.h"

#define PARTS_FOLDER OWN_FOLDER "/parts/"

enum { PART_BYTES = 4 << 20 }; /* The most that is uploaded as one. */

/* What every call works on. Owns: nothing. */
typedef struct parted_file {
    sl_gcs *gcs;
    const char *root; /* For messages. */
    const char *path; /* "<directory>/<name>" */
} parted_file;

/* The folder that holds a file's parts, with its slash. Owns: the caller. */
char *parts_folder(const char *path);
/* The path of the file that an object is a part of, or NULL. *number is the part's, or -1 for an
 * object that joins several. Owns: the caller. */
char *parts_parse(const char *object, int64_t *number);

SL_MUST_USE sl_status parts_add(parted_file file, uint32_t number, sl_bytes contents,
                                sl_error *err);
/* As storage_write, with one part in memory at a time. */
SL_MUST_USE sl_status parts_write(parted_file file, storage_source source, sl_error *err);
/* Fails unless the parts have this length between them. */
SL_MUST_USE sl_status parts_confirm(parted_file file, uint64_t length, sl_error *err);
SL_MUST_USE sl_status parts_copy(parted_file file, const char *to, uint64_t length, sl_error *err);

/* As storage_read, with one object, or several of up to twice PART_BYTES together, in memory at a
 * time. The second is for any single object. */
SL_MUST_USE sl_status parts_read(parted_file file, uint64_t length, storage_reader reader,
                                 bool *exists, sl_error *err);
SL_MUST_USE sl_status parts_read_object(sl_gcs *gcs, const char *name, storage_reader reader,
                                        bool *exists, sl_error *err);
SL_MUST_USE sl_status parts_read_range(parted_file file, storage_range range, sl_buffer *out,
                                       bool *exists, sl_error *err);

/* These two end the file, and add to *spent its objects that are still to be deleted. */
SL_MUST_USE sl_status parts_publish(parted_file file, const char *to, uint64_t length,
                                    bool must_exist, sl_string_list *spent, sl_error *err);
SL_MUST_USE sl_status parts_remove(parted_file file, sl_string_list *spent, sl_error *err);
