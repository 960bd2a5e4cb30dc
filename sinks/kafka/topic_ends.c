#include "topic_ends.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os/clock.h"
#include "log_reader.h"
#include "rpc/kafka/admin.h"

void topic_ends_free(topic_ends *ends) {
    SL_FOR_EACH (handle, ends)
        sl_kafka_release_topic(handle);
    free(ends->items);
}

/* The brokers are asked about each topic that has a handle. */
static sl_status open_handles(topic_ends *ends, kafka_client *reader, const topic_list *list,
                              sl_error *err) {
    while (ends->count < list->all.count) {
        rd_kafka_topic_t *handle =
            rd_kafka_topic_new(reader->kafka.handle, list->all.items[ends->count]->name, NULL);
        if (handle == NULL)
            return sl_kafka_fail(&reader->kafka, rd_kafka_last_error(), NULL, err);
        *SL_PUSH(ends) = handle;
    }
    return SL_OK;
}

static sl_status add_partitions(topic_list *list, const rd_kafka_metadata_topic_t *found,
                                int64_t timeout_ms, rd_kafka_topic_partition_list_t *partitions,
                                sl_error *err) {
    listed_topic *topic = topic_list_find(list, found->topic);
    bool exists = found->err == RD_KAFKA_RESP_ERR_NO_ERROR;
    if (topic == NULL || (!exists && topic->standing == TOPIC_GONE))
        return SL_OK;
    if (found->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return sl_fail(err, SL_FATAL,
                       "the account may not see topic %s, which can hold this sink's records. "
                       "Allow it to Describe that topic, even if it has been deleted",
                       topic->name);
    if (exists || found->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        topic_list_note(list, topic, exists, sl_clock_ms(), timeout_ms);
        if (!exists && topic->standing != TOPIC_LISTED)
            return SL_OK;
    }
    SL_AUTO_FREE char *fault = watch_fault_of_topic(found);
    if (fault != NULL)
        return sl_fail(err, SL_RETRY, "%s", fault);
    /* So that a table's topic is still covered once the table has been dropped. */
    if (topic->standing != TOPIC_LISTED)
        topic_list_use(list, topic->name);
    rd_kafka_topic_partition_list_add_range(partitions, topic->name, 0, found->partition_cnt - 1);
    return SL_OK;
}

/* Asks anew each time, since a topic or a partition may have been added. */
static sl_status list_partitions(kafka_client *reader, topic_list *list,
                                 rd_kafka_topic_partition_list_t *partitions, sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(sl_kafka_admin_metadata(&reader->kafka, NULL, false, client_deadline(reader), &metadata,
                                   err));
    /* It goes on past an absent topic, so that the time runs for all of them at once. */
    sl_status status = SL_OK;
    for (int i = 0; i < metadata->topic_cnt && status != SL_FATAL; i++)
        if (add_partitions(list, &metadata->topics[i], reader->context->config->timeout_ms,
                           partitions, err) != SL_OK)
            status = err->status;
    rd_kafka_metadata_destroy(metadata);
    return status;
}

sl_status topic_ends_find(topic_ends *ends, kafka_client *reader, topic_list *list, json_t *offsets,
                          sl_error *err) {
    SL_AUTO(sl_kafka_release_partitions)
    rd_kafka_topic_partition_list_t *partitions = rd_kafka_topic_partition_list_new(0);
    SL_TRY(open_handles(ends, reader, list, err));
    if (ends->count > 0)
        SL_TRY(list_partitions(reader, list, partitions, err));
    if (partitions->cnt > 0)
        SL_TRY(log_reader_find_ends(reader, partitions, err));
    rd_kafka_topic_partition_list_sort(partitions, NULL, NULL);
    for (int i = 0; i < partitions->cnt; i++) {
        const rd_kafka_topic_partition_t *end = &partitions->elems[i];
        if (end->partition == 0)
            json_object_set_new(offsets, end->topic, json_object());
        char number[sizeof "2147483647" + 1];
        snprintf(number, sizeof number, "%" PRId32, end->partition);
        json_object_set_new(json_object_get(offsets, end->topic), number,
                            json_integer(end->offset));
    }
    return SL_OK;
}
