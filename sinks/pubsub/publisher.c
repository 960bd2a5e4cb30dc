#include "publisher.h"

#include "base/os/clock.h"
#include "sender.h"

enum { INTERRUPT_CHECK_MS = 50 };

struct sl_sink {
    pubsub_context context;
    topic_set topics;
    message_format format;
    pubsub_service *service;
    shared_queue shared;
    queue_sender *sender;
};

sl_status publisher_open(pubsub_context context, sl_strings tables, sl_sink **opened,
                         sl_error *err) {
    topic_set topics = {.pattern = context.config->topic};
    pubsub_service *service;
    if (topic_set_expect(&topics, tables, err) != SL_OK ||
        service_open(context, &service, err) != SL_OK) {
        topic_set_free(&topics);
        return err->status;
    }
    sl_sink *sink = *opened = sl_alloc(sizeof *sink);
    *sink = (sl_sink){.context = context,
                      .topics = topics,
                      .format = message_format_make(context.config),
                      .service = service,
                      .shared.queue = {.publish_interval_ms = context.config->publish_interval_ms,
                                       .retry_timeout_ms = context.config->retry_timeout_ms}};
    sl_monitor_init(&sink->shared.monitor);
    sink->sender = sender_start(&sink->shared, service);
    return SL_OK;
}

void publisher_close(sl_sink *sink) {
    sender_stop(sink->sender);
    service_close(&sink->service);
    send_queue_free(&sink->shared.queue);
    sl_monitor_destroy(&sink->shared.monitor);
    message_format_free(&sink->format);
    topic_set_free(&sink->topics);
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

static sl_status add(sl_sink *sink, const sl_record *record, sl_error *err) {
    const pubsub_topic *topic;
    size_t known_topics = sink->topics.all.count;
    SL_TRY(topic_set_find(&sink->topics, record->table, record->table_index, &topic, err));
    if (SL_UNLIKELY(sink->topics.all.count > known_topics))
        sink->context.host->use_topic(sink->context.host_context, topic->name);
    pubsub_message message = message_plan(&sink->format, record, topic);
    sl_error why;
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

sl_status publisher_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    (void)commit;
    SL_LOCKED(&sink->shared.monitor);
    return wait_until(sink, send_queue_is_empty, err);
}
