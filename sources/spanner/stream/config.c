#include "spanner/stream/config.h"

#include <ctype.h>

#include "base/text/time_input.h"

enum { MAX_STREAM_NAME_BYTES = 128, LEAST_DEFAULT_SILENCE_MS = 30000, MISSED_HEARTBEATS = 3 };

const sl_option sl_stream_options[] = {
    SL_SPANNER_OPTIONS,
    {.name = "stream",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_stream_config, stream),
     .help = "The change stream's name."},
    {.name = "start",
     .type = SL_OPTION_STRING,
     .flags = SL_OPTION_REQUIRED,
     .offset = offsetof(sl_stream_config, start_text),
     .help = "Where to begin when no position is stored: \"now\", \"earliest\", \"snapshot\" or a "
             "time such as "
             "\"2026-01-02T03:04:05Z\"."},
    {.name = "end",
     .type = SL_OPTION_STRING,
     .offset = offsetof(sl_stream_config, end_text),
     .help = "The last commit time to read, inclusive; or \"snapshot\" for a one-off copy. Without "
             "it the connector never ends."},
    {.name = "heartbeat",
     .type = SL_OPTION_DURATION,
     .fallback = "2s",
     .min = "100ms",
     .max = "5m",
     .offset = offsetof(sl_stream_config, heartbeat_ms),
     .help = "How often a quiet partition reports its progress. Spanner itself wants 1s or more."},
    {.name = "silence_timeout",
     .type = SL_OPTION_DURATION,
     .min = "200ms",
     .max = "1h",
     .offset = offsetof(sl_stream_config, silence_timeout_ms),
     .help = "A query that sends nothing for this long is made again on a new connection. By "
             "default 30s or three heartbeats, whichever is longer."},
    {.name = "snapshot_parallelism",
     .type = SL_OPTION_INTEGER,
     .fallback = "8",
     .min = "1",
     .max = "256",
     .offset = offsetof(sl_stream_config, snapshot_parallelism),
     .help = "How many key ranges a snapshot or backfill reads at once."},
    {.name = "snapshot_priority",
     .type = SL_OPTION_CHOICE,
     .choices = sl_spanner_priorities,
     .fallback = "low",
     .offset = offsetof(sl_stream_config, snapshot_priority),
     .help = "The priority of a snapshot's or backfill's reads within Spanner."},
    {.name = "auto_backfill",
     .type = SL_OPTION_BOOL,
     .fallback = "true",
     .offset = offsetof(sl_stream_config, auto_backfill),
     .help = "With start = \"snapshot\": backfills each table that a sink comes to take later."},
    {.name = "accept_exclusions",
     .type = SL_OPTION_CHOICES,
     .choices = sl_exclusion_names,
     .offset = offsetof(sl_stream_config, accepted_exclusions),
     .help = "The stream's options that may leave changes out although a snapshot or a sink keeps "
             "a copy of the tables, which then drifts."},
};

/* The name goes into SQL as part of a function's name, where no parameter can stand. */
static bool is_identifier(const char *name) {
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    return name[length] == '\0' && length <= MAX_STREAM_NAME_BYTES;
}

static sl_status read_time(const char *option, const char *text, const char *words, sl_time *time,
                           sl_setting_error *err) {
    return sl_time_input_read(text, words, time, &err->reason) == SL_OK
               ? SL_OK
               : sl_blame_setting(err, option);
}

static sl_status read_interval(sl_stream_config *config, sl_setting_error *err) {
    config->start_kind = sl_time_input_is(config->start_text, "now")        ? SL_START_NOW
                         : sl_time_input_is(config->start_text, "earliest") ? SL_START_EARLIEST
                         : sl_time_input_is(config->start_text, "snapshot") ? SL_START_SNAPSHOT
                                                                            : SL_START_AT;
    if (config->start_kind == SL_START_AT)
        SL_TRY(read_time("start", config->start_text, "\"now\", \"earliest\", \"snapshot\", or ",
                         &config->start, err));
    config->end = SL_TIME_MAX;
    config->ends_with_snapshot =
        config->end_text != NULL && sl_time_input_is(config->end_text, "snapshot");
    if (config->ends_with_snapshot && config->start_kind != SL_START_SNAPSHOT)
        return sl_fail_setting(err, "end", "it can be \"snapshot\" only if start is too");
    if (config->end_text != NULL && !config->ends_with_snapshot)
        SL_TRY(read_time("end", config->end_text, "\"snapshot\", or ", &config->end, err));
    if (config->start_kind == SL_START_AT && config->end < config->start)
        return sl_fail_setting(err, "end", "it is before start");
    return SL_OK;
}

sl_status sl_stream_config_validate(void *untyped, sl_setting_error *err) {
    sl_stream_config *config = untyped;
    SL_TRY(sl_spanner_config_validate(&config->spanner, err));
    if (!is_identifier(config->stream))
        return sl_fail_setting(err, "stream",
                               "a name has only letters, digits and underscores, "
                               "%d at most",
                               MAX_STREAM_NAME_BYTES);
    if (config->silence_timeout_ms == 0)
        config->silence_timeout_ms =
            SL_MAX(LEAST_DEFAULT_SILENCE_MS, MISSED_HEARTBEATS * config->heartbeat_ms);
    if (config->silence_timeout_ms < 2 * config->heartbeat_ms)
        return sl_fail_setting(err, "silence_timeout", "it must be at least twice heartbeat");
    return read_interval(config, err);
}

char *sl_stream_config_identity(const void *untyped) {
    const sl_stream_config *config = untyped;
    /* Spanner does not tell streams apart by letter case. */
    char *identity = sl_format("%s/changeStreams/%s", config->spanner.database, config->stream);
    for (char *at = strrchr(identity, '/'); *at != '\0'; at++)
        *at = (char)tolower((unsigned char)*at);
    return identity;
}
