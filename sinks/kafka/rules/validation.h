/* The rules that span the sink's options. A sink that was made through the admin API is also held
 * to the worker's policy, since librdkafka's properties can name files and run programs.
 * Thread: any. */
#pragma once

#include "config.h"

SL_MUST_USE sl_status validation_check(const sl_host *host, const sl_setup *setup, sl_error *err);
