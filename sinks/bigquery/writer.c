#include "writer.h"

#include "appender.h"
#include "base/os/clock.h"
#include "check.h"

struct sl_sink {
    const sl_setup *setup;
    bigquery_client client;
    table_set tables;
    SL_VECTOR(destination_table *) by_index; /* By table_index; NULL where none has been seen. */
    row_encoder encoder;
    appender *appender;
    SL_VECTOR(const sl_table_schema *) unprepared; /* Until the first commit. */

    /* A changelog's. */
    stream_note note; /* The last flush's, until it is published. */
    sl_buffer note_text;
};

static bool is_changelog(const sl_sink *sink) {
    return sink->client.context.config->mode == MODE_CHANGELOG;
}

void writer_close(sl_sink *sink) {
    appender_destroy(sink->appender);
    row_encoder_free(&sink->encoder);
    table_set_free(&sink->tables);
    client_close(&sink->client);
    free((void *)sink->by_index.items);
    free((void *)sink->unprepared.items);
    note_free(&sink->note);
    sl_buffer_free(&sink->note_text);
    free(sink);
}

/* So that queries find the tables that have no changes, too. It waits for the first commit, since
 * the host checks its filters after open, and a misspelt mask would give a column the wrong type.
 */
static sl_status prepare_listed_tables(sl_sink *sink, sl_error *err) {
    bool has_run_before = sink->setup->epoch > 1 && table_set_is_live(&sink->tables);
    SL_FOR_EACH (schema, &sink->unprepared) {
        destination_table *table;
        const row_plan *plan;
        SL_TRY(table_set_find(&sink->tables, (*schema)->name, &table, err));
        bool is_absent = table->resource == NULL;
        SL_TRY(table_prepare(&sink->tables, table, *schema, &plan, err));
        if (is_absent && has_run_before)
            table_warn_of_lost_rows(&sink->tables, table);
    }
    sink->unprepared.count = 0;
    return SL_OK;
}

static sl_status start(sl_sink *sink, bigquery_context context, sl_error *err) {
    SL_TRY(client_open(&sink->client, context, err));
    SL_TRY(check_tables(&sink->tables, err));
    sink->appender = appender_new(&sink->tables);
    for (size_t i = 0; i < sink->setup->tables.count; i++) {
        const sl_table_schema *schema = context.host->table_schema(context.host_context, i);
        if (schema != NULL)
            *SL_PUSH(&sink->unprepared) = schema;
    }
    if (!is_changelog(sink))
        return SL_OK;
    /* What earlier writers appended past their last note stays in their streams, unseen. */
    SL_TRY(note_decode(sink->setup->note, &sink->note, err));
    SL_TRY(appender_flush_streams(sink->appender, &sink->note, err));
    note_free(&sink->note);
    return SL_OK;
}

sl_status writer_open(bigquery_context context, const sl_setup *setup, sl_sink **opened,
                      sl_error *err) {
    sl_sink *sink = sl_alloc(sizeof *sink);
    *sink = (sl_sink){
        .setup = setup, .tables = table_set_make(&sink->client, setup), .encoder.context = context};
    sl_status status = start(sink, context, err);
    if (status == SL_OK)
        *opened = sink;
    else
        writer_close(sink);
    return status;
}

/* Records --------------------------------------------------------------------------------------*/

static sl_status find_table(sl_sink *sink, const sl_record *record, destination_table **table,
                            sl_error *err) {
    while (SL_UNLIKELY(record->table_index >= sink->by_index.count))
        *SL_PUSH(&sink->by_index) = NULL;
    destination_table **known = &sink->by_index.items[record->table_index];
    if (SL_UNLIKELY(*known == NULL))
        SL_TRY(table_set_find(&sink->tables, record->schema->table->name, known, err));
    *table = *known;
    return SL_OK;
}

/* A past row that comes after BigQuery has forgotten its DELETE would come back for good. */
static sl_status check_is_recent(const sl_record *record, sl_error *err) {
    enum { LIMIT_HOURS = BIGQUERY_DELETES_KEPT_HOURS - 1 }; /* The row has yet to arrive. */
    sl_time time = record->commit_micros * SL_MICROSECOND;
    if (record->operation == SL_DELETE || sl_clock_wall() - time < LIMIT_HOURS * 3600 * SL_SECOND)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "the change to table %.*s committed at %s is over %d hours old. BigQuery "
                   "remembers a delete for only %d, so it could bring back a deleted row. Backfill "
                   "the table instead, and delete such dead letters. Or add --force, if no row has "
                   "been deleted and no mask added since",
                   SL_SPAN(record->table), sl_time_format(time).text, LIMIT_HOURS,
                   BIGQUERY_DELETES_KEPT_HOURS);
}

static void warn_of_uncaptured(const sl_sink *sink, destination_table *table) {
    const bigquery_context *context = &sink->client.context;
    context->host->count(context->host_context, "uncaptured_cells", 1);
    if (table->has_warned)
        return;
    table->has_warned = true;
    context->host->log(context->host_context, SL_LOG_WARN,
                       "Spanner is still adding column %s.%s, so it is NULL in the rows that are "
                       "updated meanwhile. Backfill the table once that has ended",
                       table->source, sink->encoder.uncaptured->name);
}

static sl_status refuse(const sl_sink *sink, const sl_record *record, const sl_error *reason,
                        sl_error *err) {
    const bigquery_context *context = &sink->client.context;
    return context->host->refuse(context->host_context, record, sizeof *record, reason->message,
                                 err);
}

static sl_status add(sl_sink *sink, const sl_record *record, sl_error *err) {
    sl_error reason;
    if (SL_UNLIKELY(sink->setup->flags & SL_SETUP_KEEP_NEWER) && !is_changelog(sink)) {
        /* An old letter is kept, so that the recent ones behind it are sent. */
        if (sink->setup->replay != NULL)
            SL_TRY(check_is_recent(record, err));
        else if (check_is_recent(record, &reason) != SL_OK)
            return refuse(sink, record, &reason, err);
    }
    destination_table *table;
    const row_plan *plan;
    SL_TRY(find_table(sink, record, &table, err));
    SL_TRY(table_prepare(&sink->tables, table, record->schema->table, &plan, err));
    if (SL_UNLIKELY(row_encode(&sink->encoder, plan, record, &reason) != SL_OK))
        return refuse(sink, record, &reason, err);
    if (SL_UNLIKELY(sink->encoder.uncaptured != NULL))
        warn_of_uncaptured(sink, table);
    return appender_add(sink->appender, table, record, &sink->encoder, err);
}

sl_status writer_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    const sl_host *host = sink->client.context.host;
    for (size_t i = 0, count = host->batch_count(batch); i < count; i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        SL_TRY(add(sink, &record, err));
    }
    return appender_poll(sink->appender, err);
}

/* Commits --------------------------------------------------------------------------------------*/

sl_status writer_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    SL_TRY(appender_drain(sink->appender, err));
    if (!is_changelog(sink))
        return prepare_listed_tables(sink, err);
    appender_note_streams(sink->appender, &sink->note);
    sink->note_text.size = 0;
    note_encode(&sink->note, &sink->note_text);
    commit->note = sl_buffer_bytes(&sink->note_text);
    return SL_OK;
}

sl_status writer_publish(sl_sink *sink, sl_error *err) {
    SL_TRY(appender_flush_streams(sink->appender, &sink->note, err));
    note_free(&sink->note);
    /* Only now, since a table of this sink's with no note means that its state was lost. */
    return prepare_listed_tables(sink, err);
}
