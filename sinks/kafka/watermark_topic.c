#include "watermark_topic.h"

#include <inttypes.h>

#include "base/os/clock.h"
#include "log_reader.h"

#define SAVED_HEADER "saved_micros"

enum { MICROSECOND_DIGITS = 6 };

void watermark_topic_free(watermark_writer *writer) {
    topic_ends_free(&writer->ends);
    client_free(&writer->reader);
    free(writer->key);
}

static bool is_at_least_once(const kafka_context *context) {
    return context->config->delivery == DELIVERY_AT_LEAST_ONCE;
}

static sl_status check_compacted(const kafka_context *context, const topic_facts *facts,
                                 sl_error *err) {
    return admin_require_compaction(context, context->config->watermark_topic, facts,
                                    "the latest watermark", "watermark_topic", err);
}

/* Owns: the caller. */
static json_t *identity(const kafka_context *context) {
    return json_pack("{ssss}", "connector", context->connector, "sink", context->sink);
}

sl_status watermark_topic_open(watermark_writer *writer, kafka_producer *producer,
                               const sl_setup *setup, topic_list *list, const table_topics *names,
                               sl_error *err) {
    const kafka_context *context = producer->client->context;
    if (!context->rules.tells_watermarks || setup->task != 0)
        return SL_OK;
    json_auto_t *key = identity(context);
    *writer = (watermark_writer){.producer = producer,
                                 .list = list,
                                 .has_peers = setup->task_count > 1,
                                 .key = json_dumps(key, JSON_COMPACT)};
    sl_kafka_topic_plan plan = admin_compacted_plan(context->config->watermark_topic);
    SL_TRY(producer_topic(producer, &plan, &writer->topic, err));
    SL_TRY(check_compacted(context, &writer->topic->facts, err));
    SL_TRY(client_open(context, ROLE_WATCHING_READER, &writer->reader, err));
    /* These may have been written before the sink had a watermark_topic, and so a list. */
    for (size_t i = 0; i < names->all.count; i++)
        SL_TRY(topic_ends_add(&writer->ends, writer->reader, table_topics_at(names, i), err));
    return topic_list_read(list, writer->reader, err);
}

/* Earlier records, for at least once -----------------------------------------------------------*/

typedef struct record_search {
    sl_bytes key;
    told_watermark latest;
} record_search;

static sl_status visit_told(void *context, const rd_kafka_message_t *message, sl_error *err) {
    (void)err;
    record_search *search = context;
    if (!sl_bytes_equal((sl_bytes){message->key, message->key_len}, search->key))
        return SL_OK;
    json_auto_t *value = json_loadb(message->payload, message->len, 0, NULL);
    const char *text = json_string_value(json_object_get(value, "watermark"));
    sl_time time;
    if (text == NULL || !sl_time_parse(sl_text(text), &time))
        return SL_OK;
    search->latest.micros = time / SL_MICROSECOND;
    /* One that was sent exactly once has no such header, and was saved with its position. */
    if (!sl_bytes_to_int64(log_reader_header(message, SAVED_HEADER, ""),
                           &search->latest.saved_micros))
        search->latest.saved_micros = search->latest.micros;
    return SL_OK;
}

/* Nothing fences a producer without transactions, so a cluster's writer looks every time. */
static sl_status compare_with_topic(watermark_writer *writer, int64_t micros, sl_error *err) {
    if (writer->state.has_compared && writer->reader->context->group == NULL)
        return SL_OK;
    record_search search = {.key = sl_text(writer->key)};
    SL_TRY(log_reader_read_on(writer->reader, writer->topic->name, &writer->position,
                              (message_visitor){visit_told, &search}, err));
    watermark_rules_compare(&writer->state, search.latest, micros);
    return SL_OK;
}

/* The next record ------------------------------------------------------------------------------*/

static sl_status find_offsets(watermark_writer *writer, json_t *offsets, sl_error *err) {
    if (writer->has_peers)
        SL_TRY(topic_list_read(writer->list, writer->reader, err));
    SL_FOR_EACH (topic, &writer->list->all)
        SL_TRY(topic_ends_add(&writer->ends, writer->reader, (*topic)->name, err));
    SL_TRY(topic_ends_find(&writer->ends, writer->reader, offsets, err));
    /* So that a table's topic is still covered once the table has been dropped. */
    for (void *at = json_object_iter(offsets); at != NULL; at = json_object_iter_next(offsets, at))
        if (!topic_list_has(writer->list, json_object_iter_key(at)))
            topic_list_use(writer->list, json_object_iter_key(at));
    return SL_OK;
}

static bool is_due(const watermark_writer *writer, const sl_commit *commit) {
    return watermark_rules_is_due(&writer->state, commit->watermark_micros, commit->last,
                                  sl_clock_ms());
}

sl_status watermark_topic_prepare(watermark_writer *writer, const sl_commit *commit, char **value,
                                  sl_error *err) {
    if (writer->topic == NULL)
        return SL_OK;
    const kafka_context *context = writer->reader->context;
    int64_t micros = commit->watermark_micros;
    /* The host flushes again only once it has saved, and first with the position that it loaded. */
    writer->saved_micros = writer->has_flushed ? writer->flushed_micros : micros;
    writer->flushed_micros = micros;
    writer->has_flushed = true;
    rd_kafka_poll(writer->reader->kafka.handle, 0); /* Renews its token. */
    if (!is_due(writer, commit))
        return SL_OK;

    SL_TRY(producer_drain(writer->producer, err));
    json_auto_t *offsets = json_object();
    if (find_offsets(writer, offsets, err) != SL_OK)
        return sl_wrap(err, "find the offsets for watermark_topic");
    if (is_at_least_once(context))
        SL_TRY(compare_with_topic(writer, micros, err));
    if (!is_due(writer, commit))
        return SL_OK;

    sl_time_text time =
        sl_timestamp_format(sl_time_to_timestamp(micros * SL_MICROSECOND), MICROSECOND_DIGITS);
    json_auto_t *record = identity(context);
    json_object_set_new(record, "watermark", json_string(time.text));
    json_object_set(record, "offsets", offsets);
    *value = json_dumps(record, JSON_COMPACT);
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

sl_status watermark_topic_send(watermark_writer *writer, const char *value, sl_error *err) {
    kafka_producer *producer = writer->producer;
    SL_AUTO_FREE char *saved = sl_format("%" PRId64, writer->saved_micros);
    kafka_message message = {.key = sl_text(writer->key),
                             .value = sl_text(value),
                             .headers = &(kafka_header){SL_LITERAL(SAVED_HEADER), sl_text(saved)},
                             .header_count = is_at_least_once(producer->client->context) ? 1 : 0};
    size_t size = message_size(&message);
    if (size > writer->topic->limits.record_bytes)
        return fail_too_large(writer, size, err);
    SL_TRY(topic_list_send(writer->list, producer, err));
    watermark_rules_note_told(&writer->state, writer->flushed_micros, size, sl_clock_ms());
    return producer_send(producer, writer->topic, &message, err);
}

sl_status watermark_topic_check(kafka_client *client, sl_error *err) {
    const kafka_context *context = client->context;
    if (admin_check_compacted(client, context->config->watermark_topic, check_compacted, &(bool){0},
                              err) != SL_OK)
        return sl_wrap(err, "watermark_topic");
    return SL_OK;
}
