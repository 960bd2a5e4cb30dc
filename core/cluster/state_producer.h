/* The right to write one task's state: a transactional producer under that task's id, which the
 * next one to be opened fences. Thread: one user at a time. */
#pragma once

#include "cluster/membership.h"

/* A zeroed one is closed. It must not be moved. */
typedef struct sl_state_producer {
    sl_kafka producer;
    char *topic;
    bool in_transaction;
} sl_state_producer;

/* Fences the task's earlier pens. For an assigned claim, it then has the group's coordinator
 * confirm that the task is still this worker's: whoever gets it next therefore fences this pen. The
 * caller closes it, on failure too. */
SL_MUST_USE sl_status sl_state_producer_open(sl_state_producer *producer,
                                             const sl_cluster_config *config,
                                             sl_membership *membership, const sl_claim *claim,
                                             sl_error *err);
void sl_state_producer_close(sl_state_producer *producer);

/* Adds a record to the transaction, which it begins if need be. */
SL_MUST_USE sl_status sl_state_producer_write(sl_state_producer *producer, sl_bytes key,
                                              sl_bytes value, sl_error *err);
/* After a failure of either, the pen is good only for closing. */
SL_MUST_USE sl_status sl_state_producer_commit(sl_state_producer *producer, sl_error *err);
