#include "encode/schema_cache.h"

#include <stdatomic.h>

#include "base/map.h"
#include "base/os/thread.h"
#include "encode/schema.h"

typedef struct entry {
    sl_schema schema;
    char *text; /* As it was added. */
} entry;

struct sl_schema_cache {
    atomic_size_t count;

    sl_monitor monitor; /* Guards the rest. */
    SL_VECTOR(entry *) entries;
    sl_map by_text;
    size_t bytes;
    sl_string_list warnings;
};

sl_schema_cache *sl_schema_cache_new(void) {
    sl_schema_cache *cache = sl_alloc(sizeof *cache);
    sl_monitor_init(&cache->monitor);
    return cache;
}

void sl_schema_cache_free(sl_schema_cache **pointer) {
    sl_schema_cache *cache = *pointer;
    SL_FOR_EACH (each, &cache->entries) {
        sl_schema_free(&(*each)->schema);
        free((*each)->text);
        free(*each);
    }
    free(cache->entries.items);
    sl_map_free(&cache->by_text);
    sl_string_list_free(&cache->warnings);
    sl_monitor_destroy(&cache->monitor);
    free(cache);
}

sl_status sl_schema_cache_add(sl_schema_cache *cache, sl_bytes json, const sl_schema **schema,
                              sl_error *err) {
    SL_LOCKED(&cache->monitor);
    entry *found = sl_map_get(&cache->by_text, json);
    if (found == NULL) {
        if (cache->bytes + json.size > SL_SCHEMA_CACHE_MAX_BYTES)
            return sl_fail(err, SL_RETRY, "the schemas of one run have passed %d MiB",
                           SL_SCHEMA_CACHE_MAX_BYTES >> 20);
        sl_schema parsed;
        SL_TRY(sl_schema_parse(json, &parsed, err));
        found = *SL_PUSH(&cache->entries) = sl_alloc(sizeof *found);
        *found = (entry){parsed, sl_bytes_dup(json)};
        sl_map_add(&cache->by_text, (sl_bytes){found->text, json.size}, found);
        cache->bytes += json.size;
        atomic_store(&cache->count, cache->entries.count);
    }
    *schema = &found->schema;
    return SL_OK;
}

const sl_schema *sl_schema_cache_at(sl_schema_cache *cache, size_t index) {
    if (index >= atomic_load(&cache->count))
        return NULL;
    SL_LOCKED(&cache->monitor);
    return &cache->entries.items[index]->schema;
}

bool sl_schema_cache_is_first_warning(sl_schema_cache *cache, const char *text) {
    SL_LOCKED(&cache->monitor);
    if (sl_string_list_has(&cache->warnings, text))
        return false;
    sl_string_list_add(&cache->warnings, sl_text(text));
    return true;
}
