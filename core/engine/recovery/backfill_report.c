#include "engine/recovery/backfill_report.h"

#include "config/connect_properties.h"
#include "engine/recovery/backfill_request.h"
#include "engine/recovery/offsets.h"

sl_status sl_backfill_standing_read(const sl_connector_config *config, sl_store *store,
                                    sl_backfill_standing *self, sl_error *err) {
    SL_TRY(sl_backfill_request_load(store, config->name, &self->request, err));
    SL_TRY(sl_offsets_choose(config, store, false, &self->all, err));
    self->has_position = sl_offsets_have_position(&self->all);
    for (size_t i = 0; self->has_position && i < config->sinks.count; i++) {
        sl_sink_checkpoints *sink = &self->all.sinks.items[i];
        if (sink->origin == SL_RESUME_COPIED)
            sl_checkpoint_start_empty(sink->chosen);
        self->is_in_snapshot |= sl_checkpoint_is_in_snapshot(sink->chosen);
        if (sink->chosen->copies.request < sl_backfill_request_id(self->request))
            self->pending = sl_backfill_request_cancels(self->request) ? SL_PENDING_CANCEL
                                                                       : SL_PENDING_BACKFILL;
        self->summary =
            sl_copy_summary_choose(self->summary, sl_copies_sum_up(&sink->chosen->copies));
    }
    return SL_OK;
}

void sl_backfill_standing_free(sl_backfill_standing *self) {
    sl_task_merge_free(&self->all);
    json_decref(self->request);
}

const char *sl_backfill_state(sl_pending_request pending, sl_copy_summary summary) {
    if (pending == SL_PENDING_NONE)
        return sl_copy_summary_state(summary);
    return pending == SL_PENDING_CANCEL ? "cancelling" : "requested";
}

static json_t *time_or_null(sl_time time) {
    return time != 0 ? json_string(sl_time_format(time).text) : json_null();
}

static json_t *report_sink(const sl_sink_checkpoints *sink) {
    json_t *tables = json_array();
    SL_FOR_EACH (copy, &sink->chosen->copies.tables)
        json_array_append_new(tables, json_pack("{s:o,s:s,s:I}", "name", sl_json_text(copy->table),
                                                "state", sl_copy_state_names[copy->state], "rows",
                                                (json_int_t)copy->rows));
    sl_copy_summary summary = sl_copies_sum_up(&sink->chosen->copies);
    return json_pack("{s:o,s:s,s:o,s:o}", "name", sl_json_text(sink->name), "state",
                     sl_copy_summary_state(summary), "consistent_at",
                     time_or_null(summary.consistent_at), "tables", tables);
}

/* Of a request for keys, only their tables. */
static json_t *report_request(const json_t *request) {
    if (request == NULL)
        return json_null();
    json_t *keys = json_object_get(request, "keys"), *of_table;
    json_t *tables = keys != NULL ? json_array() : json_incref(json_object_get(request, "tables"));
    const char *table;
    json_object_foreach (keys, table, of_table)
        json_array_append_new(tables, json_string(table));
    return json_pack("{s:I,s:b,s:O?,s:o?}", "id", (json_int_t)sl_backfill_request_id(request),
                     "cancel", sl_backfill_request_cancels(request), "sinks",
                     json_object_get(request, "sinks"), "tables", tables);
}

static const char *kind_of(const sl_backfill_standing *self) {
    if (self->is_in_snapshot)
        return sl_copy_kind_names[SL_COPY_SNAPSHOT];
    if (self->pending == SL_PENDING_BACKFILL)
        return sl_copy_kind_names[json_object_get(self->request, "keys") != NULL
                                      ? SL_COPY_REPAIR
                                      : SL_COPY_BACKFILL];
    return self->summary.tables > 0 ? sl_copy_kind_names[self->summary.kind] : NULL;
}

sl_status sl_backfill_report(const sl_connector_config *config, sl_store *store, json_t **report,
                             sl_error *err) {
    SL_AUTO(sl_backfill_standing_free) sl_backfill_standing self = {0};
    SL_TRY(sl_backfill_standing_read(config, store, &self, err));
    bool is_current = self.pending != SL_PENDING_BACKFILL;
    json_t *sinks = json_array();
    for (size_t i = 0; self.has_position && is_current && i < config->sinks.count; i++)
        if (self.all.sinks.items[i].chosen->copies.tables.count > 0)
            json_array_append_new(sinks, report_sink(&self.all.sinks.items[i]));
    const char *state = self.is_in_snapshot ? sl_copy_state_names[SL_COPY_RUNNING]
                                            : sl_backfill_state(self.pending, self.summary);
    *report =
        json_pack("{s:s,s:s?,s:o,s:o,s:o}", "state", state, "kind", kind_of(&self), "consistent_at",
                  time_or_null(is_current && !self.is_in_snapshot ? self.summary.consistent_at : 0),
                  "request", report_request(self.request), "sinks", sinks);
    return SL_OK;
}
