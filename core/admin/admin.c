#include "admin/admin.h"

#include <limits.h>
#include <unistd.h>

void sl_admin_init(sl_admin *admin) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    admin->worker_id = sl_format("%s/%d", host, getpid());
    admin->loggers = json_object();
    sl_monitor_init(&admin->changes);
    sl_monitor_init(&admin->monitor);
}

void sl_admin_destroy(sl_admin *admin) {
    free(admin->worker_id);
    json_decref(admin->loggers);
    json_decref(admin->failed_reload);
    json_decref(admin->notices_seen);
    sl_monitor_destroy(&admin->changes);
    sl_monitor_destroy(&admin->monitor);
    sl_lag_history_free(&admin->history);
}
