/* `spanline manual`: the manual page, from the command tables. The build installs its output. */
#include <stdio.h>

#include "cli/admin_client/client.h"
#include "cli/commands/commands.h"
#include "cli/parser/option_help.h"

typedef struct term {
    const char *name, *meaning;
} term;

static const term variables[] = {
    {"SPANLINE_URL", "The admin API for connectors and top, in place of " SL_DEFAULT_URL "."},
    {"SPANLINE_TOKEN", "A bearer token for the admin API."},
    {"SPANLINE_USER, SPANLINE_PASSWORD", "Basic authentication for it, if there is no token."},
    {"CONNECT_USER, CONNECT_PASSWORD", "Basic authentication for Kafka Connect, for migrate."},
    {"GOOGLE_APPLICATION_CREDENTIALS", "A Google credentials file, for settings that name none."},
    {"SPANNER_EMULATOR_HOST, PUBSUB_EMULATOR_HOST",
     "A server to use in place of Google's, in plaintext and with no credentials."},
    {"BIGQUERY_EMULATOR_HOST, BIGQUERY_STORAGE_EMULATOR_HOST",
     "The same for BigQuery's REST and Storage Write APIs. Set both."},
    {"NO_COLOR", "Turns colour off."},
    {0},
};

static const term exit_statuses[] = {
    {"0", "Done."},
    {"1", "Failed while running."},
    {"2", "Bad usage or configuration."},
    {0},
};

/* Prints `markup` as it is, then the text so that troff takes none of it for markup. */
static void print_line(const char *markup, const char *text) {
    printf("%s\\&", markup);
    for (; *text != '\0'; text++) {
        if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '"')
            fputs("\\(dq", stdout);
        else
            putchar(*text == '\n' ? ' ' : *text);
    }
    putchar('\n');
}

static void print_flag(const sl_option *flag) {
    SL_AUTO_FREE char *name = sl_format("--%s", flag->name);
    print_line(".TP\n.B ", name);
    print_line("", flag->help);
    if (flag->type == SL_OPTION_BOOL)
        return;
    SL_AUTO_FREE char *note = sl_option_help_note(flag);
    print_line("", note);
}

static void print_subcommands(const sl_command *group, const char *path) {
    for (const sl_command *const *each = group->subcommands; *each != NULL; each++) {
        const sl_command *command = *each;
        if (command->is_hidden)
            continue;
        SL_AUTO_FREE char *name = sl_format("%s %s", path, command->name);
        SL_AUTO_FREE char *usage =
            sl_format("%s%s%s%s", name, command->flags.count > 0 ? " [FLAGS]" : "",
                      *command->operands != '\0' ? " " : "", command->operands);
        print_line(".SS ", usage);
        print_line("", command->description);
        for (size_t i = 0; i < command->flags.count; i++)
            print_flag(&command->flags.options[i]);
        if (command->subcommands != NULL)
            print_subcommands(command, name);
    }
}

static void print_terms(const char *heading, const term *terms) {
    print_line(".SH ", heading);
    for (; terms->name != NULL; terms++) {
        print_line(".TP\n.B ", terms->name);
        print_line("", terms->meaning);
    }
}

static int print_manual(const void *flags, sl_strings operands) {
    (void)flags;
    (void)operands;
    puts(".TH SPANLINE 1 \"\" \"spanline " SL_VERSION "\" \"User Commands\"\n.nh\n.ad l");
    printf(".SH NAME\nspanline \\- %s\n", sl_program.summary);
    print_line(".SH SYNOPSIS\n.B spanline\n", "COMMAND [FLAGS] [OPERANDS]");
    print_line(".SH DESCRIPTION\n", sl_program.description);
    print_line(".PP\n", "A flag's value follows it, as --name VALUE or --name=VALUE. Data goes to "
                        "standard output; logs and progress go to standard error. spanline "
                        "settings describes the configuration file.");
    puts(".SH COMMANDS");
    print_subcommands(&sl_program, sl_program.name);
    print_terms("ENVIRONMENT", variables);
    print_terms("EXIT STATUS", exit_statuses);
    return SL_EXIT_DONE;
}

const sl_command sl_manual_command = {
    .name = "manual",
    .operands = "",
    .summary = "Print the manual page",
    .description = "Prints the source of spanline(1). To read it: spanline manual | man -l -",
    .run = print_manual,
    .is_hidden = true,
};
