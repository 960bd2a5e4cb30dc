#include "engine/recovery/task_assignment.h"

#include "base/os/clock.h"
#include "engine/recovery/backfill_request.h"
#include "engine/recovery/copy_planning.h"
#include "engine/recovery/rescale.h"

enum { WAIT_MS = 30000, POLL_MS = 20, LEAVER_POLL_MS = 100 };

static bool fits(const sl_checkpoint_header *header, const sl_connector_config *config,
                 const sl_sink_config *sink) {
    if (header->is_reset || header->must_rescale || header->tasks != config->task_count ||
        header->sinks.count != config->sinks.count || strcmp(header->sink_type, sink->type) != 0)
        return false;
    SL_FOR_EACH (each, &config->sinks)
        if (!sl_string_list_has(&header->sinks, each->name))
            return false;
    return true;
}

uint64_t sl_task_assignment_latest_epoch(const sl_startup *startup) {
    uint64_t latest = 0;
    SL_FOR_EACH (resumed, &startup->resume_sinks)
        if (resumed->stored != NULL)
            latest = SL_MAX(latest, resumed->stored->header.assignment_epoch);
    return latest;
}

uint64_t sl_task_assignment_epoch(const sl_startup *startup) {
    const sl_connector_config *config = startup->config;
    uint64_t latest = sl_task_assignment_latest_epoch(startup);
    for (size_t i = 0; i < config->sinks.count; i++) {
        const sl_checkpoint *stored = startup->resume_sinks.items[i].stored;
        if (stored == NULL || stored->header.assignment_epoch != latest ||
            sl_checkpoint_has_snapshot_scans(stored) ||
            !fits(&stored->header, config, &config->sinks.items[i]))
            return 0;
    }
    return latest;
}

/* One task by itself can change its sinks as it starts. A former sink counts only if it has the
 * latest assignment epoch. */
static bool must_rescale(const sl_startup *first) {
    if (first->config->task_count > 1)
        return sl_task_assignment_epoch(first) == 0;
    uint64_t latest = sl_task_assignment_latest_epoch(first);
    SL_FOR_EACH (resumed, &first->resume_sinks) {
        const sl_checkpoint *stored = resumed->stored;
        if (stored != NULL &&
            (resumed->type != NULL || stored->header.assignment_epoch == latest) &&
            (stored->header.must_rescale || stored->header.tasks > 1))
            return true;
    }
    return false;
}

static sl_status check_assigned(const sl_connector_config *config, sl_store *store, sl_error *err) {
    sl_connector_config first_config = sl_connector_config_for(config, 0);
    SL_AUTO(sl_startup_free) sl_startup first = {.config = &first_config, .store = store};
    SL_AUTO(sl_startup_free) sl_startup own = {.config = config, .store = store};
    SL_TRY(sl_startup_read_store(&first, err));
    SL_TRY(sl_startup_read_store(&own, err));
    if (sl_task_assignment_epoch(&own) == 0 ||
        sl_task_assignment_epoch(&own) != sl_task_assignment_epoch(&first))
        return sl_fail(err, SL_RETRY,
                       "task 0 has yet to assign the partitions for these tasks and sinks; its "
                       "status says why");
    return SL_OK;
}

/* Without a claim, since rescaling would fence that. */
static sl_status await_assignment(const sl_connector_config *config, sl_store *store,
                                  sl_task_events *task_events, sl_error *err) {
    int64_t deadline_ms = sl_clock_ms() + WAIT_MS;
    for (;;) {
        uint64_t seen = sl_store_revision(store, config->name, 0) +
                        sl_store_revision(store, config->name, config->task);
        sl_status status = check_assigned(config, store, err);
        if (status != SL_RETRY)
            return status;
        while (seen == sl_store_revision(store, config->name, 0) +
                           sl_store_revision(store, config->name, config->task) &&
               sl_clock_ms() < deadline_ms && !atomic_load(&task_events->stopping))
            sl_task_events_wait(task_events, sl_clock_ms() + POLL_MS);
        if (sl_clock_ms() >= deadline_ms || atomic_load(&task_events->stopping))
            return status;
    }
}

/* One that is no longer configured, and that only its old run can finish. NULL if there is none. */
static const char *find_unfinished_leaver(const sl_startup *task) {
    uint64_t latest = sl_task_assignment_latest_epoch(task);
    SL_FOR_EACH (resumed, &task->resume_sinks) {
        const sl_checkpoint *stored = resumed->stored;
        if (stored != NULL && stored->header.assignment_epoch == latest &&
            stored->header.has_staged_output &&
            (resumed->type == NULL || strcmp(resumed->type, stored->header.sink_type) != 0))
            return resumed->name;
    }
    return NULL;
}

/* The old tasks hear of a change when task 0 does, and must not be fenced while they finish a sink
 * that is leaving. */
static void await_leavers(const sl_connector_config *config, sl_store *store,
                          sl_task_events *task_events) {
    int64_t deadline_ms = sl_clock_ms() + config->worker->shutdown_timeout_ms;
    for (uint32_t task = 0, count = 1; task < count && !atomic_load(&task_events->stopping);) {
        sl_connector_config of_task = sl_connector_config_for(config, task);
        SL_AUTO(sl_startup_free) sl_startup old = {.config = &of_task, .store = store};
        sl_error err;
        if (sl_startup_read_store(&old, &err) == SL_FATAL || (task == 0 && !must_rescale(&old)))
            return;
        count = old.saved.task_count;
        const char *leaver = find_unfinished_leaver(&old);
        if (leaver != NULL && sl_clock_ms() < deadline_ms) {
            sl_task_events_wait(task_events, sl_clock_ms() + LEAVER_POLL_MS);
            continue;
        }
        if (leaver != NULL)
            sl_log(
                &(sl_log_scope){config->name, leaver, true, task}, SL_LOG_WARN,
                "was not stopped cleanly; its last changes stay unfinished until it is put back");
        task++;
    }
}

static void nudge(void *task_events) {
    sl_task_events_nudge(task_events);
}

/* Whether a backfill request waits that could be taken up now. */
static sl_status find_request(const sl_startup *first, bool *is_waiting, sl_error *err) {
    json_auto_t *request = NULL;
    SL_TRY(sl_backfill_request_load(first->store, first->config->name, &request, err));
    SL_FOR_EACH (resumed, &first->resume_sinks)
        *is_waiting |= resumed->type != NULL && resumed->stored != NULL &&
                       !sl_checkpoint_is_in_snapshot(resumed->stored) &&
                       resumed->stored->copies.request < sl_backfill_request_id(request);
    return SL_OK;
}

static bool has_unwanted_copy(const sl_startup *first) {
    for (size_t i = 0; i < first->config->sinks.count; i++) {
        const sl_checkpoint *stored = first->resume_sinks.items[i].stored;
        if (stored != NULL &&
            sl_find_unwanted_copy(&first->config->sinks.items[i], &stored->copies) != NULL)
            return true;
    }
    return false;
}

sl_status sl_task_assignment_enter(sl_startup *startup, sl_store *store, sl_error *err) {
    const sl_connector_config *config = startup->config;
    sl_task_events *task_events = startup->task_events;
    sl_claim claim = {.connector = config->name,
                      .task = config->task,
                      .assigned_of = config->task_count,
                      .interrupted = &task_events->stopping,
                      .on_peer_commit = nudge,
                      .context = task_events};
    if (config->task > 0)
        SL_TRY(await_assignment(config, store, task_events, err));
    else if (sl_is_clustered(config->worker))
        await_leavers(config, store, task_events);
    SL_TRY(sl_store_claim(store, &claim, &startup->store, err));
    if (config->task > 0)
        return check_assigned(config, startup->store, err);

    SL_AUTO(sl_startup_free)
    sl_startup first = {
        config,           startup->store,         task_events,
        startup->metrics, startup->first_attempt, .must_replan = startup->must_replan};
    SL_TRY(sl_startup_read_store(&first, err));
    bool must_plan = startup->must_replan || has_unwanted_copy(&first);
    if (config->task_count > 1)
        SL_TRY(find_request(&first, &must_plan, err));
    if (!must_rescale(&first) && !(must_plan && config->task_count > 1))
        return SL_OK;
    startup->must_replan = false;
    return sl_rescale(&first, err);
}

sl_status sl_task_assignment_confirm(const sl_startup *startup, sl_error *err) {
    for (size_t i = 0; i < startup->config->sinks.count; i++) {
        const sl_sink_checkpoints *resumed = &startup->resume_sinks.items[i];
        if (SL_MAX(resumed->chosen->header.tasks, 1) != startup->config->task_count)
            return sl_fail(
                err, SL_RETRY,
                "sink \"%s\" was last written by %u tasks, whose positions must be joined first",
                resumed->name, resumed->chosen->header.tasks);
    }
    return SL_OK;
}
