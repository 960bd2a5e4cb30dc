/* Kafka Connect's routes for the worker itself. */
#include "admin/housekeeping.h"
#include "admin/loggers.h"
#include "admin/routes/routes.h"
#include "config/connect_properties.h"

void sl_get_root(const sl_request *request, sl_reply *reply) {
    const sl_worker_config *worker = &request->admin->config->worker;
    /* Clients choose their routes by the first two numbers. */
    sl_reply_json(
        reply, 200,
        json_pack("{s:s,s:s,s:o}", "version", "4.1.0-spanline-" SL_VERSION, "commit", SL_VERSION,
                  "kafka_cluster_id",
                  sl_json_text(sl_is_clustered(worker) ? worker->cluster.group : worker->name)));
}

/* A failed connector is no reason to restart the others, so only a worker that hangs fails this. */
void sl_get_health(const sl_request *request, sl_reply *reply) {
    if (!atomic_load(&request->admin->is_ready)) {
        sl_reply_json(reply, 503,
                      json_pack("{s:s,s:s}", "status", "starting", "message",
                                "Worker is still starting up."));
        return;
    }
    sl_worker_run_count(request->admin->worker, NULL);
    sl_reply_json(reply, 200,
                  json_pack("{s:s,s:s}", "status", "healthy", "message",
                            "Worker has completed startup and is ready to handle requests."));
}

void sl_get_loggers(const sl_request *request, sl_reply *reply) {
    sl_reply_json(reply, 200, sl_loggers_all(request->admin));
}

void sl_get_logger(const sl_request *request, sl_reply *reply) {
    json_auto_t *loggers = sl_loggers_all(request->admin);
    json_t *logger = json_object_get(loggers, request->name);
    if (logger != NULL)
        sl_reply_json(reply, 200, json_incref(logger));
    else
        sl_reply_error(reply, 404, "Logger %s not found.", request->name);
}

void sl_put_logger(const sl_request *request, sl_reply *reply) {
    const char *name = sl_flat_get(request->body, "level");
    if (name == NULL) {
        sl_reply_error(reply, 400, "Desired 'level' parameter was not specified in request.");
        return;
    }
    if (!sl_loggers_know_level(name)) {
        sl_reply_error(reply, 404, "invalid log level '%s'.", name);
        return;
    }
    sl_error err;
    json_auto_t *names = sl_loggers_set(request->admin, request->name, name);
    if (names == NULL)
        sl_reply_error(
            reply, 400,
            "Too many loggers have a level of their own; restart the worker to clear them.");
    else if (!sl_request_has(request, "scope", "cluster"))
        sl_reply_json(reply, 200, json_incref(names));
    else if (sl_housekeeping_spread_level(request->admin, request->name, name, &err) != SL_OK)
        sl_reply_error(reply, 500, "%s", err.message);
    else
        reply->status = 204;
}
