#include "spanner/copy/chunk_reader.h"

#include "base/os/clock.h"
#include "spanner/client/key_set.h"
#include "spanner/scan/table_row.h"

enum { CATALOG_POLL_MS = 2 };

typedef struct chunk_scan {
    sl_scan base;
    const sl_chunk_source *source;
    sl_chunk *chunk;
    char *title;

    sl_table_row *row; /* NULL until the catalogue has answered. */
    SL_VECTOR(const char *) names;
    sl_buffer row_order;

    sl_buffer *reached; /* The bound of the last row: the chunk's range.after, or its cut. */
    sl_buffer bound, scratch;
    int64_t rows, rows_at_call;
    unsigned empty_calls; /* Consecutive calls that ended with OK, from the last that gave rows. */
} chunk_scan;

static bool only_cuts(const chunk_scan *self) {
    return self->chunk->rows_to_cut > 0;
}

static void give_back(chunk_scan *self, sl_chunk_outcome outcome) {
    self->chunk->outcome = outcome;
    self->base.output->ops->returned(self->base.output);
    sl_scan_leave(&self->base);
}

static void prepare(chunk_scan *self, sl_columns columns) {
    const sl_chunk *chunk = self->chunk;
    /* A table of one row may have no key, and a read needs a column. */
    SL_AUTO(sl_columns_free) sl_columns keys = sl_columns_primary_key(columns);
    self->row = sl_table_row_new(chunk->table, only_cuts(self) && keys.count > 0 ? keys : columns);
    sl_change_record *record = &self->row->record;
    for (size_t i = 0; i < record->columns.count; i++)
        *SL_PUSH(&self->names) = record->columns.items[i].name.data;
    /* A backfilled row's id must sort after the changes at its time, which it includes. */
    sl_change_add_time(&self->row_order, chunk->time + (chunk->kind != SL_COPY_SNAPSHOT));
    record->row_order = sl_buffer_bytes(&self->row_order);
    record->commit_time = chunk->time;
    record->capture_type = sl_text(self->source->capture_type);
    record->is_snapshot = true;
}

/* The rows that have their default already would never get it from the stream. Owns: the caller. */
static char *describe_new_column(sl_columns columns) {
    return sl_format("Spanner is still filling in the new column %s",
                     sl_columns_find_write_only(columns)->name.data);
}

/* Prepares to read, or else sleeps or gives the chunk back. */
static void consult_catalog(chunk_scan *self) {
    sl_chunk *chunk = self->chunk;
    sl_catalog_view view = {0};
    if (!sl_catalog_cache_exactly_at(self->source->catalog, chunk->time, &view)) {
        sl_scan_sleep(&self->base, sl_clock_ms() + CATALOG_POLL_MS);
        return;
    }
    sl_columns columns = sl_catalog_version_columns(view.version, sl_text(chunk->table));
    if (view.is_later || columns.count < chunk->granted_columns) {
        give_back(self, SL_CHUNK_UNREADABLE);
    } else if (columns.count == 0 || !sl_key_order_fits(chunk->order, columns)) {
        give_back(self, SL_CHUNK_NO_TABLE);
    } else if (columns.has_write_only && !only_cuts(self)) {
        chunk->obstacle = describe_new_column(columns);
        give_back(self, SL_CHUNK_UNREADABLE);
    } else {
        prepare(self, columns);
    }
}

static bool has_had_enough(sl_scan *scan) {
    const chunk_scan *self = (chunk_scan *)scan;
    return self->rows > 0 &&
           sl_clock_ms() * SL_MILLISECOND + self->source->clock_offset >= self->chunk->deadline;
}

static bool has_reached_end(const chunk_scan *self) {
    return sl_bytes_equal(sl_buffer_bytes(self->reached),
                          sl_buffer_bytes(&self->chunk->range.through));
}

static sl_status begin(sl_scan *scan, sl_error *err) {
    chunk_scan *self = (chunk_scan *)scan;
    const sl_chunk *chunk = self->chunk;
    if (self->row == NULL)
        consult_catalog(self);
    if (self->row == NULL)
        return SL_OK;
    if (has_reached_end(self) || has_had_enough(scan) ||
        (only_cuts(self) && self->rows >= chunk->rows_to_cut)) {
        give_back(self, SL_CHUNK_READ);
        return SL_OK;
    }

    SL_AUTO(sl_buffer_free) sl_buffer key_set = {0};
    if (!sl_key_set_add_range(&key_set, sl_buffer_bytes(self->reached),
                              sl_buffer_bytes(&chunk->range.through), chunk->order->columns))
        return sl_fail(err, SL_FATAL, "the stored position has other key columns than the table");
    sl_key_read read = {chunk->table,
                        {self->names.items, self->names.count},
                        sl_buffer_bytes(&key_set),
                        .limit = only_cuts(self) ? chunk->rows_to_cut - self->rows : 0};
    self->rows_at_call = self->rows;
    sl_scan_call(scan, &(sl_statement){.key_read = &read,
                                       .read_time = chunk->time,
                                       .priority = &self->source->priority});
    return SL_OK;
}

/* Moves `reached` to the row's bound. A row out of order would be taken for one that was sent. */
static sl_status pass_row(chunk_scan *self, sl_error *err) {
    self->bound.size = 0;
    if (!sl_bound_add(&self->bound, self->chunk->order, self->row->mod.key, &self->scratch))
        return sl_fail(err, SL_FATAL, "a key is not of its columns' types. Nothing was skipped");
    sl_bytes bound = sl_buffer_bytes(&self->bound);
    int order = sl_bytes_compare(bound, sl_buffer_bytes(self->reached));
    if (SL_UNLIKELY(order == 0))
        return sl_fail(err, SL_FATAL,
                       "two rows have the same key, so INFORMATION_SCHEMA does not show all of its "
                       "columns; grant SELECT on the table to the role");
    if (SL_UNLIKELY(order < 0 ||
                    sl_bytes_compare(bound, sl_buffer_bytes(&self->chunk->range.through)) > 0))
        return sl_fail(err, SL_FATAL,
                       "Spanner gave a row out of its key's order. Nothing was skipped");
    sl_buffer last = *self->reached;
    *self->reached = self->bound;
    self->bound = last;
    return SL_OK;
}

static sl_status on_row(void *context, sl_wire values, sl_error *err) {
    chunk_scan *self = context;
    SL_TRY(sl_table_row_read(self->row, values, err));
    SL_TRY(pass_row(self, err));
    sl_streaming_call_note_progress(&self->base.call);
    self->rows++;
    if (!only_cuts(self)) {
        self->chunk->rows++;
        self->base.output->ops->copied(self->base.output, &self->row->record,
                                       sl_buffer_bytes(self->reached));
    }
    return SL_OK;
}

/* For a key that a repair found no row for. Nothing is known of the row that it once had. */
static void send_delete(chunk_scan *self, sl_bytes bound) {
    sl_mod mod = {
        .key = sl_bound_key(bound), .old_values = SL_LITERAL("{}"), .new_values = SL_LITERAL("{}")};
    sl_change_record record = self->row->record;
    record.operation = SL_DELETE;
    record.capture_type = SL_LITERAL("NEW_ROW_AND_OLD_VALUES");
    record.is_snapshot = false;
    record.mods = &mod;
    self->base.output->ops->copied(self->base.output, &record, bound);
}

static void finish_range(chunk_scan *self) {
    sl_key_range *range = &self->chunk->range;
    sl_bytes through = sl_buffer_bytes(&range->through);
    if (self->chunk->kind == SL_COPY_REPAIR)
        send_delete(self, through);
    else
        self->base.output->ops->copied(self->base.output, NULL, through);
    range->after.size = 0;
    sl_buffer_add(&range->after, through);
}

/* A call that ends early with OK would leave rows out. So unless the range's last key has come, its
 * end is believed only when a second call has found no more. A cut can do no such harm. */
static sl_status complete(sl_scan *scan, sl_error *err) {
    (void)err;
    chunk_scan *self = (chunk_scan *)scan;
    self->empty_calls = self->rows > self->rows_at_call ? 1 : self->empty_calls + 1;
    if (only_cuts(self)) {
        if (self->rows < self->chunk->rows_to_cut)
            self->chunk->cut.size = 0;
        give_back(self, SL_CHUNK_READ);
    } else if (self->empty_calls >= 2) {
        finish_range(self);
    }
    return SL_OK;
}

static sl_status too_old(sl_scan *scan, sl_error *err) {
    (void)err;
    give_back((chunk_scan *)scan, SL_CHUNK_UNREADABLE);
    return SL_OK;
}

/* A backfill can wait for a grant, and the stream must not stop for it. */
static sl_status refused(sl_scan *scan, sl_error *err) {
    chunk_scan *self = (chunk_scan *)scan;
    if (self->chunk->kind == SL_COPY_SNAPSHOT)
        return err->status;
    self->chunk->obstacle = sl_strdup(err->message);
    give_back(self, SL_CHUNK_UNREADABLE);
    return SL_OK;
}

static void destroy(sl_scan *scan) {
    chunk_scan *self = (chunk_scan *)scan;
    sl_buffer_free(&self->row_order);
    sl_buffer_free(&self->bound);
    sl_buffer_free(&self->scratch);
    sl_table_row_free(&self->row);
    free(self->names.items);
    free(self->title);
    free(self);
}

sl_reader *sl_chunk_reader_open(sl_chunk_source *source, sl_loop *loop) {
    return sl_scanner_open(
        (sl_scanner_setup){source->client, source->log, source->silence_timeout_ms, source}, loop);
}

sl_read *sl_chunk_reader_read(sl_reader *reader, const sl_assigned_partition *assignment,
                              sl_partition_output *output) {
    static const sl_scan_ops ops = {
        begin,  {sl_result_ignore_metadata, on_row}, complete, too_old, destroy, has_had_enough,
        refused};
    sl_chunk *chunk = assignment->chunk;
    chunk_scan *self = sl_alloc(sizeof *self);
    *self = (chunk_scan){
        .source = sl_scanner_owner(reader), .chunk = chunk, .reached = &chunk->range.after};
    if (only_cuts(self)) {
        self->reached = &chunk->cut;
        sl_buffer_add(&chunk->cut, sl_buffer_bytes(&chunk->range.after));
    }
    self->title =
        sl_format("the %s of table %s", chunk->kind == SL_COPY_SNAPSHOT ? "snapshot" : "backfill",
                  chunk->table);
    self->base = (sl_scan){.ops = &ops, .output = output, .title = self->title};
    return sl_scanner_add(reader, &self->base);
}
