#include "engine/recovery/backfill_request.h"

#include "engine/tables/lacking_tables.h"

sl_status sl_backfill_request_load(sl_store *store, const char *connector, json_t **request,
                                   sl_error *err) {
    SL_AUTO_FREE char *text = NULL;
    SL_TRY(sl_store_load_definition(store, connector, SL_BACKFILL_KIND, &text, err));
    *request = json_loads(text, 0, NULL);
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

/* Notes a table that has gone, or been hidden from the role, since it was asked for. */
static void note_if_dropped(sl_copies *copies, const sl_table_list *tables,
                            const sl_sink_config *sink, const char *name, sl_copy_kind kind) {
    const sl_table_info *table = sl_table_list_find(tables, name);
    if ((table != NULL && table->columns.count > 0) || !sl_sink_takes_table(sink, name))
        return;
    sl_table_copy *copy = sl_copies_find(copies, name);
    copy = copy != NULL ? copy : sl_copies_add(copies, name);
    copy->kind = kind;
    sl_copies_end(copies, copy, SL_COPY_DROPPED);
}

void sl_backfill_request_apply(const json_t *request, const sl_sink_config *sink,
                               const sl_table_list *tables, bool nan_is_last, sl_copies *copies) {
    copies->request = sl_backfill_request_id(request);
    if (sl_backfill_request_cancels(request))
        sl_copies_cancel(copies, false);
    if (!lists(json_object_get(request, "sinks"), sink->name))
        return;
    json_t *names = json_object_get(request, "tables"), *keys = json_object_get(request, "keys");
    bool is_for_all = keys == NULL && json_array_size(names) == 0;
    sl_copies_forget_if_over(copies);
    SL_FOR_EACH (table, tables) {
        if (table->columns.count == 0 || !sl_sink_takes_rows(sink, table))
            continue;
        if (json_object_get(keys, table->name) != NULL)
            begin_repair(copies, table, nan_is_last, json_object_get(keys, table->name));
        else if (is_for_all || lists(names, table->name))
            sl_copies_begin_whole(copies, table, SL_COPY_BACKFILL, nan_is_last);
    }
    for (size_t i = 0; is_for_all && i < tables->count; i++)
        note_if_dropped(copies, tables, sink, tables->items[i].name, SL_COPY_BACKFILL);
    for (size_t i = 0; i < json_array_size(names); i++)
        note_if_dropped(copies, tables, sink, text_at(names, i), SL_COPY_BACKFILL);
    const char *name;
    json_t *of_table;
    json_object_foreach (keys, name, of_table)
        note_if_dropped(copies, tables, sink, name, SL_COPY_REPAIR);
}
