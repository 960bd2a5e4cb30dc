#include "client.h"

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "rpc/kafka/google_token.h"

/* Called on librdkafka's threads. What matters of it reaches the host in errors. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    (void)level;
    const kafka_site *site = ((const kafka_client *)rd_kafka_opaque(handle))->site;
    char shown[CLIENT_TEXT_BYTES];
    properties_hide(site->config->properties, text, shown, sizeof shown);
    site->host->log(site->context, SL_LOG_DEBUG, "librdkafka %s: %s", facility, shown);
}

static sl_status sign_in(kafka_client *client, rd_kafka_t *handle, const char *rejected,
                         sl_error *err) {
    const kafka_site *site = client->site;
    sl_token *token = &client->token;
    SL_TRY(site->host->google_token(site->context, site->config->credentials, rejected, token,
                                    sizeof *token, err));
    const char *principal =
        site->config->google_principal != NULL ? site->config->google_principal : token->principal;
    if (principal[0] == '\0')
        return sl_fail(err, SL_FATAL,
                       "the Google credentials do not say whose they are; set google_principal to "
                       "the account's email address");
    SL_AUTO_FREE char *wrapped = sl_kafka_token_wrap(
        token->access_token, principal, sl_clock_wall() / SL_MILLISECOND, token->expires_ms);
    char reason[CLIENT_TEXT_BYTES];
    if (rd_kafka_oauthbearer_set_token(handle, wrapped, token->expires_ms, principal, NULL, 0,
                                       reason, sizeof reason) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_fail(err, SL_RETRY, "use the Google token: %s", reason);
    return SL_OK;
}

static void renew_token(kafka_client *client, rd_kafka_t *handle, const char *rejected) {
    if (sign_in(client, handle, rejected, &client->token_error) == SL_OK)
        client->token_error.status = SL_OK;
    else /* librdkafka passes this to on_error, and asks again later. */
        rd_kafka_oauthbearer_set_token_failure(handle, client->token_error.message);
}

static void on_token_due(rd_kafka_t *handle, const char *config, void *opaque) {
    (void)config;
    renew_token(opaque, handle, NULL);
}

enum { REJECTION_INTERVAL_MS = 60000 };

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *opaque) {
    kafka_client *client = opaque;
    const kafka_config *config = client->site->config;
    /* This one only sums up the errors before it, which say more. */
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && client->last_reason[0] != '\0')
        return;
    properties_hide(config->properties, reason, client->last_reason, sizeof client->last_reason);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL)
        client->turned_away = true;
    /* Others share the token and wait while it is replaced, so a wrong principal, which no new
     * token mends, must not reject one after another. */
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION && config->google_auth &&
        client->token_error.status == SL_OK && sl_clock_ms() >= client->next_rejection_ms) {
        client->next_rejection_ms = sl_clock_ms() + REJECTION_INTERVAL_MS;
        SL_AUTO_FREE char *rejected = sl_strdup(client->token.access_token);
        renew_token(client, handle, rejected);
    }
}

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *message, void *opaque) {
    (void)handle;
    kafka_client *client = opaque;
    client->unreported--;
    if (SL_LIKELY(message->err == RD_KAFKA_RESP_ERR_NO_ERROR))
        return;
    /* A failure purges the other messages, whose reports may come first. */
    if (client->delivery_error == RD_KAFKA_RESP_ERR_NO_ERROR ||
        client_is_purged(client->delivery_error)) {
        client->delivery_error = message->err;
        client->failed_opaque = rd_kafka_topic_opaque(message->rkt);
    }
}

sl_status client_open(const kafka_site *site, client_role role, kafka_client **opened,
                      sl_error *err) {
    kafka_client *client = *opened = sl_alloc(sizeof *client);
    client->site = site;
    bool is_producer = role == ROLE_PRODUCER || role == ROLE_TRANSACTIONAL_PRODUCER;

    rd_kafka_conf_t *conf = properties_build(site, role);
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    if (is_producer)
        rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    if (site->config->google_auth)
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_due);

    char reason[CLIENT_TEXT_BYTES];
    client->handle = rd_kafka_new(is_producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf, reason,
                                  sizeof reason);
    if (client->handle == NULL) {
        rd_kafka_conf_destroy(conf);
        return client_fail(client, RD_KAFKA_RESP_ERR__INVALID_ARG, reason, err);
    }
    rd_kafka_poll(client->handle, 0); /* Asks for the first token. */
    if (client->token_error.status != SL_OK)
        *err = client->token_error;
    return client->token_error.status;
}

void client_purge(kafka_client *client) {
    if (client->unreported == 0)
        return;
    rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(client->handle, 0);
}

void client_free(kafka_client **client) {
    if (*client != NULL && (*client)->handle != NULL)
        rd_kafka_destroy((*client)->handle);
    free(*client);
    *client = NULL;
}

int64_t client_deadline(const kafka_client *client) {
    return sl_clock_ms() + client->site->config->timeout_ms;
}

sl_status client_keep_waiting(kafka_client *client, int64_t deadline_ms, sl_error *err) {
    const kafka_site *site = client->site;
    const char *brokers = site->config->bootstrap_servers;
    rd_kafka_poll(client->handle, 0);
    if (client->turned_away && !client->has_answered)
        return sl_fail(err, SL_RETRY, "cannot sign in to the brokers at %s: %s", brokers,
                       client->last_reason);
    if (site->host->interrupted(site->context))
        return sl_fail(err, SL_RETRY, "stopped waiting for the brokers at %s", brokers);
    if (sl_clock_ms() >= deadline_ms)
        return sl_fail(err, SL_RETRY, "no progress with the brokers at %s for %s%s%s", brokers,
                       sl_duration_format(site->config->timeout_ms).text,
                       client->last_reason[0] != '\0' ? "; the last error was: " : "",
                       client->last_reason);
    return SL_OK;
}

/* What the operator must do, or NULL if the error may pass. */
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
        return "The broker's log says which of its checks failed";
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

sl_status client_fail(const kafka_client *client, rd_kafka_resp_err_t code, const char *text,
                      sl_error *err) {
    char cause[CLIENT_TEXT_BYTES], shown[CLIENT_TEXT_BYTES];
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        code = rd_kafka_fatal_error(client->handle, cause, sizeof cause);
        text = code != RD_KAFKA_RESP_ERR_NO_ERROR ? cause : text;
    }
    const kafka_config *config = client->site->config;
    properties_hide(config->properties, text != NULL ? text : rd_kafka_err2str(code), shown,
                    sizeof shown);
    if (remedy(code) != NULL)
        return sl_fail(err, SL_FATAL, "%s. %s", shown, remedy(code));
    return sl_fail(err, SL_RETRY, "%s (brokers at %s)", shown, config->bootstrap_servers);
}
