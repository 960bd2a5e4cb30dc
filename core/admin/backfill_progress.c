#include "admin/backfill_progress.h"

#include <inttypes.h>

#include "admin/request.h"
#include "config/connect_properties.h"

bool sl_backfill_is_under_way(const sl_task_view *task) {
    return task->pending_request != SL_PENDING_NONE || task->status.run.copies.running > 0;
}

sl_copy_summary sl_backfill_summary_of(const sl_task_view *task) {
    sl_copy_summary summary = task->status.run.copies;
    bool is_earlier = task->pending_request == SL_PENDING_BACKFILL ||
                      (task->pending_request == SL_PENDING_CANCEL && summary.running == 0);
    return is_earlier ? (sl_copy_summary){.kind = SL_COPY_BACKFILL} : summary;
}

size_t sl_backfill_tables_done(sl_copy_summary summary) {
    return summary.tables - summary.running - summary.cancelled - summary.dropped;
}

static bool is_running(const sl_task_view *task) {
    return task->has_run && task->status.phase == SL_TASK_RUNNING;
}

static const char *table_being_read(const sl_task_view *task) {
    const char *table = task->status.run.copying.table;
    return is_running(task) && sl_backfill_is_under_way(task) && *table != '\0' ? table : NULL;
}

/* NULL if it waits for nothing. Owns: the caller. */
static char *describe_wait(const sl_task_view *task) {
    const sl_copy_activity *copying = &task->status.run.copying;
    if (!sl_backfill_is_under_way(task))
        return NULL;
    if (!is_running(task))
        return sl_strdup("the connector to run");
    if (*copying->obstacle != '\0')
        return sl_format("table %s: %s", copying->table, copying->obstacle);
    if (copying->awaits_stream)
        return sl_strdup("the stream to reach the time that rows are read at");
    return *copying->table == '\0' ? sl_strdup("the sinks to commit") : NULL;
}

static void add_counts(sl_buffer *text, sl_copy_summary summary) {
    sl_buffer_printf(text, ": %zu of %zu table%s done", sl_backfill_tables_done(summary),
                     summary.tables, summary.tables == 1 ? "" : "s");
    if (summary.dropped > 0)
        sl_buffer_printf(text, ", %zu dropped", summary.dropped);
    sl_buffer_printf(text, ", %" PRIu64 " row%s sent", summary.rows, summary.rows == 1 ? "" : "s");
}

char *sl_backfill_describe(const sl_task_view *task) {
    sl_copy_summary summary = sl_backfill_summary_of(task);
    SL_AUTO_FREE char *awaited = describe_wait(task);
    const char *table = table_being_read(task);
    sl_buffer text = {0};
    sl_buffer_printf(&text, "%s %s", sl_copy_kind_names[summary.kind],
                     sl_backfill_state(task->pending_request, summary));
    if (summary.tables > 0)
        add_counts(&text, summary);
    if (awaited != NULL)
        sl_buffer_printf(&text, "; waiting for %s", awaited);
    else if (table != NULL)
        sl_buffer_printf(&text, "; reading table %s", table);
    else if (summary.consistent_at != 0)
        sl_buffer_printf(&text, "; consistent from %s", sl_time_format(summary.consistent_at).text);
    return sl_buffer_text(&text);
}

json_t *sl_backfill_progress(const sl_task_view *task) {
    sl_copy_summary summary = sl_backfill_summary_of(task);
    if (summary.tables == 0 && task->pending_request == SL_PENDING_NONE)
        return json_null();
    SL_AUTO_FREE char *awaited = describe_wait(task);
    SL_AUTO_FREE char *text = sl_backfill_describe(task);
    json_t *tables = json_pack(
        "{s:I,s:I,s:I,s:I,s:I}", "total", (json_int_t)summary.tables, "running",
        (json_int_t)summary.running, "done", (json_int_t)sl_backfill_tables_done(summary),
        "cancelled", (json_int_t)summary.cancelled, "dropped", (json_int_t)summary.dropped);
    return json_pack("{s:s,s:s,s:o,s:I,s:o,s:o,s:o,s:o}", "kind", sl_copy_kind_names[summary.kind],
                     "state", sl_backfill_state(task->pending_request, summary), "tables", tables,
                     "rows", (json_int_t)summary.rows, "table",
                     sl_json_text(table_being_read(task)), "waits_for", sl_json_text(awaited),
                     "consistent_at", sl_json_time(summary.consistent_at), "text",
                     sl_json_text(text));
}
