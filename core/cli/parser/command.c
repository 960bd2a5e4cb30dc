#include "cli/parser/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/text/suggest.h"
#include "base/text/utf8.h"
#include "cli/parser/option_help.h"
#include "cluster/client.h"
#include "engine/sink/host.h"
#include "rpc/auth/tokens.h"
#include "rpc/grpc/loop.h"
#include "spanner/query/source.h"
#include "spanner/stream/source.h"

const sl_source_type *const sl_source_types[] = {&sl_change_stream_source, &sl_query_source, NULL};

void sl_services_start(void) {
    /* A connection that closes is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    sl_rpc_init();
    sl_tokens_start();
    sl_host_use_tokens(sl_tokens_get);
    sl_kafka_use_tokens(sl_tokens_get);
}

void sl_services_stop(void) {
    sl_tokens_stop();
    sl_rpc_shutdown();
}

int sl_complain(int exit_status, const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    sl_utf8_add_printable(&printable, sl_text(message));
    fprintf(stderr, "spanline: %s\n", sl_buffer_text(&printable));
    return exit_status;
}

int sl_finish_output(int exit_status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    return sl_complain(SL_EXIT_FAILED, "write to standard output: %s", strerror(errno));
}

sl_status sl_read_config(const char *path, sl_config_spec *spec, sl_config *config, sl_error *err) {
    SL_TRY(sl_config_spec_read(path, spec, err));
    SL_TRY(sl_config_make(config, spec, err));
    if (sl_is_clustered(&config->worker) &&
        sl_kafka_check_properties(&config->worker.cluster, err) != SL_OK)
        return sl_settings_locate(&spec->worker, "worker", err);
    return SL_OK;
}

sl_status sl_load_config(const char *path, sl_config *config, sl_error *err) {
    SL_AUTO(sl_config_spec_free) sl_config_spec spec = {0};
    return sl_read_config(path, &spec, config, err);
}

sl_policy sl_api_policy(const sl_worker_config *worker, const char *path,
                        sl_string_list *private_paths) {
    const char *own[] = {worker->state_dir, worker->schema_path, worker->api.tls_key, path};
    for (size_t i = 0; i < SL_COUNT(own); i++)
        if (own[i] != NULL)
            sl_string_list_add(private_paths, sl_text(own[i]));
    for (size_t i = 0; i < worker->plugin_path.count; i++)
        sl_string_list_add(private_paths, sl_text(worker->plugin_path.items[i]));
    return (sl_policy){worker->allowed_paths,
                       worker->allowed_env,
                       worker->allowed_endpoints,
                       {(const char *const *)private_paths->items, private_paths->count}};
}

const sl_command *sl_command_subcommand(const sl_command *command, const char *name) {
    for (const sl_command *const *each = command->subcommands; each != NULL && *each != NULL;
         each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    return NULL;
}

const sl_option *sl_command_flag(const sl_command *command, const char *name) {
    for (size_t i = 0; i < command->flags.count; i++)
        if (strcmp(command->flags.options[i].name, name) == 0)
            return &command->flags.options[i];
    return NULL;
}

static bool asks_for_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int print_help(const sl_command *command, const char *path) {
    printf("Usage: %s%s %s\n\n%s\n", path, command->flags.count > 0 ? " [FLAGS]" : "",
           command->operands, command->description);
    if (command->flags.count > 0)
        printf("\nFlags:\n");
    sl_print_options(command->flags, "--");
    return sl_finish_output(SL_EXIT_DONE);
}

static void print_overview(const sl_command *group, const char *path, FILE *out) {
    fprintf(out, "Usage: %s COMMAND [FLAGS] [OPERANDS]\n\n%s\n\nCommands:\n", path,
            group->description);
    for (const sl_command *const *each = group->subcommands; *each != NULL; each++)
        if (!(*each)->is_hidden)
            fprintf(out, "  %-12s %-16s %s\n", (*each)->name, (*each)->operands, (*each)->summary);
    fprintf(out,
            "\n%s COMMAND --help describes one; spanline --version prints the version.\n"
            "Exit status: 0 done, 1 failed while running, 2 bad usage or configuration.\n",
            path);
}

static int refuse_subcommand(const sl_command *group, const char *path, const char *name) {
    if (name[0] == '-')
        return sl_complain(SL_EXIT_USAGE, "usage: %s COMMAND [FLAGS]; flags follow the command",
                           path);
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (const sl_command *const *each = group->subcommands; *each != NULL; each++)
        if (!(*each)->is_hidden)
            sl_suggestion_offer(&suggestion, (*each)->name);
    return sl_complain(SL_EXIT_USAGE, "\"%s\" is not a command; %s", name,
                       sl_suggestion_hint(&suggestion));
}

static int run_subcommand(const sl_command *group, const char *path, int count, char **arguments) {
    if (count == 0) {
        print_overview(group, path, stderr);
        return SL_EXIT_USAGE;
    }
    if (asks_for_help(arguments[0])) {
        print_overview(group, path, stdout);
        return sl_finish_output(SL_EXIT_DONE);
    }
    const sl_command *chosen = sl_command_subcommand(group, arguments[0]);
    if (chosen == NULL)
        return refuse_subcommand(group, path, arguments[0]);
    SL_AUTO_FREE char *longer_path = sl_format("%s %s", path, chosen->name);
    return sl_command_main(chosen, longer_path, count - 1, arguments + 1);
}

static sl_status refuse_flag(const sl_command *command, const char *name, sl_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < command->flags.count; i++)
        sl_suggestion_offer(&suggestion, command->flags.options[i].name);
    return sl_fail(err, SL_FATAL, "%s: unknown flag; %s", name, sl_suggestion_hint(&suggestion));
}

/* Takes the flag at arguments[*at], and its value. */
static sl_status take_flag(const sl_command *command, int count, char **arguments, int *at,
                           sl_settings *settings, sl_error *err) {
    SL_AUTO_FREE char *name = sl_strdup(arguments[*at] + strspn(arguments[*at], "-"));
    char *value = name;
    strsep(&value, "=");
    const sl_option *flag = sl_command_flag(command, name);
    if (flag == NULL)
        return refuse_flag(command, name, err);
    if (sl_settings_find(settings, name) != NULL)
        return sl_fail(err, SL_FATAL, "%s: given twice; separate a list's items with commas", name);
    if (value == NULL && flag->type != SL_OPTION_BOOL && *at + 1 == count)
        return sl_fail(err, SL_FATAL, "%s: needs a value", name);
    sl_settings_set(settings, name,
                    value != NULL                  ? value
                    : flag->type == SL_OPTION_BOOL ? "true"
                                                   : arguments[++*at]);
    return SL_OK;
}

int sl_command_main(const sl_command *command, const char *path, int count, char **arguments) {
    if (command->subcommands != NULL)
        return run_subcommand(command, path, count, arguments);

    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    SL_AUTO_FREE const char **operands = sl_alloc((size_t)count * sizeof *operands);
    size_t operand_count = 0;
    bool only_operands = false;
    sl_error err;
    for (int at = 0; at < count; at++) {
        const char *argument = arguments[at];
        if (only_operands || argument[0] != '-' || argument[1] == '\0')
            operands[operand_count++] = argument;
        else if (strcmp(argument, "--") == 0)
            only_operands = true;
        else if (asks_for_help(argument))
            return print_help(command, path);
        else if (take_flag(command, count, arguments, &at, &settings, &err) != SL_OK)
            return sl_complain(SL_EXIT_USAGE, "--%s", err.message);
    }
    if (operand_count < command->min_operands || operand_count > command->max_operands)
        return sl_complain(SL_EXIT_USAGE, "usage: %s %s (--help says more)", path,
                           command->operands);

    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    SL_AUTO_FREE void *flags = sl_alloc(command->flags_size);
    if (sl_options_bind(&(sl_binding){command->flags, flags}, 1, &settings, &memory, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "--%s", err.message);
    return command->run(flags, (sl_strings){operands, operand_count});
}
