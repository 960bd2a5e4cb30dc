#include "engine/recovery/startup_review.h"

#include "engine/recovery/schema_check.h"
#include "engine/tables/renames.h"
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

static void keep_table_schema(void *context, const sl_sink_config *sink,
                              const sl_table_plan *table_plan) {
    (void)sink;
    if (table_plan->schema != NULL)
        sl_context_add_table_schema(context, table_plan->schema->table);
}

/* For the host's table_schema. */
static sl_status tell_columns(const sl_startup *startup, sl_sink_handle *sink, sl_error *err) {
    if (!sl_format_config_gives_cells(&sink->config->format_config))
        return SL_OK;
    sl_batch_builder_setup setup = {.config = startup->config,
                                    .source = startup->config->source_type->facts(startup->source),
                                    .schemas = sink->context.schemas = sl_schema_cache_new()};
    return sl_schema_check_tables(setup, sink->config, &startup->tables, keep_table_schema,
                                  &sink->context, err);
}

/* Fails if a sink needs more of each row than the source sends now, or hides what ids would show.
 * Warns of settings that cannot have their full effect. */
static sl_status check_source(const sl_connector_config *config, const sl_sink_config *sink,
                              const sl_source_facts *source, sl_error *err) {
    sl_log_scope log = {.connector = config->name, .sink = sink->name};
    if (source->id_column != NULL && sl_sink_takes_table(sink, source->id_table) &&
        sl_format_config_hides_column(&sink->format_config, source->id_table, source->id_column,
                                      false))
        return sl_fail(err, SL_FATAL,
                       "sink \"%s\": column %s is part of every record's id, so it cannot be "
                       "hidden; show it, or follow another column",
                       sink->name, source->id_column);
    if (source->partial_capture == NULL)
        return SL_OK;
    sl_bytes capture = sl_text(source->partial_capture);
    if (sl_format_config_insists_on_whole_rows(&sink->format_config) &&
        sink->operations != 1u << SL_INSERT &&
        !sl_format_config_is_served_by(&sink->format_config, SL_UPDATE,
                                       sl_capture_named(capture))) {
        sl_format_config_fail_partial_rows(&sink->format_config, source, capture, err);
        return sl_wrap(err, "sink \"%s\"", sink->name);
    }
    if (sink->format_config.update_columns.count > 0 &&
        sl_capture_named(capture) == SL_CAPTURE_NEW_ROW)
        sl_log(&log, SL_LOG_WARN,
               "update_columns: capture type NEW_ROW does not tell which columns were written, so "
               "every update passes; run `%s`",
               source->whole_rows_statement);
    return SL_OK;
}

sl_status sl_startup_review_source(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    SL_TRY(list_tables(startup, err));
    for (size_t i = 0; startup->sinks != NULL && i < config->sinks.count; i++) {
        tell_tables(&startup->sinks[i], &startup->tables);
        SL_TRY(tell_columns(startup, &startup->sinks[i], err));
    }
    SL_FOR_EACH (sink, &config->sinks)
        SL_TRY(check_source(config, sink, config->source_type->facts(startup->source), err));
    return SL_OK;
}

/* Fails on a name in a sink's settings that has never matched, or whose table may have been
 * renamed. */
static sl_status check_names(const sl_connector_config *config, const sl_sink_config *sink,
                             const sl_known_tables *known, sl_error *err) {
    sl_log_scope log = {.connector = config->name, .sink = sink->name};
    sl_status status = sl_sink_check_names(sink, known, &log, err);
    SL_FOR_EACH (table, &known->all)
        if (status == SL_OK && sl_known_table_is_listed(*table))
            status = sl_sink_check_rename(sink, known, *table, err);
    return status == SL_OK ? SL_OK : sl_wrap(err, "sink \"%s\"", sink->name);
}

sl_status sl_startup_review_tables(sl_startup *startup, sl_error *err) {
    const sl_connector_config *config = startup->config;
    startup->guard =
        sl_table_guard_new(config, &startup->known, &startup->tables, startup->listed_at);
    SL_FOR_EACH (sink, &config->sinks)
        SL_TRY(check_names(config, sink, &startup->known, err));

    sl_batch_builder_setup setup = {.config = config,
                                    .source = config->source_type->facts(startup->source),
                                    .guard = startup->guard};
    SL_FOR_EACH (sink, &config->sinks)
        if (needs_review(sink))
            SL_TRY(sl_schema_check_tables(setup, sink, &startup->tables, NULL, NULL, err));
    return SL_OK;
}
