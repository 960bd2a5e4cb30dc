#include "engine/queue/queue.h"

#include "base/os/clock.h"

enum {
    /* Large enough to make the hand-over's lock and wake-up nothing per record, and small enough to
     * stay in the processor's cache. */
    LARGEST_PARCEL_BYTES = 256 << 10,
    SMALLEST_PARCEL_BYTES = 4 << 10,
    PARCELS_IN_SMALL_BUDGET = 16,
    MAX_SPARES = 64,
};

struct sl_queue {
    sl_budget *budget;
    size_t lane_count;

    sl_monitor monitor; /* Guards the rest. */
    sl_parcel *oldest, *newest;
    sl_parcel *cursors[SL_MAX_SINKS]; /* NULL for a lane that has passed everything. */
    bool closed;
    sl_parcel *spares;
    size_t spare_count, spare_bytes;
};

sl_queue *sl_queue_new(size_t lane_count, sl_budget *budget) {
    sl_queue *queue = sl_alloc(sizeof *queue);
    queue->budget = budget;
    queue->lane_count = lane_count;
    sl_monitor_init(&queue->monitor);
    return queue;
}

static void free_chain(sl_parcel *parcel) {
    for (sl_parcel *next; parcel != NULL; parcel = next) {
        next = parcel->next;
        sl_parcel_free(parcel);
    }
}

void sl_queue_destroy(sl_queue *queue) {
    free_chain(queue->oldest);
    free_chain(queue->spares);
    sl_monitor_destroy(&queue->monitor);
    free(queue);
}

size_t sl_queue_parcel_bytes(const sl_queue *queue) {
    size_t share = queue->budget->limit / PARCELS_IN_SMALL_BUDGET;
    return SL_MAX(SL_MIN(share, LARGEST_PARCEL_BYTES), SMALLEST_PARCEL_BYTES);
}

sl_parcel *sl_queue_new_parcel(sl_queue *queue) {
    SL_LOCKED(&queue->monitor);
    sl_parcel *parcel = queue->spares;
    if (parcel == NULL)
        return sl_parcel_new(queue->lane_count);
    queue->spares = parcel->next;
    queue->spare_count--;
    queue->spare_bytes -= parcel->charged_bytes;
    return parcel;
}

void sl_queue_push(sl_queue *queue, sl_parcel *parcel) {
    parcel->next = NULL;
    parcel->lanes_left = queue->lane_count;
    parcel->charged_bytes = sl_parcel_footprint(parcel);
    atomic_fetch_add(&queue->budget->queued, parcel->charged_bytes);

    sl_monitor_lock(&queue->monitor);
    *(queue->oldest != NULL ? &queue->newest->next : &queue->oldest) = parcel;
    queue->newest = parcel;
    for (size_t lane = 0; lane < queue->lane_count; lane++)
        if (queue->cursors[lane] == NULL)
            queue->cursors[lane] = parcel;
    sl_monitor_unlock(&queue->monitor);
    sl_monitor_notify(&queue->monitor);
}

void sl_queue_close(sl_queue *queue) {
    SL_LOCKED(&queue->monitor);
    queue->closed = true;
    sl_monitor_notify(&queue->monitor);
}

sl_parcel *sl_queue_peek(sl_queue *queue, size_t lane, int64_t deadline_ms, bool *ended) {
    SL_LOCKED(&queue->monitor);
    while (queue->cursors[lane] == NULL && !queue->closed && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&queue->monitor, deadline_ms);
    *ended = queue->cursors[lane] == NULL && queue->closed;
    return queue->cursors[lane];
}

/* Spares are used before anything new is made, so they never add to the peak. One that a large row
 * has swollen is let go. */
static bool is_worth_keeping(const sl_queue *queue, const sl_parcel *parcel) {
    return queue->spare_count < MAX_SPARES &&
           parcel->charged_bytes <= 4 * sl_queue_parcel_bytes(queue) &&
           queue->spare_bytes + parcel->charged_bytes <= queue->budget->limit / 4;
}

void sl_queue_pass(sl_queue *queue, size_t lane) {
    SL_LOCKED(&queue->monitor);
    sl_parcel *parcel = queue->cursors[lane];
    queue->cursors[lane] = parcel->next;
    if (--parcel->lanes_left > 0)
        return;
    queue->oldest = parcel->next;
    atomic_fetch_sub(&queue->budget->queued, parcel->charged_bytes);
    if (!is_worth_keeping(queue, parcel)) {
        sl_parcel_free(parcel);
        return;
    }
    sl_parcel_clear(parcel);
    parcel->next = queue->spares;
    queue->spares = parcel;
    queue->spare_count++;
    queue->spare_bytes += parcel->charged_bytes;
}

bool sl_queue_find_laggard(sl_queue *queue, size_t *lane) {
    SL_LOCKED(&queue->monitor);
    if (queue->oldest == NULL || sl_budget_has_room(queue->budget))
        return false;
    for (*lane = 0; queue->cursors[*lane] != queue->oldest;)
        ++*lane;
    return true;
}
