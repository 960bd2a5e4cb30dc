/* The transactions of a producer that has a transactional.id. Thread: one user at a time. */
#pragma once

#include "rpc/kafka/client.h"

/* A zeroed one is not open. */
typedef struct sl_kafka_transaction {
    bool is_open;
    int64_t began_ms;
} sl_kafka_transaction;

/* rd_kafka_init_transactions, rd_kafka_commit_transaction or rd_kafka_abort_transaction. */
typedef rd_kafka_error_t *sl_kafka_transaction_step(rd_kafka_t *handle, int timeout_ms);

/* Does nothing if the transaction is open. */
SL_MUST_USE sl_status sl_kafka_transaction_begin(sl_kafka_transaction *transaction,
                                                 sl_kafka *client, sl_error *err);
/* Waits for a step, after which the transaction is not open. After a failure the client can only be
 * closed, and a commit may still have happened. */
SL_MUST_USE sl_status sl_kafka_transaction_run(sl_kafka_transaction *transaction, sl_kafka *client,
                                               sl_kafka_transaction_step *step, sl_error *err);
/* Tries briefly to abort an open transaction, so that consumers need not wait for its timeout. */
void sl_kafka_transaction_abandon(sl_kafka_transaction *transaction, sl_kafka *client);
