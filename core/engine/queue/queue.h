/* One FIFO of parcels that all of a connector's lanes read, each at its own pace. A parcel counts
 * against the budget until the slowest has passed it, and is then kept for reuse. Pushing never
 * waits: readers ask the budget first. Thread: any, concurrently; one thread for each lane. */
#pragma once

#include "engine/queue/batch.h"
#include "engine/queue/memory_budget.h"

typedef struct sl_queue sl_queue;

/* The budget must outlive the queue. */
sl_queue *sl_queue_new(size_t lane_count, sl_budget *budget);
/* Frees queued parcels. Thread: after all other users are done. */
void sl_queue_destroy(sl_queue *queue);

/* The size at which a parcel should be pushed. */
size_t sl_queue_parcel_bytes(const sl_queue *queue);
/* An empty parcel. Owns: the caller pushes or frees it. */
sl_parcel *sl_queue_new_parcel(sl_queue *queue);
/* Owns: takes the parcel. */
void sl_queue_push(sl_queue *queue, sl_parcel *parcel);
/* Says that nothing more will be pushed. */
void sl_queue_close(sl_queue *queue);

/* The lane's next parcel. NULL at the deadline, or with *ended set once the queue is closed and the
 * lane has passed everything. */
sl_parcel *sl_queue_peek(sl_queue *queue, size_t lane, int64_t deadline_ms, bool *ended);
/* Moves the lane past the parcel that it has peeked at, which it must not use again. */
void sl_queue_pass(sl_queue *queue, size_t lane);

/* If the budget is full and a lane has yet to pass the oldest parcel, says which. */
bool sl_queue_find_laggard(sl_queue *queue, size_t *lane);
