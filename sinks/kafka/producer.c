#include "producer.h"

#include "base/os/clock.h"

enum { MAX_SETTINGS_LIFE_MS = 30 * 1000 };
enum { VALUE_KEPT_BYTES = 1 << 20 };

sl_status producer_open(kafka_producer *producer, const kafka_context *context, client_role role,
                        sl_error *err) {
    producer->learned = learned_limits_of(context);
    SL_TRY(client_open(context, role, &producer->client, err));
    rd_kafka_t *handle = producer->client->kafka.handle;
    /* A message larger than the queue would wait for room for ever. */
    int64_t queue_bytes = properties_number(handle, "queue.buffering.max.kbytes") * 1024;
    int64_t message_bytes = properties_number(handle, "message.max.bytes");
    producer->client_limits =
        size_limits_of_client((size_t)SL_MIN(queue_bytes, message_bytes),
                              (size_t)properties_number(handle, "batch.size"));
    int64_t refresh_ms = properties_number(handle, "topic.metadata.refresh.interval.ms");
    producer->settings_life_ms =
        refresh_ms > 0 ? SL_MIN(refresh_ms, MAX_SETTINGS_LIFE_MS) : MAX_SETTINGS_LIFE_MS;
    return SL_OK;
}

void producer_free(kafka_producer *producer) {
    watch_stop(producer->watch);
    if (producer->client != NULL)
        client_purge(producer->client);
    SL_FOR_EACH (topic, &producer->topics)
        sl_kafka_release_topic(&(*topic)->handle);
    client_free(&producer->client);
    sl_buffer_free(&producer->value);
    SL_FOR_EACH (topic, &producer->topics) {
        free((*topic)->name);
        free(*topic);
    }
    free(producer->topics.items);
    sl_map_free(&producer->topics_by_name);
    *producer = (kafka_producer){0};
}

void producer_trim(kafka_producer *producer) {
    if (!producer->has_sent_alone)
        sl_buffer_reset(&producer->value, VALUE_KEPT_BYTES);
    producer->has_sent_alone = false;
}

static size_limits stated_limits(const kafka_producer *producer, const kafka_topic *topic) {
    return size_limits_within_topic(producer->client_limits, topic->facts.max_batch_bytes);
}

static void set_max_age(const kafka_producer *producer, kafka_topic *topic,
                        const topic_facts *facts) {
    topic->max_age_ms = topic_rules_max_age_ms(facts);
    topic->ask_again_ms = sl_clock_ms() + producer->settings_life_ms;
    topic->needs_max_age = false;
}

/* Owns: the caller frees *facts, on failure too. */
static sl_status describe(kafka_producer *producer, kafka_topic *const *topics, size_t count,
                          topic_facts **facts, sl_error *err) {
    SL_AUTO_FREE const char **names = sl_alloc(count * sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = topics[i]->name;
    *facts = sl_alloc(count * sizeof **facts);
    return admin_describe(producer->client, (sl_strings){names, count}, *facts, err);
}

sl_status producer_renew_max_ages(kafka_producer *producer, sl_error *err) {
    SL_AUTO_FREE kafka_topic **marked = sl_alloc(producer->topics.count * sizeof(kafka_topic *));
    size_t count = 0;
    SL_FOR_EACH (topic, &producer->topics)
        if ((*topic)->needs_max_age)
            marked[count++] = *topic;
    if (count == 0)
        return SL_OK;
    SL_AUTO_FREE topic_facts *facts = NULL;
    SL_TRY(describe(producer, marked, count, &facts, err));
    for (size_t i = 0; i < count; i++)
        set_max_age(producer, marked[i], &facts[i]);
    return SL_OK;
}

sl_status producer_count_partitions(kafka_producer *producer, sl_error *err) {
    kafka_client *client = producer->client;
    const rd_kafka_metadata_t *metadata = NULL;
    SL_TRY(sl_kafka_admin_metadata(&client->kafka, NULL, false, client_deadline(client), &metadata,
                                   err));
    for (int i = 0; i < metadata->topic_cnt; i++) {
        kafka_topic *topic = producer_find_topic(producer, metadata->topics[i].topic);
        if (topic != NULL && metadata->topics[i].err == RD_KAFKA_RESP_ERR_NO_ERROR)
            topic->partition_count = metadata->topics[i].partition_cnt;
    }
    rd_kafka_metadata_destroy(metadata);
    return SL_OK;
}

/* Puts a key where Java's producer does. Thread: the producer's user, or librdkafka's. */
static int32_t choose_partition(const rd_kafka_topic_t *handle, const void *key, size_t key_size,
                                int32_t partition_count, void *topic, void *message_opaque) {
    atomic_store(&((kafka_topic *)topic)->partitioner_count, partition_count);
    return rd_kafka_msg_partitioner_murmur2_random(handle, key, key_size, partition_count, topic,
                                                   message_opaque);
}

/* librdkafka ignores these settings for a topic that the client has asked about before. The
 * property `partitioner` then places its keys in the same way, and they are not grouped. */
static sl_status open_handle(kafka_client *client, kafka_topic *topic, sl_error *err) {
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client->kafka.handle);
    rd_kafka_topic_conf_set_opaque(conf, topic);
    rd_kafka_topic_conf_set_partitioner_cb(conf, choose_partition);
    topic->handle = rd_kafka_topic_new(client->kafka.handle, topic->name, conf);
    return topic->handle != NULL ? SL_OK
                                 : sl_kafka_fail(&client->kafka, rd_kafka_last_error(), NULL, err);
}

static void take_facts(const kafka_producer *producer, kafka_topic *topic,
                       const topic_facts *facts) {
    topic->facts = *facts;
    set_max_age(producer, topic, facts);
    topic->limits = stated_limits(producer, topic);
    size_limits narrowed;
    if (learned_limits_find_sizes(producer->learned, topic->name, sl_clock_ms(), &narrowed))
        topic->limits = size_limits_combine(topic->limits, narrowed);
}

/* The plans are those of the producer's last `count` topics. */
static sl_status open_added(kafka_producer *producer, const sl_kafka_topic_plan *plans,
                            size_t count, sl_error *err) {
    kafka_topic **topics = producer->topics.items + producer->topics.count - count;
    SL_AUTO_FREE bool *is_ready = sl_alloc(count * sizeof *is_ready);
    SL_TRY(admin_ensure_by_list(producer->client, plans, count, is_ready, err));
    for (size_t i = 0; i < count; i++)
        SL_TRY(open_handle(producer->client, topics[i], err));
    SL_TRY(admin_ensure_by_name(producer->client, plans, count, is_ready, err));
    for (size_t i = 0; i < count; i++)
        watch_add_topic(producer->watch, topics[i]->name);
    SL_AUTO_FREE topic_facts *facts = NULL;
    SL_TRY(describe(producer, topics, count, &facts, err));
    for (size_t i = 0; i < count; i++)
        take_facts(producer, topics[i], &facts[i]);
    return SL_OK;
}

sl_status producer_open_topics(kafka_producer *producer, const sl_kafka_topic_plan *plans,
                               size_t count, sl_error *err) {
    SL_AUTO_FREE sl_kafka_topic_plan *added = sl_alloc(count * sizeof *added);
    size_t added_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (producer_find_topic(producer, plans[i].name) != NULL)
            continue;
        kafka_topic *topic = *SL_PUSH(&producer->topics) = sl_alloc(sizeof *topic);
        topic->name = sl_strdup(plans[i].name);
        topic->index = producer->topics.count - 1;
        sl_map_add(&producer->topics_by_name, sl_text(topic->name), topic);
        added[added_count++] = plans[i];
    }
    return added_count > 0 ? open_added(producer, added, added_count, err) : SL_OK;
}

sl_status producer_topic(kafka_producer *producer, const sl_kafka_topic_plan *plan,
                         kafka_topic **topic, sl_error *err) {
    SL_TRY(producer_open_topics(producer, plan, 1, err));
    *topic = producer_find_topic(producer, plan->name);
    return SL_OK;
}

void producer_explain_size(const kafka_producer *producer, const kafka_topic *topic, size_t size,
                           sl_buffer *why) {
    sl_buffer_printf(why, "it is too large: %zu bytes, where ", size);
    if (size > producer->client_limits.record_bytes)
        sl_buffer_printf(why,
                         "message.max.bytes and queue.buffering.max.kbytes in properties allow %zu",
                         producer->client_limits.record_bytes);
    else if (size > stated_limits(producer, topic).record_bytes)
        sl_buffer_printf(why, "max.message.bytes of topic %s is %zu", topic->name,
                         topic->facts.max_batch_bytes);
    else
        sl_buffer_printf(why, "the broker has refused %zu, by max.message.bytes of topic %s",
                         topic->limits.record_bytes + 1, topic->name);
}

/* The producer cannot go on after a refusal, so the narrower limit is for the next one. */
static sl_status learn_from_refusal(kafka_producer *producer, const kafka_topic *topic,
                                    sl_error *err) {
    size_t lone_bytes = producer->lone_bytes;
    learned_limits_set_sizes(producer->learned, topic->name,
                             lone_bytes > 0
                                 ? size_limits_after_refused_record(topic->limits, lone_bytes)
                                 : size_limits_after_refused_batch(topic->limits),
                             sl_clock_ms());
    if (lone_bytes > 0)
        return sl_fail(err, SL_RETRY,
                       "topic %s: the broker refused a record of %zu bytes as too large; the next "
                       "attempt treats it as on_error says",
                       topic->name, lone_bytes);
    return sl_fail(err, SL_RETRY,
                   "topic %s: the broker refused a batch as too large; the next attempt sends "
                   "smaller ones",
                   topic->name);
}

static bool means_too_large(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

/* `code` is a symptom. The cause, if there is one, is in a delivery report. */
static sl_status diagnose(kafka_producer *producer, const kafka_topic *topic,
                          rd_kafka_resp_err_t code, sl_error *err) {
    kafka_client *client = producer->client;
    client_purge(client);
    rd_kafka_resp_err_t reported = client->delivery_error;
    if (reported != RD_KAFKA_RESP_ERR_NO_ERROR && !client_is_purged(reported)) {
        code = reported;
        topic = client->failed_topic;
    } else if (rd_kafka_fatal_error(client->kafka.handle, NULL, 0) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        code = RD_KAFKA_RESP_ERR__FATAL;
    }
    if (means_too_large(code))
        return learn_from_refusal(producer, topic, err);
    const char *text = code == RD_KAFKA_RESP_ERR__STATE ? "the transaction has failed" : NULL;
    sl_kafka_fail(&client->kafka, code, text, err);
    return sl_wrap(err, "write to topic %s", topic->name);
}

static sl_status check_reports(kafka_producer *producer, sl_error *err) {
    const kafka_client *client = producer->client;
    if (client->delivery_error == RD_KAFKA_RESP_ERR_NO_ERROR)
        return SL_OK;
    return diagnose(producer, client->failed_topic, client->delivery_error, err);
}

sl_status producer_poll(kafka_producer *producer, sl_error *err) {
    size_t before = producer->client->unreported;
    rd_kafka_poll(producer->client->kafka.handle, 0);
    SL_TRY(check_reports(producer, err));
    if (producer->client->unreported < before)
        producer->stored_ms = sl_clock_ms();
    return SL_OK;
}

/* Waits until at most `most` messages lack a report. Each report renews the deadline. */
static sl_status await_reports(kafka_producer *producer, size_t most, sl_error *err) {
    kafka_client *client = producer->client;
    sl_kafka_deadline deadline = client_deadline(client);
    while (client->unreported > most) {
        size_t before = client->unreported;
        if (most == 0)
            rd_kafka_flush(client->kafka.handle, SL_KAFKA_SLICE_MS); /* Cuts the linger short. */
        else
            rd_kafka_poll(client->kafka.handle, SL_KAFKA_SLICE_MS);
        SL_TRY(check_reports(producer, err));
        if (client->unreported < before) {
            deadline = client_deadline(client);
            producer->stored_ms = deadline.start_ms;
            watch_note_progress(producer->watch);
        }
        if (client->unreported > most)
            SL_TRY(sl_kafka_keep_waiting(&client->kafka, deadline, err));
    }
    return check_reports(producer, err);
}

sl_status producer_await_report(kafka_producer *producer, sl_error *err) {
    return await_reports(producer, producer->client->unreported - 1, err);
}

sl_status producer_drain(kafka_producer *producer, sl_error *err) {
    SL_TRY(await_reports(producer, 0, err));
    SL_FOR_EACH (topic, &producer->topics)
        (*topic)->round_bytes = 0;
    return SL_OK;
}

/* The frame and the value in one piece, which is valid until the next call. */
static sl_bytes join_value(kafka_producer *producer, const kafka_message *message) {
    producer->value.size = 0;
    sl_buffer_add(&producer->value, message->frame);
    sl_buffer_add(&producer->value, message->value);
    return sl_buffer_bytes(&producer->value);
}

static rd_kafka_resp_err_t try_enqueue(kafka_client *client, const kafka_topic *topic,
                                       const kafka_message *message, sl_bytes value, int flags) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(message->header_count);
    for (size_t i = 0; i < message->header_count; i++) {
        const kafka_header *header = &message->headers[i];
        rd_kafka_header_add(headers, header->name.data, (ssize_t)header->name.size,
                            header->value.data, (ssize_t)header->value.size);
    }
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client->kafka.handle, RD_KAFKA_V_RKT(topic->handle),
        RD_KAFKA_V_PARTITION(message->partition), RD_KAFKA_V_MSGFLAGS(flags),
        RD_KAFKA_V_TIMESTAMP(message->time_ms),
        RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)value.data, value.size), RD_KAFKA_V_HEADERS(headers),
        RD_KAFKA_V_OPAQUE((void *)topic), RD_KAFKA_V_END);
    if (SL_LIKELY(code == RD_KAFKA_RESP_ERR_NO_ERROR)) {
        client->unreported++;
        client->sent_bytes += client_weight(message->key.size, value.size);
    } else {
        rd_kafka_headers_destroy(headers);
    }
    return code;
}

static sl_status enqueue(kafka_producer *producer, const kafka_topic *topic,
                         const kafka_message *message, sl_error *err) {
    kafka_client *client = producer->client;
    /* A lone message is large, and librdkafka would copy it to pages that the system must first
     * provide. It stays in the producer's buffer instead, which nothing else uses until the report
     * has come or the client is freed. */
    bool is_lent = producer->lone_bytes > 0;
    sl_bytes value = message->value;
    if (value.data != NULL && (is_lent || message->frame.size > 0))
        value = join_value(producer, message);
    for (;;) {
        rd_kafka_resp_err_t code =
            try_enqueue(client, topic, message, value, is_lent ? 0 : RD_KAFKA_MSG_F_COPY);
        if (SL_LIKELY(code == RD_KAFKA_RESP_ERR_NO_ERROR))
            return SL_OK;
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL || client->unreported == 0)
            return diagnose(producer, topic, code, err);
        SL_TRY(producer_await_report(producer, err));
    }
}

static sl_status send_alone(kafka_producer *producer, const kafka_topic *topic,
                            const kafka_message *message, sl_error *err) {
    SL_TRY(producer_drain(producer, err));
    producer->lone_bytes = message_size(message);
    producer->has_sent_alone = true;
    SL_TRY(enqueue(producer, topic, message, err));
    SL_TRY(producer_drain(producer, err));
    producer->lone_bytes = 0;
    return SL_OK;
}

sl_status producer_send(kafka_producer *producer, kafka_topic *topic, const kafka_message *message,
                        sl_error *err) {
    size_t size = message_size(message);
    if (SL_UNLIKELY(size > topic->limits.window_bytes))
        return send_alone(producer, topic, message, err);
    if (SL_UNLIKELY(topic->limits.needs_rounds) &&
        topic->round_bytes + size > topic->limits.window_bytes)
        SL_TRY(producer_drain(producer, err));
    topic->round_bytes += size;
    return enqueue(producer, topic, message, err);
}
