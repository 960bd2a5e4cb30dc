#include "cli/parser/option_help.h"

#include <stdio.h>

enum { TEXT_WIDTH = 100, HELP_INDENT = 6 };

/* Such as "duration, 1s to 5m". Owns: the caller. */
static char *values_of(const sl_option *option) {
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

char *sl_option_help_note(const sl_option *option) {
    SL_AUTO_FREE char *values = values_of(option);
    return sl_format("(%s%s%s%s)", values, option->fallback != NULL ? "; default " : "",
                     option->fallback != NULL ? option->fallback : "",
                     option->flags & SL_OPTION_REQUIRED ? "; required" : "");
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

void sl_option_help_print(sl_option_table table, const char *prefix) {
    for (const sl_option *option = table.options; table.count-- > 0; option++) {
        SL_AUTO_FREE char *note = sl_option_help_note(option);
        printf("  %s%s  %s", prefix, option->name, note);
        print_wrapped(option->help);
    }
}

void sl_option_help_print_markdown(const char *kind, const char *name, const char *summary,
                                   sl_option_table table) {
    printf("\n## %s%s%s%s\n\n%s\n\n| Setting | Takes | Default | Meaning |\n|---|---|---|---|\n",
           kind, *name != '\0' ? " `" : "", name, *name != '\0' ? "`" : "", summary);
    for (const sl_option *option = table.options; table.count-- > 0; option++) {
        SL_AUTO_FREE char *values = values_of(option);
        const char *unset = option->flags & SL_OPTION_REQUIRED ? "required" : "";
        printf("| `%s` | %s | %s | %s |\n", option->name, values,
               option->fallback != NULL ? option->fallback : unset, option->help);
    }
}
