#include "admin/housekeeping.h"

#include "admin/loggers.h"
#include "admin/overview.h"
#include "admin/reloads.h"
#include "engine/connectors/stored_config.h"

enum { SAMPLE_INTERVAL_MS = 1000 };

/* Kinds in the store's definitions. The loggers' belong to the connector with no name. */
#define TOPICS_NOTICE "topics-reset"
#define LOGGER_NOTICE "logger/"

static void forget_topics(void *context, const sl_task_view *task) {
    (void)context;
    SL_LOCKED(&task->metrics->monitor);
    sl_string_list_free(&task->metrics->topics);
}

static sl_status post(sl_admin *admin, const char *connector, const char *kind, const char *word,
                      sl_error *err) {
    SL_AUTO_FREE char *stamp = sl_stamp_new();
    json_auto_t *changes = json_pack("{s:s++}", kind, word, " ", stamp);
    return admin->cluster != NULL ? sl_store_define(admin->store, connector, changes, err) : SL_OK;
}

sl_status sl_housekeeping_reset_topics(sl_admin *admin, const char *connector, sl_error *err) {
    sl_worker_visit(admin->worker, connector, forget_topics, NULL);
    SL_AUTO(sl_listings_free) sl_listings found = sl_registry_list(admin->registry, connector);
    return found.count > 0 ? post(admin, connector, TOPICS_NOTICE, "now", err) : SL_OK;
}

sl_status sl_housekeeping_spread_level(sl_admin *admin, const char *logger, const char *level,
                                       sl_error *err) {
    SL_AUTO_FREE char *kind = sl_format(LOGGER_NOTICE "%s", logger);
    return post(admin, "", kind, level, err);
}

static void obey(sl_admin *admin, const char *connector, const char *kind, const char *text) {
    SL_AUTO_FREE char *word = sl_bytes_dup((sl_bytes){text, strcspn(text, " ")});
    if (strcmp(kind, TOPICS_NOTICE) == 0)
        sl_worker_visit(admin->worker, connector, forget_topics, NULL);
    else if (sl_bytes_start_with(sl_text(kind), SL_LITERAL(LOGGER_NOTICE)) &&
             sl_loggers_know_level(word))
        json_decref(sl_loggers_set(admin, kind + strlen(LOGGER_NOTICE), word));
}

/* As in Kafka Connect, a notice from before this worker started is ignored. */
static void take_notices(sl_admin *admin) {
    json_t *definitions = json_object(), *definition, *text;
    const char *connector, *kind;
    sl_error ignored;
    if (sl_store_load_definitions(admin->store, definitions, &ignored) == SL_OK &&
        admin->notices_seen != NULL)
        json_object_foreach (definitions, connector, definition)
            json_object_foreach (definition, kind, text)
                if (!json_equal(text, json_object_get(
                                          json_object_get(admin->notices_seen, connector), kind)))
                    obey(admin, connector, kind, json_string_value(text));
    json_decref(admin->notices_seen);
    admin->notices_seen = definitions;
}

void sl_housekeeping_poll(sl_admin *admin) {
    if (admin->cluster != NULL) {
        take_notices(admin);
        json_auto_t *own = sl_overview_own_tasks(admin, NULL);
        sl_reloads_add_report(admin, own);
        sl_cluster_report(admin->cluster, own);
    }
    int64_t now_ms = sl_clock_ms();
    if (now_ms < admin->next_sample_ms)
        return;
    admin->next_sample_ms =
        SL_MAX(admin->next_sample_ms + SAMPLE_INTERVAL_MS, now_ms + SAMPLE_INTERVAL_MS / 2);
    json_auto_t *connectors = sl_overview(admin, NULL);
    SL_LOCKED(&admin->monitor);
    sl_lag_history_add(&admin->history, connectors);
}
