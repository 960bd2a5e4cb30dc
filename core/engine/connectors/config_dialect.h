/* A flat config as the admin API takes it and the store keeps it: ours, or Debezium's, which is
 * translated anew at each use, so that it can be shown as it came. Thread: any. */
#pragma once

#include "config/debezium/translation.h"

/* As this worker's file and environment have it. */
sl_translation_setup sl_translation_setup_of(const sl_worker_config *worker);

/* The one key of what stands in for a stored config that cannot be read. */
#define SL_UNREADABLE_KEY "(unreadable)"

/* As sl_flat_to_spec, for either kind. */
SL_MUST_USE sl_status sl_config_dialect_to_spec(const json_t *flat, const sl_worker_config *worker,
                                                const sl_policy *policy, sl_connector_spec *spec,
                                                sl_error *err);

/* The name of its source's type, or NULL. */
const char *sl_config_dialect_source_type(const json_t *flat);
