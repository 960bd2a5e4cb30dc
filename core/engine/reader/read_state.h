/* The checkpoint that a task's readers share. Reader threads apply progress events to it, and the
 * task's thread starts the partitions that those allow. Thread: any, concurrently, unless stated.
 */
#pragma once

#include "checkpoint/copier.h"
#include "checkpoint/scheduler.h"
#include "engine/queue/queue.h"
#include "engine/status/task_events.h"

typedef struct sl_read_state {
    sl_queue *queue;
    sl_task_events *task_events;
    _Atomic sl_time gate;     /* The checkpoint's. */
    bool has_commit_order;    /* Some sink has. Only then is there a frontier. */
    _Atomic sl_time frontier; /* As in checkpoint/lead.h. */
    atomic_bool has_heard;    /* The source has given a progress event. */
    sl_monitor monitor;       /* Guards the rest. Taken before the queue's, never after. */
    sl_checkpoint *checkpoint;
    bool broken; /* An event was refused, and nothing more may reach the sink runners. */
} sl_read_state;

/* Owns: takes the checkpoint. */
void sl_read_state_init(sl_read_state *read_state, sl_checkpoint *checkpoint, sl_queue *queue,
                        sl_task_events *task_events, bool has_commit_order);
void sl_read_state_destroy(sl_read_state *read_state);

/* Queues the batch for every sink runner and applies its progress events as one step, so no child
 * starts before its parents' ends are queued. Owns: takes the batch. Thread: the task's, if the
 * batch has a peer checkpoint. */
void sl_read_state_publish(sl_read_state *read_state, sl_record_batch *batch);

/* As sl_scheduler_may_move_in. */
bool sl_read_state_may_move_in(sl_read_state *read_state, const char *token, sl_time time,
                               const sl_string_list *sources);
/* As sl_scheduler_advance. `start` runs outside the lock. Gives the reported low watermark. Thread:
 * the task's. */
sl_scheduler_state sl_read_state_advance(sl_read_state *read_state, sl_time end,
                                         sl_partition_starter *start, void *context,
                                         sl_time *low_watermark);
/* As sl_copier_step. Thread: the task's. */
void sl_read_state_step_copier(sl_read_state *read_state, sl_copier *copier, sl_time now,
                               sl_copier_orders *orders);

enum { SL_SLOWEST_SHOWN = 5, SL_SHOWN_TOKEN_BYTES = 256 };

typedef struct sl_partition_view {
    char token[SL_SHOWN_TOKEN_BYTES];
    sl_time position;
    bool is_reading;
} sl_partition_view;

typedef struct sl_partition_counts {
    size_t reading, waiting, finished;
    sl_partition_view slowest[SL_SLOWEST_SHOWN]; /* Of the unfinished, the slowest first. */
    size_t slowest_count;
} sl_partition_counts;

/* Of that task's partitions. */
void sl_read_state_count_partitions(sl_read_state *read_state, uint32_t task, uint32_t task_count,
                                    sl_partition_counts *counts);
/* Says which partition holds the low watermark back and why, and who is parked for it. Owns: the
 * caller. */
char *sl_read_state_describe_slowest(sl_read_state *read_state, sl_time end, uint32_t task_count);
