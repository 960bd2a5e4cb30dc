#include "cli/app/open_store.h"

sl_status sl_storage_open(sl_storage *storage, sl_cluster_setup setup, sl_store_mode mode,
                          sl_error *err) {
    if (!sl_is_clustered(setup.config))
        return sl_store_open(setup.config->state_dir, mode, &storage->store, err);
    setup.is_read_only = mode == SL_STORE_READ;
    SL_TRY(sl_cluster_open(setup, &storage->cluster, err));
    storage->store = sl_cluster_store(storage->cluster);
    return SL_OK;
}

void sl_storage_close(sl_storage *storage) {
    if (storage->cluster == NULL)
        sl_store_close(storage->store);
    sl_cluster_close(&storage->cluster);
    storage->store = NULL;
}
