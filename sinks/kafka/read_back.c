#include "read_back.h"

#include "client.h"

typedef struct reading {
    kafka_client *splitter, *reader; /* Only the chunk splitter sees past an open transaction. */
    sl_visitor *visit;
    void *state;
} reading;

static void reading_free(reading *self) {
    client_free(&self->splitter);
    client_free(&self->reader);
}

static void release_list(rd_kafka_topic_partition_list_t **list) {
    rd_kafka_topic_partition_list_destroy(*list);
}

/* Adds each of the topic's partitions, if it exists, with its end as the offset. */
static sl_status find_ends(kafka_client *splitter, const char *name,
                           rd_kafka_topic_partition_list_t *ends, sl_error *err) {
    int wait_ms = (int)splitter->site->config->timeout_ms;
    SL_AUTO(client_release_topic)
    rd_kafka_topic_t *topic = rd_kafka_topic_new(splitter->handle, name, NULL);
    if (topic == NULL)
        return client_fail(splitter, rd_kafka_last_error(), NULL, err);
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(splitter->handle, 0, topic, &metadata, wait_ms);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return client_fail(splitter, code, NULL, err);
    for (int i = 0; metadata->topic_cnt > 0 && i < metadata->topics[0].partition_cnt; i++)
        rd_kafka_topic_partition_list_add(ends, name, i)->offset = RD_KAFKA_OFFSET_END;
    rd_kafka_metadata_destroy(metadata);

    if (ends->cnt > 0)
        code = rd_kafka_offsets_for_times(splitter->handle, ends, wait_ms);
    for (int i = 0; code == RD_KAFKA_RESP_ERR_NO_ERROR && i < ends->cnt; i++)
        code = ends->elems[i].err;
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? SL_OK : client_fail(splitter, code, NULL, err);
}

static sl_status read_partition(const reading *self, rd_kafka_topic_t *topic,
                                const rd_kafka_topic_partition_t *end, sl_error *err) {
    int64_t deadline_ms = client_deadline(self->reader);
    for (int64_t position = 0; position < end->offset;) {
        rd_kafka_message_t *message = rd_kafka_consume(topic, end->partition, CLIENT_SLICE_MS);
        if (message == NULL) {
            SL_TRY(client_keep_waiting(self->reader, deadline_ms, err));
            continue;
        }
        deadline_ms = client_deadline(self->reader);
        rd_kafka_resp_err_t code = message->err;
        bool is_record = code == RD_KAFKA_RESP_ERR_NO_ERROR;
        position = message->offset + is_record;
        if (is_record && message->payload != NULL)
            self->visit(self->state, (sl_bytes){message->payload, message->len});
        rd_kafka_message_destroy(message);
        if (!is_record && code != RD_KAFKA_RESP_ERR__PARTITION_EOF)
            return client_fail(self->reader, code, NULL, err);
    }
    return SL_OK;
}

static sl_status read_topic(const reading *self, const char *name, sl_error *err) {
    SL_AUTO(release_list)
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_new(1);
    SL_TRY(find_ends(self->splitter, name, ends, err));
    SL_AUTO(client_release_topic)
    rd_kafka_topic_t *topic = rd_kafka_topic_new(self->reader->handle, name, NULL);
    for (const rd_kafka_topic_partition_t *end = ends->elems; end < ends->elems + ends->cnt;
         end++) {
        if (topic == NULL ||
            rd_kafka_consume_start(topic, end->partition, RD_KAFKA_OFFSET_BEGINNING) != 0)
            return client_fail(self->reader, rd_kafka_last_error(), NULL, err);
        sl_status status = read_partition(self, topic, end, err);
        rd_kafka_consume_stop(topic, end->partition);
        SL_TRY(status);
    }
    return SL_OK;
}

sl_status read_back(const kafka_site *site, sl_strings tables, sl_visitor *visit, void *state,
                    sl_error *err) {
    SL_AUTO(reading_free) reading self = {.visit = visit, .state = state};
    SL_TRY(client_open(site, ROLE_UNCOMMITTED_READER, &self.splitter, err));
    SL_TRY(client_open(site, ROLE_COMMITTED_READER, &self.reader, err));
    SL_AUTO(sl_string_list_free) sl_string_list done = {0}; /* Tables can share a topic. */
    for (size_t i = 0; i < tables.count; i++) {
        SL_AUTO_FREE char *name = NULL;
        SL_TRY(names_route(site, sl_text(tables.items[i]), &name, err));
        if (sl_string_list_has(&done, name))
            continue;
        sl_string_list_add(&done, sl_text(name));
        if (read_topic(&self, name, err) != SL_OK)
            return sl_wrap(err, "read topic %s", name);
    }
    return SL_OK;
}
