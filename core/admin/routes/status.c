/* Our own status: all that `spanline connectors status`, `spanline top` and the page show. */
#include "admin/overview.h"
#include "admin/reloads.h"
#include "admin/routes/routes.h"
#include "config/connect_properties.h"

static json_t *overviews(const sl_request *request, const char *name) {
    json_t *connectors = sl_overview(request->admin, name);
    for (size_t i = 0;
         sl_request_has(request, "history", "true") && i < json_array_size(connectors); i++) {
        json_t *connector = json_array_get(connectors, i);
        SL_LOCKED(&request->admin->monitor);
        json_object_set_new(
            connector, "history",
            sl_lag_history_of(&request->admin->history, sl_flat_get(connector, "name")));
    }
    return connectors;
}

void sl_get_overview(const sl_request *request, sl_reply *reply) {
    const sl_worker_config *worker = &request->admin->config->worker;
    sl_reply_json(reply, 200,
                  json_pack("{s:s,s:o,s:o,s:I,s:o,s:o}", "version", SL_VERSION, "worker",
                            sl_json_text(worker->name), "time", sl_json_time(sl_clock_wall()),
                            "memory_budget_bytes", (json_int_t)worker->memory_bytes,
                            "failed_reloads", sl_reloads_failed(request->admin), "connectors",
                            overviews(request, NULL)));
}

void sl_get_connector_overview(const sl_request *request, sl_reply *reply) {
    json_auto_t *found = overviews(request, request->name);
    json_t *connector = json_array_get(found, 0);
    if (sl_same_text(sl_flat_get(connector, "origin"), "file"))
        json_object_set_new(connector, "failed_reloads", sl_reloads_failed(request->admin));
    sl_reply_found(reply, 200, request->name, json_incref(connector));
}
