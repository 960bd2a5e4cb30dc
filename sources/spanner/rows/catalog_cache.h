/* A stream's tables as they were at any commit time.
 *
 * The stream tells of no schema changes, so the catalogue is read at past timestamps. That makes
 * the answer a matter of the database's history alone, not of when or in what order it is read.
 * Readers say which time they wait for, and the task's thread does the asking.
 * Thread: any, unless stated. */
#pragma once

#include "model/source.h"
#include "spanner/client/catalog.h"

typedef struct sl_catalog_cache sl_catalog_cache;
/* The tables at one time. Constant, and valid until the cache is freed. */
typedef struct sl_catalog_version sl_catalog_version;

/* A zeroed one covers no time. */
typedef struct sl_catalog_view {
    sl_time first, last;
    const sl_catalog_version *version;
    uint64_t revision; /* The cache's, which rises when it finds that it was wrong. */
    bool is_later; /* These times are past version retention, and this is the nearest there is. */
} sl_catalog_view;

/* The catalogue must outlive it. */
sl_catalog_cache *sl_catalog_cache_new(const sl_stream_catalog *catalog,
                                       const sl_source_setup *setup);
/* Accepts NULL. */
void sl_catalog_cache_free(sl_catalog_cache *cache);

/* Makes *view cover `time`, which takes a lock unless it does already. After false, try again in a
 * moment. */
bool sl_catalog_cache_at(sl_catalog_cache *cache, sl_time time, sl_catalog_view *view);
/* As sl_catalog_cache_at, but succeeds only once the catalogue has been read at exactly `time`. */
bool sl_catalog_cache_exactly_at(sl_catalog_cache *cache, sl_time time, sl_catalog_view *view);
/* No columns if the version has no such table, or is NULL. */
sl_columns sl_catalog_version_columns(const sl_catalog_version *version, sl_bytes table);

/* Asks Spanner what readers wait for. A passing failure is logged and tried again later.
 * Thread: the client's. */
SL_MUST_USE sl_status sl_catalog_cache_maintain(sl_catalog_cache *cache, sl_error *err);
