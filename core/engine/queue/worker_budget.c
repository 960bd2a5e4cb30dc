#include "engine/queue/worker_budget.h"

/* Whoever still waits asks again within this time. */
enum { CONTEST_MS = 1000 };

static bool take(sl_worker_budget *budget, size_t bytes) {
    size_t used = atomic_load(&budget->used), aside = atomic_load(&budget->aside);
    do {
        if (aside + bytes > budget->total / 2 || used + aside + bytes > budget->total)
            return false;
    } while (!atomic_compare_exchange_weak(&budget->aside, &aside, aside + bytes));
    return true;
}

bool sl_window_grant_renew(sl_window_grant *grant, sl_worker_budget *budget, size_t bytes,
                           bool is_needed, int64_t now_ms) {
    bool is_contested = now_ms < atomic_load(&budget->contested_until_ms);
    bool must_yield = is_contested && (!is_needed || now_ms >= grant->turn_ends_ms);
    if (grant->bytes > 0) {
        if (must_yield || bytes != grant->bytes)
            sl_window_grant_release(grant, budget);
    } else if (bytes > 0 && is_needed) {
        if (take(budget, bytes))
            *grant = (sl_window_grant){bytes, now_ms + SL_WINDOW_TURN_MS};
        else
            atomic_store(&budget->contested_until_ms, now_ms + CONTEST_MS);
    }
    return grant->bytes > 0;
}

void sl_window_grant_release(sl_window_grant *grant, sl_worker_budget *budget) {
    if (grant->bytes > 0)
        atomic_fetch_sub(&budget->aside, grant->bytes);
    grant->bytes = 0;
}

size_t sl_worker_budget_aside_of_share(const sl_worker_budget *budget) {
    double fraction = (double)atomic_load(&budget->aside) / (double)budget->total;
    return (size_t)(fraction * (double)atomic_load(&budget->share));
}
