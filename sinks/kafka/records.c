#include "records.h"

#include "base/os/clock.h"
#include "base/text/backfill_advice.h"

static void clear_batch(record_writer *writer) {
    SL_FOR_EACH (item, &writer->batch)
        free(item->refusal);
    writer->batch.count = 0;
}

void records_free(record_writer *writer) {
    SL_FOR_EACH (route, &writer->routes) {
        schema_framing_free(&route->keys);
        schema_framing_free(&route->values);
    }
    free(writer->routes.items);
    table_topics_free(&writer->names);
    batch_framing_close(&writer->framer);
    event_topics_free(&writer->events);
    topic_list_free(&writer->list);
    clear_batch(writer);
    free(writer->batch.items);
    message_parts_free(&writer->parts);
}

static sl_kafka_topic_plan plan_of(const kafka_config *config, const char *name) {
    return (sl_kafka_topic_plan){
        .name = name, .partitions = config->partitions, .config = config->topic_config};
}

sl_status records_expect(record_writer *writer, const kafka_context *context, sl_strings tables,
                         sl_error *err) {
    const char *topic;
    for (size_t i = 0; !context->rules.has_routes && i < tables.count; i++)
        SL_TRY(table_topics_find(&writer->names, context, sl_text(tables.items[i]), &topic, err));
    return SL_OK;
}

/* A backfill's rows come in their place among the changes, so compaction keeps the right ones. */
static sl_status check_keeps_newer(const kafka_context *context, const char *topic,
                                   const topic_facts *facts, sl_error *err) {
    if (!context->keeps_newer || topic_rules_check_keeps_newer(topic, facts, err) == SL_OK)
        return SL_OK;
    SL_AUTO_FREE char *healing = sl_backfill_advice(context->connector);
    return sl_fail(err, err->status, "%s. %s", err->message, healing);
}

static sl_status check_policy(const kafka_context *context, const char *topic,
                              const topic_facts *facts, sl_error *err) {
    if (context->rules.keys_name_rows || !topic_rules_is_compacted(facts))
        return check_keeps_newer(context, topic, facts, err);
    return sl_fail(
        err, SL_FATAL,
        "topic %s has cleanup.policy=%s, and in this format a key stands for a table and "
        "not a row, so compaction would destroy changes. Set it to delete, or choose "
        "another topic or format",
        topic, facts->cleanup_policy);
}

/* Preparing a batch ----------------------------------------------------------------------------*/

static table_route *route_of(record_writer *writer, const sl_record *record) {
    while (SL_UNLIKELY(writer->routes.count <= record->table_index))
        *SL_PUSH(&writer->routes) = (table_route){.keys.part = PART_KEY, .values.part = PART_VALUE};
    return &writer->routes.items[record->table_index];
}

/* Opens the planned topics together. Each must suit the sink's records. */
static sl_status open_topics(record_writer *writer, const sl_kafka_topic_plan *plans, size_t count,
                             sl_error *err) {
    kafka_producer *producer = writer->producer;
    const kafka_context *context = producer->client->context;
    size_t first_added = producer->topics.count;
    SL_TRY(producer_open_topics(producer, plans, count, err));
    for (size_t i = first_added; i < producer->topics.count; i++) {
        const kafka_topic *topic = producer->topics.items[i];
        context->host->use_topic(context->host_context, topic->name);
        SL_TRY(check_policy(context, topic->name, &topic->facts, err));
        if (context->rules.lists_topics)
            topic_list_use(&writer->list, topic->name);
    }
    return SL_OK;
}

/* A list of all topics serves for a while. But no event is refused for the lack of a topic that has
 * been created since. */
static sl_status learn_existing(record_writer *writer, const char *name, sl_error *err) {
    kafka_client *client = writer->producer->client;
    const kafka_config *config = client->context->config;
    bool is_stale = sl_clock_ms() >= writer->events.stale_ms;
    if (!is_stale && !config->create_topics && !event_topics_exists(&writer->events, name)) {
        /* As in the list, one that the account may not see is missing. */
        sl_kafka_topic_info info = {0};
        if (sl_kafka_admin_find(&client->kafka, name, client_deadline(client), &info, err) ==
            SL_RETRY)
            return SL_RETRY;
        is_stale = info.exists;
    }
    if (!is_stale)
        return SL_OK;
    SL_AUTO(sl_string_list_free) sl_string_list existing = {0};
    SL_TRY(admin_list(client, &existing, err));
    event_topics_set_existing(&writer->events, config, &writer->list, &existing, sl_clock_ms());
    return SL_OK;
}

/* *topic stays NULL for a refused event. */
static sl_status name_event_topic(record_writer *writer, outgoing *item, const char **topic,
                                  sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    *topic = event_topics_find(&writer->events, context, &item->record);
    if (*topic != NULL)
        return SL_OK;
    SL_AUTO_FREE char *name = NULL;
    sl_error refusal;
    if (event_topics_name(context, &item->record, &name, &refusal) == SL_OK) {
        SL_TRY(learn_existing(writer, name, err));
        if (event_topics_admit(&writer->events, context, &writer->list, &item->record, name, topic,
                               &refusal) == SL_OK)
            return SL_OK;
    }
    item->refusal = sl_strdup(refusal.message);
    return SL_OK;
}

/* Gives a topic or a refusal to each record that has no topic. */
static sl_status add_topics(record_writer *writer, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    SL_AUTO_FREE sl_kafka_topic_plan *plans = sl_alloc(writer->batch.count * sizeof *plans);
    size_t count = 0;
    SL_FOR_EACH (item, &writer->batch) {
        const char *name = NULL;
        if (item->topic != NULL)
            continue;
        SL_TRY(context->rules.has_routes
                   ? name_event_topic(writer, item, &name, err)
                   : table_topics_find(&writer->names, context, item->record.table, &name, err));
        if (item->refusal == NULL)
            plans[count++] = plan_of(context->config, name);
    }
    SL_TRY(open_topics(writer, plans, count, err));
    const sl_kafka_topic_plan *plan = plans;
    SL_FOR_EACH (item, &writer->batch) {
        if (item->topic != NULL || item->refusal != NULL)
            continue;
        item->topic = producer_find_topic(writer->producer, plan++->name);
        if (!context->rules.has_routes)
            route_of(writer, &item->record)->topic = item->topic;
    }
    return SL_OK;
}

/* Only records that have waited make the sink ask whether retention has changed. */
static sl_status renew_max_ages(record_writer *writer, sl_error *err) {
    int64_t clock_ms = sl_clock_ms();
    bool is_needed = false;
    SL_FOR_EACH (item, &writer->batch) {
        kafka_topic *topic = item->topic;
        if (topic != NULL && SL_UNLIKELY(clock_ms >= topic->ask_again_ms) &&
            writer->now_ms - item->record.commit_micros / 1000 > UNKNOWN_TOPIC_MAX_AGE_MS)
            is_needed = topic->needs_max_age = true;
    }
    return is_needed ? producer_renew_max_ages(writer->producer, err) : SL_OK;
}

sl_status records_prepare(record_writer *writer, const sl_batch *batch, sl_error *err) {
    const kafka_context *context = writer->producer->client->context;
    writer->now_ms = sl_clock_wall() / SL_MILLISECOND;
    clear_batch(writer);
    bool lacks_topics = false, has_stamps = false;
    for (size_t i = 0, count = context->host->batch_count(batch); i < count; i++) {
        outgoing *item = SL_PUSH(&writer->batch);
        context->host->batch_record(batch, i, &item->record, sizeof item->record);
        item->topic = route_of(writer, &item->record)->topic;
        item->refusal = NULL;
        lacks_topics |= item->topic == NULL;
        has_stamps |= item->record.is_stamp;
    }
    if (lacks_topics)
        SL_TRY(add_topics(writer, err));
    if (has_stamps)
        SL_TRY(producer_count_partitions(writer->producer, err));
    if (context->rules.has_frames)
        SL_TRY(batch_framing_prepare(&writer->framer, context, writer->routes.items,
                                     writer->batch.items, writer->batch.count, err));
    return renew_max_ages(writer, err);
}

sl_status records_send(record_writer *writer, sl_error *err) {
    SL_TRY(topic_list_send(&writer->list, writer->producer, err));
    return messages_send(&writer->parts, writer->producer, writer->routes.items,
                         writer->batch.items, writer->batch.count, writer->now_ms, err);
}

/* Checking -------------------------------------------------------------------------------------*/

static sl_status check_topic(kafka_client *client, const char *name, sl_error *err) {
    const kafka_context *context = client->context;
    sl_kafka_topic_plan plan = plan_of(context->config, name);
    bool exists = false;
    bool needs_policy = !context->rules.keys_name_rows || context->keeps_newer;
    topic_facts facts = {0};
    SL_TRY(admin_dry_run(client, &plan, &exists, needs_policy ? &facts : NULL, err));
    const char *planned_policy = config_cleanup_policy(context->config);
    /* The brokers' default policy shows once the topic is created, before its first record. */
    if (!needs_policy || (!exists && planned_policy == NULL))
        return SL_OK;
    if (!exists)
        topic_facts_add(&facts, "cleanup.policy", planned_policy);
    return check_policy(context, name, &facts, err);
}

static sl_status check_topic_of(record_writer *writer, kafka_client *client, const char *table,
                                sl_error *err) {
    const kafka_context *context = client->context;
    if (!context->rules.has_routes) {
        const char *name;
        SL_TRY(table_topics_find(&writer->names, context, sl_text(table), &name, err));
        return check_topic(client, name, err);
    }
    /* Routes are not known ahead, so an example shows whether their topics can be created. */
    sl_record example = {.table = sl_text(table), .route = SL_LITERAL("example")};
    SL_AUTO_FREE char *name = NULL;
    bool can_try = context->config->create_topics &&
                   event_topics_name(context, &example, &name, &(sl_error){0}) == SL_OK;
    return can_try ? check_topic(client, name, err) : SL_OK;
}

sl_status records_check(record_writer *writer, kafka_client *client, sl_strings tables,
                        sl_error *err) {
    if (strstr(client->context->topic, "{table}") == NULL)
        return check_topic_of(writer, client, "", err);
    for (size_t i = 0; i < tables.count; i++)
        SL_TRY(check_topic_of(writer, client, tables.items[i], err));
    return SL_OK;
}
