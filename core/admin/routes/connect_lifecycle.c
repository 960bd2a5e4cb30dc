/* Kafka Connect's routes for a connector's state. Nothing runs for a connector but its tasks, so
 * its own state is that of the one which most needs attention. */
#include "admin/activity.h"
#include "admin/housekeeping.h"
#include "admin/overview.h"
#include "admin/reloads.h"
#include "admin/routes/routes.h"
#include "config/connect_properties.h"

/* Tools know only Connect's states, so the trace tells them that a RUNNING task is unwell. */
static json_t *trace_of(const json_t *overview) {
    sl_activity activity = sl_activity_named(sl_flat_get(overview, "activity"));
    const char *error = sl_flat_get(overview, "error"),
               *hold_up = sl_flat_get(json_object_get(overview, "held_by"), "text");
    if (activity == SL_ACTIVITY_STUCK && (error != NULL || hold_up != NULL))
        return json_sprintf("stuck: %s", error != NULL ? error : hold_up);
    if (error == NULL)
        return NULL;
    return json_sprintf("%s%s", activity == SL_ACTIVITY_RETRYING ? "retrying: " : "", error);
}

/* `overview` is a connector or a task of an sl_overview. */
static json_t *state_of(const json_t *overview, const char *worker_id) {
    return json_pack("{s:s,s:s,s:s,s:o*}", "state", sl_flat_get(overview, "state"), "worker_id",
                     worker_id != NULL ? worker_id : "", "version", SL_VERSION, "trace",
                     trace_of(overview));
}

json_t *sl_connect_status_from(const json_t *connector) {
    const json_t *all = json_object_get(connector, "tasks");
    json_t *tasks = json_array();
    for (size_t i = 0;
         strcmp(sl_flat_get(connector, "state"), "STOPPED") != 0 && i < json_array_size(all); i++) {
        json_t *task = json_pack("{s:i}", "id", (int)i);
        json_object_update_new(task, state_of(json_array_get(all, i),
                                              sl_flat_get(json_array_get(all, i), "worker_id")));
        json_array_append_new(tasks, task);
    }
    return json_pack("{s:O,s:o,s:o,s:s}", "name", json_object_get(connector, "name"), "connector",
                     state_of(connector, sl_flat_get(json_array_get(all, 0), "worker_id")), "tasks",
                     tasks, "type", "source");
}

json_t *sl_connect_status(const sl_admin *admin, const char *name) {
    json_auto_t *found = sl_overview(admin, name);
    return json_array_size(found) > 0 ? sl_connect_status_from(json_array_get(found, 0)) : NULL;
}

void sl_get_status(const sl_request *request, sl_reply *reply) {
    json_t *status = sl_connect_status(request->admin, request->name);
    if (status != NULL)
        sl_reply_json(reply, 200, status);
    else
        sl_reply_error(reply, 404, "No status found for connector %s", request->name);
}

static json_t *task_in(const json_t *status, const char *number) {
    int64_t index;
    return sl_bytes_to_int64(sl_text(number), &index) && index >= 0
               ? json_array_get(json_object_get(status, "tasks"), (size_t)index)
               : NULL;
}

void sl_get_task_status(const sl_request *request, sl_reply *reply) {
    json_auto_t *status = sl_connect_status(request->admin, request->name);
    json_t *task = task_in(status, request->number);
    if (task != NULL)
        sl_reply_json(reply, 200, json_incref(task));
    else
        sl_reply_error(reply, 404, "No status found for task %s-%s", request->name,
                       request->number);
}

static void set_target(const sl_request *request, sl_target target, unsigned status,
                       sl_reply *reply) {
    sl_error err;
    sl_change_result result =
        sl_registry_set_target(request->admin->registry, request->name, target, &err);
    if (sl_reply_unless_done(reply, result, request->name, "Unknown connector", &err))
        reply->status = status;
}

void sl_put_pause(const sl_request *request, sl_reply *reply) {
    set_target(request, SL_TARGET_PAUSED, 202, reply);
}

void sl_put_resume(const sl_request *request, sl_reply *reply) {
    sl_reloads_take_up_edits(request->admin, request->name);
    set_target(request, SL_TARGET_RUNNING, 202, reply);
}

void sl_put_stop(const sl_request *request, sl_reply *reply) {
    set_target(request, SL_TARGET_STOPPED, 204, reply);
}

static void set_restarting(json_t *state) {
    json_object_set_new(state, "state", json_string("RESTARTING"));
}

static bool is_failed(const json_t *state) {
    return strcmp(sl_flat_get(state, "state"), "FAILED") == 0;
}

static bool restart(const sl_request *request, int task, sl_reply *reply) {
    sl_reloads_take_up_edits(request->admin, request->name);
    sl_error err;
    sl_change_result result =
        sl_registry_restart(request->admin->registry, request->name, task, &err);
    return sl_reply_unless_done(reply, result, request->name, "Unknown connector:", &err);
}

void sl_post_restart(const sl_request *request, sl_reply *reply) {
    json_auto_t *status = sl_connect_status(request->admin, request->name);
    if (status == NULL) {
        sl_reply_error(reply, 404, "Unknown connector: %s", request->name);
        return;
    }
    bool with_tasks = sl_request_has(request, "includeTasks", "true"),
         only_failed = sl_request_has(request, "onlyFailed", "true");
    json_t *connector = json_object_get(status, "connector"),
           *tasks = json_object_get(status, "tasks");
    if (!only_failed && !restart(request, SL_ALL_TASKS, reply))
        return;
    if (!only_failed || is_failed(connector))
        set_restarting(connector);
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        json_t *task = json_array_get(tasks, i);
        if (only_failed && is_failed(task) && !restart(request, (int)i, reply))
            return;
        if (with_tasks && (!only_failed || is_failed(task)))
            set_restarting(task);
    }
    if (with_tasks || only_failed)
        sl_reply_json(reply, 202, json_incref(status));
    else
        reply->status = 204;
}

void sl_post_task_restart(const sl_request *request, sl_reply *reply) {
    json_auto_t *status = sl_connect_status(request->admin, request->name);
    const json_t *task = task_in(status, request->number);
    if (status == NULL)
        sl_reply_error(reply, 404, "Unknown connector: %s", request->name);
    else if (task == NULL)
        sl_reply_error(reply, 404, "Unknown task: %s-%s", request->name, request->number);
    else if (restart(request, (int)json_integer_value(json_object_get(task, "id")), reply))
        reply->status = 204;
}

/* Topics. As in Connect, an unknown connector merely has none. ---------------------------------*/

void sl_get_topics(const sl_request *request, sl_reply *reply) {
    json_auto_t *found = sl_overview(request->admin, request->name),
                *name = sl_json_text(request->name);
    json_t *topics = json_object_get(json_array_get(found, 0), "topics");
    sl_reply_json(reply, 200,
                  json_pack("{s:{s:o}}", json_string_value(name), "topics",
                            topics != NULL ? json_incref(topics) : json_array()));
}

void sl_put_topics_reset(const sl_request *request, sl_reply *reply) {
    sl_error err;
    if (sl_housekeeping_reset_topics(request->admin, request->name, &err) == SL_OK)
        reply->status = 202;
    else
        sl_reply_error(reply, 500, "%s", err.message);
}
