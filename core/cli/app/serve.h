/* Runs a worker as the whole of this process. Thread: main, after sl_process_prepare. */
#pragma once

#include "config/config.h"
#include "state/local_store.h"

typedef struct sl_service {
    sl_config *config;
    const sl_config_spec *spec; /* What it was made of. */
    const char *path;           /* Read again on SIGHUP. NULL if there is no file. */
    sl_store_mode store_mode;
    bool show_progress;
} sl_service;

/* Until SIGTERM or SIGINT, or until nothing is left to do. Gives the exit status. */
int sl_serve(const sl_service *service);
