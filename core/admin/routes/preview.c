/* Says what a config would change, and which position it would use. */
#include "admin/config_validation.h"
#include "admin/routes/routes.h"
#include "admin/secrets.h"
#include "config/connect_properties.h"
#include "engine/connectors/config_dialect.h"
#include "engine/recovery/offsets.h"

static json_t *changes_between(sl_config *config, const json_t *old, const json_t *flat) {
    json_auto_t *from = sl_secrets_hide(config, old), *to = sl_secrets_hide(config, flat),
                *keys = json_copy(to);
    json_object_update_missing(keys, from);
    json_t *changes = json_array(), *ignored;
    const char *key;
    json_object_foreach (keys, key, ignored)
        if (!json_equal(json_object_get(old, key), json_object_get(flat, key)))
            json_array_append_new(changes, json_pack("{s:s,s:O?,s:O?}", "key", key, "from",
                                                     json_object_get(from, key), "to",
                                                     json_object_get(to, key)));
    return changes;
}

static json_t *positions_for(const sl_admin *admin, const json_t *flat) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    SL_AUTO(sl_connector_config_free) sl_connector_config config = {0};
    SL_AUTO(sl_string_list_free) sl_string_list sentences = {0};
    sl_error err;
    if (sl_config_dialect_to_spec(flat, &admin->config->worker, admin->policy, &spec, &err) ==
            SL_OK &&
        sl_connector_config_make(&config, admin->config, &spec, &err) == SL_OK)
        sl_offsets_explain(&config, admin->store, &sentences);
    json_t *positions = json_array();
    SL_FOR_EACH (sentence, &sentences)
        json_array_append_new(positions, sl_json_text(*sentence));
    return positions;
}

void sl_post_preview(const sl_request *request, sl_reply *reply) {
    const sl_admin *admin = request->admin;
    bool is_from_file;
    json_auto_t *flat = sl_config_validation_read(request->body, request->name, reply),
                *old = sl_stored_config(admin, request->name, &is_from_file);
    if (flat == NULL)
        return;
    sl_error err;
    if (is_from_file && !json_equal(old, flat))
        sl_reply_unless_done(reply, sl_registry_refuse_file_connector(request->name, &err),
                             request->name, NULL, &err);
    else if (is_from_file || sl_config_validation_accept(admin, flat, old, reply))
        sl_reply_json(reply, 200,
                      json_pack("{s:b,s:o,s:o}", "exists", old != NULL, "changes",
                                changes_between(admin->config, old, flat), "positions",
                                positions_for(admin, flat)));
}
