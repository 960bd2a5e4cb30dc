#include "grouping.h"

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
    return messages_send(self->parts, self->producer, route_of(self, item), item, self->now_ms,
                         err);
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
    item->partition = RD_KAFKA_PARTITION_UA;
    sl_bytes key = messages_ordinary_key(self->parts, self->producer, route_of(self, item), item);
    if (SL_UNLIKELY(key.data == NULL)) {
        SL_TRY(send_groups(self, err));
        /* It may be placed among more partitions, and its key's next record must follow it. */
        if (item->topic != NULL)
            item->topic->grouped_partitions = 0;
        return send_item(self, item, err);
    }
    /* librdkafka places the topic's records itself until that has shown how many partitions it
     * knows of. That number then holds for the records that are grouped. */
    kafka_topic *topic = item->topic;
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

sl_status grouping_send(message_parts *parts, kafka_producer *producer, const table_route *routes,
                        outgoing *items, size_t count, int64_t now_ms, sl_error *err) {
    grouper self = {.parts = parts, .producer = producer, .routes = routes, .now_ms = now_ms};
    for (size_t i = 0; i < count; i++)
        if (items[i].topic != NULL)
            items[i].topic->grouped_partitions = 0;
    for (size_t i = 0; i < count; i++)
        SL_TRY(send_or_group(&self, &items[i], err));
    return send_groups(&self, err);
}
