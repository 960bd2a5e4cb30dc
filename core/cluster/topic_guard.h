/* Keeps a cluster from running on topics that have lost what they held. cluster/loss.h has the
 * rule. Thread: main. */
#pragma once

#include "cluster/topic_reader.h"

/* For a reader that has just been opened: refuses a lost topic, and otherwise writes the markers to
 * both topics, unless it is read-only. With accepts_loss, a lost topic gets them too. */
SL_MUST_USE sl_status sl_topic_guard_admit(sl_topic_reader *reader, bool accepts_loss,
                                           const atomic_bool *interrupted, sl_error *err);

/* A thread that makes the reader fail when one of its topics is deleted. librdkafka only keeps
 * trying. A zeroed one is stopped. It must not be moved while it runs. */
typedef struct sl_topic_guard {
    sl_topic_reader *reader;
    pthread_t thread;
    sl_monitor monitor; /* Only to wake the thread. */
    atomic_bool is_stopping;
} sl_topic_guard;

/* The reader outlives sl_topic_guard_stop. */
void sl_topic_guard_start(sl_topic_guard *guard, sl_topic_reader *reader);
void sl_topic_guard_stop(sl_topic_guard *guard);

/* After a loss: leaves evidence of this run in the config topic, which it creates if need be.
 * `positions` has a text for each connector whose position is known. */
SL_MUST_USE sl_status sl_topic_guard_leave_evidence(sl_topic_reader *reader, json_t *positions,
                                                    sl_error *err);
