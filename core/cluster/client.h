/* One librdkafka handle for the cluster's brokers. Thread: any, as librdkafka allows. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "base/os/thread.h"
#include "base/token_provider.h"
#include "config/config.h"

/* Every wait for the brokers ends after the first, and is cut into slices so that it can be
 * interrupted. */
enum { SL_KAFKA_TIMEOUT_MS = 15000, SL_KAFKA_SLICE_MS = 250 };
enum { SL_KAFKA_MAX_RECORD_BYTES = SL_NOTE_MAX_BYTES + (1 << 20) };

/* Where Google's tokens come from. Thread: before any client is opened. */
void sl_kafka_use_tokens(sl_token_provider *provider);

/* It must not be moved once it is open. */
typedef struct sl_kafka {
    const sl_cluster_config *config;
    rd_kafka_t *handle;
    atomic_bool is_closing;
    void *owner; /* For callbacks, whose opaque is this struct. */

    sl_monitor monitor; /* Guards the rest. */
    char last_error[512];
} sl_kafka;

/* The user's properties cannot change these. A list of them ends with a NULL name. */
typedef struct sl_kafka_setting {
    const char *name, *value;
} sl_kafka_setting;

/* Needs no broker. The message starts with the setting's name. */
SL_MUST_USE sl_status sl_kafka_check_properties(const sl_cluster_config *config, sl_error *err);

/* Owns: takes `conf`, which has any callbacks of the caller's. The caller closes the client, on
 * failure too. */
SL_MUST_USE sl_status sl_kafka_open(sl_kafka *client, const sl_cluster_config *config,
                                    rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                    const sl_kafka_setting *settings, sl_error *err);
/* Accepts a zeroed one. Drops what is not sent. */
void sl_kafka_close(sl_kafka *client);

/* Bounds a wait. The flag may be NULL. */
typedef struct sl_patience {
    int64_t deadline_ms;
    const atomic_bool *interrupted;
} sl_patience;

sl_patience sl_patience_new(const atomic_bool *interrupted);
/* For each turn of a wait: fails if it should end. */
SL_MUST_USE sl_status sl_kafka_keep_waiting(sl_kafka *client, sl_patience patience, sl_error *err);

/* `text` may be NULL. SL_FATAL only where trying again cannot help. */
sl_status sl_kafka_fail(sl_kafka *client, rd_kafka_resp_err_t code, const char *text,
                        sl_error *err);
/* Owns: takes the error, which may be NULL. */
sl_status sl_kafka_outcome(sl_kafka *client, rd_kafka_error_t *error, sl_error *err);

/* To the topic's first partition. NULL data in the value deletes the key. */
SL_MUST_USE sl_status sl_kafka_send(sl_kafka *client, const char *topic, sl_bytes key,
                                    sl_bytes value, sl_patience patience, sl_error *err);
