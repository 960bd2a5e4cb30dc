/* The tasks of one process, on one reader pool and one store. It is told what there should be, and
 * brings that about in the background, so no function here waits for a sink.
 * Thread: any, concurrently, unless stated. */
#pragma once

#include "engine/recovery/backfill_report.h"
#include "engine/task/task.h"

typedef struct sl_worker sl_worker;

typedef enum sl_target { SL_TARGET_RUNNING, SL_TARGET_PAUSED, SL_TARGET_STOPPED } sl_target;

/* Indexed by sl_target, as Kafka Connect spells them. Ends with NULL. */
extern const char *const sl_target_names[];

/* One task that this worker is to have. */
typedef struct sl_assigned_task {
    const char *name;
    uint32_t task;
    sl_target target;
    const sl_connector_spec *spec;
    /* When the first changes, the task is restarted if it has failed, or if its settings now
     * resolve to something else. When the second does, it is restarted in any case. */
    uint64_t config_stamp, restart_stamp;
} sl_assigned_task;

/* One task, as a visitor sees it. */
typedef struct sl_task_view {
    const char *name;
    uint32_t task;
    sl_target target;
    const sl_connector_config *config; /* NULL until it is made, or if it is not valid. */
    sl_task_status status;
    bool has_run;     /* It has a thread that is not over. */
    bool is_stopping; /* It has been told to stop, and has not finished doing so. */
    bool is_at_rest;  /* It was paused or stopped when it was last loaded, and has not run since. */
    sl_pending_request pending_request; /* For task 0: what its next run will take up. */
    sl_metrics *metrics;
} sl_task_view;

/* All that it points to outlives the worker. */
typedef struct sl_worker_setup {
    sl_config *config;
    sl_store *store;
    sl_loop *(*new_loop)(void);
    void (*wake)(void); /* Asks for sl_worker_poll. Runs on any thread. */
} sl_worker_setup;

sl_worker *sl_worker_start(sl_worker_setup setup);
/* Copies the assigned tasks. A task that is not among them is dismissed: stopped, and then
 * forgotten. */
void sl_worker_apply(sl_worker *worker, const sl_assigned_task *assigned_tasks, size_t count);
/* Starts and reaps runs, and takes samples. To be called once a second, and after each wake. */
void sl_worker_poll(sl_worker *worker);
/* Stops every run for good. Does not wait. */
void sl_worker_stop(sl_worker *worker);
/* Waits until every run is over, and frees the worker. Thread: its last user. */
void sl_worker_join(sl_worker *worker);

/* Runs under the worker's lock, which status requests need. So it must be quick, do no I/O and call
 * nothing here. */
typedef void sl_task_visitor(void *context, const sl_task_view *task);
/* Visits the tasks of the connector with this name, or if that is NULL of all. */
void sl_worker_visit(sl_worker *worker, const char *name, sl_task_visitor *visit, void *context);
/* Counts the connector's runs, or with NULL all, that are being prepared or are not over. Those of
 * dismissed tasks count too. */
size_t sl_worker_run_count(sl_worker *worker, const char *name);
/* Waits until no dismissed task has a run, or the deadline on sl_clock_ms. */
void sl_worker_await_dismissed(sl_worker *worker, int64_t deadline_ms);
