#include "engine/queue/queue.h"

#include "base/os/clock.h"

enum {
    /* Large enough to make the hand-over's lock and wake-up nothing per record, and small enough to
     * stay in the processor's cache. */
    LARGEST_BATCH_BYTES = 256 << 10,
    SMALLEST_BATCH_BYTES = 4 << 10,
    BATCHES_IN_SMALL_BUDGET = 16,
    MAX_SPARES = 64,
};

struct sl_queue {
    sl_budget *budget;
    size_t sink_count;

    sl_monitor monitor; /* Guards the rest. */
    sl_record_batch *oldest, *newest;
    sl_record_batch *cursors[SL_MAX_SINKS]; /* NULL for a sink runner that has passed everything. */
    bool closed;
    sl_record_batch *spares;
    size_t spare_count, spare_bytes;
};

sl_queue *sl_queue_new(size_t sink_count, sl_budget *budget) {
    sl_queue *queue = sl_alloc(sizeof *queue);
    queue->budget = budget;
    queue->sink_count = sink_count;
    sl_monitor_init(&queue->monitor);
    return queue;
}

static void free_chain(sl_record_batch *batch) {
    for (sl_record_batch *next; batch != NULL; batch = next) {
        next = batch->next;
        sl_record_batch_free(batch);
    }
}

void sl_queue_destroy(sl_queue *queue) {
    free_chain(queue->oldest);
    free_chain(queue->spares);
    sl_monitor_destroy(&queue->monitor);
    free(queue);
}

size_t sl_queue_batch_bytes(const sl_queue *queue) {
    size_t share = queue->budget->limit / BATCHES_IN_SMALL_BUDGET;
    return SL_MAX(SL_MIN(share, LARGEST_BATCH_BYTES), SMALLEST_BATCH_BYTES);
}

sl_record_batch *sl_queue_new_batch(sl_queue *queue) {
    SL_LOCKED(&queue->monitor);
    sl_record_batch *batch = queue->spares;
    if (batch == NULL)
        return sl_record_batch_new(queue->sink_count);
    queue->spares = batch->next;
    queue->spare_count--;
    queue->spare_bytes -= batch->charged_bytes;
    return batch;
}

void sl_queue_push(sl_queue *queue, sl_record_batch *batch) {
    batch->next = NULL;
    batch->sinks_left = queue->sink_count;
    batch->charged_bytes = sl_record_batch_footprint(batch);
    atomic_fetch_add(&queue->budget->queued, batch->charged_bytes);

    sl_monitor_lock(&queue->monitor);
    *(queue->oldest != NULL ? &queue->newest->next : &queue->oldest) = batch;
    queue->newest = batch;
    for (size_t sink_index = 0; sink_index < queue->sink_count; sink_index++)
        if (queue->cursors[sink_index] == NULL)
            queue->cursors[sink_index] = batch;
    sl_monitor_unlock(&queue->monitor);
    sl_monitor_notify(&queue->monitor);
}

void sl_queue_close(sl_queue *queue) {
    SL_LOCKED(&queue->monitor);
    queue->closed = true;
    sl_monitor_notify(&queue->monitor);
}

sl_record_batch *sl_queue_peek(sl_queue *queue, size_t sink_index, int64_t deadline_ms,
                               bool *ended) {
    SL_LOCKED(&queue->monitor);
    while (queue->cursors[sink_index] == NULL && !queue->closed && sl_clock_ms() < deadline_ms)
        sl_monitor_wait(&queue->monitor, deadline_ms);
    *ended = queue->cursors[sink_index] == NULL && queue->closed;
    return queue->cursors[sink_index];
}

/* Spares are used before anything new is made, so they never add to the peak. One that a large row
 * has swollen is let go. */
static bool is_worth_keeping(const sl_queue *queue, const sl_record_batch *batch) {
    return queue->spare_count < MAX_SPARES &&
           batch->charged_bytes <= 4 * sl_queue_batch_bytes(queue) &&
           queue->spare_bytes + batch->charged_bytes <= queue->budget->limit / 4;
}

void sl_queue_pass(sl_queue *queue, size_t sink_index) {
    SL_LOCKED(&queue->monitor);
    sl_record_batch *batch = queue->cursors[sink_index];
    queue->cursors[sink_index] = batch->next;
    if (--batch->sinks_left > 0)
        return;
    queue->oldest = batch->next;
    atomic_fetch_sub(&queue->budget->queued, batch->charged_bytes);
    if (!is_worth_keeping(queue, batch)) {
        sl_record_batch_free(batch);
        return;
    }
    sl_record_batch_clear(batch);
    batch->next = queue->spares;
    queue->spares = batch;
    queue->spare_count++;
    queue->spare_bytes += batch->charged_bytes;
}

bool sl_queue_find_laggard(sl_queue *queue, size_t *sink_index) {
    SL_LOCKED(&queue->monitor);
    if (queue->oldest == NULL || sl_budget_has_room(queue->budget))
        return false;
    for (*sink_index = 0; queue->cursors[*sink_index] != queue->oldest;)
        ++*sink_index;
    return true;
}
