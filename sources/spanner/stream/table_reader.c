#include "spanner/stream/table_reader.h"

#include <unistd.h>

#include "base/backoff.h"
#include "spanner/client/failure.h"
#include "spanner/client/key_set.h"
#include "spanner/client/table_rows.h"
#include "spanner/scan/table_row.h"
#include "spanner/stream/lasting_tables.h"
#include "spanner/stream/table_survey.h"

enum { PAGE_ROWS = 100000, MAX_FAILURES_IN_A_ROW = 8 };

typedef struct table_reader {
    sl_source *stream;
    sl_time time;
    const sl_table_visitor *visitor;
    const char *table;

    sl_table_row *row;
    sl_columns keys; /* In the primary key's order. */
    SL_VECTOR(const char *) names;
    sl_buffer last_key, row_order;
    uint64_t rows;
} table_reader;

static void table_reader_free(table_reader *self) {
    sl_table_row_free(&self->row);
    sl_columns_free(&self->keys);
    free(self->names.items);
    sl_buffer_free(&self->last_key);
    sl_buffer_free(&self->row_order);
}

static sl_status fail_too_old(sl_time time, sl_error *err) {
    return sl_fail(
        err, SL_FATAL,
        "the database no longer has its rows as of %s, which is past its version "
        "retention. Run the worker until the sink has caught up. If that time is recent, "
        "the reading took too long: raise version_retention_period, or take fewer tables",
        sl_time_format(time).text);
}

/* Rows -----------------------------------------------------------------------------------------*/

static sl_status on_row(void *context, sl_wire values, sl_error *err) {
    table_reader *self = context;
    SL_TRY(sl_table_row_read(self->row, values, err));
    if (sl_bytes_equal(sl_buffer_bytes(&self->last_key), self->row->mod.key))
        return sl_fail(err, SL_FATAL,
                       "INFORMATION_SCHEMA does not show all of its key; grant SELECT on the table "
                       "to the role");
    self->last_key.size = 0;
    sl_buffer_add(&self->last_key, self->row->mod.key);
    self->rows++;
    return self->visitor->row(self->visitor->context, &self->row->record, err);
}

/* Reads on from the last row. How Spanner ended the call is in *status. */
static sl_status read_page(table_reader *self, sl_rpc_status *status, sl_error *err) {
    static const sl_result_handler handler = {sl_result_ignore_metadata, on_row};
    SL_AUTO(sl_buffer_free) sl_buffer key_set = {0};
    SL_ASSERT(sl_key_set_add_after(&key_set, sl_buffer_bytes(&self->last_key), self->keys));
    sl_key_read read = {
        self->table, {self->names.items, self->names.count}, sl_buffer_bytes(&key_set), PAGE_ROWS};
    sl_statement statement = {.key_read = &read,
                              .read_time = self->time,
                              .priority = &self->stream->config->snapshot_priority};
    return sl_spanner_run(self->stream->client, &statement, &handler, self, status, err);
}

/* A call can end early with OK, so the table ends only where the next call finds no more. */
static sl_status read_pages(table_reader *self, sl_error *err) {
    sl_backoff backoff = {.first_ms = 100, .ceiling_ms = 10000};
    for (bool may_be_over = false;;) {
        uint64_t rows_before = self->rows;
        sl_rpc_status status;
        SL_TRY(read_page(self, &status, err));
        if (self->rows > rows_before)
            backoff.failures = 0;
        else if (may_be_over && status.code == GRPC_STATUS_OK)
            return SL_OK;
        may_be_over = status.code == GRPC_STATUS_OK;
        if (may_be_over)
            continue;
        if (sl_spanner_classify(&status) == SL_SPANNER_READ_TOO_OLD)
            return fail_too_old(self->time, err);
        if (sl_spanner_fail(&status, err) != SL_RETRY || backoff.failures == MAX_FAILURES_IN_A_ROW)
            return err->status;
        sl_log(&self->stream->log, SL_LOG_DEBUG, "table %s: %s; reading on", self->table,
               err->message);
        usleep((useconds_t)sl_backoff_next(&backoff) * 1000);
    }
}

static sl_status read_rows(sl_source *stream, sl_time time, const sl_table_info *table,
                           const sl_table_visitor *visitor, sl_error *err) {
    SL_AUTO(table_reader_free)
    table_reader self = {stream,
                         time,
                         visitor,
                         table->name,
                         .row = sl_table_row_new(table->name, table->columns),
                         .keys = sl_columns_primary_key(table->columns)};
    sl_change_record *record = &self.row->record;
    for (size_t i = 0; i < record->columns.count; i++)
        *SL_PUSH(&self.names) = record->columns.items[i].name.data;
    sl_change_add_time(&self.row_order, time);
    record->row_order = sl_buffer_bytes(&self.row_order);
    record->commit_time = time;
    record->is_snapshot = true;
    return read_pages(&self, err) == SL_OK ? SL_OK : sl_wrap(err, "read table %s", table->name);
}

/* Tables ---------------------------------------------------------------------------------------*/

/* The option's name if the stream has it set, or else NULL. */
static const char *if_set(const sl_source *stream, const char *option) {
    for (size_t i = 0; sl_exclusion_names[i] != NULL; i++)
        if (strcmp(sl_exclusion_names[i], option) == 0 && stream->info.options.exclusions >> i & 1)
            return option;
    return NULL;
}

/* Spanner refuses to read a column while it fills in its default. Owns: the caller. */
static sl_columns readable_columns(sl_columns all) {
    SL_AUTO_FREE sl_column *items = sl_alloc(all.count * sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (!all.items[i].is_write_only)
            items[count++] = all.items[i];
    return sl_columns_copy(sl_columns_make(items, count));
}

/* A column that the role cannot see would pass for equal. */
static sl_status check_is_readable(sl_source *stream, const sl_table_info *table, sl_error *err) {
    sl_status status = sl_stream_check_table(stream, table, err);
    if (status != SL_FATAL)
        return status;
    return sl_fail(err, SL_FATAL,
                   "the role may not read all that the stream sends of table %s; grant SELECT on "
                   "the table to the role, or take fewer tables",
                   table->name);
}

static sl_status visit_table(sl_source *stream, sl_time time, const sl_table_info *table,
                             bool may_expire, const sl_table_visitor *visitor, sl_error *err) {
    SL_AUTO(sl_columns_free) sl_columns columns = readable_columns(table->columns);
    sl_table_version version = {.info = {table->name, columns},
                                .omitting = {[SL_INSERT] = if_set(stream, "exclude_insert"),
                                             [SL_UPDATE] = if_set(stream, "exclude_update"),
                                             [SL_DELETE] = if_set(stream, "exclude_delete")},
                                .omitting_transactions = if_set(stream, "allow_txn_exclusion"),
                                .may_expire = may_expire};
    if (may_expire && version.omitting[SL_DELETE] == NULL)
        version.omitting[SL_DELETE] = if_set(stream, "exclude_ttl_deletes");
    bool wants_rows = false;
    SL_TRY(visitor->table(visitor->context, &version, &wants_rows, err));
    if (!wants_rows)
        return SL_OK;
    SL_TRY(check_is_readable(stream, table, err));
    return read_rows(stream, time, &version.info, visitor, err);
}

sl_status sl_stream_read_tables(sl_source *stream, sl_time time, const sl_table_visitor *visitor,
                                sl_error *err) {
    SL_AUTO(sl_table_survey_free) sl_table_survey survey = {0};
    SL_TRY(sl_stream_survey(stream, time, &survey, err));
    if (survey.is_too_old)
        return fail_too_old(time, err);
    SL_AUTO(sl_string_list_free) sl_string_list lasting = {0};
    SL_TRY(sl_stream_find_lasting_tables(stream, time, &lasting, err));
    SL_FOR_EACH (table, &survey.tables)
        if (table->columns.count > 0) /* Otherwise the role cannot see it. */
            SL_TRY(visit_table(stream, time, table, !sl_string_list_has(&lasting, table->name),
                               visitor, err));
    return SL_OK;
}
