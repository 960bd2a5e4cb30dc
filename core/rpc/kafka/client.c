#include "rpc/kafka/client.h"

#include <stdio.h>
#include <syslog.h>

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "rpc/kafka/failure.h"
#include "rpc/kafka/google_token.h"

enum { REJECTION_INTERVAL_MS = 60000 };

/* Google sign-in -------------------------------------------------------------------------------*/

static sl_status sign_in(sl_kafka *client, rd_kafka_t *handle, const char *rejected,
                         sl_token *token, sl_error *err) {
    const sl_kafka_setup *setup = &client->setup;
    SL_TRY(setup->user->get_token(client, rejected, token, err));
    const char *principal =
        setup->google_principal != NULL ? setup->google_principal : token->principal;
    if (*principal == '\0')
        return sl_fail(err, SL_FATAL,
                       "the Google credentials do not say whose they are; set %s to the account's "
                       "email address",
                       setup->user->principal_setting);
    SL_AUTO_FREE char *wrapped = sl_kafka_token_wrap(
        token->access_token, principal, sl_clock_wall() / SL_MILLISECOND, token->expires_ms);
    char reason[SL_KAFKA_TEXT_BYTES];
    if (rd_kafka_oauthbearer_set_token(handle, wrapped, token->expires_ms, principal, NULL, 0,
                                       reason, sizeof reason) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return sl_fail(err, SL_RETRY, "use the Google token: %s", reason);
    return SL_OK;
}

static void renew_token(sl_kafka *client, rd_kafka_t *handle, const char *rejected) {
    if (atomic_load(&client->is_closing))
        return;
    SL_AUTO_FREE sl_token *token = sl_alloc(sizeof *token);
    sl_error err = {0};
    err.status = sign_in(client, handle, rejected, token, &err);
    if (err.status != SL_OK) /* librdkafka passes this to on_error, and asks again later. */
        rd_kafka_oauthbearer_set_token_failure(handle, err.message);
    SL_LOCKED(&client->monitor);
    client->token_error = err;
    free(client->access_token);
    client->access_token = err.status == SL_OK ? sl_strdup(token->access_token) : NULL;
}

static void on_token_due(rd_kafka_t *handle, const char *settings, void *client) {
    (void)settings;
    renew_token(client, handle, NULL);
}

/* The token to report as refused, or NULL. Other clients share it and wait while it is replaced, so
 * a wrong principal, which no new token mends, must not reject one after another. */
static char *take_rejected_token(sl_kafka *client) {
    SL_LOCKED(&client->monitor);
    if (client->access_token == NULL || sl_clock_ms() < client->next_rejection_ms)
        return NULL;
    client->next_rejection_ms = sl_clock_ms() + REJECTION_INTERVAL_MS;
    return sl_strdup(client->access_token);
}

/* Opening --------------------------------------------------------------------------------------*/

static void keep_error(sl_kafka *client, const char *reason) {
    SL_AUTO(sl_buffer_free) sl_buffer cause = {0};
    sl_kafka_failure_explain(reason, rd_kafka_version(), client->setup.properties, &cause);
    SL_LOCKED(&client->monitor);
    snprintf(client->last_error, sizeof client->last_error, "%s", sl_buffer_text(&cause));
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    sl_kafka *client = rd_kafka_opaque(handle);
    if (atomic_load(&client->is_closing))
        return;
    /* on_error gets the same report, but only once the user polls. */
    if (strcmp(facility, "FAIL") == 0 && level < LOG_DEBUG) {
        keep_error(client, text);
        atomic_store(&client->failed_ms, sl_clock_ms());
    }
    char shown[SL_KAFKA_TEXT_BYTES];
    sl_kafka_properties_hide(client->setup.properties, text, shown, sizeof shown);
    client->setup.user->log(client, facility, shown);
}

static void note_refusal(sl_kafka *client) {
    SL_LOCKED(&client->monitor);
    client->was_refused = true;
}

static void on_error(rd_kafka_t *handle, int code, const char *reason, void *client) {
    /* ALL_BROKERS_DOWN only sums up the errors before it, which say more. */
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || *sl_kafka_last_error(client).text == '\0')
        keep_error(client, reason);
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL)
        note_refusal(client);
    SL_AUTO_FREE char *rejected =
        code == RD_KAFKA_RESP_ERR__AUTHENTICATION ? take_rejected_token(client) : NULL;
    if (rejected != NULL)
        renew_token(client, handle, rejected);
}

void sl_kafka_configure(sl_kafka *client, sl_kafka_setup setup, const sl_kafka_setting *defaults,
                        rd_kafka_conf_t *conf) {
    static const sl_kafka_setting usual[] = {{"client.id", "spanline"},
                                             {"socket.nagle.disable", "true"},
                                             {"socket.keepalive.enable", "true"},
                                             {NULL, NULL}};
    static const sl_kafka_setting google[] = {
        {"security.protocol", "SASL_SSL"}, {"sasl.mechanisms", "OAUTHBEARER"}, {NULL, NULL}};
    const sl_kafka_setting rules[] = {{"bootstrap.servers", setup.bootstrap_servers},
                                      {"allow.auto.create.topics", "false"},
                                      {NULL, NULL}};
    client->setup = setup;
    sl_monitor_init(&client->monitor);
    sl_kafka_settings_apply(conf, usual);
    /* With this on, closing a client can wait a second for nothing. Before 2.5 it does not exist.
     */
    rd_kafka_conf_set(conf, "enable.metrics.push", "false", NULL, 0);
    sl_kafka_settings_apply(conf, defaults);
    if (setup.google_auth) {
        sl_kafka_settings_apply(conf, google);
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_due);
        rd_kafka_conf_enable_sasl_queue(conf, setup.user->is_long_lived);
    }
    sl_kafka_properties_apply(conf, setup.properties);
    sl_kafka_settings_apply(conf, rules);
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
}

sl_status sl_kafka_open(sl_kafka *client, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                        sl_error *err) {
    char reason[SL_KAFKA_TEXT_BYTES];
    if ((client->handle = rd_kafka_new(type, conf, reason, sizeof reason)) == NULL) {
        rd_kafka_conf_destroy(conf);
        return sl_kafka_fail(client, RD_KAFKA_RESP_ERR__INVALID_ARG, reason, err);
    }
    if (!client->setup.google_auth)
        return SL_OK;
    if (client->setup.user->is_long_lived)
        return sl_kafka_outcome(client, rd_kafka_sasl_background_callbacks_enable(client->handle),
                                err);
    rd_kafka_poll(client->handle, 0); /* Asks for the first token. */
    SL_LOCKED(&client->monitor);
    *err = client->token_error;
    return err->status;
}

void sl_kafka_close(sl_kafka *client) {
    atomic_store(&client->is_closing, true);
    if (client->handle != NULL)
        rd_kafka_destroy(client->handle);
    if (client->setup.user != NULL)
        sl_monitor_destroy(&client->monitor);
    free(client->access_token);
    *client = (sl_kafka){0};
}

/* Waits and errors -----------------------------------------------------------------------------*/

sl_kafka_text sl_kafka_last_error(sl_kafka *client) {
    sl_kafka_text copy;
    SL_LOCKED(&client->monitor);
    memcpy(copy.text, client->last_error, sizeof copy.text);
    return copy;
}

sl_kafka_deadline sl_kafka_deadline_new(const sl_kafka *client, const atomic_bool *interrupted) {
    return (sl_kafka_deadline){sl_clock_ms(), client->setup.timeout_ms, interrupted};
}

bool sl_kafka_deadline_has_passed(sl_kafka_deadline deadline) {
    return sl_clock_ms() >= deadline.start_ms + deadline.span_ms;
}

sl_status sl_kafka_keep_waiting(sl_kafka *client, sl_kafka_deadline deadline, sl_error *err) {
    const sl_kafka_user *user = client->setup.user;
    const char *servers = client->setup.bootstrap_servers;
    if (!user->is_long_lived || rd_kafka_type(client->handle) == RD_KAFKA_PRODUCER)
        rd_kafka_poll(client->handle, 0);
    bool is_interrupted = (deadline.interrupted != NULL && atomic_load(deadline.interrupted)) ||
                          (user->is_interrupted != NULL && user->is_interrupted(client));
    SL_LOCKED(&client->monitor);
    if (client->was_refused && !atomic_load(&client->has_answered) && !user->is_long_lived)
        return sl_fail(err, SL_RETRY, "cannot sign in to the %s at %s: %s", user->brokers, servers,
                       client->last_error);
    if (is_interrupted)
        return sl_fail(err, SL_RETRY, "stopped waiting for the %s at %s", user->brokers, servers);
    if (!sl_kafka_deadline_has_passed(deadline))
        return SL_OK;
    return sl_fail(err, SL_RETRY, "no progress with the %s at %s for %s%s%s", user->brokers,
                   servers, sl_duration_format(deadline.span_ms).text,
                   *client->last_error != '\0' ? "; the last error was: " : "", client->last_error);
}

sl_status sl_kafka_pause(sl_kafka *client, sl_kafka_deadline deadline, sl_error *err) {
    /* A new topic usually shows within a few milliseconds, so the first pauses are short. */
    int64_t waited_ms = sl_clock_ms() - deadline.start_ms;
    rd_kafka_poll(client->handle, (int)SL_MIN(1 + waited_ms / 2, SL_KAFKA_RECHECK_MS));
    return sl_kafka_keep_waiting(client, deadline, err);
}

sl_status sl_kafka_fail(const sl_kafka *client, rd_kafka_resp_err_t code, const char *text,
                        sl_error *err) {
    const sl_kafka_setup *setup = &client->setup;
    char cause[SL_KAFKA_TEXT_BYTES], shown[SL_KAFKA_TEXT_BYTES];
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        code = rd_kafka_fatal_error(client->handle, cause, sizeof cause);
        text = code != RD_KAFKA_RESP_ERR_NO_ERROR ? cause : text;
    }
    if (code == RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE && text == NULL)
        text = "a batch was not confirmed, though a later one was stored";
    if (code == RD_KAFKA_RESP_ERR__FENCED && setup->user->fenced != NULL)
        return sl_fail(err, SL_RETRY, "fenced: %s", setup->user->fenced);
    sl_kafka_properties_hide(setup->properties, text != NULL ? text : rd_kafka_err2str(code), shown,
                             sizeof shown);
    const char *remedy = setup->user->remedy(code);
    if (remedy != NULL)
        return sl_fail(err, SL_FATAL, "%s. %s", shown, remedy);
    return sl_fail(err, SL_RETRY, "%s (%s at %s)", shown, setup->user->brokers,
                   setup->bootstrap_servers);
}

sl_status sl_kafka_outcome(const sl_kafka *client, rd_kafka_error_t *error, sl_error *err) {
    if (error == NULL)
        return SL_OK;
    sl_status status =
        sl_kafka_fail(client, rd_kafka_error_code(error), rd_kafka_error_string(error), err);
    rd_kafka_error_destroy(error);
    return status;
}
