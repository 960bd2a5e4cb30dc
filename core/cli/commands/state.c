/* `spanline state` moves a connector with its position from one store to another, or lets a cluster
 * start after one of its topics was deleted. */
#include <stdio.h>

#include "admin/secrets.h"
#include "base/json/document.h"
#include "base/options/policy.h"
#include "base/os/file.h"
#include "cli/app/app.h"
#include "cli/commands/commands.h"
#include "cluster/loss.h"
#include "config/connect_properties.h"
#include "engine/connectors/config_dialect.h"
#include "engine/connectors/stored_config.h"
#include "engine/recovery/export_import.h"
#include "engine/recovery/offsets.h"

enum { FORMAT_VERSION = 1, MAX_EXPORT_BYTES = 1 << 30 };

/* Fails while a lone worker is running, since that holds the store's lock. */
static sl_status open_store(sl_app *app, json_t *definitions, sl_error *err) {
    SL_TRY(sl_app_open_store(app, SL_STORE_WRITE, err));
    return sl_store_load_definitions(app->store, definitions, err);
}

/* The flat config of the connector that goes by that name here, or NULL. Owns: the caller. */
static json_t *find_config(const sl_app *app, const json_t *definitions, const char *name,
                           bool *is_from_file) {
    SL_FOR_EACH (spec, &app->spec.connectors) {
        SL_AUTO_FREE char *other = sl_connector_spec_name(spec);
        if ((*is_from_file = strcmp(other, name) == 0))
            return sl_flat_from_spec(spec);
    }
    return sl_stored_config_get(json_object_get(definitions, name), is_from_file);
}

static sl_status make_connector(sl_app *app, const json_t *flat, const sl_policy *policy,
                                sl_connector_config *connector, sl_error *err) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    SL_TRY(sl_config_dialect_to_spec(flat, &app->config.worker, policy, &spec, err));
    return sl_connector_config_make(connector, &app->config, &spec, err);
}

static sl_status check_at_rest(const sl_app *app, const json_t *definitions, const char *name,
                               sl_error *err) {
    if (app->cluster == NULL)
        return SL_OK;
    bool may_run = sl_stored_config_target(json_object_get(definitions, name)) != SL_TARGET_STOPPED;
    json_auto_t *reports = json_array();
    sl_cluster_add_reports(app->cluster, reports);
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *task = json_array_get(reports, i);
        may_run |= sl_same_text(sl_flat_get(task, "name"), name) &&
                   !sl_same_text(sl_flat_get(task, "activity"), "stopped");
    }
    if (!may_run)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "it may be running; stop it first, with `spanline connectors stop`");
}

/* Prints the connector and its position as JSON, and leaves it stopped. */
static sl_status export_connector(sl_app *app, const char *name, sl_error *err) {
    json_auto_t *definitions = json_object();
    SL_TRY(open_store(app, definitions, err));
    bool is_from_file;
    json_auto_t *flat = find_config(app, definitions, name, &is_from_file), *tasks = json_array();
    if (flat == NULL || (app->cluster != NULL && json_object_get(definitions, name) == NULL))
        return sl_fail(err, SL_FATAL, "there is no such connector%s",
                       app->cluster != NULL ? " in this cluster" : "");
    SL_TRY(check_at_rest(app, definitions, name, err));
    SL_AUTO(sl_connector_config_free) sl_connector_config connector = {0};
    SL_TRY(make_connector(app, flat, NULL, &connector, err));
    SL_TRY(sl_export_state(&connector, app->store, tasks, err));
    /* Two copies that both ran would send every change twice. */
    json_auto_t *changes = json_object();
    sl_stored_config_set_target(changes, SL_TARGET_STOPPED);
    SL_TRY(sl_store_define(app->store, name, changes, err));

    /* A cluster's configs have only references to secrets. */
    json_auto_t *export =
        json_pack("{s:i,s:s,s:o,s:O}", "oldest_reader", FORMAT_VERSION, "name", name, "config",
                  app->cluster != NULL ? json_incref(flat) : sl_secrets_hide(&app->config, flat),
                  "tasks", tasks);
    json_dumpf(export, stdout, JSON_INDENT(2));
    putchar('\n');
    sl_log(&(sl_log_scope){.connector = name}, SL_LOG_INFO,
           "exported; it stays stopped here until it is resumed");
    return SL_OK;
}

/* "-" is standard input. The caller releases *export. */
static sl_status read_export(const char *path, json_t **export, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_TRY(
        sl_read_file(strcmp(path, "-") == 0 ? "/dev/stdin" : path, MAX_EXPORT_BYTES, &text, err));
    sl_json_flaw flaw;
    if ((*export = sl_json_document_read(sl_buffer_bytes(&text), &flaw)) == NULL)
        return sl_fail(err, SL_FATAL,
                       "%s:%d: this is not the whole output of `spanline state export`: %s", path,
                       flaw.line, flaw.cause);
    const char *name = sl_flat_get(*export, "name"),
               *inner_name = sl_flat_get(json_object_get(*export, "config"), "name");
    json_int_t version = json_integer_value(json_object_get(*export, "oldest_reader"));
    if (version > FORMAT_VERSION)
        return sl_fail(err, SL_FATAL, "%s is from a newer spanline; import it with that version",
                       path);
    if (version < 1 || name == NULL || inner_name == NULL)
        return sl_fail(err, SL_FATAL, "%s is not the whole output of `spanline state export`",
                       path);
    return SL_OK;
}

/* A connector that is new here is made as if through the API, so the API's policy applies. */
static sl_status admit(sl_app *app, const json_t *flat, sl_connector_config *connector,
                       sl_error *err) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)flat, key, value)
        if (json_is_string(value) && strstr(json_string_value(value), SL_HIDDEN) != NULL)
            return sl_fail(err, SL_FATAL,
                           "%s is " SL_HIDDEN
                           " in the export; write its value or a reference there, or put the "
                           "connector in the configuration file",
                           key);
    return make_connector(app, flat, &app->api_policy, connector, err);
}

static sl_status import_connector(sl_app *app, const json_t *export, sl_error *err) {
    const char *name = sl_flat_get(export, "name");
    const json_t *exported = json_object_get(export, "config");
    json_auto_t *definitions = json_object();
    SL_TRY(open_store(app, definitions, err));
    bool is_from_file;
    json_auto_t *known = find_config(app, definitions, name, &is_from_file),
                *changes = json_object();
    if (known == NULL && strcmp(sl_flat_get(exported, "name"), name) != 0)
        return sl_fail(err, SL_FATAL, "its config has another name; a position cannot be renamed");
    SL_AUTO(sl_connector_config_free) sl_connector_config connector = {0};
    SL_TRY(known != NULL ? make_connector(app, known, NULL, &connector, err)
                         : admit(app, exported, &connector, err));
    if (json_object_get(json_object_get(definitions, name), "config") != NULL)
        SL_TRY(check_at_rest(app, definitions, name, err));

    SL_AUTO(sl_store_release) sl_store *claimed = NULL;
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    SL_TRY(sl_store_claim(app->store, &(sl_claim){.connector = name}, &claimed, err));
    SL_TRY(sl_import_state(&connector, claimed, json_object_get(export, "tasks"), err));
    SL_TRY(sl_offsets_read(&connector, claimed, &position, err));
    if (known == NULL)
        sl_stored_config_set(changes, exported, false);
    sl_stored_config_set_target(changes, SL_TARGET_RUNNING);
    SL_TRY(sl_store_define(app->store, name, changes, err));
    sl_log(&(sl_log_scope){.connector = name}, SL_LOG_INFO, "imported; it goes on from %s",
           position != NULL ? sl_time_format(position->low_watermark).text : "its start");
    return SL_OK;
}

/* Also logs and removes the last known positions, which a later loss would show as its own. */
static sl_status accept_loss(sl_app *app, sl_error *err) {
    json_auto_t *definitions = json_object(), *changes = json_pack("{s:n}", SL_LAST_POSITION_KIND);
    app->cluster_setup.accepts_loss = true;
    SL_TRY(open_store(app, definitions, err));
    const char *name;
    json_t *kinds;
    json_object_foreach (definitions, name, kinds) {
        const char *position = sl_flat_get(kinds, SL_LAST_POSITION_KIND);
        if (position == NULL)
            continue;
        sl_log(&(sl_log_scope){.connector = name}, SL_LOG_INFO, "had reached %s", position);
        SL_TRY(sl_store_define(app->store, name, changes, err));
    }
    return SL_OK;
}

static int report(sl_status status, const char *name, const sl_error *err) {
    return status == SL_OK
               ? SL_EXIT_DONE
               : sl_complain(SL_EXIT_FAILED, "connector \"%s\": %s", name, err->message);
}

static int run_export(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    sl_error err;
    return report(export_connector(&app, operands.items[1], &err), operands.items[1], &err);
}

static int run_import(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    json_auto_t *export = NULL;
    sl_error err;
    if (read_export(operands.items[1], &export, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    return report(import_connector(&app, export, &err), sl_member_text(export, "name"), &err);
}

static int run_accept_loss(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    if (!sl_is_clustered(&app.config.worker))
        return sl_complain(
            SL_EXIT_USAGE,
            "%s has no worker.cluster. A lone worker starts anew with a new state_dir",
            operands.items[0]);
    sl_error err;
    if (accept_loss(&app, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    return SL_EXIT_DONE;
}

static const sl_command accept_loss_command = {
    .name = "accept-loss",
    .operands = "FILE",
    .summary = "Let a cluster start after one of its topics was deleted",
    .description =
        "Lets the cluster that FILE configures start with what its topics still hold. A connector "
        "whose\nposition was lost begins at its start again, which may skip or repeat changes. "
        "Stop all workers\nfirst.",
    .run = run_accept_loss,
};

static const sl_command export_command = {
    .name = "export",
    .operands = "FILE NAME",
    .summary = "Print a connector's config and position",
    .description = "Prints a connector of the worker or cluster that FILE configures, with its "
                   "position, as JSON.\n"
                   "In a cluster it must be stopped; a lone worker must not be running. It stays "
                   "stopped there.",
    .run = run_export,
};

static const sl_command import_command = {
    .name = "import",
    .operands = "FILE FILE",
    .summary = "Take in an exported connector, and let it run",
    .description =
        "Gives the worker or cluster that the first FILE configures the connector in the second, "
        "or in\nstandard input for -. One of that name keeps its config and gets the position. A "
        "lone\nworker must not be running; a cluster may be.",
    .run = run_import,
};

const sl_command sl_state_command = {
    .name = "state",
    .operands = "COMMAND",
    .summary = "Move a connector with its position, or accept lost state",
    .description = "Moves a connector with its position, so that it loses and repeats nothing, "
                   "or\nlets a cluster go on after it has lost a topic.",
    .subcommands =
        (const sl_command *const[]){&export_command, &import_command, &accept_loss_command, NULL},
};
