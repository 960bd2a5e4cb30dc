/* `spanline connectors apply`. */
#include <sys/stat.h>

#include "base/os/file.h"
#include "cli/admin_client/await.h"
#include "cli/admin_client/output.h"
#include "cli/admin_client/view.h"
#include "cli/commands/commands.h"
#include "config/config.h"
#include "config/connect_properties.h"

enum { MAX_FILE_BYTES = 4 << 20 };

static sl_status add_connector(json_t *connectors, json_t *given, sl_error *err) {
    json_t *config = json_object_get(given, "config");
    config = config != NULL ? config : given;
    if (!json_is_object(config))
        return sl_fail(err, SL_FATAL, "expected {\"name\": ..., \"config\": {...}}");
    const char *name =
        sl_member_text(json_object_get(given, "name") != NULL ? given : config, "name");
    if (*name == '\0')
        return sl_fail(err, SL_FATAL, "name: is missing; give each connector one");
    if (json_array_size(connectors) == SL_MAX_CONNECTORS)
        return sl_fail(err, SL_FATAL, "a worker has at most %d connectors", SL_MAX_CONNECTORS);
    for (size_t i = 0; i < json_array_size(connectors); i++)
        if (sl_member_is(json_array_get(connectors, i), "name", name))
            return sl_fail(err, SL_FATAL, "name: two connectors are named \"%s\"; rename one",
                           name);
    json_array_append_new(connectors,
                          json_pack("{s:s, s:O, s:O*}", "name", name, "config", config,
                                    "initial_state", json_object_get(given, "initial_state")));
    return SL_OK;
}

static sl_status read_json(const char *path, sl_bytes text, json_t *connectors, sl_error *err) {
    sl_json_flaw flaw;
    json_auto_t *root = sl_json_document_read(text, &flaw);
    if (root == NULL)
        return sl_fail(err, SL_FATAL, "%s:%d: not valid JSON at column %d: %s", path, flaw.line,
                       flaw.column, flaw.cause);
    if (!json_is_array(root))
        return add_connector(connectors, root, err) == SL_OK ? SL_OK : sl_wrap(err, "%s", path);
    for (size_t i = 0; i < json_array_size(root); i++)
        if (add_connector(connectors, json_array_get(root, i), err) != SL_OK)
            return sl_wrap(err, "%s: connector %zu", path, i + 1);
    return SL_OK;
}

static sl_status read_libconfig(const char *path, json_t *connectors, sl_error *err) {
    /* It is read a second time here. */
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return sl_fail(err, SL_FATAL, "%s: only JSON can come from a pipe; save it to a file",
                       path);
    SL_AUTO(sl_config_spec_free) sl_config_spec spec = {0};
    SL_TRY(sl_config_spec_read(path, &spec, err));
    SL_FOR_EACH (connector, &spec.connectors) {
        json_auto_t *flat = sl_flat_from_spec(connector);
        if (add_connector(connectors, flat, err) != SL_OK)
            return sl_settings_locate(&connector->own, "name", NULL, err);
    }
    return SL_OK;
}

/* The file is a configuration in libconfig's syntax, whose worker block is ignored, or JSON: the
 * body of Kafka Connect's POST /connectors, a flat config with a name, or an array of either.
 * Appends each connector to the array as such a body. References stay unresolved. */
static sl_status read_connectors(const char *path, json_t *connectors, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_TRY(sl_read_text_file(path, MAX_FILE_BYTES, &contents, err));
    sl_bytes text = sl_buffer_bytes(&contents), start = sl_bytes_trim(text);
    bool is_json =
        sl_bytes_start_with(start, SL_LITERAL("{")) || sl_bytes_start_with(start, SL_LITERAL("["));
    SL_TRY(is_json ? read_json(path, text, connectors, err)
                   : read_libconfig(path, connectors, err));
    if (json_array_size(connectors) == 0)
        return sl_fail(err, SL_FATAL, "%s: has no connectors", path);
    return SL_OK;
}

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
    if (read_connectors(path, connectors, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);
    SL_AUTO(sl_admin_client_close)
    sl_admin_client client = sl_admin_client_open(&flags->await.client);

    /* All are previewed before any is sent, so that a mistake in the file changes nothing. */
    json_auto_t *plans = json_array();
    int exit_status = plan_all(&client, path, connectors, plans);
    if (exit_status != SL_EXIT_DONE)
        return exit_status;
    if (!client.prints_json)
        show_plans(plans);
    if (!flags->dry_run) {
        int sent = send_all(&client, connectors, plans);
        int started = await_all(&client, &flags->await, plans);
        exit_status = sent != SL_EXIT_DONE ? sent : started;
    }
    if (client.prints_json)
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
