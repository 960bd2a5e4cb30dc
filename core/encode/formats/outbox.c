/* The format `outbox`: each INSERT into an outbox table is an event, whose key, value and headers
 * are columns of the row. */
#include <strings.h>

#include "base/text/base64.h"
#include "encode/table_plan.h"
#include "model/headers.h"

enum { MAX_HEADERS = 64 };

typedef struct outbox_config {
    const char *id, *route, *key, *payload;
    sl_strings headers;
} outbox_config;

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
     .help = "For outbox: the column that gives the topic's {route}."},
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
};

/* Headers --------------------------------------------------------------------------------------*/

typedef struct header_setting {
    sl_bytes name;
    const char *column;
} header_setting;

static header_setting parse_header(const char *item) {
    const char *equals = strrchr(item, '=');
    return equals != NULL ? (header_setting){{item, (size_t)(equals - item)}, equals + 1}
                          : (header_setting){sl_text(item), item};
}

static bool is_taken(sl_bytes name, sl_strings earlier) {
    static const char *const own[] = {"id", "transaction", "transaction_index",
                                      "transaction_count"};
    for (size_t i = 0; i < SL_COUNT(own); i++)
        if (sl_bytes_equal(name, sl_text(own[i])))
            return true;
    for (size_t i = 0; i < earlier.count; i++)
        if (sl_bytes_equal(name, parse_header(earlier.items[i]).name))
            return true;
    return false;
}

static sl_status validate(const sl_format_config *config, sl_setting_error *err) {
    sl_strings headers = ((const outbox_config *)config->own)->headers;
    if (headers.count > MAX_HEADERS)
        return sl_fail_setting(err, "outbox.headers", "there can be %d at most", MAX_HEADERS);
    for (size_t i = 0; i < headers.count; i++) {
        header_setting header = parse_header(headers.items[i]);
        if (header.name.size == 0 || *header.column == '\0')
            return sl_fail_setting(err, "outbox.headers",
                                   "write item %zu as \"Column\" or \"name=Column\"", i + 1);
        if (is_taken(header.name, (sl_strings){headers.items, i}))
            return sl_fail_setting(err, "outbox.headers",
                                   "there is a header %.*s already; write item %zu as "
                                   "\"another_name=%s\"",
                                   SL_SPAN(header.name), i + 1, header.column);
    }
    return SL_OK;
}

/* Plans ----------------------------------------------------------------------------------------*/

typedef struct header_plan {
    sl_bytes name;
    size_t place;
} header_plan;

/* Places are among the table plan's columns. */
struct sl_format_plan {
    size_t route, key, payload;
    SL_VECTOR(header_plan) headers;
};

static sl_status find_column(const sl_table_plan *plan, const char *setting, const char *name,
                             size_t *place, sl_error *err) {
    for (*place = 0; *place < plan->columns.count; ++*place)
        if (strcasecmp(plan->columns.items[*place].name.data, name) == 0)
            return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "%s: the sink gets no column %s of table %s. Name the right column there; or, "
                   "if this is no outbox, name those that are with tables = [...]",
                   setting, name, plan->table);
}

static sl_status plan_header(sl_table_plan *table_plan, const char *setting, header_setting header,
                             sl_error *err) {
    header_plan *added = SL_PUSH(&table_plan->format_plan->headers);
    added->name = header.name;
    return find_column(table_plan, setting, header.column, &added->place, err);
}

static sl_status make_plan(sl_table_plan *table_plan, sl_columns watched, sl_error *err) {
    (void)watched;
    if (table_plan->may_lack_columns) /* It is for an UPDATE, which is refused. */
        return SL_OK;
    const outbox_config *config = table_plan->setup->format_config->own;
    sl_format_plan *plan = table_plan->format_plan = sl_alloc(sizeof *plan);
    SL_TRY(find_column(table_plan, "outbox.route", config->route, &plan->route, err));
    SL_TRY(find_column(table_plan, "outbox.key", config->key, &plan->key, err));
    SL_TRY(find_column(table_plan, "outbox.payload", config->payload, &plan->payload, err));
    SL_TRY(
        plan_header(table_plan, "outbox.id", (header_setting){SL_LITERAL("id"), config->id}, err));
    for (size_t i = 0; i < config->headers.count; i++)
        SL_TRY(
            plan_header(table_plan, "outbox.headers", parse_header(config->headers.items[i]), err));
    return SL_OK;
}

static void free_plan(sl_table_plan *table_plan) {
    free(table_plan->format_plan->headers.items);
    free(table_plan->format_plan);
}

static void describe_bytes(sl_buffer *out, const sl_table_plan *table_plan) {
    (void)table_plan;
    sl_buffer_add(out, SL_LITERAL("\"bytes\""));
}

/* Events ---------------------------------------------------------------------------------------*/

static size_t count_parts(const sl_format_config *config, sl_operation operation) {
    (void)config;
    return operation == SL_DELETE ? 0 : 1;
}

static const char *refusal(const sl_change *change) {
    if (change->record->operation == SL_UPDATE)
        return "it is an UPDATE, and an outbox's rows are only to be inserted and deleted";
    if (change->after[change->table_plan->format_plan->route].kind == SL_JSON_NULL)
        return "the column that outbox.route names is NULL, so the event has no topic";
    return NULL;
}

/* Adds a column's own bytes, or its text as Spanner spells it. False for a NULL. */
static bool add_column(sl_datum *datum, sl_buffer *out, const sl_change *change, size_t place) {
    const sl_column *column = &change->table_plan->columns.items[place];
    const sl_cell *cell = &change->after[place];
    if (cell->kind == SL_JSON_NULL)
        return false;
    bool is_binary = column->type.code == SL_TYPE_BYTES || column->type.code == SL_TYPE_PROTO;
    SL_AUTO(sl_buffer_free) sl_buffer unescaped = {0};
    sl_bytes base64;
    if (cell->kind != SL_JSON_STRING)
        sl_buffer_add(out, cell->text);
    else if (is_binary
                 ? !sl_json_content(cell, &unescaped, &base64) || !sl_base64_decode(out, base64)
                 : !sl_json_unescape(cell->text, out))
        datum->mismatch = column;
    return true;
}

static void write_payload(sl_datum *datum, const sl_change *change) {
    datum->is_empty = add_column(datum, datum->values.writer.out, change,
                                 change->table_plan->format_plan->payload);
}

static void write_key(sl_datum *datum, const sl_change *change) {
    datum->is_empty =
        add_column(datum, datum->values.writer.out, change, change->table_plan->format_plan->key);
}

static void write_header(sl_datum *datum, const sl_change *change, header_plan header) {
    sl_buffer *value = &datum->values.scratch;
    value->size = 0;
    bool is_present = add_column(datum, value, change, header.place);
    sl_headers_add(datum->values.writer.out, header.name,
                   is_present ? sl_buffer_bytes(value) : (sl_bytes){0});
}

static void write_routing(sl_datum *datum, const sl_change *change) {
    const sl_format_plan *plan = change->table_plan->format_plan;
    write_header(datum, change, (header_plan){SL_LITERAL("route"), plan->route});
    SL_FOR_EACH (header, &plan->headers)
        write_header(datum, change, *header);
}

const sl_format_ops sl_outbox_format = {
    .name = "outbox",
    .describe = describe_bytes,
    .write = write_payload,
    .options = SL_OPTION_TABLE(options),
    .config_size = sizeof(outbox_config),
    .validate = validate,
    .setup_flags = SL_SETUP_EVENTS | SL_SETUP_FIXED_SCHEMA,
    .count_parts = count_parts,
    .describe_key = describe_bytes,
    .write_key = write_key,
    .make_plan = make_plan,
    .free_plan = free_plan,
    .refusal = refusal,
    .write_routing = write_routing,
};
