#include "cluster/client.h"

#include "base/os/clock.h"
#include "rpc/kafka/cache_fault.h"

enum {
    TIMEOUT_MS = 15000,
    MAX_RECORD_BYTES = SL_NOTE_MAX_BYTES + (1 << 20),
    /* A refused token is replaced on a thread that has other work. If that takes longer than this,
     * librdkafka asks again later, on a thread of its own. */
    REPLACEMENT_WAIT_MS = 2000,
};

static sl_token_provider *token_provider;

void sl_cluster_client_use_tokens(sl_token_provider *provider) {
    token_provider = provider;
}

typedef struct token_wait {
    const sl_kafka *client;
    int64_t deadline_ms;
} token_wait;

static bool keep_waiting(void *context) {
    const token_wait *wait = context;
    return !atomic_load(&wait->client->is_closing) && sl_clock_ms() < wait->deadline_ms;
}

static sl_status get_token(const sl_kafka *client, const char *rejected, sl_token *token,
                           sl_error *err) {
    token_wait wait = {client, rejected != NULL ? sl_clock_ms() + REPLACEMENT_WAIT_MS : SL_NEVER};
    sl_token_request request = {.credentials = sl_cluster_client_config(client)->credentials,
                                .rejected = rejected,
                                .keep_waiting = keep_waiting,
                                .context = &wait};
    return token_provider(&request, token, err);
}

static void log_line(const sl_kafka *client, const char *facility, const char *text) {
    (void)client;
    sl_log(NULL, SL_LOG_DEBUG, "cluster: librdkafka %s: %s", facility, text);
}

static const char *remedy(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return "Allow the account all operations on the topics, groups and transactional ids that "
               "start with worker.cluster.group";
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
        return "Set worker.cluster.session_timeout within the brokers' "
               "group.min.session.timeout.ms and group.max.session.timeout.ms";
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
        return "Another program uses this consumer group; choose another worker.cluster.group";
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
        return "Kafka takes dots and underscores in a topic's name for the same; choose another "
               "worker.cluster.group";
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
        return "Change worker.cluster.replication_factor, or create the topic first";
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
        return "This worker was cut off for over an hour, or the topic was deleted and created "
               "again; start the worker again";
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
        return "Correct worker.cluster.properties";
    default:
        return NULL;
    }
}

static const sl_kafka_user user = {
    .log = log_line,
    .get_token = get_token,
    .remedy = remedy,
    .brokers = "cluster's Kafka brokers",
    .principal_setting = "worker.cluster.google_principal",
    .fenced = "the task has moved, or its connector is being rescaled",
    .max_request_ms = 2000,
    .is_long_lived = true,
};

sl_status sl_cluster_client_check_properties(const sl_cluster_config *config, sl_error *err) {
    static const sl_kafka_setting reserved[] = {
        {"transactional.id", "each task has its own"},
        {"group.instance.id", "each worker joins as a new member"},
        {NULL, NULL}};
    if (sl_kafka_properties_validate(config->properties, reserved, err) != SL_OK)
        return sl_wrap(err, "cluster.properties");
    return SL_OK;
}

sl_status sl_cluster_client_open(sl_kafka *client, const sl_cluster_config *config,
                                 rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                 const sl_kafka_setting *settings, sl_error *err) {
    static const sl_kafka_setting defaults[] = {{"reconnect.backoff.max.ms", "1000"},
                                                {"topic.metadata.refresh.interval.ms", "10000"},
                                                {NULL, NULL}};
    sl_kafka_setup setup = {.user = &user,
                            .context = config,
                            .bootstrap_servers = config->bootstrap_servers,
                            .properties = config->properties,
                            .google_auth = config->google_auth,
                            .google_principal = config->google_principal,
                            .timeout_ms = TIMEOUT_MS};
    if (type == RD_KAFKA_PRODUCER)
        sl_kafka_avoid_cache_fault(conf);
    sl_kafka_configure(client, setup, defaults, conf);
    SL_AUTO_FREE char *max_bytes = sl_format("%d", MAX_RECORD_BYTES);
    sl_kafka_settings_apply(conf,
                            (sl_kafka_setting[]){{"message.max.bytes", max_bytes}, {NULL, NULL}});
    sl_kafka_settings_apply(conf, settings);
    return sl_kafka_open(client, type, conf, err);
}

sl_status sl_cluster_client_send(sl_kafka *client, const char *topic, sl_bytes key, sl_bytes value,
                                 sl_kafka_deadline deadline, sl_error *err) {
    const rd_kafka_vu_t parts[] = {
        {.vtype = RD_KAFKA_VTYPE_TOPIC, .u.cstr = topic},
        {.vtype = RD_KAFKA_VTYPE_PARTITION, .u.i32 = 0},
        {.vtype = RD_KAFKA_VTYPE_MSGFLAGS, .u.i = RD_KAFKA_MSG_F_COPY},
        {.vtype = RD_KAFKA_VTYPE_KEY, .u.mem = {(void *)key.data, key.size}},
        {.vtype = RD_KAFKA_VTYPE_VALUE, .u.mem = {(void *)value.data, value.size}}};
    for (;;) {
        rd_kafka_error_t *error = rd_kafka_produceva(client->handle, parts, SL_COUNT(parts));
        if (rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            return sl_kafka_outcome(client, error, err);
        rd_kafka_error_destroy(error);
        rd_kafka_poll(client->handle, SL_KAFKA_SLICE_MS);
        SL_TRY(sl_kafka_keep_waiting(client, deadline, err));
    }
}
