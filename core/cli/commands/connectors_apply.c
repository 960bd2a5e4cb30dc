/* `spanline connectors apply`. */
#include "cli/admin_client/await.h"
#include "cli/admin_client/connector_file.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"

typedef struct apply_flags {
    sl_await_flags await;
    bool dry_run;
} apply_flags;

static const sl_option apply_options[] = {
    {.name = "dry-run",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(apply_flags, dry_run),
     .help = "Only show what would change."},
    SL_AWAIT_OPTIONS,
};

/* Appends a plan for each connector: the worker's preview, with "name" and "applied". */
static int plan_all(sl_admin_client *client, const char *path, const json_t *connectors,
                    json_t *plans) {
    for (size_t i = 0; i < json_array_size(connectors); i++) {
        const json_t *connector = json_array_get(connectors, i);
        const char *name = sl_member_text(connector, "name");
        json_t *plan = sl_admin_client_call(client, "POST", "/spanline/connectors/{}/preview", name,
                                            json_object_get(connector, "config"));
        if (plan == NULL && client->exit_status == SL_EXIT_USAGE)
            sl_complain(SL_EXIT_USAGE,
                        "%s: nothing was applied, because of connector \"%s\":", path, name);
        if (plan == NULL)
            return sl_admin_client_complain(client);
        json_object_set_new(plan, "name", json_string(name));
        json_object_set_new(plan, "applied", json_false());
        json_array_append_new(plans, plan);
    }
    return SL_EXIT_DONE;
}

static void show_plans(const json_t *plans) {
    SL_AUTO(sl_printout_free) sl_printout out = sl_output_new();
    for (size_t i = 0; i < json_array_size(plans); i++) {
        const json_t *plan = json_array_get(plans, i);
        sl_view_preview(&out, sl_member_text(plan, "name"), plan);
    }
    sl_output_print(&out);
}

/* Stops at the first that the worker refuses. */
static int send_all(sl_admin_client *client, const json_t *connectors, json_t *plans) {
    for (size_t i = 0; i < json_array_size(plans); i++) {
        const json_t *connector = json_array_get(connectors, i);
        json_t *plan = json_array_get(plans, i);
        if (json_array_size(json_object_get(plan, "changes")) == 0)
            continue;
        json_auto_t *reply =
            json_is_true(json_object_get(plan, "exists"))
                ? sl_admin_client_call(client, "PUT", "/connectors/{}/config",
                                       sl_member_text(plan, "name"),
                                       json_object_get(connector, "config"))
                : sl_admin_client_call(client, "POST", "/connectors", NULL, connector);
        if (reply == NULL)
            return sl_admin_client_complain(client);
        json_object_set_new(plan, "applied", json_true());
    }
    return SL_EXIT_DONE;
}

/* Adds "status" to each plan that was applied. */
static int await_all(sl_admin_client *client, const sl_await_flags *flags, json_t *plans) {
    int exit_status = SL_EXIT_DONE;
    for (size_t i = 0; i < json_array_size(plans); i++) {
        json_t *plan = json_array_get(plans, i), *status = NULL;
        if (!json_is_true(json_object_get(plan, "applied")))
            continue;
        if (sl_await(client, flags, sl_member_text(plan, "name"), SL_GOAL_SETTLED, &status) !=
            SL_EXIT_DONE)
            exit_status = SL_EXIT_FAILED;
        json_object_set_new(plan, "status", status != NULL ? status : json_null());
    }
    return exit_status;
}

static int apply(const void *given, sl_strings operands) {
    const apply_flags *flags = given;
    const char *path = operands.items[0];
    json_auto_t *connectors = json_array();
    sl_error err;
    if (sl_connector_file_read(path, connectors, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    SL_AUTO(sl_admin_client_close)
    sl_admin_client client = sl_admin_client_open(&flags->await.client);

    /* All are previewed before any is sent, so that a mistake in the file changes nothing. */
    json_auto_t *plans = json_array();
    int exit_status = plan_all(&client, path, connectors, plans);
    if (exit_status != SL_EXIT_DONE)
        return exit_status;
    if (!flags->await.client.json)
        show_plans(plans);
    if (!flags->dry_run) {
        int sent = send_all(&client, connectors, plans);
        int started = await_all(&client, &flags->await, plans);
        exit_status = sent != SL_EXIT_DONE ? sent : started;
    }
    if (flags->await.client.json)
        sl_output_json(plans);
    return exit_status;
}

const sl_command sl_apply_command = {
    .name = "apply",
    .operands = "FILE",
    .summary = "Create or change the connectors of a file",
    .description =
        "Shows what will change and which position each connector will use, applies it, and waits "
        "until\nthe connectors run. FILE is a configuration file, or JSON as Kafka Connect takes "
        "it. Paths and\nreferences are the worker's to resolve. Connectors that FILE does not name "
        "are left alone.",
    SL_FLAGS(apply_options, apply_flags),
    .run = apply,
};
