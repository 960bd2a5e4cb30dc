/* The sink's transactions, and when one is due. Thread: the producer's user. */
#pragma once

#include "producer.h"
#include "rpc/kafka/transaction.h"
#include "rules/pace.h"

/* Zeroed, it is not open. */
typedef struct kafka_transaction {
    sl_kafka_transaction state;
    int64_t timeout_ms; /* transaction.timeout.ms */
    kafka_pace pace;
    transaction_load load; /* In commit order: what it holds. */
} kafka_transaction;

/* Ends an earlier writer's transaction, and shuts that writer out. */
SL_MUST_USE sl_status transaction_fence(kafka_transaction *transaction, kafka_producer *producer,
                                        sl_error *err);
/* Does nothing if a transaction is open. */
SL_MUST_USE sl_status transaction_begin(kafka_transaction *transaction, kafka_producer *producer,
                                        sl_error *err);
/* After a write: waits until the queue is short enough to drain well within the timeout. */
SL_MUST_USE sl_status transaction_keep_pace(kafka_transaction *transaction,
                                            kafka_producer *producer, sl_error *err);
/* Drain the producer first. A commit that fails may still have happened: only the checkpoint topic
 * can tell. */
SL_MUST_USE sl_status transaction_commit(kafka_transaction *transaction, kafka_producer *producer,
                                         sl_error *err);
/* Tries briefly to abort, so that consumers need not wait for the timeout. */
void transaction_abandon(kafka_transaction *transaction, kafka_producer *producer);

/* True if the open transaction should be committed without waiting for the host's timer. */
bool transaction_is_due(const kafka_transaction *transaction, const learned_limits *learned,
                        int64_t now_ms);
/* Call when the host's timer has come, and after a failure. A flush can be asked for only during a
 * write, so where a transaction has outlasted its timeout, later writes must each ask. True the
 * first time that this is found. */
bool transaction_note_delay(const kafka_transaction *transaction, learned_limits *learned,
                            int64_t now_ms);

/* Makes a failure fatal, and says why, if the changes of one commit time cannot be sent within the
 * timeout. Gives err's status. */
sl_status transaction_judge_failure(const kafka_transaction *transaction, kafka_producer *producer,
                                    sl_error *err);
