#include "producer.h"

#include "base/os/clock.h"

enum { MAX_SETTINGS_LIFE_MS = 30 * 1000 };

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
    return admin_connect(producer->client, err);
}

void producer_free(kafka_producer *producer) {
    if (producer->client != NULL)
        client_purge(producer->client);
    SL_FOR_EACH (topic, &producer->topics)
        sl_kafka_release_topic(&(*topic)->handle);
    client_free(&producer->client);
    SL_FOR_EACH (topic, &producer->topics) {
        free((*topic)->name);
        free(*topic);
    }
    free(producer->topics.items);
    *producer = (kafka_producer){0};
}

static size_limits stated_limits(const kafka_producer *producer, const kafka_topic *topic) {
    return size_limits_within_topic(producer->client_limits, topic->facts.max_batch_bytes);
}

static void set_max_age(const kafka_producer *producer, kafka_topic *topic,
                        const topic_facts *facts) {
    topic->max_age_ms = topic_rules_max_age_ms(facts);
    topic->ask_again_ms = sl_clock_ms() + producer->settings_life_ms;
}

sl_status producer_renew_max_age(kafka_producer *producer, kafka_topic *topic, sl_error *err) {
    if (SL_LIKELY(sl_clock_coarse_ms() < topic->ask_again_ms))
        return SL_OK;
    topic_facts facts;
    SL_TRY(admin_describe(producer->client, topic->name, &facts, err));
    set_max_age(producer, topic, &facts);
    return SL_OK;
}

sl_status producer_topic(kafka_producer *producer, const sl_kafka_topic_plan *plan,
                         kafka_topic **found, sl_error *err) {
    for (size_t i = 0; i < producer->topics.count; i++) {
        *found = producer->topics.items[i];
        if (strcmp((*found)->name, plan->name) == 0)
            return SL_OK;
    }
    kafka_client *client = producer->client;
    kafka_topic *topic = *found = *SL_PUSH(&producer->topics) = sl_alloc(sizeof *topic);
    topic->name = sl_strdup(plan->name);
    rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client->kafka.handle);
    rd_kafka_topic_conf_set_opaque(conf, topic);
    topic->handle = rd_kafka_topic_new(client->kafka.handle, plan->name, conf);
    if (topic->handle == NULL)
        return sl_kafka_fail(&client->kafka, rd_kafka_last_error(), NULL, err);
    SL_TRY(admin_ensure(client, plan, err));
    SL_TRY(admin_describe(client, plan->name, &topic->facts, err));
    set_max_age(producer, topic, &topic->facts);

    topic->limits = stated_limits(producer, topic);
    size_limits narrowed;
    if (learned_limits_find_sizes(producer->learned, plan->name, sl_clock_ms(), &narrowed))
        topic->limits = size_limits_combine(topic->limits, narrowed);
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
        topic = client->failed_opaque;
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
    return diagnose(producer, client->failed_opaque, client->delivery_error, err);
}

sl_status producer_poll(kafka_producer *producer, sl_error *err) {
    rd_kafka_poll(producer->client->kafka.handle, 0);
    return check_reports(producer, err);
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
        if (client->unreported < before)
            deadline = client_deadline(client);
        if (client->unreported > most)
            SL_TRY(sl_kafka_keep_waiting(&client->kafka, deadline, err));
    }
    return check_reports(producer, err);
}

sl_status producer_drain(kafka_producer *producer, sl_error *err) {
    SL_TRY(await_reports(producer, 0, err));
    SL_FOR_EACH (topic, &producer->topics)
        (*topic)->round_bytes = 0;
    return SL_OK;
}

static rd_kafka_resp_err_t try_enqueue(kafka_client *client, const kafka_topic *topic,
                                       const kafka_message *message) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(message->header_count);
    for (size_t i = 0; i < message->header_count; i++) {
        const kafka_header *header = &message->headers[i];
        rd_kafka_header_add(headers, header->name.data, (ssize_t)header->name.size,
                            header->value.data, (ssize_t)header->value.size);
    }
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client->kafka.handle, RD_KAFKA_V_RKT(topic->handle),
        RD_KAFKA_V_PARTITION(message->partition), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_TIMESTAMP(message->time_ms),
        RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)message->value.data, message->value.size),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (SL_LIKELY(code == RD_KAFKA_RESP_ERR_NO_ERROR))
        client->unreported++;
    else
        rd_kafka_headers_destroy(headers);
    return code;
}

static sl_status enqueue(kafka_producer *producer, const kafka_topic *topic,
                         const kafka_message *message, sl_error *err) {
    kafka_client *client = producer->client;
    for (;;) {
        rd_kafka_resp_err_t code = try_enqueue(client, topic, message);
        if (SL_LIKELY(code == RD_KAFKA_RESP_ERR_NO_ERROR))
            return SL_OK;
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL || client->unreported == 0)
            return diagnose(producer, topic, code, err);
        SL_TRY(await_reports(producer, client->unreported - 1, err));
    }
}

static sl_status send_alone(kafka_producer *producer, const kafka_topic *topic,
                            const kafka_message *message, sl_error *err) {
    SL_TRY(producer_drain(producer, err));
    producer->lone_bytes = message_size(message);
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
