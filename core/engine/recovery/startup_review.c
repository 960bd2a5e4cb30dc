#include "engine/recovery/startup_review.h"

#include "engine/recovery/schema_check.h"
#include "engine/tables/sink_names.h"

/* A format that has keys pins their order when it is reviewed, and all tasks then share that. */
static bool needs_review(const sl_sink_config *sink) {
    return sl_sink_has_names(sink) || sl_format_has_keys(&sink->format_config);
}

bool sl_startup_needs_known_tables(const sl_connector_config *config) {
    SL_FOR_EACH (sink, &config->sinks)
        if (needs_review(sink))
            return true;
    return false;
}

static sl_status list_tables(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    sl_time now = config->source_type->now(startup->source);
    sl_status status = config->source_type->list_tables(startup->source, &startup->tables, err);
    if (status == SL_OK)
        startup->listed_at = now;
    if (status != SL_FATAL || sl_startup_needs_known_tables(config))
        return status;
    sl_table_list_free(&startup->tables);
    sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_WARN,
           "the tables could not be listed, so new ones are not logged: %s", err->message);
    return SL_OK;
}

static void tell_tables(sl_sink_handle *sink, const sl_table_list *tables) {
    const char **taken = sl_alloc(tables->count * sizeof *taken);
    sink->setup.tables = (sl_strings){taken, 0};
    SL_FOR_EACH (table, tables)
        if (sl_sink_gets_table(sink->config, table))
            taken[sink->setup.tables.count++] = table->name;
}

sl_status sl_startup_review_source(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    SL_TRY(list_tables(startup, err));
    for (size_t i = 0; startup->sinks != NULL && i < config->sinks.count; i++)
        tell_tables(&startup->sinks[i], &startup->tables);
    SL_FOR_EACH (sink, &config->sinks)
        SL_TRY(
            sl_schema_check_source(config, sink, config->source_type->facts(startup->source), err));
    return SL_OK;
}

sl_status sl_startup_review_tables(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    sl_known_tables *known = &startup->known;
    sl_new_names names = {.config = config};
    /* To a connector that remembers no tables, all would be new. */
    if (startup->listed_at > 0)
        sl_known_tables_update(known, &startup->tables, startup->listed_at,
                               known->all.count > 0 ? sl_new_names_listener(&names)
                                                    : (sl_table_listener){0});
    sl_new_names_log(&names);
    sl_known_tables_prune(known);
    SL_FOR_EACH (sink, &config->sinks)
        SL_TRY(sl_schema_check_names(config, sink, known, err));

    startup->guard = sl_table_guard_new(config, known, startup->listed_at);
    sl_batch_builder_setup setup = {.config = config,
                                    .source = config->source_type->facts(startup->source),
                                    .guard = startup->guard};
    SL_FOR_EACH (sink, &config->sinks)
        if (needs_review(sink))
            SL_TRY(sl_schema_check_tables(setup, sink, &startup->tables, NULL, NULL, err));
    return SL_OK;
}
