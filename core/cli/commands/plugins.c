/* `spanline plugins` and `spanline settings`, which both load every plugin to print its options. */
#include <stdio.h>

#include "cli/app/app.h"
#include "cli/commands/commands.h"
#include "cli/parser/option_help.h"
#include "engine/sink/host.h"

typedef struct plugins_flags {
    sl_strings plugin_path;
} plugins_flags;

static const sl_option plugins_options[] = {
    {.name = "plugin-path",
     .type = SL_OPTION_LIST,
     .offset = offsetof(plugins_flags, plugin_path),
     .help = "Directories to search before the bundled plugins, as worker.plugin_path."},
};

static int for_each_plugin(const plugins_flags *flags, void (*print)(const sl_plugin *plugin)) {
    SL_AUTO(sl_plugins_free)
    sl_plugins plugins = {.host = &sl_host_table, .search_path = flags->plugin_path};
    SL_AUTO(sl_string_list_free) sl_string_list types = {0};
    sl_plugins_list(&plugins, &types);
    int exit_status = SL_EXIT_DONE;
    SL_FOR_EACH (type, &types) {
        const sl_plugin *plugin;
        sl_error err;
        if (sl_plugins_get(&plugins, *type, &plugin, &err) == SL_OK)
            print(plugin);
        else
            exit_status = sl_complain(SL_EXIT_FAILED, "%s", err.message);
    }
    return exit_status;
}

static const char *summary_of(const sl_plugin *plugin) {
    return plugin->table.summary != NULL ? plugin->table.summary : "";
}

static void print_plugin(const sl_plugin *plugin) {
    printf("%s: %s\n  from %s\n\n", plugin->table.name, summary_of(plugin), plugin->path);
    sl_option_help_print(plugin->options, "");
    putchar('\n');
}

static int list_plugins(const void *flags, sl_strings operands) {
    (void)operands;
    return for_each_plugin(flags, print_plugin);
}

static void print_plugin_markdown(const sl_plugin *plugin) {
    sl_option_help_print_markdown("Sink", plugin->table.name, summary_of(plugin), plugin->options);
}

static int list_settings(const void *flags, sl_strings operands) {
    (void)operands;
    printf("# Settings\n\nThis page is the output of `spanline settings`. "
           "[Configuration](configuration.md) has the syntax.\n");
    sl_option_help_print_markdown("Worker", "", "In `worker = { ... };`.", sl_worker_options);
    sl_option_help_print_markdown(
        "Connector", "",
        "In each block of `connectors = ( ... );`, beside its `source` and `sinks`.",
        sl_connector_options);
    for (const sl_source_type *const *type = sl_source_types; *type != NULL; type++)
        sl_option_help_print_markdown("Source", (*type)->name, (*type)->summary, (*type)->options);
    sl_option_help_print_markdown("Every sink", "",
                                  "In each block of `sinks = ( ... );`, with those of its type.",
                                  sl_sink_options());
    return for_each_plugin(flags, print_plugin_markdown);
}

const sl_command sl_plugins_command = {
    .name = "plugins",
    .operands = "",
    .summary = "List the sink plugins with their options",
    .description = "Loads each sink plugin, and prints where it is from and the options it takes.",
    SL_FLAGS(plugins_options, plugins_flags),
    .run = list_plugins,
};

const sl_command sl_settings_command = {
    .name = "settings",
    .operands = "",
    .summary = "Print every setting of a configuration file",
    .description = "Prints every setting with its default and limits, as Markdown.",
    SL_FLAGS(plugins_options, plugins_flags),
    .run = list_settings,
};
