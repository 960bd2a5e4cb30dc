/* `spanline verify` compares what the chosen sinks hold with the database, and may have the worker
 * repair them. */
#include <stdio.h>

#include "base/text/suggest.h"
#include "cli/app/find_connector.h"
#include "cli/commands/commands.h"
#include "cli/verify/repair.h"
#include "cli/verify/verification.h"
#include "encode/pattern.h"
#include "engine/tables/sink_names.h"

typedef struct verify_flags {
    sl_admin_client_flags client;
    const char *connector;
    sl_strings sinks, tables;
    bool repair;
} verify_flags;

typedef struct chosen_connector {
    sl_task_events task_events;
    sl_startup startup;
    sl_error err; /* If its source could not be opened. Otherwise its status is SL_OK. */
} chosen_connector;

typedef struct verifier {
    const verify_flags *flags;
    sl_admin_client client;
    chosen_connector *connectors;
    size_t connector_count;
    sl_verdict verdict;
    json_t *results;
} verifier;

static void verifier_free(verifier *self) {
    for (size_t i = 0; i < self->connector_count; i++) {
        sl_startup_free(&self->connectors[i].startup);
        sl_task_events_destroy(&self->connectors[i].task_events);
    }
    free(self->connectors);
    sl_admin_client_close(&self->client);
    json_decref(self->results);
}

/* Choosing -------------------------------------------------------------------------------------*/

static sl_status check_sink_names(const verify_flags *flags, const sl_config *config,
                                  sl_error *err) {
    for (size_t i = 0; i < flags->sinks.count; i++) {
        SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = flags->sinks.items[i]};
        bool exists = false;
        SL_FOR_EACH (connector, &config->connectors)
            SL_FOR_EACH (sink, &connector->sinks)
                if (sl_is_chosen(flags->connector, connector->name)) {
                    exists |= strcmp(sink->name, suggestion.typed) == 0;
                    sl_suggestion_offer(&suggestion, sink->name);
                }
        if (!exists)
            return sl_fail(err, SL_FATAL, "--sinks: there is no \"%s\"; %s", suggestion.typed,
                           sl_suggestion_hint(&suggestion));
    }
    return SL_OK;
}

/* Whether a chosen sink of the connector can be verified, as far as its settings show. */
static bool needs_source(const verify_flags *flags, const sl_connector_config *connector) {
    sl_error ignored;
    SL_FOR_EACH (sink, &connector->sinks)
        if (sl_list_chooses(flags->sinks, sink->name) &&
            sl_verify_check_sink(connector, sink, &ignored) == SL_OK)
            return true;
    return false;
}

static void open_sources(verifier *self, sl_app *app) {
    self->connectors = sl_alloc(app->config.connectors.count * sizeof *self->connectors);
    SL_FOR_EACH (config, &app->config.connectors) {
        if (!sl_is_chosen(self->flags->connector, config->name))
            continue;
        chosen_connector *chosen = &self->connectors[self->connector_count++];
        sl_startup *startup = &chosen->startup;
        sl_task_events_init(&chosen->task_events);
        *startup = (sl_startup){
            .config = config, .store = app->store, .task_events = &chosen->task_events};
        if (!needs_source(self->flags, config) ||
            (sl_startup_open_source(startup, &chosen->err) == SL_OK &&
             config->source_type->list_tables(startup->source, &startup->tables, &chosen->err) ==
                 SL_OK))
            chosen->err.status = SL_OK;
    }
}

/* Fails unless the pattern matches a table of a chosen sink, or some tables are not known. */
static sl_status check_table_pattern(const verifier *self, const char *pattern, sl_error *err) {
    if (sl_table_pattern_check(pattern, err) != SL_OK)
        return sl_wrap(err, "--tables");
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = pattern};
    bool has_source = false;
    for (size_t i = 0; i < self->connector_count; i++) {
        const sl_startup *startup = &self->connectors[i].startup;
        if (self->connectors[i].err.status != SL_OK)
            return SL_OK;
        has_source |= startup->source != NULL;
        SL_FOR_EACH (table, &startup->tables) {
            bool is_taken = false;
            SL_FOR_EACH (sink, &startup->config->sinks)
                is_taken |= sl_list_chooses(self->flags->sinks, sink->name) &&
                            sl_sink_gets_table(sink, table);
            if (is_taken && sl_table_matches(pattern, table->name))
                return SL_OK;
            if (is_taken)
                sl_suggestion_offer(&suggestion, table->name);
        }
    }
    return has_source ? sl_fail(err, SL_FATAL, "--tables: no chosen sink gets a table \"%s\"; %s",
                                pattern, sl_suggestion_hint(&suggestion))
                      : SL_OK;
}

static sl_string_list choose_tables(const verify_flags *flags, const sl_startup *startup,
                                    const sl_sink_config *sink) {
    sl_string_list names = {0};
    SL_FOR_EACH (table, &startup->tables)
        if (sl_sink_gets_table(sink, table) &&
            (flags->tables.count == 0 || sl_table_find_match(flags->tables, table->name) != NULL))
            sl_string_list_add(&names, sl_text(table->name));
    return names;
}

static sl_strings as_strings(const sl_string_list *list) {
    return (sl_strings){(const char *const *)list->items, list->count};
}

/* One sink -------------------------------------------------------------------------------------*/

static void give_up(sl_findings *findings, sl_verdict verdict, const char *reason) {
    findings->verdict = verdict;
    findings->error = sl_strdup(reason);
}

static void show(const verifier *self, const sl_findings *findings) {
    const char *outcome = findings->verdict == SL_REFUSED ? "cannot be verified"
                          : findings->is_after_repair     ? "is not known to be repaired"
                                                          : "was not verified";
    if (findings->error != NULL)
        sl_complain(SL_EXIT_FAILED, "connector \"%s\": sink \"%s\" %s: %s", findings->connector,
                    findings->sink, outcome, findings->error);
    else if (!self->flags->client.json)
        sl_findings_print(findings);
}

/* Repairs the sink, and verifies the tables that differed once more. */
static void repair(verifier *self, sl_verify_request request, sl_findings *findings,
                   sl_findings *after) {
    sl_error err;
    size_t shown_notes = findings->notes.count;
    sl_status status = sl_repair(&self->client, findings, &err);
    for (size_t i = shown_notes; !self->flags->client.json && i < findings->notes.count; i++)
        sl_print_line("  %s", findings->notes.items[i]);
    if (status != SL_OK || sl_verify_await_present(&request, &err) != SL_OK) {
        give_up(after, SL_FAILED, err.message);
        return;
    }
    SL_AUTO(sl_string_list_free) sl_string_list repaired = {0};
    SL_FOR_EACH (table, &findings->tables)
        if (sl_table_differences(table) > 0)
            sl_string_list_add(&repaired, sl_text(table->name));
    request.tables = as_strings(&repaired);
    sl_verify_sink(&request, after);
}

static void verify_sink(verifier *self, chosen_connector *chosen, const sl_sink_config *sink) {
    sl_startup *startup = &chosen->startup;
    SL_AUTO(sl_string_list_free) sl_string_list tables = choose_tables(self->flags, startup, sink);
    sl_verify_request request = {startup, sink, as_strings(&tables)};
    SL_AUTO(sl_findings_free)
    sl_findings findings = {startup->config->name, sink->name, .keeps_keys = self->flags->repair};
    sl_error err;
    if (sl_verify_check_sink(startup->config, sink, &err) != SL_OK)
        give_up(&findings, SL_REFUSED, err.message);
    else if (chosen->err.status != SL_OK)
        give_up(&findings, SL_FAILED, chosen->err.message);
    else if (tables.count > 0)
        sl_verify_sink(&request, &findings);
    else if (self->flags->tables.count == 0)
        give_up(&findings, SL_REFUSED, "it gets none of the tables that the source shows");
    else
        return;
    show(self, &findings);

    SL_AUTO(sl_findings_free)
    sl_findings after = {findings.connector, findings.sink, .is_after_repair = true};
    bool is_repaired = self->flags->repair && findings.verdict == SL_DIFFERENT;
    if (is_repaired) {
        repair(self, request, &findings, &after);
        show(self, &after);
    }
    json_t *result = sl_findings_json(&findings);
    if (is_repaired)
        json_object_set_new(result, "after_repair", sl_findings_json(&after));
    json_array_append_new(self->results, result);
    self->verdict = SL_MAX(self->verdict, is_repaired ? after.verdict : findings.verdict);
}

/* The command ----------------------------------------------------------------------------------*/

static int conclude(const verifier *self) {
    if (self->flags->client.json) {
        json_auto_t *all = json_pack("{s:s, s:O}", "result", sl_verdict_name(self->verdict),
                                     "sinks", self->results);
        SL_AUTO_FREE char *line = json_dumps(all, JSON_COMPACT);
        puts(line);
    }
    return self->verdict == SL_EQUAL     ? SL_EXIT_DONE
           : self->verdict == SL_REFUSED ? SL_EXIT_USAGE
                                         : SL_EXIT_FAILED;
}

static int verify(const void *untyped, sl_strings operands) {
    const verify_flags *flags = untyped;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    SL_AUTO(verifier_free)
    verifier self = {flags, sl_admin_client_open(&flags->client), .results = json_array()};
    if (flags->repair && !self.client.is_valid)
        return sl_admin_client_complain(&self.client);
    sl_error err;
    if (sl_find_connector_and_add(&app, flags->connector, &err) != SL_OK ||
        check_sink_names(flags, &app.config, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (sl_app_open_store(&app, SL_STORE_READ, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);

    open_sources(&self, &app);
    for (size_t i = 0; i < flags->tables.count; i++)
        if (check_table_pattern(&self, flags->tables.items[i], &err) != SL_OK)
            return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    for (size_t i = 0; i < self.connector_count; i++)
        SL_FOR_EACH (sink, &self.connectors[i].startup.config->sinks)
            if (sl_list_chooses(flags->sinks, sink->name))
                verify_sink(&self, &self.connectors[i], sink);
    return conclude(&self);
}

static const sl_option verify_options[] = {
    {.name = "connector",
     .offset = offsetof(verify_flags, connector),
     .help = "Only this one. It may have been made through the API."},
    {.name = "sinks",
     .type = SL_OPTION_LIST,
     .offset = offsetof(verify_flags, sinks),
     .help = "Only these sinks."},
    {.name = "tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(verify_flags, tables),
     .help = "Only these of the tables that the sinks take. * stands for any text."},
    {.name = "repair",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(verify_flags, repair),
     .help = "Have the running worker send the differing rows again, and then verify once more."},
    SL_ADMIN_CLIENT_OPTIONS,
};

const sl_command sl_verify_command = {
    .name = "verify",
    .operands = "FILE",
    .summary = "Compare what the sinks hold with the database",
    .description =
        "Folds what each sink has delivered up to its stored position, and compares that with "
        "Spanner as of\nthat time. It can be run beside the worker that uses FILE. The exit status "
        "is 0 for equal, 1 for\ndifferent or failed, and 2 for a sink that cannot be verified.",
    SL_FLAGS(verify_options, verify_flags),
    .run = verify,
};
