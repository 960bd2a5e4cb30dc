/* The store that a configuration names: in state_dir, or its cluster's. Thread: main. */
#pragma once

#include "cluster/cluster.h"
#include "state/local_store.h"

/* A zeroed one is closed. */
typedef struct sl_storage {
    sl_store *store;
    sl_cluster *cluster; /* NULL for a lone worker. */
} sl_storage;

/* `setup` needs only its config, and its is_read_only follows the mode. */
SL_MUST_USE sl_status sl_storage_open(sl_storage *storage, sl_cluster_setup setup,
                                      sl_store_mode mode, sl_error *err);
void sl_storage_close(sl_storage *storage);
