#include "engine/status/task_events.h"

#include "base/os/clock.h"

void sl_task_events_init(sl_task_events *task_events) {
    *task_events = (sl_task_events){.closing_ms = SL_NEVER};
    sl_monitor_init(&task_events->monitor);
}

void sl_task_events_destroy(sl_task_events *task_events) {
    sl_monitor_destroy(&task_events->monitor);
}

void sl_task_events_set_closing(sl_task_events *task_events, bool closing) {
    SL_LOCKED(&task_events->monitor);
    if (closing && atomic_load(&task_events->closing_ms) == SL_NEVER)
        atomic_store(&task_events->closing_ms, sl_clock_ms());
    else if (!closing && !atomic_load(&task_events->stopping))
        atomic_store(&task_events->closing_ms, SL_NEVER);
}

void sl_task_events_stop(sl_task_events *task_events) {
    atomic_store(&task_events->stopping, true);
    sl_task_events_set_closing(task_events, true);
    sl_task_events_nudge(task_events);
}

void sl_task_events_nudge(sl_task_events *task_events) {
    SL_LOCKED(&task_events->monitor);
    task_events->nudged = true;
    sl_monitor_notify(&task_events->monitor);
}

void sl_task_events_fail(sl_task_events *task_events, const sl_error *err) {
    SL_LOCKED(&task_events->monitor);
    if (err->status > task_events->failure.status)
        task_events->failure = *err;
    task_events->nudged = true;
    sl_monitor_notify(&task_events->monitor);
}

void sl_task_events_wait(sl_task_events *task_events, int64_t deadline_ms) {
    SL_LOCKED(&task_events->monitor);
    while (!task_events->nudged && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&task_events->monitor, deadline_ms);
    task_events->nudged = false;
}

sl_status sl_task_events_take_failure(sl_task_events *task_events, sl_error *err) {
    SL_LOCKED(&task_events->monitor);
    if (task_events->failure.status == SL_OK)
        return SL_OK;
    *err = task_events->failure;
    task_events->failure.status = SL_OK;
    return err->status;
}

bool sl_task_events_closing_for(const sl_task_events *task_events, int64_t ms) {
    return sl_clock_ms() - ms >= atomic_load(&task_events->closing_ms);
}
