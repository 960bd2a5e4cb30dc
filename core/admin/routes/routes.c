#include "admin/routes/routes.h"

#include <ctype.h>

enum { MAX_WILDCARDS = 2, CATCH_UP_MS = 1000 };

typedef struct route {
    const char *method, *pattern; /* In a pattern, * is one part of the path. */
    sl_handler *handle;
    sl_route_access access;
    bool takes_body;
} route;

static const route routes[] = {
    {"GET", "", sl_get_root, SL_ACCESS_STATUS, false},
    {"GET", "/health", sl_get_health, SL_ACCESS_PUBLIC, false},
    {"GET", "/connectors", sl_get_connectors, SL_ACCESS_STATUS, false},
    {"POST", "/connectors", sl_post_connector, SL_ACCESS_OWNER, true},
    {"GET", "/connectors/*", sl_get_connector, SL_ACCESS_OWNER, false},
    {"DELETE", "/connectors/*", sl_delete_connector, SL_ACCESS_OWNER, false},
    {"GET", "/connectors/*/config", sl_get_config, SL_ACCESS_OWNER, false},
    {"PUT", "/connectors/*/config", sl_put_config, SL_ACCESS_OWNER, true},
    {"PATCH", "/connectors/*/config", sl_patch_config, SL_ACCESS_OWNER, true},
    {"GET", "/connectors/*/status", sl_get_status, SL_ACCESS_STATUS, false},
    {"PUT", "/connectors/*/pause", sl_put_pause, SL_ACCESS_OWNER, false},
    {"PUT", "/connectors/*/resume", sl_put_resume, SL_ACCESS_OWNER, false},
    {"PUT", "/connectors/*/stop", sl_put_stop, SL_ACCESS_OWNER, false},
    {"POST", "/connectors/*/restart", sl_post_restart, SL_ACCESS_OWNER, false},
    {"GET", "/connectors/*/tasks", sl_get_tasks, SL_ACCESS_OWNER, false},
    {"GET", "/connectors/*/tasks/*/status", sl_get_task_status, SL_ACCESS_STATUS, false},
    {"POST", "/connectors/*/tasks/*/restart", sl_post_task_restart, SL_ACCESS_OWNER, false},
    {"GET", "/connectors/*/topics", sl_get_topics, SL_ACCESS_STATUS, false},
    {"PUT", "/connectors/*/topics/reset", sl_put_topics_reset, SL_ACCESS_OWNER, false},
    {"GET", "/connectors/*/offsets", sl_get_offsets, SL_ACCESS_OWNER, false},
    {"PATCH", "/connectors/*/offsets", sl_patch_offsets, SL_ACCESS_OWNER, true},
    {"DELETE", "/connectors/*/offsets", sl_delete_offsets, SL_ACCESS_OWNER, false},
    {"GET", "/connector-plugins", sl_get_plugins, SL_ACCESS_STATUS, false},
    {"GET", "/connector-plugins/*/config", sl_get_plugin_config, SL_ACCESS_OWNER, false},
    {"PUT", "/connector-plugins/*/config/validate", sl_put_validate, SL_ACCESS_OWNER, true},
    {"GET", "/admin/loggers", sl_get_loggers, SL_ACCESS_STATUS, false},
    {"GET", "/admin/loggers/*", sl_get_logger, SL_ACCESS_STATUS, false},
    {"PUT", "/admin/loggers/*", sl_put_logger, SL_ACCESS_OWNER, true},

    {"GET", "/spanline/status", sl_get_overview, SL_ACCESS_STATUS, false},
    {"GET", "/spanline/connectors/*", sl_get_connector_overview, SL_ACCESS_STATUS, false},
    {"POST", "/spanline/connectors/*/preview", sl_post_preview, SL_ACCESS_OWNER, true},
    {"POST", "/spanline/connectors/*/rewind", sl_post_rewind, SL_ACCESS_OWNER, true},
    {"GET", "/spanline/connectors/*/backfill", sl_get_backfill, SL_ACCESS_STATUS, false},
    {"POST", "/spanline/connectors/*/backfill", sl_post_backfill, SL_ACCESS_OWNER, true},
    {"DELETE", "/spanline/connectors/*/backfill", sl_delete_backfill, SL_ACCESS_OWNER, false},
    {"GET", "/metrics", sl_get_metrics, SL_ACCESS_PUBLIC, false},
    /* The page holds no data: it asks for that with credentials. */
    {"GET", "/ui", sl_get_ui, SL_ACCESS_PUBLIC, false},
    {"GET", "/ui/*", sl_get_ui, SL_ACCESS_PUBLIC, false},
};

static bool matches(const char *pattern, const char *path, sl_bytes wildcards[MAX_WILDCARDS]) {
    for (size_t count = 0; *pattern != '\0'; pattern++) {
        size_t size = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (size == 0)
            return false;
        if (*pattern == '*')
            wildcards[count++] = (sl_bytes){path, size};
        path += size;
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

/* Decoded after the path is split, since a name may have a slash. %00 stays as it is. */
static char *decode(sl_bytes part) {
    sl_buffer text = {0};
    for (size_t i = 0; i < part.size; i++) {
        char byte = 0;
        if (part.data[i] == '%' && i + 2 < part.size && isxdigit((unsigned char)part.data[i + 1]) &&
            isxdigit((unsigned char)part.data[i + 2]))
            byte = (char)strtol((char[]){part.data[i + 1], part.data[i + 2], '\0'}, NULL, 16);
        if (byte == 0)
            byte = part.data[i];
        else
            i += 2;
        sl_buffer_add_char(&text, byte);
    }
    return sl_buffer_text(&text);
}

/* The route for the method and the path, or else one for the path alone, or else NULL. */
static const route *find_route(const sl_request *request, bool *takes_method,
                               sl_bytes wildcards[MAX_WILDCARDS]) {
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    const route *found = NULL;
    *takes_method = false;
    for (const route *each = routes; !*takes_method && each < routes + SL_COUNT(routes); each++) {
        wildcards[0] = wildcards[1] = (sl_bytes){0};
        if (matches(each->pattern, request->path, wildcards)) {
            found = each;
            *takes_method = strcmp(each->method, method) == 0;
        }
    }
    return found;
}

sl_route_needs sl_route_needs_of(const sl_request *request) {
    sl_bytes wildcards[MAX_WILDCARDS];
    bool takes_method;
    const route *found = find_route(request, &takes_method, wildcards);
    if (!takes_method) {
        bool is_public = found != NULL && found->access == SL_ACCESS_PUBLIC;
        return (sl_route_needs){.access = is_public ? SL_ACCESS_PUBLIC : SL_ACCESS_STATUS};
    }
    bool lists_configs =
        found->handle == sl_get_connectors && sl_request_has(request, "expand", "info");
    return (sl_route_needs){.access = lists_configs ? SL_ACCESS_OWNER : found->access,
                            .exists = true,
                            .takes_body = found->takes_body,
                            .is_probe = found->handle == sl_get_health};
}

/* Behind a load balancer, a client must find on one worker what it has just done on another. While
 * Kafka is away, this worker's last knowledge is better than no answer. */
static void catch_up(sl_admin *admin) {
    SL_AUTO_FREE char *trouble = admin->cluster != NULL ? sl_cluster_trouble(admin->cluster) : NULL;
    sl_error err;
    if (admin->cluster != NULL && trouble == NULL &&
        sl_registry_catch_up(admin->registry, CATCH_UP_MS, &err) != SL_OK)
        sl_log(NULL, SL_LOG_DEBUG, "answering from what is known: %s", err.message);
}

void sl_route(const sl_request *request, sl_reply *reply) {
    sl_bytes wildcards[MAX_WILDCARDS];
    bool takes_method;
    const route *found = find_route(request, &takes_method, wildcards);
    if (found == NULL) {
        sl_reply_error(reply, 404, "HTTP 404 Not Found");
    } else if (!takes_method) {
        sl_reply_error(reply, 405, "HTTP 405 Method Not Allowed");
    } else if (!atomic_load(&request->admin->is_ready) && found->handle != sl_get_health &&
               found->handle != sl_get_ui) {
        sl_reply_error(reply, 503,
                       "The worker has yet to read the cluster's topics; its log says why.");
    } else {
        SL_AUTO_FREE char *name = decode(wildcards[0]);
        SL_AUTO_FREE char *number = decode(wildcards[1]);
        sl_request routed = *request;
        routed.name = name;
        routed.number = number;
        reply->status = 404; /* Until the handler says otherwise. */
        if (sl_bytes_start_with(sl_text(found->pattern), SL_LITERAL("/connectors")) ||
            sl_bytes_start_with(sl_text(found->pattern), SL_LITERAL("/spanline/connectors")))
            catch_up(request->admin);
        found->handle(&routed, reply);
    }
}
