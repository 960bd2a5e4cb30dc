#include "engine/sink/stamper.h"

#include "engine/tables/sink_names.h"

enum { STAMP_BATCH_BYTES = 256 << 10, KEPT_BYTES = 4 << 20 };

struct sl_stamper {
    const sl_sink_config *sink;
    sl_table_routes *routes;
    _Atomic(sl_table_survey *) new_tables; /* Owned. Left here for the sink runner's thread. */

    sl_encoder *encoder;
    sl_map route_cache;
    sl_table_survey *tables; /* Owned. May be NULL. */
    sl_time low_watermark;   /* 0 while there is none. */
    int64_t due_ms;

    /* Reused from batch to batch. */
    sl_record_batch *out;
    sl_buffer blank; /* A stamp without the low watermark. */
};

sl_stamper *sl_stamper_new(const sl_batch_builder_setup *setup, const sl_sink_config *sink,
                           sl_table_routes *routes) {
    sl_stamper *stamper = sl_alloc(sizeof *stamper);
    *stamper = (sl_stamper){.sink = sink,
                            .routes = routes,
                            .encoder = sl_batch_builder_new_encoder(setup, sink),
                            .out = sl_record_batch_new(1)};
    return stamper;
}

static void free_tables(sl_table_survey *tables) {
    if (tables != NULL)
        sl_table_survey_free(tables);
    free(tables);
}

void sl_stamper_free(sl_stamper *stamper) {
    if (stamper == NULL)
        return;
    free_tables(atomic_load(&stamper->new_tables));
    free_tables(stamper->tables);
    sl_encoder_free(&stamper->encoder);
    sl_map_free(&stamper->route_cache);
    sl_record_batch_free(stamper->out);
    sl_buffer_free(&stamper->blank);
    free(stamper);
}

void sl_stamper_set_tables(sl_stamper *stamper, const sl_table_survey *survey) {
    sl_table_survey *own = sl_alloc(sizeof *own);
    own->time = survey->time;
    SL_FOR_EACH (table, &survey->tables)
        if (table->columns.count > 0 && sl_sink_gets_table(stamper->sink, table))
            *SL_PUSH(&own->tables) =
                (sl_table_info){sl_strdup(table->name), sl_columns_copy(table->columns)};
    free_tables(atomic_exchange(&stamper->new_tables, own));
}

/* Changes --------------------------------------------------------------------------------------*/

static void empty_out(sl_stamper *stamper) {
    stamper->out->sinks[0].count = 0;
    sl_buffer_reset(&stamper->out->bytes, KEPT_BYTES);
}

static void add_filled_in(sl_stamper *stamper, const sl_encoded *record, const char *bytes) {
    const sl_format_config *config = &stamper->sink->format_config;
    sl_buffer *out = &stamper->out->bytes;
    sl_encoded *copy = SL_PUSH(&stamper->out->sinks[0]);
    *copy = sl_encoded_copy(record, bytes, out);
    if (record->is_unreadable)
        return;
    sl_bytes value = {bytes + record->value.offset, record->value.size};
    out->size = copy->value.offset + record->watermark_at;
    config->format->set_low_watermark(
        &(sl_writer){out, .is_json = config->encoding == SL_ENCODING_JSON},
        sl_bytes_after(value, record->watermark_at), stamper->low_watermark);
    copy->value.size = out->size - copy->value.offset;
}

void sl_stamper_fill_in(sl_stamper *stamper, const sl_record_batch **batch,
                        sl_encoded_list **records) {
    if (stamper->low_watermark == 0)
        return;
    empty_out(stamper);
    SL_FOR_EACH (record, *records)
        add_filled_in(stamper, record, (*batch)->bytes.data);
    *batch = stamper->out;
    *records = &stamper->out->sinks[0];
}

/* Stamps ---------------------------------------------------------------------------------------*/

static sl_status add_stamp(sl_stamper *stamper, const sl_table_info *table, sl_time now,
                           sl_error *err) {
    const sl_table *route =
        sl_table_routes_get(stamper->routes, &stamper->route_cache, sl_text(table->name));
    if (route == NULL)
        return sl_fail(err, SL_RETRY, "this run has seen over %d tables", SL_MAX_TABLES);
    sl_buffer *blank = &stamper->blank;
    blank->size = 0;
    sl_change_add_time(blank, now);
    sl_buffer_printf(blank, ":%s", table->name);
    sl_extent id = {0, blank->size};
    sl_output output = {0};
    SL_TRY(sl_encoder_add_stamp(stamper->encoder, table, now, blank, &output, err));
    /* A sink orders a table's schemas by commit times, so this is when the schema was read. */
    sl_encoded stamp = {.table = route,
                        .schema = output.schema,
                        .commit_time = stamper->tables->time,
                        .id = id,
                        .value = output.value,
                        .watermark_at = output.watermark_at,
                        .is_stamp = true};
    add_filled_in(stamper, &stamp, blank->data);
    return SL_OK;
}

static sl_status stamp_tables(sl_stamper *stamper, sl_stamp_writer *write, void *context,
                              sl_error *err) {
    const sl_table_list *tables = &stamper->tables->tables;
    sl_time now = sl_clock_wall();
    for (size_t i = 0; i < tables->count;) {
        empty_out(stamper);
        for (; i < tables->count && stamper->out->bytes.size < STAMP_BATCH_BYTES; i++)
            if (add_stamp(stamper, &tables->items[i], now, err) != SL_OK)
                return sl_wrap(err, "sink \"%s\": the stamp for table %s", stamper->sink->name,
                               tables->items[i].name);
        SL_TRY(write(context, stamper->out, err));
    }
    return SL_OK;
}

sl_status sl_stamper_follow_commit(sl_stamper *stamper, const sl_checkpoint *committed,
                                   sl_stamp_writer *write, void *context, sl_error *err) {
    if (sl_checkpoint_is_in_snapshot(committed))
        return SL_OK;
    stamper->low_watermark = sl_checkpoint_reported_low_watermark(committed);
    sl_table_survey *newer = atomic_exchange(&stamper->new_tables, NULL);
    if (newer != NULL) {
        free_tables(stamper->tables);
        stamper->tables = newer;
    }
    int64_t now_ms = sl_clock_ms();
    if (stamper->tables == NULL || now_ms < stamper->due_ms)
        return SL_OK;
    /* The wait for a commit does not add up from round to round. */
    int64_t interval_ms = sl_format_stamp_interval_ms(&stamper->sink->format_config);
    bool is_on_time = stamper->due_ms != 0 && now_ms - stamper->due_ms < interval_ms;
    stamper->due_ms = (is_on_time ? stamper->due_ms : now_ms) + interval_ms;
    return stamp_tables(stamper, write, context, err);
}
