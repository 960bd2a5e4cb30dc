/* A place in Cloud Storage, written gs://bucket/prefix. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* With the longest names that are put below it, an object's name stays within its 1,024 bytes. */
enum { SL_BUCKET_MAX_PREFIX_BYTES = 256 };

/* Borrows from the text. */
typedef struct sl_bucket_url {
    sl_bytes bucket;
    sl_bytes prefix; /* With no slash at either end. May be empty. */
} sl_bucket_url;

static inline bool sl_is_bucket_url(const char *text) {
    return sl_bytes_start_with(sl_text(text), SL_LITERAL("gs://"));
}

/* Of a text that sl_is_bucket_url. */
sl_bucket_url sl_bucket_url_split(const char *text);
/* Refuses what Cloud Storage would, and what other tools would take for another place. */
SL_MUST_USE sl_status sl_bucket_url_validate(const char *text, sl_error *err);
/* Whether `inner` is `outer` or lies below it. */
bool sl_bucket_url_is_within(sl_bucket_url inner, sl_bucket_url outer);
