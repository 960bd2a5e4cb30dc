#include "engine/status/task_events.h"

#include "base/os/clock.h"

void sl_signals_init(sl_signals *signals) {
    *signals = (sl_signals){.closing_ms = SL_NEVER};
    sl_monitor_init(&signals->monitor);
}

void sl_signals_destroy(sl_signals *signals) {
    sl_monitor_destroy(&signals->monitor);
}

void sl_signals_set_closing(sl_signals *signals, bool closing) {
    SL_LOCKED(&signals->monitor);
    if (closing && atomic_load(&signals->closing_ms) == SL_NEVER)
        atomic_store(&signals->closing_ms, sl_clock_ms());
    else if (!closing && !atomic_load(&signals->stopping))
        atomic_store(&signals->closing_ms, SL_NEVER);
}

void sl_signals_stop(sl_signals *signals) {
    atomic_store(&signals->stopping, true);
    sl_signals_set_closing(signals, true);
    sl_signals_nudge(signals);
}

void sl_signals_nudge(sl_signals *signals) {
    SL_LOCKED(&signals->monitor);
    signals->nudged = true;
    sl_monitor_notify(&signals->monitor);
}

void sl_signals_fail(sl_signals *signals, const sl_error *err) {
    SL_LOCKED(&signals->monitor);
    if (err->status > signals->failure.status)
        signals->failure = *err;
    signals->nudged = true;
    sl_monitor_notify(&signals->monitor);
}

void sl_signals_wait(sl_signals *signals, int64_t deadline_ms) {
    SL_LOCKED(&signals->monitor);
    while (!signals->nudged && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&signals->monitor, deadline_ms);
    signals->nudged = false;
}

sl_status sl_signals_take_failure(sl_signals *signals, sl_error *err) {
    SL_LOCKED(&signals->monitor);
    if (signals->failure.status == SL_OK)
        return SL_OK;
    *err = signals->failure;
    signals->failure.status = SL_OK;
    return err->status;
}

bool sl_signals_closing_for(const sl_signals *signals, int64_t ms) {
    return sl_clock_ms() - ms >= atomic_load(&signals->closing_ms);
}
