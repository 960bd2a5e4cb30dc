/* `spanline complete`, which the scripts in deploy/completion ask at each Tab. It answers from the
 * command tables, so the scripts know no command or flag and cannot go stale. */
#include <ctype.h>
#include <stdio.h>

#include "cli/admin_client/client.h"
#include "cli/commands/commands.h"

enum { EXIT_OFFER_FILES = 3, NAMES_TIMEOUT_MS = 1000 };

/* What the words before the one being typed have settled. */
typedef struct line_so_far {
    const sl_command *command;
    size_t operand_count;
    const sl_option *open_flag; /* The next word is its value. */
    sl_admin_client_flags client;
} line_so_far;

/* The flag that a word such as "--name" or "--name=value" gives, or NULL. */
static const sl_option *flag_in(const sl_command *command, const char *word) {
    word += strspn(word, "-");
    SL_AUTO_FREE char *name = sl_bytes_dup((sl_bytes){word, strcspn(word, "=")});
    return sl_option_find(command->flags, name);
}

static void take_value(line_so_far *line, const sl_option *flag, const char *value) {
    if (strcmp(flag->name, "url") == 0)
        line->client.url = value;
    else if (strcmp(flag->name, "ca-file") == 0)
        line->client.ca_file = value;
    line->open_flag = NULL;
}

static void take_word(line_so_far *line, const char *word) {
    const sl_command *subcommand = sl_command_subcommand(line->command, word);
    const sl_option *flag = word[0] == '-' ? flag_in(line->command, word) : NULL;
    const char *equals = strchr(word, '=');
    if (line->open_flag != NULL)
        take_value(line, line->open_flag, word);
    else if (subcommand != NULL)
        line->command = subcommand;
    else if (flag == NULL)
        line->operand_count++;
    else if (equals != NULL)
        take_value(line, flag, equals + 1);
    else if (flag->type != SL_OPTION_BOOL)
        line->open_flag = flag;
}

static void offer(const char *typed, sl_bytes prefix, sl_bytes word, const char *meaning) {
    SL_AUTO_FREE char *whole = sl_format("%.*s%.*s", SL_SPAN(prefix), SL_SPAN(word));
    if (sl_bytes_start_with(sl_text(whole), sl_text(typed)))
        printf("%s\t%s\n", whole, meaning);
}

/* `prefix` is the part of the word before the value. */
static int offer_values(const sl_option *flag, const char *typed, sl_bytes prefix) {
    for (const char *const *choice = flag->choices; choice != NULL && *choice != NULL; choice++)
        offer(typed, prefix, sl_text(*choice), "");
    return flag->type == SL_OPTION_PATH ? EXIT_OFFER_FILES : SL_EXIT_DONE;
}

static int offer_flags(const sl_command *command, const char *typed) {
    const sl_option *flag = flag_in(command, typed);
    const char *equals = strchr(typed, '=');
    if (flag != NULL && equals != NULL)
        return offer_values(flag, typed, (sl_bytes){typed, (size_t)(equals + 1 - typed)});
    for (size_t i = 0; i < command->flags.count; i++)
        offer(typed, SL_LITERAL("--"), sl_text(command->flags.options[i].name),
              command->flags.options[i].help);
    offer(typed, SL_LITERAL("--"), SL_LITERAL("help"), "Describe the command.");
    if (command == &sl_program)
        offer(typed, SL_LITERAL("--"), SL_LITERAL("version"), "Print the version.");
    return SL_EXIT_DONE;
}

/* bash puts what it is offered on the command line unquoted. */
static bool needs_no_quotes(const char *word) {
    for (; *word != '\0'; word++)
        if (!isalnum((unsigned char)*word) && strchr("._-", *word) == NULL)
            return false;
    return true;
}

/* Says nothing of a failure, which would garble the line being edited. */
static void offer_connectors(const sl_admin_client_flags *flags, const char *typed) {
    SL_AUTO(sl_admin_client_close) sl_admin_client client = sl_admin_client_open(flags);
    client.timeout_ms = NAMES_TIMEOUT_MS;
    json_auto_t *names = sl_admin_client_call(&client, "GET", "/connectors", NULL, NULL);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name != NULL && needs_no_quotes(name))
            offer(typed, SL_LITERAL(""), sl_text(name), "");
    }
}

/* Its word in the usage line, the last of which stands for any further ones. */
static sl_bytes usage_of_operand(const sl_command *command, size_t index) {
    sl_bytes rest = sl_text(command->operands), word = SL_LITERAL(""), next;
    for (size_t i = 0; i <= index && sl_bytes_split(&rest, ' ', &next); i++)
        word = next;
    return word;
}

static int offer_operands(const line_so_far *line, const char *typed) {
    size_t min;
    if (line->operand_count >= sl_command_max_operands(line->command, &min))
        return offer_flags(line->command, typed);
    sl_bytes usage = usage_of_operand(line->command, line->operand_count);
    if (sl_bytes_start_with(usage, SL_LITERAL("FILE")))
        return EXIT_OFFER_FILES;
    if (sl_bytes_equal(usage, SL_LITERAL("CONNECTOR")))
        offer_connectors(&line->client, typed);
    else if (memchr(usage.data, '|', usage.size) != NULL)
        for (sl_bytes choice; sl_bytes_split(&usage, '|', &choice);)
            offer(typed, SL_LITERAL(""), choice, "");
    return SL_EXIT_DONE;
}

static int offer_next_word(const line_so_far *line, const char *typed) {
    if (line->open_flag != NULL)
        return offer_values(line->open_flag, typed, SL_LITERAL(""));
    if (typed[0] == '-')
        return offer_flags(line->command, typed);
    if (line->command->subcommands == NULL)
        return offer_operands(line, typed);
    for (const sl_command *const *each = line->command->subcommands; *each != NULL; each++)
        if (!(*each)->is_hidden)
            offer(typed, SL_LITERAL(""), sl_text((*each)->name), (*each)->summary);
    return SL_EXIT_DONE;
}

static int complete(const void *flags, sl_strings words) {
    (void)flags;
    line_so_far line = {.command = &sl_program};
    for (size_t i = 0; i + 1 < words.count; i++)
        take_word(&line, words.items[i]);
    return offer_next_word(&line, words.items[words.count - 1]);
}

const sl_command sl_complete_command = {
    .name = "complete",
    .operands = "-- WORD...",
    .summary = "Complete a command line, for a shell",
    .description =
        "Prints what the last word may become, each with a tab and its meaning. The exit "
        "status is 3\nif the shell should offer file names instead.",
    .run = complete,
    .is_hidden = true,
};
