#include "engine/reader/throttle.h"

enum {
    FIRST_POLL_MS = 1,
    LONGEST_POLL_MS = 16,
    STILL_FRONTIER_MS = 20, /* One that is being read moves more often. */
};

void sl_throttle_init(sl_throttle *throttle, sl_throttle_setup setup) {
    *throttle = (sl_throttle){setup, .poll_ms = SL_NEVER};
    TAILQ_INIT(&throttle->waiting);
    TAILQ_INIT(&throttle->ahead);
}

static sl_time frontier_of(const sl_throttle *throttle) {
    return atomic_load(&throttle->setup.read_state->frontier);
}

bool sl_throttle_is_held_by_itself(const sl_throttle *throttle, const sl_throttled *read,
                                   sl_time published) {
    if (SL_LIKELY(sl_lead_is_within_step(&read->lead)))
        return false;
    sl_time frontier = frontier_of(throttle);
    return published <= frontier && frontier < read->lead.step_start;
}

static inline bool is_too_far_ahead(const sl_throttle *throttle, sl_throttled *read) {
    const sl_throttle_setup *setup = &throttle->setup;
    if (read->share.has_overdraft)
        return false;
    if (SL_UNLIKELY(sl_budget_gate_is_full(setup->budget)) &&
        read->reached > atomic_load(&setup->read_state->gate))
        return true;
    return !sl_lead_is_within_step(&read->lead) &&
           !sl_lead_begin_step(&read->lead, read->reached,
                               (sl_lead_limits){frontier_of(throttle),
                                                sl_budget_gate_has_room(setup->budget),
                                                setup->usual_lead});
}

/* The queue that it must wait in, or NULL. */
static inline sl_throttle_queue *find_wait(sl_throttle *throttle, sl_throttled *read,
                                           bool is_its_turn) {
    const sl_throttle_setup *setup = &throttle->setup;
    if (is_too_far_ahead(throttle, read))
        return &throttle->ahead;
    read->share.is_awaited =
        setup->read_state->has_commit_order && read->reached <= frontier_of(throttle);
    bool has_room = is_its_turn && !setup->is_closed(setup->context) &&
                    sl_budget_admits(setup->budget, &read->share);
    return has_room ? NULL : &throttle->waiting;
}

static void set_wait(sl_throttled *read, sl_throttle_queue *queue) {
    if (read->waits_in != NULL)
        TAILQ_REMOVE(read->waits_in, read, link);
    read->waits_in = queue;
    if (queue != NULL)
        TAILQ_INSERT_TAIL(queue, read, link);
}

bool sl_throttle_admit(sl_throttle *throttle, sl_throttled *read) {
    /* Those that wait for room go first, or a busy partition could starve them. */
    sl_throttle_queue *queue =
        find_wait(throttle, read, TAILQ_EMPTY(&throttle->waiting) || read->share.has_overdraft);
    if (SL_LIKELY(queue == NULL))
        return true;
    if (TAILQ_EMPTY(queue) || queue == &throttle->ahead) {
        throttle->poll_interval_ms = FIRST_POLL_MS;
        throttle->poll_ms = SL_MIN(throttle->poll_ms, sl_clock_ms() + FIRST_POLL_MS);
    }
    set_wait(read, queue);
    return false;
}

static void excuse_earliest_if_still(sl_throttle *throttle, int64_t now_ms) {
    sl_time frontier = frontier_of(throttle);
    if (frontier != throttle->frontier)
        throttle->frontier_ms = now_ms;
    throttle->frontier = frontier;
    sl_throttled *earliest = TAILQ_FIRST(&throttle->ahead);
    if (earliest == NULL || now_ms - throttle->frontier_ms < STILL_FRONTIER_MS ||
        !sl_budget_gate_has_room(throttle->setup.budget))
        return;
    for (sl_throttled *each = earliest; each != NULL; each = TAILQ_NEXT(each, link))
        if (each->reached < earliest->reached)
            earliest = each;
    sl_lead_excuse(&earliest->lead);
}

static void resume_queue(sl_throttle *throttle, sl_throttle_queue *queue) {
    for (sl_throttled *read = TAILQ_FIRST(queue), *next; read != NULL; read = next) {
        next = TAILQ_NEXT(read, link);
        sl_throttle_queue *wait = find_wait(throttle, read, true);
        if (wait != queue)
            set_wait(read, wait);
        if (wait != NULL)
            continue;
        throttle->poll_interval_ms = FIRST_POLL_MS;
        throttle->setup.resume(read);
    }
}

void sl_throttle_poll(sl_throttle *throttle, int64_t now_ms) {
    throttle->poll_interval_ms = SL_MIN(throttle->poll_interval_ms * 2, LONGEST_POLL_MS);
    excuse_earliest_if_still(throttle, now_ms);
    resume_queue(throttle, &throttle->waiting);
    resume_queue(throttle, &throttle->ahead);
    throttle->poll_ms = TAILQ_EMPTY(&throttle->waiting) && TAILQ_EMPTY(&throttle->ahead)
                            ? SL_NEVER
                            : now_ms + throttle->poll_interval_ms;
}

void sl_throttle_remove(sl_throttle *throttle, sl_throttled *read) {
    sl_budget_hold(throttle->setup.budget, &read->share, 0);
    sl_window_grant_release(&read->share.window, throttle->setup.budget->worker);
    set_wait(read, NULL);
}
