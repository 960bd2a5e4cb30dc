/* The cluster's three topics as this worker sees them: a thread reads them into memory, and
 * whatever the worker writes counts only once it has come back that way. Thread: any, concurrently.
 */
#pragma once

#include "cluster/loss.h"
#include "cluster/topic_cache.h"
#include "cluster/topics.h"

/* A worker's latest status report. */
typedef struct sl_peer_report {
    char *worker, *text;
    int64_t heard_ms;
} sl_peer_report;

/* Start with the first three members, which must outlive it. It must not be moved. */
typedef struct sl_topic_reader {
    const sl_cluster_config *config;
    bool is_read_only; /* It then creates and writes nothing, and a missing topic is empty. */
    /* Called when a definition changes or the reader fails. May be NULL. Thread: any. */
    void (*on_change)(void);

    char *topics[SL_TOPIC_COUNT];
    char id[33]; /* Random. */
    sl_kafka producer, consumer;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_closing;
    sl_monitor sending; /* Keeps probes in the order of their numbers. Taken first. */
    uint64_t probes_sent;
    atomic_uint_fast64_t undelivered_configs;

    sl_monitor monitor; /* Guards the rest, and is notified as they change. */
    sl_topic_cache cache;
    uint64_t config_revision;
    SL_VECTOR(sl_peer_report) reports;
    SL_VECTOR(const sl_claim *) watchers;
    bool is_read[SL_TOPIC_COUNT]; /* To the end, once. */
    sl_topic_markers markers[SL_TOPIC_COUNT];
    uint64_t probes_back[SL_TOPIC_COUNT];
    int64_t heard_ms; /* When anything last came. */
    sl_error failure;
    bool may_have_lost_topic; /* The failure is that of a deleted topic. */
} sl_topic_reader;

/* Returns once the topics have been read to their ends. The caller closes it, on failure too. */
SL_MUST_USE sl_status sl_topic_reader_open(sl_topic_reader *reader, const atomic_bool *interrupted,
                                           sl_error *err);
void sl_topic_reader_close(sl_topic_reader *reader);

/* Makes the reader fail for good, because a topic is no longer the one that it has read. */
void sl_topic_reader_fail_with_loss(sl_topic_reader *reader, const sl_error *cause);

/* Waits until all that was written to the topic before this call has been read, or was aborted. */
SL_MUST_USE sl_status sl_topic_reader_catch_up(sl_topic_reader *reader, sl_cluster_topic topic,
                                               sl_kafka_deadline deadline, sl_error *err);
/* As sl_store_define. */
SL_MUST_USE sl_status sl_topic_reader_define(sl_topic_reader *reader, const char *connector,
                                             const json_t *changes, sl_error *err);
/* Replaces this worker's report, or with NULL withdraws it. It may be lost, and does not wait. */
void sl_topic_reader_report(sl_topic_reader *reader, const char *text);
