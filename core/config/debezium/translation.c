#include "config/debezium/translation.h"

#include <strings.h>

#include "base/text/suggest.h"
#include "config/connect_properties.h"
#include "config/debezium/converters.h"
#include "config/debezium/properties.h"
#include "config/debezium/transforms.h"
#include "config/kafka_defaults.h"
#include "encode/pattern.h"

enum { ALL_OPERATIONS = 1u << SL_INSERT | 1u << SL_UPDATE | 1u << SL_DELETE };

bool sl_is_debezium(const json_t *flat) {
    return sl_connect_class_is(sl_flat_get(flat, "connector.class"), SL_DEBEZIUM_CLASS);
}

bool sl_debezium_needs_one_task(const json_t *flat) {
    return sl_is_debezium(flat) && sl_has_event_router(flat);
}

/* To Debezium, an empty one is as good as none. */
static const char *take_unless_empty(sl_translator *self, const char *property) {
    const char *value = sl_translator_take(self, property);
    return value != NULL && *value != '\0' ? value : NULL;
}

static void copy(sl_translator *self, const char *property, const char *key) {
    sl_translator_put(self, key, take_unless_empty(self, property), property);
}

/* NULL if it starts otherwise. */
static const char *after_prefix(const char *text, const char *prefix) {
    return sl_bytes_start_with(sl_text(text), sl_text(prefix)) ? text + strlen(prefix) : NULL;
}

/* The source -----------------------------------------------------------------------------------*/

/* With Omni, Debezium reaches the id "default", but puts the configured one in its records. */
static const char *take_id(sl_translator *self, const char *property, bool is_omni) {
    if (!is_omni)
        return sl_translator_require(self, property);
    sl_translator_choose(self, property, (const char *const[]){"default", NULL}, 0);
    return "default";
}

static void translate_database(sl_translator *self, bool is_omni) {
    const char *project = take_id(self, "gcp.spanner.project.id", is_omni),
               *instance = take_id(self, "gcp.spanner.instance.id", is_omni),
               *database = sl_translator_require(self, "gcp.spanner.database.id");
    if (project != NULL && instance != NULL && database != NULL)
        sl_translator_put(self, "source.database",
                          sl_translator_format(self, "projects/%s/instances/%s/databases/%s",
                                               project, instance, database),
                          "gcp.spanner.database.id");
}

static void translate_host(sl_translator *self) {
    static const char property[] = "gcp.spanner.host";
    const char *url = take_unless_empty(self, property);
    if (url == NULL)
        return;
    const char *host = after_prefix(url, "https://");
    if (host == NULL) {
        sl_translator_refuse(self, property, "write it as https://HOST or https://HOST:PORT");
        return;
    }
    int size = (int)strlen(host);
    size -= size > 0 && host[size - 1] == '/';
    sl_translator_put(
        self, "source.endpoint",
        sl_translator_format(self, "%.*s%s", size, host, strchr(host, ':') != NULL ? "" : ":443"),
        property);
}

/* Only the worker's environment can turn TLS off, so this must say the same. */
static void check_plaintext_host(sl_translator *self, const char *property) {
    const char *url = take_unless_empty(self, property), *ours = self->setup.emulator_host;
    if (url == NULL)
        return;
    const char *host = after_prefix(url, "http://");
    if (ours == NULL || strcmp(host != NULL ? host : url, ours) != 0)
        sl_translator_refuse(self, property,
                             "a server without TLS is reached only through the environment; set "
                             "SPANNER_EMULATOR_HOST to this host:port");
}

static void translate_cloud_access(sl_translator *self) {
    static const char json[] = "gcp.spanner.credentials.json";
    copy(self, "gcp.spanner.database.role", "source.role");
    copy(self, json, "source.credentials_json");
    if (json_object_get(self->result.flat, "source.credentials_json") == NULL)
        copy(self, "gcp.spanner.credentials.path", "source.credentials");
    translate_host(self);
    check_plaintext_host(self, "gcp.spanner.emulator.host");
}

/* Debezium sends Omni neither credentials nor a role. */
static void translate_omni_access(sl_translator *self) {
    static const char host[] = "gcp.spanner.host", json[] = "gcp.spanner.credentials.json";
    if (take_unless_empty(self, json) != NULL)
        sl_translator_refuse(self, json, "omni takes no credentials, so remove this secret");
    sl_translator_put(self, "source.google_auth", "false", "spanner.type");
    if (take_unless_empty(self, host) == NULL)
        sl_translator_refuse(self, host, "missing, and required for omni");
    if (sl_translator_flag(self, "spanner.omni.use.plaintext", false)) {
        check_plaintext_host(self, host);
        return;
    }
    translate_host(self);
    copy(self, "spanner.omni.client.cert.path", "source.client_certificate");
    copy(self, "spanner.omni.client.key.path", "source.client_key");
}

static void translate_source(sl_translator *self) {
    static const char stream[] = "gcp.spanner.change.stream", start[] = "gcp.spanner.start.time";
    static const char *const types[] = {"cloud", "omni", NULL};
    static const char *const ours[] = {"source.accept_exclusions", "source.ca_file",
                                       "source.replicas", "source.exclude_replicas",
                                       "source.replica_failover"};
    bool is_omni = sl_translator_choose(self, "spanner.type", types, 0) == 1;
    sl_translator_take(self, "connector.class");
    sl_translator_put(self, "connector.class", SL_DEBEZIUM_SOURCE_TYPE, "connector.class");
    translate_database(self, is_omni);
    sl_translator_put(self, "source.stream", sl_translator_require(self, stream), stream);
    sl_translator_put(self, "source.start", "now", start);
    copy(self, start, "source.start");
    copy(self, "gcp.spanner.end.time", "source.end");
    for (size_t i = 0; i < SL_COUNT(ours); i++)
        copy(self, ours[i], ours[i]);
    if (is_omni)
        translate_omni_access(self);
    else
        translate_cloud_access(self);
}

/* What is sent ---------------------------------------------------------------------------------*/

/* Adds the regular expression up to the next comma without a backslash, and moves past that. */
static void take_regex(const char **at, sl_buffer *regex) {
    for (; **at != '\0' && **at != ','; ++*at) {
        if (**at == '\\' && (*at)[1] != '\0') {
            if ((*at)[1] != ',')
                sl_buffer_add_char(regex, '\\');
            ++*at;
        }
        sl_buffer_add_char(regex, **at);
    }
    *at += **at == ',';
}

/* False if the property is absent. */
static bool translate_tables(sl_translator *self, const char *property, const char *key) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    const char *list = sl_translator_take(self, property);
    if (list != NULL && strstr(list, "${") != NULL)
        sl_translator_refuse(self, property, "write the list itself, and no reference");
    for (const char *at = list; at != NULL && *at != '\0';) {
        SL_AUTO(sl_buffer_free) sl_buffer written = {0};
        take_regex(&at, &written);
        SL_AUTO_FREE char *entry = sl_bytes_dup(sl_bytes_trim(sl_buffer_bytes(&written)));
        int prefix = sl_pattern_is_for_future(sl_text(entry)) ? (int)strlen(SL_FUTURE_PREFIX) : 0;
        const char *regex = entry + prefix;
        SL_AUTO_FREE char *pattern = sl_format(
            regex[strspn(regex, plain)] == '\0' ? "%.*s%s" : "%.*s/%s/", prefix, entry, regex);
        if (*pattern != '\0')
            sl_translator_append(self, key, pattern, property);
    }
    return list != NULL;
}

static void translate_table_lists(sl_translator *self) {
    static const char include[] = "table.include.list";
    if (!translate_tables(self, include, SINK("tables")))
        translate_tables(self, "table.exclude.list", SINK("exclude_tables"));
    else if (json_object_get(self->result.flat, SINK("tables")) == NULL)
        sl_translator_refuse(self, include, "the list is empty; leave it out to take every table");
}

static uint32_t take_operations(sl_translator *self) {
    static const char property[] = "skipped.operations";
    static const char *const letters[] = {
        [SL_INSERT] = "c", [SL_UPDATE] = "u", [SL_DELETE] = "d", "t", "none"};
    const char *list = sl_translator_take(self, property);
    SL_AUTO(sl_string_list_free) sl_string_list skipped = sl_flat_split(list != NULL ? list : "");
    uint32_t operations = ALL_OPERATIONS;
    SL_FOR_EACH (letter, &skipped) {
        size_t i = 0;
        while (i < SL_COUNT(letters) && strcmp(letters[i], *letter) != 0)
            i++;
        if (i == SL_COUNT(letters))
            sl_translator_refuse(self, property, "write some of c, u, d and t, or none");
        operations &= ~(1u << i);
    }
    return operations;
}

static void put_operations(sl_translator *self) {
    if (self->operations == 0)
        sl_translator_refuse(self, "skipped.operations", "no kind of change is left; skip fewer");
    for (sl_operation each = SL_INSERT; self->operations != ALL_OPERATIONS && each <= SL_DELETE;
         each++)
        if (self->operations & 1u << each)
            sl_translator_append(self, SINK("operations"), sl_operation_names[each],
                                 "skipped.operations");
}

#define LOW_WATERMARKS "gcp.spanner.low-watermark."

static void translate_selection(sl_translator *self) {
    translate_table_lists(self);
    copy(self, SINK("unrelated_tables"), SINK("unrelated_tables"));
    self->operations = take_operations(self);
}

/* Commit order keeps each aggregate's events in order, and needs one task. */
static void translate_events(sl_translator *self) {
    sl_translator_pass_over(self, "tasks.max");
    sl_translator_pass_over(self, LOW_WATERMARKS "stamp.interval");
    if (sl_translator_flag(self, LOW_WATERMARKS "enabled", false))
        sl_translator_refuse(self, LOW_WATERMARKS "enabled",
                             "an outbox's events have no place for a low watermark; remove it");
    copy(self, SINK("max_routes"), SINK("max_routes"));
    copy(self, SINK("allowed_topics"), SINK("allowed_topics"));
    translate_selection(self);
    sl_translate_transforms(self);
    put_operations(self);
}

static void translate_low_watermarks(sl_translator *self) {
    const char *ms = take_unless_empty(self, LOW_WATERMARKS "stamp.interval");
    if (!sl_translator_flag(self, LOW_WATERMARKS "enabled", false))
        return;
    sl_translator_put(self, SINK("low_watermarks"), "true", LOW_WATERMARKS "enabled");
    if (ms != NULL)
        sl_translator_put(self, SINK("stamp_interval"), sl_translator_format(self, "%sms", ms),
                          LOW_WATERMARKS "stamp.interval");
}

static void translate_records(sl_translator *self) {
    sl_translator_put(self, SINK("format"), "debezium", "connector.class");
    sl_translator_put(self, SINK("rows"), "debezium", "connector.class");
    sl_translate_converters(self);
    sl_translate_name_adjustment(self, "schema.name.adjustment.mode");
    translate_selection(self);
    translate_low_watermarks(self);
    self->has_tombstones = sl_translator_flag(self, "tombstones.on.delete", true);
    sl_translate_transforms(self);
    put_operations(self);
    sl_translator_put(self, SINK("tombstones"), self->has_tombstones ? NULL : "false",
                      "tombstones.on.delete");
}

/* How it is sent -------------------------------------------------------------------------------*/

/* -1 leaves the choice to the broker. */
static void copy_count(sl_translator *self, const char *property, const char *key) {
    const char *count = sl_translator_take(self, property);
    if (count != NULL && strcmp(count, "-1") != 0)
        sl_translator_put(self, key, count, property);
}

/* Those under the prefix that are to be read, and have not been, as name=value. */
static void copy_pairs(sl_translator *self, const char *prefix, const char *key) {
    const char *property;
    json_t *value;
    json_object_foreach ((json_t *)self->properties, property, value) {
        const char *name = after_prefix(property, prefix);
        if (name != NULL && json_is_string(json_object_get(self->unread, property)) &&
            sl_debezium_property_named(property)->fate == SL_PROPERTY_READ)
            sl_translator_append(
                self, key,
                sl_translator_format(self, "%s=%s", name, sl_translator_take(self, property)),
                property);
    }
}

static void translate_delivery(sl_translator *self) {
    enum { NONE, ALL };
    static const char *const tolerances[] = {"none", "all", NULL};
    copy_count(self, "topic.creation.default.partitions", SINK("partitions"));
    copy_count(self, "topic.creation.default.replication.factor", SINK("replication_factor"));
    copy_pairs(self, "topic.creation.default.", SINK("topic_config"));
    copy_pairs(self, "producer.override.", SINK("properties"));
    if (sl_translator_choose(self, "errors.tolerance", tolerances, NONE) == ALL)
        sl_translator_put(self, SINK("on_error"), "dead-letter", "errors.tolerance");
    if (self->setup.kafka.bootstrap_servers == NULL)
        sl_translator_refuse(self, "connector.class",
                             "Debezium's config names no broker; add kafka = { bootstrap_servers = "
                             "\"HOST:PORT\"; }; to the worker's block");
}

/* The rest -------------------------------------------------------------------------------------*/

static void refuse_unknown(sl_translator *self, const char *property) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = property};
    for (const sl_debezium_property *each = sl_debezium_properties; each->option.name != NULL;
         each++)
        if (strchr(each->option.name, '*') == NULL)
            sl_suggestion_offer(&suggestion, each->option.name);
    sl_translator_refuse(self, property, "this property is not supported; %s",
                         suggestion.nearest != NULL
                             ? sl_suggestion_hint(&suggestion)
                             : "remove it if Debezium's output does not depend on it");
}

static bool is_harmless(const sl_debezium_property *known, const char *value) {
    SL_AUTO_FREE char *trimmed = sl_bytes_dup(sl_bytes_trim(sl_text(value)));
    return known->fate != SL_PROPERTY_REFUSED ||
           (known->harmless_value != NULL && strcasecmp(known->harmless_value, trimmed) == 0);
}

static void judge_unread(sl_translator *self, const char *property, const char *value) {
    const sl_debezium_property *known = sl_debezium_property_named(property);
    if (value == NULL)
        sl_translator_refuse(self, property,
                             "Null value can not be supplied as the configuration value.");
    else if (known == NULL)
        refuse_unknown(self, property);
    else if (!is_harmless(known, value))
        sl_translator_refuse(self, property, "%s", known->option.help);
    else
        sl_translator_pass_over(self, property);
}

static void write_lists_as_text(json_t *flat) {
    const char *key;
    json_t *value;
    json_object_foreach (flat, key, value) {
        SL_AUTO_FREE char *text = json_is_array(value) ? json_dumps(value, JSON_COMPACT) : NULL;
        if (text != NULL)
            json_object_set_new(flat, key, json_string(text));
    }
}

sl_translation sl_translate_debezium(const json_t *properties, sl_translation_setup setup) {
    json_auto_t *unread = json_deep_copy(properties);
    sl_translator self = {.setup = setup,
                          .properties = properties,
                          .unread = unread,
                          .result = {json_object(), json_object(), json_object(), {0}}};
    sl_translator_put(&self, "name", sl_translator_require(&self, "name"), "name");
    bool has_events = sl_has_event_router(properties);
    if (!has_events)
        copy(&self, "tasks.max", "tasks.max");
    translate_source(&self);
    sl_translator_put(&self, SINK("type"), SL_KAFKA_SINK_TYPE, "connector.class");
    if (has_events)
        translate_events(&self);
    else
        translate_records(&self);
    translate_delivery(&self);
    const char *property;
    json_t *value;
    json_auto_t *left = json_copy(unread);
    json_object_foreach (left, property, value)
        judge_unread(&self, property, json_string_value(value));
    write_lists_as_text(self.result.flat);
    sl_string_list_free(&self.texts);
    return self.result;
}

void sl_translation_free(sl_translation *translation) {
    json_decref(translation->flat);
    json_decref(translation->origins);
    json_decref(translation->refusals);
    sl_string_list_free(&translation->idle);
}
