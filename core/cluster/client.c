#include "cluster/client.h"

#include <stdio.h>

#include "base/os/clock.h"
#include "rpc/kafka/google_token.h"

enum { LEAST_HIDDEN_BYTES = 6 };

static const sl_kafka_setting defaults[] = {{"client.id", "spanline"},
                                            {"socket.nagle.disable", "true"},
                                            {"socket.keepalive.enable", "true"},
                                            {"reconnect.backoff.max.ms", "1000"},
                                            {"topic.metadata.refresh.interval.ms", "10000"},
                                            {NULL, NULL}};

/* librdkafka's messages can quote a property's value. Owns: the caller. */
static char *hide_properties(const sl_cluster_config *config, const char *text) {
    char *shown = sl_strdup(text);
    for (size_t i = 0; i < config->properties.count; i++) {
        const char *pair = config->properties.items[i],
                   *value = pair + strcspn(pair, "=") + (strchr(pair, '=') != NULL);
        size_t size = strlen(value);
        for (char *at = shown; size >= LEAST_HIDDEN_BYTES && (at = strstr(at, value)) != NULL;
             at += size)
            memset(at, '*', size);
    }
    return shown;
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    (void)level;
    const sl_kafka *client = rd_kafka_opaque(handle);
    if (atomic_load(&client->is_closing))
        return;
    SL_AUTO_FREE char *shown = hide_properties(client->config, text);
    sl_log(NULL, SL_LOG_DEBUG, "cluster: librdkafka %s: %s", facility, shown);
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    (void)handle;
    sl_kafka *client = opaque;
    SL_AUTO_FREE char *shown = hide_properties(client->config, reason);
    SL_LOCKED(&client->monitor);
    /* That one only sums up the errors before it, which say more. */
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || *client->last_error == '\0')
        snprintf(client->last_error, sizeof client->last_error, "%s", shown);
}

static sl_token_provider *get_token;

void sl_kafka_use_tokens(sl_token_provider *provider) {
    get_token = provider;
}

static bool is_open(void *client) {
    return !atomic_load(&((sl_kafka *)client)->is_closing);
}

static sl_status sign_in(sl_kafka *client, rd_kafka_t *handle, sl_error *err) {
    const sl_cluster_config *config = client->config;
    SL_AUTO_FREE sl_token *token = sl_alloc(sizeof *token);
    SL_TRY(get_token(&(sl_token_request){.credentials = config->credentials,
                                         .keep_waiting = is_open,
                                         .context = client},
                     token, err));
    const char *principal =
        config->google_principal != NULL ? config->google_principal : token->principal;
    if (*principal == '\0')
        return sl_fail(err, SL_FATAL,
                       "the Google credentials do not say whose they are; set "
                       "worker.cluster.google_principal");
    SL_AUTO_FREE char *wrapped = sl_kafka_token_wrap(
        token->access_token, principal, sl_clock_wall() / SL_MILLISECOND, token->expires_ms);
    char reason[256];
    if (rd_kafka_oauthbearer_set_token(handle, wrapped, token->expires_ms, principal, NULL, 0,
                                       reason, sizeof reason) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_fail(err, SL_RETRY, "use the Google token: %s", reason);
    return SL_OK;
}

/* On a thread of librdkafka's, which passes a failure to on_error, and asks again later. */
static void on_token_due(rd_kafka_t *handle, const char *settings, void *client) {
    (void)settings;
    sl_error err;
    if (is_open(client) && sign_in(client, handle, &err) != SL_OK)
        rd_kafka_oauthbearer_set_token_failure(handle, err.message);
}

static void set_all(rd_kafka_conf_t *conf, const sl_kafka_setting *settings) {
    for (; settings->name != NULL; settings++) {
        rd_kafka_conf_res_t result =
            rd_kafka_conf_set(conf, settings->name, settings->value, NULL, 0);
        SL_ASSERT(result == RD_KAFKA_CONF_OK);
    }
}

static sl_status set_properties(rd_kafka_conf_t *conf, sl_strings properties, sl_error *err) {
    for (size_t i = 0; i < properties.count; i++) {
        const char *pair = properties.items[i];
        size_t size = strspn(pair, "abcdefghijklmnopqrstuvwxyz0123456789._");
        if (size == 0 || pair[size] != '=')
            return sl_fail(err, SL_FATAL,
                           "cluster.properties: item %zu is not of the form name=value", i + 1);
        SL_AUTO_FREE char *name = sl_bytes_dup((sl_bytes){pair, size});
        char quotes_the_value[256];
        if (strcmp(name, "transactional.id") == 0 || strcmp(name, "group.instance.id") == 0 ||
            rd_kafka_conf_set(conf, name, pair + size + 1, quotes_the_value,
                              sizeof quotes_the_value) != RD_KAFKA_CONF_OK)
            return sl_fail(err, SL_FATAL,
                           "cluster.properties: %s cannot be set, or not to that value; see "
                           "the CONFIGURATION.md of librdkafka %s",
                           name, rd_kafka_version_str());
    }
    return SL_OK;
}

sl_status sl_kafka_check_properties(const sl_cluster_config *config, sl_error *err) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    sl_status status = set_properties(conf, config->properties, err);
    rd_kafka_conf_destroy(conf);
    return status;
}

sl_status sl_kafka_open(sl_kafka *client, const sl_cluster_config *config, rd_kafka_type_t type,
                        rd_kafka_conf_t *conf, const sl_kafka_setting *settings, sl_error *err) {
    client->config = config;
    sl_monitor_init(&client->monitor);
    set_all(conf, defaults);
    if (config->google_auth) {
        set_all(conf, (sl_kafka_setting[]){{"security.protocol", "SASL_SSL"},
                                           {"sasl.mechanisms", "OAUTHBEARER"},
                                           {NULL, NULL}});
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_due);
        rd_kafka_conf_enable_sasl_queue(conf, 1);
    }
    if (set_properties(conf, config->properties, err) != SL_OK) {
        rd_kafka_conf_destroy(conf);
        return SL_FATAL;
    }
    SL_AUTO_FREE char *max_bytes = sl_format("%d", SL_KAFKA_MAX_RECORD_BYTES);
    set_all(conf, (sl_kafka_setting[]){{"bootstrap.servers", config->bootstrap_servers},
                                       {"allow.auto.create.topics", "false"},
                                       {"message.max.bytes", max_bytes},
                                       {NULL, NULL}});
    set_all(conf, settings);
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    char reason[512];
    if ((client->handle = rd_kafka_new(type, conf, reason, sizeof reason)) != NULL)
        return config->google_auth
                   ? sl_kafka_outcome(
                         client, rd_kafka_sasl_background_callbacks_enable(client->handle), err)
                   : SL_OK;
    rd_kafka_conf_destroy(conf);
    return sl_kafka_fail(client, RD_KAFKA_RESP_ERR__INVALID_ARG, reason, err);
}

void sl_kafka_close(sl_kafka *client) {
    atomic_store(&client->is_closing, true);
    if (client->handle != NULL)
        rd_kafka_destroy(client->handle);
    if (client->config != NULL)
        sl_monitor_destroy(&client->monitor);
    *client = (sl_kafka){0};
}

sl_patience sl_patience_new(const atomic_bool *interrupted) {
    return (sl_patience){sl_clock_ms() + SL_KAFKA_TIMEOUT_MS, interrupted};
}

sl_status sl_kafka_keep_waiting(sl_kafka *client, sl_patience patience, sl_error *err) {
    if (rd_kafka_type(client->handle) == RD_KAFKA_PRODUCER)
        rd_kafka_poll(client->handle, 0);
    if (patience.interrupted != NULL && atomic_load(patience.interrupted))
        return sl_fail(err, SL_RETRY, "stopped waiting for the cluster's brokers");
    if (sl_clock_ms() < patience.deadline_ms)
        return SL_OK;
    SL_LOCKED(&client->monitor);
    return sl_fail(err, SL_RETRY, "no progress with the cluster's Kafka brokers at %s%s%s",
                   client->config->bootstrap_servers,
                   *client->last_error != '\0' ? "; the last error was: " : "", client->last_error);
}

/* What the operator must do, or NULL if the error may pass. */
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

sl_status sl_kafka_fail(sl_kafka *client, rd_kafka_resp_err_t code, const char *text,
                        sl_error *err) {
    SL_AUTO_FREE char *shown =
        hide_properties(client->config, text != NULL ? text : rd_kafka_err2str(code));
    if (remedy(code) != NULL)
        return sl_fail(err, SL_FATAL, "%s. %s", shown, remedy(code));
    if (code == RD_KAFKA_RESP_ERR__FENCED)
        return sl_fail(
            err, SL_RETRY,
            "fenced: the task has moved, or its connector's tasks are being dealt out anew");
    return sl_fail(err, SL_RETRY, "%s (the cluster's brokers at %s)", shown,
                   client->config->bootstrap_servers);
}

sl_status sl_kafka_outcome(sl_kafka *client, rd_kafka_error_t *error, sl_error *err) {
    if (error == NULL)
        return SL_OK;
    sl_status status =
        sl_kafka_fail(client, rd_kafka_error_code(error), rd_kafka_error_string(error), err);
    rd_kafka_error_destroy(error);
    return status;
}

sl_status sl_kafka_send(sl_kafka *client, const char *topic, sl_bytes key, sl_bytes value,
                        sl_patience patience, sl_error *err) {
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
        SL_TRY(sl_kafka_keep_waiting(client, patience, err));
    }
}
