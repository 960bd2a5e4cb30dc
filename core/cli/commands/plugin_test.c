/* `spanline plugin-test` runs the conformance suite, and prints a line for each check. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/text/suggest.h"
#include "cli/app/find_connector.h"
#include "cli/commands/commands.h"
#include "conformance/suite.h"

typedef struct test_flags {
    sl_strings only;
    int64_t seed, crashes, timeout_ms;
    bool keep;
} test_flags;

enum { CHOSEN_SEEDS = 1000000 };

typedef struct check_counts {
    unsigned passed, failed, skipped;
} check_counts;

static sl_status check_file(const char *path, sl_error *err) {
    const char *suffix = strrchr(path, '.');
    if (suffix == NULL || strcmp(suffix, ".so") != 0)
        return sl_fail(err, SL_FATAL, "%s: name a plugin's file, which ends with .so", path);
    return access(path, R_OK) == 0 ? SL_OK : sl_fail_errno(err, errno, "read %s", path);
}

static sl_status read_settings(sl_strings operands, sl_settings *settings, sl_error *err) {
    for (size_t i = 1; i < operands.count; i++) {
        SL_AUTO_FREE char *name = sl_strdup(operands.items[i]);
        char *value = name;
        strsep(&value, "=");
        /* It is not shown, since it may be a secret that has lost its name. */
        if (value == NULL || *name == '\0')
            return sl_fail(err, SL_FATAL, "write setting number %zu as NAME=VALUE", i);
        if (sl_settings_find(settings, name) != NULL)
            return sl_fail(err, SL_FATAL, "%s: given twice; separate a list's items with commas",
                           name);
        sl_settings_set(settings, name, value);
    }
    return SL_OK;
}

static sl_status check_name(const char *name, sl_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    const sl_check *lists[] = {sl_table_checks, sl_behaviour_checks};
    for (size_t i = 0; i < SL_COUNT(lists); i++) {
        for (const sl_check *check = lists[i]; check->name != NULL; check++) {
            if (strcmp(check->name, name) == 0)
                return SL_OK;
            sl_suggestion_offer(&suggestion, check->name);
        }
    }
    return sl_fail(err, SL_FATAL, "--only: \"%s\" is not a check; %s", name,
                   sl_suggestion_hint(&suggestion));
}

static sl_status read_arguments(const test_flags *flags, sl_strings operands, sl_settings *settings,
                                sl_error *err) {
    SL_TRY(check_file(operands.items[0], err));
    for (size_t i = 0; i < flags->only.count; i++)
        SL_TRY(check_name(flags->only.items[i], err));
    return read_settings(operands, settings, err);
}

static void run_check(sl_suite *suite, const sl_check *check, check_counts *counts) {
    sl_outcome outcome = {0};
    sl_error err;
    bool has_failed = check->run(suite, &outcome, &err) != SL_OK;
    SL_AUTO(sl_buffer_free) sl_buffer remark = outcome.remark;
    const char *text = has_failed ? err.message : sl_buffer_text(&remark);
    ++*(has_failed ? &counts->failed : outcome.is_skipped ? &counts->skipped : &counts->passed);
    if (suite->facts->complaint.status != SL_OK)
        return;
    const char *result = has_failed ? "FAIL" : outcome.is_skipped ? "skip" : "ok";
    if (*text != '\0')
        sl_print_line("%-4s  %-14s  %s", result, check->name, text);
    else
        sl_print_line("%-4s  %s", result, check->name);
}

static int run_checks(sl_suite *suite, const test_flags *flags) {
    check_counts counts = {0};
    for (const sl_check *check = sl_table_checks; check->name != NULL && counts.failed == 0;
         check++)
        run_check(suite, check, &counts);
    if (suite->facts->complaint.status != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s (settings follow the file, as NAME=VALUE)",
                           suite->facts->complaint.message);
    bool is_usable = counts.failed == 0;
    for (const sl_check *check = sl_behaviour_checks; check->name != NULL && is_usable; check++)
        if (sl_list_chooses(flags->only, check->name))
            run_check(suite, check, &counts);

    printf("\n%u passed, %u failed, %u skipped, with --seed %" PRId64 ".\n", counts.passed,
           counts.failed, counts.skipped, suite->setup.seed);
    if (!is_usable)
        printf("The other checks cannot run until that is put right.\n");
    else if (!suite->facts->has_read_back)
        printf("The plugin has no read_back, so neither what it delivered nor its guarantee was "
               "checked.\n");
    if (flags->keep)
        printf("Its files are in %s.\n", suite->directory);
    return counts.failed > 0 ? SL_EXIT_FAILED : SL_EXIT_DONE;
}

static int test_plugin(const void *untyped, sl_strings operands) {
    const test_flags *flags = untyped;
    SL_AUTO(sl_settings_free) sl_settings settings = {0};
    sl_error err;
    if (read_arguments(flags, operands, &settings, &err) != SL_OK)
        return sl_complain(SL_EXIT_USAGE, "%s", err.message);

    const char *file = operands.items[0];
    SL_AUTO_FREE char *path = sl_format("%s%s", strchr(file, '/') != NULL ? "" : "./", file);
    int64_t any_seed = 1 + sl_clock_wall() / SL_MICROSECOND % CHOSEN_SEEDS;
    sl_suite_setup setup = {.path = path,
                            .settings = &settings,
                            .seed = flags->seed > 0 ? flags->seed : any_seed,
                            .crashes = flags->crashes,
                            .timeout_ms = flags->timeout_ms,
                            .keeps_files = flags->keep,
                            .start_services = sl_app_start_services,
                            .stop_services = sl_app_stop_services};
    sl_log_configure(SL_LOG_WARN, SL_LOG_TEXT);
    SL_AUTO(sl_suite_close) sl_suite suite = {0};
    if (sl_suite_open(&suite, setup, &err) != SL_OK)
        return sl_complain(SL_EXIT_FAILED, "%s", err.message);
    return run_checks(&suite, flags);
}

_Static_assert(SL_SUITE_MAX_CRASHES == 200, "it is the max of --crashes");

static const sl_option test_options[] = {
    {.name = "only",
     .type = SL_OPTION_LIST,
     .offset = offsetof(test_flags, only),
     .help = "The checks to run after abi, options and settings. All of them unless set."},
    {.name = "seed",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(test_flags, seed),
     .min = "1",
     .help = "Decides the batches and the kills. A new one unless set."},
    {.name = "crashes",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(test_flags, crashes),
     .fallback = "14",
     .min = "1",
     .max = "200",
     .help = "How often the check of the guarantee kills the sink."},
    {.name = "timeout",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(test_flags, timeout_ms),
     .fallback = "1m",
     .min = "1s",
     .help = "A call that takes longer counts as hung."},
    {.name = "keep",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(test_flags, keep),
     .help = "Leave the temporary directory, and say where it is."},
};

const sl_command sl_plugin_test_command = {
    .name = "plugin-test",
    .operands = "FILE.so [K=V...]",
    .summary = "Check that a sink plugin keeps the rules and its guarantee",
    .description =
        "Drives a sink plugin as a worker would, with made-up records, failures and kills, and\n"
        "prints a line for each check. Each K=V sets one of the plugin's options, or format,\n"
        "encoding or order; a sink that takes typed rows has no format or encoding. In a value,\n"
        "{dir} is a new temporary directory; a required path is put in one unless it is set.\n\n"
        "The sink really writes, and nothing is removed from a server afterwards: use one for\n"
        "tests. The exit status is 1 if a check failed.",
    SL_FLAGS(test_options, test_flags),
    .run = test_plugin,
};
