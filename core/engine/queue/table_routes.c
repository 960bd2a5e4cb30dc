#include "engine/queue/table_routes.h"

void sl_table_routes_init(sl_table_routes *tables, const sl_connector_config *config) {
    *tables = (sl_table_routes){.config = config};
    sl_monitor_init(&tables->monitor);
}

void sl_table_routes_destroy(sl_table_routes *tables) {
    for (size_t i = 0; i < tables->by_name.capacity; i++) {
        sl_table *table = tables->by_name.slots[i].value;
        if (table != NULL)
            free((char *)table->name.data);
        free(table);
    }
    sl_map_free(&tables->by_name);
    sl_monitor_destroy(&tables->monitor);
}

static sl_table *find_or_add(sl_table_routes *tables, sl_bytes name) {
    SL_LOCKED(&tables->monitor);
    sl_table *table = sl_map_get(&tables->by_name, name);
    if (table != NULL || tables->by_name.count == SL_MAX_TABLES)
        return table;

    table = sl_alloc(sizeof *table);
    table->name = (sl_bytes){sl_bytes_dup(name), name.size};
    table->index = (uint32_t)tables->by_name.count;
    for (size_t sink_index = 0; sink_index < tables->config->sinks.count; sink_index++) {
        const sl_sink_config *sink = &tables->config->sinks.items[sink_index];
        uint32_t operations = sl_sink_takes_table(sink, table->name.data) ? sink->operations : 0;
        for (size_t operation = 0; operation < SL_COUNT(table->sinks); operation++)
            table->sinks[operation] |= (operations >> operation & 1) << sink_index;
    }
    sl_map_add(&tables->by_name, table->name, table);
    return table;
}

const sl_table *sl_table_routes_get(sl_table_routes *tables, sl_map *cache, sl_bytes name) {
    sl_table *table = sl_map_get(cache, name);
    if (SL_UNLIKELY(table == NULL) && (table = find_or_add(tables, name)) != NULL)
        sl_map_add(cache, table->name, table);
    return table;
}
