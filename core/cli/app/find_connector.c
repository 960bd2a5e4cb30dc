#include "cli/app/find_connector.h"

#include "base/text/suggest.h"
#include "cli/app/open_store.h"
#include "cli/app/watchdog.h"
#include "cli/parser/command.h"
#include "engine/connectors/config_dialect.h"
#include "engine/connectors/stored_config.h"

sl_status sl_finder_open(sl_finder *finder, const char *path, sl_error *err) {
    finder->config.source_types = sl_source_types;
    SL_TRY(sl_read_config(path, &finder->file, &finder->config, err));
    sl_watchdog_set_timeout(finder->config.worker.shutdown_timeout_ms);
    finder->policy = sl_api_policy(&finder->config.worker, path, &finder->private_paths);
    return SL_OK;
}

void sl_finder_free(sl_finder *finder) {
    sl_config_free(&finder->config);
    sl_config_spec_free(&finder->file);
    sl_string_list_free(&finder->private_paths);
}

static sl_status load_definitions(const sl_worker_config *worker, json_t *definitions,
                                  sl_error *err) {
    SL_AUTO(sl_storage_close) sl_storage storage = {0};
    SL_TRY(sl_storage_open(&storage, (sl_cluster_setup){.config = worker}, SL_STORE_READ, err));
    return sl_store_load_definitions(storage.store, definitions, err);
}

/* On a clash of names the file's connector wins, as it does in a worker. */
static void add_stored_names(sl_string_list *names, json_t *definitions) {
    const char *name;
    json_t *definition;
    json_object_foreach (definitions, name, definition)
        if (json_object_get(definition, "config") != NULL && !sl_string_list_has(names, name))
            sl_string_list_add(names, sl_text(name));
}

static sl_status choose(const sl_string_list *names, const char *wanted, const char **chosen,
                        sl_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = wanted != NULL ? wanted : ""};
    for (size_t i = 0; i < names->count; i++) {
        *chosen = names->items[i];
        if (wanted != NULL ? strcmp(*chosen, wanted) == 0 : names->count == 1)
            return SL_OK;
        sl_suggestion_offer(&suggestion, *chosen);
    }
    if (names->count == 0)
        return sl_fail(err, SL_FATAL,
                       "--connector: there is none in the file, and none was made through the API "
                       "of the worker that it configures");
    if (wanted == NULL)
        return sl_fail(err, SL_FATAL, "--connector: missing, and there are several; %s",
                       sl_suggestion_hint(&suggestion));
    return sl_fail(err, SL_FATAL, "--connector: there is no \"%s\"; %s", wanted,
                   sl_suggestion_hint(&suggestion));
}

static bool is_in_file(const sl_finder *finder, const char *name) {
    SL_FOR_EACH (connector, &finder->config.connectors)
        if (name == NULL || strcmp(connector->name, name) == 0)
            return true;
    return false;
}

sl_status sl_finder_find(const sl_finder *finder, const char *name, sl_connector_spec *spec,
                         sl_error *err) {
    const sl_worker_config *worker = &finder->config.worker;
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    SL_FOR_EACH (written, &finder->file.connectors)
        *SL_PUSH(&names) = sl_connector_spec_name(written);

    json_auto_t *definitions = json_object();
    if (!is_in_file(finder, name) && load_definitions(worker, definitions, err) != SL_OK)
        return sl_wrap(err, "the connector is not in the file, and the stored ones cannot be read");
    add_stored_names(&names, definitions);

    SL_TRY(choose(&names, name, &name, err));
    for (size_t i = 0; i < finder->file.connectors.count; i++)
        if (strcmp(finder->config.connectors.items[i].name, name) == 0) {
            *spec = sl_connector_spec_copy(&finder->file.connectors.items[i]);
            return SL_OK;
        }
    bool is_from_a_file = false;
    json_auto_t *flat = sl_definition_config(json_object_get(definitions, name), &is_from_a_file);
    return sl_posted_to_spec(flat, worker, is_from_a_file ? NULL : &finder->policy, spec, err);
}

sl_status sl_finder_include(sl_finder *finder, const char *name, sl_error *err) {
    if (is_in_file(finder, name))
        return SL_OK;
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    SL_TRY(sl_finder_find(finder, name, &spec, err));
    sl_connector_config *added = SL_PUSH(&finder->config.connectors);
    *added = (sl_connector_config){0};
    return sl_connector_config_make(added, &finder->config, &spec, err);
}
