/* Kafka Connect's routes that make, show, change and delete connectors. */
#include <strings.h>

#include "admin/config_validation.h"
#include "admin/overview.h"
#include "admin/routes/routes.h"
#include "admin/secrets.h"
#include "base/text/percent.h"
#include "config/connect_properties.h"
#include "config/debezium/properties.h"
#include "engine/connectors/config_dialect.h"

/* This and the next three functions give NULL if there is no such connector, or no `status`. */
static json_t *shown_config(const sl_admin *admin, const char *name) {
    json_auto_t *flat = sl_stored_config(admin, name, NULL);
    return flat != NULL ? sl_secrets_hide(admin->config, flat) : NULL;
}

static json_t *task_ids(const char *name, const json_t *status) {
    if (status == NULL)
        return NULL;
    json_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(status, "tasks")); i++)
        json_array_append_new(ids, json_pack("{s:s,s:i}", "connector", name, "task", (int)i));
    return ids;
}

static json_t *info_from(const sl_admin *admin, const char *name, const json_t *status) {
    return json_pack("{s:s,s:o,s:o,s:s}", "name", name, "config", shown_config(admin, name),
                     "tasks", task_ids(name, status), "type", "source");
}

static json_t *info(const sl_admin *admin, const char *name) {
    json_auto_t *status = sl_connect_status(admin, name);
    return info_from(admin, name, status);
}

static json_t *connector_names(const sl_admin *admin) {
    SL_AUTO(sl_listings_free) sl_listings connectors = sl_registry_list(admin->registry, NULL);
    json_t *names = json_array();
    SL_FOR_EACH (connector, &connectors)
        json_array_append_new(names, sl_json_text(connector->name));
    return names;
}

/* All come from one overview, since in a cluster an overview parses every worker's report. */
static json_t *expanded_connectors(const sl_request *request) {
    json_auto_t *connectors = sl_overview(request->admin, NULL);
    json_t *all = json_object();
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        json_auto_t *status = sl_connect_status_from(json_array_get(connectors, i));
        const char *name = sl_flat_get(status, "name");
        json_t *expanded = json_object();
        if (sl_request_has(request, "expand", "status"))
            json_object_set(expanded, "status", status);
        if (sl_request_has(request, "expand", "info"))
            json_object_set_new(expanded, "info", info_from(request->admin, name, status));
        json_object_set_new(all, name, expanded);
    }
    return all;
}

void sl_get_connectors(const sl_request *request, sl_reply *reply) {
    bool expands = sl_request_argument(request, "expand") != NULL;
    sl_reply_json(reply, 200,
                  expands ? expanded_connectors(request) : connector_names(request->admin));
}

void sl_get_connector(const sl_request *request, sl_reply *reply) {
    sl_reply_found(reply, 200, request->name, info(request->admin, request->name));
}

void sl_get_config(const sl_request *request, sl_reply *reply) {
    sl_reply_found(reply, 200, request->name, shown_config(request->admin, request->name));
}

void sl_get_tasks(const sl_request *request, sl_reply *reply) {
    json_auto_t *status = sl_connect_status(request->admin, request->name);
    json_auto_t *ids = task_ids(request->name, status);
    json_t *tasks = ids != NULL ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(ids); i++)
        json_array_append_new(tasks, json_pack("{s:O,s:o}", "id", json_array_get(ids, i), "config",
                                               shown_config(request->admin, request->name)));
    sl_reply_found(reply, 200, request->name, tasks);
}

/* Changes --------------------------------------------------------------------------------------*/

static char *location_of(const char *name) {
    sl_buffer path = {0};
    sl_buffer_add(&path, SL_LITERAL("/connectors/"));
    sl_percent_encode(&path, sl_text(name), sl_is_unreserved);
    return sl_buffer_text(&path);
}

/* Scripts that wait for a plugin to be installed look for Connect's words. */
static bool has_known_class(const sl_config *config, const json_t *flat, sl_reply *reply) {
    const char *class = sl_config_dialect_source_type(flat);
    if (class == NULL || sl_config_source_type(config, class) != NULL)
        return true;
    SL_AUTO(sl_buffer_free) sl_buffer known = {0};
    for (const sl_source_type *const *type = config->source_types; *type != NULL; type++)
        sl_buffer_printf(&known, "%s%s", known.size > 0 ? ", " : "", (*type)->name);
    sl_reply_error(reply, 400,
                   "Failed to find any class that implements Connector and which name matches "
                   "%.200s, available connectors are: %s, " SL_DEBEZIUM_CLASS,
                   class, sl_buffer_text(&known));
    return false;
}

/* Requires the admin's `changes`. */
static void define(const sl_admin *admin, json_t *flat, bool must_be_new, sl_target target,
                   sl_reply *reply) {
    const char *name = sl_flat_get(flat, "name");
    bool is_from_file;
    json_auto_t *old = sl_stored_config(admin, name, &is_from_file);
    /* A connector from the file cannot be replaced, so skip to that refusal. */
    if (!is_from_file && !(has_known_class(admin->config, flat, reply) &&
                           sl_config_validation_accept(admin, flat, old, reply)))
        return;
    sl_error err;
    sl_change_result result = sl_registry_define(admin->registry, flat, must_be_new, target, &err);
    if (!sl_reply_unless_done(reply, result, name, NULL, &err))
        return;
    if (result == SL_CHANGE_CREATED)
        reply->location = location_of(name);
    sl_reply_found(reply, result == SL_CHANGE_CREATED ? 201 : 200, name, info(admin, name));
}

static bool read_target(const json_t *value, sl_target *target) {
    *target = SL_TARGET_RUNNING;
    if (!json_is_string(value))
        return value == NULL || json_is_null(value);
    while (sl_target_names[*target] != NULL &&
           strcasecmp(sl_target_names[*target], json_string_value(value)) != 0)
        ++*target;
    return sl_target_names[*target] != NULL;
}

/* A misspelt initial_state would otherwise start a connector that was meant to wait. */
static const char *unknown_member(json_t *body) {
    const char *key;
    json_t *value;
    json_object_foreach (body, key, value)
        if (strcmp(key, "name") != 0 && strcmp(key, "config") != 0 &&
            strcmp(key, "initial_state") != 0)
            return key;
    return NULL;
}

void sl_post_connector(const sl_request *request, sl_reply *reply) {
    const char *unknown = unknown_member(request->body);
    if (unknown != NULL) {
        sl_reply_error(
            reply, 400,
            "Unrecognized field \"%.200s\"; send name, config and, if you like, initial_state.",
            unknown);
        return;
    }
    const char *written = sl_flat_get(request->body, "name");
    SL_AUTO_FREE char *name = sl_bytes_dup(sl_bytes_trim(sl_text(written != NULL ? written : "")));
    sl_target target;
    if (!read_target(json_object_get(request->body, "initial_state"), &target)) {
        sl_reply_error(reply, 400, "initial_state is RUNNING, PAUSED or STOPPED.");
        return;
    }
    json_auto_t *flat =
        sl_config_validation_read(json_object_get(request->body, "config"), name, reply);
    SL_LOCKED(&request->admin->changes);
    if (flat != NULL)
        define(request->admin, flat, true, target, reply);
}

void sl_put_config(const sl_request *request, sl_reply *reply) {
    json_auto_t *flat = sl_config_validation_read(request->body, request->name, reply);
    SL_LOCKED(&request->admin->changes);
    if (flat != NULL)
        define(request->admin, flat, false, SL_TARGET_RUNNING, reply);
}

void sl_patch_config(const sl_request *request, sl_reply *reply) {
    json_auto_t *patch = sl_config_validation_read(request->body, request->name, reply);
    if (patch == NULL)
        return;
    SL_LOCKED(&request->admin->changes);
    /* As it is shown, so that a patch keeps a secret only where a PUT would. */
    json_auto_t *flat = shown_config(request->admin, request->name);
    if (flat == NULL) {
        sl_reply_found(reply, 200, request->name, NULL);
        return;
    }
    const char *key;
    json_t *value;
    json_object_foreach (patch, key, value) {
        if (json_is_null(value))
            json_object_del(flat, key);
        else
            json_object_set(flat, key, value);
    }
    define(request->admin, flat, false, SL_TARGET_RUNNING, reply);
}

void sl_delete_connector(const sl_request *request, sl_reply *reply) {
    SL_LOCKED(&request->admin->changes);
    sl_error err;
    if (sl_reply_unless_done(reply,
                             sl_registry_delete(request->admin->registry, request->name, &err),
                             request->name, NULL, &err))
        reply->status = 204;
}
