#include "admin.h"

#include <inttypes.h>

enum { MAX_REPLICAS = 10000 };

sl_status admin_connect(kafka_client *client, sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(sl_kafka_admin_metadata(&client->kafka, NULL, false, client_deadline(client), &metadata,
                                   err));
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

/* Asks once for each client. An account that may not ask gets a default of 1, which is Kafka's. */
static sl_status learn_default_replicas(kafka_client *client, int32_t broker_id, sl_error *err) {
    if (client->default_replicas > 0)
        return SL_OK;
    SL_AUTO_FREE char *broker = sl_format("%" PRId32, broker_id);
    json_auto_t *settings = json_object();
    rd_kafka_resp_err_t ignored;
    if (broker_id >= 0 &&
        sl_kafka_admin_describe(&client->kafka, RD_KAFKA_RESOURCE_BROKER, broker,
                                client_deadline(client), settings, &ignored, err) != SL_OK)
        return sl_wrap(err, "ask broker %s for default.replication.factor", broker);
    const char *value = json_string_value(json_object_get(settings, "default.replication.factor"));
    int64_t number;
    bool is_usable = value != NULL && sl_bytes_to_int64(sl_text(value), &number) && number > 1 &&
                     number <= MAX_REPLICAS;
    client->default_replicas = is_usable ? number : 1;
    return SL_OK;
}

/* *existed says whether there was nothing to create. */
static sl_status create_if_missing(kafka_client *client, const sl_kafka_topic_plan *plan,
                                   bool is_dry_run, bool *existed, sl_error *err) {
    const kafka_context *context = client->context;
    sl_kafka_topic_info info = {0};
    SL_TRY(sl_kafka_admin_find(&client->kafka, plan->name, client_deadline(client), &info, err));
    *existed = info.exists;
    if (info.exists)
        return SL_OK;
    if (!context->config->create_topics)
        return sl_fail(err, SL_FATAL, "it does not exist. Create it, or set create_topics = true");
    int64_t replicas = context->config->replication_factor;
    if (replicas == 0) {
        SL_TRY(learn_default_replicas(client, info.broker_id, err));
        replicas = sl_kafka_admin_replicas(info.broker_count, client->default_replicas);
    }
    bool is_new = false;
    SL_TRY(sl_kafka_admin_create(&client->kafka, plan, replicas, is_dry_run,
                                 client_deadline(client), &is_new, err));
    if (is_new)
        context->host->log(context->host_context, SL_LOG_INFO,
                           "created topic %s, with replication factor %" PRId64, plan->name,
                           replicas);
    return is_dry_run
               ? SL_OK
               : sl_kafka_admin_await(&client->kafka, plan->name, client_deadline(client), err);
}

sl_status admin_ensure(kafka_client *client, const sl_kafka_topic_plan *plan, sl_error *err) {
    if (create_if_missing(client, plan, false, &(bool){0}, err) != SL_OK)
        return sl_wrap(err, "topic %s", plan->name);
    return SL_OK;
}

sl_status admin_dry_run(kafka_client *client, const sl_kafka_topic_plan *plan, bool *exists,
                        topic_facts *facts, sl_error *err) {
    if (create_if_missing(client, plan, true, exists, err) != SL_OK)
        return sl_wrap(err, "topic %s", plan->name);
    return *exists && facts != NULL ? admin_describe(client, plan->name, facts, err) : SL_OK;
}

sl_status admin_describe(kafka_client *client, const char *topic, topic_facts *facts,
                         sl_error *err) {
    json_auto_t *settings = json_object();
    for (sl_kafka_deadline deadline = client_deadline(client);;) {
        rd_kafka_resp_err_t refusal = RD_KAFKA_RESP_ERR_NO_ERROR;
        if (sl_kafka_admin_describe(&client->kafka, RD_KAFKA_RESOURCE_TOPIC, topic, deadline,
                                    settings, &refusal, err) != SL_OK)
            return sl_wrap(err, "describe topic %s", topic);
        /* This broker may not have heard of a new topic yet. */
        if (refusal != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART &&
            refusal != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
            break;
        SL_TRY(sl_kafka_pause(&client->kafka, deadline, err));
    }
    *facts = (topic_facts){0};
    const char *name;
    json_t *value;
    json_object_foreach (settings, name, value)
        topic_facts_add(facts, name, json_string_value(value));
    return SL_OK;
}

sl_kafka_topic_plan admin_compacted_plan(const char *name) {
    /* Segments are small, since the active one is never compacted and readers go through it. */
    static const char *const config[] = {"cleanup.policy=compact", "segment.bytes=16777216"};
    return (sl_kafka_topic_plan){name, 1, {config, SL_COUNT(config)}};
}

sl_status admin_require_compaction(const kafka_context *context, const char *topic,
                                   const topic_facts *facts, const char *what, const char *option,
                                   sl_error *err) {
    if (facts->cleanup_policy[0] == '\0')
        context->host->log(context->host_context, SL_LOG_WARN,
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
