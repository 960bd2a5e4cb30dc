#include "engine/recovery/backfill_control.h"

#include <ctype.h>

#include "base/text/base64.h"
#include "base/text/shell_word.h"
#include "base/text/suggest.h"
#include "config/connect_properties.h"
#include "encode/pattern.h"
#include "engine/recovery/backfill_report.h"
#include "engine/recovery/backfill_request.h"
#include "engine/recovery/copy_planning.h"
#include "engine/tables/lacking_tables.h"
#include "model/key.h"

/* Checking what is asked -----------------------------------------------------------------------*/

typedef struct inquiry {
    sl_startup startup;
    sl_table_survey survey;
    uint32_t sinks;        /* A bit for each that is asked for. */
    sl_string_list tables; /* Those that are to be read. */
    size_t key_count, key_bytes;
} inquiry;

static void inquiry_free(inquiry *self) {
    sl_string_list_free(&self->tables);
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
    if (!json_is_object(asked))
        return sl_fail(err, SL_FATAL, "send an object, such as {\"tables\": [\"A\"]}");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)asked, name, value) {
        bool is_list = strcmp(name, "tables") == 0 || strcmp(name, "sinks") == 0;
        if (is_list && !is_list_of_names(value))
            return sl_fail(err, SL_FATAL,
                           "\"%s\" must be a list of one or more names; leave it out for all",
                           name);
        if (is_list && json_array_size(value) > SL_MAX_BACKFILL_NAMES)
            return sl_fail(err, SL_FATAL, "\"%s\" may have %d names at most; use * for more", name,
                           SL_MAX_BACKFILL_NAMES);
        if (!is_list && strcmp(name, "keys") != 0)
            return sl_fail(err, SL_FATAL,
                           "\"%s\" is not known; send \"tables\", \"sinks\" or \"keys\"", name);
        if (!is_list && (json_object_size(value) == 0 || json_object_get(asked, "tables") != NULL))
            return sl_fail(
                err, SL_FATAL,
                "send \"keys\" in place of \"tables\", as {\"Table\": [{\"Id\": \"1\"}]}");
    }
    return SL_OK;
}

static sl_status choose_sinks(inquiry *self, const json_t *names, sl_error *err) {
    const sl_connector_config *config = self->startup.config;
    self->sinks = names == NULL ? UINT32_MAX : 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
        size_t place = 0;
        for (; place < config->sinks.count && strcmp(config->sinks.items[place].name, name) != 0;
             place++)
            sl_suggestion_offer(&suggestion, config->sinks.items[place].name);
        if (place == config->sinks.count)
            return sl_fail(err, SL_FATAL, "there is no sink \"%s\"; %s", name,
                           sl_suggestion_hint(&suggestion));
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
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    SL_FOR_EACH (table, &self->survey.tables)
        sl_suggestion_offer(&suggestion, table->name);
    return sl_fail(err, SL_FATAL, "the stream has no table \"%s\"; %s", name,
                   sl_suggestion_hint(&suggestion));
}

static sl_status fail_not_taken(const char *what, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "none of the sinks asked for takes the rows of %s; see their tables, "
                   "exclude_tables and operations",
                   what);
}

static sl_status choose_table(inquiry *self, const sl_table_info *table, sl_error *err) {
    if (!is_taken(self, table))
        return fail_not_taken(table->name, err);
    if (sl_string_list_has(&self->tables, table->name))
        return SL_OK;
    sl_string_list_add(&self->tables, sl_text(table->name));
    return self->startup.config->source_type->copies.check_table(self->startup.source, table, err);
}

/* As in a sink's `tables`, except that a table's exact name stands for that table alone. */
static sl_status choose_matching(inquiry *self, const char *pattern, sl_error *err) {
    const sl_table_info *exact = sl_table_list_find(&self->survey.tables, pattern);
    if (exact != NULL)
        return choose_table(self, exact, err);
    if (sl_table_pattern_check(pattern, err) != SL_OK)
        return sl_wrap(err, "\"%s\"", pattern);
    bool matches_any = false, takes_any = false;
    SL_FOR_EACH (table, &self->survey.tables) {
        if (!sl_table_matches(pattern, table->name))
            continue;
        matches_any = true;
        takes_any |= is_taken(self, table);
        if (is_taken(self, table))
            SL_TRY(choose_table(self, table, err));
    }
    if (!matches_any)
        return fail_unknown_table(self, pattern, err);
    return takes_any ? SL_OK : fail_not_taken(pattern, err);
}

static sl_status choose_all(inquiry *self, sl_error *err) {
    SL_FOR_EACH (table, &self->survey.tables)
        if (is_taken(self, table))
            SL_TRY(choose_table(self, table, err));
    return self->tables.count > 0 ? SL_OK : fail_not_taken("any table in the stream", err);
}

static sl_status choose_named(inquiry *self, const json_t *patterns, json_t *request,
                              sl_error *err) {
    for (size_t i = 0; i < json_array_size(patterns); i++)
        SL_TRY(choose_matching(self, json_string_value(json_array_get(patterns, i)), err));
    json_t *names = json_array();
    SL_FOR_EACH (name, &self->tables)
        json_array_append_new(names, sl_json_text(*name));
    json_object_set_new(request, "tables", names);
    return SL_OK;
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

static bool is_plain_base64(sl_bytes text) {
    SL_AUTO(sl_buffer_free) sl_buffer bytes = {0};
    SL_AUTO(sl_buffer_free) sl_buffer again = {0};
    if (!sl_base64_decode(&bytes, text))
        return false;
    sl_base64_encode(&again, sl_buffer_bytes(&bytes));
    return sl_bytes_equal(sl_buffer_bytes(&again), text);
}

static bool is_uuid(sl_bytes text) {
    static const char shape[] = "00000000-0000-0000-0000-000000000000";
    for (size_t i = 0; i < text.size && text.size == strlen(shape); i++)
        if (shape[i] == '-' ? text.data[i] != '-' : !isxdigit((unsigned char)text.data[i]))
            return false;
    return text.size == strlen(shape);
}

/* model/key.h takes these types as they come. Spanner would refuse the read, or answer it with a
 * key of another spelling, and either would stop the connector. */
static bool has_spanners_texts(const json_t *key, sl_columns columns) {
    for (const sl_column *column = columns.items;
         columns.count > 0 && column < columns.items + columns.count; column++) {
        const json_t *value = json_object_get(key, column->name.data);
        sl_bytes text = {json_string_value(value), json_string_length(value)};
        sl_type_code type = column->type.code;
        if (!json_is_null(value) &&
            ((type == SL_TYPE_STRING && !json_is_string(value)) ||
             (type == SL_TYPE_BYTES && !(json_is_string(value) && is_plain_base64(text))) ||
             (type == SL_TYPE_UUID && !is_uuid(text))))
            return false;
    }
    return true;
}

/* Adds the key as model/key.h spells it. */
static sl_status add_key(inquiry *self, const sl_key_order *order, const json_t *key,
                         json_t *spelled, sl_error *err) {
    SL_AUTO_FREE char *object = json_dumps(key, JSON_COMPACT | JSON_ENCODE_ANY);
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_AUTO(sl_buffer_free) sl_buffer bound = {0};
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    if (!json_is_object(key) || json_object_size(key) != order->columns.count ||
        !has_spanners_texts(key, order->columns) ||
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
        const sl_table_info *table = sl_table_list_find(&self->survey.tables, name);
        if (table == NULL)
            return fail_unknown_table(self, name, err);
        SL_TRY(choose_table(self, table, err));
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

/* Leaves out a sink that would get no row, so that the request says where to look for its result.
 * Owns: the caller. */
static json_t *list_receivers(const inquiry *self) {
    const sl_connector_config *config = self->startup.config;
    json_t *names = json_array();
    for (size_t i = 0; i < config->sinks.count; i++) {
        bool receives = false;
        SL_FOR_EACH (table, &self->tables)
            receives =
                receives || sl_sink_takes_rows(&config->sinks.items[i],
                                               sl_table_list_find(&self->survey.tables, *table));
        if (receives && self->sinks >> i & 1)
            json_array_append_new(names, sl_json_text(config->sinks.items[i].name));
    }
    return names;
}

static sl_status consult_source(inquiry *self, const json_t *asked, json_t *request,
                                sl_error *err) {
    SL_TRY(sl_startup_open_source(&self->startup, err));
    SL_TRY(self->startup.config->source_type->copies.survey(self->startup.source, 0, &self->survey,
                                                            err));
    json_t *tables = json_object_get(asked, "tables"), *keys = json_object_get(asked, "keys");
    if (keys == NULL)
        return tables != NULL ? choose_named(self, tables, request, err) : choose_all(self, err);
    json_object_set_new(request, "keys", json_object());
    return spell_keys(self, keys, json_object_get(request, "keys"), err);
}

/* Adds the sinks, and the tables or keys, to the request. */
static sl_status fill_request(const sl_connector_config *config, const json_t *asked,
                              json_t *request, sl_error *err) {
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    SL_AUTO(inquiry_free)
    inquiry self = {.startup = {.config = config, .task_events = &task_events}};
    SL_TRY(choose_sinks(&self, json_object_get(asked, "sinks"), err));
    sl_status status = consult_source(&self, asked, request, err);
    if (status == SL_RETRY)
        return sl_wrap(err, "no backfill was requested, since the tables cannot be checked now; "
                            "ask again once Spanner answers");
    SL_TRY(status);
    json_object_set_new(request, "sinks", list_receivers(&self));
    return SL_OK;
}

/* Asking ---------------------------------------------------------------------------------------*/

static sl_status judge_timing(const char *connector, const sl_backfill_standing *standing,
                              bool cancels, sl_error *err) {
    SL_AUTO_FREE char *word = sl_shell_word(connector);
    bool is_running = standing->summary.running > 0;
    if (standing->is_in_snapshot)
        return sl_fail(err, SL_FATAL, "%s",
                       cancels ? "a snapshot cannot be cancelled; to go on without the rest of it, "
                                 "stop the connector and rewind it with --skip"
                               : "the snapshot is still running; ask again once it is done");
    if (cancels)
        return is_running || standing->pending != SL_PENDING_NONE
                   ? SL_OK
                   : sl_fail(err, SL_FATAL, "no backfill is running");
    if (!standing->has_position)
        return sl_fail(err, SL_FATAL,
                       "the connector has yet to start; ask again once it runs, or set start = "
                       "\"snapshot\"");
    if (is_running && standing->pending == SL_PENDING_CANCEL)
        return sl_fail(err, SL_FATAL,
                       "a backfill is still being cancelled; ask again once the connector runs");
    if (is_running || standing->pending == SL_PENDING_BACKFILL)
        return sl_fail(err, SL_FATAL,
                       "a backfill is under way already; wait for it, or run `spanline connectors "
                       "backfill %s --cancel`",
                       word);
    return SL_OK;
}

/* Also gives the id of the latest request that the store or any sink has had. */
static sl_status check_is_timely(const sl_connector_config *config, sl_store *store,
                                 sl_backfill_order *order, uint64_t *latest, sl_error *err) {
    SL_AUTO(sl_backfill_standing_free) sl_backfill_standing standing = {0};
    SL_TRY(sl_backfill_standing_read(config, store, &standing, err));
    sl_status status = judge_timing(config->name, &standing, order->asked == NULL, err);
    order->is_untimely = status != SL_OK;
    SL_TRY(status);
    *latest = sl_backfill_request_id(standing.request);
    for (size_t i = 0; i < config->sinks.count; i++)
        *latest = SL_MAX(*latest, standing.all.sinks.items[i].chosen->copies.request);
    return SL_OK;
}

sl_status sl_backfill_check(const sl_connector_config *config, sl_store *store,
                            sl_backfill_order *order, sl_error *err) {
    if (!sl_connector_copies_tables(config))
        return sl_fail(
            err, SL_FATAL,
            "a %s has no backfill; to read its rows again, stop it and reset its offsets",
            config->source_type->name);
    if (order->asked == NULL) {
        json_object_set_new(order->request, "cancel", json_true());
        return SL_OK;
    }
    if (config->source_type->is_bounded(config->source_config))
        return sl_fail(
            err, SL_FATAL,
            "a backfill reads the tables as they are now, so it needs a connector without `end`");
    SL_TRY(check_shape(order->asked, err));
    uint64_t latest;
    SL_TRY(check_is_timely(config, store, order, &latest, err));
    return fill_request(config, order->asked, order->request, err);
}

sl_status sl_backfill_ask(const sl_connector_config *config, sl_store *store,
                          sl_backfill_order *order, sl_error *err) {
    uint64_t latest;
    SL_TRY(check_is_timely(config, store, order, &latest, err));
    json_object_set_new(order->request, "id",
                        json_integer((json_int_t)sl_generation_after(latest)));
    SL_AUTO_FREE char *text = json_dumps(order->request, JSON_COMPACT);
    json_auto_t *changes = json_pack("{s:s}", SL_BACKFILL_KIND, text);
    SL_TRY(sl_store_define(store, config->name, changes, err));
    sl_log(&(sl_log_scope){.connector = config->name}, SL_LOG_INFO,
           "a backfill was %s through the API", order->asked != NULL ? "requested" : "cancelled");
    return SL_OK;
}
