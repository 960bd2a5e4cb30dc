/* File system calls that report through sl_error. Thread: any. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/bytes.h"
#include "base/error.h"

/* For SL_AUTO. Ignores a negative descriptor, and errors: sync first what must not be lost. */
void sl_fd_close(int *fd);
/* For SL_AUTO. Accepts NULL in *listing. */
void sl_directory_close(DIR **listing);

/* Whether this errno says that the file system lacks an operation, so that another may be tried. */
bool sl_is_unsupported(int code);

/* In these two, `name` is only for the message. */
SL_MUST_USE sl_status sl_write_all(int fd, sl_bytes data, const char *name, sl_error *err);
SL_MUST_USE sl_status sl_read_up_to(int fd, size_t max_bytes, const char *name, sl_buffer *contents,
                                    sl_error *err);
/* Appends a whole file to *contents. More than limit_bytes is an error. */
SL_MUST_USE sl_status sl_read_file(const char *path, size_t limit_bytes, sl_buffer *contents,
                                   sl_error *err);

/* Fills an empty buffer with a file that a person may have saved, less any byte order mark. Refuses
 * one with NUL bytes, so the result is safe as a C string. */
SL_MUST_USE sl_status sl_read_text_file(const char *path, size_t limit_bytes, sl_buffer *text,
                                        sl_error *err);

/* As rename(2), but fails with EEXIST if `to` is taken. Some file systems, such as NFS, cannot do
 * that in one step. There, a name that others may claim at the same moment (`is_contested`) is made
 * as a hard link if possible, so a crash can leave the file under both names. Any other name is
 * looked up first. */
SL_MUST_USE int sl_rename_exclusively(const char *from, const char *to, bool is_contested);

typedef struct sl_write_options {
    mode_t mode;
    bool ignores_umask;
    bool keeps_existing; /* A file that already has the name stays, and that is no error. */
} sl_write_options;

/* Writes the parts as one file, which appears whole or not at all, and is durable on SL_OK. It is
 * first written to a draft beside it, ".<name>.<random>.draft", so writers in several processes do
 * not disturb each other. Only a crash leaves a draft behind. */
SL_MUST_USE sl_status sl_write_file(const char *path, const sl_bytes *parts, size_t count,
                                    sl_write_options options, sl_error *err);
/* Removes the drafts that are too old to have a live writer, as far as it can. Whoever uses
 * sl_write_file calls this once for the directory, or before each write if those are rare. */
void sl_remove_abandoned_drafts(const char *directory);

/* TMPDIR if it is set, or else `preferred` if that is not NULL, or else /var/tmp or /tmp. */
const char *sl_temporary_directory(const char *preferred);
/* Creates a file there that only this process can reach, and that goes when it is closed. */
SL_MUST_USE sl_status sl_open_temporary_file(const char *directory, int *fd, sl_error *err);

/* Makes the directory's entries durable. */
SL_MUST_USE sl_status sl_sync_directory(const char *path, sl_error *err);
/* Creates the directory and its missing parents, durably. */
SL_MUST_USE sl_status sl_make_directories(const char *path, sl_error *err);
/* Whether the directory can be written to, or else created. Writes nothing. */
SL_MUST_USE sl_status sl_check_directory(const char *path, sl_error *err);
