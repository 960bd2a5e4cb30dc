#include "rpc/kafka/admin.h"

enum { USUAL_REPLICAS = 3, BROKER_DEFAULT = -1, MAX_REQUEST_TIMEOUT_MS = 3600000 };

sl_status sl_kafka_admin_metadata(sl_kafka *client, rd_kafka_topic_t *topic, bool all,
                                  sl_kafka_deadline deadline, const rd_kafka_metadata_t **metadata,
                                  sl_error *err) {
    for (int wait_ms = SL_KAFKA_SLICE_MS; rd_kafka_metadata(client->handle, all, topic, metadata,
                                                            wait_ms) != RD_KAFKA_RESP_ERR_NO_ERROR;
         wait_ms = sl_kafka_lengthen(client, wait_ms))
        SL_TRY(sl_kafka_pause(client, deadline, err));
    atomic_store(&client->has_answered, true);
    return SL_OK;
}

/* Gives the topic's error code. */
static rd_kafka_resp_err_t read_info(const rd_kafka_metadata_t *metadata,
                                     sl_kafka_topic_info *info) {
    *info = (sl_kafka_topic_info){.broker_count = metadata->broker_cnt,
                                  .broker_id = metadata->orig_broker_id};
    if (info->broker_id < 0 && metadata->broker_cnt > 0)
        info->broker_id = metadata->brokers->id;
    if (metadata->topic_cnt == 0)
        return RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    info->exists = metadata->topics->err == RD_KAFKA_RESP_ERR_NO_ERROR;
    info->partition_count = metadata->topics->partition_cnt;
    info->replica_count = info->partition_count > 0 ? metadata->topics->partitions->replica_cnt : 0;
    return metadata->topics->err;
}

sl_status sl_kafka_admin_find(sl_kafka *client, const char *name, sl_kafka_deadline deadline,
                              sl_kafka_topic_info *info, sl_error *err) {
    for (;;) {
        SL_AUTO(sl_kafka_release_topic)
        rd_kafka_topic_t *topic = rd_kafka_topic_new(client->handle, name, NULL);
        if (topic == NULL)
            return sl_kafka_fail(client, rd_kafka_last_error(), NULL, err);
        const rd_kafka_metadata_t *metadata = NULL;
        SL_TRY(sl_kafka_admin_metadata(client, topic, false, deadline, &metadata, err));
        rd_kafka_resp_err_t code = read_info(metadata, info);
        rd_kafka_metadata_destroy(metadata);
        if (info->exists || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            return SL_OK;
        if (code != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
            return sl_kafka_fail(client, code, NULL, err);
        SL_TRY(sl_kafka_pause(client, deadline, err));
    }
}

sl_status sl_kafka_admin_await(sl_kafka *client, const char *name, sl_kafka_deadline deadline,
                               sl_error *err) {
    for (sl_kafka_topic_info info = {0};;) {
        SL_TRY(sl_kafka_admin_find(client, name, deadline, &info, err));
        if (info.exists)
            return SL_OK;
        SL_TRY(sl_kafka_pause(client, deadline, err));
    }
}

typedef struct admin_call {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *result;
} admin_call;

static admin_call call_new(const sl_kafka *client, rd_kafka_admin_op_t operation) {
    admin_call call = {.options = rd_kafka_AdminOptions_new(client->handle, operation),
                       .queue = rd_kafka_queue_new(client->handle)};
    /* Longer than we wait, since our message says more. */
    rd_kafka_AdminOptions_set_request_timeout(
        call.options, (int)SL_MIN(2 * client->setup.timeout_ms, MAX_REQUEST_TIMEOUT_MS), NULL, 0);
    return call;
}

static void call_free(admin_call *call) {
    rd_kafka_event_destroy(call->result);
    rd_kafka_queue_destroy(call->queue);
    rd_kafka_AdminOptions_destroy(call->options);
}

static sl_status call_await(sl_kafka *client, admin_call *call, sl_kafka_deadline deadline,
                            sl_error *err) {
    while ((call->result = rd_kafka_queue_poll(call->queue, SL_KAFKA_SLICE_MS)) == NULL)
        SL_TRY(sl_kafka_keep_waiting(client, deadline, err));
    rd_kafka_resp_err_t code = rd_kafka_event_error(call->result);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR
               ? SL_OK
               : sl_kafka_fail(client, code, rd_kafka_event_error_string(call->result), err);
}

/* Another client may have done the same first, which gives the code `harmless`. */
static sl_status check_result(sl_kafka *client, const rd_kafka_topic_result_t **results,
                              size_t count, rd_kafka_resp_err_t harmless, sl_error *err) {
    if (count != 1)
        return sl_kafka_fail(client, RD_KAFKA_RESP_ERR__BAD_MSG, NULL, err);
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(*results);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == harmless)
        return SL_OK;
    return sl_kafka_fail(client, code, rd_kafka_topic_result_error_string(*results), err);
}

int64_t sl_kafka_admin_replicas(int64_t broker_count, int64_t least) {
    int64_t usual = SL_MIN(broker_count, USUAL_REPLICAS);
    return SL_MAX(usual, least);
}

static rd_kafka_NewTopic_t *new_topic(const sl_kafka_topic_plan *plan, int64_t replicas) {
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(
        plan->name, plan->partitions > 0 ? (int)plan->partitions : BROKER_DEFAULT, (int)replicas,
        NULL, 0);
    SL_ASSERT(topic != NULL);
    for (size_t i = 0; i < plan->config.count; i++) {
        sl_kafka_property pair;
        bool is_valid = sl_kafka_property_split(plan->config.items[i], &pair);
        SL_ASSERT(is_valid);
        SL_AUTO_FREE char *name = sl_bytes_dup(pair.name);
        rd_kafka_NewTopic_set_config(topic, name, pair.value);
    }
    return topic;
}

static admin_call start_creation(sl_kafka *client, const sl_kafka_topic_plan *plans, size_t count,
                                 int64_t replicas, bool is_dry_run) {
    SL_VECTOR(rd_kafka_NewTopic_t *) topics = {0};
    for (size_t i = 0; i < count; i++)
        *SL_PUSH(&topics) = new_topic(&plans[i], replicas);
    admin_call call = call_new(client, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_validate_only(call.options, is_dry_run, NULL, 0);
    rd_kafka_CreateTopics(client->handle, topics.items, count, call.options, call.queue);
    rd_kafka_NewTopic_destroy_array(topics.items, count);
    free(topics.items);
    return call;
}

/* They are in the order of the request. */
static const rd_kafka_topic_result_t **creation_results(const admin_call *call, size_t *count) {
    return rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(call->result),
                                               count);
}

/* *code is the broker's answer about the topic, if it gave one. */
static sl_status create(sl_kafka *client, const sl_kafka_topic_plan *plan, int64_t replicas,
                        bool is_dry_run, sl_kafka_deadline deadline, rd_kafka_resp_err_t *code,
                        sl_error *err) {
    SL_AUTO(call_free) admin_call call = start_creation(client, plan, 1, replicas, is_dry_run);
    SL_TRY(call_await(client, &call, deadline, err));
    size_t count;
    const rd_kafka_topic_result_t **results = creation_results(&call, &count);
    if (count == 1)
        *code = rd_kafka_topic_result_error(*results);
    if (check_result(client, results, count, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS, err) != SL_OK)
        return sl_wrap(err, "it does not exist and cannot be created");
    return SL_OK;
}

sl_status sl_kafka_admin_create(sl_kafka *client, const sl_kafka_topic_plan *plan, int64_t replicas,
                                bool is_dry_run, sl_kafka_deadline deadline, bool *is_new,
                                sl_error *err) {
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_UNKNOWN;
    sl_status status = create(client, plan, replicas, is_dry_run, deadline, &code, err);
    if (code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION && plan->modest.count > 0) {
        sl_kafka_topic_plan modest = *plan;
        modest.config = plan->modest;
        status = create(client, &modest, replicas, is_dry_run, deadline, &code, err);
    }
    *is_new = !is_dry_run && code == RD_KAFKA_RESP_ERR_NO_ERROR;
    return status;
}

sl_status sl_kafka_admin_create_many(sl_kafka *client, const sl_kafka_topic_plan *plans,
                                     size_t count, int64_t replicas, sl_kafka_deadline deadline,
                                     bool *is_new, sl_error *err) {
    SL_AUTO(call_free) admin_call call = start_creation(client, plans, count, replicas, false);
    SL_TRY(call_await(client, &call, deadline, err));
    size_t result_count;
    const rd_kafka_topic_result_t **results = creation_results(&call, &result_count);
    for (size_t i = 0; i < count; i++)
        is_new[i] = result_count == count &&
                    rd_kafka_topic_result_error(results[i]) == RD_KAFKA_RESP_ERR_NO_ERROR;
    return SL_OK;
}

sl_status sl_kafka_admin_delete(sl_kafka *client, const char *name, sl_kafka_deadline deadline,
                                sl_error *err) {
    SL_AUTO(call_free) admin_call call = call_new(client, RD_KAFKA_ADMIN_OP_DELETETOPICS);
    rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(name);
    rd_kafka_DeleteTopics(client->handle, &topic, 1, call.options, call.queue);
    rd_kafka_DeleteTopic_destroy(topic);
    SL_TRY(call_await(client, &call, deadline, err));

    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_DeleteTopics_result_topics(
        rd_kafka_event_DeleteTopics_result(call.result), &count);
    return check_result(client, results, count, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, err);
}

static void read_description(const rd_kafka_ConfigResource_t *resource,
                             sl_kafka_description *description) {
    description->refusal = rd_kafka_ConfigResource_error(resource);
    if (description->refusal != RD_KAFKA_RESP_ERR_NO_ERROR)
        return;
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) /* One without a value is left out. */
        json_object_set_new(description->settings, rd_kafka_ConfigEntry_name(entries[i]),
                            json_string(rd_kafka_ConfigEntry_value(entries[i])));
}

sl_status sl_kafka_admin_describe(sl_kafka *client, rd_kafka_ResourceType_t type,
                                  sl_kafka_description *descriptions, size_t count,
                                  sl_kafka_deadline deadline, sl_error *err) {
    SL_AUTO(call_free) admin_call call = call_new(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    SL_VECTOR(rd_kafka_ConfigResource_t *) wanted = {0};
    for (size_t i = 0; i < count; i++)
        *SL_PUSH(&wanted) = rd_kafka_ConfigResource_new(type, descriptions[i].name);
    rd_kafka_DescribeConfigs(client->handle, wanted.items, count, call.options, call.queue);
    rd_kafka_ConfigResource_destroy_array(wanted.items, count);
    free(wanted.items);
    SL_TRY(call_await(client, &call, deadline, err));

    size_t found_count;
    const rd_kafka_ConfigResource_t **found = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call.result), &found_count);
    if (found_count != count)
        return sl_kafka_fail(client, RD_KAFKA_RESP_ERR__BAD_MSG, NULL, err);
    for (size_t i = 0; i < count; i++) /* They are in the order of the request. */
        read_description(found[i], &descriptions[i]);
    return SL_OK;
}
