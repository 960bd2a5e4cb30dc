/* Holds a sink that was made through the admin API to the worker's policy, where its option table
 * cannot: librdkafka's properties can name files and run programs. Thread: any. */
#pragma once

#include "config.h"

/* The config has passed config_validate. */
SL_MUST_USE sl_status permission_check(const sl_host *host, const sl_setup *setup, sl_error *err);
