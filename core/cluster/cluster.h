/* A worker's part in a cluster. Kafka does all that needs agreement:
 *
 *     who is alive, and who runs what   a consumer group       membership.h
 *     configs, checkpoints and status   compacted topics       topic_reader.h
 *     who may write                     transactional ids      state_producer.h
 *
 * Thread: main, unless stated. */
#pragma once

#include "engine/connectors/registry.h"

typedef struct sl_cluster sl_cluster;

/* All that it points to outlives the cluster. */
typedef struct sl_cluster_setup {
    const sl_worker_config *config;
    bool is_read_only;
    bool accepts_loss;              /* Goes on although a topic has lost what it held. */
    const atomic_bool *interrupted; /* Ends the opening early. It and `wake` may be NULL. */
    void (*wake)(void);             /* Asks for sl_cluster_poll. Runs on any thread. */
} sl_cluster_setup;

/* Creates or checks the topics, and reads them. Refuses one that has lost what it held. */
SL_MUST_USE sl_status sl_cluster_open(sl_cluster_setup setup, sl_cluster **cluster, sl_error *err);
/* Accepts NULL in *pointer, and leaves it there. */
void sl_cluster_close(sl_cluster **pointer);
/* Valid until the cluster is closed. */
sl_store *sl_cluster_store(const sl_cluster *cluster);

/* For sl_registry_setup. Thread: any. */
bool sl_cluster_is_assigned(void *cluster, const sl_listing *connector, uint32_t task);
/* Starts to take a share of the registry's tasks. Both outlive sl_cluster_leave. */
SL_MUST_USE sl_status sl_cluster_join(sl_cluster *cluster, sl_registry *registry, sl_worker *worker,
                                      sl_error *err);
/* Follows other workers' changes. Fails if the worker cannot go on. */
SL_MUST_USE sl_status sl_cluster_poll(sl_cluster *cluster, sl_error *err);
/* Call it before waiting for the worker's tasks, which may use up the time to stop. If a topic has
 * been lost, leaves the connectors' positions where the next start finds them, and fails with the
 * cause. */
SL_MUST_USE sl_status sl_cluster_prepare_to_stop(sl_cluster *cluster, sl_error *err);
/* Leaves the group, so that others get this worker's tasks. Those must have stopped. */
void sl_cluster_leave(sl_cluster *cluster);

/* Tells the others of this worker's tasks, as a JSON array. */
void sl_cluster_report(sl_cluster *cluster, const json_t *tasks);
/* Adds the tasks of the workers that were heard of lately, the latest last. Thread: any. */
void sl_cluster_add_reports(sl_cluster *cluster, json_t *tasks);
/* Why tasks may not run or move; NULL if nothing is known. Owns: the caller. Thread: any. */
char *sl_cluster_trouble(sl_cluster *cluster);
