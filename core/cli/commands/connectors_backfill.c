/* `spanline connectors backfill`. */
#include <poll.h>

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text/shell_word.h"
#include "cli/admin_client/client.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"
#include "config/connect_properties.h"

enum { FIRST_POLL_MS = 20, LAST_POLL_MS = 500, PROGRESS_INTERVAL_MS = 10000 };

static const char route[] = "/spanline/connectors/{}/backfill";

typedef struct backfill_flags {
    sl_admin_client_flags client;
    sl_strings tables, sinks;
    bool cancel, wait;
} backfill_flags;

static const sl_option options[] = {
    {.name = "tables",
     .type = SL_OPTION_LIST,
     .offset = offsetof(backfill_flags, tables),
     .help = "Only these of the tables that the sinks take. * stands for any text."},
    {.name = "sinks",
     .type = SL_OPTION_LIST,
     .offset = offsetof(backfill_flags, sinks),
     .help = "Only to these sinks."},
    {.name = "cancel",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(backfill_flags, cancel),
     .help = "Stop the backfill that is under way. The rows that it has sent stay sent."},
    {.name = "wait",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(backfill_flags, wait),
     .help = "Show progress until it is over, and exit with 1 unless every table was sent."},
    SL_ADMIN_CLIENT_OPTIONS,
};

/* Waiting --------------------------------------------------------------------------------------*/

typedef struct follower {
    sl_admin_client *client;
    const char *connector, *word; /* The second is quoted for a shell. */
    const json_t *request;        /* As it was accepted. */
    int64_t next_progress_ms;
} follower;

static bool cancels(const json_t *request) {
    return json_is_true(json_object_get(request, "cancel"));
}

/* The report's other sinks tell of earlier backfills. Owns: the caller. */
static json_t *requested_sinks(const follower *self, const json_t *report) {
    const json_t *names = json_object_get(self->request, "sinks"),
                 *all = json_object_get(report, "sinks");
    json_t *sinks = json_array();
    for (size_t i = 0; i < json_array_size(all); i++)
        for (size_t j = 0; j < json_array_size(names); j++)
            if (json_equal(json_object_get(json_array_get(all, i), "name"),
                           json_array_get(names, j)))
                json_array_append(sinks, json_array_get(all, i));
    return sinks;
}

static bool is_replaced(const follower *self, const json_t *report) {
    return !json_equal(json_object_get(json_object_get(report, "request"), "id"),
                       json_object_get(self->request, "id"));
}

static bool is_over(const follower *self, const json_t *report) {
    if (is_replaced(self, report))
        return true;
    if (cancels(self->request))
        return !sl_member_is(report, "state", "cancelling");
    return !sl_member_is(report, "state", "requested") && !sl_member_is(report, "state", "running");
}

static void show_progress(follower *self, const json_t *status) {
    SL_AUTO(sl_printout_free) sl_printout line = {0};
    sl_printout_add(&line, SL_PLAIN, "%s",
                    sl_member_text(json_object_get(status, "backfill"), "text"));
    if (*sl_member_text(status, "cause") != '\0')
        sl_printout_add(&line, SL_PLAIN, " (%s: %s)", sl_member_text(status, "activity"),
                        sl_member_text(status, "cause"));
    if (sl_log_has_status_line()) {
        sl_log_status_line(sl_buffer_text(&line.text));
    } else if (sl_clock_ms() >= self->next_progress_ms) {
        fprintf(stderr, "%s\n", sl_buffer_text(&line.text));
        self->next_progress_ms = sl_clock_ms() + PROGRESS_INTERVAL_MS;
    }
}

/* Leaves the last report, and the connector's status if that has halted. False if a call failed. */
static bool poll_until_over(follower *self, json_t **report, json_t **halted) {
    for (int pause_ms = FIRST_POLL_MS;; pause_ms = SL_MIN(2 * pause_ms, LAST_POLL_MS)) {
        json_auto_t *status = sl_admin_client_connector_status(self->client, self->connector);
        if (status == NULL)
            return false;
        json_decref(*report);
        *report = sl_admin_client_call(self->client, "GET", route, self->connector, NULL);
        if (*report == NULL || is_over(self, *report))
            return *report != NULL;
        if (sl_connector_status_is_halted(status)) {
            *halted = json_incref(status);
            return true;
        }
        show_progress(self, status);
        poll(NULL, 0, pause_ms);
    }
}

/* Complains of the first table that was not sent whole, and gives the exit status. */
static int judge_tables(const json_t *sinks) {
    for (size_t i = 0; i < json_array_size(sinks); i++) {
        const json_t *tables = json_object_get(json_array_get(sinks, i), "tables");
        for (size_t j = 0; j < json_array_size(tables); j++) {
            const json_t *table = json_array_get(tables, j);
            if (!sl_member_is(table, "state", "done"))
                return sl_complain(SL_EXIT_FAILED, "table %s was %s before all its rows were sent",
                                   sl_member_text(table, "name"),
                                   sl_member_is(table, "state", "dropped")
                                       ? "dropped, renamed or taken out of the stream"
                                       : "cancelled");
        }
    }
    return json_array_size(sinks) > 0
               ? SL_EXIT_DONE
               : sl_complain(SL_EXIT_FAILED, "no row was sent: the connector's sinks or position "
                                             "changed before the backfill began");
}

static int conclude(const follower *self, const json_t *report) {
    if (cancels(self->request)) {
        if (!self->client->prints_json)
            sl_print_line("The backfill of %s is cancelled", self->connector);
        return SL_EXIT_DONE;
    }
    if (is_replaced(self, report))
        return sl_complain(SL_EXIT_FAILED, "%s",
                           cancels(json_object_get(report, "request"))
                               ? "the backfill was cancelled"
                               : "a later request has replaced this one, so its result is unknown");
    json_auto_t *sinks = requested_sinks(self, report);
    if (!self->client->prints_json) {
        SL_AUTO(sl_printout_free) sl_printout out = sl_output_new();
        sl_view_backfill_result(&out, sinks);
        sl_output_print(&out);
    }
    return judge_tables(sinks);
}

static int follow(follower *self) {
    json_auto_t *report = NULL, *halted = NULL;
    bool was_answered = poll_until_over(self, &report, &halted);
    if (sl_log_has_status_line())
        sl_log_status_line("");
    if (!was_answered) {
        sl_admin_client_complain(self->client);
        return sl_complain(SL_EXIT_FAILED,
                           "the request stands; see `spanline connectors status %s`", self->word);
    }
    if (self->client->prints_json)
        sl_output_json(report);
    if (halted != NULL)
        return sl_complain(SL_EXIT_FAILED, "%s is %s: %s. The request stands. %s", self->connector,
                           sl_member_text(halted, "activity"), sl_member_text(halted, "cause"),
                           sl_member_text(halted, "advice"));
    return conclude(self, report);
}

/* Asking ---------------------------------------------------------------------------------------*/

/* A flag that was given with no name in it is sent too, for the worker to refuse. */
static void add_names(json_t *body, const char *key, sl_strings names) {
    if (names.items == NULL)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(list, sl_json_text(names.items[i]));
    json_object_set_new(body, key, list);
}

static void announce(const follower *self) {
    SL_AUTO(sl_printout_free) sl_printout out = sl_output_new();
    sl_view_backfill_request(&out, self->connector, self->request);
    sl_output_print(&out);
}

static void say_what_follows(const follower *self) {
    json_auto_t *status = sl_admin_client_connector_status(self->client, self->connector);
    if (sl_connector_status_is_halted(status))
        sl_print_line("%s is %s, so the request waits until it runs. %s", self->connector,
                      sl_member_text(status, "activity"), sl_member_text(status, "advice"));
    else
        sl_print_line("`spanline connectors status %s` shows how far it is.", self->word);
}

static int backfill(const void *given, sl_strings operands) {
    const backfill_flags *flags = given;
    json_auto_t *body = json_object();
    add_names(body, "tables", flags->tables);
    add_names(body, "sinks", flags->sinks);
    if (flags->cancel && json_object_size(body) > 0)
        return sl_complain(SL_EXIT_USAGE,
                           "--cancel stops the whole backfill, so leave out --tables and --sinks");

    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(&flags->client);
    json_auto_t *accepted = sl_admin_client_call(&client, flags->cancel ? "DELETE" : "POST", route,
                                                 operands.items[0], flags->cancel ? NULL : body);
    if (accepted == NULL)
        return sl_admin_client_complain(&client);
    SL_AUTO_FREE char *word = sl_shell_word(operands.items[0]);
    follower self = {&client, operands.items[0], word, json_object_get(accepted, "request"),
                     sl_clock_ms() + PROGRESS_INTERVAL_MS};
    if (!client.prints_json)
        announce(&self);
    if (flags->wait)
        return follow(&self);
    if (client.prints_json)
        sl_output_json(accepted);
    else
        say_what_follows(&self);
    return SL_EXIT_DONE;
}

const sl_command sl_backfill_command = {
    .name = "backfill",
    .operands = "CONNECTOR",
    .summary = "Send the tables' current rows while the stream goes on",
    .description =
        "Sends the rows that the tables have now, each in its place among that row's changes. It "
        "sends no\ndeletes. The request outlasts a restart of the worker, and a paused connector "
        "takes it up once\nit is resumed.",
    SL_FLAGS(options, backfill_flags),
    .run = backfill,
};
