#include "topic_list.h"

#include "log_reader.h"
#include "rules/names.h"

void topic_list_free(topic_list *list) {
    SL_FOR_EACH (topic, &list->all) {
        free((*topic)->name);
        free(*topic);
    }
    free(list->all.items);
    sl_map_free(&list->by_name);
    free(list->unsent.items);
}

listed_topic *topic_list_add(topic_list *list, sl_bytes name) {
    listed_topic *topic = sl_map_get(&list->by_name, name);
    if (topic != NULL)
        return topic;
    topic = *SL_PUSH(&list->all) = sl_alloc(sizeof *topic);
    topic->name = sl_bytes_dup(name);
    sl_map_add(&list->by_name, (sl_bytes){topic->name, name.size}, topic);
    return topic;
}

/* Owns: the caller. */
static char *key_prefix(const kafka_context *context, const char *sink) {
    sl_buffer prefix = {0};
    names_add_sink(&prefix, context->worker, context->connector, sink);
    sl_buffer_add(&prefix, SL_LITERAL("topic/"));
    return sl_buffer_text(&prefix);
}

typedef struct list_scan {
    topic_list *list;
    sl_bytes prefixes[2];
} list_scan;

static sl_status visit(void *context, const rd_kafka_message_t *message, sl_error *err) {
    (void)err;
    const list_scan *scan = context;
    sl_bytes key = {message->key, message->key_len};
    for (size_t i = 0; i < SL_COUNT(scan->prefixes); i++) {
        if (!sl_bytes_start_with(key, scan->prefixes[i]))
            continue;
        listed_topic *topic =
            topic_list_add(scan->list, sl_bytes_after(key, scan->prefixes[i].size));
        topic->standing = message->payload != NULL ? TOPIC_LISTED : TOPIC_GONE;
        topic->absent_since_ms = 0;
    }
    return SL_OK;
}

sl_status topic_list_read(topic_list *list, kafka_client *reader, sl_error *err) {
    const kafka_context *context = reader->context;
    /* A replay or a resend of dead letters is named after the live sink, with a dot and more. It
     * reads that sink's list too, so as to keep within the same bound. */
    SL_AUTO_FREE char *live_sink =
        sl_bytes_dup((sl_bytes){context->sink, strcspn(context->sink, ".")});
    SL_AUTO_FREE char *own = key_prefix(context, context->sink);
    SL_AUTO_FREE char *live = key_prefix(context, live_sink);
    list_scan scan = {list, {sl_text(own), sl_text(live)}};
    return log_reader_read_on(reader, context->config->checkpoint_topic, &list->position,
                              (message_visitor){visit, &scan}, err);
}

const char *topic_list_use(topic_list *list, const char *name) {
    listed_topic *topic = topic_list_add(list, sl_text(name));
    /* Also if it was listed, as that may have been in an aborted transaction. */
    if (!topic->is_used || topic->standing != TOPIC_LISTED)
        *SL_PUSH(&list->unsent) = topic;
    *topic = (listed_topic){.name = topic->name, .standing = TOPIC_LISTED, .is_used = true};
    return topic->name;
}

void topic_list_note(topic_list *list, listed_topic *topic, bool exists, int64_t now_ms,
                     int64_t timeout_ms) {
    if (exists || topic->standing != TOPIC_LISTED) {
        topic->absent_since_ms = 0;
    } else if (topic->absent_since_ms == 0) {
        topic->absent_since_ms = now_ms;
    } else if (now_ms - topic->absent_since_ms >= timeout_ms) {
        *topic = (listed_topic){.name = topic->name, .standing = TOPIC_GONE};
        *SL_PUSH(&list->unsent) = topic;
    }
}

sl_status topic_list_send(topic_list *list, kafka_producer *producer, sl_error *err) {
    if (list->unsent.count == 0)
        return SL_OK;
    const kafka_context *context = producer->client->context;
    kafka_topic *checkpoints = producer_find_topic(producer, context->config->checkpoint_topic);
    SL_AUTO_FREE char *prefix = key_prefix(context, context->sink);
    SL_FOR_EACH (topic, &list->unsent) {
        SL_AUTO_FREE char *key = sl_format("%s%s", prefix, (*topic)->name);
        kafka_message message = {.key = sl_text(key)};
        if ((*topic)->standing == TOPIC_LISTED)
            message.value = SL_LITERAL("used");
        SL_TRY(producer_send(producer, checkpoints, &message, err));
    }
    list->unsent.count = 0;
    return SL_OK;
}
