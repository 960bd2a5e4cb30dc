#include "client.h"

#include "base/os/clock.h"
#include "rpc/kafka/cache_fault.h"

static void log_line(const sl_kafka *kafka, const char *facility, const char *text) {
    const kafka_context *context = kafka->setup.context;
    context->host->log(context->host_context, SL_LOG_DEBUG, "librdkafka %s: %s", facility, text);
}

static sl_status get_token(const sl_kafka *kafka, const char *rejected, sl_token *token,
                           sl_error *err) {
    const kafka_context *context = kafka->setup.context;
    return context->host->google_token(context->host_context, context->config->credentials,
                                       rejected, token, sizeof *token, err);
}

static bool is_interrupted(const sl_kafka *kafka) {
    const kafka_context *context = kafka->setup.context;
    return context->host->interrupted(context->host_context);
}

static const char *remedy(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        return "Allow the account to Write to the sink's topics, to Read the checkpoint topic, and "
               "to Create those that are missing";
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        return "Allow the account to Write with this transactional id, or set delivery = "
               "\"at-least-once\"";
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return "Allow the account to Write to the sink's topics, or IdempotentWrite on the cluster";
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
        return "If these brokers have no transactions, set delivery = \"at-least-once\"";
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
        return "Lower transaction.timeout.ms in properties";
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
        return "Check this machine's clock, and raise the topic's message.timestamp.before.max.ms "
               "or message.timestamp.after.max.ms";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
        return "The broker's log says which of its checks failed. If the topic is compacted, and "
               "so takes no record without a key, allow the account to DescribeConfigs on it";
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
        return "Change partitions, replication_factor or topic_config, or create the topic first";
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
        return "Change the topic's name, with topic or topic_routes";
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
        return "Correct the sink's properties";
    default:
        return NULL;
    }
}

static const sl_kafka_user user = {
    .log = log_line,
    .get_token = get_token,
    .is_interrupted = is_interrupted,
    .remedy = remedy,
    .brokers = "brokers",
    .principal_setting = "google_principal",
    .max_request_ms = 4000,
};

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    kafka_client *client = ((sl_kafka *)opaque)->owner;
    client->unreported--;
    client->reported_bytes += client_weight(message->key_len, message->len);
    rd_kafka_resp_err_t code = sl_kafka_delivery_error(message);
    if (SL_LIKELY(code == RD_KAFKA_RESP_ERR_NO_ERROR))
        return;
    /* A failure purges the other messages, whose reports may come first. */
    if (client->delivery_error == RD_KAFKA_RESP_ERR_NO_ERROR ||
        client_is_purged(client->delivery_error)) {
        client->delivery_error = code;
        client->failed_topic = message->_private;
    }
}

static void on_throttle(rd_kafka_t *handle, const char *broker, int32_t broker_id, int delay_ms,
                        void *opaque) {
    (void)handle, (void)broker, (void)broker_id;
    kafka_client *client = ((sl_kafka *)opaque)->owner;
    int64_t until_ms = sl_clock_ms() + delay_ms;
    if (delay_ms > 0 && until_ms > atomic_load(&client->throttled_until_ms))
        atomic_store(&client->throttled_until_ms, until_ms);
}

sl_status client_open(const kafka_context *context, client_role role, kafka_client **opened,
                      sl_error *err) {
    kafka_client *client = *opened = sl_alloc(sizeof *client);
    client->context = context;
    client->kafka.owner = client;
    const kafka_config *config = context->config;
    sl_kafka_setup setup = {.user = &user,
                            .context = context,
                            .bootstrap_servers = config->bootstrap_servers,
                            .properties = config->properties,
                            .google_auth = config->google_auth,
                            .google_principal = config->google_principal,
                            .timeout_ms = config->timeout_ms};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if (role_is_producer(role))
        sl_kafka_avoid_cache_fault(conf);
    else if (role == ROLE_WATCHING_READER)
        sl_kafka_limit_cache_fault(conf);
    sl_kafka_configure(&client->kafka, setup, properties_defaults(role), conf);
    properties_apply_rules(conf, role, context->writer);
    if (!role_is_producer(role))
        return sl_kafka_open(&client->kafka, RD_KAFKA_CONSUMER, conf, err);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_conf_set_throttle_cb(conf, on_throttle);
    return sl_kafka_open(&client->kafka, RD_KAFKA_PRODUCER, conf, err);
}

void client_purge(kafka_client *client) {
    if (client->unreported == 0)
        return;
    rd_kafka_purge(client->kafka.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(client->kafka.handle, 0);
}

void client_free(kafka_client **client) {
    if (*client != NULL)
        sl_kafka_close(&(*client)->kafka);
    free(*client);
    *client = NULL;
}
