/* Where one sink's dead letters are kept: whole files in a directory, or objects in a bucket.
 * Thread: one at a time, though several processes may use one place. */
#pragma once

#include "rpc/gcs/gcs.h"

typedef struct sl_dead_letter_store {
    char *place;             /* A directory, or gs://bucket/prefix. */
    sl_gcs *gcs;             /* NULL for a directory. */
    bool has_removed_drafts; /* Done at the first put only, since the directory may be large. */
} sl_dead_letter_store;

/* No I/O. `access` serves only for a bucket. */
sl_dead_letter_store sl_dead_letter_store_make(const char *root, const char *connector,
                                               const char *sink, sl_gcs_access access);
/* Accepts a zeroed one. */
void sl_dead_letter_store_free(sl_dead_letter_store *store);

/* Whether letters could be put there. Writes nothing. */
SL_MUST_USE sl_status sl_dead_letter_store_check(const sl_dead_letter_store *store, sl_error *err);
/* Replaces in one step, and is durable on SL_OK. Creates the directory if need be. */
SL_MUST_USE sl_status sl_dead_letter_store_put(sl_dead_letter_store *store, const char *name,
                                               sl_bytes header, sl_bytes value, sl_error *err);
/* Adds every name to the list. A missing directory has none. */
SL_MUST_USE sl_status sl_dead_letter_store_list(const sl_dead_letter_store *store,
                                                sl_string_list *names, sl_error *err);
/* Replaces *contents with the first max_bytes of a file. */
SL_MUST_USE sl_status sl_dead_letter_store_read(const sl_dead_letter_store *store, const char *name,
                                                size_t max_bytes, sl_buffer *contents, bool *exists,
                                                sl_error *err);
/* Not durable until sl_dead_letter_store_sync. */
SL_MUST_USE sl_status sl_dead_letter_store_remove(const sl_dead_letter_store *store,
                                                  const char *name, sl_error *err);
SL_MUST_USE sl_status sl_dead_letter_store_sync(const sl_dead_letter_store *store, sl_error *err);
