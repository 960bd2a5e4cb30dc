/* This worker in the cluster's consumer group. Each connector has an empty topic with a partition
 * for each task, so the group's assignment of partitions is the assignment of tasks.
 * Thread: any, concurrently. */
#pragma once

#include "cluster/topics.h"
#include "engine/connectors/registry.h"

typedef struct sl_membership sl_membership;

/* All that it points to outlives the membership. */
typedef struct sl_membership_setup {
    const sl_cluster_config *config;
    sl_kafka *producer; /* For making topics. */
    int64_t let_go_ms;  /* The longest that on_change may take. */
    /* The assignment has changed. If `must_let_go`, the group is kept waiting until it returns, so
     * that tasks can finish before they move. Thread: the membership's. */
    void (*on_change)(void *context, bool must_let_go);
    void *context;
} sl_membership_setup;

SL_MUST_USE sl_status sl_membership_start(sl_membership_setup setup, sl_membership **membership,
                                          sl_error *err);
/* Leaves the group, so that its tasks move at once. Only for the process's end. Clears *pointer. */
void sl_membership_leave(sl_membership **pointer);

/* Offers to run these connectors' tasks, and no others. Does not wait. */
void sl_membership_offer(sl_membership *self, const sl_listings *connectors);
bool sl_membership_has(sl_membership *self, const char *connector, uint32_t task,
                       uint32_t task_count);
/* The group metadata by which the coordinator can confirm that this worker still has the task.
 * NULL if the worker knows that it has not. Owns: the caller. */
rd_kafka_consumer_group_metadata_t *sl_membership_proof(sl_membership *self, const char *connector,
                                                        uint32_t task, uint32_t task_count);
/* Why it cannot take part; its status is SL_OK if it can. */
sl_error sl_membership_trouble(sl_membership *self);
