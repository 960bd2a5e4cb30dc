/* The sink's options, and what follows from them. validation.h checks them. Thread: any. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { DELIVERY_EXACTLY_ONCE, DELIVERY_AT_LEAST_ONCE };
enum { TOMBSTONES_BY_FORMAT = -1, TOMBSTONES_OFF, TOMBSTONES_ON };
enum { SUBJECT_TOPIC, SUBJECT_RECORD, SUBJECT_TOPIC_RECORD };

#define DEFAULT_CHECKPOINT_TOPIC "spanline-checkpoints"
#define DEFAULT_SCHEMA_TOPIC "spanline-schemas"

typedef struct registry_config {
    const char *url, *user, *password, *ca_file, *certificate_file, *key_file;
    bool google_auth;
    const char *credentials;
    bool auto_register;
    int32_t subject_strategy;
} registry_config;

typedef struct kafka_config {
    const char *bootstrap_servers, *topic, *checkpoint_topic, *schema_topic, *watermark_topic;
    int32_t delivery;
    sl_strings topic_routes, allowed_topics, properties;
    int64_t timeout_ms;
    int32_t tombstones;
    int64_t max_routes;

    bool create_topics;
    int64_t partitions, replication_factor; /* 0 if not set. */
    sl_strings topic_config;

    bool google_auth;
    const char *credentials, *google_principal;

    registry_config registry;
} kafka_config;

enum { CONFIG_OPTION_COUNT = 29 };
extern const sl_option config_options[CONFIG_OPTION_COUNT];

/* What follows from the options together with the sink's format and encoding. */
typedef struct format_rules {
    bool tombstones, publishes_schemas;
    bool orders_versions; /* See rules/latest_schema.h. */
    bool keys_name_rows;  /* Otherwise compaction would destroy records. */
    bool has_frames;      /* See schema_framing.h. */
    bool has_events;      /* See SL_SETUP_EVENTS. */
    bool has_routes;      /* Each event names its topic, through {route}. */
    bool tells_watermarks;
    bool lists_topics; /* See topic_list.h. */
} format_rules;

format_rules config_rules(const sl_setup *setup);
/* `topic`, or the format's default. */
const char *config_topic(const sl_setup *setup);
/* The cleanup.policy in topic_config, or NULL. */
const char *config_cleanup_policy(const kafka_config *config);
/* The group of the worker's cluster, or NULL for a lone worker. */
const char *config_group(const sl_setup *setup);

/* What every module of one sink works with. Owns: nothing; all is valid until close. */
typedef struct kafka_context {
    const sl_host *host;
    sl_context *host_context;
    const kafka_config *config;
    sl_encoding encoding;
    format_rules rules;
    const char *topic; /* From config_topic. */
    const char *worker, *connector, *sink;
    const char *group; /* The cluster's, or NULL for a lone worker. */
    bool keeps_newer;  /* See SL_SETUP_KEEP_NEWER. */
    bool is_replay;
    bool has_commit_order;
    const char *writer; /* The transactional id. */
} kafka_context;
