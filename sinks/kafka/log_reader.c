#include "log_reader.h"

#include "rpc/kafka/admin.h"

/* Not rd_kafka_query_watermark_offsets, which in older versions overruns its timeout. */
static rd_kafka_resp_err_t ask_ends(kafka_client *reader, rd_kafka_topic_partition_list_t *list,
                                    int wait_ms) {
    for (int i = 0; i < list->cnt; i++) {
        list->elems[i].offset = RD_KAFKA_OFFSET_END;
        list->elems[i].err = RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(reader->kafka.handle, list, wait_ms);
    for (int i = 0; code == RD_KAFKA_RESP_ERR_NO_ERROR && i < list->cnt; i++) {
        code = list->elems[i].err;
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR && list->elems[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
    }
    return code;
}

sl_status log_reader_find_ends(kafka_client *reader, rd_kafka_topic_partition_list_t *partitions,
                               sl_error *err) {
    sl_kafka_deadline deadline = client_deadline(reader);
    for (int wait_ms = SL_KAFKA_SLICE_MS;; wait_ms = sl_kafka_lengthen(&reader->kafka, wait_ms)) {
        rd_kafka_resp_err_t code = ask_ends(reader, partitions, wait_ms);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
            return SL_OK;
        if (sl_kafka_fail(&reader->kafka, code, NULL, err) == SL_FATAL)
            return SL_FATAL;
        SL_TRY(sl_kafka_pause(&reader->kafka, deadline, err));
    }
}

static sl_status find_end(kafka_client *reader, const char *topic, int32_t partition, int64_t *end,
                          sl_error *err) {
    SL_AUTO(sl_kafka_release_partitions)
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition);
    sl_status status = log_reader_find_ends(reader, list, err);
    *end = list->elems[0].offset;
    return status;
}

sl_status log_reader_find_end(kafka_client *reader, const char *topic, int64_t *end,
                              sl_error *err) {
    return find_end(reader, topic, 0, end, err);
}

static void release_message(rd_kafka_message_t **message) {
    if (*message != NULL)
        rd_kafka_message_destroy(*message);
}

/* How much of one partition to read. */
typedef struct log_span {
    int32_t partition;
    int64_t start, end; /* A start of 0 stands for the oldest record. */
    bool catches_up;    /* It goes on past `end`, for as long as there is more. */
} log_span;

static sl_status consume(kafka_client *reader, rd_kafka_topic_t *topic, log_span span,
                         message_visitor visitor, sl_error *err) {
    sl_kafka_deadline deadline = client_deadline(reader);
    int64_t position = span.start;
    bool is_held_back = false;
    while (position < span.end || (span.catches_up && !is_held_back)) {
        SL_AUTO(release_message)
        rd_kafka_message_t *message = rd_kafka_consume(topic, span.partition, SL_KAFKA_SLICE_MS);
        if (message == NULL) {
            if (sl_kafka_keep_waiting(&reader->kafka, deadline, err) != SL_OK)
                return is_held_back ? sl_wrap(err, "another writer's transaction is still open")
                                    : err->status;
            continue;
        }
        deadline = client_deadline(reader);
        /* The end of what is committed. It also passes the markers, which are never delivered. */
        is_held_back = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
        if (is_held_back) {
            position = message->offset;
        } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
            return sl_kafka_fail(&reader->kafka, message->err, NULL, err);
        } else {
            position = message->offset + 1;
            SL_TRY(visitor.visit(visitor.context, message, err));
        }
    }
    return SL_OK;
}

static sl_status read_partition(kafka_client *reader, const char *name, log_span span,
                                message_visitor visitor, sl_error *err) {
    SL_AUTO(sl_kafka_release_topic)
    rd_kafka_topic_t *topic = rd_kafka_topic_new(reader->kafka.handle, name, NULL);
    if (topic == NULL)
        return sl_kafka_fail(&reader->kafka, rd_kafka_last_error(), NULL, err);
    /* A consumer that starts before it knows the leader looks again only after half a second. */
    SL_TRY(sl_kafka_admin_find(&reader->kafka, name, client_deadline(reader),
                               &(sl_kafka_topic_info){0}, err));
    int64_t start = span.start > 0 ? span.start : RD_KAFKA_OFFSET_BEGINNING;
    if (rd_kafka_consume_start(topic, span.partition, start) != 0)
        return sl_kafka_fail(&reader->kafka, rd_kafka_last_error(), NULL, err);
    sl_status status = consume(reader, topic, span, visitor, err);
    rd_kafka_consume_stop(topic, span.partition);
    return status;
}

typedef struct pair_visitor {
    log_visitor *visit;
    void *context;
} pair_visitor;

static sl_status visit_pair(void *context, const rd_kafka_message_t *message, sl_error *err) {
    (void)err;
    const pair_visitor *self = context;
    self->visit(self->context, (sl_bytes){message->key, message->key_len},
                (sl_bytes){message->payload, message->len});
    return SL_OK;
}

sl_status log_reader_read(kafka_client *reader, const char *topic, int64_t end, log_visitor *visit,
                          void *context, sl_error *err) {
    pair_visitor pairs = {visit, context};
    return read_partition(reader, topic, (log_span){.end = end},
                          (message_visitor){visit_pair, &pairs}, err);
}

sl_status log_reader_read_on(kafka_client *reader, const char *topic, int64_t *position,
                             message_visitor visitor, sl_error *err) {
    log_span span = {0};
    if (find_end(reader, topic, 0, &span.end, err) != SL_OK)
        return sl_wrap(err, "read topic %s", topic);
    span.start = *position <= span.end ? *position : 0; /* Else it was created again. */
    if (span.start < span.end && read_partition(reader, topic, span, visitor, err) != SL_OK)
        return sl_wrap(err, "read topic %s", topic);
    *position = span.end;
    return SL_OK;
}

sl_status log_reader_read_topic(kafka_client *reader, kafka_client *uncommitted, const char *topic,
                                message_visitor visitor, sl_error *err) {
    sl_kafka_topic_info info = {0};
    SL_TRY(
        sl_kafka_admin_find(&uncommitted->kafka, topic, client_deadline(uncommitted), &info, err));
    for (int32_t partition = 0; partition < info.partition_count; partition++) {
        log_span span = {partition, .catches_up = true};
        SL_TRY(find_end(uncommitted, topic, partition, &span.end, err));
        if (span.end > 0)
            SL_TRY(read_partition(reader, topic, span, visitor, err));
    }
    return SL_OK;
}

sl_bytes log_reader_header(const rd_kafka_message_t *message, const char *name,
                           const char *fallback) {
    rd_kafka_headers_t *headers;
    const void *value;
    size_t size;
    bool has_it =
        rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR &&
        rd_kafka_header_get_last(headers, name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR;
    return has_it ? (sl_bytes){value, size} : sl_text(fallback);
}
