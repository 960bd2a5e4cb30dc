#include "cli/app/find_connector.h"

#include "base/text/suggest.h"
#include "engine/connectors/config_dialect.h"
#include "engine/connectors/stored_config.h"

/* On a clash of names the file's connector wins, as it does in a worker. */
static void add_stored_names(sl_string_list *names, json_t *definitions) {
    const char *name;
    json_t *definition;
    json_object_foreach (definitions, name, definition)
        if (json_object_get(definition, "config") != NULL && !sl_string_list_has(names, name))
            sl_string_list_add(names, sl_text(name));
}

static sl_status choose(const sl_string_list *names, const char *wanted, const char **chosen,
                        sl_setting_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = wanted != NULL ? wanted : ""};
    for (size_t i = 0; i < names->count; i++) {
        *chosen = names->items[i];
        if (wanted != NULL ? strcmp(*chosen, wanted) == 0 : names->count == 1)
            return SL_OK;
        sl_suggestion_offer(&suggestion, *chosen);
    }
    if (names->count == 0)
        return sl_fail_setting(err, "--connector",
                               "there is none in the file, and none was made through the API "
                               "of the worker that it configures");
    if (wanted == NULL)
        return sl_fail_setting(err, "--connector", "missing, and there are several; %s",
                               sl_suggestion_hint(&suggestion));
    return sl_fail_setting(err, "--connector", "there is no \"%s\"; %s", wanted,
                           sl_suggestion_hint(&suggestion));
}

bool sl_find_connector_in_file(const sl_app *app, const char *name) {
    SL_FOR_EACH (connector, &app->config.connectors)
        if (sl_is_chosen(name, connector->name))
            return true;
    return false;
}

static sl_status load_definitions(sl_app *app, json_t *definitions, sl_error *err) {
    SL_TRY(sl_app_open_store(app, SL_STORE_READ, err));
    sl_status status = sl_store_load_definitions(app->store, definitions, err);
    sl_app_close_store(app);
    return status;
}

sl_status sl_find_connector(sl_app *app, const char *name, sl_connector_spec *spec,
                            sl_setting_error *err) {
    const sl_worker_config *worker = &app->config.worker;
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    SL_FOR_EACH (written, &app->spec.connectors)
        *SL_PUSH(&names) = sl_connector_spec_name(written);

    json_auto_t *definitions = json_object();
    if (!sl_find_connector_in_file(app, name) &&
        load_definitions(app, definitions, &err->reason) != SL_OK)
        return sl_wrap(&err->reason,
                       "the connector is not in the file, and the stored ones cannot be read");
    add_stored_names(&names, definitions);

    SL_TRY(choose(&names, name, &name, err));
    for (size_t i = 0; i < app->spec.connectors.count; i++)
        if (strcmp(app->config.connectors.items[i].name, name) == 0) {
            *spec = sl_connector_spec_copy(&app->spec.connectors.items[i]);
            return SL_OK;
        }
    bool is_from_a_file = false;
    json_auto_t *flat = sl_stored_config_get(json_object_get(definitions, name), &is_from_a_file);
    return sl_config_dialect_to_spec(flat, worker, is_from_a_file ? NULL : &app->api_policy, spec,
                                     &err->reason);
}

sl_status sl_find_connector_and_add(sl_app *app, const char *name, sl_error *err) {
    if (sl_find_connector_in_file(app, name))
        return SL_OK;
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    sl_setting_error problem = {0};
    if (sl_find_connector(app, name, &spec, &problem) != SL_OK)
        return sl_setting_error_format(&problem, err);
    sl_connector_config *added = SL_PUSH(&app->config.connectors);
    *added = (sl_connector_config){0};
    return sl_connector_config_make(added, &app->config, &spec, err);
}
