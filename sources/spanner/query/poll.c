/* One shard of a query, pass after pass. */
#include "base/os/clock.h"
#include "spanner/client/result_metadata.h"
#include "spanner/query/query.h"
#include "spanner/scan/scanner.h"
#include "spanner/scan/table_row.h"

/* A full pass of which some sink had a part when this run began. */
typedef struct begun_pass {
    int64_t number;
    sl_time time;
} begun_pass;

typedef struct shard_scan {
    sl_scan base;
    const sl_query *query;
    char *token;
    sl_shard shard;
    sl_time first_start;
    bool is_ahead; /* It has finished the pass that another shard has yet to. */

    sl_position position; /* Its time is the pass's, once that has given a row. */
    int64_t pass_started_ms, rows_in_page;
    SL_VECTOR(begun_pass) begun;
    bool needs_fresh_time;

    /* These describe the current call. */
    char *bookmark; /* The value that the call starts at, or NULL. */
    sl_result_schema schema;
    sl_table_row *row;
    sl_time read_time;
    sl_position seen;
    sl_buffer cursor, row_order, scratch;
    int64_t rows_given;

    /* A call can end with OK before its last row, so a second one counts the rows. */
    bool is_counting;
    int64_t rows_counted; /* -1 until the count has come. */
} shard_scan;

static bool is_full(const shard_scan *self) {
    return self->query->config->replication == SL_REPLICATION_FULL;
}

static sl_bytes cursor_of(const shard_scan *self) {
    return sl_buffer_bytes(&self->position.cursor);
}

static void rest(shard_scan *self) {
    self->base.output->ops->rested(self->base.output);
    sl_scan_leave(&self->base);
}

/* A full pass goes on at the time that it began at, so that it shows one state. One that is read
 * again for a sink that is behind takes the time of the next that any sink has begun, so that times
 * never fall. 0 for a fresh time. */
static sl_time pass_time(const shard_scan *self) {
    if (!is_full(self) || self->needs_fresh_time)
        return 0;
    if (sl_cursor_has_row(cursor_of(self)))
        return self->position.time;
    begun_pass next = {INT64_MAX, 0};
    SL_FOR_EACH (pass, &self->begun)
        if (pass->number >= sl_cursor_pass(cursor_of(self)) && pass->number < next.number)
            next = *pass;
    return next.time;
}

static sl_status begin_count(shard_scan *self, sl_sql *sql, sl_error *err) {
    SL_TRY(sl_sql_count(sql, self->query->schema.order[0], self->shard, err));
    sql->statement.read_time = self->read_time;
    self->rows_counted = -1;
    sl_scan_call(&self->base, &sql->statement);
    return SL_OK;
}

static sl_status begin(sl_scan *scan, sl_error *err) {
    shard_scan *self = (shard_scan *)scan;
    const sl_query *query = self->query;
    if (self->is_ahead) {
        rest(self);
        return SL_OK;
    }
    if (self->pass_started_ms == 0)
        self->pass_started_ms = sl_clock_ms();
    if (!self->is_counting) {
        free(self->bookmark);
        self->bookmark = sl_cursor_value(cursor_of(self));
    }
    SL_AUTO(sl_sql_free)
    sl_sql sql = {.config = query->config,
                  .dialect = query->dialect,
                  .bookmark = sl_bookmark_for(
                      &query->schema.order[0]->type,
                      self->bookmark != NULL ? self->bookmark : query->config->initial_value)};
    if (self->is_counting)
        return begin_count(self, &sql, err);
    SL_TRY(sl_sql_rows(&sql, query->schema.order, query->schema.order_count, self->shard, err));
    sql.statement.read_time = self->read_time = pass_time(self);
    sql.statement.staleness_ms = self->read_time == 0 ? query->config->staleness_ms : 0;
    sl_scan_call(scan, &sql.statement);
    return SL_OK;
}

/* A stored bookmark that is spelled otherwise as today's type would not sort among the rows. */
static bool bookmark_fits(shard_scan *self) {
    SL_AUTO_FREE char *text = sl_cursor_value(cursor_of(self));
    const sl_column *column = self->schema.order[0];
    if (is_full(self) || text == NULL || column->type.code == SL_TYPE_STRING)
        return true;
    sl_result_schema alone = {
        .columns = {.items = column, .count = 1}, .order = {column}, .order_count = 1};
    sl_value value = {.kind = SL_VALUE_STRING, .bytes = sl_text(text)};
    sl_error ignored;
    self->cursor.size = 0;
    sl_cursor_add_start(&self->cursor, self->query->config, 0);
    return sl_cursor_add_row(&self->cursor, &alone, &value, self->query->dialect, &self->scratch,
                             &ignored) == SL_OK &&
           sl_bytes_equal(sl_buffer_bytes(&self->cursor), cursor_of(self));
}

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    shard_scan *self = context;
    const sl_query *query = self->query;
    if (self->is_counting)
        return SL_OK;
    self->rows_given = 0;
    sl_result_schema_free(&self->schema);
    sl_table_row_free(&self->row);
    sl_position_free(&self->seen);
    SL_TRY(sl_result_schema_read(&self->schema, query->config, metadata, err));
    if (!bookmark_fits(self))
        return sl_fail(
            err, SL_FATAL,
            "column %s is no longer of the stored bookmark's type; give the connector a new "
            "name, and an initial_value to go on from",
            self->schema.order[0]->name.data);
    if (self->read_time == 0 && !sl_result_metadata_read_time(metadata, &self->read_time))
        return sl_fail(err, SL_FATAL, "the reply has no read timestamp; check the endpoint");
    self->row = sl_table_row_new(query->config->table, self->schema.columns);
    self->row->record.commit_time = self->read_time;
    return SL_OK;
}

static sl_status fail_disorder(const shard_scan *self, sl_error *err) {
    if (sl_bytes_equal(sl_buffer_bytes(&self->cursor), sl_buffer_bytes(&self->seen.cursor)))
        return sl_fail(err, SL_FATAL,
                       "key: two rows have the same one; add columns to it until each row has its "
                       "own, under a new connector name. Nothing was skipped");
    return sl_fail(
        err, SL_FATAL,
        "the rows did not come in the order of their values in %s, so a position among them "
        "would mean nothing; remove any COLLATE from it. Nothing was skipped",
        self->schema.order[0]->name.data);
}

/* What the row's id starts with: its bookmark, or else its pass. */
static sl_bytes row_order_of(shard_scan *self, sl_bytes cursor) {
    if (!is_full(self))
        return sl_cursor_sort_key(cursor);
    self->row_order.size = 0;
    sl_change_add_time(&self->row_order, self->first_start);
    sl_buffer_add_char(&self->row_order, ':');
    sl_cursor_add_start(&self->row_order, self->query->config, sl_cursor_pass(cursor));
    return sl_buffer_bytes(&self->row_order);
}

static sl_status read_count(shard_scan *self, sl_wire values, sl_error *err) {
    sl_value value;
    if (!sl_row_next(&values, &value) || value.kind != SL_VALUE_STRING ||
        !sl_bytes_to_int64(value.bytes, &self->rows_counted))
        return sl_fail(err, SL_FATAL,
                       "the count of its rows is not an integer; check the endpoint");
    return SL_OK;
}

static sl_status on_row(void *context, sl_wire values, sl_error *err) {
    shard_scan *self = context;
    if (SL_UNLIKELY(self->is_counting))
        return read_count(self, values, err);
    self->rows_given++;
    const sl_query_config *config = self->query->config;
    sl_partition_output *output = self->base.output;
    sl_change_record *record = &self->row->record;
    SL_TRY(sl_table_row_read(self->row, values, err));
    self->cursor.size = 0;
    sl_cursor_add_start(&self->cursor, config, sl_cursor_pass(cursor_of(self)));
    SL_TRY(sl_cursor_add_row(&self->cursor, &self->schema, self->row->values, self->query->dialect,
                             &self->scratch, err));
    sl_bytes cursor = sl_buffer_bytes(&self->cursor);
    if (!is_full(self))
        record->identity = sl_change_identity(self->row->mod.key, SL_LITERAL(""));

    if (SL_UNLIKELY(!sl_position_pass_row(&self->seen, cursor, record->identity)))
        return fail_disorder(self, err);
    if (!sl_position_pass_row(&self->position, cursor, record->identity))
        return SL_OK;
    if (SL_UNLIKELY(self->position.count > SL_QUERY_MAX_TIES))
        return sl_fail(
            err, SL_FATAL,
            "over %d rows share one value of %s, and each would have to be remembered; follow a "
            "finer column, or read them once with replication type \"full\"",
            SL_QUERY_MAX_TIES, config->column);
    self->position.time = self->read_time;
    self->needs_fresh_time = false;
    sl_streaming_call_note_progress(&self->base.call);
    record->row_order = row_order_of(self, cursor);
    output->ops->row(output, record, self->read_time, cursor);
    if (++self->rows_in_page == config->page_size) {
        self->rows_in_page = 0;
        output->ops->end_page(output);
    }
    return SL_OK;
}

static void finish_pass(shard_scan *self) {
    sl_scan *scan = &self->base;
    const sl_query_config *config = self->query->config;
    if (is_full(self)) {
        int64_t pass = sl_cursor_pass(cursor_of(self));
        self->position.cursor.size = 0;
        sl_cursor_add_start(&self->position.cursor, config, pass + 1);
    }
    sl_position_free(&self->seen);
    scan->output->ops->row(scan->output, NULL, self->read_time, cursor_of(self));
    if (self->rows_in_page > 0)
        scan->output->ops->end_page(scan->output);
    if (config->poll_interval_ms == 0)
        rest(self);
    else
        sl_scan_sleep(scan, self->pass_started_ms + config->poll_interval_ms);
    self->pass_started_ms = self->rows_in_page = 0;
}

static sl_status complete(sl_scan *scan, sl_error *err) {
    (void)err;
    shard_scan *self = (shard_scan *)scan;
    /* The next poll starts at the bookmark, and so finds whatever this one left out. */
    bool is_followed_up = !is_full(self) && self->query->config->poll_interval_ms > 0;
    if (!self->is_counting && !is_followed_up) {
        self->is_counting = true;
    } else if (self->is_counting && self->rows_counted < 0) {
        sl_scan_retry(scan, "the count of its rows did not come");
    } else if (self->is_counting && self->rows_given < self->rows_counted) {
        self->is_counting = false;
        sl_scan_retry(scan, "it ended before its last row");
    } else {
        self->is_counting = false;
        finish_pass(self);
    }
    return SL_OK;
}

static sl_status too_old(sl_scan *scan, sl_error *err) {
    shard_scan *self = (shard_scan *)scan;
    self->is_counting = false;
    /* A query that outlived its timestamp after giving rows may simply go on. */
    if (pass_time(self) == 0 && self->position.time != self->read_time)
        return sl_fail(err, SL_FATAL,
                       "its timestamp is past the database's version retention; lower staleness, "
                       "or raise version_retention_period");
    if (is_full(self))
        sl_log(&self->query->log, SL_LOG_WARN,
               "the pass at %s is past the database's version retention, so its remaining rows are "
               "read as they are now",
               sl_time_format(self->read_time).text);
    self->needs_fresh_time = true;
    self->begun.count = 0;
    return SL_OK;
}

static void destroy(sl_scan *scan) {
    shard_scan *self = (shard_scan *)scan;
    sl_position_free(&self->position);
    sl_position_free(&self->seen);
    sl_result_schema_free(&self->schema);
    sl_table_row_free(&self->row);
    sl_buffer_free(&self->cursor);
    sl_buffer_free(&self->row_order);
    sl_buffer_free(&self->scratch);
    free(self->begun.items);
    free(self->bookmark);
    free(self->token);
    free(self);
}

sl_read *sl_query_read(sl_reader *reader, const sl_assigned_partition *assignment,
                       sl_partition_output *output) {
    static const sl_scan_ops ops = {
        begin, {on_metadata, on_row}, complete, too_old, .destroy = destroy};
    shard_scan *self = sl_alloc(sizeof *self);
    *self = (shard_scan){.base = {.ops = &ops, .output = output, .title = "the query"},
                         .query = sl_scanner_owner(reader),
                         .token = sl_strdup(assignment->token),
                         .first_start = assignment->start,
                         .position = sl_position_copy(&assignment->position)};
    self->shard = sl_shard_parse(self->token);
    self->is_ahead = is_full(self) && self->query->config->poll_interval_ms == 0 &&
                     sl_cursor_pass(cursor_of(self)) > sl_cursor_pass(assignment->least_cursor);
    SL_FOR_EACH (sink, &assignment->sink_positions) {
        sl_bytes cursor = sl_buffer_bytes(&sink->cursor);
        if (is_full(self) && sl_cursor_has_row(cursor))
            *SL_PUSH(&self->begun) = (begun_pass){sl_cursor_pass(cursor), sink->time};
    }
    return sl_scanner_add(reader, &self->base);
}
