#include "cli/verify/verification.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/verify/allowance.h"
#include "cli/verify/row_hasher.h"
#include "cli/verify/schema_finder.h"
#include "cli/verify/sink_keys.h"
#include "cli/verify/sink_position.h"
#include "engine/reader/batch_builder.h"
#include "state/dead_letters.h"

enum {
    FOLD_BYTES = 8 << 20,
    MAX_ATTEMPTS = 3,
    POLL_MS = 100,
    PROGRESS_INTERVAL_MS = 100,
    KEPT_BYTES = 1 << 20,
};

/* The source's clock is known only roughly. */
#define CLOCK_MARGIN (60 * SL_SECOND)

typedef struct checked_table {
    uint32_t index; /* Of its findings. */
    sl_row_hasher *hasher;
    sl_allowance allowance;
} checked_table;

typedef struct verification {
    const sl_verify_request *request;
    const sl_source_facts *source;
    sl_findings *findings;
    bool is_refused; /* The error says why the sink cannot be verified. */
    sl_sink_position position;
    sl_origin_hash origin;

    SL_VECTOR(checked_table *) tables;
    sl_map by_name;
    sl_comparison *comparison;
    sl_record_reader reader;
    sl_schema_finder schemas;

    /* For the source's rows. */
    sl_schema_cache *own_schemas;
    sl_encoder *encoder;
    sl_buffer encoded;
    sl_outputs outputs;
    const sl_avro_type *type; /* Of the current table's records; NULL in JSON. */

    const sl_delivered *delivered; /* What is being read from the sink. */
    uint64_t changes;
    bool shows_progress;
    int64_t next_progress_ms;
} verification;

static void verification_free(verification *self) {
    if (self->shows_progress)
        sl_log_status_line("");
    sl_sink_position_free(&self->position);
    SL_FOR_EACH (table, &self->tables) {
        sl_row_hasher_free((*table)->hasher);
        free(*table);
    }
    free(self->tables.items);
    sl_map_free(&self->by_name);
    sl_comparison_free(&self->comparison);
    sl_record_reader_free(&self->reader);
    sl_schema_finder_free(&self->schemas);
    sl_encoder_free(&self->encoder);
    sl_schema_cache_free(&self->own_schemas);
    sl_buffer_free(&self->encoded);
    free(self->outputs.items);
}

static sl_table_findings *findings_of(const verification *self, const checked_table *table) {
    return &self->findings->tables.items[table->index];
}

static sl_status refuse(verification *self, sl_status status) {
    self->is_refused = status != SL_OK;
    return status;
}

static bool is_progress_due(verification *self) {
    if (!self->shows_progress || sl_clock_coarse_ms() < self->next_progress_ms)
        return false;
    self->next_progress_ms = sl_clock_coarse_ms() + PROGRESS_INTERVAL_MS;
    return true;
}

/* Frees the text. */
static void show_progress(const verification *self, char *text) {
    SL_AUTO_FREE char *line = sl_format("verifying sink \"%s\": %s", self->findings->sink, text);
    sl_log_status_line(line);
    free(text);
}

/* The source's rows ----------------------------------------------------------------------------*/

static bool is_requested(const verification *self, const char *table) {
    for (size_t i = 0; i < self->request->tables.count; i++)
        if (strcmp(self->request->tables.items[i], table) == 0)
            return true;
    return false;
}

static sl_status on_table(void *context, const sl_table_version *version, bool *wants_rows,
                          sl_error *err) {
    verification *self = context;
    const sl_sink_config *sink = self->request->sink;
    const char *name = version->info.name;
    if (!is_requested(self, name))
        return SL_OK;
    const sl_table_plan *plan;
    SL_TRY(sl_encoder_preview(self->encoder, &version->info, &plan, err));
    if (sl_column_filter_withholds_table(plan->filter))
        return SL_OK;
    sl_allowance allowance = sl_allowance_make(sink, version);
    if (sl_allowance_excuses_all(&allowance))
        return refuse(self,
                      sl_fail(err, SL_FATAL,
                              "%s leaves out inserts of table %s, and %s leaves out deletes, "
                              "so any of its rows may differ by design",
                              allowance.omitting[SL_INSERT], name, allowance.omitting[SL_DELETE]));

    checked_table *table = sl_alloc(sizeof *table);
    *table = (checked_table){.index = (uint32_t)self->tables.count, .allowance = allowance};
    *SL_PUSH(&self->tables) = table;
    *SL_PUSH(&self->findings->tables) = (sl_table_findings){
        .name = sl_strdup(name),
        .has_masked_key = sl_key_is_masked(self->request->startup->config, &version->info)};
    sl_map_add(&self->by_name, sl_text(findings_of(self, table)->name), table);
    *wants_rows = true;
    sl_schema_finder_trim(&self->schemas);
    if (sink->format_config.encoding == SL_ENCODING_AVRO)
        SL_TRY(sl_schema_finder_find(
            &self->schemas, (sl_delivered_schema){.json = plan->schema->json}, &self->type, err));
    return sl_row_hasher_new(plan, &table->hasher, err);
}

static sl_status take_expected(void *context, const sl_found_change *change, sl_error *err) {
    verification *self = context;
    const checked_table *table = self->tables.items[self->tables.count - 1];
    sl_table_findings *counts = findings_of(self, table);
    sl_hashed_row row = {.kind = SL_ROW_EXPECTED, .table = table->index};
    SL_TRY(sl_row_hasher_hash(table->hasher, change, &row, err));
    counts->rows++;
    if (is_progress_due(self))
        show_progress(self, sl_format("%" PRIu64 " rows of %s read", counts->rows, counts->name));
    return sl_comparison_add(self->comparison, &row, err);
}

static sl_status on_row(void *context, const sl_change_record *row, sl_error *err) {
    verification *self = context;
    sl_buffer_reset(&self->encoded, KEPT_BYTES);
    self->outputs.count = 0;
    SL_TRY(sl_encoder_add(self->encoder, row, &self->encoded, &self->outputs, err));
    SL_FOR_EACH (output, &self->outputs) {
        const char *bytes = self->encoded.data;
        if (output->is_unreadable)
            return sl_fail(err, SL_FATAL, "the row %.*s cannot be put in the sink's format: %s",
                           (int)output->key.size, bytes + output->key.offset,
                           bytes + output->reason.offset);
        sl_bytes value = {bytes + output->value.offset, output->value.size};
        SL_TRY(sl_record_reader_read(&self->reader, &value, self->type, (sl_node){0}, err));
    }
    return SL_OK;
}

/* A table may be missing from the past because it is newer, or because the role cannot see it. */
static sl_status check_unread_tables(verification *self, sl_error *err) {
    SL_FOR_EACH (table, &self->request->startup->tables) {
        if (!is_requested(self, table->name) ||
            sl_map_get(&self->by_name, sl_text(table->name)) != NULL)
            continue;
        if (table->columns.count == 0)
            return sl_fail(err, SL_FATAL,
                           "table %s cannot be read; grant SELECT on it to the role, or choose the "
                           "other tables with --tables",
                           table->name);
        sl_findings_note(self->findings, "%s: not compared, since the stream did not have it then.",
                         table->name);
    }
    if (self->tables.count == 0)
        return sl_fail(err, SL_FATAL,
                       "the stream had none of its tables at %s. Run the worker until the sink has "
                       "caught up",
                       sl_time_format(self->findings->time).text);
    return SL_OK;
}

static sl_status read_source(verification *self, sl_error *err) {
    const sl_startup *startup = self->request->startup;
    sl_batch_builder_setup setup = {
        .config = startup->config, .source = self->source, .schemas = self->own_schemas};
    self->encoder = sl_batch_builder_new_encoder(&setup, self->request->sink);
    self->reader.take = take_expected;
    SL_TRY(startup->config->source_type->read_tables(
        startup->source, self->findings->time, &(sl_table_visitor){self, on_table, on_row}, err));
    return check_unread_tables(self, err);
}

/* The sink's records ---------------------------------------------------------------------------*/

static sl_row_kind kind_of(sl_operation operation, bool is_later) {
    static const sl_row_kind kinds[] = {
        [SL_INSERT] = SL_ROW_WHOLE, [SL_UPDATE] = SL_ROW_PART, [SL_DELETE] = SL_ROW_DELETED};
    return is_later ? SL_ROW_LATER : kinds[operation];
}

/* No position would ever reach such a record, yet a consumer takes it for the row's newest. */
static sl_status check_is_past(const verification *self, sl_bytes table, sl_time time,
                               sl_error *err) {
    const sl_startup *startup = self->request->startup;
    if (time - CLOCK_MARGIN <= startup->config->source_type->now(startup->source))
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "a record of table %.*s is dated %s, which is in the future, so the connector "
                   "did not write it. Remove that record",
                   SL_SPAN(table), sl_time_format(time).text);
}

static sl_status take_delivered(void *context, const sl_found_change *change, sl_error *err) {
    verification *self = context;
    const sl_delivered *found = self->delivered;
    self->changes++;
    if (is_progress_due(self))
        show_progress(self, sl_format("%" PRIu64 " of its records read", self->changes));
    sl_bytes name = found->table.size > 0 ? found->table : change->table;
    if (name.size == 0)
        return sl_fail(err, SL_FATAL, "a record does not say which table it is of");
    const checked_table *table = sl_map_get(&self->by_name, name);
    if (table == NULL)
        return SL_OK;

    sl_bytes id = change->id.size > 0 ? change->id : found->id;
    sl_time time = change->time != 0 ? change->time : sl_time_of_id(id);
    /* A compacted log needs no time to put a record in its place. */
    if (time == 0 && found->compacted_log == 0)
        return refuse(self, sl_fail(err, SL_FATAL,
                                    "a record does not say when it was committed. With unwrap, "
                                    "files need unwrap_fields = [\"__ts=source.ts_ns\"] from their "
                                    "first record on"));
    /* Spanner commits at whole microseconds. A backfilled row's id is a nanosecond past its time.
     */
    bool is_later = time - time % SL_MICROSECOND > self->findings->time;
    if (is_later)
        SL_TRY(check_is_past(self, name, time, err));
    sl_hashed_row row = {.kind = kind_of(change->operation, is_later),
                         .is_foreign = sl_id_is_foreign(id, &self->origin),
                         .table = table->index,
                         .compacted_log = found->compacted_log,
                         .time = time};
    if (row.kind == SL_ROW_LATER && found->compacted_log == 0)
        return SL_OK;
    SL_TRY(sl_row_hasher_hash(table->hasher, change, &row, err));
    if (row.kind == SL_ROW_DELETED || row.kind == SL_ROW_LATER)
        row.cell_count = 0;
    return sl_comparison_add(self->comparison, &row, err);
}

static sl_status on_delivered(void *context, const sl_delivered *theirs, sl_error *err) {
    verification *self = context;
    const sl_format_config *format = &self->request->sink->format_config;
    sl_delivered found = {0};
    memcpy(&found, theirs, SL_MIN(theirs->size, sizeof found));
    self->delivered = &found;
    if (found.compacted_log != 0 &&
        !sl_records_have_whole_rows(format, self->source->partial_capture))
        return refuse(self,
                      sl_fail(err, SL_FATAL,
                              "it is compacted, and the stream captures %s, so a row's last "
                              "record has only part of it. Run `%s`, and backfill the sink",
                              self->source->partial_capture, self->source->whole_rows_statement));

    const sl_avro_type *type = NULL;
    sl_schema_finder_trim(&self->schemas);
    bool is_tombstone = found.values.data == NULL;
    if (found.encoding == SL_ENCODING_AVRO && (!is_tombstone || sl_format_has_keys(format)))
        SL_TRY(sl_schema_finder_find(&self->schemas, is_tombstone ? found.key_schema : found.schema,
                                     &type, err));
    sl_node key = sl_node_record(found.key, is_tombstone ? type : NULL);
    sl_bytes rest = found.values;
    do
        SL_TRY(sl_record_reader_read(&self->reader, &rest, type, key, err));
    while (rest.size > 0);
    return SL_OK;
}

static void note_dead_letters(verification *self, const sl_sink_handle *sink) {
    SL_AUTO(sl_dead_letters_free) sl_dead_letters letters = {0};
    sl_error err;
    size_t count = 0;
    if (sink->letter_store.place == NULL)
        return;
    if (sl_dead_letters_list(&sink->letter_store, &letters, &err) != SL_OK)
        sl_findings_note(self->findings, "Its dead letters could not be listed: %s.", err.message);
    SL_FOR_EACH (letter, &letters)
        count += sl_map_get(&self->by_name, sl_text(letter->table)) != NULL &&
                 letter->commit_micros <= self->findings->time / SL_MICROSECOND;
    if (count > 0)
        sl_findings_note(self->findings,
                         "Changes that are dead letters, and so were never delivered: %zu. "
                         "`spanline dead-letters list` shows their keys.",
                         count);
}

static sl_status read_sink(verification *self, sl_error *err) {
    const sl_verify_request *request = self->request;
    SL_AUTO(sl_sink_destroy) sl_sink_handle sink;
    sl_sink_init(&sink, request->startup->config, request->sink, request->startup->task_events, 0,
                 (sl_bytes){0});
    sink.setup.tables = request->tables;
    sl_delivered_reader reader = {.size = sizeof reader,
                                  .notes = self->position.notes.items,
                                  .note_count = self->position.notes.count,
                                  .take = on_delivered,
                                  .state = self};
    self->reader.take = take_delivered;
    sl_fail(err, SL_FATAL, "the plugin's read_delivered failed and gave no reason");
    sl_status status = request->sink->plugin->table.read_delivered(&sink.setup, &reader, err);
    err->message[sizeof err->message - 1] = '\0';
    if (status != SL_OK)
        return err->status = sl_failure(status);
    note_dead_letters(self, &sink);
    return SL_OK;
}

/* Differences ----------------------------------------------------------------------------------*/

/* Gives the setting that excuses the difference, or NULL. Adds the unequal columns that nothing
 * excuses to *columns, if that is not NULL. */
static const char *find_excuse(const verification *self, const sl_difference *difference,
                               sl_string_list *columns) {
    const checked_table *table = self->tables.items[difference->table];
    if (difference->kind != SL_UNEQUAL)
        return sl_allowance_for_row(&table->allowance, difference->kind);
    sl_columns all = sl_row_hasher_columns(table->hasher);
    const char *excuse = NULL;
    bool is_excused = true;
    for (size_t i = 0; i < all.count; i++) {
        if (sl_cells_agree(difference->expected[i], difference->found[i]))
            continue;
        excuse = sl_allowance_for_cell(&table->allowance, findings_of(self, table)->name,
                                       &all.items[i], difference->found[i]);
        is_excused &= excuse != NULL;
        if (excuse == NULL && columns != NULL)
            sl_string_list_add(columns, all.items[i].name);
    }
    return is_excused ? excuse : NULL;
}

static void show_key(verification *self, const sl_difference *difference) {
    const checked_table *table = self->tables.items[difference->table];
    sl_table_findings *counts = findings_of(self, table);
    bool is_hidden = difference->kind == SL_EXTRA &&
                     !sl_key_may_be_shown(difference->key, self->request->sink, counts->name,
                                          sl_row_hasher_columns(table->hasher));
    sl_shown_key *shown = SL_PUSH(&counts->keys);
    *shown =
        (sl_shown_key){.kind = difference->kind,
                       .key = is_hidden ? sl_strdup("(hidden)") : sl_bytes_dup(difference->key)};
    find_excuse(self, difference, &shown->columns);
    if (table->allowance.omitting_transactions != NULL)
        sl_findings_note(self->findings,
                         "Because of %s, whole transactions may be left out. That leaves no "
                         "trace, so these differences may be by design.",
                         table->allowance.omitting_transactions);
}

/* Why a repair must not or cannot delete an extra row, or else NULL. */
static const char *find_obstacle(const verification *self, const sl_difference *extra) {
    const checked_table *table = self->tables.items[extra->table];
    if (extra->is_foreign)
        return "are from another database or stream";
    return sl_key_has_columns(extra->key, sl_row_hasher_columns(table->hasher))
               ? NULL
               : "have a key with other columns than the table's";
}

static sl_status on_difference(void *context, const sl_difference *difference, sl_error *err) {
    verification *self = context;
    sl_findings *findings = self->findings;
    const checked_table *table = self->tables.items[difference->table];
    sl_table_findings *counts = findings_of(self, table);
    if (difference->has_later) {
        counts->changed_since++;
        return SL_OK;
    }
    const char *excuse = find_excuse(self, difference, NULL);
    if (excuse != NULL) {
        counts->by_design++;
        sl_findings_note(findings, "Rows that differ by design, because of %s, are not counted.",
                         excuse);
        return SL_OK;
    }

    findings->verdict = SL_DIFFERENT;
    if (++counts->differences[difference->kind] <= SL_KEYS_SHOWN)
        show_key(self, difference);
    const char *obstacle = difference->kind == SL_EXTRA ? find_obstacle(self, difference) : NULL;
    if (obstacle != NULL) {
        sl_findings_note(findings, "%s: some extra rows %s, so a repair leaves them.", counts->name,
                         obstacle);
        return SL_OK;
    }
    sl_hashed_row row = {.kind = difference->kind == SL_EXTRA ? SL_ROW_DELETED : SL_ROW_WHOLE,
                         .table = difference->table,
                         .key = difference->key};
    return findings->keeps_keys ? sl_spill_add(&findings->keys, &row, err) : SL_OK;
}

static void on_progress(void *context, int percent) {
    if (is_progress_due(context))
        show_progress(context, sl_format("%d%% compared", percent));
}

static void note_uncounted(sl_findings *findings) {
    SL_FOR_EACH (table, &findings->tables) {
        if (table->by_design > 0)
            sl_findings_note(findings, "%s: rows that differ by design: %" PRIu64 ".", table->name,
                             table->by_design);
        if (table->changed_since > 0)
            sl_findings_note(findings,
                             "%s: rows that were not judged, since they have changed again and "
                             "compaction may have removed their earlier records: %" PRIu64 ".",
                             table->name, table->changed_since);
    }
}

/* The whole ------------------------------------------------------------------------------------*/

sl_status sl_verify_check_sink(const sl_connector_config *connector, const sl_sink_config *sink,
                               sl_error *err) {
    if (connector->source_type->read_tables == NULL)
        return sl_fail(err, SL_FATAL, "a source of type %s has no tables to compare with",
                       connector->source_type->name);
    if (sink->plugin->table.read_delivered == NULL)
        return sl_fail(err, SL_FATAL, "a sink of type %s cannot read back what it has delivered",
                       sink->type);
    return sl_record_reader_check(&sink->format_config, NULL, err);
}

sl_status sl_verify_await_present(const sl_verify_request *request, sl_error *err) {
    const sl_startup *startup = request->startup;
    const sl_source_type *type = startup->config->source_type;
    int64_t patience_ms =
        type->longest_pause_ms(startup->source) + 2 * request->sink->commit_interval_ms;
    int64_t moved_ms = sl_clock_ms();
    for (sl_time goal = type->now(startup->source), reached = 0;; usleep(POLL_MS * 1000)) {
        SL_AUTO(sl_sink_position_free) sl_sink_position position = {0};
        SL_TRY(
            sl_sink_position_read(startup->config, request->sink, startup->store, &position, err));
        if (position.time >= goal && !position.is_copying)
            return SL_OK;
        if (position.time > reached)
            moved_ms = sl_clock_ms();
        reached = position.time;
        if (sl_clock_ms() - moved_ms > patience_ms)
            return sl_fail(err, SL_FATAL,
                           "its position stays at %s. See `spanline connectors status`, and verify "
                           "again once it has caught up",
                           sl_time_format(reached).text);
    }
}

static sl_status run(verification *self, sl_error *err) {
    const sl_startup *startup = self->request->startup;
    const sl_sink_config *sink = self->request->sink;
    SL_TRY(refuse(
        self, sl_record_reader_check(&sink->format_config, self->source->partial_capture, err)));
    SL_TRY(sl_sink_position_read(startup->config, sink, startup->store, &self->position, err));
    if (self->position.is_copying)
        return sl_fail(err, SL_FATAL,
                       "a snapshot or a backfill is under way, so its copy is not whole yet. Try "
                       "again when the worker has finished that");
    self->findings->time = self->position.time;
    SL_TRY(read_source(self, err));
    SL_TRY(read_sink(self, err));
    SL_TRY(sl_comparison_finish(self->comparison,
                                &(sl_difference_visitor){self, on_difference, on_progress}, err));
    note_uncounted(self->findings);
    return SL_OK;
}

static sl_status attempt(const sl_verify_request *request, sl_findings *findings, sl_error *err) {
    const sl_connector_config *connector = request->startup->config;
    SL_AUTO(verification_free)
    verification self = {.request = request,
                         .source = connector->source_type->facts(request->startup->source),
                         .findings = findings,
                         .origin = sl_origin_hash_of(connector->source_identity),
                         .comparison = sl_comparison_new(FOLD_BYTES),
                         .own_schemas = sl_schema_cache_new(),
                         .reader = {.config = &request->sink->format_config, .context = &self},
                         .schemas.directory = sl_worker_schema_directory(connector->worker),
                         .shows_progress = sl_log_has_status_line()};
    sl_status status = run(&self, err);
    if (status != SL_OK)
        findings->verdict = self.is_refused ? SL_REFUSED : SL_FAILED;
    return status;
}

void sl_verify_sink(const sl_verify_request *request, sl_findings *findings) {
    const sl_findings empty = *findings;
    sl_error err;
    sl_status status = attempt(request, findings, &err);
    for (int attempts = 1; status == SL_RETRY && attempts < MAX_ATTEMPTS; attempts++) {
        sl_log(&(sl_log_scope){.connector = findings->connector, .sink = findings->sink},
               SL_LOG_WARN, "%s; starting over", err.message);
        sl_findings_free(findings);
        *findings = empty;
        sleep(1);
        status = attempt(request, findings, &err);
    }
    if (status != SL_OK)
        findings->error = sl_strdup(err.message);
}
