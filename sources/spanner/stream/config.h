/* The settings of a spanner-change-stream source. No I/O. Thread: any. */
#pragma once

#include "base/options/option.h"
#include "base/text/timestamp.h"
#include "spanner/client/config.h"
#include "spanner/client/options.h"

typedef enum sl_start_kind {
    SL_START_NOW,
    SL_START_EARLIEST,
    SL_START_SNAPSHOT,
    SL_START_AT
} sl_start_kind;

typedef struct sl_stream_config {
    sl_spanner_config spanner; /* First, for SL_SPANNER_OPTIONS. */
    const char *stream, *start_text, *end_text;
    int64_t heartbeat_ms, silence_timeout_ms, snapshot_parallelism;
    int32_t snapshot_priority;
    bool auto_backfill;
    sl_exclusions accepted_exclusions;

    /* Filled by sl_stream_config_validate. */
    sl_start_kind start_kind;
    sl_time start, end; /* end is SL_TIME_MAX if there is none. */
    bool ends_with_snapshot;
} sl_stream_config;

enum { SL_STREAM_OPTION_COUNT = SL_SPANNER_OPTION_COUNT + 9 };
extern const sl_option sl_stream_options[SL_STREAM_OPTION_COUNT];

SL_MUST_USE sl_status sl_stream_config_validate(void *untyped, sl_setting_error *err);
/* Owns: the caller. */
char *sl_stream_config_identity(const void *untyped);
