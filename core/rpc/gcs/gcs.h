/* The objects below one prefix of a Cloud Storage bucket, through the JSON API. Names are relative
 * to the prefix.
 *
 * Every call blocks, may be repeated, and itself retries for some seconds what may pass, before it
 * gives SL_RETRY. Thread: any, concurrently. */
#pragma once

#include "base/bytes.h"
#include "base/token_provider.h"

enum { SL_GCS_MAX_SOURCES = 32 };

typedef struct sl_gcs sl_gcs;

/* All that it points to outlives the client. STORAGE_EMULATOR_HOST overrides the first three. */
typedef struct sl_gcs_access {
    const char *endpoint; /* host:port, or NULL for Google's. */
    const char *ca_file, *credentials;
    sl_token_provider *tokens;
    bool (*keep_waiting)(void *context);
    /* As the sink ABI's function of this name, for what is being retried. May be NULL. */
    void (*report_trouble)(void *context, const char *cause);
    void *context;
} sl_gcs_access;

/* No I/O. `url` is a valid gs://bucket/prefix. */
sl_gcs *sl_gcs_new(const char *url, sl_gcs_access access);
/* Accepts NULL. */
void sl_gcs_destroy(sl_gcs *gcs);

typedef struct sl_gcs_object {
    bool exists;
    uint64_t size;
    uint32_t crc32c;
    int64_t updated_seconds; /* Since the Unix epoch. */
} sl_gcs_object;

SL_MUST_USE sl_status sl_gcs_inspect(sl_gcs *gcs, const char *name, sl_gcs_object *object,
                                     sl_error *err);
/* Adds the first max_bytes of the object, if it exists, to *contents. */
SL_MUST_USE sl_status sl_gcs_read(sl_gcs *gcs, const char *name, size_t max_bytes,
                                  sl_gcs_object *object, sl_buffer *contents, sl_error *err);

/* Adds a range that the object has, if it exists. An empty range takes no request. The object's
 * checksum is of the whole, so the caller's format must have its own. */
SL_MUST_USE sl_status sl_gcs_read_range(sl_gcs *gcs, const char *name, uint64_t offset, size_t size,
                                        sl_buffer *contents, bool *exists, sl_error *err);

typedef sl_status sl_gcs_visitor(void *state, const char *name, const sl_gcs_object *object,
                                 sl_error *err);

/* Visits, in order of name, the objects whose names begin with `start`, until a visit fails. */
SL_MUST_USE sl_status sl_gcs_list(sl_gcs *gcs, const char *start, sl_gcs_visitor *visit,
                                  void *state, sl_error *err);
/* Whether the bucket exists and can be listed. Adds to *lacking, unless NULL, the other permissions
 * that a writer needs and the bucket as a whole does not grant, as far as it will say. */
SL_MUST_USE sl_status sl_gcs_check(sl_gcs *gcs, sl_buffer *lacking, sl_error *err);

/* Never replaces an object. One that is there already must have these very bytes. */
SL_MUST_USE sl_status sl_gcs_create(sl_gcs *gcs, const char *name, sl_bytes contents,
                                    sl_error *err);
SL_MUST_USE sl_status sl_gcs_replace(sl_gcs *gcs, const char *name, sl_bytes contents,
                                     sl_error *err);
/* Creates an object from others, end to end, under the rule of sl_gcs_create. `expected` gives the
 * size and checksum that the result must have. A source that is gone gives SL_RETRY. */
SL_MUST_USE sl_status sl_gcs_compose(sl_gcs *gcs, const char *name, sl_strings sources,
                                     const sl_gcs_object *expected, sl_error *err);
/* An object that is gone counts as deleted. */
SL_MUST_USE sl_status sl_gcs_delete(sl_gcs *gcs, const char *name, sl_error *err);

/* In a bucket with a hierarchical namespace, making an object also makes the folders on its path,
 * and they stay when it is deleted. A folder's name ends in a slash. */

/* A server that will not say, such as an emulator, counts as having a flat namespace. */
SL_MUST_USE sl_status sl_gcs_has_folders(sl_gcs *gcs, bool *has_folders, sl_error *err);
/* Adds to *names, in order, one page of the folders at any depth whose names begin with `start`,
 * which has a slash and ends in an ASCII character. *token is NULL for the first page, and is
 * replaced by the next page's, or by NULL after the last. Owns: the caller frees *token. */
SL_MUST_USE sl_status sl_gcs_list_folders(sl_gcs *gcs, const char *start, char **token,
                                          sl_string_list *names, sl_error *err);
/* A folder that is not empty stays, and that is no error. */
SL_MUST_USE sl_status sl_gcs_delete_folder(sl_gcs *gcs, const char *name, bool *is_gone,
                                           sl_error *err);
