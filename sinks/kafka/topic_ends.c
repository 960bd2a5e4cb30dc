#include "topic_ends.h"

#include <inttypes.h>
#include <stdio.h>

#include "log_reader.h"
#include "rpc/kafka/admin.h"

void topic_ends_free(topic_ends *ends) {
    sl_map_free(&ends->by_name);
    SL_FOR_EACH (handle, &ends->handles)
        sl_kafka_release_topic(handle);
    free(ends->handles.items);
}

sl_status topic_ends_add(topic_ends *ends, kafka_client *reader, const char *name, sl_error *err) {
    if (sl_map_get(&ends->by_name, sl_text(name)) != NULL)
        return SL_OK;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(reader->kafka.handle, name, NULL);
    if (handle == NULL)
        return sl_kafka_fail(&reader->kafka, rd_kafka_last_error(), NULL, err);
    *SL_PUSH(&ends->handles) = handle;
    sl_map_add(&ends->by_name, sl_text(rd_kafka_topic_name(handle)), handle);
    return SL_OK;
}

/* To an account without rights on a topic, brokers do not say whether it exists. */
static bool means_absent(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

static bool is_wanted(const topic_ends *ends, const rd_kafka_metadata_topic_t *topic) {
    return sl_map_get(&ends->by_name, sl_text(topic->topic)) != NULL && !means_absent(topic->err);
}

/* Adds nothing, and is false, while the brokers cannot tell of some topic. */
static bool add_partitions(const topic_ends *ends, const rd_kafka_metadata_t *metadata,
                           rd_kafka_topic_partition_list_t *partitions) {
    const rd_kafka_metadata_topic_t *first = metadata->topics, *end = first + metadata->topic_cnt;
    for (const rd_kafka_metadata_topic_t *topic = first; topic < end; topic++)
        if (is_wanted(ends, topic) && topic->err != RD_KAFKA_RESP_ERR_NO_ERROR)
            return false;
    for (const rd_kafka_metadata_topic_t *topic = first; topic < end; topic++)
        if (is_wanted(ends, topic))
            rd_kafka_topic_partition_list_add_range(partitions, topic->topic, 0,
                                                    topic->partition_cnt - 1);
    return true;
}

/* Asks anew each time, since a topic or a partition may have been added. */
static sl_status list_partitions(const topic_ends *ends, kafka_client *reader,
                                 rd_kafka_topic_partition_list_t *partitions, sl_error *err) {
    for (sl_kafka_deadline deadline = client_deadline(reader);;) {
        const rd_kafka_metadata_t *metadata = NULL;
        SL_TRY(sl_kafka_admin_metadata(&reader->kafka, NULL, false, deadline, &metadata, err));
        bool is_whole = add_partitions(ends, metadata, partitions);
        rd_kafka_metadata_destroy(metadata);
        if (is_whole)
            return SL_OK;
        SL_TRY(sl_kafka_pause(&reader->kafka, deadline, err));
    }
}

sl_status topic_ends_find(topic_ends *ends, kafka_client *reader, json_t *offsets, sl_error *err) {
    SL_AUTO(sl_kafka_release_partitions)
    rd_kafka_topic_partition_list_t *partitions = rd_kafka_topic_partition_list_new(0);
    if (ends->handles.count > 0)
        SL_TRY(list_partitions(ends, reader, partitions, err));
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
