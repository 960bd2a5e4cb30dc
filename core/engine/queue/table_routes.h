/* The tables that one run of a connector has seen, each with the sinks that take it.
 * Thread: any, concurrently. */
#pragma once

#include "base/map.h"
#include "base/os/thread.h"
#include "config/config.h"

enum { SL_MAX_TABLES = 65536 }; /* Spanner allows 5,000 at a time. */

/* Constant, and valid until the sl_table_routes is destroyed. */
typedef struct sl_table {
    sl_bytes name;
    uint32_t index;
    uint32_t sinks[3]; /* By sl_operation: a bit for each sink that takes such a change. */
} sl_table;

typedef struct sl_table_routes {
    const sl_connector_config *config;
    sl_monitor monitor;
    sl_map by_name;
} sl_table_routes;

void sl_table_routes_init(sl_table_routes *tables, const sl_connector_config *config);
void sl_table_routes_destroy(sl_table_routes *tables);

/* `cache` is the calling thread's own, and spares it the lock. NULL past SL_MAX_TABLES. */
const sl_table *sl_table_routes_get(sl_table_routes *tables, sl_map *cache, sl_bytes name);
