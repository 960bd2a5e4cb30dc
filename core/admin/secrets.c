#include "admin/secrets.h"

#include "config/connect_properties.h"

/* Braces round anything else may hold the secret itself. */
static bool is_one_reference(const char *text) {
    static const char *const openings[] = {"${env:", "${file:", "${directory:"};
    for (size_t i = 0; i < SL_COUNT(openings); i++)
        if (sl_bytes_start_with(sl_text(text), sl_text(openings[i])))
            return strcspn(text, "}") + 1 == strlen(text);
    return false;
}

static bool is_secret(const sl_key *key) {
    return key == NULL || key->option->flags & SL_OPTION_SECRET;
}

static bool is_list(const sl_key *key, const char *name) {
    return key != NULL && key->option->type == SL_OPTION_LIST && strcmp(key->name, name) == 0;
}

/* Of "name=", or 0. What is not plainly a name may be a piece of a secret. */
static size_t label_size(const char *item) {
    size_t size = strspn(item, "abcdefghijklmnopqrstuvwxyz0123456789._- ");
    return size > 0 && item[size] == '=' ? size + 1 : 0;
}

static char *hide_items(const char *value) {
    SL_AUTO(sl_string_list_free) sl_string_list items = sl_flat_split(value);
    SL_AUTO(sl_string_list_free) sl_string_list shown = {0};
    SL_FOR_EACH (item, &items) {
        const char *secret = *item + label_size(*item);
        *SL_PUSH(&shown) = sl_format("%.*s%s", (int)(secret - *item), *item,
                                     is_one_reference(secret) ? secret : SL_HIDDEN);
    }
    return sl_flat_join(&shown);
}

static char *hide(const sl_key *key, const char *name, const char *value) {
    if (!is_secret(key) || is_one_reference(value))
        return sl_strdup(value);
    return is_list(key, name) ? hide_items(value) : sl_strdup(SL_HIDDEN);
}

json_t *sl_secrets_hide(sl_config *config, const json_t *flat) {
    SL_AUTO(sl_config_keys_free) sl_config_keys keys = sl_config_keys_of(config, flat);
    json_t *shown = json_object(), *value;
    const char *name;
    json_object_foreach ((json_t *)flat, name, value) {
        SL_AUTO_FREE char *text = json_is_string(value) ? hide(sl_config_keys_find(&keys, name),
                                                               name, json_string_value(value))
                                                        : NULL;
        json_object_set_new(shown, name, sl_json_text(text));
    }
    return shown;
}

static sl_status fail_absent(const char *name, sl_setting_error *err) {
    return sl_fail_setting(
        err, name,
        SL_HIDDEN
        " keeps a stored secret, and there is none here; send the secret, or a reference to it");
}

static sl_status fail_moved(const char *name, const char *address, sl_setting_error *err) {
    return sl_fail_setting(
        err, name,
        "the stored secret is not kept, since %s changes where it would go; send "
        "the secret again",
        address);
}

static sl_status check_stays(const sl_config_keys *keys, const sl_key *secret, const json_t *flat,
                             const json_t *old, sl_setting_error *err) {
    SL_FOR_EACH (key, keys) {
        bool is_address =
            key->option->flags & SL_OPTION_ADDRESS || strcmp(key->option->name, "type") == 0;
        const json_t *now = json_object_get(flat, key->name),
                     *before = json_object_get(old, key->name);
        if (is_address && key->block_size == secret->block_size &&
            strncmp(key->name, secret->name, key->block_size) == 0 && now != before &&
            !json_equal(now, before))
            return fail_moved(secret->name, key->name, err);
    }
    return SL_OK;
}

static const char *find_item(const sl_string_list *items, sl_bytes label) {
    SL_FOR_EACH (item, items)
        if (sl_bytes_equal((sl_bytes){*item, label_size(*item)}, label))
            return *item;
    return NULL;
}

static sl_status restore_items(const char *name, json_t *value, const char *old,
                               sl_setting_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list items = sl_flat_split(json_string_value(value));
    SL_AUTO(sl_string_list_free) sl_string_list old_items = sl_flat_split(old);
    SL_AUTO(sl_string_list_free) sl_string_list restored = {0};
    SL_FOR_EACH (item, &items) {
        sl_bytes label = {*item, label_size(*item)};
        const char *whole =
            strcmp(*item + label.size, SL_HIDDEN) == 0 ? find_item(&old_items, label) : *item;
        if (whole == NULL)
            return fail_absent(name, err);
        /* Such as the endpoint to which Kafka's client sends an OAuth secret. */
        if (strstr(whole, "url") != NULL &&
            (size_t)(strstr(whole, "url") - whole) < strcspn(whole, "=") &&
            !sl_string_list_has(&old_items, whole))
            return fail_moved(name, "a URL in this list", err);
        sl_string_list_add(&restored, sl_text(whole));
    }
    SL_AUTO_FREE char *joined = sl_flat_join(&restored);
    json_string_set(value, joined);
    return SL_OK;
}

sl_status sl_secrets_restore(sl_config *config, json_t *flat, const json_t *old,
                             sl_setting_error *err) {
    SL_AUTO(sl_config_keys_free) sl_config_keys keys = sl_config_keys_of(config, flat);
    const char *name;
    json_t *value;
    json_object_foreach (flat, name, value) {
        const sl_key *key = sl_config_keys_find(&keys, name);
        const char *text = json_string_value(value), *stored = sl_flat_get(old, name);
        if (key == NULL || !is_secret(key) || text == NULL || strstr(text, SL_HIDDEN) == NULL)
            continue;
        if (stored == NULL)
            return fail_absent(name, err);
        SL_TRY(check_stays(&keys, key, flat, old, err));
        SL_AUTO_FREE char *shown = hide(key, name, stored);
        if (strcmp(text, SL_HIDDEN) == 0 || strcmp(text, shown) == 0)
            json_string_set(value, stored);
        else if (is_list(key, name))
            SL_TRY(restore_items(name, value, stored, err));
    }
    return SL_OK;
}
