#include "engine/recovery/copy_planning.h"

#include "checkpoint/gate.h"
#include "engine/recovery/backfill_request.h"
#include "engine/recovery/snapshot_migration.h"
#include "engine/tables/lacking_tables.h"

typedef struct planning {
    const sl_startup *startup;
    const sl_connector_config *config;
    const sl_copy_ops *ops;
    bool nan_is_last;
    sl_checkpoint *checkpoints[SL_MAX_SINKS];
    size_t count;
    uint32_t new_sinks; /* A bit for each that has no checkpoint of its own. */
    sl_table_survey survey;
    json_t *request;
} planning;

static void planning_free(planning *self) {
    sl_table_survey_free(&self->survey);
    json_decref(self->request);
}

bool sl_connector_copies_tables(const sl_connector_config *config) {
    return config->source_type->copies.survey != NULL && config->replay == NULL;
}

/* The other half of retention leaves time to read the stream up to the next time. At the
 * connector's end there is no next one, so rows are read for as long as Spanner has them. */
sl_time sl_snapshot_time_left(const sl_connector_config *config, const sl_source *source,
                              sl_time time) {
    const sl_source_type *type = config->source_type;
    sl_time retention = type->copies.version_retention_ms(source) * SL_MILLISECOND;
    return time >= type->end(config->source_config) ? retention
                                                    : time + retention / 2 - type->now(source);
}

const sl_table_copy *sl_find_unwanted_copy(const sl_sink_config *sink, const sl_copies *copies) {
    SL_FOR_EACH (copy, &copies->tables)
        if (copy->state == SL_COPY_RUNNING && !sl_sink_takes_table(sink, copy->table))
            return copy;
    return NULL;
}

SL_PRINTF(3, 4)
static void tell(const planning *self, const char *sink, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!self->startup->is_trial)
        sl_logv(&(sl_log_scope){.connector = self->config->name, .sink = sink}, SL_LOG_INFO, format,
                arguments);
    va_end(arguments);
}

static sl_status survey_at(planning *self, sl_time time, sl_error *err) {
    sl_table_survey_free(&self->survey);
    return self->ops->survey(self->startup->source, time, &self->survey, err);
}

static bool any_running(const planning *self, bool of_snapshot) {
    for (size_t i = 0; i < self->count; i++)
        if (sl_copies_have_running(&self->checkpoints[i]->copies, of_snapshot))
            return true;
    return false;
}

static void remove_unwanted_copies(planning *self) {
    for (size_t i = 0; i < self->count; i++) {
        const sl_sink_config *sink = &self->config->sinks.items[i];
        sl_copies *copies = &self->checkpoints[i]->copies;
        for (const sl_table_copy *copy; (copy = sl_find_unwanted_copy(sink, copies)) != NULL;) {
            tell(self, sink->name, "no longer takes table %s, so it is not sent the rest of it",
                 copy->table);
            sl_copies_remove(copies, copy);
        }
    }
}

/* Begins a copy of each table that the sink lacks, or else says that it does. */
static sl_status copy_lacking(planning *self, size_t index, sl_copy_kind kind, sl_error *err) {
    const sl_sink_config *sink = &self->config->sinks.items[index];
    sl_copies *copies = &self->checkpoints[index]->copies;
    sl_table_inquiry inquiry = {self->config, self->startup->source, &self->survey,
                                kind == SL_COPY_SNAPSHOT};
    SL_AUTO(sl_string_list_free) sl_string_list lacking = {0};
    SL_TRY(sl_lacking_tables_find(&inquiry, sink, sl_checkpoint_furthest(self->checkpoints[index]),
                                  &copies->taken, &lacking, err));
    if (kind != SL_COPY_SNAPSHOT &&
        !self->ops->settings(self->config->source_config).backfills_by_itself) {
        sl_lacking_tables_warn(self->config, sink, &lacking);
        return SL_OK;
    }
    SL_FOR_EACH (name, &lacking)
        sl_copies_begin_whole(copies, sl_table_list_find(&self->survey.tables, *name), kind,
                              self->nan_is_last);
    if (kind != SL_COPY_SNAPSHOT && lacking.count > 0)
        tell(self, sink->name, "lacks the earlier rows of table %s%s, so a backfill begins",
             lacking.items[0], lacking.count > 1 ? " and others" : "");
    return SL_OK;
}

/* Snapshots ------------------------------------------------------------------------------------*/

static bool is_in_snapshot(const planning *self) {
    for (size_t i = 0; i < self->count; i++)
        if (self->checkpoints[i]->copies.snapshot_time != 0)
            return true;
    return false;
}

/* The time that the snapshot can go on at, or 0 if it must move. */
static sl_time time_to_keep(const planning *self) {
    sl_time time = self->checkpoints[0]->copies.snapshot_time;
    for (size_t i = 1; i < self->count; i++)
        if (self->checkpoints[i]->copies.snapshot_time != time)
            return 0;
    bool is_due = self->startup->must_replan ||
                  sl_snapshot_time_left(self->config, self->startup->source, time) <= 0;
    return is_due && !self->startup->is_first ? 0 : time;
}

/* Rows that were read before this could lack changes that a sink has passed or left out. */
static sl_time least_snapshot_time(const planning *self) {
    sl_time least = 0;
    for (size_t i = 0; i < self->count; i++) {
        const sl_checkpoint *checkpoint = self->checkpoints[i];
        sl_time time = checkpoint->copies.snapshot_time;
        least = SL_MAX(least, time != 0 ? time : sl_checkpoint_furthest(checkpoint));
    }
    return least;
}

/* Leaves the survey at the time that rows are to be read at. */
static sl_status choose_snapshot_time(planning *self, sl_error *err) {
    sl_time kept = time_to_keep(self),
            end = self->config->source_type->end(self->config->source_config);
    SL_TRY(survey_at(self, kept, err));
    if (self->survey.is_too_old)
        SL_TRY(survey_at(self, 0, err));
    sl_time latest = SL_MAX(end, least_snapshot_time(self));
    if (self->survey.time > latest)
        SL_TRY(survey_at(self, latest, err));
    if (self->survey.is_too_old)
        return sl_fail(
            err, SL_FATAL,
            "end: %s is past the database's version retention, so the rest of the snapshot "
            "cannot be read as of then. Remove end, or set it to \"snapshot\"",
            sl_time_format(end).text);
    if (self->survey.time != kept)
        tell(self, NULL, "snapshot: the rest is read as of %s, once the stream has reached that",
             sl_time_format(self->survey.time).text);
    return SL_OK;
}

/* The rows that have their default already would never get it from the stream. */
static sl_status check_has_no_new_column(const sl_table_info *table, sl_error *err) {
    const sl_column *column = sl_columns_find_write_only(table->columns);
    return column == NULL
               ? SL_OK
               : sl_fail(err, SL_RETRY,
                         "the snapshot waits until Spanner has filled in the new column %s.%s",
                         table->name, column->name.data);
}

static bool is_in_any_snapshot(const planning *self, const char *table) {
    for (size_t i = 0; i < self->count; i++)
        if (sl_copies_find_in_snapshot(&self->checkpoints[i]->copies, table) != NULL)
            return true;
    return false;
}

static sl_status continue_snapshot(planning *self, sl_error *err) {
    SL_TRY(choose_snapshot_time(self, err));
    /* A grant may have been lost. */
    SL_FOR_EACH (table, &self->survey.tables)
        if (is_in_any_snapshot(self, table->name))
            SL_TRY(self->ops->check_table(self->startup->source, table, err));
    for (size_t i = 0; i < self->count; i++) {
        /* A sink that is past its own snapshot may have had changes of a table that it lacks. */
        bool is_past =
            self->checkpoints[i]->copies.snapshot_time == 0 && !(self->new_sinks >> i & 1);
        self->checkpoints[i]->copies.snapshot_time = self->survey.time;
        self->checkpoints[i]->copies.gate = SL_TIME_MAX;
        SL_TRY(copy_lacking(self, i, is_past ? SL_COPY_BACKFILL : SL_COPY_SNAPSHOT, err));
    }
    SL_FOR_EACH (table, &self->survey.tables)
        if (is_in_any_snapshot(self, table->name))
            SL_TRY(check_has_no_new_column(table, err));
    return SL_OK;
}

static void finish_snapshot(planning *self) {
    for (size_t i = 0; i < self->count; i++) {
        sl_copies *copies = &self->checkpoints[i]->copies;
        copies->consistent_at = SL_MAX(copies->consistent_at, copies->snapshot_time);
        copies->snapshot_time = 0;
    }
    bool ends = self->ops->settings(self->config->source_config).ends_with_snapshot;
    tell(self, NULL, "snapshot: every table is read%s", ends ? "" : "; the stream follows");
}

/* A connector that ends with its snapshot has no backfill. If a sink has come to lack a table
 * since, the snapshot goes on at the present. */
static sl_status reopen_snapshot(planning *self, sl_error *err) {
    SL_TRY(survey_at(self, 0, err));
    sl_table_inquiry inquiry = {self->config, self->startup->source, &self->survey, true};
    SL_AUTO(sl_string_list_free) sl_string_list lacking = {0};
    for (size_t i = 0; i < self->count; i++) {
        sl_time since = sl_checkpoint_furthest(self->checkpoints[i]);
        sl_taken_tables taken = sl_taken_tables_copy(&self->checkpoints[i]->copies.taken);
        sl_status status = sl_lacking_tables_find(&inquiry, &self->config->sinks.items[i], since,
                                                  &taken, &lacking, err);
        sl_string_list_free(&taken.names);
        SL_TRY(status);
    }
    if (lacking.count == 0)
        return SL_OK;
    for (size_t i = 0; i < self->count; i++)
        self->checkpoints[i]->copies.snapshot_time = self->survey.time;
    return continue_snapshot(self, err);
}

/* Backfills ------------------------------------------------------------------------------------*/

static bool awaits_request(const planning *self, size_t index) {
    return self->checkpoints[index]->copies.request < sl_backfill_request_id(self->request);
}

static void take_request(planning *self, size_t index) {
    const sl_sink_config *sink = &self->config->sinks.items[index];
    sl_copies *copies = &self->checkpoints[index]->copies;
    size_t before = sl_copies_sum_up(copies).running;
    sl_backfill_request_apply(self->request, sink, &self->survey.tables, self->nan_is_last, copies);
    size_t after = sl_copies_sum_up(copies).running;
    if (after > before)
        tell(self, sink->name, "a backfill of %zu table%s begins, as was asked", after,
             after > 1 ? "s" : "");
    else if (after < before)
        tell(self, sink->name, "the backfill is cancelled");
}

/* A connector that only streams can do without the catalogue. */
static sl_status plan_backfills(planning *self, sl_error *err) {
    bool is_bounded = self->config->source_type->is_bounded(self->config->source_config),
         is_asked = false;
    for (size_t i = 0; i < self->count; i++)
        is_asked |= awaits_request(self, i);
    sl_status surveyed = is_asked || !is_bounded ? survey_at(self, 0, err) : SL_OK;
    if (surveyed == SL_RETRY ||
        (surveyed == SL_FATAL && is_asked && !sl_backfill_request_cancels(self->request)))
        return surveyed;

    for (size_t i = 0; i < self->count; i++) {
        if (awaits_request(self, i))
            take_request(self, i);
        if (surveyed == SL_OK && !is_bounded)
            SL_TRY(copy_lacking(self, i, SL_COPY_BACKFILL, err));
        if (sl_gate_should_close(self->checkpoints[i]))
            sl_gate_close(self->checkpoints[i]);
    }
    if (is_bounded && any_running(self, false))
        return sl_fail(
            err, SL_FATAL,
            "end: a backfill is under way, and reads the tables as they are now. Remove end "
            "until it is done, or cancel it with `spanline connectors backfill` and --cancel");
    return SL_OK;
}

static void start_new_sink(const sl_sink_config *sink, sl_checkpoint *checkpoint) {
    sl_checkpoint_start_empty(checkpoint);
    if (sink->order == SL_ORDER_COMMIT)
        sl_checkpoint_move_back_to_cut(checkpoint);
}

sl_status sl_copy_planning_run(const sl_startup *startup, sl_resume_sinks *sinks, sl_error *err) {
    const sl_connector_config *config = startup->config;
    if (!sl_connector_copies_tables(config))
        return SL_OK;
    SL_AUTO(planning_free)
    planning self = {startup, config, &config->source_type->copies,
                     config->source_type->facts(startup->source)->is_postgresql,
                     .count = config->sinks.count};
    SL_TRY(sl_backfill_request_load(startup->store, config->name, &self.request, err));
    for (size_t i = 0; i < self.count; i++) {
        sl_checkpoint *checkpoint = self.checkpoints[i] = sinks->items[i].chosen;
        if (sl_checkpoint_has_snapshot_scans(checkpoint))
            SL_TRY(
                sl_snapshot_migration_run(config->source_type, startup->source, checkpoint, err));
        if (sinks->items[i].origin == SL_RESUME_COPIED)
            start_new_sink(&config->sinks.items[i], checkpoint);
        self.new_sinks |= (uint32_t)(sinks->items[i].origin != SL_RESUME_OWN) << i;
        /* That request was for a position that is gone. */
        if (startup->is_first)
            checkpoint->copies.request = sl_backfill_request_id(self.request);
    }

    bool has_rows_left = self.new_sinks != 0 || any_running(&self, true);
    remove_unwanted_copies(&self);
    if (is_in_snapshot(&self)) {
        if (has_rows_left)
            SL_TRY(continue_snapshot(&self, err));
        if (any_running(&self, true))
            return SL_OK;
        finish_snapshot(&self);
    } else if (self.ops->settings(config->source_config).ends_with_snapshot &&
               !any_running(&self, false)) {
        SL_TRY(reopen_snapshot(&self, err));
    }
    return plan_backfills(&self, err);
}
