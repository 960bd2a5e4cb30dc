/* The format `outbox`: each INSERT into an outbox table is an event, whose key, value and headers
 * are columns of the row. */
#include <strings.h>

#include "encode/formats/outbox_column.h"
#include "encode/table_plan.h"
#include "model/headers.h"

enum { MAX_LISTED_COLUMNS = 64 };

typedef struct outbox_config {
    const char *id, *route, *key, *payload;
    sl_strings headers;

    /* For the bytes that Debezium's EventRouter gives. */
    int32_t key_converter, value_converter;
    bool expands_json, blank_is_tombstone;
    uint32_t expansion_keeps;
    sl_strings envelope;
} outbox_config;

/* In the order of the SL_EXPANSION_KEEPS_ bits. */
static const char *const kept_names[] = {"nulls", "empty-arrays", NULL};

static const sl_option options[] = {
    {.name = "outbox.id",
     .type = SL_OPTION_STRING,
     .fallback = "id",
     .offset = offsetof(outbox_config, id),
     .help = "For outbox: the column with the event's id, which becomes the header id."},
    {.name = "outbox.route",
     .type = SL_OPTION_STRING,
     .fallback = "aggregatetype",
     .offset = offsetof(outbox_config, route),
     .help = "For outbox: the column that gives the topic's {route}, or \"\" if topic has none."},
    {.name = "outbox.key",
     .type = SL_OPTION_STRING,
     .fallback = "aggregateid",
     .offset = offsetof(outbox_config, key),
     .help = "For outbox: the column with the message's key."},
    {.name = "outbox.payload",
     .type = SL_OPTION_STRING,
     .fallback = "payload",
     .offset = offsetof(outbox_config, payload),
     .help = "For outbox: the column with the message's value."},
    {.name = "outbox.headers",
     .type = SL_OPTION_LIST,
     .offset = offsetof(outbox_config, headers),
     .help = "For outbox: more columns to send as headers, each as Column or name=Column."},
    {.name = "outbox.key_converter",
     .type = SL_OPTION_CHOICE,
     .choices = sl_event_converter_names,
     .offset = offsetof(outbox_config, key_converter),
     .help = "For outbox: write the key as this converter of Kafka Connect's does for Debezium."},
    {.name = "outbox.value_converter",
     .type = SL_OPTION_CHOICE,
     .choices = sl_event_converter_names,
     .offset = offsetof(outbox_config, value_converter),
     .help = "The same for the value. With either, headers are written as Connect writes them."},
    {.name = "outbox.expand_json",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(outbox_config, expands_json),
     .help = "For a JSON value_converter: write a payload that holds an object as one, and not as "
             "a string, as table.expand.json.payload does."},
    {.name = "outbox.expand_keeps",
     .type = SL_OPTION_CHOICES,
     .choices = kept_names,
     .offset = offsetof(outbox_config, expansion_keeps),
     .help = "For expand_json: the members to keep, which it otherwise drops."},
    {.name = "outbox.envelope",
     .type = SL_OPTION_LIST,
     .offset = offsetof(outbox_config, envelope),
     .help = "For the value_converter json-without-schemas: columns that share an object with the "
             "member payload, each as Column or name=Column."},
    {.name = "outbox.blank_is_tombstone",
     .type = SL_OPTION_BOOL,
     .fallback = "false",
     .offset = offsetof(outbox_config, blank_is_tombstone),
     .help = "For outbox: send no value if the payload is NULL, empty or white space, as "
             "route.tombstone.on.empty.payload does."},
};

static const sl_option_dependency dependencies[] = {
    {"outbox.expand_keeps", "outbox.expand_json"},
    {0},
};

/* Settings -------------------------------------------------------------------------------------*/

/* An item of outbox.headers or outbox.envelope. */
typedef struct list_item {
    sl_bytes name;
    const char *column;
} list_item;

static list_item parse_item(const char *item) {
    const char *equals = strrchr(item, '=');
    return equals != NULL ? (list_item){{item, (size_t)(equals - item)}, equals + 1}
                          : (list_item){sl_text(item), item};
}

static bool is_among(sl_bytes name, sl_strings items) {
    for (size_t i = 0; i < items.count; i++)
        if (sl_bytes_equal(name, parse_item(items.items[i]).name))
            return true;
    return false;
}

static sl_status check_list(const char *setting, sl_strings list, sl_strings reserved,
                            sl_setting_error *err) {
    if (list.count > MAX_LISTED_COLUMNS)
        return sl_fail_setting(err, setting, "there can be %d at most", MAX_LISTED_COLUMNS);
    for (size_t i = 0; i < list.count; i++) {
        list_item item = parse_item(list.items[i]);
        if (item.name.size == 0 || *item.column == '\0')
            return sl_fail_setting(err, setting, "write item %zu as \"Column\" or \"name=Column\"",
                                   i + 1);
        if (is_among(item.name, reserved) || is_among(item.name, (sl_strings){list.items, i}))
            return sl_fail_setting(err, setting,
                                   "the name %.*s is taken; write item %zu as \"another_name=%s\"",
                                   SL_SPAN(item.name), i + 1, item.column);
    }
    return SL_OK;
}

static sl_status validate(const sl_format_config *format_config, sl_setting_error *err) {
    static const char *const headers[] = {"id", "transaction", "transaction_index",
                                          "transaction_count"};
    static const char *const members[] = {"payload"};
    const outbox_config *config = format_config->own;
    const char *const columns[][2] = {{"outbox.id", config->id},
                                      {"outbox.key", config->key},
                                      {"outbox.payload", config->payload}};
    for (size_t i = 0; i < SL_COUNT(columns); i++)
        if (*columns[i][1] == '\0')
            return sl_fail_setting(err, columns[i][0], "it is empty; name a column");
    bool is_bare_json = config->value_converter == SL_EVENT_JSON_WITHOUT_SCHEMAS;
    if (config->expands_json && !is_bare_json && config->value_converter != SL_EVENT_JSON)
        return sl_fail_setting(err, "outbox.expand_json",
                               "it has no effect unless outbox.value_converter is \"json\" or "
                               "\"json-without-schemas\"; remove it");
    if (config->envelope.count > 0 && !is_bare_json)
        return sl_fail_setting(err, "outbox.envelope",
                               "it needs outbox.value_converter = \"json-without-schemas\"; set "
                               "that, or send these columns with outbox.headers");
    SL_TRY(check_list("outbox.headers", config->headers, (sl_strings){headers, SL_COUNT(headers)},
                      err));
    return check_list("outbox.envelope", config->envelope, (sl_strings){members, 1}, err);
}

/* Connect's schema says whether a key column is NOT NULL, which only the catalogue tells. */
static sl_needs option_needs(const sl_format_config *format_config) {
    const outbox_config *config = format_config->own;
    return config->key_converter == SL_EVENT_JSON || config->value_converter == SL_EVENT_JSON
               ? SL_NEED_COLUMNS
               : 0;
}

/* Plans ----------------------------------------------------------------------------------------*/

typedef struct named_column {
    sl_bytes name;
    sl_outbox_column *column;
} named_column;

typedef SL_VECTOR(named_column) named_columns;

/* Of no use if the table plan has a misfit. */
struct sl_format_plan {
    const outbox_config *config;
    sl_outbox_column *route; /* NULL if there is none. */
    sl_outbox_column *key, *payload;
    named_columns headers, envelope;
};

typedef struct planner {
    sl_table_plan *table_plan;
    sl_columns watched;
} planner;

/* Spanner has no two names in a table that differ only in case. Gives the count if it is absent. */
static size_t find_place(sl_columns columns, const char *name) {
    size_t place = 0;
    while (place < columns.count && strcasecmp(columns.items[place].name.data, name) != 0)
        place++;
    return place;
}

/* Owns: the caller. */
static char *describe_absence(planner self, const char *setting, const char *name) {
    const char *table = self.table_plan->table;
    if (find_place(self.watched, name) < self.watched.count)
        return sl_format("%s: include_columns or exclude_columns withholds column %s.%s. Let it "
                         "through, or name another",
                         setting, table, name);
    return sl_format("%s: table %s comes without a column %s. If it is no outbox, list those that "
                     "are in tables. Otherwise name a column that it has, and that the change "
                     "stream watches%s",
                     setting, table, name,
                     strcmp(setting, "outbox.route") == 0 ? "; or \"\", if topic has no {route}"
                                                          : "");
}

/* NULL once the table plan has a misfit, of which the first stays. */
static sl_outbox_column *plan_column(planner self, const char *setting, const char *name,
                                     sl_event_converter converter) {
    sl_table_plan *plan = self.table_plan;
    size_t place = find_place(plan->columns, name);
    if (plan->misfit == NULL && place == plan->columns.count)
        plan->misfit = describe_absence(self, setting, name);
    if (plan->misfit != NULL)
        return NULL;
    sl_outbox_column *column = sl_outbox_column_new(plan->columns, place, converter);
    const char *misfit = sl_outbox_column_misfit(column);
    if (misfit != NULL)
        plan->misfit = sl_format("%s: column %s.%s %s", setting, plan->table, name, misfit);
    return column;
}

static void plan_list(planner self, const char *setting, sl_strings list,
                      sl_event_converter converter, named_columns *planned) {
    for (size_t i = 0; i < list.count; i++) {
        list_item item = parse_item(list.items[i]);
        *SL_PUSH(planned) =
            (named_column){item.name, plan_column(self, setting, item.column, converter)};
    }
}

/* A route must be text, as plugins are promised. */
static sl_outbox_column *plan_route(planner self, const char *name) {
    sl_outbox_column *route = plan_column(self, "outbox.route", name, SL_EVENT_AS_IT_IS);
    if (route != NULL && (route->connect.schema.type == SL_CONNECT_BYTES ||
                          route->connect.schema.type == SL_CONNECT_ARRAY))
        self.table_plan->misfit = sl_format(
            "outbox.route: column %s.%s is BYTES or an ARRAY, which names no topic. Name another",
            self.table_plan->table, name);
    return route;
}

static sl_status make_plan(sl_table_plan *table_plan, sl_columns watched, sl_error *err) {
    (void)err;
    planner self = {table_plan, watched};
    const outbox_config *config = table_plan->setup->format_config->own;
    sl_event_converter for_headers =
        config->key_converter == SL_EVENT_AS_IT_IS && config->value_converter == SL_EVENT_AS_IT_IS
            ? SL_EVENT_AS_IT_IS
            : SL_EVENT_HEADER;
    sl_format_plan *plan = table_plan->format_plan = sl_alloc(sizeof *plan);
    plan->config = config;
    plan->route = *config->route != '\0' ? plan_route(self, config->route) : NULL;
    plan->key = plan_column(self, "outbox.key", config->key, config->key_converter);
    plan->payload = plan_column(self, "outbox.payload", config->payload, config->value_converter);
    *SL_PUSH(&plan->headers) =
        (named_column){SL_LITERAL("id"), plan_column(self, "outbox.id", config->id, for_headers)};
    plan_list(self, "outbox.headers", config->headers, for_headers, &plan->headers);
    plan_list(self, "outbox.envelope", config->envelope, config->value_converter, &plan->envelope);
    return SL_OK;
}

static void free_list(named_columns *list) {
    SL_FOR_EACH (each, list)
        sl_outbox_column_free(each->column);
    free(list->items);
}

static void free_plan(sl_table_plan *table_plan) {
    sl_format_plan *plan = table_plan->format_plan;
    sl_outbox_column_free(plan->route);
    sl_outbox_column_free(plan->key);
    sl_outbox_column_free(plan->payload);
    free_list(&plan->headers);
    free_list(&plan->envelope);
    free(plan);
}

/* Every record has a schema, though nothing can be decoded with an event's. */
static void describe_bytes(sl_buffer *out, const sl_table_plan *table_plan) {
    (void)table_plan;
    sl_buffer_add(out,
                  SL_LITERAL("{\"type\":\"record\",\"name\":\"spanline.Event\",\"fields\":[]}"));
}

/* Events ---------------------------------------------------------------------------------------*/

static size_t count_parts(const sl_format_config *config, sl_operation operation) {
    (void)config;
    return operation == SL_DELETE ? 0 : 1;
}

static const char *refusal(const sl_change *change) {
    const sl_table_plan *plan = change->table_plan;
    if (change->record->operation == SL_UPDATE)
        return "it is an UPDATE, and only an INSERT is an event. To pass over UPDATEs, set "
               "operations = [\"INSERT\"], or Debezium's table.op.invalid.behavior to warn";
    if (plan->misfit != NULL)
        return plan->misfit;
    const sl_outbox_column *route = plan->format_plan->route;
    if (route != NULL && change->after[route->place].kind == SL_JSON_NULL)
        return "the column that outbox.route names is NULL. Only a new row with a route can send "
               "it; "
               "or, if topic has no {route}, set outbox.route = \"\"";
    return NULL;
}

static bool add_payload(sl_datum *datum, const sl_format_plan *plan, const sl_json_cell *row) {
    if (!plan->config->expands_json)
        return sl_outbox_column_add(plan->payload, datum, row);
    sl_outbox_column_add_expanded(plan->payload, datum, row, plan->config->expansion_keeps);
    return true;
}

static void add_envelope(sl_datum *datum, const sl_format_plan *plan, const sl_json_cell *row) {
    sl_buffer *out = datum->values.writer.out;
    sl_buffer_add(out, SL_LITERAL("{\"payload\":"));
    add_payload(datum, plan, row);
    SL_FOR_EACH (member, &plan->envelope) {
        sl_buffer_add_char(out, ',');
        sl_java_add_string(out, member->name);
        sl_buffer_add_char(out, ':');
        sl_outbox_column_add(member->column, datum, row);
    }
    sl_buffer_add_char(out, '}');
}

static void write_value(sl_datum *datum, const sl_change *change) {
    const sl_format_plan *plan = change->table_plan->format_plan;
    if (plan->config->blank_is_tombstone &&
        sl_outbox_column_is_blank(plan->payload, datum, change->after))
        return;
    if (plan->envelope.count > 0)
        add_envelope(datum, plan, change->after);
    else
        datum->is_empty = add_payload(datum, plan, change->after);
}

static void write_key(sl_datum *datum, const sl_change *change) {
    datum->is_empty =
        sl_outbox_column_add(change->table_plan->format_plan->key, datum, change->after);
}

static void write_routing(sl_datum *datum, const sl_change *change) {
    sl_buffer *out = datum->values.writer.out;
    const sl_format_plan *plan = change->table_plan->format_plan;
    size_t start = sl_headers_start(out, SL_LITERAL("route"));
    if (plan->route != NULL)
        sl_outbox_column_add(plan->route, datum, change->after);
    sl_headers_finish(out, start);
    SL_FOR_EACH (header, &plan->headers) {
        start = sl_headers_start(out, header->name);
        if (sl_outbox_column_add(header->column, datum, change->after))
            sl_headers_finish(out, start);
    }
}

const sl_format_ops sl_outbox_format = {
    .name = "outbox",
    .describe = describe_bytes,
    .write = write_value,
    .options = SL_OPTION_TABLE(options),
    .config_size = sizeof(outbox_config),
    .dependencies = dependencies,
    .validate = validate,
    .setup_flags = SL_SETUP_EVENTS | SL_SETUP_FIXED_SCHEMA,
    .option_needs = option_needs,
    .count_parts = count_parts,
    .describe_key = describe_bytes,
    .write_key = write_key,
    .make_plan = make_plan,
    .free_plan = free_plan,
    .refusal = refusal,
    .write_routing = write_routing,
};
