#include "spanner/stream/source.h"

#include "base/os/clock.h"
#include "base/text/quantity.h"
#include "spanner/stream/option_watch.h"
#include "spanner/stream/read_functions.h"
#include "spanner/stream/reader.h"
#include "spanner/stream/scan_migration.h"
#include "spanner/stream/start.h"
#include "spanner/stream/table_survey.h"

#include "spanner/stream/table_reader.h"

enum { MEDIUM_PRIORITY = 1 }; /* In sl_spanner_priorities. */

static void gather_facts(sl_source *stream) {
    sl_string_list *texts = &stream->fact_texts;
    stream->facts = sl_spanner_facts(&stream->config->spanner, texts);
    stream->facts.is_postgresql = stream->dialect == SL_DIALECT_POSTGRESQL;
    stream->facts.stream = stream->config->stream;
    stream->facts.whole_rows_statement = *SL_PUSH(texts) = sl_format(
        stream->dialect == SL_DIALECT_POSTGRESQL
            ? "ALTER CHANGE STREAM \"%s\" SET (value_capture_type = 'NEW_ROW_AND_OLD_VALUES')"
            : "ALTER CHANGE STREAM %s SET OPTIONS (value_capture_type = 'NEW_ROW_AND_OLD_VALUES')",
        stream->info.name);
    if (sl_capture_named(sl_text(stream->info.options.capture_type)) !=
        SL_CAPTURE_NEW_ROW_AND_OLD_VALUES)
        stream->facts.partial_capture = stream->info.options.capture_type;
}

static sl_status connect_and_look_up(sl_source *stream, sl_error *err) {
    const sl_stream_config *config = stream->config;
    SL_TRY(sl_spanner_connect(&config->spanner, &stream->setup, &stream->client, err));

    sl_database_info database;
    SL_TRY(sl_catalog_database(stream->client, &database, err));
    stream->dialect = database.dialect;
    stream->clock_offset = database.now - (sl_clock_ms() + 1) * SL_MILLISECOND;

    SL_TRY(sl_catalog_stream(stream->client, stream->dialect, config->stream, &stream->info, err));
    /* The catalogue is read every second or so, which should not compete with users' queries. */
    stream->catalog = (sl_stream_catalog){stream->client, stream->dialect, stream->info.name,
                                          SL_MIN(config->spanner.priority, MEDIUM_PRIORITY)};
    SL_TRY(sl_read_functions_open(stream, err));
    gather_facts(stream);
    return sl_option_watch_begin(stream, err);
}

static void close_stream(sl_source *stream) {
    sl_stream_refresh_free(&stream->refresh);
    sl_watch_clause_free(&stream->clause);
    sl_catalog_cache_free(stream->catalog_cache);
    sl_spanner_close(stream->client);
    sl_string_list_free(&stream->fact_texts);
    sl_string_list_free(&stream->functions);
    sl_string_list_free(&stream->queries);
    free(stream);
}

static sl_status open_stream(const sl_source_setup *setup, sl_source **out, sl_error *err) {
    sl_source *stream = sl_alloc(sizeof *stream);
    stream->config = setup->config;
    stream->log = setup->log;
    stream->setup = *setup;
    if (connect_and_look_up(stream, err) != SL_OK) {
        close_stream(stream);
        return err->status;
    }
    stream->catalog_cache = sl_catalog_cache_new(&stream->catalog, setup);
    const sl_stream_config *config = stream->config;
    stream->chunks = (sl_chunk_source){.client = stream->client,
                                       .catalog = stream->catalog_cache,
                                       .log = stream->log,
                                       .capture_type = stream->info.options.capture_type,
                                       .priority = config->snapshot_priority,
                                       .silence_timeout_ms = config->silence_timeout_ms,
                                       .clock_offset = stream->clock_offset};
    *out = stream;
    return SL_OK;
}

static sl_time end(const void *config) {
    return ((const sl_stream_config *)config)->end;
}

static bool is_bounded(const void *config) {
    return end(config) != SL_TIME_MAX || ((const sl_stream_config *)config)->ends_with_snapshot;
}

static sl_copy_settings copy_settings(const void *untyped) {
    const sl_stream_config *config = untyped;
    return (sl_copy_settings){.parallelism = (size_t)config->snapshot_parallelism,
                              .backfills_by_itself = config->start_kind == SL_START_SNAPSHOT &&
                                                     config->auto_backfill && !is_bounded(config),
                              .ends_with_snapshot = config->ends_with_snapshot,
                              .has_role = config->spanner.role != NULL};
}

static char *describe(const sl_source *stream) {
    const sl_endpoint *endpoint = sl_spanner_endpoint(stream->client);
    SL_AUTO_FREE char *caller = sl_spanner_describe_caller(stream->client);
    const sl_live_options *options = &stream->latest.options;
    SL_AUTO_FREE char *exclusions = sl_exclusions_format(options->exclusions, "", "");
    SL_AUTO(sl_buffer_free) sl_buffer retention = {0};
    sl_buffer_add(&retention, sl_text(sl_duration_format(options->retention_ms).text));
    if (sl_stream_looks_up(stream) && options->version_retention_ms < options->retention_ms)
        sl_buffer_printf(&retention, ", but only %s for look-ups",
                         sl_duration_format(options->version_retention_ms).text);
    return sl_format("change stream %s of %s (%s, retention %s%s%s) at %s %s", stream->info.name,
                     stream->config->spanner.database,
                     stream->dialect == SL_DIALECT_POSTGRESQL ? "PostgreSQL" : "GoogleSQL",
                     sl_buffer_text(&retention),
                     options->exclusions != 0 ? ", leaves changes out by " : "", exclusions,
                     endpoint->target, caller != NULL ? caller : "(SPANNER_EMULATOR_HOST)");
}

static const sl_source_facts *facts(const sl_source *stream) {
    return &stream->facts;
}

static int64_t version_retention_ms(const sl_source *stream) {
    const sl_live_options *options = &stream->latest.options;
    return SL_MIN(options->retention_ms, options->version_retention_ms);
}

static int64_t retention_ms(const sl_source *stream) {
    int64_t period_ms = sl_stream_looks_up(stream) ? version_retention_ms(stream)
                                                   : stream->latest.options.retention_ms;
    /* A refusal overrules the options: they may have been altered since they were read, or the
     * stream may have been created again. */
    sl_time lost = atomic_load(&stream->lost_position);
    return lost != 0 ? SL_MIN(period_ms, (sl_stream_now(stream) - lost) / SL_MILLISECOND)
                     : period_ms;
}

static int64_t usual_pause_ms(const sl_source *stream) {
    return stream->config->heartbeat_ms;
}

static uint64_t retries(const sl_source *stream) {
    return sl_spanner_retries(stream->client);
}

static int64_t longest_pause_ms(const sl_source *stream) {
    return stream->config->silence_timeout_ms;
}

static sl_status maintain(sl_source *stream, sl_error *err) {
    SL_TRY(sl_spanner_maintain(stream->client, err));
    SL_TRY(sl_option_watch_maintain(stream, err));
    SL_TRY(sl_read_functions_maintain(stream, err));
    return sl_catalog_cache_maintain(stream->catalog_cache, err);
}

static void prepare_chunks(sl_source *stream, sl_time time) {
    sl_catalog_cache_exactly_at(stream->catalog_cache, time, &(sl_catalog_view){0});
}

static sl_reader *open_chunk_reader(sl_source *stream, sl_loop *loop) {
    return sl_chunk_reader_open(&stream->chunks, loop);
}

const sl_source_type sl_change_stream_source = {
    .name = "spanner-change-stream",
    .summary = "Every change in a Cloud Spanner change stream, in either dialect.",
    .options = SL_OPTION_TABLE(sl_stream_options),
    .config_size = sizeof(sl_stream_config),
    .is_divisible = true,
    .has_transactions = true,
    .identity_settings = "the database and stream",

    .validate = sl_stream_config_validate,
    .identity = sl_stream_config_identity,
    .end = end,
    .is_bounded = is_bounded,

    .open = open_stream,
    .first_position = sl_stream_first_position,
    .check_position = sl_stream_check_position,
    .earliest = sl_stream_earliest,
    .describe = describe,
    .facts = facts,
    .list_tables = sl_stream_list_tables,

    .read_tables = sl_stream_read_tables,
    .now = sl_stream_now,
    .retention_ms = retention_ms,
    .usual_pause_ms = usual_pause_ms,
    .longest_pause_ms = longest_pause_ms,
    .retries = retries,
    .maintain = maintain,

    .close = close_stream,

    .partitions = {sl_stream_open_reader, sl_stream_read, sl_stream_resume, sl_stream_tick,
                   sl_stream_close_reader},
    .scans = {open_chunk_reader, sl_chunk_reader_read, sl_scanner_resume, sl_scanner_tick,
              sl_scanner_close},
    .copies = {copy_settings, sl_stream_survey, sl_stream_check_table, prepare_chunks,
               version_retention_ms, sl_stream_translate_scans},
};
