/* `spanline connectors pause`, `resume`, `stop`, `restart` and `delete`. */
#include "cli/admin_client/await.h"
#include "cli/admin_client/output.h"
#include "cli/commands/commands.h"

static int order(const sl_await_flags *flags, const char *connector, const char *method,
                 const char *route, sl_goal goal) {
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(&flags->client);
    json_auto_t *accepted = sl_admin_client_call(&client, method, route, connector, NULL);
    if (accepted == NULL)
        return sl_admin_client_complain(&client);
    json_auto_t *status = NULL;
    int exit_status = sl_await(&client, flags, connector, goal, &status);
    if (flags->client.json && status != NULL)
        sl_output_json(status);
    return exit_status;
}

static int pause_connector(const void *flags, sl_strings operands) {
    return order(flags, operands.items[0], "PUT", "/connectors/{}/pause", SL_GOAL_PAUSED);
}

static int resume_connector(const void *flags, sl_strings operands) {
    return order(flags, operands.items[0], "PUT", "/connectors/{}/resume", SL_GOAL_RUNNING);
}

static int stop_connector(const void *flags, sl_strings operands) {
    return order(flags, operands.items[0], "PUT", "/connectors/{}/stop", SL_GOAL_STOPPED);
}

static int restart_connector(const void *flags, sl_strings operands) {
    return order(flags, operands.items[0], "POST", "/connectors/{}/restart?includeTasks=true",
                 SL_GOAL_SETTLED);
}

/* `status` is from just before the deletion. A connector that ran then has committed once more. */
static void report_deletion(const sl_admin_client_flags *flags, const json_t *status) {
    const char *name = sl_member_text(status, "name"), *kept = sl_member_text(status, "watermark");
    bool is_exact = !sl_member_is(status, "state", "RUNNING");
    if (flags->json) {
        json_auto_t *report = json_pack("{s:s, s:O?, s:b}", "name", name, "watermark",
                                        json_object_get(status, "watermark"), "is_exact", is_exact);
        sl_output_json(report);
    } else if (*kept != '\0') {
        sl_print_line("%s is deleted. Its position is kept: a new connector of that name goes on "
                      "from %s%s, whatever its `start` says.",
                      name, kept, is_exact ? "" : " or a little later");
    } else {
        sl_print_line("%s is deleted. If it has stored a position, a new connector of that name "
                      "goes on from there; `apply --dry-run` will tell.",
                      name);
    }
}

static int delete_connector(const void *flags, sl_strings operands) {
    const char *connector = operands.items[0];
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(flags);
    json_auto_t *status = sl_admin_client_connector_status(&client, connector);
    if (status == NULL)
        return sl_admin_client_complain(&client);
    json_auto_t *deleted =
        sl_admin_client_call(&client, "DELETE", "/connectors/{}", connector, NULL);
    if (deleted == NULL)
        return sl_admin_client_complain(&client);
    report_deletion(flags, status);
    return SL_EXIT_DONE;
}

static const sl_option order_options[] = {SL_AWAIT_OPTIONS};
static const sl_option delete_options[] = {SL_ADMIN_CLIENT_OPTIONS};

#define ORDER_TO_ONE_CONNECTOR .operands = "CONNECTOR", SL_FLAGS(order_options, sl_await_flags)

const sl_command sl_pause_command = {
    .name = "pause",
    .summary = "Stop reading until resumed",
    .description = "Pauses a connector, and waits until its sinks have committed. It stays paused "
                   "when the worker\nrestarts. Its retention keeps running out.",
    .run = pause_connector,
    ORDER_TO_ONE_CONNECTOR,
};

const sl_command sl_resume_command = {
    .name = "resume",
    .summary = "Go on after a pause or a stop",
    .description = "Starts a paused or stopped connector from its position, and waits until it "
                   "runs. For a\nconnector of the configuration file, the worker first reloads the "
                   "file if it has been edited.",
    .run = resume_connector,
    ORDER_TO_ONE_CONNECTOR,
};

const sl_command sl_stop_command = {
    .name = "stop",
    .summary = "Stop reading, so that the position can be changed",
    .description = "Stops a connector, and waits until its sinks have committed. Only a stopped "
                   "connector can be\nrewound or reset. It stays stopped when the worker restarts.",
    .run = stop_connector,
    ORDER_TO_ONE_CONNECTOR,
};

const sl_command sl_restart_command = {
    .name = "restart",
    .summary = "Start again from the stored position, also after a failure",
    .description = "Starts a connector again from its position, and waits until it runs. A paused "
                   "or stopped one\nstays so. For a connector of the configuration file, the "
                   "worker first reloads the file if it\nhas been edited.",
    .run = restart_connector,
    ORDER_TO_ONE_CONNECTOR,
};

const sl_command sl_delete_command = {
    .name = "delete",
    .operands = "CONNECTOR",
    .summary = "Remove a connector, and keep its position",
    .description =
        "Removes a connector that was made through the API. Its position is kept for a new "
        "connector of\nthe same name. To drop that too, first use stop and offsets --reset.",
    SL_FLAGS(delete_options, sl_admin_client_flags),
    .run = delete_connector,
};
