/* Reads a running worker's configuration file again. The outcome goes to the log and the status.
 * Thread: any, concurrently, once the admin is ready. */
#pragma once

#include <sys/stat.h>

#include "admin/admin.h"
#include "cli/app/app.h"

typedef struct sl_reloader {
    sl_admin *admin;
    const sl_app *app;
    sl_monitor monitor; /* Held through a reload, and guards the rest. */
    struct stat loaded; /* The file as it was last loaded. Zeroed once a reload has failed. */
} sl_reloader;

/* The admin and the app outlive the reloader. */
void sl_reloader_init(sl_reloader *reloader, sl_admin *admin, const sl_app *app);
void sl_reloader_destroy(sl_reloader *reloader);

void sl_reloader_reload(sl_reloader *reloader);
/* Leaves a file alone that is as it was last loaded, since in a cluster another worker may have
 * published a later one. */
void sl_reloader_reload_if_edited(void *reloader);
