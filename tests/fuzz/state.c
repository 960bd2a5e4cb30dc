/* A checkpoint's entries, and the records of a cluster's topics. The parts are keys and values in
 * turn, with an empty value for a deletion. */
#include "checkpoint/codec.h"
#include "cluster/topic_cache.h"
#include "engine/connectors/stored_config.h"
#include "target.h"

/* What was read must be stored so that it can be read again. */
static void decode(const sl_entries *entries) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *checkpoint = NULL;
    sl_error err;
    if (sl_checkpoint_decode(entries, &checkpoint, &err) != SL_OK || checkpoint == NULL)
        return;
    SL_AUTO(sl_entries_free) sl_entries again = {0};
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *back = NULL;
    sl_checkpoint_encode_all(checkpoint, &again);
    SL_ASSERT(sl_checkpoint_decode(&again, &back, &err) == SL_OK);
    SL_ASSERT(back->low_watermark == checkpoint->low_watermark &&
              back->partitions.count == checkpoint->partitions.count);
}

static void load(const sl_topic_cache *cache, const sl_cached_task *task) {
    SL_AUTO(sl_saved_free) sl_saved saved = {0};
    sl_topic_cache_load(cache, task->connector, task->task, &saved);
    SL_FOR_EACH (sink, &saved.sinks)
        decode(&sink->entries);
}

void fuzz(sl_bytes input) {
    SL_AUTO(sl_entries_free) sl_entries entries = {0};
    SL_AUTO(sl_topic_cache_free) sl_topic_cache cache = {0};
    SL_AUTO(sl_buffer_free) sl_buffer key = {0};
    sl_wire parts = sl_wire_scan(input);
    for (sl_bytes part; take_part(&parts, &part);) {
        key.size = 0;
        sl_buffer_add(&key, part);
        sl_bytes value = take_part(&parts, &part) && part.size > 0 ? part : (sl_bytes){0};
        sl_entries_put(&entries, sl_buffer_bytes(&key), value);
        sl_topic_cache_take_config(&cache, sl_buffer_bytes(&key), value);
        const sl_cached_task *whole =
            sl_topic_cache_take_state(&cache, sl_buffer_bytes(&key), value);
        if (whole != NULL)
            load(&cache, whole);
    }
    decode(&entries);

    const char *name;
    json_t *definition;
    json_object_foreach (cache.definitions, name, definition) {
        json_auto_t *flat = sl_stored_config_get(definition, &(bool){0});
        SL_ASSERT(flat == NULL || json_is_object(flat));
    }
}
