/* The BigQuery sink's settings, and the limits of the service. */
#pragma once

#include "spanline/sink.h"

enum {
    BIGQUERY_MAX_ROW_BYTES = 19000000, /* Leaves room for a descriptor in a request of 20 MB. */
    BIGQUERY_MAX_KEY_COLUMNS = 16,
    BIGQUERY_MAX_CLUSTERING_COLUMNS = 4,
    BIGQUERY_MAX_COLUMN_NAME_BYTES = 300,
    BIGQUERY_MAX_TABLE_ID_BYTES = 1024,
    BIGQUERY_DELETES_KEPT_HOURS = 48,
};

enum { MODE_UPSERT, MODE_CHANGELOG };
enum { ARRAYS_TEXT, ARRAYS_REPEATED };
enum { JSON_NATIVE, JSON_TEXT };

/* plugin.c describes each member. */
typedef struct bigquery_config {
    const char *dataset, *table;
    int32_t mode, arrays, json;
    bool create_tables, skip_lost_streams;
    int64_t max_staleness_ms, max_connections, retry_timeout_ms;
    const char *endpoint, *rest_endpoint, *ca_file, *credentials;
} bigquery_config;

/* What the host gave one sink. Valid until it is closed. */
typedef struct bigquery_context {
    const sl_host *host;
    sl_context *host_context;
    const bigquery_config *config;
} bigquery_context;
