/* One librdkafka handle, with its log, its sign-in, its delivery reports, and the one rule for how
 * long to wait. Thread: one user; only the log comes from librdkafka's threads. */
#pragma once

#include "names.h"
#include "properties.h"

/* Waits are cut into slices, so that an interruption is noticed. */
enum { CLIENT_SLICE_MS = 250, CLIENT_TEXT_BYTES = 512 };

typedef struct kafka_client {
    const kafka_site *site;
    rd_kafka_t *handle;

    size_t unreported;                  /* Messages that have no delivery report yet. */
    rd_kafka_resp_err_t delivery_error; /* Of the first message that failed. */
    void *failed_opaque;                /* Its topic's opaque. */

    int broker_count;         /* By the latest metadata. */
    int32_t broker_id;        /* Of one of them. */
    int64_t default_replicas; /* The brokers' default.replication.factor; 0 until it is asked. */

    bool has_answered; /* A broker has, so the settings are good. */
    bool turned_away;  /* By TLS or SASL. */
    char last_reason[CLIENT_TEXT_BYTES];
    sl_token token;
    sl_error token_error;
    int64_t next_rejection_ms;
} kafka_client;

/* Connects in the background. Owns: the caller frees *client, on failure too. */
SL_MUST_USE sl_status client_open(const kafka_site *site, client_role role, kafka_client **client,
                                  sl_error *err);
/* Accepts NULL. Drops what is not sent. Every topic handle must have been destroyed. */
void client_free(kafka_client **client);
/* Drops what is not sent, and takes the reports for it. */
void client_purge(kafka_client *client);

int64_t client_deadline(const kafka_client *client);
/* For each turn of a wait: serves callbacks, and fails if the wait should end. */
SL_MUST_USE sl_status client_keep_waiting(kafka_client *client, int64_t deadline_ms, sl_error *err);

/* Fills err from an error code and librdkafka's text for it, which may be NULL. SL_FATAL only where
 * trying again cannot help. */
sl_status client_fail(const kafka_client *client, rd_kafka_resp_err_t code, const char *text,
                      sl_error *err);

/* A request that can only be repeated, not resumed, gets longer each time: a distant broker may
 * need more than a slice. */
static inline int client_lengthen(int wait_ms) {
    return SL_MIN(2 * wait_ms, 16 * CLIENT_SLICE_MS);
}

/* Dropped because of another failure. */
static inline bool client_is_purged(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
}

/* For SL_AUTO. */
static inline void client_release_topic(rd_kafka_topic_t **topic) {
    if (*topic != NULL)
        rd_kafka_topic_destroy(*topic);
}
