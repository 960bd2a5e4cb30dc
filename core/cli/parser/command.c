#include "cli/parser/command.h"

#include <stdio.h>

#include "base/text/suggest.h"
#include "cli/parser/option_help.h"

const sl_command *sl_command_subcommand(const sl_command *command, const char *name) {
    for (const sl_command *const *each = command->subcommands; each != NULL && *each != NULL;
         each++)
        if (strcmp((*each)->name, name) == 0)
            return *each;
    return NULL;
}

size_t sl_command_max_operands(const sl_command *command, size_t *min) {
    size_t max = *min = 0;
    for (sl_bytes rest = sl_text(command->operands), word; sl_bytes_split(&rest, ' ', &word);) {
        if (word.size > 0 && word.data[0] != '-') {
            max++;
            *min += word.data[0] != '[';
        }
    }
    return strstr(command->operands, "...") != NULL ? SIZE_MAX : max;
}

static bool asks_for_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int print_help(const sl_command *command, const char *path) {
    printf("Usage: %s%s %s\n\n%s\n", path, command->flags.count > 0 ? " [FLAGS]" : "",
           command->operands, command->description);
    if (command->flags.count > 0)
        printf("\nFlags:\n");
    sl_option_help_print(command->flags, "--");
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
    const sl_option *flag = sl_option_find(command->flags, name);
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
    size_t operand_count = 0, min, max = sl_command_max_operands(command, &min);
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
    if (operand_count < min || operand_count > max)
        return sl_complain(SL_EXIT_USAGE, "usage: %s %s (--help says more)", path,
                           command->operands);

    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    SL_AUTO_FREE void *flags = sl_alloc(command->flags_size);
    if (sl_options_bind(&(sl_binding){command->flags, flags}, 1, &settings, &memory, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "--%s", err.message);
    int exit_status = command->run(flags, (sl_strings){operands, operand_count});
    return command->checks_own_output ? exit_status : sl_finish_output(exit_status);
}
