#include "spanner/stream/column_cache.h"

#include "base/hash.h"
#include "base/text/utf8.h"

enum { MAX_SOURCE_BYTES = 1 << 20 };

static bool holds(const sl_column_list *list, sl_bytes source) {
    return list != NULL && source.size > 0 &&
           sl_bytes_equal(sl_buffer_bytes(&list->source), source);
}

bool sl_column_cache_get(sl_column_cache *cache, sl_bytes source, sl_column_parser *parse,
                         const void *context, sl_columns *columns) {
    if (!holds(cache->latest, source)) {
        if (source.size > MAX_SOURCE_BYTES)
            return false;
        sl_column_list *list = &cache->slots[sl_hash(source) % SL_COLUMN_CACHE_SLOTS];
        cache->latest = list;
        if (!holds(list, source)) {
            list->source.size = list->names.size = list->columns.count = 0;
            sl_buffer_add(&list->source, source);
            if (!parse(context, list)) {
                list->source.size = 0;
                return false;
            }
            list->parsed = sl_columns_make(list->columns.items, list->columns.count);
        }
    }
    *columns = cache->latest->parsed;
    return true;
}

bool sl_column_list_add(sl_column_list *list, sl_column column) {
    if (list->columns.count == SL_MAX_COLUMNS || column.name.size == 0 ||
        !sl_utf8_valid(column.name) || column.type_json.size == 0 ||
        !sl_column_type_parse(column.type_json, &column.type))
        return false;
    *SL_PUSH(&list->columns) = column;
    return true;
}

void sl_column_cache_free(sl_column_cache *cache) {
    for (size_t i = 0; i < SL_COLUMN_CACHE_SLOTS; i++) {
        sl_buffer_free(&cache->slots[i].source);
        sl_buffer_free(&cache->slots[i].names);
        free(cache->slots[i].columns.items);
        free(cache->slots[i].members.items);
    }
}
