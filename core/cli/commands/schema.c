/* `spanline schema` prints Avro schemas, one on each line. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text/suggest.h"
#include "cli/app/find_connector.h"
#include "cli/commands/commands.h"
#include "encode/pattern.h"
#include "engine/recovery/schema_check.h"
#include "engine/recovery/startup.h"
#include "state/schema_store.h"

typedef struct schema_flags {
    const char *connector, *sink, *fingerprint;
    bool labels;
} schema_flags;

/* A schema that was sent -----------------------------------------------------------------------*/

static int print_sent(const sl_config *config, const char *digits) {
    if (strlen(digits) != 16 || strspn(digits, "0123456789abcdefABCDEF") != 16)
        return sl_complain(SL_EXIT_USAGE,
                           "--fingerprint: write 16 hex digits, the most significant first");
    uint64_t fingerprint = strtoull(digits, NULL, 16);
    SL_AUTO_FREE char *directory = sl_worker_schema_directory(&config->worker);
    SL_AUTO(sl_string_list_free) sl_string_list texts = {0};
    const sl_schema *fixed = sl_fixed_schema(fingerprint);
    sl_error err;
    if (fixed != NULL)
        sl_string_list_add(&texts, fixed->json);
    else if (directory == NULL)
        return sl_complain(SL_EXIT_USAGE, "this worker keeps no schemas; set worker.schema_path to "
                                          "a volume that the cluster shares");
    else if (sl_schema_store_find(directory, fingerprint, &texts, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    if (texts.count == 0)
        return sl_complain(SL_EXIT_FAILED,
                           "%s has no schema with the fingerprint %s. In a record's framing its "
                           "bytes are in reverse order",
                           directory, digits);
    SL_FOR_EACH (text, &texts)
        puts(*text);
    return SL_EXIT_DONE;
}

/* The schemas that would be sent now -----------------------------------------------------------*/

typedef struct printer {
    const schema_flags *flags;
    const char *table;  /* A pattern. */
    const char *outbox; /* A chosen sink whose records are events, or NULL. */
    sl_string_list printed, other_tables;
} printer;

static void printer_free(printer *self) {
    sl_string_list_free(&self->printed);
    sl_string_list_free(&self->other_tables);
}

static void print_schema(printer *self, const sl_sink_config *sink, const sl_table_plan *table_plan,
                         const char *part, const sl_schema *schema) {
    SL_AUTO(sl_buffer_free) sl_buffer line = {0};
    sl_writer writer = {&line, .is_json = true};
    SL_AUTO_FREE char *fingerprint = sl_format("%016" PRIx64, schema->fingerprint);
    if (self->flags->labels) {
        sl_write_record_start(&writer);
        sl_write_string(SL_FIELD(&writer, "connector"), sl_text(table_plan->setup->log.connector));
        sl_write_string(SL_FIELD(&writer, "sink"), sl_text(sink->name));
        sl_write_string(SL_FIELD(&writer, "table"), sl_text(table_plan->table));
        sl_write_string(SL_FIELD(&writer, "part"), sl_text(part));
        sl_write_string(SL_FIELD(&writer, "fingerprint"), sl_text(fingerprint));
        SL_FIELD(&writer, "schema");
    }
    sl_buffer_add(&line, schema->json);
    if (self->flags->labels)
        sl_write_record_end(&writer);
    if (!sl_string_list_has(&self->printed, sl_buffer_text(&line))) {
        sl_string_list_add(&self->printed, sl_buffer_bytes(&line));
        puts(line.data);
    }
}

static void view_table_plan(void *context, const sl_sink_config *sink,
                            const sl_table_plan *table_plan) {
    printer *self = context;
    if (!sl_table_matches(self->table, table_plan->table)) {
        if (!sl_string_list_has(&self->other_tables, table_plan->table))
            sl_string_list_add(&self->other_tables, sl_text(table_plan->table));
        return;
    }
    if (table_plan->key_schema != NULL)
        print_schema(self, sink, table_plan, "key", table_plan->key_schema);
    print_schema(self, sink, table_plan, "value", table_plan->schema);
}

static sl_status print_connector(printer *self, const sl_connector_config *config, sl_error *err) {
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    SL_AUTO(sl_startup_free) sl_startup startup = {.config = config, .task_events = &task_events};
    SL_TRY(sl_startup_open_source(&startup, err));
    SL_AUTO(sl_table_list_free) sl_table_list tables = {0};
    SL_TRY(config->source_type->list_tables(startup.source, &tables, err));
    sl_batch_builder_setup setup = {.config = config,
                                    .source = config->source_type->facts(startup.source)};
    SL_FOR_EACH (sink, &config->sinks) {
        if (!sl_is_chosen(self->flags->sink, sink->name))
            continue;
        if (sl_format_config_has_events(&sink->format_config))
            self->outbox = sink->name;
        else
            SL_TRY(sl_schema_check_tables(setup, sink, &tables, view_table_plan, self, err));
    }
    return SL_OK;
}

static bool has_chosen_sink(const sl_connector_config *connector, const schema_flags *flags) {
    SL_FOR_EACH (sink, &connector->sinks)
        if (sl_is_chosen(flags->connector, connector->name) &&
            sl_is_chosen(flags->sink, sink->name))
            return true;
    return false;
}

static int print_current(const sl_config *config, const schema_flags *flags, const char *table) {
    SL_AUTO(printer_free) printer self = {.flags = flags, .table = table};
    size_t chosen = 0;
    SL_FOR_EACH (connector, &config->connectors) {
        if (!has_chosen_sink(connector, flags))
            continue;
        chosen++;
        sl_error err;
        if (print_connector(&self, connector, &err) != SL_OK)
            return sl_complain(SL_EXIT_FAILED, "connector \"%s\": %s", connector->name,
                               err.message);
    }
    if (chosen == 0)
        return sl_complain(SL_EXIT_USAGE,
                           "the file has no such sink; check --connector and --sink");
    if (self.printed.count > 0)
        return SL_EXIT_DONE;
    if (self.outbox != NULL && self.other_tables.count == 0)
        return sl_complain(SL_EXIT_FAILED,
                           "sink \"%s\" sends an outbox's events as the application wrote them, so "
                           "it has no schema",
                           self.outbox);

    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = table};
    SL_FOR_EACH (name, &self.other_tables)
        sl_suggestion_offer(&suggestion, *name);
    return sl_complain(SL_EXIT_FAILED, "no sink gets a table \"%s\"; %s", table,
                       self.other_tables.count > 0 ? sl_suggestion_hint(&suggestion)
                                                   : "check tables and exclude_tables");
}

/* The command -----------------------------------------------------------------------------------*/

static const sl_option schema_options[] = {
    {.name = "connector",
     .offset = offsetof(schema_flags, connector),
     .help = "Only this connector's."},
    {.name = "sink", .offset = offsetof(schema_flags, sink), .help = "Only this sink's."},
    {.name = "labels",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(schema_flags, labels),
     .help = "Wrap each schema in an object with its connector, sink, table and fingerprint."},
    {.name = "fingerprint",
     .offset = offsetof(schema_flags, fingerprint),
     .help = "Print the schema that was sent with this fingerprint, of 16 hex digits. Needs no "
             "connection."},
};

static int schema(const void *untyped, sl_strings operands) {
    const schema_flags *flags = untyped;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    if (flags->fingerprint != NULL)
        return print_sent(&app.config, flags->fingerprint);
    sl_error err;
    if (sl_find_connector_and_add(&app, flags->connector, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    return print_current(&app.config, flags, operands.count > 1 ? operands.items[1] : "*");
}

const sl_command sl_schema_command = {
    .name = "schema",
    .operands = "FILE [TABLE]",
    .summary = "Print the Avro schemas that a configuration gives",
    .description =
        "Prints the schemas that FILE's sinks would give for the tables as they are now, "
        "each once, on a\nline of its own. It writes nothing.",
    SL_FLAGS(schema_options, schema_flags),
    .run = schema,
};
