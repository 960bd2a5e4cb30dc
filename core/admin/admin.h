/* The state that all requests share. Thread: main; requests read it once it is ready. */
#pragma once

#include "admin/lag_history.h"
#include "cluster/cluster.h"

/* Start with the first four members. It must not be moved. */
typedef struct sl_admin {
    sl_config *config;
    const sl_policy *policy;
    void (*reload_if_edited)(void *reloader); /* Runs on any thread. */
    void *reloader;

    char *worker_id; /* host:port, or with the API off the host's name and the process's id. */

    atomic_bool is_ready; /* Until then the next four are not to be used. */
    sl_worker *worker;
    sl_registry *registry;
    sl_store *store;
    sl_cluster *cluster; /* NULL for a lone worker. */

    sl_monitor changes; /* Held while a config is read and replaced. */
    sl_monitor monitor; /* Guards the next four. */
    json_t *loggers;    /* For each logger that was set, its level and when. */
    sl_lag_history history;
    json_t *failed_reload; /* NULL unless the last reload failed. */
    uint64_t reload_failures;

    json_t *notices_seen; /* The store's definitions at the last housekeeping. */
    int64_t next_sample_ms;
} sl_admin;

void sl_admin_init(sl_admin *admin);
void sl_admin_destroy(sl_admin *admin);
