/* One FIFO of batches that all of a connector's sink runners read, each at its own pace. A batch
 * counts against the budget until the slowest has passed it, and is then kept for reuse. Pushing
 * never waits: readers ask the budget first. Thread: any, concurrently; one thread for each sink
 * runner. */
#pragma once

#include "engine/queue/batch.h"
#include "engine/queue/memory_budget.h"

typedef struct sl_queue sl_queue;

/* The budget must outlive the queue. */
sl_queue *sl_queue_new(size_t sink_count, sl_budget *budget);
/* Frees queued batches. Thread: after all other users are done. */
void sl_queue_destroy(sl_queue *queue);

/* The size at which a batch should be pushed. */
size_t sl_queue_batch_bytes(const sl_queue *queue);
/* An empty batch. Owns: the caller pushes or frees it. */
sl_record_batch *sl_queue_new_batch(sl_queue *queue);
/* Owns: takes the batch. */
void sl_queue_push(sl_queue *queue, sl_record_batch *batch);
/* Says that nothing more will be pushed. */
void sl_queue_close(sl_queue *queue);

/* The sink runner's next batch. NULL at the deadline, or with *ended set once the queue is closed
 * and the sink runner has passed everything. */
sl_record_batch *sl_queue_peek(sl_queue *queue, size_t sink_index, int64_t deadline_ms,
                               bool *ended);
/* Moves the sink runner past the batch that it has peeked at, which it must not use again. */
void sl_queue_pass(sl_queue *queue, size_t sink_index);

/* If the budget is full and a sink runner has yet to pass the oldest batch, says which. */
bool sl_queue_find_laggard(sl_queue *queue, size_t *sink_index);
