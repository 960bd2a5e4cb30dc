/* The Pub/Sub sink's settings, and the limits of the service. */
#pragma once

#include "spanline/sink.h"

enum {
    PUBSUB_MAX_REQUEST_BYTES = 10000000,
    PUBSUB_MAX_REQUEST_MESSAGES = 1000,
    PUBSUB_MAX_ATTRIBUTES = 100,
    PUBSUB_MAX_ATTRIBUTE_NAME_BYTES = 256,
    PUBSUB_MAX_ATTRIBUTE_VALUE_BYTES = 1024,
    PUBSUB_MAX_ORDERING_KEY_BYTES = 1000,
    PUBSUB_MIN_TOPIC_ID_BYTES = 3,
    PUBSUB_MAX_TOPIC_ID_BYTES = 255,
};

/* plugin.c describes each member. */
typedef struct pubsub_config {
    const char *topic, *project, *watermark_topic, *timestamp_label, *id_label;
    sl_strings attributes, allowed_topics;
    bool ordering;
    int64_t ordering_keys, max_routes, publish_interval_ms, retry_timeout_ms;
    const char *endpoint, *ca_file, *credentials;
} pubsub_config;

/* What the host gave one sink. Valid until it is closed. */
typedef struct pubsub_context {
    const sl_host *host;
    sl_context *host_context;
    const pubsub_config *config;
} pubsub_context;
