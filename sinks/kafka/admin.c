#include "admin.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/os/clock.h"

enum { MAX_REPLICAS = 10000, TOPICS_PER_REQUEST = 200 };
/* Fewer are asked about one by one, since the list of all topics can be long. */
enum { MIN_TOPICS_TO_LIST = 8 };
/* If no more new topics show in the list for this long, the rest are asked about one by one. */
enum { LISTING_PATIENCE_MS = 250 };
/* Of the names of missing topics in one message. */
enum { MAX_LIST_BYTES = 1000 };

/* Segments are small, since the active one is never compacted and readers go through it. */
static const char *const compacted[] = {"cleanup.policy=compact", "segment.bytes=16777216"};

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
    sl_kafka_description wanted = {.name = broker, .settings = settings};
    if (broker_id >= 0 && sl_kafka_admin_describe(&client->kafka, RD_KAFKA_RESOURCE_BROKER, &wanted,
                                                  1, client_deadline(client), err) != SL_OK)
        return sl_wrap(err, "ask broker %s for default.replication.factor", broker);
    const char *value = json_string_value(json_object_get(settings, "default.replication.factor"));
    int64_t number;
    bool is_usable = value != NULL && sl_bytes_to_int64(sl_text(value), &number) && number > 1 &&
                     number <= MAX_REPLICAS;
    client->default_replicas = is_usable ? number : 1;
    return SL_OK;
}

static sl_status choose_replicas(kafka_client *client, const sl_kafka_topic_info *info,
                                 int64_t *replicas, sl_error *err) {
    *replicas = client->context->config->replication_factor;
    if (*replicas > 0)
        return SL_OK;
    SL_TRY(learn_default_replicas(client, info->broker_id, err));
    *replicas = sl_kafka_admin_replicas(info->broker_count, client->default_replicas);
    return SL_OK;
}

static void log_creation(const kafka_context *context, const char *topic, int64_t replicas) {
    context->host->log(context->host_context, SL_LOG_INFO,
                       "created topic %s, with replication factor %" PRId64, topic, replicas);
}

static sl_status refuse_missing(kafka_client *client, const sl_kafka_topic_plan *plan,
                                sl_error *err) {
    const char *policy = plan->config.items == compacted ? " with cleanup.policy=compact" : "";
    if (client->missing_topics == NULL)
        return sl_fail(err, SL_FATAL, "it does not exist. Create it%s, or set create_topics = true",
                       policy);
    SL_AUTO_FREE char *entry = sl_format("%s%s", plan->name, policy);
    if (!sl_string_list_has(client->missing_topics, entry))
        sl_string_list_add(client->missing_topics, sl_text(entry));
    return SL_OK;
}

sl_status admin_report_missing(const kafka_client *client, sl_error *err) {
    const kafka_context *context = client->context;
    SL_AUTO(sl_buffer_free) sl_buffer list = {0};
    size_t left_out = 0;
    SL_FOR_EACH (entry, client->missing_topics) {
        if (list.size < MAX_LIST_BYTES) {
            sl_buffer_printf(&list, "%s%s", list.size > 0 ? ", " : "", *entry);
            continue;
        }
        context->host->log(context->host_context, SL_LOG_WARN, "also missing: topic %s", *entry);
        left_out++;
    }
    if (left_out > 0)
        sl_buffer_printf(&list, ", and %zu more that the log names", left_out);
    if (list.size == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "these topics do not exist: %s. Create them, or set create_topics = true",
                   sl_buffer_text(&list));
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
        return refuse_missing(client, plan, err);
    int64_t replicas;
    SL_TRY(choose_replicas(client, &info, &replicas, err));
    bool is_new = false;
    SL_TRY(sl_kafka_admin_create(&client->kafka, plan, replicas, is_dry_run,
                                 client_deadline(client), &is_new, err));
    if (is_new)
        log_creation(context, plan->name, replicas);
    return is_dry_run
               ? SL_OK
               : sl_kafka_admin_await(&client->kafka, plan->name, client_deadline(client), err);
}

sl_status admin_dry_run(kafka_client *client, const sl_kafka_topic_plan *plan, bool *exists,
                        topic_facts *facts, sl_error *err) {
    if (create_if_missing(client, plan, true, exists, err) != SL_OK)
        return sl_wrap(err, "topic %s", plan->name);
    return *exists && facts != NULL
               ? admin_describe(client, (sl_strings){&plan->name, 1}, facts, err)
               : SL_OK;
}

static sl_status list_all(kafka_client *client, const rd_kafka_metadata_t **metadata,
                          sl_error *err) {
    if (sl_kafka_admin_metadata(&client->kafka, NULL, true, client_deadline(client), metadata,
                                err) != SL_OK)
        return sl_wrap(err, "list the topics");
    return SL_OK;
}

sl_status admin_list(kafka_client *client, sl_string_list *names, sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(list_all(client, &metadata, err));
    for (int i = 0; i < metadata->topic_cnt; i++)
        sl_string_list_add(names, sl_text(metadata->topics[i].topic));
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

/* The list also fills librdkafka's cache, which saves it a request for each topic's handle. */
static sl_status find_listed(kafka_client *client, const sl_kafka_topic_plan *plans, size_t count,
                             bool *is_listed, sl_kafka_topic_info *brokers, sl_error *err) {
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(list_all(client, &metadata, err));
    SL_AUTO(sl_map_free) sl_map listed = {0};
    for (rd_kafka_metadata_topic_t *topic = metadata->topics;
         topic < metadata->topics + metadata->topic_cnt; topic++)
        if (topic->err == RD_KAFKA_RESP_ERR_NO_ERROR &&
            sl_map_get(&listed, sl_text(topic->topic)) == NULL)
            sl_map_add(&listed, sl_text(topic->topic), topic);
    for (size_t i = 0; i < count; i++)
        is_listed[i] = sl_map_get(&listed, sl_text(plans[i].name)) != NULL;
    *brokers =
        (sl_kafka_topic_info){.broker_count = metadata->broker_cnt,
                              .broker_id = metadata->broker_cnt > 0 ? metadata->brokers->id : -1};
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

/* Sets is_created for each topic that it has created. */
static sl_status create_unlisted(kafka_client *client, const sl_kafka_topic_plan *plans,
                                 size_t count, const bool *is_listed,
                                 const sl_kafka_topic_info *brokers, bool *is_created,
                                 sl_error *err) {
    for (size_t next = 0; next < count;) {
        sl_kafka_topic_plan missing[TOPICS_PER_REQUEST];
        size_t places[TOPICS_PER_REQUEST], missing_count = 0;
        for (; next < count && missing_count < TOPICS_PER_REQUEST; next++) {
            missing[missing_count] = plans[next];
            places[missing_count] = next;
            missing_count += !is_listed[next];
        }
        if (missing_count == 0)
            break;
        int64_t replicas;
        bool is_new[TOPICS_PER_REQUEST];
        SL_TRY(choose_replicas(client, brokers, &replicas, err));
        if (sl_kafka_admin_create_many(&client->kafka, missing, missing_count, replicas,
                                       client_deadline(client), is_new, err) != SL_OK)
            return sl_wrap(err, "create topic %s and %zu more", missing->name, missing_count - 1);
        for (size_t i = 0; i < missing_count; i++) {
            if (is_new[i])
                log_creation(client->context, missing[i].name, replicas);
            is_created[places[i]] = is_new[i];
        }
    }
    return SL_OK;
}

static size_t count_awaited(const bool *is_created, const bool *is_listed, size_t count) {
    size_t awaited = 0;
    for (size_t i = 0; i < count; i++)
        awaited += is_created[i] && !is_listed[i];
    return awaited;
}

sl_status admin_ensure_by_list(kafka_client *client, const sl_kafka_topic_plan *plans, size_t count,
                               bool *is_ready, sl_error *err) {
    if (count < MIN_TOPICS_TO_LIST)
        return SL_OK;
    sl_kafka_topic_info brokers = {0};
    SL_TRY(find_listed(client, plans, count, is_ready, &brokers, err));
    SL_AUTO_FREE bool *is_created = sl_alloc(count * sizeof *is_created);
    if (client->context->config->create_topics)
        SL_TRY(create_unlisted(client, plans, count, is_ready, &brokers, is_created, err));
    /* A broker hears of new topics a little later. Ask again for as long as more of them show. */
    size_t awaited = count_awaited(is_created, is_ready, count);
    for (sl_kafka_deadline deadline = client_deadline(client);
         awaited > 0 && sl_clock_ms() - deadline.start_ms < LISTING_PATIENCE_MS;) {
        SL_TRY(sl_kafka_pause(&client->kafka, deadline, err));
        SL_TRY(find_listed(client, plans, count, is_ready, &brokers, err));
        size_t before = awaited;
        awaited = count_awaited(is_created, is_ready, count);
        if (awaited < before)
            deadline = client_deadline(client);
    }
    return SL_OK;
}

/* Asks about each by its name, and creates those that are missing in one request. */
static sl_status ensure_few(kafka_client *client, const sl_kafka_topic_plan *plans, size_t count,
                            bool *is_ready, sl_error *err) {
    sl_kafka *kafka = &client->kafka;
    sl_kafka_topic_info info = {0};
    for (size_t i = 0; i < count; i++) {
        if (sl_kafka_admin_find(kafka, plans[i].name, client_deadline(client), &info, err) != SL_OK)
            return sl_wrap(err, "topic %s", plans[i].name);
        is_ready[i] = info.exists;
    }
    bool is_created[MIN_TOPICS_TO_LIST] = {0};
    SL_TRY(create_unlisted(client, plans, count, is_ready, &info, is_created, err));
    for (size_t i = 0; i < count; i++) {
        if (is_created[i] &&
            sl_kafka_admin_await(kafka, plans[i].name, client_deadline(client), err) != SL_OK)
            return sl_wrap(err, "topic %s", plans[i].name);
        is_ready[i] |= is_created[i];
    }
    return SL_OK;
}

sl_status admin_ensure_by_name(kafka_client *client, const sl_kafka_topic_plan *plans, size_t count,
                               bool *is_ready, sl_error *err) {
    if (count > 1 && count < MIN_TOPICS_TO_LIST && client->context->config->create_topics)
        SL_TRY(ensure_few(client, plans, count, is_ready, err));
    for (size_t i = 0; i < count; i++)
        if (!is_ready[i] && create_if_missing(client, &plans[i], false, &(bool){0}, err) != SL_OK)
            return sl_wrap(err, "topic %s", plans[i].name);
    return SL_OK;
}

typedef SL_VECTOR(sl_kafka_description) description_list;

static void description_list_free(description_list *list) {
    SL_FOR_EACH (description, list)
        json_decref(description->settings);
    free(list->items);
}

/* One that this broker has not heard of, as happens with a new topic. NULL if there is none. */
static const char *unknown_topic(const description_list *list) {
    SL_FOR_EACH (description, list)
        if (description->refusal == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
            description->refusal == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
            return description->name;
    return NULL;
}

static sl_status describe_in_one_request(kafka_client *client, sl_strings topics,
                                         topic_facts *facts, sl_error *err) {
    SL_AUTO(description_list_free) description_list list = {0};
    for (size_t i = 0; i < topics.count; i++)
        *SL_PUSH(&list) =
            (sl_kafka_description){.name = topics.items[i], .settings = json_object()};
    for (sl_kafka_deadline deadline = client_deadline(client);;) {
        if (sl_kafka_admin_describe(&client->kafka, RD_KAFKA_RESOURCE_TOPIC, list.items, list.count,
                                    deadline, err) != SL_OK)
            return sl_wrap(err, "describe topic %s", *topics.items);
        const char *unknown = unknown_topic(&list);
        if (unknown == NULL)
            break;
        if (sl_kafka_pause(&client->kafka, deadline, err) != SL_OK)
            return sl_wrap(err, "topic %s does not exist", unknown);
    }
    for (size_t i = 0; i < list.count; i++) {
        facts[i] = (topic_facts){0};
        const char *name;
        json_t *value;
        json_object_foreach (list.items[i].settings, name, value)
            topic_facts_add(&facts[i], name, json_string_value(value));
    }
    return SL_OK;
}

sl_status admin_describe(kafka_client *client, sl_strings topics, topic_facts *facts,
                         sl_error *err) {
    for (size_t done = 0; done < topics.count; done += TOPICS_PER_REQUEST) {
        sl_strings some = {topics.items + done, SL_MIN(topics.count - done, TOPICS_PER_REQUEST)};
        SL_TRY(describe_in_one_request(client, some, facts + done, err));
    }
    return SL_OK;
}

sl_kafka_topic_plan admin_compacted_plan(const char *name) {
    /* The smallest that Confluent Cloud allows. */
    static const char *const modest[] = {"cleanup.policy=compact", "segment.bytes=52428800"};
    return (sl_kafka_topic_plan){
        name, 1, {compacted, SL_COUNT(compacted)}, {modest, SL_COUNT(modest)}};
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

sl_status admin_check_compacted(kafka_client *client, const char *topic, topic_judge *judge,
                                bool *exists, sl_error *err) {
    sl_kafka_topic_plan plan = admin_compacted_plan(topic);
    topic_facts facts = {0};
    SL_TRY(admin_dry_run(client, &plan, exists, &facts, err));
    return *exists ? judge(client->context, &facts, err) : SL_OK;
}
