/* The lineage's head, shared: reader threads fold marks into it, and the connector's thread starts
 * what they allow. Thread: any, concurrently. */
#pragma once

#include "checkpoint/scheduler.h"
#include "engine/queue/queue.h"
#include "engine/status/task_events.h"

typedef struct sl_head {
    sl_queue *queue;
    sl_signals *signals;
    sl_monitor monitor; /* Guards the rest. Taken before the queue's, never after. */
    sl_checkpoint *checkpoint;
    bool broken; /* A fold failed, and nothing more may reach the lanes. */
} sl_head;

/* Owns: takes the checkpoint. */
void sl_head_init(sl_head *head, sl_checkpoint *checkpoint, sl_queue *queue, sl_signals *signals);
void sl_head_destroy(sl_head *head);

/* Puts the parcel in every lane and folds its marks, as one step: so no child is started before its
 * parents' ends are queued. Owns: takes the parcel. */
void sl_head_publish(sl_head *head, sl_parcel *parcel);

/* sl_lineage_may_move_in. */
bool sl_head_may_move_in(sl_head *head, const char *token, sl_time time,
                         const sl_string_list *sources);
/* sl_lineage_advance. `start` runs under the lock. */
sl_lineage_state sl_head_advance(sl_head *head, sl_time end, sl_partition_starter *start,
                                 void *context, sl_time *floor);
typedef void sl_scan_viewer(void *context, const sl_assignment *scans, size_t count);
/* Shows the unfinished scans, with their cursors alone, under the lock. */
void sl_head_view_scans(sl_head *head, sl_scan_viewer *view, void *context);
enum { SL_CENSUS_SLOWEST = 5, SL_SHOWN_TOKEN_BYTES = 256 };

typedef struct sl_partition_view {
    char token[SL_SHOWN_TOKEN_BYTES];
    sl_time position;
    bool is_reading;
} sl_partition_view;

typedef struct sl_census {
    size_t reading, waiting, finished;
    sl_partition_view slowest[SL_CENSUS_SLOWEST]; /* Of the unfinished, the slowest first. */
    size_t slowest_count;
} sl_census;

/* Of that task's partitions. */
void sl_head_take_census(sl_head *head, uint32_t task, uint32_t task_count, sl_census *census);
/* Says which partition holds the floor back and why, and who is parked for it. Owns: the caller. */
char *sl_head_describe_slowest(sl_head *head, sl_time end, uint32_t task_count);
