#include "publisher.h"

#include "base/os/clock.h"
#include "sender.h"

enum { INTERRUPT_CHECK_MS = 50 };

struct sl_sink {
    pubsub_site site;
    topic_set topics;
    message_format format;
    pubsub_service *service;
    shared_outbox shared;
    outbox_sender *sender;
};

sl_status publisher_open(pubsub_site site, sl_strings tables, sl_sink **opened, sl_error *err) {
    topic_set topics = {.pattern = site.config->topic};
    pubsub_service *service;
    if (topic_set_expect(&topics, tables, err) != SL_OK ||
        service_open(site, &service, err) != SL_OK) {
        topic_set_free(&topics);
        return err->status;
    }
    sl_sink *sink = *opened = sl_alloc(sizeof *sink);
    *sink = (sl_sink){.site = site,
                      .topics = topics,
                      .format = message_format_make(site.config),
                      .service = service,
                      .shared.outbox = {.publish_interval_ms = site.config->publish_interval_ms,
                                        .retry_timeout_ms = site.config->retry_timeout_ms}};
    sl_monitor_init(&sink->shared.monitor);
    sink->sender = sender_start(&sink->shared, service);
    return SL_OK;
}

void publisher_close(sl_sink *sink) {
    sender_stop(sink->sender);
    service_close(&sink->service);
    outbox_free(&sink->shared.outbox);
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
        sink->site.host->refuse(sink->site.context, record, sizeof *record, reason, err);
    sl_monitor_lock(&sink->shared.monitor);
    return status;
}

/* Takes up what the sender has found: invalid messages, or a failure. */
static sl_status heed_sender(sl_sink *sink, sl_error *err) {
    shared_outbox *shared = &sink->shared;
    for (outbox_line *line; (line = outbox_find_blocked(&shared->outbox)) != NULL;) {
        sl_record record = bundle_first_record(line->first);
        SL_TRY(refuse(sink, &record, line->objection, err));
        outbox_unblock(&shared->outbox, line);
    }
    if (shared->failure.status != SL_OK)
        *err = shared->failure;
    return shared->failure.status;
}

static void wake_if_needed(sl_sink *sink) {
    if (sink->shared.outbox.reschedule)
        sender_wake(sink->sender);
}

static bool has_room(const message_outbox *outbox) {
    return !outbox_is_full(outbox);
}

static sl_status wait_until(sl_sink *sink, bool (*holds)(const message_outbox *), sl_error *err) {
    message_outbox *outbox = &sink->shared.outbox;
    SL_TRY(heed_sender(sink, err));
    while (!holds(outbox)) {
        if (sink->site.host->interrupted(sink->site.context))
            return sl_fail(err, SL_RETRY, "stopped while waiting for Pub/Sub to acknowledge");
        outbox->reschedule |= !outbox->hurried;
        outbox->hurried = true;
        wake_if_needed(sink);
        sl_monitor_wait(&sink->shared.monitor, sl_clock_ms() + INTERRUPT_CHECK_MS);
        SL_TRY(heed_sender(sink, err));
    }
    outbox->hurried = false;
    return SL_OK;
}

static sl_status add(sl_sink *sink, const sl_record *record, sl_error *err) {
    const pubsub_topic *topic;
    size_t known_topics = sink->topics.all.count;
    SL_TRY(topic_set_find(&sink->topics, record->table, record->table_index, &topic, err));
    if (SL_UNLIKELY(sink->topics.all.count > known_topics))
        sink->site.host->use_topic(sink->site.context, topic->name);
    pubsub_message message = message_plan(&sink->format, record, topic);
    sl_error why;
    if (SL_UNLIKELY(!message_fits(&message, &why)))
        return refuse(sink, record, why.message, err);
    if (SL_UNLIKELY(outbox_is_full(&sink->shared.outbox)))
        SL_TRY(wait_until(sink, has_room, err));
    outbox_add(&sink->shared.outbox, &message);
    return SL_OK;
}

sl_status publisher_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    const sl_host *host = sink->site.host;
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
    return wait_until(sink, outbox_is_empty, err);
}
