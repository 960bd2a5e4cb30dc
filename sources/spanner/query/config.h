/* The settings of a spanner-query source. No I/O. Thread: any. */
#pragma once

#include "base/options/option.h"
#include "spanner/client/config.h"

enum { SL_REPLICATION_FULL, SL_REPLICATION_INCREMENTAL };
enum { SL_QUERY_MAX_PARAMS = 24 };

typedef struct sl_query_config {
    sl_spanner_config spanner; /* First, for SL_SPANNER_OPTIONS. */
    const char *query, *table;
    sl_strings key, params;
    int32_t replication;
    const char *column, *initial_value;
    bool accepts_missed_rows;
    int64_t poll_interval_ms, staleness_ms, silence_timeout_ms, page_size, shards;
} sl_query_config;

enum { SL_QUERY_OPTION_COUNT = SL_SPANNER_OPTION_COUNT + 13 };
extern const sl_option sl_query_options[SL_QUERY_OPTION_COUNT];

SL_MUST_USE sl_status sl_query_config_validate(void *untyped, sl_setting_error *err);
/* The checks of the query's text, which depend on the dialect's quotes and comments. */
SL_MUST_USE sl_status sl_query_config_check_text(const sl_query_config *config, bool is_postgresql,
                                                 sl_setting_error *err);
/* Owns: the caller. */
char *sl_query_config_identity(const void *untyped);

/* The text after "name=" in params, or NULL. Letter case is ignored, as Spanner does. */
const char *sl_query_config_param(const sl_query_config *config, sl_bytes name);
