#include "config/cluster_rules.h"

#include "config/connect_properties.h"

sl_status sl_cluster_check_worker(const sl_worker_config *worker, sl_setting_error *err) {
    static const char topic_bytes[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *group = worker->cluster.group, *servers = worker->cluster.bootstrap_servers;
    if (group == NULL && (servers != NULL || worker->cluster.properties.count > 0))
        return sl_fail_setting(err, "cluster.group",
                               "missing, and required. Workers with the same one form a cluster.");
    if (group == NULL)
        return worker->state_dir != NULL
                   ? SL_OK
                   : sl_fail_setting(err, "state_dir",
                                     "missing, and required. It keeps the connectors' "
                                     "positions, and must outlast the worker.");
    if (servers == NULL || sl_bytes_trim(sl_text(servers)).size == 0)
        return sl_fail_setting(err, "cluster.bootstrap_servers",
                               "missing, and required. Give a Kafka broker as host:port.");
    if (*group == '\0' || strlen(group) > SL_MAX_NAME_BYTES ||
        group[strspn(group, topic_bytes)] != '\0')
        return sl_fail_setting(err, "cluster.group",
                               "write 1 to %d letters, digits, dots, dashes and underscores",
                               SL_MAX_NAME_BYTES);
    return SL_OK;
}

static bool has_reference(const char *text) {
    const char *found = strstr(text, "${");
    return found != NULL && (found == text || found[-1] != '$');
}

static sl_status check_plain(const sl_settings *settings, const char *name, sl_setting_error *err) {
    const sl_setting *setting = sl_settings_find(settings, name);
    if (setting != NULL && has_reference(setting->values.items[0]))
        return sl_fail_setting(
            err, name, "all workers of a cluster must agree on it, so it cannot be a reference");
    return SL_OK;
}

sl_status sl_cluster_check_own(const sl_worker_config *worker, const sl_settings *own,
                               sl_setting_error *err) {
    if (!sl_is_clustered(worker))
        return SL_OK;
    SL_TRY(check_plain(own, "name", err));
    return check_plain(own, "tasks", err);
}

sl_status sl_cluster_check_sink(const sl_worker_config *worker, const sl_sink_config *sink,
                                const sl_settings *settings, sl_setting_error *err) {
    if (!sl_is_clustered(worker))
        return SL_OK;
    if (sink->on_error == SL_ON_ERROR_DEAD_LETTER && sink->dead_letter_path == NULL)
        return sl_fail_setting(err, "on_error",
                               "in a cluster, dead letters need a dead_letter_path in a bucket, "
                               "or on a volume that all workers share");
    return check_plain(settings, "name", err);
}

static bool suggests_a_secret(const char *pair) {
    static const char *const words[] = {"password",           "secret",    "key.pem",     "jaas",
                                        "oauthbearer.config", "user.info", "keystore.key"};
    for (size_t i = 0; i < SL_COUNT(words); i++)
        if (memmem(pair, strcspn(pair, "="), words[i], strlen(words[i])) != NULL)
            return true;
    return false;
}

/* Most of a client library's properties are tuning, so there the names decide. */
static bool names_a_secret(const sl_option *option, const char *pair) {
    return suggests_a_secret(pair) || strcmp(option->name, "properties") != 0;
}

static sl_status fail_written_secret(sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "a cluster keeps its configs in a Kafka topic, so write the secret as a "
                   "reference, such as ${env:NAME}");
}

sl_status sl_cluster_check_pair(const char *name, const char *value, sl_error *err) {
    return suggests_a_secret(name) && !has_reference(value) ? fail_written_secret(err) : SL_OK;
}

static bool has_written_secret(const sl_option *option, const sl_setting *setting) {
    bool is_whole = strcmp(setting->name, option->name) == 0;
    if (option->type != SL_OPTION_LIST || !is_whole)
        return !has_reference(setting->values.items[0]) &&
               (is_whole || names_a_secret(option, setting->name));
    SL_AUTO(sl_string_list_free)
    sl_string_list items = setting->is_list ? sl_string_list_copy(&setting->values)
                                            : sl_flat_split(setting->values.items[0]);
    SL_FOR_EACH (item, &items)
        if (!has_reference(*item) && (strchr(*item, '=') == NULL || names_a_secret(option, *item)))
            return true;
    return false;
}

static sl_status check_secret(const sl_option *option, const sl_settings *settings,
                              sl_setting_error *err) {
    size_t size = strlen(option->name);
    SL_FOR_EACH (setting, &settings->all)
        if (strncmp(setting->name, option->name, size) == 0 &&
            strchr(".", setting->name[size]) != NULL && has_written_secret(option, setting)) {
            fail_written_secret(&err->reason);
            return sl_blame_setting(err, setting->name);
        }
    return SL_OK;
}

sl_status sl_cluster_check_secrets(const sl_worker_config *worker, const sl_binding *bindings,
                                   size_t binding_count, const sl_settings *settings,
                                   sl_setting_error *err) {
    for (size_t i = 0; sl_is_clustered(worker) && i < binding_count; i++)
        for (size_t j = 0; j < bindings[i].table.count; j++)
            if (bindings[i].table.options[j].flags & SL_OPTION_SECRET)
                SL_TRY(check_secret(&bindings[i].table.options[j], settings, err));
    return SL_OK;
}
