#include "engine/task/worker.h"

#include "base/os/clock.h"
#include "engine/recovery/offsets.h"
#include "engine/recovery/staged_output.h"

enum { SAMPLE_INTERVAL_MS = 1000 };

const char *const sl_target_names[] = {"RUNNING", "PAUSED", "STOPPED", NULL};

/* One task. It outlives its dismissal until its run is over, so a task never has two. */
typedef struct member {
    char *name;
    uint32_t task;
    sl_target target;
    sl_connector_spec spec;
    uint64_t config_stamp, restart_stamp;
    uint64_t digest; /* Of the spec, resolved. */
    sl_metrics *metrics;

    sl_connector_config *config; /* NULL if it could not be made. */
    sl_task *run;
    sl_task_status status; /* Without a run, how the last one ended. */
    bool is_dismissed, is_listed, is_stopping;
    bool is_due; /* It is to be started afresh, also if it has ended. */
} member;

struct sl_worker {
    sl_worker_setup setup;
    sl_pool *pool;
    atomic_size_t memory_share;

    sl_monitor monitor; /* Guards the rest. */
    SL_VECTOR(member *) members;
    bool is_stopping;
    int64_t next_sample_ms;
};

/* Members. All of this requires the lock. ------------------------------------------------------*/

static member *find_or_add(sl_worker *worker, const sl_assigned_task *assigned_task) {
    SL_FOR_EACH (each, &worker->members)
        if ((*each)->task == assigned_task->task && strcmp((*each)->name, assigned_task->name) == 0)
            return *each;
    member *added = *SL_PUSH(&worker->members) = sl_alloc(sizeof *added);
    *added = (member){.name = sl_strdup(assigned_task->name),
                      .task = assigned_task->task,
                      .metrics = sl_metrics_new(),
                      .is_dismissed = true};
    return added;
}

static void drop_config(member *self) {
    if (self->config != NULL)
        sl_connector_config_free(self->config);
    free(self->config);
    self->config = NULL;
}

static void free_member(member *self) {
    drop_config(self);
    sl_connector_spec_free(&self->spec);
    sl_metrics_free(self->metrics);
    free(self->name);
    free(self);
}

static void take_assigned_task(member *self, const sl_assigned_task *assigned_task) {
    if (self->is_dismissed || assigned_task->config_stamp != self->config_stamp ||
        assigned_task->restart_stamp != self->restart_stamp) {
        uint64_t digest = sl_connector_spec_digest(assigned_task->spec);
        self->is_due |= self->is_dismissed || assigned_task->restart_stamp != self->restart_stamp ||
                        digest != self->digest ||
                        (self->run == NULL && self->status.phase == SL_TASK_FAILED);
        sl_connector_spec_free(&self->spec);
        self->spec = sl_connector_spec_copy(assigned_task->spec);
        self->digest = digest;
    }
    self->is_due |= assigned_task->target == SL_TARGET_RUNNING && self->target != SL_TARGET_RUNNING;
    self->target = assigned_task->target;
    self->config_stamp = assigned_task->config_stamp;
    self->restart_stamp = assigned_task->restart_stamp;
    self->is_dismissed = false;
    self->is_listed = true;
}

/* So that one that is not running still shows its lag, and how much retention is left. */
static void read_watermark(const sl_worker *worker, member *self) {
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    sl_error ignored;
    sl_pipeline_status *run = &self->status.run;
    if (sl_offsets_read(self->config, worker->setup.store, &position, &ignored) != SL_OK)
        return;
    sl_time low_watermark = position != NULL ? position->low_watermark : 0;
    int64_t expires_ms =
        run->expires_ms != 0 && low_watermark != 0
            ? run->expires_ms + (low_watermark - run->committed_low_watermark) / SL_MILLISECOND
            : 0;
    if (expires_ms == 0 && position != NULL && position->header.retention_ms > 0 &&
        low_watermark >= position->header.start)
        expires_ms = SL_MAX(sl_clock_ms() + position->header.retention_ms -
                                (sl_clock_wall() - low_watermark) / SL_MILLISECOND,
                            1);
    *run = (sl_pipeline_status){.committed_low_watermark = low_watermark,
                                .expires_ms = expires_ms,
                                .clock_offset = run->clock_offset};
}

static void remake_config(const sl_worker *worker, member *self) {
    drop_config(self);
    self->config = sl_alloc(sizeof *self->config);
    self->status.phase = SL_TASK_STOPPED;
    if (sl_connector_config_make(self->config, worker->setup.config, &self->spec,
                                 &self->status.error) == SL_OK) {
        self->status.error.status = SL_OK;
        self->config->task = self->task;
        read_watermark(worker, self);
        return;
    }
    drop_config(self);
    self->status.phase = SL_TASK_FAILED;
    sl_log(&(sl_log_scope){.connector = self->name}, SL_LOG_ERROR, "%s",
           self->status.error.message);
}

static bool should_run(const sl_worker *worker, const member *self) {
    return !worker->is_stopping && !self->is_dismissed && self->target == SL_TARGET_RUNNING;
}

static void poll_run(sl_worker *worker, member *self) {
    self->status = sl_task_get_status(self->run);
    if (sl_task_is_over(self->status.phase)) {
        sl_task_join(self->run);
        self->run = NULL;
        /* It may have been resumed while it was stopping. */
        self->is_due |= self->is_stopping && should_run(worker, self);
        self->is_stopping = false;
        sl_monitor_notify(&worker->monitor);
    } else if (!self->is_stopping && (!should_run(worker, self) || self->is_due)) {
        self->is_stopping = true;
        sl_task_stop(self->run);
    }
}

static void poll_member(sl_worker *worker, member *self) {
    if (self->run != NULL)
        poll_run(worker, self);
    if (self->run != NULL || !self->is_due || self->is_dismissed || worker->is_stopping)
        return;
    self->is_due = false;
    remake_config(worker, self);
    if (self->config == NULL)
        return;
    /* Its last worker may have died before it could stop. This counts as the rest of that stop. */
    self->is_stopping =
        !should_run(worker, self) && sl_staged_output_exists(self->config, worker->setup.store);
    if (!should_run(worker, self) && !self->is_stopping)
        return;
    sl_pipeline_setup setup = {.config = self->config,
                               .pool = worker->pool,
                               .store = worker->setup.store,
                               .metrics = self->metrics,
                               .only_finishes = self->is_stopping,
                               .memory_bytes = &worker->memory_share};
    self->status.phase = SL_TASK_STARTING;
    self->run = sl_task_start(setup, &self->status.run, worker->setup.wake);
}

static void poll(sl_worker *worker) {
    /* Equal shares, so that a stalled sink starves no task but its own. */
    size_t sharers = 0;
    SL_FOR_EACH (each, &worker->members)
        sharers += (*each)->run != NULL || ((*each)->is_due && should_run(worker, *each));
    atomic_store(&worker->memory_share,
                 (size_t)worker->setup.config->worker.memory_bytes / SL_MAX(sharers, 1));

    size_t kept = 0;
    for (size_t i = 0; i < worker->members.count; i++) {
        member *self = worker->members.items[i];
        poll_member(worker, self);
        if (self->is_dismissed && self->run == NULL)
            free_member(self);
        else
            worker->members.items[kept++] = self;
    }
    worker->members.count = kept;
}

/* The worker -----------------------------------------------------------------------------------*/

sl_worker *sl_worker_start(sl_worker_setup setup) {
    sl_worker *worker = sl_alloc(sizeof *worker);
    worker->setup = setup;
    size_t threads = (size_t)setup.config->worker.threads;
    worker->pool = sl_pool_start(threads > 0 ? threads : sl_available_cores(), setup.new_loop);
    worker->next_sample_ms = sl_clock_ms() + SAMPLE_INTERVAL_MS;
    sl_monitor_init(&worker->monitor);
    return worker;
}

void sl_worker_apply(sl_worker *worker, const sl_assigned_task *assigned_tasks, size_t count) {
    SL_LOCKED(&worker->monitor);
    for (size_t i = 0; i < count; i++)
        take_assigned_task(find_or_add(worker, &assigned_tasks[i]), &assigned_tasks[i]);
    SL_FOR_EACH (each, &worker->members) {
        (*each)->is_dismissed = !(*each)->is_listed;
        (*each)->is_listed = false;
    }
    poll(worker);
}

void sl_worker_poll(sl_worker *worker) {
    SL_LOCKED(&worker->monitor);
    poll(worker);
    if (sl_clock_ms() < worker->next_sample_ms)
        return;
    worker->next_sample_ms =
        SL_MAX(worker->next_sample_ms + SAMPLE_INTERVAL_MS, sl_clock_ms() + SAMPLE_INTERVAL_MS / 2);
    SL_FOR_EACH (each, &worker->members)
        sl_metrics_sample((*each)->metrics);
}

void sl_worker_stop(sl_worker *worker) {
    SL_LOCKED(&worker->monitor);
    worker->is_stopping = true;
    poll(worker);
}

void sl_worker_join(sl_worker *worker) {
    SL_FOR_EACH (each, &worker->members) {
        if ((*each)->run != NULL)
            sl_task_join((*each)->run);
        free_member(*each);
    }
    sl_pool_stop(worker->pool);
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
        sl_task_view view = {.name = self->name,
                             .task = self->task,
                             .target = self->target,
                             .config = self->config,
                             .metrics = self->metrics,
                             .status =
                                 self->run != NULL ? sl_task_get_status(self->run) : self->status,
                             .has_run = self->run != NULL,
                             .is_stopping = self->is_stopping};
        visit(context, &view);
    }
}

size_t sl_worker_run_count(sl_worker *worker, const char *name) {
    SL_LOCKED(&worker->monitor);
    size_t count = 0;
    SL_FOR_EACH (each, &worker->members)
        count += (*each)->run != NULL && is_of(*each, name);
    return count;
}

static bool has_dismissed(const sl_worker *worker) {
    SL_FOR_EACH (each, &worker->members)
        if ((*each)->is_dismissed)
            return true;
    return false;
}

void sl_worker_await_dismissed(sl_worker *worker, int64_t deadline_ms) {
    SL_LOCKED(&worker->monitor);
    while (has_dismissed(worker) && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&worker->monitor, deadline_ms);
}
