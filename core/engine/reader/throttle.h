/* Which of one collector's reads may decode another message. A read waits while the budget is full,
 * or while it is too far ahead of a backfill's gate or of the frontier. Those that wait are polled,
 * less often the longer they stay, which spares the sink runners from ever waking a reader.
 * Thread: the collector's reader thread. */
#pragma once

#include <sys/queue.h>

#include "checkpoint/lead.h"
#include "engine/reader/read_state.h"

typedef TAILQ_HEAD(sl_throttle_queue, sl_throttled) sl_throttle_queue;

/* One read. Start with {.lead = sl_lead_make()}. Its user keeps the first three up to date. */
typedef struct sl_throttled {
    sl_budget_share share;
    sl_time reached; /* A stream's partition has nothing more before this. */
    sl_lead lead;    /* It counts only in commit order. */

    sl_throttle_queue *waits_in; /* NULL unless it waits. */
    TAILQ_ENTRY(sl_throttled) link;
} sl_throttled;

/* All that it points to outlives the throttle. */
typedef struct sl_throttle_setup {
    sl_budget *budget;
    const sl_read_state *read_state;
    sl_time usual_lead; /* As in checkpoint/lead.h. */

    void *context;
    bool (*is_closed)(void *context); /* No read may go on for now, whatever room there is. */
    void (*resume)(sl_throttled *read);
} sl_throttle_setup;

/* It points into itself, so it must not be moved. */
typedef struct sl_throttle {
    sl_throttle_setup setup;
    sl_throttle_queue waiting, ahead; /* They wait for room in the budget; for other partitions. */
    int64_t poll_ms;                  /* When sl_throttle_poll is due, or SL_NEVER. */
    int64_t poll_interval_ms;
    sl_time frontier;    /* As the last poll found it, */
    int64_t frontier_ms; /* and since when. */
} sl_throttle;

void sl_throttle_init(sl_throttle *throttle, sl_throttle_setup setup);

/* After false, the read waits until it is resumed. */
bool sl_throttle_admit(sl_throttle *throttle, sl_throttled *read);
/* Whether the read would wait for a frontier that it holds back itself, since the read state has it
 * only at `published`. */
bool sl_throttle_is_held_by_itself(const sl_throttle *throttle, const sl_throttled *read,
                                   sl_time published);
/* Resumes those that may go on. */
void sl_throttle_poll(sl_throttle *throttle, int64_t now_ms);
/* For a read that is over. Gives back its share of the budget. */
void sl_throttle_remove(sl_throttle *throttle, sl_throttled *read);
