/* The sink's transactions, and when one is due. Thread: the producer's user. */
#pragma once

#include "producer.h"
#include "rpc/kafka/transaction.h"

/* Zeroed, it is not open. */
typedef struct kafka_transaction {
    sl_kafka_transaction state;
    int64_t timeout_ms; /* transaction.timeout.ms */
} kafka_transaction;

/* Ends an earlier writer's transaction, and shuts that writer out. */
SL_MUST_USE sl_status transaction_fence(kafka_transaction *transaction, kafka_producer *producer,
                                        sl_error *err);
/* Does nothing if a transaction is open. */
SL_MUST_USE sl_status transaction_begin(kafka_transaction *transaction, kafka_producer *producer,
                                        sl_error *err);
/* A commit that fails may still have happened: only the checkpoint topic can tell. */
SL_MUST_USE sl_status transaction_commit(kafka_transaction *transaction, kafka_producer *producer,
                                         sl_error *err);
/* Tries briefly to abort, so that consumers need not wait for the timeout. */
void transaction_abandon(kafka_transaction *transaction, kafka_producer *producer);

/* True if the open transaction should be committed without waiting for the host's timer. */
bool transaction_is_due(const kafka_transaction *transaction, const learned_limits *learned,
                        int64_t now_ms);
/* Call when the host's timer has come. A flush can be asked for only during a write, so where the
 * timer is too slow for a transaction, later writes must each ask. True the first time that the
 * timer is found too slow. */
bool transaction_note_delay(const kafka_transaction *transaction, learned_limits *learned,
                            int64_t now_ms);
