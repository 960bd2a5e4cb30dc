/* The checkpoint topic. Every writer uses its first partition, so that adding partitions moves
 * nothing, and has three kinds of key there:
 *
 *     <writer>/entry/<key>   the host's checkpoint, written in the records' transactions
 *     <writer>/commit        ends each commit, so that check takes only whole ones
 *     <writer>/claim         a random name for the process that opened this writer last
 *
 * A sink's writers may also share a list of topics there: see topic_list.h.
 *
 * Kafka fences by the order of init_transactions, so a writer that merely started over after an
 * error would shut out its successor; and its error codes do not tell being fenced from having
 * timed out. Hence the claim. A process writes one before it first fences, outside any transaction,
 * and fences again only while that claim is the last. So whoever claimed last wins every race.
 * In a cluster the host decides who writes, and there are no claims.
 *
 * Thread: the producer's user. */
#pragma once

#include "transaction.h"

/* Finds or creates the topic. */
SL_MUST_USE sl_status checkpoint_topic_open(kafka_producer *producer, kafka_topic **topic,
                                            sl_error *err);
/* Claims the writer's name, fences, and gives the committed entries to the host. SL_FATAL if
 * another process has claimed the name since this one did. */
SL_MUST_USE sl_status checkpoint_topic_take_over(kafka_producer *producer,
                                                 kafka_transaction *transaction, sl_error *err);
/* Creates, claims and fences nothing. For exactly once, gives the entries to the host. */
SL_MUST_USE sl_status checkpoint_topic_check(kafka_client *client, sl_error *err);
/* Adds one commit's entries to the open transaction. */
SL_MUST_USE sl_status checkpoint_topic_write(kafka_producer *producer, kafka_topic *topic,
                                             const sl_entry *entries, size_t count, sl_error *err);
