#include "engine/recovery/schema_check.h"

#include "encode/format.h"
#include "engine/tables/renames.h"
#include "engine/tables/sink_names.h"

static sl_log_scope log_scope(const sl_connector_config *config, const sl_sink_config *sink) {
    return (sl_log_scope){.connector = config->name, .sink = sink->name};
}

char *sl_schema_check_find_sink_needing_all(const sl_connector_config *config) {
    SL_FOR_EACH (sink, &config->sinks) {
        if (sink->format_config.format->mirrors_tables)
            return sl_format("sink \"%s\" has the format \"%s\"", sink->name,
                             sink->format_config.format->name);
        if (sink->traits & SL_SINK_MIRRORS_TABLES)
            return sl_format("sink \"%s\" sends tombstones", sink->name);
    }
    return NULL;
}

sl_status sl_schema_check_source(const sl_connector_config *config, const sl_sink_config *sink,
                                 const sl_source_facts *source, sl_error *err) {
    sl_log_scope log = log_scope(config, sink);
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
        sink->operations != 1u << SL_INSERT) {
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

sl_status sl_schema_check_names(const sl_connector_config *config, const sl_sink_config *sink,
                                const sl_known_tables *known, sl_error *err) {
    sl_log_scope log = log_scope(config, sink);
    sl_status status = sl_sink_check_names(sink, known, &log, err);
    SL_FOR_EACH (table, &known->all)
        if (status == SL_OK && sl_known_table_is_listed(*table))
            status = sl_sink_check_rename(sink, known, *table, err);
    return status == SL_OK ? SL_OK : sl_wrap(err, "sink \"%s\"", sink->name);
}

sl_status sl_schema_check_tables(sl_batch_builder_setup setup, const sl_sink_config *sink,
                                 const sl_table_list *tables, sl_table_plan_viewer *view,
                                 void *context, sl_error *err) {
    SL_AUTO(sl_schema_cache_free) sl_schema_cache *schemas = setup.schemas = sl_schema_cache_new();
    SL_AUTO(sl_encoder_free) sl_encoder *encoder = sl_batch_builder_new_encoder(&setup, sink);
    SL_FOR_EACH (table, tables) {
        if (table->columns.count == 0 || !sl_sink_gets_table(sink, table))
            continue;
        const sl_table_plan *table_plan;
        if (sl_encoder_preview(encoder, table, &table_plan, err) != SL_OK)
            return sl_wrap(err, "sink \"%s\"", sink->name);
        if (view != NULL)
            view(context, sink, table_plan);
    }
    return SL_OK;
}
