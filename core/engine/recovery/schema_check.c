#include "engine/recovery/schema_check.h"

#include "engine/tables/sink_names.h"

sl_status sl_schema_check_tables(sl_batch_builder_setup setup, const sl_sink_config *sink,
                                 const sl_table_list *tables, sl_table_plan_viewer *view,
                                 void *context, sl_error *err) {
    SL_AUTO(sl_schema_cache_free) sl_schema_cache *schemas = sl_schema_cache_new();
    if (setup.schemas == NULL)
        setup.schemas = schemas;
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
