#include "watermark_topic.h"

#include "base/os/clock.h"

/* The bounds on one sink's watermark records. */
enum { MIN_INTERVAL_MS = 250, BYTES_PER_MS = 64 };
/* A search for offsets holds up a commit, so it waits for only a share of the sink's timeout. After
 * a failure it pauses for some multiple of the time that it took. */
enum { MIN_WAIT_MS = 2000, WAITS_PER_TIMEOUT = 10, PAUSE_FACTOR = 4 };

void watermark_topic_free(watermark_writer *writer) {
    topic_ends_free(&writer->ends);
    client_free(&writer->reader);
}

static sl_status check_compacted(const kafka_context *context, const topic_facts *facts,
                                 sl_error *err) {
    return admin_require_compaction(context, context->config->watermark_topic, facts,
                                    "the latest watermark", "watermark_topic", err);
}

sl_status watermark_topic_open(watermark_writer *writer, kafka_producer *producer,
                               const sl_setup *setup, topic_list *list, const table_topics *names,
                               sl_error *err) {
    const kafka_context *context = producer->client->context;
    if (!context->rules.tells_watermarks || !sl_watermark_is_told(setup))
        return SL_OK;
    *writer = (watermark_writer){.producer = producer, .list = list, .setup = setup};
    sl_kafka_topic_plan plan = admin_compacted_plan(context->config->watermark_topic);
    SL_TRY(producer_topic(producer, &plan, &writer->topic, err));
    SL_TRY(check_compacted(context, &writer->topic->facts, err));
    SL_TRY(client_open(context, ROLE_WATCHING_READER, &writer->reader, err));
    /* These may have been written before the sink had a watermark_topic, and so a list. */
    for (size_t i = 0; i < names->all.count; i++)
        topic_list_add(list, sl_text(table_topics_at(names, i)));
    SL_TRY(topic_list_read(list, writer->reader, err));
    writer->reader->kafka.setup.timeout_ms =
        SL_MAX(context->config->timeout_ms / WAITS_PER_TIMEOUT, (int64_t)MIN_WAIT_MS);
    return SL_OK;
}

void watermark_topic_plan(watermark_writer *writer, const sl_commit *commit, sl_delivery delivery) {
    if (writer->topic == NULL)
        return;
    rd_kafka_poll(writer->reader->kafka.handle, 0); /* Renews its token. */
    writer->due_micros = sl_watermark_find_due(&writer->schedule, commit, delivery, sl_clock_ms());
}

static sl_status find_offsets(watermark_writer *writer, json_t *offsets, sl_error *err) {
    if (writer->setup->task_count > 1)
        SL_TRY(topic_list_read(writer->list, writer->reader, err));
    return topic_ends_find(&writer->ends, writer->reader, writer->list, offsets, err);
}

static void withhold(watermark_writer *writer, int64_t began_ms, const char *reason) {
    int64_t now_ms = sl_clock_ms();
    writer->schedule.next_ms = now_ms + MIN_INTERVAL_MS + PAUSE_FACTOR * (now_ms - began_ms);
    SL_AUTO_FREE char *cause = sl_format("the watermark is withheld: %s", reason);
    watch_set_other_cause(writer->producer->watch, cause);
}

sl_status watermark_topic_prepare(watermark_writer *writer, sl_buffer *value, sl_error *err) {
    if (writer->due_micros == 0)
        return SL_OK;
    SL_TRY(producer_drain(writer->producer, err));
    int64_t began_ms = sl_clock_ms();
    json_auto_t *offsets = json_object();
    sl_status status = find_offsets(writer, offsets, err);
    if (status == SL_FATAL)
        return sl_wrap(err, "find the offsets for watermark_topic");
    if (status == SL_RETRY) {
        withhold(writer, began_ms, err->message);
        return SL_OK;
    }
    watch_set_other_cause(writer->producer->watch, NULL);
    SL_AUTO_FREE char *text = json_dumps(offsets, JSON_COMPACT);
    sl_watermark_add_value(value, writer->setup, writer->due_micros, text);
    return SL_OK;
}

static sl_status fail_too_large(const watermark_writer *writer, size_t size, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer why = {0};
    producer_explain_size(writer->producer, writer->topic, size, &why);
    learned_limits_forget_sizes(writer->producer->learned);
    return sl_fail(err, SL_FATAL,
                   "cannot write the watermark, which has an offset for each partition of the "
                   "sink's topics: %s. Raise the limit",
                   sl_buffer_text(&why));
}

sl_status watermark_topic_send(watermark_writer *writer, sl_bytes value, sl_error *err) {
    kafka_producer *producer = writer->producer;
    SL_AUTO(sl_buffer_free) sl_buffer key = {0};
    sl_watermark_add_key(&key, writer->setup);
    kafka_message message = {.key = sl_buffer_bytes(&key), .value = value};
    size_t size = message_size(&message);
    if (size > writer->topic->limits.record_bytes)
        return fail_too_large(writer, size, err);
    SL_TRY(topic_list_send(writer->list, producer, err));
    int64_t pause_ms = SL_MAX((int64_t)size / BYTES_PER_MS, (int64_t)MIN_INTERVAL_MS);
    sl_watermark_note_told(&writer->schedule, writer->due_micros, sl_clock_ms() + pause_ms);
    writer->due_micros = 0;
    return producer_send(producer, writer->topic, &message, err);
}

sl_status watermark_topic_check(kafka_client *client, sl_error *err) {
    const kafka_context *context = client->context;
    if (admin_check_compacted(client, context->config->watermark_topic, check_compacted, &(bool){0},
                              err) != SL_OK)
        return sl_wrap(err, "watermark_topic");
    return SL_OK;
}
