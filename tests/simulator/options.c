#include "options.h"

#include "base/random.h"
#include "base/timestamp.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum flag_type {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_TEXT_LIST,
    FLAG_CHOICE,
    FLAG_CHOICE_SET,
    FLAG_COUNT,
    FLAG_BYTES,
    FLAG_TIME,
    FLAG_DURATION,
    FLAG_CAPTURE_SWITCH,
} flag_type;

typedef struct flag {
    const char *name;
    flag_type type;
    size_t offset;
    const char *argument; /* For --help. */
    const char *help;
    const char *fallback; /* Goes through the same parser as the user's value. */
    const char *const *choices;
    int64_t min, max;
    const char *heading; /* Starts a section of --help. */
} flag;

static const char *const dialects[] = {"googlesql", "postgresql", NULL};
static const char *const workloads[] = {"bank", "uniform", "tickets", "ledger", NULL};
static const char *const skews[] = {"none", "stretches", "rates", NULL};
static const char *const modes[] = {"immutable", "mutable", NULL};
static const char *const captures[] = {"OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW",
                                       "NEW_ROW_AND_OLD_VALUES", NULL};
static const char *const exclusions[] = {"exclude_insert",      "exclude_update",
                                         "exclude_delete",      "exclude_ttl_deletes",
                                         "allow_txn_exclusion", NULL};
static const char *const field_orders[] = {"standard", "shuffled", "legacy", NULL};
static const char *const quirk_choices[] = {"off", "on", "seed", NULL};

#define AT(member) offsetof(sim_options, member)
#define MIB (INT64_C(1) << 20)

static const flag flags[] = {
    {"listen", FLAG_TEXT, AT(listen), "ADDRESS", "Loopback address; port 0 takes any free one",
     .fallback = "127.0.0.1:9010", .heading = "Server"},
    {"tls-cert", FLAG_TEXT, AT(tls_cert), "FILE", .help = "Serve TLS with this PEM certificate"},
    {"tls-key", FLAG_TEXT, AT(tls_key), "FILE", .help = "The certificate's PEM key"},
    {"max-streams", FLAG_COUNT, AT(max_streams), "N", "Calls at once on one connection",
     .fallback = "100", .min = 1, .max = 1000000},
    {"round-trip", FLAG_DURATION, AT(round_trip_us), "DURATION",
     .help = "Handle all that clients send this much later, as in 10ms"},

    {"dialect", FLAG_CHOICE, AT(dialect), "NAME", "SQL dialect", .fallback = "googlesql",
     .choices = dialects, .heading = "Database"},
    {"database", FLAG_TEXT, AT(database), "NAME", "Full name",
     .fallback = "projects/demo/instances/demo/databases/bank"},
    {"stream", FLAG_TEXT, AT(stream), "NAME", "The change stream; lower-cased in PostgreSQL",
     .fallback = "Everything"},
    {"partition-mode", FLAG_CHOICE, AT(partition_mode), "NAME", "Of the stream's key ranges",
     .fallback = "immutable", .choices = modes},
    {"placements", FLAG_COUNT, AT(placements), "N",
     "A read function for each of N placements; 0 = one for the stream", .fallback = "0",
     .max = 10},
    {"hidden-functions", FLAG_COUNT, AT(hidden_functions), "N",
     "The catalogue hides the read functions of the last N placements", .fallback = "0", .max = 10},
    {"write-only", FLAG_TEXT, AT(write_only), "COLUMN",
     .help = "Columns of this name are being backfilled, and cannot be read"},
    {"watch", FLAG_TEXT, AT(watch), "TABLES",
     .help = "What the stream watches, as in 'A,B(X,Y),C()' (default everything)"},
    {"suspended", FLAG_SWITCH, AT(suspended), "",
     .help = "The catalogue says that the stream watches nothing, and nothing more"},
    {"grant", FLAG_TEXT, AT(grant), "TABLES",
     .help = "What sessions may SELECT, written as for --watch (default everything)"},
    {"no-protos", FLAG_SWITCH, AT(no_protos), "",
     .help = "BYTES and INT64 in place of PROTO and ENUM, as in PostgreSQL"},
    {"capture", FLAG_CHOICE, AT(capture), "TYPE", "Value capture type",
     .fallback = "OLD_AND_NEW_VALUES", .choices = captures},
    {"exclusion", FLAG_CHOICE_SET, AT(exclusions), "OPTION",
     "Set this option of the stream; repeatable", .choices = exclusions},
    {"retention", FLAG_DURATION, AT(retention_us), "DURATION",
     .help = "How far back a query may start, as in 90s, 36h or 7d (default 7d)"},
    {"version-retention", FLAG_DURATION, AT(version_retention_us), "DURATION",
     .help = "How far back tables and the catalogue can be read (default 1h)"},
    {"versions-since", FLAG_TIME, AT(versions_since_us), "TIME",
     .help = "No older version is kept, as just after --version-retention was raised"},
    {"now", FLAG_TIME, AT(now_us), "TIME", .help = "Start the clock at this RFC 3339 time"},

    {"seed", FLAG_COUNT, AT(seed), "N", "Fixes the history and every random choice",
     .fallback = "1", .max = INT64_MAX, .heading = "History"},
    {"workload", FLAG_CHOICE, AT(workload), "NAME",
     "A small bank, even-sized inserts, rows to poll, or a ledger", .fallback = "bank",
     .choices = workloads},
    {"partitions", FLAG_COUNT, AT(partitions), "N", "Partitions at the stream's creation",
     .fallback = "4", .min = 1, .max = 1000000},
    {"busy-partitions", FLAG_COUNT, AT(busy_partitions), "N",
     "Only this many of them get changes; 0 = all", .fallback = "0", .max = 1000000},
    {"skew", FLAG_CHOICE, AT(skew), "NAME", "How partitions share the uniform workload's rows",
     .fallback = "none", .choices = skews},
    {"backlog", FLAG_COUNT, AT(backlog), "N", "Changes committed before start-up, 1 ms apart",
     .fallback = "0", .max = 100000000},
    {"backlog-span", FLAG_DURATION, AT(backlog_span_us), "DURATION",
     .help = "Spread the backlog over this long, as in 12h"},
    {"rate", FLAG_COUNT, AT(rate), "N", "Live changes a second, after the backlog", .fallback = "0",
     .max = 250000},
    {"live-changes", FLAG_COUNT, AT(live_changes), "N", "Stop after N live changes; 0 = never",
     .fallback = "0", .max = 1000000000},
    {"repartition-every", FLAG_COUNT, AT(repartition_every), "N",
     "Split, merge or move about every N changes; 0 = never", .fallback = "0", .max = 1000000000},
    {"schema-changes-every", FLAG_COUNT, AT(schema_changes_every), "N",
     "Alter the bank's schema about every N changes; 0 = never", .fallback = "0",
     .max = 1000000000},
    {"capture-after", FLAG_CAPTURE_SWITCH, AT(capture_after), "N=TYPE",
     "Alter the capture type after N changes; repeatable", .choices = captures},
    {"rename", FLAG_TEXT, AT(rename), "OLD=NEW", .help = "Rename a table after --rename-after"},
    {"rename-after", FLAG_COUNT, AT(rename_after), "N", "The changes that come before the rename",
     .fallback = "1", .min = 1, .max = 1000000000},
    {"mixed-updates", FLAG_SWITCH, AT(mixed_updates), "",
     .help = "Updates that write different columns share a record"},
    {"origin", FLAG_TIME, AT(origin_us), "TIME",
     .help = "The stream's creation; with it, a restart repeats the history exactly"},
    {"rows", FLAG_COUNT, AT(rows), "N", "Keys in each bank or balance table; tickets in a batch",
     .fallback = "100", .min = MIN_ROWS, .max = 10000000},
    {"record-size", FLAG_BYTES, AT(record_size), "BYTES", "Message size of the uniform workload",
     .fallback = "1KiB", .min = 1, .max = 10 * MIB},
    {"rows-per-record", FLAG_COUNT, AT(rows_per_record), "N", "Rows in a uniform record",
     .fallback = "1", .min = 1, .max = MAX_CHANGES_PER_COMMIT},
    {"max-record-rows", FLAG_COUNT, AT(max_record_rows), "N", "Cut every record after N rows",
     .fallback = "1000", .min = 1, .max = 1000000},
    {"large-transaction", FLAG_COUNT, AT(large_transaction), "N",
     "One uniform or ledger transaction changes N rows", .min = MIN_LARGE_TRANSACTION,
     .max = 1000000},
    {"large-transaction-after", FLAG_COUNT, AT(large_transaction_after), "N",
     "The changes before it (default half of the backlog's others)", .max = 1000000000},
    {"columns", FLAG_COUNT, AT(columns), "N", "Columns of the uniform workload's table",
     .fallback = "10", .min = ORDER_COLUMNS, .max = MAX_COLUMNS},
    {"large-value", FLAG_BYTES, AT(large_value), "BYTES", "Give some bank rows a cell this big",
     .fallback = "0", .max = 100 * MIB},
    {"script", FLAG_TEXT, AT(script), "FILE", .help = "Serve these records in place of a history"},

    {"chunk-size", FLAG_BYTES, AT(chunk_size), "BYTES", "Cut values into messages of this size",
     .fallback = "1MiB", .min = 1, .max = 1024 * MIB, .heading = "Replies"},
    {"random-chunks", FLAG_SWITCH, AT(random_chunks), "",
     .help = "Cut values anywhere, pack rows together, and send empty messages"},
    {"field-order", FLAG_CHOICE, AT(field_order), "NAME", "Order of STRUCT fields",
     .fallback = "standard", .choices = field_orders},
    {"null-arrays", FLAG_CHOICE, AT(null_arrays), "WHEN", "NULL for a row's unused record arrays",
     .fallback = "seed", .choices = quirk_choices},
    {"null-parents", FLAG_CHOICE, AT(null_parents), "WHEN", "[NULL] as the initial parent list",
     .fallback = "seed", .choices = quirk_choices},
    {"json-spaces", FLAG_CHOICE, AT(json_spaces), "WHEN", "Spaces in PostgreSQL's JSON",
     .fallback = "seed", .choices = quirk_choices},
    {"final-heartbeat", FLAG_SWITCH, AT(final_heartbeat), "",
     .help = "End a bounded query with a heartbeat at its end time"},
    {"throttle", FLAG_COUNT, AT(throttle), "N", "Data records a second in all; 0 = no limit",
     .fallback = "0", .max = 1000000},
    {"throttle-rows", FLAG_COUNT, AT(throttle_rows), "N",
     "Table rows a second in all; 0 = no limit", .fallback = "0", .max = 1000000},
    {"fault", FLAG_TEXT_LIST, AT(faults), "SPEC",
     .help = "Misbehave as described below; repeatable"},

    {"truth", FLAG_TEXT, AT(truth), "FILE", "Write every row change as a JSON line",
     .heading = "Output"},
    {"query-log", FLAG_TEXT, AT(query_log), "FILE",
     .help = "Write a JSON line when each call starts and when it ends"},
};

static const char fault_help[] =
    "\nA fault is kind=KIND[,SETTING=VALUE]..., as in kind=unavailable,after=10,times=3\n"
    "  Kinds     ok, cancelled, unavailable, deadline-exceeded, aborted, resource-exhausted,\n"
    "            permission-denied, unauthenticated, status, expire-sessions, reset, drop,\n"
    "            goaway, silent, delay, malformed, reorder, no-children\n"
    "  When      after=RECORDS, probability=P, times=N (0 = no limit), mid-value=true\n"
    "  Where     token=TOKEN, token=initial, partition=NUMBER, method=RPC, sql=TEXT\n"
    "  Details   duration=DURATION, code=N, message=TEXT (last), variant=json|timestamp|\n"
    "            mod-type|missing-field|wrong-type|protobuf\n";

static void list_choices(sim_buffer *out, const flag *spec) {
    for (size_t i = 0; spec->choices[i] != NULL; i++)
        buffer_printf(out, "%s%s", i > 0 ? ", " : "", spec->choices[i]);
}

static void print_help(void) {
    enum { HELP_COLUMN = 32 };
    sim_buffer out = {0};
    buffer_append_text(&out,
                       "Usage: spanline-sim [FLAG]...\n\n"
                       "Serves a Cloud Spanner change stream over gRPC on loopback. Prints "
                       "one JSON line when it is\nready, and runs until SIGTERM or SIGINT.\n");
    for (const flag *spec = flags; spec < flags + COUNT_OF(flags); spec++) {
        if (spec->heading != NULL)
            buffer_printf(&out, "\n%s\n", spec->heading);
        buffer_printf(&out, "  --%s %-*s%s", spec->name, HELP_COLUMN - 5 - (int)strlen(spec->name),
                      spec->argument, spec->help);
        if (spec->fallback != NULL)
            buffer_printf(&out, " (default %s)", spec->fallback);
        if (spec->choices != NULL) {
            buffer_printf(&out, "\n%*sOne of: ", HELP_COLUMN, "");
            list_choices(&out, spec);
        }
        buffer_append_char(&out, '\n');
    }
    printf("%.*s%s", SLICE_ARGS(out), fault_help);
    buffer_free(&out);
}

static int parse_choice(const flag *spec, const char *value) {
    for (int i = 0; spec->choices[i] != NULL; i++) {
        if (slice_equals_folded(slice_of(value), spec->choices[i]))
            return i;
    }
    sim_buffer choices = {0};
    list_choices(&choices, spec);
    die(EXIT_USAGE, "--%s: \"%s\" is not one of %.*s", spec->name, value, SLICE_ARGS(choices));
}

static int64_t parse_number(const flag *spec, const char *value) {
    size_t digits = strspn(value, "0123456789");
    const char *suffix = value + digits;
    int64_t unit = *suffix == '\0' ? 1 : 0;
    if (spec->type == FLAG_BYTES && strcmp(suffix, "KiB") == 0)
        unit = 1024;
    if (spec->type == FLAG_BYTES && strcmp(suffix, "MiB") == 0)
        unit = MIB;
    int64_t number = 0;
    if (unit == 0 || !slice_to_integer((sim_slice){value, digits}, &number) ||
        number > spec->max / unit || number * unit < spec->min)
        die(EXIT_USAGE,
            "--%s: expected a whole number from %" PRId64 " to %" PRId64 "%s, not \"%s\"",
            spec->name, spec->min, spec->max, spec->type == FLAG_BYTES ? " (or KiB, MiB)" : "",
            value);
    return number * unit;
}

static int64_t parse_time(const flag *spec, const char *value) {
    sim_timestamp time;
    if (!timestamp_parse(slice_of(value), &time) || time.us < 0)
        die(EXIT_USAGE, "--%s: expected a time such as 2026-01-31T12:00:00Z, not \"%s\"",
            spec->name, value);
    return time.us;
}

static void add_capture_switch(sim_capture_switches *list, const flag *spec, const char *value) {
    const char *equals = strchr(value, '=');
    int64_t after = 0;
    int64_t least = list->count > 0 ? list->items[list->count - 1].after + 1 : 1;
    if (equals == NULL || !slice_to_integer((sim_slice){value, (size_t)(equals - value)}, &after) ||
        after < least || after == INT64_MAX)
        die(EXIT_USAGE, "--%s: expected N=TYPE with an N of at least %" PRId64 ", not \"%s\"",
            spec->name, least, value);
    list->items = array_make_room(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = (sim_capture_switch){after, parse_choice(spec, equals + 1)};
}

static void set_flag(sim_options *options, const flag *spec, const char *value) {
    void *member = (char *)options + spec->offset;
    switch (spec->type) {
    case FLAG_SWITCH:
        *(bool *)member = true;
        break;
    case FLAG_TEXT:
        *(const char **)member = value;
        break;
    case FLAG_TEXT_LIST: {
        sim_text_list *list = member;
        list->items = reallocate(list->items, list->count + 1, sizeof *list->items);
        list->items[list->count++] = value;
        break;
    }
    case FLAG_CHOICE:
        *(int *)member = parse_choice(spec, value);
        break;
    case FLAG_CHOICE_SET:
        *(unsigned *)member |= 1U << parse_choice(spec, value);
        break;
    case FLAG_COUNT:
    case FLAG_BYTES:
        *(int64_t *)member = parse_number(spec, value);
        break;
    case FLAG_TIME:
        *(int64_t *)member = parse_time(spec, value);
        break;
    case FLAG_CAPTURE_SWITCH:
        add_capture_switch(member, spec, value);
        break;
    case FLAG_DURATION:
        if (!duration_parse(slice_of(value), member))
            die(EXIT_USAGE, "--%s: expected a duration such as 90s, 36h or 7d, not \"%s\"",
                spec->name, value);
        break;
    }
}

static const flag *find_flag(sim_slice argument) {
    sim_slice name = argument;
    if (slice_skip_folded(&name, "--")) {
        for (const flag *spec = flags; spec < flags + COUNT_OF(flags); spec++) {
            if (slice_equals(name, spec->name))
                return spec;
        }
    }
    die(EXIT_USAGE, "unknown flag \"%.*s\"; see --help", SLICE_ARGS(argument));
}

static bool is_database_name(const char *name) {
    int end = 0;
    sscanf(name, "projects/%*[^/]/instances/%*[^/]/databases/%*[^/]%n", &end);
    return end > 0 && name[end] == '\0';
}

static bool is_identifier(const char *name) {
    for (const char *character = name; *character != '\0'; character++) {
        if (!isalnum((unsigned char)*character) && *character != '_')
            return false;
    }
    return isalpha((unsigned char)name[0]);
}

static void check_combinations(const sim_options *options) {
    if ((options->tls_cert == NULL) != (options->tls_key == NULL))
        die(EXIT_USAGE, "--tls-cert and --tls-key go together");
    if (!is_database_name(options->database))
        die(EXIT_USAGE, "--database: expected projects/P/instances/I/databases/D, not \"%s\"",
            options->database);
    if (!is_identifier(options->stream))
        die(EXIT_USAGE, "--stream: \"%s\" is not a SQL identifier", options->stream);
    if (options->schema_changes_every > 0 && options->workload != WORKLOAD_BANK)
        die(EXIT_USAGE, "--schema-changes-every needs the bank workload");
    if ((options->rows_per_record > 1 || options->columns > ORDER_COLUMNS) &&
        options->workload != WORKLOAD_UNIFORM)
        die(EXIT_USAGE, "--rows-per-record and --columns need the uniform workload");
    if (options->busy_partitions > options->partitions)
        die(EXIT_USAGE, "--busy-partitions cannot be more than --partitions");
    if (options->skew != SKEW_NONE && options->workload != WORKLOAD_UNIFORM)
        die(EXIT_USAGE, "--skew needs the uniform workload");
    if (options->backlog_span_us != UNSET &&
        (options->backlog == 0 || options->backlog_span_us / options->backlog < MIN_SLOT_US))
        die(EXIT_USAGE, "--backlog-span needs a --backlog, and %d microseconds for each change",
            MIN_SLOT_US);
    if (options->live_changes > 0 && options->rate == 0)
        die(EXIT_USAGE, "--live-changes needs --rate");
    if (options->script != NULL && (options->backlog > 0 || options->rate > 0 || options->truth))
        die(EXIT_USAGE, "--script replaces the generated history, so it cannot go with --backlog, "
                        "--rate or --truth");
}

static bool is_within_large_transaction(const sim_options *options, int64_t change_count) {
    return change_count > options->large_transaction_after &&
           change_count < options->large_transaction_after + options->large_transaction;
}

static void place_large_transaction(sim_options *options) {
    if (options->large_transaction == 0) {
        if (options->large_transaction_after != UNSET)
            die(EXIT_USAGE, "--large-transaction-after needs --large-transaction");
        return;
    }
    if (options->workload != WORKLOAD_UNIFORM && options->workload != WORKLOAD_LEDGER)
        die(EXIT_USAGE, "--large-transaction needs the uniform or the ledger workload");
    int64_t others = options->backlog - options->large_transaction;
    if (options->large_transaction_after == UNSET)
        options->large_transaction_after = others > 0 ? others / 2 : 0;

    int64_t end = options->large_transaction_after + options->large_transaction;
    bool is_endless = options->rate > 0 && options->live_changes == 0;
    if (is_within_large_transaction(options, options->backlog) ||
        (!is_endless && end > options->backlog + options->live_changes))
        die(EXIT_USAGE,
            "--large-transaction would end with change %" PRId64 ", and must lie wholly in "
            "--backlog or in --live-changes, which count its rows",
            end);
    bool is_cut = options->rename && is_within_large_transaction(options, options->rename_after);
    for (size_t i = 0; i < options->capture_after.count; i++)
        is_cut |= is_within_large_transaction(options, options->capture_after.items[i].after);
    if (is_cut)
        die(EXIT_USAGE, "--capture-after and --rename-after cannot fall in --large-transaction");
}

static void settle_quirks(sim_options *options) {
    int *quirks[] = {&options->null_arrays, &options->null_parents, &options->json_spaces};
    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (*quirks[i] == QUIRK_BY_SEED)
            *quirks[i] = random_hash((uint64_t)options->seed, i) & 1 ? QUIRK_ON : QUIRK_OFF;
    }
}

void options_parse(sim_options *options, int argc, char **argv) {
    *options = (sim_options){.retention_us = UNSET,
                             .version_retention_us = UNSET,
                             .now_us = UNSET,
                             .origin_us = UNSET,
                             .backlog_span_us = UNSET,
                             .large_transaction_after = UNSET};
    for (const flag *spec = flags; spec < flags + COUNT_OF(flags); spec++) {
        if (spec->fallback != NULL)
            set_flag(options, spec, spec->fallback);
    }
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_help();
            exit(EXIT_SUCCESS);
        }
        size_t name_size = strcspn(argv[i], "=");
        const flag *spec = find_flag((sim_slice){argv[i], name_size});
        const char *value = argv[i][name_size] == '=' ? argv[i] + name_size + 1 : NULL;
        if (spec->type == FLAG_SWITCH && value != NULL)
            die(EXIT_USAGE, "--%s takes no value", spec->name);
        if (spec->type != FLAG_SWITCH && value == NULL) {
            if (++i == argc)
                die(EXIT_USAGE, "--%s needs a value", spec->name);
            value = argv[i];
        }
        set_flag(options, spec, value);
    }
    check_combinations(options);
    place_large_transaction(options);
    settle_quirks(options);
}

void options_free(sim_options *options) {
    free(options->faults.items);
    free(options->capture_after.items);
}

const char *capture_name(int capture) {
    return captures[capture];
}

const char *exclusion_name(int exclusion) {
    return exclusions[exclusion];
}
