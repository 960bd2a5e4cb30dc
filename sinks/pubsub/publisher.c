#include "publisher.h"

#include "base/json/watermark.h"
#include "base/os/clock.h"
#include "event.h"
#include "sender.h"

enum { INTERRUPT_CHECK_MS = 50, WATERMARK_INTERVAL_MS = 500 };

struct sl_sink {
    pubsub_context context;
    const sl_setup *setup;
    char *pattern;
    topic_set topics;
    bool has_events, has_routes;
    message_format format;
    pubsub_event event;                  /* The latest, kept for its memory. */
    const pubsub_topic *watermark_topic; /* NULL if this writer publishes none. */
    sl_watermark_schedule watermarks;
    sl_google_service *service;
    shared_queue shared;
    queue_sender *sender;
};

sl_status publisher_open(pubsub_context context, const sl_setup *setup, sl_sink **opened,
                         sl_error *err) {
    const pubsub_config *config = context.config;
    char *pattern = topic_pattern_of(config);
    topic_set topics = {.pattern = pattern,
                        .max_routes = (size_t)config->max_routes,
                        .allowed_ids = config->allowed_topics};
    sl_google_service *service;
    if (topic_set_expect(&topics, setup->tables, err) != SL_OK ||
        service_open(context, &service, err) != SL_OK) {
        topic_set_free(&topics);
        free(pattern);
        return err->status;
    }
    bool has_events = setup->flags & SL_SETUP_EVENTS;
    sl_sink *sink = *opened = sl_alloc(sizeof *sink);
    *sink = (sl_sink){.context = context,
                      .setup = setup,
                      .pattern = pattern,
                      .topics = topics,
                      .has_events = has_events,
                      .has_routes = topic_pattern_has_route(pattern),
                      .format = message_format_make(config, setup->flags),
                      .service = service,
                      .shared.queue = {.publish_interval_ms = config->publish_interval_ms,
                                       .retry_timeout_ms = config->retry_timeout_ms,
                                       .max_busy_lines = has_events ? SEND_QUEUE_EVENT_LINES : 0}};
    if (config->watermark_topic != NULL && sl_watermark_is_told(setup)) {
        sink->watermark_topic = topic_set_add_watermarks(&sink->topics, config->watermark_topic);
        context.host->use_topic(context.host_context, sink->watermark_topic->name);
    }
    sl_monitor_init(&sink->shared.monitor);
    sink->sender = sender_start(context, &sink->shared, service);
    return SL_OK;
}

void publisher_close(sl_sink *sink) {
    sender_stop(sink->sender);
    sl_google_service_close(&sink->service);
    send_queue_free(&sink->shared.queue);
    sl_monitor_destroy(&sink->shared.monitor);
    message_format_free(&sink->format);
    event_free(&sink->event);
    topic_set_free(&sink->topics);
    free(sink->pattern);
    free(sink);
}

/* The static functions below require the lock. */

/* The host may write to its disk, and the sender should go on meanwhile. */
static sl_status refuse(sl_sink *sink, const sl_record *record, const char *reason, sl_error *err) {
    sl_monitor_unlock(&sink->shared.monitor);
    sl_status status =
        sink->context.host->refuse(sink->context.host_context, record, sizeof *record, reason, err);
    sl_monitor_lock(&sink->shared.monitor);
    return status;
}

/* Handles what the sender has found: invalid messages, or a failure. */
static sl_status heed_sender(sl_sink *sink, sl_error *err) {
    shared_queue *shared = &sink->shared;
    for (send_queue_line *line; (line = send_queue_find_blocked(&shared->queue)) != NULL;) {
        sl_record record = publish_batch_first_record(line->first);
        SL_TRY(refuse(sink, &record, line->objection, err));
        if (line->lacks_topic)
            topic_set_note_missing(&sink->topics, line->topic);
        send_queue_unblock(&shared->queue, line);
    }
    if (shared->failure.status != SL_OK)
        *err = shared->failure;
    return shared->failure.status;
}

static void wake_if_needed(sl_sink *sink) {
    if (sink->shared.queue.reschedule)
        sender_wake(sink->sender);
}

static bool has_room(const send_queue *queue) {
    return !send_queue_is_full(queue);
}

static sl_status wait_until(sl_sink *sink, bool (*holds)(const send_queue *), sl_error *err) {
    send_queue *queue = &sink->shared.queue;
    SL_TRY(heed_sender(sink, err));
    while (!holds(queue)) {
        if (sink->context.host->interrupted(sink->context.host_context))
            return sl_fail(err, SL_RETRY, "stopped while waiting for Pub/Sub to acknowledge");
        queue->reschedule |= !queue->hurried;
        queue->hurried = true;
        wake_if_needed(sink);
        sl_monitor_wait(&sink->shared.monitor, sl_clock_ms() + INTERRUPT_CHECK_MS);
        SL_TRY(heed_sender(sink, err));
    }
    queue->hurried = false;
    return SL_OK;
}

/* Sets *topic to NULL, and `why` to the reason, if the record can have none. */
static sl_status find_topic(sl_sink *sink, const sl_record *record, const pubsub_topic **topic,
                            sl_error *why, sl_error *err) {
    size_t known_topics = sink->topics.by_name.count;
    if (sink->has_routes)
        SL_TRY(topic_set_route(&sink->topics, record->table, record->route, topic, why, err));
    else
        SL_TRY(topic_set_find(&sink->topics, record->table, record->table_index, topic, err));
    if (SL_UNLIKELY(*topic != NULL && sink->topics.by_name.count > known_topics))
        sink->context.host->use_topic(sink->context.host_context, (*topic)->name);
    return SL_OK;
}

static sl_status add(sl_sink *sink, const sl_record *record, sl_error *err) {
    const pubsub_topic *topic;
    sl_error why;
    SL_TRY(find_topic(sink, record, &topic, &why, err));
    /* Routes whose topics are missing must not keep out others, so first learn which they are. */
    if (SL_UNLIKELY(topic == NULL) && sink->topics.may_have_missing &&
        sink->topics.route_count == sink->topics.max_routes) {
        SL_TRY(wait_until(sink, send_queue_is_empty, err));
        topic_set_release_missing(&sink->topics);
        SL_TRY(find_topic(sink, record, &topic, &why, err));
    }
    if (SL_UNLIKELY(topic == NULL))
        return refuse(sink, record, why.message, err);
    if (sink->has_events) {
        SL_TRY(event_prepare(&sink->event, sink->context.host, &sink->format, record, &why, err));
        if (SL_UNLIKELY(why.status != SL_OK))
            return refuse(sink, record, why.message, err);
    }
    pubsub_message message = sink->has_events
                                 ? message_plan_event(&sink->format, record, topic, &sink->event)
                                 : message_plan(&sink->format, record, topic);
    if (SL_UNLIKELY(!message_fits(&message, &why)))
        return refuse(sink, record, why.message, err);
    if (SL_UNLIKELY(send_queue_is_full(&sink->shared.queue)))
        SL_TRY(wait_until(sink, has_room, err));
    send_queue_add(&sink->shared.queue, &message);
    return SL_OK;
}

sl_status publisher_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    const sl_host *host = sink->context.host;
    SL_LOCKED(&sink->shared.monitor);
    SL_TRY(heed_sender(sink, err));
    for (size_t i = 0, count = host->batch_count(batch); i < count; i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        SL_TRY(add(sink, &record, err));
    }
    wake_if_needed(sink);
    return SL_OK;
}

static void add_watermark(sl_sink *sink, int64_t micros) {
    static const message_format no_attributes;
    SL_AUTO(sl_buffer_free) sl_buffer key = {0}, value = {0};
    sl_watermark_add_key(&key, sink->setup);
    sl_watermark_add_value(&value, sink->setup, micros, NULL);
    sl_watermark_note_told(&sink->watermarks, micros, sl_clock_ms() + WATERMARK_INTERVAL_MS);
    sl_record record = {.value = sl_buffer_bytes(&value)};
    pubsub_event event = {.ordering_key = sl_buffer_bytes(&key)};
    pubsub_message message =
        message_plan_event(&no_attributes, &record, sink->watermark_topic, &event);
    send_queue_add(&sink->shared.queue, &message);
}

sl_status publisher_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    SL_LOCKED(&sink->shared.monitor);
    /* It is an earlier flush's, so all that it covers is acknowledged. */
    int64_t micros =
        sl_watermark_find_due(&sink->watermarks, commit, SL_AT_LEAST_ONCE, sl_clock_ms());
    if (micros > 0 && sink->watermark_topic != NULL)
        add_watermark(sink, micros);
    return wait_until(sink, send_queue_is_empty, err);
}
