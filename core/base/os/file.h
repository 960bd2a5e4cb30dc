/* File system calls that report through sl_error. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* For SL_AUTO. Ignores a negative descriptor, and errors: sync first what must not be lost. */
void sl_fd_close(int *fd);

/* `name` is only for the message. */
SL_MUST_USE sl_status sl_write_all(int fd, sl_bytes data, const char *name, sl_error *err);
/* Appends a whole file to *contents. More than limit_bytes is an error. */
SL_MUST_USE sl_status sl_read_file(const char *path, size_t limit_bytes, sl_buffer *contents,
                                   sl_error *err);

/* Fills an empty buffer with a file that a person may have saved, less any byte order mark. Refuses
 * one with NUL bytes, so the result is safe as a C string. */
SL_MUST_USE sl_status sl_read_text_file(const char *path, size_t limit_bytes, sl_buffer *text,
                                        sl_error *err);

/* Makes the directory's entries durable. */
SL_MUST_USE sl_status sl_sync_directory(const char *path, sl_error *err);
/* Creates the directory and its missing parents, durably. */
SL_MUST_USE sl_status sl_make_directories(const char *path, sl_error *err);
/* Whether the directory can be written to, or else created. Writes nothing. */
SL_MUST_USE sl_status sl_check_directory(const char *path, sl_error *err);
