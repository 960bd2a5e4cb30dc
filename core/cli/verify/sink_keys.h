/* What may be done with the keys that a sink holds. They can be older than its masks or than the
 * table. No I/O. Thread: any. */
#pragma once

#include <jansson.h>

#include "config/config.h"

/* Whether any of the connector's sinks masks the table's key. The worker then takes no request that
 * names its keys. */
bool sl_key_is_masked(const sl_connector_config *connector, const sl_table_info *table);

/* NULL if it is not JSON. Owns: the caller. */
json_t *sl_key_parse(sl_bytes key);
/* Whether the key has the key columns among `columns`, and no others. */
bool sl_key_has_columns(sl_bytes key, sl_columns columns);
/* Whether the key has a hash wherever the sink now asks for one. */
bool sl_key_may_be_shown(sl_bytes key, const sl_sink_config *sink, const char *table,
                         sl_columns columns);
