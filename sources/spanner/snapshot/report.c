#include "spanner/snapshot/report.h"

#include <inttypes.h>

#include "spanner/snapshot/plan.h"

enum { REPORT_INTERVAL_MS = 10000 };

typedef struct table_progress {
    char *name;
    int64_t rows_found, rows_left;
    bool is_splitting;
} table_progress;

static void free_tables(sl_map *tables) {
    for (size_t i = 0; i < tables->capacity; i++) {
        table_progress *table = tables->slots[i].value;
        if (table != NULL)
            free(table->name);
        free(table);
    }
    sl_map_free(tables);
}

void sl_snapshot_report_free(sl_snapshot_report *report) {
    free_tables(&report->tables);
}

static void count_scan(sl_map *tables, const sl_assigned_partition *scan) {
    sl_snapshot_part part;
    sl_snapshot_cursor cursor;
    if (!sl_snapshot_part_parse(scan->token, &part) ||
        !sl_snapshot_cursor_parse(sl_buffer_bytes(&scan->position.cursor), &cursor))
        return;
    table_progress *table = sl_map_get(tables, sl_text(part.table));
    if (table == NULL) {
        table = sl_alloc(sizeof *table);
        table->name = sl_strdup(part.table);
        sl_map_add(tables, sl_text(table->name), table);
    }
    table->is_splitting |= part.end_row == 0;
    table->rows_found = SL_MAX(table->rows_found, SL_MAX(part.end_row, cursor.rows));
    table->rows_left += SL_MAX(part.end_row - cursor.rows, 0);
}

void sl_snapshot_report_update(sl_snapshot_report *report, const sl_assigned_partition *scans,
                               size_t count, int64_t now_ms) {
    SL_AUTO(free_tables) sl_map before = report->tables;
    report->tables = (sl_map){0};
    for (size_t i = 0; i < count; i++)
        count_scan(&report->tables, &scans[i]);
    bool is_due = before.count > 0 && now_ms >= report->next_report_ms;
    if (is_due || before.count == 0)
        report->next_report_ms = now_ms + REPORT_INTERVAL_MS;

    for (size_t i = 0; i < before.capacity; i++) {
        const table_progress *earlier = before.slots[i].value;
        table_progress *table =
            earlier != NULL ? sl_map_get(&report->tables, sl_text(earlier->name)) : NULL;
        if (earlier != NULL && table == NULL)
            sl_log(&report->log, SL_LOG_INFO, "snapshot: table %s is read", earlier->name);
        if (table == NULL)
            continue;
        table->rows_found = SL_MAX(table->rows_found, earlier->rows_found);
        if (is_due && table->rows_found > 0)
            sl_log(&report->log, SL_LOG_INFO,
                   "snapshot: table %s is at %" PRId64 " of %s%" PRId64 " rows", table->name,
                   table->rows_found - table->rows_left, table->is_splitting ? "at least " : "",
                   table->rows_found);
    }
    if (before.count > 0 && count == 0)
        sl_log(&report->log, SL_LOG_INFO, "snapshot: every table is read; the stream follows");
}
