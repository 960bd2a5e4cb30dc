/* `spanline state export` and `import` move a connector, with its position, between stores.
 * `accept-loss` lets a cluster start after one of its topics was deleted. */
#include <stdio.h>

#include "admin/secrets.h"
#include "base/json/document.h"
#include "base/options/policy.h"
#include "base/os/file.h"
#include "cli/app/open_store.h"
#include "cli/parser/command.h"
#include "cluster/loss.h"
#include "config/connect_properties.h"
#include "engine/connectors/config_dialect.h"
#include "engine/connectors/stored_config.h"
#include "engine/recovery/export_import.h"
#include "engine/recovery/offsets.h"

enum { FORMAT_VERSION = 1, MAX_EXPORT_BYTES = 1 << 30 };

/* One end of a move. */
typedef struct place {
    sl_config_spec file;
    sl_config config;
    sl_storage storage;
    json_t *definitions;
    sl_connector_config connector;
} place;

static void place_free(place *self) {
    json_decref(self->definitions);
    sl_connector_config_free(&self->connector);
    sl_storage_close(&self->storage);
    sl_config_free(&self->config);
    sl_config_spec_free(&self->file);
}

/* A lone worker that is running holds the lock, and that is the refusal. */
static sl_status open_store(place *self, sl_error *err) {
    SL_TRY(sl_storage_open(&self->storage, (sl_cluster_setup){.config = &self->config.worker},
                           SL_STORE_WRITE, err));
    self->definitions = json_object();
    return sl_store_load_definitions(self->storage.store, self->definitions, err);
}

/* The flat config of the connector that goes by that name here, or NULL. Owns: the caller. */
static json_t *find_config(const place *self, const char *name, bool *is_from_file) {
    SL_FOR_EACH (spec, &self->file.connectors) {
        SL_AUTO_FREE char *other = sl_connector_spec_name(spec);
        if ((*is_from_file = strcmp(other, name) == 0))
            return sl_flat_from_spec(spec);
    }
    return sl_definition_config(json_object_get(self->definitions, name), is_from_file);
}

static sl_status make_connector(place *self, const json_t *flat, const sl_policy *policy,
                                sl_error *err) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    SL_TRY(sl_posted_to_spec(flat, &self->config.worker, policy, &spec, err));
    return sl_connector_config_make(&self->connector, &self->config, &spec, err);
}

static sl_status check_at_rest(const place *self, const char *name, sl_error *err) {
    if (self->storage.cluster == NULL)
        return SL_OK;
    bool is_at_rest =
        sl_definition_target(json_object_get(self->definitions, name)) == SL_TARGET_STOPPED;
    json_auto_t *reports = json_array();
    sl_cluster_add_reports(self->storage.cluster, reports);
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const char *other = sl_flat_get(json_array_get(reports, i), "name"),
                   *activity = sl_flat_get(json_array_get(reports, i), "activity");
        is_at_rest &= other == NULL || strcmp(other, name) != 0 ||
                      (activity != NULL && strcmp(activity, "stopped") == 0);
    }
    return is_at_rest
               ? SL_OK
               : sl_fail(err, SL_FATAL,
                         "it may be running; stop it first, with `spanline connectors stop`");
}

static sl_status set_target(const place *self, const char *name, sl_target target, sl_error *err) {
    json_auto_t *changes = json_object();
    sl_definition_set_target(changes, target);
    return sl_store_define(self->storage.store, name, changes, err);
}

static sl_status export_connector(place *self, const char *name, sl_error *err) {
    SL_TRY(open_store(self, err));
    bool is_from_file;
    json_auto_t *flat = find_config(self, name, &is_from_file), *tasks = json_array();
    if (flat == NULL ||
        (self->storage.cluster != NULL && json_object_get(self->definitions, name) == NULL))
        return sl_fail(err, SL_FATAL, "there is no such connector%s",
                       self->storage.cluster != NULL ? " in this cluster" : "");
    SL_TRY(check_at_rest(self, name, err));
    SL_TRY(make_connector(self, flat, NULL, err));
    SL_TRY(sl_transfer_export(&self->connector, self->storage.store, tasks, err));
    /* Two copies that both ran would send every change twice. */
    SL_TRY(set_target(self, name, SL_TARGET_STOPPED, err));

    /* A cluster's configs have only references to secrets. */
    json_auto_t *export = json_pack(
        "{s:i,s:s,s:o,s:O}", "oldest_reader", FORMAT_VERSION, "name", name, "config",
        self->storage.cluster != NULL ? json_incref(flat) : sl_secrets_hide(&self->config, flat),
        "tasks", tasks);
    json_dumpf(export, stdout, JSON_INDENT(2));
    putchar('\n');
    return SL_OK;
}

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

/* One that this end does not have is made as if through the API, and so is held to its policy. */
static sl_status admit(place *self, const json_t *flat, sl_error *err) {
    const sl_worker_config *worker = &self->config.worker;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)flat, key, value)
        if (json_is_string(value) && strstr(json_string_value(value), SL_HIDDEN) != NULL)
            return sl_fail(err, SL_FATAL,
                           "%s is " SL_HIDDEN
                           " in the export; write its value or a reference there, or put the "
                           "connector in the configuration file",
                           key);
    sl_policy policy = {.paths = worker->allowed_paths,
                        .variables = worker->allowed_env,
                        .endpoints = worker->allowed_endpoints};
    sl_status status = make_connector(self, flat, &policy, err);
    self->connector.policy = NULL;
    return status;
}

static sl_status import_connector(place *self, const json_t *export, sl_error *err) {
    const char *name = sl_flat_get(export, "name");
    const json_t *exported = json_object_get(export, "config");
    SL_TRY(open_store(self, err));
    bool is_from_file;
    json_auto_t *known = find_config(self, name, &is_from_file), *changes = json_object();
    if (known == NULL && strcmp(sl_flat_get(exported, "name"), name) != 0)
        return sl_fail(err, SL_FATAL, "its config has another name; a position cannot be renamed");
    SL_TRY(known != NULL ? make_connector(self, known, NULL, err) : admit(self, exported, err));
    if (json_object_get(json_object_get(self->definitions, name), "config") != NULL)
        SL_TRY(check_at_rest(self, name, err));

    SL_AUTO(sl_store_release) sl_store *claimed = NULL;
    SL_AUTO(sl_checkpoint_free) sl_checkpoint *position = NULL;
    SL_TRY(sl_store_claim(self->storage.store, &(sl_claim){.connector = name}, &claimed, err));
    SL_TRY(sl_transfer_import(&self->connector, claimed, json_object_get(export, "tasks"), err));
    SL_TRY(sl_offsets_read(&self->connector, claimed, &position, err));
    if (known == NULL)
        sl_definition_set_config(changes, exported, false);
    sl_definition_set_target(changes, SL_TARGET_RUNNING);
    SL_TRY(sl_store_define(self->storage.store, name, changes, err));
    sl_log(&(sl_log_scope){.connector = name}, SL_LOG_INFO, "imported; it goes on from %s",
           position != NULL ? sl_time_format(position->low_watermark).text : "its start");
    return SL_OK;
}

static int move(sl_strings operands, bool is_import) {
    SL_AUTO(place_free) place self = {.config.source_types = sl_source_types};
    json_auto_t *export = NULL;
    sl_error err;
    if (sl_read_config(operands.items[0], &self.file, &self.config, &err) != SL_OK ||
        (is_import && read_export(operands.items[1], &export, &err) != SL_OK))
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    sl_log_configure(self.config.worker.log_level, (sl_log_format)self.config.worker.log_format);
    const char *name = is_import ? sl_flat_get(export, "name") : operands.items[1];
    sl_services_start();
    sl_status status =
        is_import ? import_connector(&self, export, &err) : export_connector(&self, name, &err);
    sl_storage_close(&self.storage);
    sl_services_stop();
    return status == SL_OK ? sl_finish_output(SL_EXIT_DONE)
                           : sl_complain(SL_EXIT_FAILED, "connector \"%s\": %s", name, err.message);
}

static int run_export(const void *flags, sl_strings operands) {
    (void)flags;
    return move(operands, false);
}

static int run_import(const void *flags, sl_strings operands) {
    (void)flags;
    return move(operands, true);
}

/* Or a later loss would show them as if they were its own. */
static sl_status forget_last_positions(sl_store *store, sl_error *err) {
    json_auto_t *definitions = json_object(), *changes = json_pack("{s:n}", SL_LAST_POSITION_KIND);
    SL_TRY(sl_store_load_definitions(store, definitions, err));
    const char *name;
    json_t *kinds;
    json_object_foreach (definitions, name, kinds) {
        const char *position = sl_flat_get(kinds, SL_LAST_POSITION_KIND);
        if (position == NULL)
            continue;
        sl_log(&(sl_log_scope){.connector = name}, SL_LOG_INFO, "had reached %s", position);
        SL_TRY(sl_store_define(store, name, changes, err));
    }
    return SL_OK;
}

static int run_accept_loss(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(place_free) place self = {.config.source_types = sl_source_types};
    sl_error err;
    if (sl_read_config(operands.items[0], &self.file, &self.config, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    if (!sl_is_clustered(&self.config.worker))
        return sl_complain(
            SL_EXIT_USAGE,
            "%s has no worker.cluster. A lone worker starts anew with a new state_dir",
            operands.items[0]);
    sl_log_configure(self.config.worker.log_level, (sl_log_format)self.config.worker.log_format);
    sl_services_start();
    sl_cluster_setup setup = {.config = &self.config.worker, .accepts_loss = true};
    sl_status status = sl_storage_open(&self.storage, setup, SL_STORE_WRITE, &err);
    if (status == SL_OK)
        status = forget_last_positions(self.storage.store, &err);
    sl_storage_close(&self.storage);
    sl_services_stop();
    return status == SL_OK ? SL_EXIT_DONE : sl_complain(SL_EXIT_FAILED, "%s", err.message);
}

static const sl_command accept_loss_command = {
    .name = "accept-loss",
    .operands = "FILE",
    .summary = "Let a cluster start after one of its topics was deleted",
    .description =
        "Lets the cluster that FILE configures start with what its topics still hold. A connector "
        "whose\nposition was lost begins at its start again, which may skip or repeat changes. "
        "Stop "
        "all workers\nfirst.",
    .min_operands = 1,
    .max_operands = 1,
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
    .min_operands = 2,
    .max_operands = 2,
    .run = run_export,
};

static const sl_command import_command = {
    .name = "import",
    .operands = "FILE FILE",
    .summary = "Take in an exported connector, and let it run",
    .description =
        "Gives the worker or cluster that the first FILE configures the connector in the second, "
        "or in\n"
        "standard input for -. One of that name keeps its config and gets the position. A lone\n"
        "worker must not be running; a cluster may be.",
    .min_operands = 2,
    .max_operands = 2,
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
