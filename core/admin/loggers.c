#include "admin/loggers.h"

#include <strings.h>

enum { MAX_LOGGERS = 1024 };

#define CONNECTOR_LOGGER "connector."

typedef struct level {
    const char *name;
    sl_log_level ours;
} level;

/* Log4j's levels. Where several map to one of ours, the first is the one that is shown. */
static const level levels[] = {{"ERROR", SL_LOG_ERROR}, {"WARN", SL_LOG_WARN},
                               {"INFO", SL_LOG_INFO},   {"DEBUG", SL_LOG_DEBUG},
                               {"TRACE", SL_LOG_DEBUG}, {"ALL", SL_LOG_DEBUG},
                               {"FATAL", SL_LOG_ERROR}, {"OFF", SL_LOG_ERROR}};

static void add_logger(json_t *loggers, const char *name, const char *connector) {
    const level *shown = levels;
    while (shown->ours != sl_log_level_of(connector))
        shown++;
    json_object_set_new(loggers, name,
                        json_pack("{s:s,s:n}", "level", shown->name, "last_modified"));
}

json_t *sl_loggers_all(sl_admin *admin) {
    json_t *loggers = json_object();
    add_logger(loggers, "root", NULL);
    SL_AUTO(sl_listings_free) sl_listings connectors = sl_registry_list(admin->registry, NULL);
    SL_FOR_EACH (connector, &connectors) {
        SL_AUTO_FREE char *name = sl_format(CONNECTOR_LOGGER "%s", connector->name);
        add_logger(loggers, name, connector->name);
    }
    SL_LOCKED(&admin->monitor);
    json_object_update_new(loggers, json_deep_copy(admin->loggers));
    return loggers;
}

static const level *find_level(const char *name) {
    for (const level *each = levels; each < levels + SL_COUNT(levels); each++)
        if (strcasecmp(each->name, name) == 0)
            return each;
    return NULL;
}

bool sl_loggers_know_level(const char *level_name) {
    return find_level(level_name) != NULL;
}

json_t *sl_loggers_set(sl_admin *admin, const char *logger, const char *level_name) {
    const level *wanted = find_level(level_name);
    bool is_root = strcasecmp(logger, "root") == 0;
    json_auto_t *affected = is_root ? sl_loggers_all(admin) : json_pack("{s:n}", logger);
    SL_LOCKED(&admin->monitor);
    if (!is_root && json_object_size(admin->loggers) >= MAX_LOGGERS &&
        json_object_get(admin->loggers, logger) == NULL)
        return NULL;
    if (is_root)
        sl_log_set_level(NULL, wanted->ours);
    else if (sl_bytes_start_with(sl_text(logger), SL_LITERAL(CONNECTOR_LOGGER)) &&
             !sl_log_set_level(logger + strlen(CONNECTOR_LOGGER), wanted->ours))
        return NULL;

    json_t *names = json_array(), *ignored;
    const char *name;
    json_object_foreach (affected, name, ignored) {
        json_object_set_new(admin->loggers, name,
                            json_pack("{s:s,s:I}", "level", wanted->name, "last_modified",
                                      (json_int_t)(sl_clock_wall() / SL_MILLISECOND)));
        json_array_append_new(names, json_string(name));
    }
    return names;
}
