/* What a command sets up before its work and tears down after it: the configuration, the log, the
 * process's services and the store. Thread: one user at a time. */
#pragma once

#include "base/options/policy.h"
#include "cli/app/process.h"
#include "cluster/cluster.h"
#include "state/local_store.h"

/* Start with a zeroed one, and close it whatever has failed. It must not be moved. */
typedef struct sl_app {
    const char *path;    /* Of the configuration file. NULL if the command wrote the spec itself. */
    sl_config_spec spec; /* The configuration as it was written. */
    sl_config config;
    /* What a connector that was made through the API may reach. The worker's own files are out of
     * reach even under allowed_paths. */
    sl_policy api_policy;
    sl_string_list private_paths;
    bool is_started;

    sl_cluster_setup cluster_setup; /* May be filled in before the store is opened. */
    sl_store *store;                /* NULL unless it is open. */
    sl_cluster *cluster;            /* The owner of the store. NULL for a lone worker. */
} sl_app;

/* The sources that this program has. Ends with NULL. */
extern const sl_source_type *const sl_source_types[];

/* Reads the file, configures the log as it says, and starts the services. If the file is not valid,
 * it complains and gives false. */
SL_MUST_USE bool sl_app_open(sl_app *app, const char *path);
void sl_app_close(sl_app *app);

/* The steps of sl_app_open, for a command that has a log of its own or no file. */
SL_MUST_USE sl_status sl_app_read(sl_app *app, const char *path, sl_error *err);
SL_MUST_USE sl_status sl_app_make_config(sl_app *app, sl_error *err);
void sl_app_start(sl_app *app);

/* The store is in state_dir, or in the cluster's topics. Reading takes no lock, and joins no group.
 */
SL_MUST_USE sl_status sl_app_open_store(sl_app *app, sl_store_mode mode, sl_error *err);
void sl_app_close_store(sl_app *app);

/* The services are what sources and sinks need of the process: gRPC, and Google tokens. */
void sl_app_start_services(void);
void sl_app_stop_services(void);
