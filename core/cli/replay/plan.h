/* Makes a replay of a live connector: the same source and sinks, bounded to an interval, with no
 * name or place that the live one writes under. Thread: constant once made. */
#pragma once

#include "config/config.h"

enum { SL_MAX_REPLAY_NAME_BYTES = 64 };

typedef struct sl_replay_request {
    sl_time from, to;         /* Both inclusive. */
    sl_strings tables, sinks; /* Empty for all. */
    const char *name;         /* NULL for one that follows from the rest. */
    const char *state_dir;    /* NULL for the worker's. */
    bool is_forced;           /* It may replace newer values. That is no part of its identity. */
} sl_replay_request;

/* It points into itself, so it must not be moved. */
typedef struct sl_replay_plan {
    sl_replay_request request;
    char *name;
    /* The connector, source, interval, tables and sinks, as JSON. It is stored and hashed, so its
     * spelling must never change. */
    char *scope;
    /* A lone worker, also for a cluster's connector. Its state_dir is this replay's alone. */
    sl_worker_config worker;
    /* Has only the chosen sinks, each renamed <sink>.replay-<hash>. */
    sl_connector_config connector;
    const char *live_sink_names[SL_MAX_SINKS];
} sl_replay_plan;

/* Fills a zeroed plan, which borrows from `base`, the request and the spec's policy. The caller
 * frees it, on failure too. */
SL_MUST_USE sl_status sl_replay_plan_make(sl_replay_plan *plan, sl_config *base,
                                          const sl_connector_spec *live, sl_replay_request request,
                                          sl_error *err);
void sl_replay_plan_free(sl_replay_plan *plan);
