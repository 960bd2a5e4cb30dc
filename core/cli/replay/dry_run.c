#include "cli/replay/dry_run.h"

#include "base/text/backfill_advice.h"
#include "base/text/suggest.h"
#include "encode/pattern.h"
#include "engine/recovery/startup_review.h"

static sl_status check_is_past(const sl_startup *startup, const sl_replay_request *request,
                               sl_setting_error *err) {
    sl_time now = startup->config->source_type->now(startup->source);
    if (request->to <= now)
        return SL_OK;
    bool is_all_ahead = request->from > now;
    return sl_fail_setting(
        err, is_all_ahead ? "--from" : "--to",
        "%s is in the future, as Spanner's time is %s; a replay sends only what has "
        "happened",
        sl_time_format(is_all_ahead ? request->from : request->to).text,
        sl_timestamp_format(sl_time_to_timestamp(now), 0).text);
}

/* The source's error speaks of a stored position, so reword it if --from is too early. */
static sl_status check_is_retained(const sl_startup *startup, sl_time from, sl_setting_error *err) {
    const sl_source_type *type = startup->config->source_type;
    sl_status status = type->check_position(startup->source, from, &err->reason);
    sl_time earliest;
    sl_error ignored;
    if (status != SL_FATAL || type->earliest(startup->source, &earliest, &ignored) != SL_OK ||
        from >= earliest)
        return status;
    SL_AUTO_FREE char *healing = sl_backfill_advice(startup->config->name);
    return sl_fail_setting(err, "--from",
                           "%s is before the stream was created, or is no longer retained; the "
                           "earliest time that can be replayed is %s. %s",
                           sl_time_format(from).text, sl_time_format(earliest).text, healing);
}

static bool is_taken(const sl_connector_config *connector, const char *table) {
    SL_FOR_EACH (sink, &connector->sinks)
        if (sl_sink_takes_table(sink, table))
            return true;
    return false;
}

/* A pattern that matches nothing only gets a warning: it may be for a dropped table. */
static sl_status check_table(const sl_connector_config *connector, const sl_table_list *tables,
                             const char *wanted, sl_setting_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = wanted};
    bool exists = false;
    SL_FOR_EACH (table, tables) {
        bool matches = sl_table_matches(wanted, table->name);
        if (matches && is_taken(connector, table->name))
            return SL_OK;
        exists |= matches;
        sl_suggestion_offer(&suggestion, table->name);
    }
    if (exists)
        return sl_fail_setting(err, "--tables",
                               "none of the replay's sinks takes \"%s\"; their own tables and "
                               "exclude_tables still apply",
                               wanted);
    if (strchr(wanted, '*') == NULL)
        return sl_fail_setting(err, "--tables",
                               "the stream has no table \"%s\"; %s (for one that was dropped, "
                               "write \"%s*\")",
                               wanted, sl_suggestion_hint(&suggestion), wanted);
    sl_log(&(sl_log_scope){.connector = connector->name}, SL_LOG_WARN,
           "--tables: \"%s\" matches no table that the stream has now", wanted);
    return SL_OK;
}

/* A plugin that keeps one position whatever the writer's name would, once opened, take over from
 * the live connector. Its check gives that position back without doing so. */
static sl_status check_sinks(sl_startup *startup, sl_time from, bool *has_begun, sl_error *err) {
    for (size_t i = 0; i < startup->config->sinks.count; i++)
        SL_TRY(sl_sink_check(&startup->sinks[i], err));
    SL_TRY(sl_startup_read_restored(startup, err));
    SL_FOR_EACH (resumed, &startup->resume_sinks) {
        const sl_checkpoint *kept = resumed->restored;
        if (kept != NULL &&
            (!sl_string_list_has(&kept->header.sinks, resumed->name) || kept->header.start != from))
            return sl_fail(err, SL_FATAL,
                           "sink \"%s\" gives back another writer's position, so a replay could "
                           "disturb that writer. Leave the sink out with --sinks, or give it "
                           "another destination in a copy of the file",
                           resumed->name);
        *has_begun |= kept != NULL;
    }
    return SL_OK;
}

sl_status sl_replay_dry_run(const sl_replay_plan *plan, sl_store *store, bool *has_begun,
                            sl_setting_error *err) {
    const sl_replay_request *request = &plan->request;
    SL_AUTO(sl_task_events_destroy) sl_task_events task_events;
    sl_task_events_init(&task_events);
    SL_AUTO(sl_startup_free)
    sl_startup startup = {.config = &plan->connector, .store = store, .task_events = &task_events};
    *has_begun = false;
    SL_TRY(sl_startup_load(&startup, 1, &err->reason));
    SL_TRY(sl_startup_open_source(&startup, &err->reason));
    SL_TRY(check_is_past(&startup, request, err));
    SL_TRY(sl_startup_review_source(&startup, &err->reason));
    for (size_t i = 0; i < request->tables.count; i++)
        SL_TRY(check_table(&plan->connector, &startup.tables, request->tables.items[i], err));
    SL_TRY(check_sinks(&startup, request->from, has_begun, &err->reason));
    return *has_begun ? SL_OK : check_is_retained(&startup, request->from, err);
}
