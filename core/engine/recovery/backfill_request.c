#include "engine/recovery/backfill_request.h"

#include "base/json/document.h"
#include "engine/tables/lacking_tables.h"

sl_status sl_backfill_request_load(sl_store *store, const char *connector, json_t **request,
                                   sl_error *err) {
    json_auto_t *definitions = json_object();
    SL_TRY(sl_store_load_definitions(store, definitions, err));
    *request = json_loads(sl_member_text(json_object_get(definitions, connector), SL_BACKFILL_KIND),
                          0, NULL);
    return SL_OK;
}

uint64_t sl_backfill_request_id(const json_t *request) {
    return (uint64_t)json_integer_value(json_object_get(request, "id"));
}

bool sl_backfill_request_cancels(const json_t *request) {
    return json_is_true(json_object_get(request, "cancel"));
}

static const char *text_at(const json_t *texts, size_t index) {
    const char *text = json_string_value(json_array_get(texts, index));
    return text != NULL ? text : "";
}

static bool lists(const json_t *texts, const char *wanted) {
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (strcmp(text_at(texts, i), wanted) == 0)
            return true;
    return false;
}

/* A copy that is running keeps what it has pending, and its kind. */
static void begin_repair(sl_copies *copies, const sl_table_info *table, bool nan_is_last,
                         const json_t *keys) {
    sl_table_copy *copy = sl_copies_find(copies, table->name);
    if (copy == NULL || copy->state != SL_COPY_RUNNING)
        copy = sl_copies_begin(copies, table, SL_COPY_REPAIR, nan_is_last);
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    for (size_t i = 0; i < json_array_size(keys); i++) {
        SL_AUTO(sl_key_range_free) sl_key_range row = {0};
        if (!sl_bound_add(&row.through, &copy->order, sl_text(text_at(keys, i)), &scratch))
            continue;
        sl_buffer_add(&row.after, sl_buffer_bytes(&row.through));
        sl_bound_move_before(&row.after);
        sl_key_ranges_add(&copy->pending, sl_buffer_bytes(&row.after),
                          sl_buffer_bytes(&row.through));
    }
    /* The keys were checked when they were asked for, so this is another table of that name. */
    if (copy->pending.count == 0)
        sl_copies_end(copies, copy, SL_COPY_DROPPED);
}

static void note_if_dropped(sl_copies *copies, const sl_table_list *tables,
                            const sl_sink_config *sink, const char *name) {
    if (sl_table_list_find(tables, name) == NULL && sl_sink_takes_table(sink, name))
        sl_copies_end(copies,
                      sl_copies_begin(copies, &(sl_table_info){.name = (char *)name},
                                      SL_COPY_BACKFILL, false),
                      SL_COPY_DROPPED);
}

void sl_backfill_request_apply(const json_t *request, const sl_sink_config *sink,
                               const sl_table_list *tables, bool nan_is_last, sl_copies *copies) {
    copies->request = sl_backfill_request_id(request);
    if (sl_backfill_request_cancels(request))
        sl_copies_cancel(copies, false);
    if (!lists(json_object_get(request, "sinks"), sink->name))
        return;
    const json_t *names = json_object_get(request, "tables"),
                 *keys = json_object_get(request, "keys");
    SL_FOR_EACH (table, tables) {
        if (table->columns.count == 0 || !sl_sink_takes_rows(sink, table))
            continue;
        if (json_object_get(keys, table->name) != NULL)
            begin_repair(copies, table, nan_is_last, json_object_get(keys, table->name));
        else if (keys == NULL && (json_array_size(names) == 0 || lists(names, table->name)))
            sl_copies_begin_whole(copies, table, SL_COPY_BACKFILL, nan_is_last);
    }
    for (size_t i = 0; i < json_array_size(names); i++)
        note_if_dropped(copies, tables, sink, text_at(names, i));
}
