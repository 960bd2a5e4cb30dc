/* The BigQuery sink as the host sees it: options and callbacks. */
#include <stdatomic.h>

#include "check.h"
#include "read_back.h"
#include "rules/names.h"
#include "writer.h"

/* Each commit waits for every request, and a changelog's costs one more for each stream. */
enum { COMMIT_INTERVAL_MS = 5000 };

static const sl_option options[] = {
    {.name = "dataset",
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(bigquery_config, dataset),
     .help = "projects/P/datasets/D. It must exist."},
    {.name = "table",
     .offset = offsetof(bigquery_config, table),
     .fallback = "{table}",
     .help = "A table's name in BigQuery, in which {table} stands for its name in Spanner."},
    {.name = "mode",
     .type = SL_OPTION_CHOICE,
     .choices = (const char *const[]){"upsert", "changelog", NULL},
     .offset = offsetof(bigquery_config, mode),
     .fallback = "upsert",
     .help = "Whether a table mirrors its source, or has a row for each change."},
    {.name = "create_tables",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(bigquery_config, create_tables),
     .fallback = "true",
     .help = "Create the tables that do not exist. Columns are added either way."},
    {.name = "max_staleness",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(bigquery_config, max_staleness_ms),
     .min = "1s",
     .max = "1d",
     .help = "For the mirrors that it creates: how old a query's answer may be. Without it, every "
             "query merges the latest changes, and reads the whole table."},
    {.name = "arrays",
     .type = SL_OPTION_CHOICE,
     .choices = (const char *const[]){"text", "repeated", NULL},
     .offset = offsetof(bigquery_config, arrays),
     .fallback = "text",
     .help = "For the columns that it adds: an array as a STRING of JSON, which loses nothing; or "
             "REPEATED, where a NULL array is empty and a NULL element follows on_error."},
    {.name = "json",
     .type = SL_OPTION_CHOICE,
     .choices = (const char *const[]){"native", "text", NULL},
     .offset = offsetof(bigquery_config, json),
     .fallback = "native",
     .help = "For the columns that it adds: JSON as BigQuery's type, where a number that it would "
             "round follows on_error; or as a STRING."},
    {.name = "max_connections",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(bigquery_config, max_connections),
     .fallback = "64",
     .min = "1",
     .max = "256",
     .help = "How many connections a task may open as its load grows. BigQuery promises 1 MB/s "
             "for each."},
    {.name = "retry_timeout",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(bigquery_config, retry_timeout_ms),
     .fallback = "15m",
     .min = "100ms",
     .max = "1h",
     .help = "How long a request is retried before the connector starts again from its last "
             "commit. One attempt may take a quarter of this, up to a minute."},
    {.name = "skip_lost_streams",
     .type = SL_OPTION_BOOL,
     .offset = offsetof(bigquery_config, skip_lost_streams),
     .fallback = "false",
     .help = "For a changelog: go on although BigQuery has dropped a stream with rows of the last "
             "commit, as it does after 7 days."},
    {.name = "endpoint",
     .flags = SL_OPTION_ADDRESS | SL_OPTION_GOOGLE_ENDPOINT,
     .offset = offsetof(bigquery_config, endpoint),
     .help = "The Storage Write API's host:port, reached over TLS. By default "
             "bigquerystorage.googleapis.com:443. BIGQUERY_STORAGE_EMULATOR_HOST takes its place, "
             "without TLS or credentials."},
    {.name = "rest_endpoint",
     .flags = SL_OPTION_ADDRESS | SL_OPTION_GOOGLE_ENDPOINT,
     .offset = offsetof(bigquery_config, rest_endpoint),
     .help = "The REST API's host:port, reached over TLS. By default bigquery.googleapis.com. "
             "BIGQUERY_EMULATOR_HOST takes its place, without credentials."},
    {.name = "ca_file",
     .type = SL_OPTION_PATH,
     .offset = offsetof(bigquery_config, ca_file),
     .help = "PEM certificates to trust in place of the system's."},
    {.name = "credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(bigquery_config, credentials),
     .help = "A Google credentials file. By default, Application Default Credentials."},
};

/* Atomic, since the host may ask for the entry again while sinks run. */
static const sl_host *_Atomic the_host;

static bigquery_context context_of(const sl_setup *setup) {
    return (bigquery_context){atomic_load(&the_host), setup->context, setup->config};
}

static bool is_mirror(const bigquery_config *config) {
    return config->mode == MODE_UPSERT;
}

static sl_status sink_validate(const sl_setup *setup, sl_error *err) {
    const bigquery_config *config = setup->config;
    SL_TRY(names_validate(config, err));
    if (is_mirror(config) && setup->flags & SL_SETUP_PARTIAL_ROWS)
        return sl_fail(
            err, SL_FATAL,
            "rows: BigQuery replaces a mirror's whole row, so the columns that a change "
            "lacks would become NULL; use \"lookup\", or a stream that captures NEW_ROW");
    if (is_mirror(config) && config->skip_lost_streams)
        return sl_fail(err, SL_FATAL, "skip_lost_streams: applies only to a changelog; remove it");
    if (config->max_staleness_ms > 0 && (!is_mirror(config) || !config->create_tables))
        return sl_fail(
            err, SL_FATAL,
            "max_staleness: applies only to the mirrors that the sink creates; remove it");
    return client_validate(config, err);
}

static sl_status sink_check(const sl_setup *setup, sl_error *err) {
    return check_sink(context_of(setup), setup, err);
}

static sl_status sink_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    return writer_open(context_of(setup), setup, opened, err);
}

static sl_status sink_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                sl_error *err) {
    return read_back(context_of(setup), setup, visit, state, err);
}

static sl_delivery sink_delivery(const void *config) {
    return is_mirror(config) ? SL_AT_LEAST_ONCE : SL_STAGED;
}

static sl_sink_traits sink_traits(const sl_setup *setup) {
    return is_mirror(setup->config) ? SL_SINK_MIRRORS_TABLES : 0;
}

static int64_t sink_commit_interval_ms(const void *config) {
    (void)config;
    return COMMIT_INTERVAL_MS;
}

static sl_row_request sink_wants_rows(const void *config) {
    (void)config;
    return SL_WANTS_NEW_ROWS;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *host) {
    static const sl_sink_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SL_SINK_ABI_MAJOR,
        .name = "bigquery",
        .summary = "BigQuery tables that mirror the source, or that have each change exactly once.",
        .options = options,
        .option_count = SL_COUNT(options),
        .option_size = sizeof options[0],
        .config_size = sizeof(bigquery_config),
        .open = sink_open,
        .write = writer_write,
        .flush = writer_flush,
        .close = writer_close,
        .validate = sink_validate,
        .delivery = sink_delivery,
        .publish = writer_publish,
        .check = sink_check,
        .read_back = sink_read_back,
        .commit_interval_ms = sink_commit_interval_ms,
        .traits = sink_traits,
        .wants_rows = sink_wants_rows,
    };
    if (host->size < sizeof *host)
        return NULL;
    atomic_store(&the_host, host);
    return &plugin;
}
