/* The schemas that one run of a connector has made, each once, at an address that lasts until the
 * cache is freed. Thread: any, concurrently. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SL_SCHEMA_CACHE_MAX_BYTES = 64 << 20 };

typedef struct sl_schema_cache sl_schema_cache;

sl_schema_cache *sl_schema_cache_new(void);
void sl_schema_cache_free(sl_schema_cache **pointer);

/* SL_RETRY once the cache is full. */
SL_MUST_USE sl_status sl_schema_cache_add(sl_schema_cache *cache, sl_bytes json,
                                          const sl_schema **schema, sl_error *err);
/* In the order that they were added; NULL past the last, which takes no lock. */
const sl_schema *sl_schema_cache_at(sl_schema_cache *cache, size_t index);

/* True only the first time for each text, so that threads do not repeat a warning. */
bool sl_schema_cache_is_first_warning(sl_schema_cache *cache, const char *text);
