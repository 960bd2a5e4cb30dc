/* `spanline check` tries the store, the sources and the sinks, and writes nothing. */
#include <stdio.h>

#include "base/os/file.h"
#include "cli/app/find_connector.h"
#include "cli/commands/commands.h"
#include "engine/connectors/stored_config.h"
#include "engine/recovery/dry_run.h"

static void print_finding(void *context, sl_status status, const char *text) {
    (void)context;
    sl_print_line("  %-6s  %s", status == SL_OK ? "ok" : "FAILED", text);
}

/* In a cluster, the file of the worker that started last decides which of the files' connectors
 * exist. */
static void warn_of_removals(const sl_app *app) {
    json_auto_t *definitions = json_object();
    sl_error ignored;
    if (app->config.connectors.count == 0 ||
        sl_store_load_definitions(app->store, definitions, &ignored) != SL_OK)
        return;
    const char *name;
    json_t *definition;
    json_object_foreach (definitions, name, definition) {
        bool is_from_file = false;
        json_decref(sl_stored_config_get(definition, &is_from_file));
        if (is_from_file && !sl_find_connector_in_file(app, name))
            sl_log(
                &(sl_log_scope){.connector = name}, SL_LOG_WARN,
                "is not in this file, so a worker that starts with it removes it from the cluster");
    }
}

/* Prints a line for each finding, and counts the parts that failed. */
static size_t check_config(sl_app *app) {
    const sl_worker_config *worker = &app->config.worker;
    sl_error err;
    printf("worker\n");
    if ((!sl_is_clustered(worker) && sl_check_directory(worker->state_dir, &err) != SL_OK) ||
        sl_app_open_store(app, SL_STORE_READ, &err) != SL_OK) {
        print_finding(NULL, sl_is_clustered(worker) ? err.status : sl_wrap(&err, "state_dir"),
                      err.message);
        return 1;
    }
    SL_AUTO_FREE char *finding = sl_is_clustered(worker)
                                     ? sl_format("cluster %s at %s", worker->cluster.group,
                                                 worker->cluster.bootstrap_servers)
                                     : sl_format("state_dir %s", worker->state_dir);
    print_finding(NULL, SL_OK, finding);
    warn_of_removals(app);

    size_t failures = 0;
    if (worker->schema_path != NULL && sl_check_directory(worker->schema_path, &err) != SL_OK) {
        print_finding(NULL, sl_wrap(&err, "schema_path"), err.message);
        failures++;
    }
    SL_FOR_EACH (connector, &app->config.connectors) {
        printf("connector \"%s\"\n", connector->name);
        failures += !sl_dry_run_connector(connector, app->store, print_finding, NULL);
    }
    return failures;
}

static int check(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_app_close) sl_app app = {0};
    if (!sl_app_open(&app, operands.items[0]))
        return SL_EXIT_USAGE;
    if (check_config(&app) > 0)
        return sl_complain(SL_EXIT_FAILED, "%s would not run; see the lines marked FAILED",
                           operands.items[0]);
    return SL_EXIT_DONE;
}

const sl_command sl_check_command = {
    .name = "check",
    .operands = "FILE",
    .summary = "Try a configuration, and write nothing",
    .description =
        "Tries the configuration, the stored state, each stream and its start time, and "
        "every sink.\nIt writes nothing, and can be run beside the worker that uses FILE.",
    .run = check,
};
