#include "messages.h"

#define TOMBSTONE_SUFFIX SL_LITERAL("-tombstone")

enum { SCRATCH_KEPT_BYTES = 1 << 20 };
enum { HEADER_TABLE, HEADER_OP, HEADER_ID }; /* A change's first headers. */

void message_parts_free(message_parts *parts) {
    sl_buffer_free(&parts->key);
    sl_buffer_free(&parts->id);
    sl_buffer_free(&parts->numbers);
    free(parts->headers.items);
}

/* The result is valid until the next call with the same buffer. */
static sl_bytes join(sl_buffer *room, sl_bytes first, sl_bytes second) {
    sl_buffer_reset(room, SCRATCH_KEPT_BYTES);
    sl_buffer_add(room, first);
    sl_buffer_add(room, second);
    return sl_buffer_bytes(room);
}

/* Frames the message's datums. Gives NULL, or why a schema cannot be used. */
static const char *add_frames(message_parts *parts, const table_route *route,
                              const sl_record *record, kafka_message *message) {
    if (record->key_schema != NULL && !record->is_stamp) {
        const schema_frame *frame = schema_framing_find(&route->keys, record->key_schema);
        if (frame->refusal != NULL)
            return frame->refusal;
        message->key = join(&parts->key, (sl_bytes){frame->bytes, frame->size}, message->key);
    }
    if (record->value.data == NULL)
        return NULL;
    const schema_frame *frame = schema_framing_find(&route->values, record->schema);
    message->frame = (sl_bytes){frame->bytes, frame->size};
    return frame->refusal;
}

static sl_bytes operation_name(sl_operation operation) {
    return operation == SL_INSERT   ? SL_LITERAL("INSERT")
           : operation == SL_UPDATE ? SL_LITERAL("UPDATE")
                                    : SL_LITERAL("DELETE");
}

static sl_status refuse(kafka_producer *producer, const sl_record *record, const char *reason,
                        sl_error *err) {
    const kafka_context *context = producer->client->context;
    sl_status status =
        context->host->refuse(context->host_context, record, sizeof *record, reason, err);
    /* The operator may raise a limit before the next start. */
    if (status == SL_FATAL)
        learned_limits_forget_sizes(producer->learned);
    return status;
}

static sl_status refuse_size(kafka_producer *producer, const kafka_topic *topic,
                             const sl_record *record, size_t size, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer why = {0};
    producer_explain_size(producer, topic, size, &why);
    return refuse(producer, record, sl_buffer_text(&why), err);
}

/* A topic counts retention from a record's time, so one that is too old gets the time of sending.
 */
static int64_t choose_time(const kafka_topic *topic, const sl_record *record, int64_t now_ms) {
    int64_t commit_ms = record->commit_micros / 1000;
    return now_ms - commit_ms > topic->max_age_ms ? 0 : commit_ms;
}

static void add_header(message_parts *parts, sl_bytes name, sl_bytes value) {
    *SL_PUSH(&parts->headers) = (kafka_header){name, value};
}

static void add_transaction_headers(message_parts *parts, const sl_record *record) {
    sl_buffer *numbers = &parts->numbers;
    numbers->size = 0;
    sl_buffer_add_uint(numbers, record->transaction_index, 1);
    size_t index_size = numbers->size;
    sl_buffer_add_uint(numbers, record->transaction_count, 1);
    add_header(parts, SL_LITERAL("transaction"), record->transaction);
    add_header(parts, SL_LITERAL("transaction_index"), (sl_bytes){numbers->data, index_size});
    add_header(parts, SL_LITERAL("transaction_count"),
               sl_bytes_after(sl_buffer_bytes(numbers), index_size));
}

static void make_headers(message_parts *parts, const kafka_context *context,
                         const sl_record *record) {
    parts->headers.count = 0;
    if (record->is_stamp) {
        add_header(parts, SL_LITERAL(STAMP_HEADER),
                   join(&parts->id, SL_LITERAL(STAMP_PREFIX), record->id));
        return;
    }
    if (context->rules.has_events) {
        for (sl_bytes rest = record->headers, name, value;
             context->host->next_header(&rest, &name, &value);)
            add_header(parts, name, value);
    } else {
        add_header(parts, SL_LITERAL("table"), record->table);
        add_header(parts, SL_LITERAL("op"), operation_name(record->operation));
        add_header(parts, SL_LITERAL("id"), record->id);
    }
    if (record->transaction_count > 0)
        add_transaction_headers(parts, record);
}

static sl_bytes key_of(const kafka_context *context, const sl_record *record) {
    if (record->is_stamp)
        return (sl_bytes){0};
    return record->key_schema != NULL || context->rules.has_events ? record->format_key
                                                                   : record->key;
}

/* A stamp is no change, and the next one tells more, so it neither stops the connector nor becomes
 * a dead letter. */
static void skip_stamp(const kafka_context *context, kafka_topic *topic, const char *reason) {
    context->host->count(context->host_context, "stamps_skipped", 1);
    if (!topic->has_missed_stamps)
        context->host->log(context->host_context, SL_LOG_WARN,
                           "topic %s gets no low watermark stamps, as %s", topic->name, reason);
    topic->has_missed_stamps = true;
}

/* `refusal` is that of its schema, or NULL. */
static sl_status send_stamp(kafka_producer *producer, kafka_topic *topic, kafka_message *message,
                            const char *refusal, sl_error *err) {
    if (topic_rules_is_compacted(&topic->facts))
        refusal = "it is compacted, and so takes no record without a key. Read watermarks from a "
                  "watermark_topic, or set its cleanup.policy to delete and restart the connector";
    else if (message_size(message) > topic->limits.record_bytes)
        refusal = "they are too large. Raise its max.message.bytes";
    if (refusal != NULL) {
        skip_stamp(producer->client->context, topic, refusal);
        return SL_OK;
    }
    for (message->partition = 0; message->partition < topic->partition_count; message->partition++)
        SL_TRY(producer_send(producer, topic, message, err));
    return SL_OK;
}

static sl_status refuse_keyless(kafka_producer *producer, const outgoing *item, sl_error *err) {
    SL_AUTO_FREE char *reason =
        sl_format("its key is NULL, and topic %s is compacted, so it takes no record without one. "
                  "Set its cleanup.policy to delete, or name another column in outbox.key",
                  item->topic->name);
    return refuse(producer, &item->record, reason, err);
}

/* All but its partition and its time. Gives NULL, or why a schema cannot be used. */
static const char *compose(message_parts *parts, const kafka_context *context,
                           const table_route *route, const sl_record *record,
                           kafka_message *message) {
    make_headers(parts, context, record);
    *message = (kafka_message){.key = key_of(context, record),
                               .value = record->value,
                               .headers = parts->headers.items,
                               .header_count = parts->headers.count};
    return context->rules.has_frames ? add_frames(parts, route, record, message) : NULL;
}

/* The key of the record's message, which is valid until the parts are used again. Its data is NULL
 * if there is none, or if the record would be refused or go alone. */
static sl_bytes ordinary_key(message_parts *parts, const kafka_producer *producer,
                             const table_route *route, const outgoing *item) {
    kafka_message message;
    if (item->refusal != NULL ||
        compose(parts, producer->client->context, route, &item->record, &message) != NULL)
        return (sl_bytes){0};
    size_limits limits = item->topic->limits;
    return message_size(&message) <= SL_MIN(limits.record_bytes, limits.window_bytes)
               ? message.key
               : (sl_bytes){0};
}

static sl_status send_record(message_parts *parts, kafka_producer *producer,
                             const table_route *route, const outgoing *item, int64_t now_ms,
                             sl_error *err) {
    const kafka_context *context = producer->client->context;
    const sl_record *record = &item->record;
    kafka_topic *topic = item->topic;
    if (SL_UNLIKELY(item->refusal != NULL))
        return refuse(producer, record, item->refusal, err);

    kafka_message message;
    const char *refusal = compose(parts, context, route, record, &message);
    message.partition = item->partition;
    message.time_ms = choose_time(topic, record, now_ms);
    if (SL_UNLIKELY(record->is_stamp))
        return send_stamp(producer, topic, &message, refusal, err);
    if (SL_UNLIKELY(refusal != NULL))
        return refuse(producer, record, refusal, err);
    if (SL_UNLIKELY(message.key.data == NULL) && topic_rules_is_compacted(&topic->facts))
        return refuse_keyless(producer, item, err);

    size_t size = message_size(&message);
    if (SL_UNLIKELY(size > topic->limits.record_bytes))
        return refuse_size(producer, topic, record, size, err);
    SL_TRY(producer_send(producer, topic, &message, err));
    if (!context->rules.tombstones || record->operation != SL_DELETE || record->value.data == NULL)
        return SL_OK;

    /* The tombstone fits, since the value that it lacks was longer than the suffix. */
    parts->headers.items[HEADER_ID].value = join(&parts->id, record->id, TOMBSTONE_SUFFIX);
    message.frame = message.value = (sl_bytes){0};
    return producer_send(producer, topic, &message, err);
}

/* Grouping -------------------------------------------------------------------------------------*/

/* With more partitions than this, some share a group. */
enum { GROUP_COUNT = 64 };

/* Records that wait to be sent, linked in their order. */
typedef struct group {
    outgoing *first, *last;
} group;

typedef struct grouper {
    message_parts *parts;
    kafka_producer *producer;
    const table_route *routes;
    int64_t now_ms;
    group groups[GROUP_COUNT];
    bool has_waiting;
} grouper;

static const table_route *route_of(const grouper *self, const outgoing *item) {
    return &self->routes[item->record.table_index];
}

static sl_status send_item(grouper *self, const outgoing *item, sl_error *err) {
    return send_record(self->parts, self->producer, route_of(self, item), item, self->now_ms, err);
}

static void add_to_group(grouper *self, outgoing *item, int32_t partition_count) {
    size_t number = item->topic->index * (size_t)partition_count + (size_t)item->partition;
    group *into = &self->groups[number % GROUP_COUNT];
    *(into->first != NULL ? &into->last->next : &into->first) = item;
    into->last = item;
    item->next = NULL;
    self->has_waiting = true;
}

static sl_status send_groups(grouper *self, sl_error *err) {
    for (size_t i = 0; self->has_waiting && i < GROUP_COUNT; i++)
        for (group *each = &self->groups[i]; each->first != NULL; each->first = each->first->next)
            SL_TRY(send_item(self, each->first, err));
    self->has_waiting = false;
    return SL_OK;
}

static sl_status send_or_group(grouper *self, outgoing *item, sl_error *err) {
    kafka_topic *topic = item->topic;
    item->partition = RD_KAFKA_PARTITION_UA;
    sl_bytes key = ordinary_key(self->parts, self->producer, route_of(self, item), item);
    if (SL_UNLIKELY(key.data == NULL)) {
        SL_TRY(send_groups(self, err));
        /* It may be placed among more partitions, and its key's next record must follow it. */
        if (item->refusal == NULL)
            topic->grouped_partitions = 0;
        return send_item(self, item, err);
    }
    /* librdkafka places the topic's records itself until that has shown how many partitions it
     * knows of. That number then holds for the records that are grouped. */
    if (SL_UNLIKELY(topic->grouped_partitions == 0)) {
        atomic_store(&topic->partitioner_count, 0);
        SL_TRY(send_item(self, item, err));
        topic->grouped_partitions = atomic_load(&topic->partitioner_count);
        return SL_OK;
    }
    item->partition = rd_kafka_msg_partitioner_murmur2(topic->handle, key.data, key.size,
                                                       topic->grouped_partitions, NULL, NULL);
    add_to_group(self, item, topic->grouped_partitions);
    return SL_OK;
}

sl_status messages_send(message_parts *parts, kafka_producer *producer, const table_route *routes,
                        outgoing *items, size_t count, int64_t now_ms, sl_error *err) {
    grouper self = {.parts = parts, .producer = producer, .routes = routes, .now_ms = now_ms};
    for (size_t i = 0; i < count; i++)
        if (items[i].refusal == NULL)
            items[i].topic->grouped_partitions = 0;
    for (size_t i = 0; i < count; i++)
        SL_TRY(send_or_group(&self, &items[i], err));
    return send_groups(&self, err);
}
