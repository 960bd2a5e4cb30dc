/* What a cluster asks of a configuration, beyond what a lone worker does. For one of those, all but
 * the first pass. A message starts with the setting's name. No I/O. Thread: any. */
#pragma once

#include "config/config.h"

SL_MUST_USE sl_status sl_cluster_check_worker(const sl_worker_config *worker, sl_error *err);
SL_MUST_USE sl_status sl_cluster_check_own(const sl_worker_config *worker, const sl_settings *own,
                                           sl_error *err);
SL_MUST_USE sl_status sl_cluster_check_sink(const sl_worker_config *worker,
                                            const sl_sink_config *sink, const sl_settings *settings,
                                            sl_error *err);
/* Configs are shared through a topic, so a secret must be a reference. */
SL_MUST_USE sl_status sl_cluster_check_secrets(const sl_worker_config *worker,
                                               const sl_binding *bindings, size_t binding_count,
                                               const sl_settings *settings, sl_error *err);
/* The same for a client library's property that a cluster is to keep. The message lacks the name.
 */
SL_MUST_USE sl_status sl_cluster_check_pair(const char *name, const char *value, sl_error *err);
