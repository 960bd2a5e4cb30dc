#include "engine/task/worker.h"

#include "base/os/clock.h"
#include "engine/recovery/copy_planning.h"
#include "engine/recovery/offsets.h"
#include "engine/recovery/staged_output.h"

enum { SAMPLE_INTERVAL_MS = 1000 };

const char *const sl_target_names[] = {"RUNNING", "PAUSED", "STOPPED", NULL};

/* What the worker is doing with a task. How its thread fares is its sl_task_phase. */
typedef enum member_state {
    IDLE,      /* It has no thread, and needs none. */
    DUE,       /* It is to be started afresh, even if it has ended. */
    PREPARING, /* Its config is being made and its position read. */
    RUNNING,
    STOPPING,   /* Its thread has been told to stop, or only finishes staged output. */
    RESTARTING, /* It is stopping, and is due once that is over. */
} member_state;

/* One task. It outlives its dismissal until its thread is over, so a task never has two. */
typedef struct member {
    char *name;
    uint32_t task;
    sl_metrics *metrics;

    /* Guarded by the worker's `changes` alone. */
    sl_connector_spec spec;
    uint64_t config_stamp, restart_stamp;
    uint64_t digest; /* Of the spec, resolved. */

    member_state state;
    bool is_dismissed; /* In any state: it is no longer assigned to this worker. */
    bool is_at_rest;   /* It was not meant to run when it was last prepared. */
    sl_target target;
    sl_connector_config *config;        /* NULL if it could not be made. */
    sl_task *run;                       /* From RUNNING on. */
    sl_task_status status;              /* Without a run, how the last one ended. */
    sl_pending_request pending_request; /* As it was when the task was last prepared. */
} member;

struct sl_worker {
    sl_worker_setup setup;
    sl_reader_pool *pool;
    sl_worker_budget budget;

    /* Changing the rest needs both locks, in this order, and reading it needs either. Status
     * requests take only the monitor, which is never held during I/O. */
    sl_monitor changes, monitor;
    SL_VECTOR(member *) members;
    bool is_stopping;
    int64_t next_sample_ms;
};

/* Members. All of this requires `changes`. -----------------------------------------------------*/

/* Checks the transition, and tells a thread that leaves RUNNING to stop. Requires the monitor. */
static void set_state(member *self, member_state next) {
    static const unsigned may_follow[] = {[IDLE] = 1 << PREPARING | 1 << RUNNING | 1 << STOPPING,
                                          [DUE] = 1 << IDLE | 1 << STOPPING | 1 << RESTARTING,
                                          [PREPARING] = 1 << DUE,
                                          [RUNNING] = 1 << PREPARING,
                                          [STOPPING] = 1 << PREPARING | 1 << RUNNING,
                                          [RESTARTING] = 1 << RUNNING | 1 << STOPPING};
    SL_ASSERT(may_follow[next] & 1u << self->state);
    if (self->state == RUNNING && next != IDLE)
        sl_task_stop(self->run);
    self->state = next;
}

static member *find_or_add(sl_worker *worker, const sl_assigned_task *assigned) {
    SL_FOR_EACH (each, &worker->members)
        if ((*each)->task == assigned->task && strcmp((*each)->name, assigned->name) == 0)
            return *each;
    SL_LOCKED(&worker->monitor);
    member *added = *SL_PUSH(&worker->members) = sl_alloc(sizeof *added);
    *added = (member){.name = sl_strdup(assigned->name),
                      .task = assigned->task,
                      .metrics = sl_metrics_new(),
                      .is_dismissed = true};
    return added;
}

static void free_config(sl_connector_config **config) {
    if (*config != NULL)
        sl_connector_config_free(*config);
    free(*config);
    *config = NULL;
}

static void free_member(member *self) {
    free_config(&self->config);
    sl_connector_spec_free(&self->spec);
    sl_metrics_free(self->metrics);
    free(self->name);
    free(self);
}

/* Whether the task must be started afresh. Resolving the spec may read files. */
static bool take_spec(member *self, const sl_assigned_task *assigned) {
    bool is_due = self->is_dismissed || assigned->restart_stamp != self->restart_stamp;
    if (is_due || assigned->config_stamp != self->config_stamp) {
        uint64_t digest = sl_connector_spec_digest(assigned->spec);
        is_due |=
            digest != self->digest || (self->run == NULL && self->status.phase == SL_TASK_FAILED);
        sl_connector_spec_free(&self->spec);
        self->spec = sl_connector_spec_copy(assigned->spec);
        self->digest = digest;
    }
    self->config_stamp = assigned->config_stamp;
    self->restart_stamp = assigned->restart_stamp;
    return is_due || (assigned->target == SL_TARGET_RUNNING && self->target != SL_TARGET_RUNNING);
}

/* Lets a task that is not running still show its lag, and how much retention is left. */
static sl_status read_watermark(const sl_connector_config *config, sl_store *store,
                                sl_pipeline_status *run, sl_error *err) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    if (sl_offsets_read(config, store, &position, err) != SL_OK)
        return sl_wrap(err, "read its position");
    sl_time low_watermark = position != NULL ? sl_checkpoint_reported_low_watermark(position) : 0;
    int64_t expires_ms =
        run->expires_ms != 0 && low_watermark != 0
            ? run->expires_ms + (low_watermark - run->committed_low_watermark) / SL_MILLISECOND
            : 0;
    if (expires_ms == 0 && position != NULL && position->header.retention_ms > 0)
        expires_ms = SL_MAX(sl_clock_ms() + position->header.retention_ms -
                                (sl_clock_wall() - low_watermark) / SL_MILLISECOND,
                            1);
    *run = (sl_pipeline_status){.committed_low_watermark = low_watermark,
                                .expires_ms = expires_ms,
                                .clock_offset = run->clock_offset};
    return SL_OK;
}

/* The same for its snapshot or backfill. A failure is one that read_watermark has met too. */
static sl_pending_request read_copies(const sl_connector_config *config, sl_store *store,
                                      sl_pipeline_status *run) {
    SL_AUTO(sl_backfill_standing_free) sl_backfill_standing standing = {0};
    sl_error ignored;
    if (config->task != 0 || !sl_connector_copies_tables(config) ||
        sl_backfill_standing_read(config, store, &standing, &ignored) != SL_OK)
        return SL_PENDING_NONE;
    run->copies = standing.summary;
    return standing.pending;
}

/* A run takes up the request as it opens. */
static sl_pending_request still_pending(const member *self, const sl_task_status *status) {
    return status->run.read_low_watermark == 0 ? self->pending_request : SL_PENDING_NONE;
}

static bool should_run(const sl_worker *worker, const member *self) {
    return !worker->is_stopping && !self->is_dismissed && self->target == SL_TARGET_RUNNING;
}

/* Requires the monitor. */
static void poll_run(sl_worker *worker, member *self) {
    self->status = sl_task_get_status(self->run);
    self->pending_request = still_pending(self, &self->status);
    if (sl_task_is_over(self->status.phase)) {
        sl_task_join(self->run);
        self->run = NULL;
        /* It may have been resumed while it was stopping. */
        bool is_due =
            self->state == RESTARTING || (self->state == STOPPING && should_run(worker, self));
        set_state(self, is_due ? DUE : IDLE);
        sl_monitor_notify(&worker->monitor);
    } else if (self->state == RUNNING && !should_run(worker, self)) {
        set_state(self, STOPPING);
    }
}

/* Does all that needs no I/O: stops and reaps threads, and forgets dismissed tasks. Requires the
 * monitor. */
static void advance(sl_worker *worker) {
    size_t kept = 0, sharers = 0;
    SL_FOR_EACH (each, &worker->members) {
        member *self = *each;
        if (self->run != NULL)
            poll_run(worker, self);
        if (self->is_dismissed && self->run == NULL) {
            free_member(self);
            continue;
        }
        if (self->state == DUE && !worker->is_stopping) {
            set_state(self, PREPARING);
            self->status.phase = SL_TASK_STARTING;
            self->status.error.status = SL_OK;
        }
        sharers += self->run != NULL || (self->state == PREPARING && should_run(worker, self));
        worker->members.items[kept++] = self;
    }
    worker->members.count = kept;
    /* Equal shares, so that a stalled sink starves no task but its own. */
    atomic_store(&worker->budget.share, worker->budget.total / SL_MAX(sharers, 1));
}

/* Reads files and the store, and loads plugins, before it takes the monitor. */
static void prepare(sl_worker *worker, member *self) {
    sl_task_status status = {.phase = SL_TASK_STOPPED, .run = self->status.run};
    sl_store *store = worker->setup.store;
    member_state next = IDLE;
    sl_pending_request pending_request = SL_PENDING_NONE;
    sl_connector_config *config = sl_alloc(sizeof *config);
    if (sl_connector_config_make(config, worker->setup.config, &self->spec, &status.error) ==
        SL_OK) {
        status.error.status = SL_OK;
        config->task = self->task;
        sl_error err;
        sl_status reading = read_watermark(config, store, &status.run, &err);
        pending_request = read_copies(config, store, &status.run);
        if (should_run(worker, self))
            next = RUNNING;
        else if (sl_staged_output_may_exist(config, store))
            next = STOPPING; /* Its last worker died before it could stop. */
        else if (reading != SL_OK)
            status.error = err; /* No thread will come upon it. */
    } else {
        free_config(&config);
    }
    if (status.error.status != SL_OK) {
        status.phase = SL_TASK_FAILED;
        sl_log(&(sl_log_scope){.connector = self->name}, SL_LOG_ERROR, "%s", status.error.message);
    }

    SL_LOCKED(&worker->monitor);
    free_config(&self->config);
    self->config = config;
    self->status = status;
    self->pending_request = pending_request;
    self->is_at_rest = self->target != SL_TARGET_RUNNING;
    set_state(self, next);
    if (next == IDLE)
        return;
    sl_pipeline_setup setup = {.config = config,
                               .pool = worker->pool,
                               .store = store,
                               .metrics = self->metrics,
                               .only_finishes = next == STOPPING,
                               .budget = &worker->budget};
    self->run = sl_task_start(setup, &status.run, worker->setup.wake);
}

/* Requires the monitor, and releases it before it prepares the tasks that are due. */
static void advance_and_unlock(sl_worker *worker) {
    advance(worker);
    sl_monitor_unlock(&worker->monitor);
    SL_FOR_EACH (each, &worker->members)
        if ((*each)->state == PREPARING)
            prepare(worker, *each);
}

/* The worker -----------------------------------------------------------------------------------*/

sl_worker *sl_worker_start(sl_worker_setup setup) {
    sl_worker *worker = sl_alloc(sizeof *worker);
    worker->setup = setup;
    worker->budget.total = (size_t)setup.config->worker.memory_bytes;
    size_t threads = (size_t)setup.config->worker.threads;
    worker->pool =
        sl_reader_pool_start(threads > 0 ? threads : sl_available_cores(), setup.new_loop);
    worker->next_sample_ms = sl_clock_ms() + SAMPLE_INTERVAL_MS;
    sl_monitor_init(&worker->changes);
    sl_monitor_init(&worker->monitor);
    return worker;
}

void sl_worker_apply(sl_worker *worker, const sl_assigned_task *assigned_tasks, size_t count) {
    SL_LOCKED(&worker->changes);
    SL_AUTO_FREE struct {
        member *self;
        bool is_due;
    } *taken = sl_alloc(count * sizeof *taken);
    for (size_t i = 0; i < count; i++) {
        taken[i].self = find_or_add(worker, &assigned_tasks[i]);
        taken[i].is_due = take_spec(taken[i].self, &assigned_tasks[i]);
    }

    sl_monitor_lock(&worker->monitor);
    SL_FOR_EACH (each, &worker->members)
        (*each)->is_dismissed = true;
    for (size_t i = 0; i < count; i++) {
        member *self = taken[i].self;
        self->is_dismissed = false;
        self->target = assigned_tasks[i].target;
        if (taken[i].is_due && self->state != DUE && self->state != RESTARTING)
            set_state(self, self->run != NULL ? RESTARTING : DUE);
    }
    advance_and_unlock(worker);
}

void sl_worker_poll(sl_worker *worker) {
    SL_LOCKED(&worker->changes);
    sl_monitor_lock(&worker->monitor);
    advance_and_unlock(worker);
    if (sl_clock_ms() < worker->next_sample_ms)
        return;
    worker->next_sample_ms =
        SL_MAX(worker->next_sample_ms + SAMPLE_INTERVAL_MS, sl_clock_ms() + SAMPLE_INTERVAL_MS / 2);
    SL_FOR_EACH (each, &worker->members)
        sl_metrics_sample((*each)->metrics);
}

void sl_worker_stop(sl_worker *worker) {
    SL_LOCKED(&worker->changes);
    sl_monitor_lock(&worker->monitor);
    worker->is_stopping = true;
    advance_and_unlock(worker);
}

void sl_worker_join(sl_worker *worker) {
    SL_FOR_EACH (each, &worker->members) {
        if ((*each)->run != NULL)
            sl_task_join((*each)->run);
        free_member(*each);
    }
    sl_reader_pool_stop(worker->pool);
    sl_monitor_destroy(&worker->changes);
    sl_monitor_destroy(&worker->monitor);
    free(worker->members.items);
    free(worker);
}

static bool is_of(const member *self, const char *name) {
    return name == NULL || strcmp(self->name, name) == 0;
}

void sl_worker_visit(sl_worker *worker, const char *name, sl_task_visitor *visit, void *context) {
    SL_LOCKED(&worker->monitor);
    SL_FOR_EACH (each, &worker->members) {
        const member *self = *each;
        if (self->is_dismissed || !is_of(self, name))
            continue;
        sl_task_view view = {
            .name = self->name,
            .task = self->task,
            .target = self->target,
            .config = self->config,
            .metrics = self->metrics,
            .status = self->run != NULL ? sl_task_get_status(self->run) : self->status,
            .has_run = self->run != NULL,
            .is_at_rest = self->is_at_rest,
            .is_stopping = self->state == STOPPING || self->state == RESTARTING ||
                           (self->state == PREPARING && !should_run(worker, self))};
        view.pending_request = still_pending(self, &view.status);
        visit(context, &view);
    }
}

size_t sl_worker_run_count(sl_worker *worker, const char *name) {
    SL_LOCKED(&worker->monitor);
    size_t count = 0;
    SL_FOR_EACH (each, &worker->members)
        count += (*each)->state >= PREPARING && is_of(*each, name);
    return count;
}

static bool has_dismissed(const sl_worker *worker) {
    SL_FOR_EACH (each, &worker->members)
        if ((*each)->is_dismissed && (*each)->run != NULL)
            return true;
    return false;
}

void sl_worker_await_dismissed(sl_worker *worker, int64_t deadline_ms) {
    SL_LOCKED(&worker->monitor);
    while (has_dismissed(worker) && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&worker->monitor, deadline_ms);
}
