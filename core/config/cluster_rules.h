/* What a cluster asks of a configuration, beyond what a lone worker does. A lone worker passes
 * every check but sl_cluster_check_worker, which asks it for a state_dir. No I/O. Thread: any. */
#pragma once

#include "config/config.h"

SL_MUST_USE sl_status sl_cluster_check_worker(const sl_worker_config *worker,
                                              sl_setting_error *err);
SL_MUST_USE sl_status sl_cluster_check_own(const sl_worker_config *worker, const sl_settings *own,
                                           sl_setting_error *err);
SL_MUST_USE sl_status sl_cluster_check_sink(const sl_worker_config *worker,
                                            const sl_sink_config *sink, const sl_settings *settings,
                                            sl_setting_error *err);
/* Configs are shared through a topic, so a secret must be a reference. */
SL_MUST_USE sl_status sl_cluster_check_secrets(const sl_worker_config *worker,
                                               const sl_binding *bindings, size_t binding_count,
                                               const sl_settings *settings, sl_setting_error *err);
/* Refuses a client library's property whose name suggests a secret, unless it is a reference. */
SL_MUST_USE sl_status sl_cluster_check_pair(const char *name, const char *value, sl_error *err);
