#include "admin.h"

#include <inttypes.h>

enum { RECHECK_MS = 20, BROKER_DEFAULT = -1, MAX_REPLICAS = 10000 };

/* `topic` may be NULL. *state is its error code, if a broker answers. The client learns of the
 * brokers. */
static sl_status ask_metadata(kafka_client *client, rd_kafka_topic_t *topic, int64_t deadline_ms,
                              rd_kafka_resp_err_t *state, sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    for (int wait_ms = CLIENT_SLICE_MS; rd_kafka_metadata(client->handle, 0, topic, &metadata,
                                                          wait_ms) != RD_KAFKA_RESP_ERR_NO_ERROR;
         wait_ms = client_lengthen(wait_ms)) {
        rd_kafka_poll(client->handle, RECHECK_MS);
        SL_TRY(client_keep_waiting(client, deadline_ms, err));
    }
    client->has_answered = true;
    client->broker_count = metadata->broker_cnt;
    client->broker_id = metadata->orig_broker_id < 0 && metadata->broker_cnt > 0
                            ? metadata->brokers[0].id
                            : metadata->orig_broker_id;
    *state = metadata->topic_cnt > 0 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

sl_status admin_connect(kafka_client *client, rd_kafka_topic_t *topic, sl_error *err) {
    rd_kafka_resp_err_t ignored;
    return ask_metadata(client, topic, client_deadline(client), &ignored, err);
}

typedef struct admin_call {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *result;
} admin_call;

static admin_call call_new(const kafka_client *client, rd_kafka_admin_op_t operation) {
    admin_call call = {.options = rd_kafka_AdminOptions_new(client->handle, operation),
                       .queue = rd_kafka_queue_new(client->handle)};
    /* Longer than we wait, since our message says more. */
    rd_kafka_AdminOptions_set_request_timeout(
        call.options, (int)SL_MIN(2 * client->site->config->timeout_ms, 3600000), NULL, 0);
    return call;
}

static void call_free(admin_call *call) {
    rd_kafka_event_destroy(call->result);
    rd_kafka_queue_destroy(call->queue);
    rd_kafka_AdminOptions_destroy(call->options);
}

static sl_status call_await(kafka_client *client, admin_call *call, sl_error *err) {
    int64_t deadline_ms = client_deadline(client);
    while ((call->result = rd_kafka_queue_poll(call->queue, CLIENT_SLICE_MS)) == NULL)
        SL_TRY(client_keep_waiting(client, deadline_ms, err));
    rd_kafka_resp_err_t code = rd_kafka_event_error(call->result);
    return code == RD_KAFKA_RESP_ERR_NO_ERROR
               ? SL_OK
               : client_fail(client, code, rd_kafka_event_error_string(call->result), err);
}

/* The entries are the call's. There are none unless `state` is NO_ERROR. */
typedef struct described_settings {
    rd_kafka_resp_err_t state;
    const rd_kafka_ConfigEntry_t **entries;
    size_t count;
} described_settings;

static sl_status ask_settings(kafka_client *client, admin_call *call, rd_kafka_ResourceType_t type,
                              const char *name, described_settings *settings, sl_error *err) {
    rd_kafka_ConfigResource_t *wanted = rd_kafka_ConfigResource_new(type, name);
    rd_kafka_DescribeConfigs(client->handle, &wanted, 1, call->options, call->queue);
    rd_kafka_ConfigResource_destroy(wanted);
    SL_TRY(call_await(client, call, err));

    size_t count;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call->result), &count);
    settings->state =
        count == 1 ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (settings->state == RD_KAFKA_RESP_ERR_NO_ERROR)
        settings->entries = rd_kafka_ConfigResource_configs(resources[0], &settings->count);
    return SL_OK;
}

/* Asks once for each client. An account that may not ask gets a default of 1, which is Kafka's. */
static sl_status learn_default_replicas(kafka_client *client, sl_error *err) {
    if (client->default_replicas > 0)
        return SL_OK;
    SL_AUTO(call_free) admin_call call = call_new(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    SL_AUTO_FREE char *broker = sl_format("%" PRId32, client->broker_id);
    described_settings settings = {0};
    if (client->broker_id >= 0 &&
        ask_settings(client, &call, RD_KAFKA_RESOURCE_BROKER, broker, &settings, err) != SL_OK)
        return sl_wrap(err, "ask broker %s for default.replication.factor", broker);
    client->default_replicas = 1;
    for (size_t i = 0; i < settings.count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(settings.entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(settings.entries[i]);
        int64_t number;
        if (strcmp(name, "default.replication.factor") == 0 && value != NULL &&
            sl_bytes_to_int64(sl_text(value), &number) && number > 1 && number <= MAX_REPLICAS)
            client->default_replicas = number;
    }
    return SL_OK;
}

static rd_kafka_NewTopic_t *new_topic(const topic_plan *plan, int64_t replication_factor) {
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(
        plan->name, plan->partitions > 0 ? (int)plan->partitions : BROKER_DEFAULT,
        (int)replication_factor, NULL, 0);
    SL_ASSERT(topic != NULL);
    for (size_t i = 0; i < plan->config.count; i++) {
        property pair;
        bool valid = property_split(plan->config.items[i], &pair);
        SL_ASSERT(valid);
        SL_AUTO_FREE char *name = sl_bytes_dup(pair.name);
        rd_kafka_NewTopic_set_config(topic, name, pair.value);
    }
    return topic;
}

static sl_status create(kafka_client *client, const topic_plan *plan, bool validate_only,
                        sl_error *err) {
    const kafka_site *site = client->site;
    if (!site->config->create_topics)
        return sl_fail(err, SL_FATAL, "it does not exist. Create it, or set create_topics = true");
    int64_t replicas = site->config->replication_factor;
    if (replicas == 0) {
        SL_TRY(learn_default_replicas(client, err));
        replicas = topic_replicas(client->broker_count, client->default_replicas);
    }

    SL_AUTO(call_free) admin_call call = call_new(client, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_validate_only(call.options, validate_only, NULL, 0);
    rd_kafka_NewTopic_t *topic = new_topic(plan, replicas);
    rd_kafka_CreateTopics(client->handle, &topic, 1, call.options, call.queue);
    rd_kafka_NewTopic_destroy(topic);
    SL_TRY(call_await(client, &call, err));

    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(call.result), &count);
    if (count != 1)
        return client_fail(client, RD_KAFKA_RESP_ERR__BAD_MSG, NULL, err);
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[0]);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        return SL_OK;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        client_fail(client, code, rd_kafka_topic_result_error_string(results[0]), err);
        return sl_wrap(err, "it does not exist and cannot be created");
    }
    if (!validate_only)
        site->host->log(site->context, SL_LOG_INFO,
                        "created topic %s, with replication factor %" PRId64, plan->name, replicas);
    return SL_OK;
}

static bool is_on_its_way(rd_kafka_resp_err_t state) {
    return state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           state == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
}

static sl_status ensure(kafka_client *client, rd_kafka_topic_t *topic, const topic_plan *plan,
                        sl_error *err) {
    rd_kafka_resp_err_t state;
    SL_TRY(ask_metadata(client, topic, client_deadline(client), &state, err));
    if (state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        SL_TRY(create(client, plan, false, err));
    for (int64_t deadline_ms = client_deadline(client); is_on_its_way(state);) {
        rd_kafka_poll(client->handle, RECHECK_MS);
        SL_TRY(client_keep_waiting(client, deadline_ms, err));
        SL_TRY(ask_metadata(client, topic, deadline_ms, &state, err));
    }
    return state == RD_KAFKA_RESP_ERR_NO_ERROR ? SL_OK : client_fail(client, state, NULL, err);
}

sl_status admin_ensure(kafka_client *client, rd_kafka_topic_t *topic, const topic_plan *plan,
                       sl_error *err) {
    return ensure(client, topic, plan, err) == SL_OK ? SL_OK : sl_wrap(err, "topic %s", plan->name);
}

static sl_status rehearse(kafka_client *client, const topic_plan *plan, bool *exists,
                          sl_error *err) {
    SL_AUTO(client_release_topic)
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client->handle, plan->name, NULL);
    if (topic == NULL)
        return client_fail(client, rd_kafka_last_error(), NULL, err);
    rd_kafka_resp_err_t state;
    SL_TRY(ask_metadata(client, topic, client_deadline(client), &state, err));
    *exists = state == RD_KAFKA_RESP_ERR_NO_ERROR;
    if (state == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return create(client, plan, true, err);
    return *exists ? SL_OK : client_fail(client, state, NULL, err);
}

sl_status admin_rehearse(kafka_client *client, const topic_plan *plan, bool *exists,
                         sl_error *err) {
    return rehearse(client, plan, exists, err) == SL_OK ? SL_OK
                                                        : sl_wrap(err, "topic %s", plan->name);
}

/* *state is the broker's verdict on this topic. */
static sl_status describe(kafka_client *client, const char *topic, topic_facts *facts,
                          rd_kafka_resp_err_t *state, sl_error *err) {
    SL_AUTO(call_free) admin_call call = call_new(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    described_settings settings = {0};
    SL_TRY(ask_settings(client, &call, RD_KAFKA_RESOURCE_TOPIC, topic, &settings, err));
    *state = settings.state;
    for (size_t i = 0; i < settings.count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(settings.entries[i]);
        if (value != NULL)
            topic_facts_add(facts, rd_kafka_ConfigEntry_name(settings.entries[i]), value);
    }
    return SL_OK;
}

sl_status admin_describe(kafka_client *client, const char *topic, topic_facts *facts,
                         sl_error *err) {
    *facts = (topic_facts){0};
    for (int64_t deadline_ms = client_deadline(client);;) {
        rd_kafka_resp_err_t state = RD_KAFKA_RESP_ERR_NO_ERROR;
        if (describe(client, topic, facts, &state, err) != SL_OK)
            return sl_wrap(err, "describe topic %s", topic);
        /* This broker may not have heard of a new topic yet. */
        if (!is_on_its_way(state))
            return SL_OK;
        rd_kafka_poll(client->handle, RECHECK_MS);
        SL_TRY(client_keep_waiting(client, deadline_ms, err));
    }
}

sl_status admin_require_compaction(const kafka_site *site, const char *topic,
                                   const topic_facts *facts, const char *what, const char *option,
                                   sl_error *err) {
    if (facts->cleanup_policy[0] == '\0')
        site->host->log(site->context, SL_LOG_WARN,
                        "cannot confirm that topic %s has cleanup.policy=compact, without which "
                        "%s expires; allow the account to DescribeConfigs on it",
                        topic, what);
    else if (strcmp(facts->cleanup_policy, "compact") != 0)
        return sl_fail(err, SL_FATAL,
                       "topic %s has cleanup.policy=%s, so %s would expire. Set it to compact, or "
                       "choose another %s",
                       topic, facts->cleanup_policy, what, option);
    return SL_OK;
}
