#include "cluster/kafka_store.h"

#include <inttypes.h>

#include "base/os/clock.h"
#include "cluster/state_producer.h"

enum { TORN_WAIT_MS = 1000 };

typedef struct kafka_store {
    sl_store base;
    sl_topic_reader *reader;
    sl_membership *const *membership;

    /* The rest only if it is claimed. */
    sl_claim claim;
    sl_monitor monitor; /* Guards the rest: a task's sink runners share the producer. */
    sl_state_producer producer;
    bool is_behind; /* The cache may lack what this producer or earlier ones have committed. */
    bool is_broken;
} kafka_store;

static kafka_store *of(sl_store *base) {
    return (kafka_store *)base;
}

/* Reading --------------------------------------------------------------------------------------*/

static sl_status read_cache(sl_topic_reader *reader, const char *connector, uint32_t task,
                            sl_saved *saved, sl_error *err) {
    int64_t deadline_ms = sl_clock_ms() + TORN_WAIT_MS;
    SL_LOCKED(&reader->monitor);
    for (const sl_cached_task *found;
         (found = sl_topic_cache_find(&reader->cache, connector, task)) != NULL &&
         found->is_torn;) {
        if (sl_clock_ms() >= deadline_ms)
            return sl_fail(err, SL_RETRY, "the rest of a commit has yet to be read from topic %s",
                           reader->topics[SL_TOPIC_STATE]);
        sl_monitor_wait(&reader->monitor, deadline_ms);
    }
    sl_topic_cache_load(&reader->cache, connector, task, saved);
    return SL_OK;
}

/* Requires the monitor. */
static sl_status read_all(kafka_store *self, const char *connector, uint32_t task, sl_saved *saved,
                          sl_error *err) {
    if (self->is_behind)
        SL_TRY(sl_topic_reader_catch_up(
            self->reader, SL_TOPIC_STATE,
            sl_kafka_deadline_new(&self->reader->producer, self->claim.interrupted), err));
    self->is_behind = false;
    return read_cache(self->reader, connector, task, saved, err);
}

static sl_status load(sl_store *base, const char *connector, uint32_t task, sl_saved *saved,
                      sl_error *err) {
    if (of(base)->claim.connector == NULL)
        return read_cache(of(base)->reader, connector, task, saved, err);
    SL_LOCKED(&of(base)->monitor);
    return read_all(of(base), connector, task, saved, err);
}

static uint64_t revision(sl_store *base, const char *connector, uint32_t task) {
    SL_LOCKED(&of(base)->reader->monitor);
    const sl_cached_task *found = sl_topic_cache_find(&of(base)->reader->cache, connector, task);
    return found != NULL && !found->is_torn ? found->revision : 0;
}

static sl_status load_definitions(sl_store *base, json_t *definitions, sl_error *err) {
    (void)err;
    SL_LOCKED(&of(base)->reader->monitor);
    json_auto_t *copy = json_deep_copy(of(base)->reader->cache.definitions);
    json_object_update(definitions, copy);
    return SL_OK;
}

static sl_status catch_up(sl_store *base, int64_t wait_ms, sl_error *err) {
    return sl_topic_reader_catch_up(of(base)->reader, SL_TOPIC_CONFIG,
                                    (sl_kafka_deadline){sl_clock_ms(), wait_ms, NULL}, err);
}

static sl_status define(sl_store *base, const char *connector, const json_t *changes,
                        sl_error *err) {
    return sl_topic_reader_define(of(base)->reader, connector, changes, err);
}

/* Writing. All but the two operations requires the monitor. ------------------------------------*/

static sl_status write_under(kafka_store *self, const char *prefix, sl_bytes rest, sl_bytes value,
                             sl_error *err) {
    SL_AUTO_FREE char *key = sl_format("%s%.*s", prefix, SL_SPAN(rest));
    return sl_state_producer_write(&self->producer, sl_text(key), value, err);
}

/* `old` has what the update replaces, if it does. */
static sl_status write_update(kafka_store *self, const char *prefix, const sl_store_update *update,
                              const sl_saved *old, sl_error *err) {
    SL_AUTO_FREE char *note_key = sl_topic_cache_sink_key("notes", update->sink);
    SL_AUTO_FREE char *entries_key = sl_topic_cache_sink_key("entries", update->sink);
    SL_AUTO_FREE char *under = sl_format("%s%s/", prefix, entries_key);
    SL_FOR_EACH (sink, &old->sinks)
        for (size_t i = 0; strcmp(sink->name, update->sink) == 0 && i < sink->entries.all.count;
             i++)
            if (sl_entries_find(update->entries, sink->entries.all.items[i].key) == NULL)
                SL_TRY(
                    write_under(self, under, sink->entries.all.items[i].key, (sl_bytes){0}, err));
    SL_FOR_EACH (entry, &update->entries->all)
        SL_TRY(write_under(self, under, entry->key, entry->value, err));
    return write_under(self, prefix, sl_text(note_key),
                       update->note.size > 0 ? update->note : SL_LITERAL(""), err);
}

static sl_status end_task(kafka_store *self, const char *prefix, sl_error *err) {
    return write_under(self, prefix, SL_LITERAL(SL_COMMIT_KEY), SL_LITERAL("end"), err);
}

static sl_status finish_commit(kafka_store *self, sl_error *err) {
    self->is_behind = true;
    SL_TRY(sl_state_producer_commit(&self->producer, err));
    self->is_broken = false;
    return SL_OK;
}

/* The producer counts as broken until the commit is through, so that half of one is never
 * committed. */
static sl_status start_commit(kafka_store *self, sl_error *err) {
    SL_ASSERT(self->claim.connector != NULL);
    if (self->is_broken)
        return sl_fail(err, SL_RETRY, "an earlier commit to topic %s has failed",
                       self->producer.topic);
    self->is_broken = true;
    return SL_OK;
}

/* A task's updates are next to each other. */
static sl_status commit(sl_store *base, const char *connector, const sl_store_update *updates,
                        size_t count, sl_error *err) {
    kafka_store *self = of(base);
    SL_LOCKED(&self->monitor);
    SL_TRY(start_commit(self, err));
    for (size_t i = 0; i < count; i++) {
        /* The first of these catches up, before the transaction could hold the reader back. */
        SL_AUTO(sl_saved_free) sl_saved old = {0};
        if (updates[i].replaces_all)
            SL_TRY(read_all(self, connector, updates[i].task, &old, err));
        SL_AUTO_FREE char *prefix = sl_topic_cache_task_prefix(connector, updates[i].task);
        SL_TRY(write_update(self, prefix, &updates[i], &old, err));
        if (i + 1 == count || updates[i + 1].task != updates[i].task)
            SL_TRY(end_task(self, prefix, err));
    }
    return finish_commit(self, err);
}

static sl_status raise_epoch(sl_store *base, const char *connector, uint32_t task, uint64_t past,
                             sl_error *err) {
    kafka_store *self = of(base);
    SL_LOCKED(&self->monitor);
    SL_TRY(start_commit(self, err));
    SL_AUTO(sl_saved_free) sl_saved saved = {0};
    SL_TRY(read_all(self, connector, task, &saved, err));
    SL_AUTO_FREE char *prefix = sl_topic_cache_task_prefix(connector, task);
    SL_AUTO_FREE char *epoch = sl_format("%" PRIu64, SL_MAX(saved.epoch, past) + 1);
    SL_TRY(write_under(self, prefix, SL_LITERAL(SL_EPOCH_KEY), sl_text(epoch), err));
    SL_TRY(end_task(self, prefix, err));
    return finish_commit(self, err);
}

/* Claims ---------------------------------------------------------------------------------------*/

static void fall_behind(kafka_store *self) {
    SL_LOCKED(&self->monitor);
    self->is_behind = true;
}

static void watch(kafka_store *self) {
    SL_LOCKED(&self->reader->monitor);
    *SL_PUSH(&self->reader->watchers) = &self->claim;
}

static void unwatch(kafka_store *self) {
    SL_LOCKED(&self->reader->monitor);
    SL_FOR_EACH (each, &self->reader->watchers)
        if (*each == &self->claim)
            *each = self->reader->watchers.items[--self->reader->watchers.count];
}

static sl_status make_claim(sl_store *base, const sl_claim *claim, sl_store **claimed,
                            sl_error *err) {
    kafka_store *self = of(*claimed = sl_kafka_store_new(of(base)->reader, of(base)->membership));
    self->claim = *claim;
    self->is_behind = true;
    if (claim->on_peer_commit != NULL)
        watch(self);
    if (sl_state_producer_open(&self->producer, self->reader->config, *self->membership, claim,
                               err) != SL_OK)
        return sl_wrap(err, "claim task %u", claim->task);
    /* The one that asked goes on to read what the fenced producer had committed. */
    if (of(base)->claim.connector != NULL)
        fall_behind(of(base));
    return SL_OK;
}

static void close_store(sl_store *base) {
    unwatch(of(base));
    sl_state_producer_close(&of(base)->producer);
    sl_monitor_destroy(&of(base)->monitor);
    free(base);
}

sl_store *sl_kafka_store_new(sl_topic_reader *reader, sl_membership *const *membership) {
    static const sl_store_ops ops = {.load = load,
                                     .raise_epoch = raise_epoch,
                                     .commit = commit,
                                     .load_definitions = load_definitions,
                                     .define = define,
                                     .close = close_store,
                                     .claim = make_claim,
                                     .catch_up = catch_up,
                                     .revision = revision};
    kafka_store *self = sl_alloc(sizeof *self);
    *self = (kafka_store){.base.ops = &ops, .reader = reader, .membership = membership};
    sl_monitor_init(&self->monitor);
    return &self->base;
}
