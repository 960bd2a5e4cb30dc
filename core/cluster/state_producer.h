/* The right to write one task's state: a transactional producer under that task's id, which the
 * next one to be opened fences. Thread: one user at a time. */
#pragma once

#include "cluster/membership.h"
#include "rpc/kafka/transaction.h"

/* A zeroed one is closed. It must not be moved. */
typedef struct sl_state_producer {
    sl_kafka client;
    char *topic;
    sl_kafka_transaction transaction;
    rd_kafka_resp_err_t delivery_error; /* Of the first record that failed. */
} sl_state_producer;

/* Fences the task's earlier producers. For an assigned claim, it then has the group's coordinator
 * confirm that the task is still this worker's: whoever gets it next therefore fences this
 * producer. The caller closes it, on failure too. */
SL_MUST_USE sl_status sl_state_producer_open(sl_state_producer *producer,
                                             const sl_cluster_config *config,
                                             sl_membership *membership, const sl_claim *claim,
                                             sl_error *err);
void sl_state_producer_close(sl_state_producer *producer);

/* Adds a record to the transaction, which it begins if need be. */
SL_MUST_USE sl_status sl_state_producer_write(sl_state_producer *producer, sl_bytes key,
                                              sl_bytes value, sl_error *err);
/* After a write or a commit has failed, the producer can only be closed. */
SL_MUST_USE sl_status sl_state_producer_commit(sl_state_producer *producer, sl_error *err);
