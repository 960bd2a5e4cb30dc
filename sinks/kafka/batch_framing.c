#include "batch_framing.h"

#include "base/os/clock.h"
#include "base/os/parallel.h"

/* A sink with fewer tables soon has all their schemas, and needs no threads for that. */
enum { MANY_TABLES = 8 };

/* A batch, divided by topic into shares that have no subject in common. So a subject's versions are
 * registered in the order of the records. */
typedef struct framing_work {
    batch_framer *framer;
    const kafka_context *context;
    table_route *routes;
    const outgoing *items;
    size_t count, share_count;
} framing_work;

void batch_framing_close(batch_framer *framer) {
    for (size_t i = 0; i < FRAMING_THREADS; i++)
        schema_channel_close(&framer->channels[i]);
}

/* NULL if the item is in another share. */
static table_route *route_in_share(const framing_work *work, const outgoing *item, size_t share) {
    bool is_in_share =
        SL_LIKELY(work->share_count == 1) || item->topic->index % work->share_count == share;
    return is_in_share ? &work->routes[item->record.table_index] : NULL;
}

static sl_status prepare_record(const kafka_context *context, schema_channel *channel,
                                table_route *route, const sl_record *record, sl_error *err) {
    const char *topic = route->topic->name;
    const schema_frame *key = NULL, *value;
    if (record->key_schema != NULL && !record->is_stamp)
        SL_TRY(schema_framing_prepare(&route->keys, context, channel, topic, record->key_schema,
                                      record->commit_micros, &key, err));
    if ((key == NULL || key->refusal == NULL) && record->value.data != NULL)
        SL_TRY(schema_framing_prepare(&route->values, context, channel, topic, record->schema,
                                      record->commit_micros, &value, err));
    return SL_OK;
}

static sl_status prepare_share(void *state, size_t share, sl_error *err) {
    const framing_work *work = state;
    const kafka_context *context = work->context;
    schema_channel *channel = &work->framer->channels[share];
    channel->now_ms = sl_clock_ms();
    bool has_news = false;
    for (size_t i = 0; i < work->count; i++) {
        table_route *route = route_in_share(work, &work->items[i], share);
        if (route == NULL)
            continue;
        SL_TRY(prepare_record(context, channel, route, &work->items[i].record, err));
        has_news |= route->keys.latest.is_due || route->values.latest.is_due;
    }
    for (size_t i = 0; has_news && i < work->count; i++) {
        table_route *route = route_in_share(work, &work->items[i], share);
        if (route == NULL)
            continue;
        SL_TRY(schema_framing_settle(&route->keys, context, channel, route->topic->name, err));
        SL_TRY(schema_framing_settle(&route->values, context, channel, route->topic->name, err));
    }
    return schema_topic_await(&channel->publisher, err);
}

static bool is_worth_threads(const framing_work *work) {
    const kafka_config *config = work->context->config;
    /* A subject that is named for the record alone can serve several topics. */
    if (config->registry.url == NULL || config->registry.subject_strategy == SUBJECT_RECORD)
        return false;
    for (size_t i = 0; i < work->count; i++) {
        size_t table = work->items[i].record.table_index;
        const table_route *route = &work->routes[table];
        if (table >= MANY_TABLES && route->keys.frames.count + route->values.frames.count == 0)
            return true;
    }
    return false;
}

sl_status batch_framing_prepare(batch_framer *framer, const kafka_context *context,
                                table_route *routes, const outgoing *items, size_t count,
                                sl_error *err) {
    framing_work work = {framer, context, routes, items, count, .share_count = 1};
    if (is_worth_threads(&work))
        work.share_count = FRAMING_THREADS;
    return sl_parallel_run("sl-registry", work.share_count, work.share_count, prepare_share, &work,
                           err);
}
