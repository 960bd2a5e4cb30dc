/* One run of a task, from opening its source and sinks to closing them:
 *
 *     source ─▶ collectors ─▶ read state ─▶ queue ─▶ sink runners ─▶ plugins
 *
 * Any failure ends the whole run, and the next one starts from the checkpoints. So recovery has one
 * path, the one that every start takes. Thread: the task's. */
#pragma once

#include "config/config.h"
#include "engine/queue/worker_budget.h"
#include "engine/reader/read_state.h"
#include "engine/reader/reader_pool.h"
#include "engine/status/metrics.h"
#include "engine/status/task_events.h"
#include "engine/task/copy_driver.h"
#include "state/store.h"

typedef struct sl_pipeline sl_pipeline;

/* All that it points to outlives the pipeline. */
typedef struct sl_pipeline_setup {
    const sl_connector_config *config;
    sl_reader_pool *pool;
    sl_store *store;
    sl_task_events *task_events;
    sl_metrics *metrics;
    bool only_finishes; /* The task is not to run, but to finish its staged output. */
    sl_worker_budget *budget;
} sl_pipeline_setup;

typedef struct sl_pipeline_status {
    sl_time first_low_watermark;     /* Where this run began. */
    sl_time read_low_watermark;      /* Every change before it has been read, */
    sl_time committed_low_watermark; /* or is durable in every sink: the watermark is 1 ns less. */
    sl_time now, end;                /* By the source's clock; end may be SL_TIME_MAX. */
    int64_t expires_ms; /* When the watermark passes out of retention, on sl_clock_ms; or 0. */
    uint64_t changes_read;
    bool has_heard;   /* The source has answered a read, or there is no answer to wait for. */
    bool is_scanning; /* It reads tables, not a stream, so its low watermarks say little. */
    bool complete;    /* Everything up to the end has been read, and the sinks are done with it. */
    bool must_replan; /* The run is to end, so that the next can plan a snapshot or backfill. */

    /* Only task 0 has these. */
    sl_copy_summary copies; /* Of the latest snapshot or backfill, as it is committed. */
    sl_copy_activity copying;

    sl_time clock_offset; /* The source's clock less the wall clock. */
    size_t memory_bytes;
    sl_time sink_low_watermarks[SL_MAX_SINKS];
    sl_partition_counts partitions;
    int64_t usual_lag_ms; /* The most that the source's pauses and the commits explain. */
    bool is_stuck;        /* The watermark has stood for longer than it would if all were well. */
    bool waits_for_sink;  /* It waits for this sink, or else for the slowest partition. */
    size_t slowest_sink;
    char hold_up[1024]; /* What it waits for, in words; empty before the first step. */
} sl_pipeline_status;

/* Goes on from the status's must_replan and changes_read. On failure, leaves nothing to close, and
 * sets status->expires_ms if it has learned it. */
SL_MUST_USE sl_status sl_pipeline_open(sl_pipeline_setup setup, sl_pipeline **pipeline,
                                       sl_pipeline_status *status, sl_error *err);
/* Starts the partitions that are due and does the upkeep. To be called after each task event, and
 * several times a second. */
SL_MUST_USE sl_status sl_pipeline_step(sl_pipeline *pipeline, sl_pipeline_status *status,
                                       sl_error *err);
/* Stops reading, lets the sinks that still work commit what was read, and frees the pipeline.
 * Fails if something failed since the last step. */
SL_MUST_USE sl_status sl_pipeline_close(sl_pipeline *pipeline, sl_pipeline_status *status,
                                        sl_error *err);
