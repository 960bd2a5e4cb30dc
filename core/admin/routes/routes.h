/* Which handler a request goes to. Thread: any. */
#pragma once

#include "admin/request.h"
#include "admin/route_access.h"

typedef struct sl_route_needs {
    sl_route_access access;
    bool exists, takes_body;
    bool is_probe; /* It is served however busy the API is. */
} sl_route_needs;

/* Uses the method, the path and the arguments, so it can be asked before the body is read. */
sl_route_needs sl_route_needs_of(const sl_request *request);
/* Fills the reply, with 404 or 405 if no route takes the request. */
void sl_route(const sl_request *request, sl_reply *reply);

/* Kafka Connect's, each in a connect_*.c. */
sl_handler sl_get_root, sl_get_health, sl_get_loggers, sl_get_logger, sl_put_logger;
sl_handler sl_get_connectors, sl_post_connector, sl_get_connector, sl_delete_connector,
    sl_get_config, sl_put_config, sl_patch_config, sl_get_tasks;
sl_handler sl_get_status, sl_get_task_status, sl_put_pause, sl_put_resume, sl_put_stop,
    sl_post_restart, sl_post_task_restart, sl_get_topics, sl_put_topics_reset;
sl_handler sl_get_offsets, sl_patch_offsets, sl_delete_offsets;
sl_handler sl_get_plugins, sl_get_plugin_config, sl_put_validate;

/* Our own. */
sl_handler sl_get_overview, sl_get_connector_overview, sl_post_preview, sl_post_rewind,
    sl_get_backfill, sl_post_backfill, sl_delete_backfill, sl_get_metrics, sl_get_ui;

/* Kafka Connect's status of a connector; NULL if there is no such one. Owns: the caller. */
json_t *sl_connect_status(const sl_admin *admin, const char *name);
/* The same, from one connector of an sl_overview. Owns: the caller. */
json_t *sl_connect_status_from(const json_t *connector);
