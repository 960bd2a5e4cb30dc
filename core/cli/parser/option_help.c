/* `spanline plugins`, `spanline settings` and the flags in --help: all from the option tables. */
#include "cli/parser/option_help.h"

#include <stdio.h>

#include "cli/parser/command.h"

enum { TEXT_WIDTH = 100, HELP_INDENT = 6 };

char *sl_describe_values(const sl_option *option) {
    static const char *const types[] = {[SL_OPTION_STRING] = "text",
                                        [SL_OPTION_PATH] = "path",
                                        [SL_OPTION_BOOL] = "true or false",
                                        [SL_OPTION_INTEGER] = "number",
                                        [SL_OPTION_BYTES] = "size",
                                        [SL_OPTION_DURATION] = "duration",
                                        [SL_OPTION_CHOICE] = "",
                                        [SL_OPTION_LIST] = "list",
                                        [SL_OPTION_CHOICES] = "list of "};
    sl_buffer text = {0};
    sl_buffer_add(&text, sl_text(types[option->type]));
    for (size_t i = 0; option->choices != NULL && option->choices[i] != NULL; i++)
        sl_buffer_printf(&text, "%s%s",
                         i == 0                           ? ""
                         : option->choices[i + 1] != NULL ? ", "
                                                          : " or ",
                         option->choices[i]);
    if (option->min != NULL && option->max != NULL)
        sl_buffer_printf(&text, ", %s to %s", option->min, option->max);
    else if (option->min != NULL || option->max != NULL)
        sl_buffer_printf(&text, ", at %s %s", option->min != NULL ? "least" : "most",
                         option->min != NULL ? option->min : option->max);
    if (option->flags & SL_OPTION_SECRET)
        sl_buffer_add(&text, SL_LITERAL(", secret"));
    return sl_buffer_text(&text);
}

static void print_wrapped(const char *text) {
    size_t column = 0;
    for (sl_bytes rest = sl_text(text), word; sl_bytes_split(&rest, ' ', &word);) {
        if (column == 0 || column + word.size >= TEXT_WIDTH) {
            printf("\n%*s", HELP_INDENT - 1, "");
            column = HELP_INDENT;
        }
        column += (size_t)printf(" %.*s", SL_SPAN(word));
    }
    putchar('\n');
}

void sl_print_options(sl_option_table table, const char *prefix) {
    for (const sl_option *option = table.options; table.count-- > 0; option++) {
        SL_AUTO_FREE char *values = sl_describe_values(option);
        printf("  %s%s  (%s", prefix, option->name, values);
        if (option->fallback != NULL)
            printf("; default %s", option->fallback);
        printf(option->flags & SL_OPTION_REQUIRED ? "; required)" : ")");
        print_wrapped(option->help);
    }
}

static void print_markdown(const char *kind, const char *name, const char *summary,
                           sl_option_table table) {
    printf("\n## %s%s%s%s\n\n%s\n\n| Setting | Takes | Default | Meaning |\n|---|---|---|---|\n",
           kind, *name != '\0' ? " `" : "", name, *name != '\0' ? "`" : "", summary);
    for (const sl_option *option = table.options; table.count-- > 0; option++) {
        SL_AUTO_FREE char *values = sl_describe_values(option);
        const char *unset = option->flags & SL_OPTION_REQUIRED ? "required" : "";
        printf("| `%s` | %s | %s | %s |\n", option->name, values,
               option->fallback != NULL ? option->fallback : unset, option->help);
    }
}

typedef struct reference_flags {
    sl_strings plugin_path;
} reference_flags;

static const sl_option reference_options[] = {
    {.name = "plugin-path",
     .type = SL_OPTION_LIST,
     .offset = offsetof(reference_flags, plugin_path),
     .help = "Directories to search before the bundled plugins, as worker.plugin_path."},
};

static int for_each_plugin(const reference_flags *flags, void (*print)(const sl_plugin *plugin)) {
    SL_AUTO(sl_plugins_free) sl_plugins plugins = {.search_path = flags->plugin_path};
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
    return sl_finish_output(exit_status);
}

static const char *summary_of(const sl_plugin *plugin) {
    return plugin->table.summary != NULL ? plugin->table.summary : "";
}

static void print_plugin(const sl_plugin *plugin) {
    printf("%s: %s\n  from %s\n\n", plugin->table.name, summary_of(plugin), plugin->path);
    sl_print_options(plugin->options, "");
    putchar('\n');
}

static int list_plugins(const void *flags, sl_strings operands) {
    (void)operands;
    return for_each_plugin(flags, print_plugin);
}

static void print_plugin_markdown(const sl_plugin *plugin) {
    print_markdown("Sink", plugin->table.name, summary_of(plugin), plugin->options);
}

static int list_settings(const void *flags, sl_strings operands) {
    (void)operands;
    printf("# Settings\n\nThis page is the output of `spanline settings`. "
           "[Configuration](configuration.md) has the syntax.\n");
    print_markdown("Worker", "", "In `worker = { ... };`.", sl_worker_options);
    print_markdown("Connector", "",
                   "In each block of `connectors = ( ... );`, beside its `source` and `sinks`.",
                   sl_connector_options);
    for (const sl_source_type *const *type = sl_source_types; *type != NULL; type++)
        print_markdown("Source", (*type)->name, (*type)->summary, (*type)->options);
    print_markdown("Every sink", "", "In each block of `sinks = ( ... );`, with those of its type.",
                   sl_sink_options);
    return for_each_plugin(flags, print_plugin_markdown);
}

const sl_command sl_plugins_command = {
    .name = "plugins",
    .operands = "",
    .summary = "List the sink plugins with their options",
    .description = "Loads each sink plugin, and prints where it is from and the options it takes.",
    .flags = SL_OPTION_TABLE(reference_options),
    .flags_size = sizeof(reference_flags),
    .run = list_plugins,
};

const sl_command sl_settings_command = {
    .name = "settings",
    .operands = "",
    .summary = "Print every setting of a configuration file",
    .description = "Prints every setting with its default and limits, as Markdown.",
    .flags = SL_OPTION_TABLE(reference_options),
    .flags_size = sizeof(reference_flags),
    .run = list_settings,
};
