/* librdkafka's settings: our defaults, then the user's `properties`, then those on which the
 * guarantees rest. No I/O. Thread: any. */
#pragma once

#include "config.h"
#include "rpc/kafka/properties.h"

typedef enum client_role {
    ROLE_PRODUCER,
    ROLE_TRANSACTIONAL_PRODUCER,
    ROLE_COMMITTED_READER,
    ROLE_UNCOMMITTED_READER,
    ROLE_WATCHING_READER, /* An uncommitted reader that stays open for as long as the sink. */
} client_role;

static inline bool role_is_producer(client_role role) {
    return role == ROLE_PRODUCER || role == ROLE_TRANSACTIONAL_PRODUCER;
}

SL_MUST_USE sl_status properties_validate(const kafka_config *config, sl_error *err);

/* The settings that the user's properties may change. */
const sl_kafka_setting *properties_defaults(client_role role);
/* Sets those that the user's properties may not. `writer` is the transactional id. */
void properties_apply_rules(rd_kafka_conf_t *conf, client_role role, const char *writer);

/* The value in force of a numeric setting. */
int64_t properties_number(rd_kafka_t *handle, const char *name);
