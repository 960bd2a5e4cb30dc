#include "spanner/stream/option_watch.h"

#include "base/text/quantity.h"

enum { HEARTBEATS_APART = 15, LONGEST_INTERVAL_MS = 60000, FAILURES_BEFORE_WARNING = 3 };

/* Why every change is needed; NULL if it is not. */
static const char *reason_for_all_changes(const sl_source *stream) {
    if (stream->setup.sink_needing_all != NULL)
        return stream->setup.sink_needing_all;
    return stream->config->start_kind == SL_START_SNAPSHOT ? "start is \"snapshot\"" : NULL;
}

static sl_status check_exclusions(const sl_source *stream, sl_exclusions exclusions,
                                  sl_error *err) {
    sl_exclusions accepted = stream->config->accepted_exclusions, refused = exclusions & ~accepted;
    const char *reason = reason_for_all_changes(stream);
    if (refused == 0 || reason == NULL)
        return SL_OK;
    SL_AUTO_FREE char *names = sl_exclusions_format(refused, "", "");
    SL_AUTO_FREE char *resets = sl_exclusions_format(refused, "", " = false");
    SL_AUTO_FREE char *list = sl_exclusions_format(accepted | refused, "\"", "\"");
    SL_AUTO_FREE char *statement = sl_format(stream->dialect == SL_DIALECT_POSTGRESQL
                                                 ? "ALTER CHANGE STREAM \"%s\" SET (%s)"
                                                 : "ALTER CHANGE STREAM %s SET OPTIONS (%s)",
                                             stream->info.name, resets);
    return sl_fail(err, SL_FATAL,
                   "change stream %s leaves changes out by %s, and %s, so the result would drift "
                   "from the tables. Run `%s`, which does not bring back what was left out, or add "
                   "accept_exclusions = [%s] to the source",
                   stream->info.name, names, reason, statement, list);
}

static void keep(sl_source *stream, const sl_stream_info *info) {
    stream->latest = *info;
    stream->has_sent_partial_rows |=
        sl_capture_named(sl_text(info->options.capture_type)) != SL_CAPTURE_NEW_ROW_AND_OLD_VALUES;
    atomic_store(&stream->retention_ms, info->options.retention_ms);
}

static void schedule(sl_source *stream) {
    stream->next_refresh_ms =
        sl_clock_ms() +
        SL_MIN(HEARTBEATS_APART * stream->config->heartbeat_ms, LONGEST_INTERVAL_MS);
}

sl_status sl_option_watch_begin(sl_source *stream, sl_error *err) {
    keep(stream, &stream->info);
    schedule(stream);
    return check_exclusions(stream, stream->info.options.exclusions, err);
}

static void log_period(const sl_source *stream, const char *option, int64_t old_ms,
                       int64_t new_ms) {
    if (new_ms != old_ms)
        sl_log(&stream->log, SL_LOG_INFO, "%s is now %s, and was %s", option,
               sl_duration_format(new_ms).text, sl_duration_format(old_ms).text);
}

static void log_exclusions(const sl_source *stream, sl_log_level level, const char *when,
                           sl_exclusions exclusions) {
    if (exclusions == 0)
        return;
    SL_AUTO_FREE char *names = sl_exclusions_format(exclusions, "", "");
    sl_log(&stream->log, level, "change stream %s %s leaves changes out by %s", stream->info.name,
           when, names);
}

static sl_status take_options(sl_source *stream, const sl_stream_info *info, sl_error *err) {
    const sl_live_options *old = &stream->latest.options, *new = &info->options;
    if (check_exclusions(stream, new->exclusions, err) != SL_OK)
        return sl_wrap(err, "an option was set after %s",
                       sl_time_format(stream->latest.read_time).text);
    log_period(stream, "retention_period", old->retention_ms, new->retention_ms);
    log_period(stream, "version_retention_period", old->version_retention_ms,
               new->version_retention_ms);
    log_exclusions(stream, SL_LOG_WARN, "now", new->exclusions & ~old->exclusions);
    log_exclusions(stream, SL_LOG_INFO, "no longer", old->exclusions & ~new->exclusions);
    keep(stream, info);
    return SL_OK;
}

sl_status sl_option_watch_maintain(sl_source *stream, sl_error *err) {
    if (sl_clock_ms() < stream->next_refresh_ms)
        return SL_OK;
    if (stream->refresh == NULL)
        stream->refresh =
            sl_stream_refresh_start(stream->client, stream->dialect, stream->info.name);
    sl_stream_info info = stream->latest;
    bool is_over;
    sl_status status = sl_stream_refresh_poll(stream->refresh, &info, &is_over, err);
    if (!is_over)
        return SL_OK;
    sl_stream_refresh_free(&stream->refresh);
    schedule(stream);
    if (status == SL_RETRY) {
        /* Readers report an outage already. */
        sl_log(&stream->log,
               ++stream->failed_refreshes == FAILURES_BEFORE_WARNING ? SL_LOG_WARN : SL_LOG_DEBUG,
               "the stream's options are as of %s: %s; trying again",
               sl_time_format(stream->latest.read_time).text, err->message);
        return SL_OK;
    }
    stream->failed_refreshes = 0;
    return status == SL_OK ? take_options(stream, &info, err) : status;
}

void sl_option_watch_read_now(sl_source *stream) {
    sl_stream_info info;
    sl_error ignored;
    if (sl_catalog_stream(stream->client, stream->dialect, stream->info.name, &info, &ignored) ==
        SL_OK)
        keep(stream, &info);
}
