#include "admin/config_validation.h"

#include <strings.h>

#include "admin/secrets.h"
#include "base/json/document.h"
#include "config/connect_properties.h"
#include "config/kafka_defaults.h"
#include "engine/connectors/config_dialect.h"

enum { MAX_KEYS = 2000 };

json_t *sl_stored_config(const sl_admin *admin, const char *name, bool *is_from_file) {
    SL_AUTO(sl_listings_free) sl_listings found = sl_registry_list(admin->registry, name);
    if (is_from_file != NULL)
        *is_from_file = found.count > 0 && found.items->is_from_file;
    return found.count > 0 ? json_incref(found.items->flat) : NULL;
}

static json_t *as_text(const json_t *value) {
    if (json_is_string(value) || json_is_null(value))
        return json_deep_copy(value);
    SL_AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return json_string(text);
}

json_t *sl_config_validation_read(const json_t *object, const char *name, sl_reply *reply) {
    if (!json_is_object(object) || json_object_size(object) > MAX_KEYS) {
        sl_reply_error(reply, 400, "A connector's config is a JSON object with up to %d keys.",
                       MAX_KEYS);
        return NULL;
    }
    json_auto_t *flat = json_object();
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        if (json_is_object(value) || json_is_array(value)) {
            sl_reply_error(reply, 400,
                           "%s: a config is flat. Write a block's settings as %s.<setting>, and a "
                           "list as text with commas.",
                           key, key);
            return NULL;
        }
        json_object_set_new(flat, key, as_text(value));
    }
    const char *included = sl_flat_get(flat, "name");
    if (name != NULL && included != NULL && strcmp(included, name) != 0) {
        sl_reply_error(
            reply, 400,
            "Connector name configuration (%s) doesn't match connector name in the URL (%s)",
            included, name);
        return NULL;
    }
    if (name != NULL)
        json_object_set_new(flat, "name", sl_json_text(name));
    return json_incref(flat);
}

/* Errors ---------------------------------------------------------------------------------------*/

typedef struct review {
    const sl_admin *admin;
    const json_t *flat, *shown;
    const sl_config_keys *keys;
    const json_t *origins; /* Of a translated config's keys, or NULL. */
    json_t *errors;
} review;

/* A key's first error is the one that stays. */
static void add_error(const review *self, const char *key, const char *reason) {
    const char *value = sl_flat_get(self->shown, key);
    SL_AUTO_FREE char *message =
        value != NULL
            ? sl_format("Invalid value %.200s for configuration %s: %s", value, key, reason)
            : sl_format("%s: %s", key, reason);
    json_auto_t *name = sl_json_text(key);
    if (json_object_get(self->errors, json_string_value(name)) == NULL)
        json_object_set_new(self->errors, json_string_value(name), sl_json_text(message));
}

/* An error in a translated config is reported for the property that the user wrote. */
static void add_setting_error(const review *self, const sl_setting_error *err) {
    const char *origin = sl_flat_get(self->origins, err->setting);
    add_error(self, origin != NULL ? origin : err->setting, err->reason.message);
}

/* Checks one key alone, so that one reply can name all that are wrong. */
static sl_status try_key(const review *self, const char *name, json_t *value,
                         sl_setting_error *err) {
    json_auto_t *alone = json_pack("{s:O}", name, value);
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    SL_TRY(sl_flat_read(alone, self->admin->policy, &spec, err));
    const sl_key *key = sl_config_keys_find(self->keys, name);
    if (key == NULL)
        return SL_OK;
    const sl_settings *settings = spec.sinks.count > 0     ? spec.sinks.items
                                  : spec.own.all.count > 0 ? &spec.own
                                                           : &spec.source;
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    return sl_option_read(key->option, &(sl_option_value){0}, settings, &memory, err);
}

/* A Kafka sink that names no brokers takes those of worker.kafka. */
static bool is_inherited(const review *self, const sl_key *key) {
    SL_AUTO_FREE char *type_key = sl_format("%.*stype", (int)key->block_size, key->name);
    return self->admin->config->worker.kafka.bootstrap_servers != NULL &&
           strcmp(key->option->name, "bootstrap_servers") == 0 &&
           strcasecmp(sl_member_text(self->flat, type_key), SL_KAFKA_SINK_TYPE) == 0;
}

static void review_required(const review *self) {
    SL_FOR_EACH (key, self->keys) {
        SL_AUTO_FREE char *message = sl_format(
            "Missing required configuration \"%s\" which has no default value.", key->name);
        if (key->option->flags & SL_OPTION_REQUIRED &&
            json_object_get(self->flat, key->name) == NULL && !is_inherited(self, key))
            json_object_set_new(self->errors, key->name, sl_json_text(message));
    }
}

static void review_whole(const review *self, const json_t *ours) {
    SL_AUTO(sl_connector_spec_free) sl_connector_spec spec = {0};
    sl_setting_error err;
    if (sl_flat_read(ours, self->admin->policy, &spec, &err) != SL_OK ||
        sl_connector_config_check(self->admin->config, &spec, &err) != SL_OK)
        add_setting_error(self, &err);
}

static void review_ours(const review *self) {
    const char *name;
    json_t *value;
    sl_setting_error err;
    json_object_foreach ((json_t *)self->flat, name, value)
        if (try_key(self, name, value, &err) != SL_OK)
            add_error(self, name, err.reason.message);
    review_required(self);
    review_whole(self, self->flat);
}

static void review_debezium(review self) {
    SL_AUTO(sl_translation_free)
    sl_translation translation =
        sl_translate_debezium(self.flat, sl_translation_setup_of(&self.admin->config->worker));
    const char *property;
    json_t *reason;
    json_object_foreach (translation.refusals, property, reason)
        add_error(&self, property, json_string_value(reason));
    review_required(&self);
    self.origins = translation.origins;
    if (json_object_size(translation.refusals) == 0)
        review_whole(&self, translation.flat);
}

json_t *sl_config_validation_errors(const sl_admin *admin, json_t *flat, const json_t *old) {
    json_auto_t *shown = sl_secrets_hide(admin->config, flat);
    SL_AUTO(sl_config_keys_free) sl_config_keys keys = sl_config_keys_of(admin->config, flat);
    review self = {admin, flat, shown, &keys, .errors = json_object()};
    sl_setting_error err;
    if (sl_secrets_restore(admin->config, flat, old, &err) != SL_OK)
        add_setting_error(&self, &err);
    if (sl_is_debezium(flat))
        review_debezium(self);
    else
        review_ours(&self);
    return self.errors;
}

bool sl_config_validation_accept(const sl_admin *admin, json_t *flat, const json_t *old,
                                 sl_reply *reply) {
    if (sl_flat_get(flat, "connector.class") == NULL) {
        sl_reply_error(reply, 400, "Connector config {name=%s, ...} contains no connector type",
                       sl_flat_get(flat, "name"));
        return false;
    }
    json_auto_t *errors = sl_config_validation_errors(admin, flat, old);
    if (json_object_size(errors) == 0)
        return true;
    SL_AUTO(sl_buffer_free) sl_buffer lines = {0};
    const char *key;
    json_t *message;
    json_object_foreach (errors, key, message)
        sl_buffer_printf(&lines, "\n%s", json_string_value(message));
    sl_reply_error(reply, 400,
                   "Connector configuration is invalid and contains the following %zu error(s):%s\n"
                   "You can also find the above list of errors at the endpoint "
                   "`/connector-plugins/{connectorType}/config/validate`",
                   json_object_size(errors), sl_buffer_text(&lines));
    return false;
}
