/* What all requests share, and the upkeep behind them, which a worker in a cluster needs even with
 * the API off. Thread: main; requests read it once it is ready. */
#pragma once

#include "admin/lag_history.h"
#include "cluster/cluster.h"

/* Start with the first two members. It must not be moved. */
typedef struct sl_admin {
    sl_config *config;
    const sl_policy *policy;
    char *worker_id; /* host:port, or with the API off the host's name and the process's id. */

    atomic_bool is_ready; /* Until then the next four are not to be used. */
    sl_worker *worker;
    sl_registry *registry;
    sl_store *store;
    sl_cluster *cluster; /* NULL for a lone worker. */

    sl_monitor changes; /* Held while a config is read and replaced. */
    sl_monitor monitor; /* Guards the next. */
    json_t *loggers;    /* Those that were set: name to level and time. */
    sl_lag_history history;

    json_t *notices_seen;
    int64_t next_sample_ms;
} sl_admin;

void sl_admin_init(sl_admin *admin);
void sl_admin_destroy(sl_admin *admin);
/* Reports to the cluster, takes up its notices, and keeps the history. To be called after
 * sl_worker_poll. */
void sl_admin_poll(sl_admin *admin);

/* Notices are what every worker is to do once. Each is done here, and then told to the cluster.
 * Thread: any. */
SL_MUST_USE sl_status sl_admin_reset_topics(sl_admin *admin, const char *connector, sl_error *err);
SL_MUST_USE sl_status sl_admin_spread_level(sl_admin *admin, const char *logger, const char *level,
                                            sl_error *err);
