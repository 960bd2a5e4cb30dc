#include "cluster/topic_cache.h"

#include "base/text/percent.h"

/* One allocation. */
typedef struct record {
    sl_bytes key, value;
    char bytes[];
} record;

void sl_topic_cache_free(sl_topic_cache *cache) {
    for (size_t i = 0; i < cache->tasks.capacity; i++) {
        sl_cached_task *task = cache->tasks.slots[i].value;
        if (task == NULL)
            continue;
        for (size_t j = 0; j < task->records.capacity; j++)
            free(task->records.slots[j].value);
        sl_map_free(&task->records);
        free(task->prefix);
        free(task->connector);
        free(task);
    }
    sl_map_free(&cache->tasks);
    json_decref(cache->definitions);
    *cache = (sl_topic_cache){0};
}

/* Keys -----------------------------------------------------------------------------------------*/

static bool is_plain(uint8_t byte) {
    return byte != '%' && byte != '/';
}

static char *escape(const char *name) {
    sl_buffer text = {0};
    sl_percent_encode(&text, sl_text(name), is_plain);
    return sl_buffer_text(&text);
}

static char *unescape(sl_bytes text) {
    sl_buffer name = {0};
    while (text.size > 0) {
        bool is_slash = sl_bytes_start_with(text, SL_LITERAL("%2F"));
        sl_buffer_add(&name, is_slash ? SL_LITERAL("/") : (sl_bytes){text.data, 1});
        text =
            sl_bytes_after(text, is_slash || sl_bytes_start_with(text, SL_LITERAL("%25")) ? 3 : 1);
    }
    return sl_buffer_text(&name);
}

char *sl_topic_cache_config_key(const char *connector, const char *kind) {
    SL_AUTO_FREE char *escaped = escape(connector);
    return sl_format("connectors/%s/%s", escaped, kind);
}

char *sl_topic_cache_task_prefix(const char *connector, uint32_t task) {
    SL_AUTO_FREE char *escaped = escape(connector);
    return sl_format("tasks/%s/%u/", escaped, task);
}

char *sl_topic_cache_sink_key(const char *kind, const char *sink) {
    SL_AUTO_FREE char *escaped = escape(sink);
    return sl_format("%s/%s", kind, escaped);
}

/* Moves the text before the next slash from *rest to *part. False if there is no slash. */
static bool take_part(sl_bytes *rest, sl_bytes *part) {
    const char *slash = rest->size > 0 ? memchr(rest->data, '/', rest->size) : NULL;
    if (slash == NULL)
        return false;
    *part = (sl_bytes){rest->data, (size_t)(slash - rest->data)};
    *rest = sl_bytes_after(*rest, part->size + 1);
    return true;
}

static bool take_word(sl_bytes *rest, const char *word) {
    sl_bytes after = *rest, part;
    if (!take_part(&after, &part) || !sl_bytes_equal(part, sl_text(word)))
        return false;
    *rest = after;
    return true;
}

/* Records --------------------------------------------------------------------------------------*/

void sl_topic_cache_take_config(sl_topic_cache *cache, sl_bytes key, sl_bytes value) {
    sl_bytes escaped;
    if (!take_word(&key, "connectors") || !take_part(&key, &escaped))
        return;
    SL_AUTO_FREE char *connector = unescape(escaped);
    SL_AUTO_FREE char *kind = sl_bytes_dup(key);
    if (cache->definitions == NULL)
        cache->definitions = json_object();
    if (json_object_get(cache->definitions, connector) == NULL)
        json_object_set_new(cache->definitions, connector, json_object());
    json_t *definition = json_object_get(cache->definitions, connector);
    if (value.data != NULL)
        json_object_set_new(definition, kind, json_stringn(value.data, value.size));
    else
        json_object_del(definition, kind);
    if (json_object_size(definition) == 0)
        json_object_del(cache->definitions, connector);
}

static void put(sl_cached_task *task, sl_bytes key, sl_bytes value) {
    record *old = sl_map_get(&task->records, key);
    if (old != NULL)
        sl_map_remove(&task->records, key);
    free(old);
    if (value.data == NULL)
        return;
    record *added = sl_alloc(sizeof *added + key.size + value.size);
    added->key = (sl_bytes){memcpy(added->bytes, key.data, key.size), key.size};
    added->value = (sl_bytes){memcpy(added->bytes + key.size, value.data, value.size), value.size};
    sl_map_add(&task->records, added->key, added);
}

const sl_cached_task *sl_topic_cache_take_state(sl_topic_cache *cache, sl_bytes key,
                                                sl_bytes value) {
    sl_bytes rest = key, connector, digits;
    int64_t number;
    if (!take_word(&rest, "tasks") || !take_part(&rest, &connector) || !take_part(&rest, &digits) ||
        !sl_bytes_to_int64(digits, &number) || number < 0 || number > UINT16_MAX)
        return NULL;
    sl_bytes prefix = {key.data, key.size - rest.size};
    sl_cached_task *task = sl_map_get(&cache->tasks, prefix);
    if (task == NULL) {
        task = sl_alloc(sizeof *task);
        *task = (sl_cached_task){.prefix = sl_bytes_dup(prefix),
                                 .connector = unescape(connector),
                                 .task = (uint32_t)number};
        sl_map_add(&cache->tasks, (sl_bytes){task->prefix, prefix.size}, task);
    }
    task->is_torn = !sl_bytes_equal(rest, SL_LITERAL(SL_COMMIT_KEY));
    if (task->is_torn) {
        put(task, rest, value);
        return NULL;
    }
    task->revision++;
    return task;
}

const sl_cached_task *sl_topic_cache_find(const sl_topic_cache *cache, const char *connector,
                                          uint32_t task) {
    SL_AUTO_FREE char *prefix = sl_topic_cache_task_prefix(connector, task);
    return sl_map_get(&cache->tasks, sl_text(prefix));
}

static sl_saved_sink *sink_named(sl_saved *saved, sl_bytes escaped) {
    SL_AUTO_FREE char *name = unescape(escaped);
    SL_FOR_EACH (sink, &saved->sinks)
        if (strcmp(sink->name, name) == 0)
            return sink;
    sl_saved_sink *added = SL_PUSH(&saved->sinks);
    *added = (sl_saved_sink){.name = sl_strdup(name)};
    return added;
}

static void load_record(const record *found, sl_saved *saved) {
    sl_bytes rest = found->key, sink;
    int64_t epoch;
    if (take_word(&rest, "notes"))
        sl_buffer_add(&sink_named(saved, rest)->note, found->value);
    else if (take_word(&rest, "entries") && take_part(&rest, &sink))
        sl_entries_put(&sink_named(saved, sink)->entries, rest, found->value);
    else if (sl_bytes_equal(found->key, SL_LITERAL(SL_EPOCH_KEY)) &&
             sl_bytes_to_int64(found->value, &epoch))
        saved->epoch = (uint64_t)epoch;
}

void sl_topic_cache_load(const sl_topic_cache *cache, const char *connector, uint32_t task,
                         sl_saved *saved) {
    const sl_cached_task *found = sl_topic_cache_find(cache, connector, task);
    for (size_t i = 0; found != NULL && i < found->records.capacity; i++)
        if (found->records.slots[i].value != NULL)
            load_record(found->records.slots[i].value, saved);
    while (sl_topic_cache_find(cache, connector, saved->task_count) != NULL)
        saved->task_count++;
}
