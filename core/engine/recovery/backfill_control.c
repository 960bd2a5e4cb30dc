#include "engine/recovery/backfill_control.h"

#include "base/text/shell_word.h"
#include "config/connect_properties.h"
#include "engine/recovery/backfill_request.h"
#include "engine/recovery/copy_planning.h"
#include "engine/recovery/offsets.h"
#include "engine/tables/lacking_tables.h"
#include "model/key.h"

/* What the store says of a connector's copies. */
typedef struct standing {
    sl_task_merge all;
    json_t *request;
    bool has_position, is_in_snapshot, is_requested;
    sl_copy_summary summary;
} standing;

static void standing_free(standing *self) {
    sl_task_merge_free(&self->all);
    json_decref(self->request);
}

static sl_status read_standing(const sl_connector_config *config, sl_store *store, standing *self,
                               sl_error *err) {
    SL_TRY(sl_backfill_request_load(store, config->name, &self->request, err));
    SL_TRY(sl_offsets_choose(config, store, &self->all, err));
    self->has_position = sl_offsets_have_position(&self->all);
    for (size_t i = 0; self->has_position && i < config->sinks.count; i++) {
        sl_sink_checkpoints *sink = &self->all.sinks.items[i];
        if (sink->origin == SL_RESUME_COPIED)
            sl_checkpoint_start_empty(sink->chosen);
        self->is_in_snapshot |= sl_checkpoint_is_in_snapshot(sink->chosen);
        self->is_requested |= sink->chosen->copies.request < sl_backfill_request_id(self->request);
        self->summary =
            sl_copy_summary_choose(self->summary, sl_copies_sum_up(&sink->chosen->copies));
    }
    return SL_OK;
}

/* Reporting ------------------------------------------------------------------------------------*/

static json_t *time_or_null(sl_time time) {
    return time != 0 ? json_string(sl_time_format(time).text) : json_null();
}

static const char *state_of(const standing *self) {
    if (self->is_requested)
        return sl_backfill_request_cancels(self->request) ? "cancelling" : "requested";
    return self->is_in_snapshot ? sl_copy_state_names[SL_COPY_RUNNING]
                                : sl_copy_summary_state(self->summary);
}

static json_t *report_sink(const sl_sink_checkpoints *sink) {
    json_t *tables = json_array();
    SL_FOR_EACH (copy, &sink->chosen->copies.tables)
        json_array_append_new(tables, json_pack("{s:o,s:s,s:I}", "name", sl_json_text(copy->table),
                                                "state", sl_copy_state_names[copy->state], "rows",
                                                (json_int_t)copy->rows));
    return json_pack("{s:o,s:o}", "name", sl_json_text(sink->name), "tables", tables);
}

sl_status sl_backfill_report(const sl_connector_config *config, sl_store *store, json_t **report,
                             sl_error *err) {
    SL_AUTO(standing_free) standing self = {0};
    SL_TRY(read_standing(config, store, &self, err));
    /* Until a request is taken up, the checkpoints tell of an earlier one. */
    bool is_current = !self.is_requested || sl_backfill_request_cancels(self.request);
    json_t *sinks = json_array();
    for (size_t i = 0; self.has_position && is_current && i < config->sinks.count; i++)
        if (self.all.sinks.items[i].chosen->copies.tables.count > 0)
            json_array_append_new(sinks, report_sink(&self.all.sinks.items[i]));
    const char *kind = self.is_in_snapshot          ? sl_copy_kind_names[SL_COPY_SNAPSHOT]
                       : json_array_size(sinks) > 0 ? sl_copy_kind_names[self.summary.kind]
                                                    : NULL;
    *report =
        json_pack("{s:s,s:s?,s:o,s:o}", "state", state_of(&self), "kind", kind, "consistent_at",
                  time_or_null(is_current && !self.is_in_snapshot ? self.summary.consistent_at : 0),
                  "sinks", sinks);
    return SL_OK;
}

/* Checking what is asked -----------------------------------------------------------------------*/

typedef struct inquiry {
    sl_startup startup;
    sl_table_survey survey;
    uint32_t sinks; /* A bit for each that is asked for. */
    size_t key_count, key_bytes;
} inquiry;

static void inquiry_free(inquiry *self) {
    sl_table_survey_free(&self->survey);
    sl_startup_free(&self->startup);
}

static bool is_list_of_names(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return false;
    return json_array_size(list) > 0;
}

/* An empty list is refused, since a script that made one did not mean every table. */
static sl_status check_shape(const json_t *asked, sl_error *err) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)asked, name, value) {
        bool is_list = strcmp(name, "tables") == 0 || strcmp(name, "sinks") == 0;
        if (is_list && !is_list_of_names(value))
            return sl_fail(err, SL_FATAL,
                           "\"%s\" must be a list of one or more names; leave it out for all",
                           name);
        if (!is_list && strcmp(name, "keys") != 0)
            return sl_fail(err, SL_FATAL,
                           "\"%s\" is not known; send \"tables\", \"sinks\" or \"keys\"", name);
        if (!is_list && (json_object_size(value) == 0 || json_object_get(asked, "tables") != NULL))
            return sl_fail(
                err, SL_FATAL,
                "send \"keys\" in place of \"tables\", as {\"Table\": [{\"Id\": \"1\"}]}");
    }
    return json_is_object(asked)
               ? SL_OK
               : sl_fail(err, SL_FATAL, "send an object, such as {\"tables\": [\"A\"]}");
}

static sl_status choose_sinks(inquiry *self, const json_t *names, sl_error *err) {
    const sl_connector_config *config = self->startup.config;
    self->sinks = names == NULL ? UINT32_MAX : 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        SL_AUTO(sl_buffer_free) sl_buffer known = {0};
        size_t place = 0;
        for (; place < config->sinks.count && strcmp(config->sinks.items[place].name, name) != 0;
             place++)
            sl_buffer_printf(&known, "%s%s", place > 0 ? ", " : "",
                             config->sinks.items[place].name);
        if (place == config->sinks.count)
            return sl_fail(err, SL_FATAL, "there is no sink \"%s\"; the connector has %s", name,
                           sl_buffer_text(&known));
        self->sinks |= 1u << place;
    }
    return SL_OK;
}

static bool is_taken(const inquiry *self, const sl_table_info *table) {
    const sl_connector_config *config = self->startup.config;
    for (size_t i = 0; i < config->sinks.count; i++)
        if (self->sinks >> i & 1 && sl_sink_takes_rows(&config->sinks.items[i], table))
            return true;
    return false;
}

static sl_status fail_unknown_table(const inquiry *self, const char *name, sl_error *err) {
    SL_FOR_EACH (table, &self->survey.tables)
        if (strcasecmp(table->name, name) == 0)
            return sl_fail(err, SL_FATAL, "the stream has no table \"%s\"; write it as %s", name,
                           table->name);
    return sl_fail(
        err, SL_FATAL,
        "the stream has no table \"%s\"; check its name and schema, or add it to the change stream",
        name);
}

static sl_status check_table(const inquiry *self, const char *name, sl_error *err) {
    const sl_table_info *table = sl_table_list_find(&self->survey.tables, name);
    if (table == NULL)
        return fail_unknown_table(self, name, err);
    if (!is_taken(self, table))
        return sl_fail(err, SL_FATAL,
                       "none of those sinks takes the rows of table %s; see their tables, "
                       "exclude_tables and operations",
                       name);
    return self->startup.config->source_type->copies.check_table(self->startup.source, table, err);
}

static sl_status check_tables(const inquiry *self, const json_t *names, sl_error *err) {
    for (size_t i = 0; i < json_array_size(names); i++)
        SL_TRY(check_table(self, json_string_value(json_array_get(names, i)), err));
    bool takes_any = false;
    SL_FOR_EACH (table, &self->survey.tables) {
        takes_any |= is_taken(self, table);
        if (names == NULL && is_taken(self, table))
            SL_TRY(check_table(self, table->name, err));
    }
    return takes_any ? SL_OK
                     : sl_fail(err, SL_FATAL,
                               "none of those sinks takes the rows of any table in the stream");
}

/* A request is stored in the clear. */
static sl_status check_shows_key(const sl_connector_config *config, const sl_table_info *table,
                                 sl_error *err) {
    SL_FOR_EACH (sink, &config->sinks)
        for (const sl_column *column = table->columns.items;
             column < table->columns.items + table->columns.count; column++)
            if (column->is_key && sl_sink_takes_rows(sink, table) &&
                sl_format_config_hides_column(&sink->format_config, table->name, column->name.data,
                                              true))
                return sl_fail(err, SL_FATAL,
                               "sink \"%s\" masks the key of table %s, so its keys cannot be "
                               "stored in a request; backfill the whole table",
                               sink->name, table->name);
    return SL_OK;
}

/* Adds the key as model/key.h spells it. */
static sl_status add_key(inquiry *self, const sl_key_order *order, const json_t *key,
                         json_t *spelled, sl_error *err) {
    SL_AUTO_FREE char *object = json_dumps(key, JSON_COMPACT | JSON_ENCODE_ANY);
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_AUTO(sl_buffer_free) sl_buffer bound = {0};
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    if (!json_is_object(key) || json_object_size(key) != order->columns.count ||
        sl_key_add(&text, sl_text(object), order->columns, &scratch, err) != SL_OK ||
        !sl_bound_add(&bound, order, sl_buffer_bytes(&text), &scratch))
        return sl_fail(
            err, SL_FATAL,
            "it must be an object of the key columns and their values, as keysJson has them");
    self->key_bytes += text.size;
    if (++self->key_count > SL_MAX_REPAIR_KEYS || self->key_bytes > SL_MAX_REPAIR_BYTES)
        return sl_fail(err, SL_FATAL, "a request may have %d keys and %d KiB of them at most",
                       SL_MAX_REPAIR_KEYS, SL_MAX_REPAIR_BYTES >> 10);
    json_array_append_new(spelled, json_string(sl_buffer_text(&text)));
    return SL_OK;
}

static sl_status spell_keys(inquiry *self, json_t *asked, json_t *by_table, sl_error *err) {
    const char *name;
    json_t *keys;
    json_object_foreach (asked, name, keys) {
        SL_TRY(check_table(self, name, err));
        const sl_table_info *table = sl_table_list_find(&self->survey.tables, name);
        SL_TRY(check_shows_key(self->startup.config, table, err));
        if (json_array_size(keys) == 0)
            return sl_fail(err, SL_FATAL, "the keys of table %s must be a list of one or more",
                           name);
        SL_AUTO(sl_key_order_free) sl_key_order order = sl_key_order_make(table->columns, false);
        json_t *spelled = json_array();
        json_object_set_new(by_table, name, spelled);
        for (size_t i = 0; i < json_array_size(keys); i++)
            if (add_key(self, &order, json_array_get(keys, i), spelled, err) != SL_OK)
                return sl_wrap(err, "key %zu of table %s", i + 1, name);
    }
    return SL_OK;
}

/* Adds the sinks, and the tables or keys, to the request. */
static sl_status fill_request(const sl_connector_config *config, const json_t *asked,
                              json_t *request, sl_error *err) {
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    SL_AUTO(inquiry_free)
    inquiry self = {.startup = {.config = config, .task_events = &task_events}};
    SL_TRY(check_shape(asked, err));
    SL_TRY(choose_sinks(&self, json_object_get(asked, "sinks"), err));
    json_t *sinks = json_array();
    json_object_set_new(request, "sinks", sinks);
    for (size_t i = 0; i < config->sinks.count; i++)
        if (self.sinks >> i & 1)
            json_array_append_new(sinks, sl_json_text(config->sinks.items[i].name));

    SL_TRY(sl_startup_open_source(&self.startup, err));
    SL_TRY(config->source_type->copies.survey(self.startup.source, 0, &self.survey, err));
    json_t *tables = json_object_get(asked, "tables"), *keys = json_object_get(asked, "keys");
    if (keys != NULL) {
        json_object_set_new(request, "keys", json_object());
        return spell_keys(&self, keys, json_object_get(request, "keys"), err);
    }
    if (tables != NULL)
        json_object_set(request, "tables", tables);
    return check_tables(&self, tables, err);
}

/* Asking ---------------------------------------------------------------------------------------*/

static sl_status check_is_timely(const sl_connector_config *config, const standing *self,
                                 bool cancels, sl_error *err) {
    SL_AUTO_FREE char *name = sl_shell_word(config->name);
    bool is_under_way = self->is_requested ? !sl_backfill_request_cancels(self->request)
                                           : self->summary.running > 0;
    if (self->is_in_snapshot)
        return sl_fail(err, SL_FATAL, "%s",
                       cancels ? "a snapshot cannot be cancelled; to go on without the rest of it, "
                                 "rewind the connector with --skip"
                               : "the snapshot is still running; ask again once it is done");
    if (cancels)
        return is_under_way ? SL_OK : sl_fail(err, SL_FATAL, "no backfill is running");
    if (!self->has_position)
        return sl_fail(err, SL_FATAL,
                       "it has yet to start; ask again once it runs, or set start = \"snapshot\"");
    if (is_under_way)
        return sl_fail(err, SL_FATAL,
                       "a backfill is running already; wait for it, or run `spanline connectors "
                       "backfill %s --cancel`",
                       name);
    return self->is_requested
               ? sl_fail(err, SL_FATAL,
                         "a backfill is still being cancelled; ask again once the connector runs")
               : SL_OK;
}

static uint64_t last_request(const sl_connector_config *config, const standing *self) {
    uint64_t last = sl_backfill_request_id(self->request);
    for (size_t i = 0; i < config->sinks.count; i++)
        last = SL_MAX(last, self->all.sinks.items[i].chosen->copies.request);
    return last;
}

sl_status sl_backfill_ask(const sl_connector_config *config, sl_store *store,
                          sl_backfill_order *order, sl_error *err) {
    bool cancels = order->asked == NULL;
    if (!sl_connector_copies_tables(config))
        return sl_fail(err, SL_FATAL,
                       "a %s has no backfill; to read its rows again, reset its offsets",
                       config->source_type->name);
    if (!cancels && config->source_type->is_bounded(config->source_config))
        return sl_fail(
            err, SL_FATAL,
            "a backfill reads the tables as they are now, so it needs a connector without `end`");
    SL_AUTO(standing_free) standing self = {0};
    SL_TRY(read_standing(config, store, &self, err));
    order->is_untimely = check_is_timely(config, &self, cancels, err) != SL_OK;
    if (order->is_untimely)
        return err->status;

    json_auto_t *request =
        json_pack("{s:I}", "id", (json_int_t)sl_generation_after(last_request(config, &self)));
    if (cancels)
        json_object_set_new(request, "cancel", json_true());
    else
        SL_TRY(fill_request(config, order->asked, request, err));
    SL_AUTO_FREE char *text = json_dumps(request, JSON_COMPACT);
    json_auto_t *changes = json_pack("{s:s}", SL_BACKFILL_KIND, text);
    return sl_store_define(store, config->name, changes, err);
}
