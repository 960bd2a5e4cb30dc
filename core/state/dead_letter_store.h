/* Where one sink's dead letters are kept: whole files in a directory, or objects in a bucket.
 * Thread: one at a time, though several processes may use one place. */
#pragma once

#include "rpc/gcs/gcs.h"

typedef struct sl_letterbox {
    char *place; /* A directory, or gs://bucket/prefix. */
    sl_gcs *gcs; /* NULL for a directory. */
} sl_letterbox;

/* No I/O. `access` serves only for a bucket. */
sl_letterbox sl_letterbox_make(const char *root, const char *connector, const char *sink,
                               sl_gcs_access access);
/* Accepts a zeroed one. */
void sl_letterbox_free(sl_letterbox *box);

/* Whether letters could be put there. Writes nothing. */
SL_MUST_USE sl_status sl_letterbox_check(const sl_letterbox *box, sl_error *err);
/* Replaces in one step, and is durable on SL_OK. Creates the directory if need be. */
SL_MUST_USE sl_status sl_letterbox_put(const sl_letterbox *box, const char *name, sl_bytes head,
                                       sl_bytes rest, sl_error *err);
/* Adds every name to the list. A missing directory has none. */
SL_MUST_USE sl_status sl_letterbox_list(const sl_letterbox *box, sl_string_list *names,
                                        sl_error *err);
/* Replaces *contents with the first max_bytes of a file. */
SL_MUST_USE sl_status sl_letterbox_read(const sl_letterbox *box, const char *name, size_t max_bytes,
                                        sl_buffer *contents, bool *exists, sl_error *err);
/* Not durable until sl_letterbox_sync. */
SL_MUST_USE sl_status sl_letterbox_remove(const sl_letterbox *box, const char *name, sl_error *err);
SL_MUST_USE sl_status sl_letterbox_sync(const sl_letterbox *box, sl_error *err);
