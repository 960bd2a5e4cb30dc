#include "engine/recovery/dry_run.h"

#include <stdio.h>

#include "base/os/file.h"
#include "base/text/utf8.h"
#include "cli/app/open_store.h"
#include "cli/parser/command.h"
#include "engine/connectors/stored_config.h"

static void print_finding(void *context, sl_status status, const char *text) {
    (void)context;
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    sl_utf8_add_printable(&printable, sl_text(text));
    printf("  %-6s  %s\n", status == SL_OK ? "ok" : "FAILED", sl_buffer_text(&printable));
    fflush(stdout);
}

static sl_status check_storage(const sl_worker_config *worker, sl_storage *storage, sl_error *err) {
    sl_cluster_setup setup = {.config = worker};
    if (sl_is_clustered(worker))
        return sl_storage_open(storage, setup, SL_STORE_READ, err);
    if (sl_check_directory(worker->state_dir, err) != SL_OK ||
        sl_storage_open(storage, setup, SL_STORE_READ, err) != SL_OK)
        return sl_wrap(err, "state_dir");
    return SL_OK;
}

static bool has_connector(const sl_config *config, const char *name) {
    SL_FOR_EACH (connector, &config->connectors)
        if (strcmp(connector->name, name) == 0)
            return true;
    return false;
}

/* In a cluster, one worker's file decides for all. */
static void warn_of_removals(const sl_config *config, sl_store *store) {
    json_auto_t *definitions = json_object();
    sl_error ignored;
    if (config->connectors.count == 0 ||
        sl_store_load_definitions(store, definitions, &ignored) != SL_OK)
        return;
    const char *name;
    json_t *definition;
    json_object_foreach (definitions, name, definition) {
        bool is_from_file = false;
        json_decref(sl_definition_config(definition, &is_from_file));
        if (is_from_file && !has_connector(config, name))
            sl_log(
                &(sl_log_scope){.connector = name}, SL_LOG_WARN,
                "is not in this file, so a worker that starts with it removes it from the cluster");
    }
}

/* Counts the parts that failed. */
static size_t check_config(const sl_config *config) {
    const sl_worker_config *worker = &config->worker;
    SL_AUTO(sl_storage_close) sl_storage storage = {0};
    sl_error err;
    printf("worker\n");
    if (check_storage(worker, &storage, &err) != SL_OK) {
        print_finding(NULL, err.status, err.message);
        return 1;
    }
    SL_AUTO_FREE char *finding = sl_is_clustered(worker)
                                     ? sl_format("cluster %s at %s", worker->cluster.group,
                                                 worker->cluster.bootstrap_servers)
                                     : sl_format("state_dir %s", worker->state_dir);
    print_finding(NULL, SL_OK, finding);
    warn_of_removals(config, storage.store);

    size_t failures = 0;
    if (config->worker.schema_path != NULL &&
        sl_check_directory(config->worker.schema_path, &err) != SL_OK) {
        print_finding(NULL, sl_wrap(&err, "schema_path"), err.message);
        failures++;
    }
    SL_FOR_EACH (connector, &config->connectors) {
        printf("connector \"%s\"\n", connector->name);
        failures += !sl_check_connector(connector, storage.store, print_finding, NULL);
    }
    return failures;
}

static int check(const void *flags, sl_strings operands) {
    (void)flags;
    SL_AUTO(sl_config_free) sl_config config = {.source_types = sl_source_types};
    sl_error err;
    if (sl_load_config(operands.items[0], &config, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    sl_log_configure(config.worker.log_level, (sl_log_format)config.worker.log_format);
    sl_services_start();
    size_t failures = check_config(&config);
    sl_services_stop();
    if (failures > 0)
        return sl_complain(SL_EXIT_FAILED, "%s would not run; see the lines marked FAILED",
                           operands.items[0]);
    return sl_finish_output(SL_EXIT_DONE);
}

const sl_command sl_check_command = {
    .name = "check",
    .operands = "FILE",
    .summary = "Try a configuration, and write nothing",
    .description =
        "Tries the configuration, the stored state, each stream and its start time, and "
        "every sink.\nIt writes nothing, and can be run beside the worker that uses FILE.",
    .min_operands = 1,
    .max_operands = 1,
    .run = check,
};
