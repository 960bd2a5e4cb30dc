/* One librdkafka handle, with its log, its Google sign-in, its errors and its waits. The Kafka sink
 * and the cluster both use it. The plugin links its own copy, so all that belongs to the worker
 * comes through callbacks. Thread: any, as librdkafka allows. */
#pragma once

#include <stdatomic.h>

#include "base/os/thread.h"
#include "rpc/kafka/properties.h"

enum {
    SL_KAFKA_SLICE_MS = 250,  /* Waits are cut into slices, so that an interruption is noticed. */
    SL_KAFKA_RECHECK_MS = 20, /* The longest pause before a request is repeated. */
    SL_KAFKA_TEXT_BYTES = 512,
};

typedef struct sl_kafka sl_kafka;

/* What differs between the sink's clients and the cluster's. Callbacks run on any thread. */
typedef struct sl_kafka_user {
    /* For debugging. */
    void (*log)(const sl_kafka *client, const char *facility, const char *text);
    /* `rejected` is a token that the brokers have refused, or NULL. */
    sl_status (*get_token)(const sl_kafka *client, const char *rejected, sl_token *token,
                           sl_error *err);
    bool (*is_interrupted)(const sl_kafka *client); /* Ends every wait. May be NULL. */
    /* What the operator must do about an error, or NULL if it may pass. */
    const char *(*remedy)(rd_kafka_resp_err_t code);
    /* For messages: what to call the brokers, the setting for Google's principal, and, unless it is
     * NULL, what it means to be fenced. */
    const char *brokers, *principal_setting, *fenced;
    int max_request_ms; /* The longest wait for a request that cannot be interrupted. */
    /* Its clients run for as long as the worker. They renew tokens on a thread of librdkafka's,
     * keep trying when a broker refuses them, and leave the polling of a consumer to the user. */
    bool is_long_lived;
} sl_kafka_user;

/* All that it points to outlives the client. */
typedef struct sl_kafka_setup {
    const sl_kafka_user *user;
    const void *context; /* For the user's callbacks. */
    const char *bootstrap_servers;
    sl_strings properties; /* Valid ones. */
    bool google_auth;
    const char *google_principal; /* NULL to take it from the token. */
    int64_t timeout_ms;
} sl_kafka_setup;

/* A zeroed one is closed. It must not be moved while it is open. */
struct sl_kafka {
    sl_kafka_setup setup;
    rd_kafka_t *handle;
    void *owner;            /* For the user's librdkafka callbacks, whose opaque is this struct. */
    atomic_bool is_closing; /* It then logs nothing and asks for no token. */
    atomic_bool has_answered;  /* A broker has, so the settings are good. */
    _Atomic int64_t failed_ms; /* When a connection last failed, by sl_clock_ms; 0 if none has. */

    sl_monitor monitor; /* Guards the rest. */
    char last_error[SL_KAFKA_TEXT_BYTES];
    bool was_refused;   /* By TLS or SASL. */
    char *access_token; /* The one in use; NULL if the last try gave none. */
    sl_error token_error;
    int64_t next_rejection_ms;
};

/* Starts a client with its defaults, and then the user's properties, in `conf`. The caller goes on
 * to add the settings that those must not change, and its own callbacks. */
void sl_kafka_configure(sl_kafka *client, sl_kafka_setup setup, const sl_kafka_setting *defaults,
                        rd_kafka_conf_t *conf);
/* Connects in the background. Owns: takes `conf`. The caller closes the client, on failure too. */
SL_MUST_USE sl_status sl_kafka_open(sl_kafka *client, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                    sl_error *err);
/* Drops what is not sent. Every topic handle must have been destroyed. */
void sl_kafka_close(sl_kafka *client);

typedef struct sl_kafka_text {
    char text[SL_KAFKA_TEXT_BYTES];
} sl_kafka_text;

/* The latest failure, usually of a connection, with its cause first. Empty if there was none. */
sl_kafka_text sl_kafka_last_error(sl_kafka *client);

/* Bounds a wait. A zeroed one has passed. */
typedef struct sl_kafka_deadline {
    int64_t start_ms, span_ms;
    const atomic_bool *interrupted; /* Ends the wait early. May be NULL. */
} sl_kafka_deadline;

/* The client's timeout, from now. */
sl_kafka_deadline sl_kafka_deadline_new(const sl_kafka *client, const atomic_bool *interrupted);
bool sl_kafka_deadline_has_passed(sl_kafka_deadline deadline);
/* For each turn of a wait: serves callbacks, and fails if the wait should end. */
SL_MUST_USE sl_status sl_kafka_keep_waiting(sl_kafka *client, sl_kafka_deadline deadline,
                                            sl_error *err);
/* As sl_kafka_keep_waiting, after a short pause. */
SL_MUST_USE sl_status sl_kafka_pause(sl_kafka *client, sl_kafka_deadline deadline, sl_error *err);

/* A request that can only be repeated, not resumed, gets longer each time, since a distant broker
 * may need more than a slice. */
static inline int sl_kafka_lengthen(const sl_kafka *client, int wait_ms) {
    return SL_MIN(2 * wait_ms, client->setup.user->max_request_ms);
}

/* Fills err from an error code and librdkafka's text for it, which may be NULL. Gives SL_FATAL only
 * where trying again cannot help. */
sl_status sl_kafka_fail(const sl_kafka *client, rd_kafka_resp_err_t code, const char *text,
                        sl_error *err);
/* Gives SL_OK if the error is NULL, and else as sl_kafka_fail. Owns: takes the error. */
sl_status sl_kafka_outcome(const sl_kafka *client, rd_kafka_error_t *error, sl_error *err);

/* The error in a delivery report. librdkafka takes a batch that was refused for delivered once a
 * later one is stored. But a broker checks no sequence number of a producer that is new to the
 * partition, so that batch may be lost. Such a report has no offset. */
static inline rd_kafka_resp_err_t sl_kafka_delivery_error(const rd_kafka_message_t *report) {
    return report->err == RD_KAFKA_RESP_ERR_NO_ERROR && report->offset == RD_KAFKA_OFFSET_INVALID
               ? RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE
               : report->err;
}

/* For SL_AUTO. */
static inline void sl_kafka_release_topic(rd_kafka_topic_t **topic) {
    if (*topic != NULL)
        rd_kafka_topic_destroy(*topic);
}

static inline void sl_kafka_release_partitions(rd_kafka_topic_partition_list_t **list) {
    if (*list != NULL)
        rd_kafka_topic_partition_list_destroy(*list);
}
