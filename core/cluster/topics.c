#include "cluster/topics.h"

#include <inttypes.h>

#include "base/hash.h"

static const char *const suffixes[SL_TOPIC_COUNT] = {"config", "state", "status"};

/* The active segment is never compacted, and every start reads it. */
static const char *const lasting[] = {"cleanup.policy=compact", "segment.bytes=33554432",
                                      "segment.ms=3600000", "max.message.bytes=17825792"};
static const char *const expiring[] = {"cleanup.policy=compact,delete", "retention.ms=3600000",
                                       "segment.bytes=33554432", "segment.ms=600000",
                                       "max.message.bytes=17825792"};

/* For brokers whose policy refuses those. These keep within Confluent Cloud's limits. */
#define MODEST_SIZES "segment.bytes=52428800", "segment.ms=14400000", "max.message.bytes=8388608"
static const char *const modest_lasting[] = {"cleanup.policy=compact", MODEST_SIZES};
static const char *const modest_expiring[] = {"cleanup.policy=compact,delete",
                                              "retention.ms=3600000", MODEST_SIZES};

char *sl_topic_name(const sl_cluster_config *config, sl_cluster_topic topic) {
    return sl_format("%s-%s", config->group, suffixes[topic]);
}

char *sl_task_topic_name(const sl_cluster_config *config, const char *connector,
                         uint32_t task_count) {
    return sl_format("%s-tasks-%016" PRIx64 "-%u", config->group,
                     (uint64_t)XXH3_64bits(connector, strlen(connector)), task_count);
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

sl_status sl_task_topics_exist(sl_kafka *client, sl_kafka_deadline deadline, bool *exist,
                               sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(sl_kafka_admin_metadata(client, NULL, true, deadline, &metadata, err));
    *exist = false;
    for (int i = 0; i < metadata->topic_cnt; i++)
        *exist |= is_task_topic(sl_cluster_client_config(client), metadata->topics[i].topic);
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

static sl_status ensure(sl_kafka *client, const sl_kafka_topic_plan *plan,
                        sl_kafka_deadline deadline, sl_error *err) {
    sl_kafka_topic_info info = {0};
    SL_TRY(sl_kafka_admin_find(client, plan->name, deadline, &info, err));
    int64_t asked = sl_cluster_client_config(client)->replication_factor,
            replicas = asked > 0 ? asked : sl_kafka_admin_replicas(info.broker_count, 1);
    if (!info.exists) {
        SL_TRY(sl_kafka_admin_create(client, plan, replicas, false, deadline, &(bool){0}, err));
        return sl_kafka_admin_await(client, plan->name, deadline, err);
    }
    if (plan->config.items == lasting && info.replica_count < replicas)
        sl_log(NULL, SL_LOG_WARN,
               "cluster: topic %s has %d of the %" PRId64 " replicas that it should; reassign its "
               "partition, or losing a broker may lose what it holds",
               plan->name, info.replica_count, replicas);
    return SL_OK;
}

static sl_status check_compacted(sl_kafka *client, const char *name, sl_kafka_deadline deadline,
                                 sl_error *err) {
    json_auto_t *settings = json_object();
    sl_kafka_description topic = {.name = name, .settings = settings};
    SL_TRY(sl_kafka_admin_describe(client, RD_KAFKA_RESOURCE_TOPIC, &topic, 1, deadline, err));
    if (topic.refusal != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_kafka_fail(client, topic.refusal, NULL, err);
    const char *policy = json_string_value(json_object_get(settings, "cleanup.policy"));
    if (policy == NULL || strcmp(policy, "compact") == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "it has cleanup.policy=%s, so what it holds would expire. Set that to "
                   "compact, or choose another worker.cluster.group",
                   policy);
}

sl_status sl_topic_check(sl_kafka *client, sl_cluster_topic topic, sl_kafka_deadline deadline,
                         sl_error *err) {
    SL_AUTO_FREE char *name = sl_topic_name(sl_cluster_client_config(client), topic);
    return topic == SL_TOPIC_STATUS || check_compacted(client, name, deadline, err) == SL_OK
               ? SL_OK
               : sl_wrap(err, "topic %s", name);
}

sl_status sl_topic_ensure(sl_kafka *client, sl_cluster_topic topic, sl_kafka_deadline deadline,
                          sl_error *err) {
    SL_AUTO_FREE char *name = sl_topic_name(sl_cluster_client_config(client), topic);
    sl_kafka_topic_plan plan = {
        name, 1, {lasting, SL_COUNT(lasting)}, {modest_lasting, SL_COUNT(modest_lasting)}};
    if (topic == SL_TOPIC_STATUS) {
        plan.config = (sl_strings){expiring, SL_COUNT(expiring)};
        plan.modest = (sl_strings){modest_expiring, SL_COUNT(modest_expiring)};
    }
    if (ensure(client, &plan, deadline, err) != SL_OK)
        return sl_wrap(err, "topic %s", name);
    return sl_topic_check(client, topic, deadline, err);
}

sl_status sl_task_topic_ensure(sl_kafka *client, const char *name, uint32_t task_count,
                               sl_kafka_deadline deadline, sl_error *err) {
    sl_kafka_topic_plan plan = {.name = name, .partitions = task_count};
    return ensure(client, &plan, deadline, err) == SL_OK ? SL_OK : sl_wrap(err, "topic %s", name);
}
