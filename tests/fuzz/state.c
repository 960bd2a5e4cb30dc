/* A checkpoint's entries, and the records of a cluster's topics. The parts are keys and values in
 * turn, with an empty value for a deletion. */
#include "checkpoint/codec.h"
#include "checkpoint/copier.h"
#include "checkpoint/copies_codec.h"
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

/* The chunk finds no cut, or no rows. */
static void read_chunk(sl_chunk *chunk, sl_checkpoint *checkpoint) {
    chunk->is_returned = true;
    if (chunk->rows_to_cut > 0)
        return;
    SL_AUTO(sl_progress_events_free) sl_progress_events events = {0};
    sl_progress_event event = {SL_EVENT_COPIED,
                               sl_progress_events_add_partition(&events, chunk->table), chunk->time,
                               .copied.sinks = chunk->sinks};
    sl_progress_events_set_chunk_start(&events, &event.copied,
                                       sl_buffer_bytes(&chunk->range.after));
    sl_progress_events_set_cursor(&events, &event, sl_buffer_bytes(&chunk->range.through));
    *SL_PUSH(&events.all) = event;
    sl_error err;
    SL_ASSERT(sl_checkpoint_apply(checkpoint, &events, NULL, &err) == SL_OK);
    chunk->range.after.size = 0;
    sl_buffer_add(&chunk->range.after, sl_buffer_bytes(&chunk->range.through));
}

/* Copies that were accepted must be read to their end. They are decoded without the header, whose
 * digest would keep nearly every input from getting this far. */
static void finish_copies(const sl_entries *entries) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *checkpoint = sl_checkpoint_new();
    sl_copies *copies = &checkpoint->copies;
    SL_FOR_EACH (entry, &entries->all)
        if (entry->value.data != NULL && sl_is_copies_entry(entry->key) &&
            !sl_copies_decode(copies, entry, false))
            return;
    checkpoint->sink_bit = 1;
    sl_checkpoint_settle(checkpoint);
    sl_copier *copier = sl_copier_new((const sl_checkpoint *[]){checkpoint}, 1,
                                      (sl_copier_limits){2, SL_SECOND, SL_SECOND});
    for (bool is_over = copier == NULL; !is_over;) {
        SL_AUTO(sl_copier_orders_free) sl_copier_orders orders = {0};
        sl_copier_step(copier, checkpoint, 0, &orders);
        SL_FOR_EACH (chunk, &orders.chunks)
            read_chunk(*chunk, checkpoint);
        is_over = sl_copier_is_over(copier);
        SL_ASSERT(is_over || orders.chunks.count > 0 || orders.gate != 0);
    }
    sl_copier_free(copier);
    SL_ASSERT(copies->snapshot_time == 0 || !sl_copies_have_running(copies, true));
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
    finish_copies(&entries);

    const char *name;
    json_t *definition;
    json_object_foreach (cache.definitions, name, definition) {
        json_auto_t *flat = sl_stored_config_get(definition, &(bool){0});
        SL_ASSERT(flat == NULL || json_is_object(flat));
    }
}
