#include "spanner/snapshot/snapshot.h"

#include <inttypes.h>

#include "base/os/clock.h"
#include "spanner/client/key_set.h"
#include "spanner/scan/table_row.h"
#include "spanner/snapshot/plan.h"
#include "spanner/snapshot/report.h"

enum { CATALOG_POLL_MS = 5, MAX_EMPTY_CALLS = 5 };

struct sl_snapshot {
    sl_snapshot_setup setup;
    _Atomic int64_t free_turns;
    sl_snapshot_report report;
};

/* A chunk splitter or a range. */
typedef struct table_scan {
    sl_scan base;
    sl_snapshot *snapshot;
    char *title;
    const char *token;
    sl_time start;
    sl_snapshot_part part;
    sl_buffer first_cursor, cursor, row_order;
    int64_t rows, end_row;

    sl_columns keys; /* In the primary key's order. */
    sl_table_row *row;
    SL_VECTOR(const char *) names;
    int64_t rows_at_call;
    unsigned empty_calls; /* Consecutive calls that ended with OK, from the last that gave rows. */
} table_scan;

sl_snapshot *sl_snapshot_new(sl_snapshot_setup setup) {
    sl_snapshot *snapshot = sl_alloc(sizeof *snapshot);
    *snapshot =
        (sl_snapshot){.setup = setup, .free_turns = setup.parallelism, .report.log = setup.log};
    return snapshot;
}

void sl_snapshot_free(sl_snapshot *snapshot) {
    if (snapshot != NULL)
        sl_snapshot_report_free(&snapshot->report);
    free(snapshot);
}

void sl_snapshot_watch_scans(sl_snapshot *snapshot, const sl_assigned_partition *scans,
                             size_t count) {
    sl_snapshot_report_update(&snapshot->report, scans, count, sl_clock_ms());
}

sl_status sl_snapshot_fail_too_old(sl_time time, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "the snapshot at %s is now past the database's version retention, and cannot be "
                   "finished. Raise version_retention_period, which can be up to 7d, to more than "
                   "a snapshot takes; then start anew under a new connector name, with empty sinks",
                   sl_time_format(time).text);
}

static bool is_splitter(const table_scan *self) {
    return self->part.end_row == 0;
}

static sl_snapshot_cursor parsed(const sl_buffer *cursor) {
    sl_snapshot_cursor parts;
    SL_ASSERT(sl_snapshot_cursor_parse(sl_buffer_bytes(cursor), &parts));
    return parts;
}

static sl_status prepare(table_scan *self, const sl_catalog_view *view, sl_error *err) {
    if (view->is_later)
        return sl_snapshot_fail_too_old(self->part.time, err);
    sl_columns columns = sl_catalog_version_columns(view->version, sl_text(self->part.table));
    if (columns.count == 0)
        return sl_fail(err, SL_FATAL,
                       "INFORMATION_SCHEMA no longer shows the table; grant SELECT on it to the "
                       "account or role, and USAGE ON SCHEMA if it is in a named schema");
    self->keys = sl_columns_primary_key(columns);
    /* A table of one row may have no key, and a read needs a column. */
    self->row = sl_table_row_new(self->part.table,
                                 is_splitter(self) && self->keys.count > 0 ? self->keys : columns);
    sl_change_record *record = &self->row->record;
    for (size_t i = 0; i < record->columns.count; i++)
        *SL_PUSH(&self->names) = record->columns.items[i].name.data;
    sl_change_add_time(&self->row_order, self->part.time);
    record->row_order = sl_buffer_bytes(&self->row_order);
    record->commit_time = self->part.time;
    record->capture_type = sl_text(self->snapshot->setup.capture_type);
    record->is_snapshot = true;
    return SL_OK;
}

static void end(table_scan *self) {
    SL_AUTO(sl_children_free) sl_children children = {0};
    if (is_splitter(self))
        sl_snapshot_add_children(&children, self->part, parsed(&self->first_cursor),
                                 parsed(&self->cursor));
    self->base.output->ops->ended(self->base.output, self->start + 1, &children);
    sl_scan_leave(&self->base);
}

static sl_status begin(sl_scan *scan, sl_error *err) {
    table_scan *self = (table_scan *)scan;
    const sl_snapshot_setup *setup = &self->snapshot->setup;
    if (self->end_row < 0)
        return sl_fail(err, SL_FATAL,
                       "the stored position %s is not a snapshot's; restore state_dir",
                       self->token);
    if (self->rows >= self->end_row) {
        end(self);
        return SL_OK;
    }
    sl_catalog_view view = {0};
    if (self->row == NULL && !sl_catalog_cache_at(setup->catalog, self->part.time, &view)) {
        sl_scan_sleep(scan, sl_clock_ms() + CATALOG_POLL_MS);
        return SL_OK;
    }
    if (self->row == NULL)
        SL_TRY(prepare(self, &view, err));

    SL_AUTO(sl_buffer_free) sl_buffer key_set = {0};
    if (!sl_key_set_add_after(&key_set, parsed(&self->cursor).key, self->keys))
        return sl_fail(err, SL_FATAL, "the stored position has other key columns than the table");
    sl_key_read read = {self->part.table,
                        {self->names.items, self->names.count},
                        sl_buffer_bytes(&key_set),
                        .limit = self->end_row - self->rows};
    self->rows_at_call = self->rows;
    sl_scan_call(scan, &(sl_statement){.key_read = &read,
                                       .read_time = self->part.time,
                                       .priority = &setup->priority});
    return SL_OK;
}

static sl_status on_row(void *context, sl_wire values, sl_error *err) {
    table_scan *self = context;
    /* Rows past the end belong to the next scan. */
    if (SL_UNLIKELY(self->rows == self->end_row))
        return SL_OK;
    SL_TRY(sl_table_row_read(self->row, values, err));
    /* The next call would begin after all the rows that have this key. */
    if (is_splitter(self) && sl_bytes_equal(parsed(&self->cursor).key, self->row->mod.key))
        return sl_fail(err, SL_FATAL,
                       "two rows have the same key, so INFORMATION_SCHEMA does not show all of its "
                       "columns; grant SELECT on the table to the role");
    sl_streaming_call_note_progress(&self->base.call);
    self->cursor.size = 0;
    sl_snapshot_cursor_add(&self->cursor, (sl_snapshot_cursor){++self->rows, self->row->mod.key});
    if (!is_splitter(self))
        self->base.output->ops->row(self->base.output, &self->row->record, self->start,
                                    sl_buffer_bytes(&self->cursor));
    return SL_OK;
}

/* A call that ends early with OK would leave rows out. A range knows its count, and a chunk
 * splitter believes in the table's end only when a second call has found no more. */
static sl_status complete(sl_scan *scan, sl_error *err) {
    table_scan *self = (table_scan *)scan;
    self->empty_calls = self->rows > self->rows_at_call ? 1 : self->empty_calls + 1;
    if (is_splitter(self) && self->empty_calls >= 2)
        self->end_row = self->rows;
    if (self->empty_calls > MAX_EMPTY_CALLS)
        return sl_fail(err, SL_RETRY,
                       "a range lacks %" PRId64 " of the rows that were counted in it",
                       self->end_row - self->rows);
    return SL_OK;
}

static sl_status too_old(sl_scan *scan, sl_error *err) {
    return sl_snapshot_fail_too_old(((table_scan *)scan)->part.time, err);
}

static void destroy(sl_scan *scan) {
    table_scan *self = (table_scan *)scan;
    sl_buffer_free(&self->first_cursor);
    sl_buffer_free(&self->cursor);
    sl_buffer_free(&self->row_order);
    sl_columns_free(&self->keys);
    sl_table_row_free(&self->row);
    free(self->names.items);
    free(self->title);
    free(self);
}

sl_reader *sl_snapshot_open_reader(sl_snapshot *snapshot, sl_loop *loop) {
    const sl_snapshot_setup *setup = &snapshot->setup;
    return sl_scanner_open((sl_scanner_setup){setup->client, setup->log, setup->silence_timeout_ms,
                                              &snapshot->free_turns, snapshot},
                           loop);
}

sl_read *sl_snapshot_read(sl_reader *reader, const sl_assigned_partition *assignment,
                          sl_partition_output *output) {
    static const sl_scan_ops ops = {
        begin, {sl_result_ignore_metadata, on_row}, complete, too_old, destroy};
    table_scan *self = sl_alloc(sizeof *self);
    *self = (table_scan){.snapshot = sl_scanner_owner(reader),
                         .token = assignment->token,
                         .start = assignment->start,
                         .end_row = -1};
    sl_bytes stored = sl_buffer_bytes(&assignment->position.cursor);
    sl_snapshot_cursor cursor;
    if (sl_snapshot_part_parse(self->token, &self->part) &&
        sl_snapshot_cursor_parse(stored, &cursor)) {
        self->rows = cursor.rows;
        self->end_row = is_splitter(self) ? cursor.rows + sl_snapshot_splitter_rows(self->part)
                                          : self->part.end_row;
    }
    sl_buffer_add(&self->first_cursor, stored);
    sl_buffer_add(&self->cursor, stored);
    self->title =
        sl_format("the snapshot of table %s", self->end_row >= 0 ? self->part.table : "?");
    self->base = (sl_scan){.ops = &ops, .output = output, .title = self->title};
    return sl_scanner_add(reader, &self->base);
}
