#include "cluster/topics.h"

#include <inttypes.h>

#include "base/hash.h"

enum { RECHECK_MS = 20, USUAL_REPLICAS = 3 };

static const char *const suffixes[SL_TOPIC_COUNT] = {"config", "state", "status"};

/* The active segment is never compacted, and every start reads it. */
static const sl_kafka_setting lasting[] = {{"cleanup.policy", "compact"},
                                           {"segment.bytes", "33554432"},
                                           {"segment.ms", "3600000"},
                                           {"max.message.bytes", "17825792"},
                                           {NULL, NULL}};
static const sl_kafka_setting fleeting[] = {
    {"cleanup.policy", "compact,delete"}, {"retention.ms", "3600000"},
    {"segment.bytes", "33554432"},        {"segment.ms", "600000"},
    {"max.message.bytes", "17825792"},    {NULL, NULL}};

char *sl_topic_name(const sl_cluster_config *config, sl_log_topic topic) {
    return sl_format("%s-%s", config->group, suffixes[topic]);
}

char *sl_task_topic_name(const sl_cluster_config *config, const char *connector,
                         uint32_t task_count) {
    return sl_format("%s-tasks-%016" PRIx64 "-%u", config->group,
                     (uint64_t)XXH3_64bits(connector, strlen(connector)), task_count);
}

typedef struct topic_facts {
    rd_kafka_resp_err_t state;
    int broker_count, replica_count;
} topic_facts;

/* Of one topic, or with NULL of all. Owns: on SL_OK, the caller destroys *metadata. */
static sl_status get_metadata(sl_kafka *client, rd_kafka_topic_t *topic, sl_patience patience,
                              const rd_kafka_metadata_t **metadata, sl_error *err) {
    /* It cannot be resumed, and a distant broker may need more than a slice. */
    for (int wait_ms = SL_KAFKA_SLICE_MS;
         rd_kafka_metadata(client->handle, topic == NULL, topic, metadata, wait_ms) !=
         RD_KAFKA_RESP_ERR_NO_ERROR;
         wait_ms = SL_MIN(2 * wait_ms, 8 * SL_KAFKA_SLICE_MS)) {
        rd_kafka_poll(client->handle, RECHECK_MS);
        SL_TRY(sl_kafka_keep_waiting(client, patience, err));
    }
    return SL_OK;
}

static sl_status ask(sl_kafka *client, const char *name, sl_patience patience, topic_facts *facts,
                     sl_error *err) {
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client->handle, name, NULL);
    if (topic == NULL)
        return sl_kafka_fail(client, rd_kafka_last_error(), NULL, err);
    const rd_kafka_metadata_t *metadata;
    sl_status status = get_metadata(client, topic, patience, &metadata, err);
    if (status == SL_OK) {
        *facts = (topic_facts){metadata->topic_cnt > 0 ? metadata->topics->err
                                                       : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
                               metadata->broker_cnt,
                               metadata->topic_cnt > 0 && metadata->topics->partition_cnt > 0
                                   ? metadata->topics->partitions->replica_cnt
                                   : 0};
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    return status;
}

static sl_status find(sl_kafka *client, const char *name, sl_patience patience, topic_facts *facts,
                      sl_error *err) {
    SL_TRY(ask(client, name, patience, facts, err));
    while (facts->state == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE) {
        rd_kafka_poll(client->handle, RECHECK_MS);
        SL_TRY(sl_kafka_keep_waiting(client, patience, err));
        SL_TRY(ask(client, name, patience, facts, err));
    }
    bool is_answer = facts->state == RD_KAFKA_RESP_ERR_NO_ERROR ||
                     facts->state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    return is_answer ? SL_OK : sl_kafka_fail(client, facts->state, NULL, err);
}

sl_status sl_topic_find(sl_kafka *client, const char *name, sl_patience patience, bool *exists,
                        sl_error *err) {
    topic_facts facts = {0};
    SL_TRY(find(client, name, patience, &facts, err));
    *exists = facts.state == RD_KAFKA_RESP_ERR_NO_ERROR;
    return SL_OK;
}

/* Another group's name may begin like this one's task topics, so all of the name must fit. */
static bool is_task_topic(const sl_cluster_config *config, const char *name) {
    enum { HASH_DIGITS = 16 };
    SL_AUTO_FREE char *prefix = sl_format("%s-tasks-", config->group);
    if (!sl_bytes_start_with(sl_text(name), sl_text(prefix)))
        return false;
    const char *hash = name + strlen(prefix);
    int64_t task_count;
    return strspn(hash, "0123456789abcdef") == HASH_DIGITS && hash[HASH_DIGITS] == '-' &&
           sl_bytes_to_int64(sl_text(hash + HASH_DIGITS + 1), &task_count);
}

sl_status sl_task_topics_exist(sl_kafka *client, sl_patience patience, bool *exist, sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(get_metadata(client, NULL, patience, &metadata, err));
    *exist = false;
    for (int i = 0; i < metadata->topic_cnt; i++)
        *exist |= is_task_topic(client->config, metadata->topics[i].topic);
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

typedef struct admin_call {
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *result;
} admin_call;

static void call_free(admin_call *call) {
    rd_kafka_event_destroy(call->result);
    rd_kafka_queue_destroy(call->queue);
}

static sl_status call_await(sl_kafka *client, admin_call *call, sl_patience patience,
                            sl_error *err) {
    while ((call->result = rd_kafka_queue_poll(call->queue, SL_KAFKA_SLICE_MS)) == NULL)
        SL_TRY(sl_kafka_keep_waiting(client, patience, err));
    rd_kafka_resp_err_t code = rd_kafka_event_error(call->result);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR
               ? SL_OK
               : sl_kafka_fail(client, code, rd_kafka_event_error_string(call->result), err);
}

/* Another worker may have done the same first, which gives `harmless`. */
static sl_status judge(sl_kafka *client, const rd_kafka_topic_result_t **results, size_t count,
                       rd_kafka_resp_err_t harmless, sl_error *err) {
    rd_kafka_resp_err_t code =
        count == 1 ? rd_kafka_topic_result_error(*results) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == harmless)
        return SL_OK;
    return sl_kafka_fail(client, code,
                         count == 1 ? rd_kafka_topic_result_error_string(*results) : NULL, err);
}

static sl_status ensure(sl_kafka *client, const char *name, uint32_t partitions,
                        const sl_kafka_setting *settings, sl_patience patience, sl_error *err) {
    topic_facts facts = {0};
    SL_TRY(find(client, name, patience, &facts, err));
    int asked = (int)client->config->replication_factor,
        replicas = asked > 0 ? asked : SL_MAX(SL_MIN(facts.broker_count, USUAL_REPLICAS), 1);
    if (facts.state == RD_KAFKA_RESP_ERR_NO_ERROR && settings == lasting &&
        facts.replica_count < replicas)
        sl_log(NULL, SL_LOG_WARN,
               "cluster: topic %s has %d of the %d replicas that it should; reassign its "
               "partition, or losing a broker may lose what it holds",
               name, facts.replica_count, replicas);
    if (facts.state == RD_KAFKA_RESP_ERR_NO_ERROR)
        return SL_OK;
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(name, (int)partitions, replicas, NULL, 0);
    for (; settings != NULL && settings->name != NULL; settings++)
        rd_kafka_NewTopic_set_config(topic, settings->name, settings->value);
    SL_AUTO(call_free) admin_call call = {.queue = rd_kafka_queue_new(client->handle)};
    rd_kafka_CreateTopics(client->handle, &topic, 1, NULL, call.queue);
    rd_kafka_NewTopic_destroy(topic);
    SL_TRY(call_await(client, &call, patience, err));
    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(call.result), &count);
    SL_TRY(judge(client, results, count, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS, err));

    SL_TRY(find(client, name, patience, &facts, err));
    while (facts.state != RD_KAFKA_RESP_ERR_NO_ERROR) {
        rd_kafka_poll(client->handle, RECHECK_MS);
        SL_TRY(sl_kafka_keep_waiting(client, patience, err));
        SL_TRY(find(client, name, patience, &facts, err));
    }
    return SL_OK;
}

static sl_status check_compacted(sl_kafka *client, const char *name, sl_patience patience,
                                 sl_error *err) {
    SL_AUTO(call_free) admin_call call = {.queue = rd_kafka_queue_new(client->handle)};
    rd_kafka_ConfigResource_t *wanted = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    rd_kafka_DescribeConfigs(client->handle, &wanted, 1, NULL, call.queue);
    rd_kafka_ConfigResource_destroy(wanted);
    SL_TRY(call_await(client, &call, patience, err));
    size_t count;
    const rd_kafka_ConfigResource_t **found = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call.result), &count);
    rd_kafka_resp_err_t code =
        count == 1 ? rd_kafka_ConfigResource_error(*found) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_kafka_fail(client, code, NULL, err);
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(*found, &count);
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), "cleanup.policy") == 0 && value != NULL &&
            strcmp(value, "compact") != 0)
            return sl_fail(err, SL_FATAL,
                           "it has cleanup.policy=%s, so what it holds would expire. Set that to "
                           "compact, or choose another worker.cluster.group",
                           value);
    }
    return SL_OK;
}

sl_status sl_topic_check(sl_kafka *client, sl_log_topic topic, sl_patience patience,
                         sl_error *err) {
    SL_AUTO_FREE char *name = sl_topic_name(client->config, topic);
    return topic == SL_TOPIC_STATUS || check_compacted(client, name, patience, err) == SL_OK
               ? SL_OK
               : sl_wrap(err, "topic %s", name);
}

sl_status sl_topic_ensure(sl_kafka *client, sl_log_topic topic, sl_patience patience,
                          sl_error *err) {
    SL_AUTO_FREE char *name = sl_topic_name(client->config, topic);
    if (ensure(client, name, 1, topic == SL_TOPIC_STATUS ? fleeting : lasting, patience, err) !=
        SL_OK)
        return sl_wrap(err, "topic %s", name);
    return sl_topic_check(client, topic, patience, err);
}

sl_status sl_task_topic_ensure(sl_kafka *client, const char *name, uint32_t task_count,
                               sl_patience patience, sl_error *err) {
    return ensure(client, name, task_count, NULL, patience, err) == SL_OK
               ? SL_OK
               : sl_wrap(err, "topic %s", name);
}

sl_status sl_task_topic_delete(sl_kafka *client, const char *name, sl_patience patience,
                               sl_error *err) {
    SL_AUTO(call_free) admin_call call = {.queue = rd_kafka_queue_new(client->handle)};
    rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(name);
    rd_kafka_DeleteTopics(client->handle, &topic, 1, NULL, call.queue);
    rd_kafka_DeleteTopic_destroy(topic);
    SL_TRY(call_await(client, &call, patience, err));
    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_DeleteTopics_result_topics(
        rd_kafka_event_DeleteTopics_result(call.result), &count);
    return judge(client, results, count, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, err);
}
