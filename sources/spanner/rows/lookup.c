#include "spanner/rows/lookup.h"

#include <sys/queue.h>

#include "base/os/clock.h"
#include "base/text/backfill_advice.h"
#include "base/text/shell_word.h"
#include "spanner/client/failure.h"
#include "spanner/client/key_set.h"
#include "spanner/rows/lookup_plan.h"

enum { ROOM_POLL_MS = 5 };

typedef TAILQ_HEAD(, sl_lookup) lookup_list;

struct sl_lookup {
    sl_lookups *lookups;
    lookup_list *list; /* NULL once it is over. */
    TAILQ_ENTRY(sl_lookup) link;
    sl_change_record *record;
    bool in_doubt;
    const sl_lookup_handler *handler;
    void *context;

    sl_lookup_plan plans[2];
    sl_lookup_plan *plan; /* The current one; NULL until it is made. */
    size_t mods_done;
    bool mismatches; /* The table lacked the columns, or had them with other types. */
    sl_streaming_call call;
};

struct sl_lookups {
    sl_call_group calls;
    sl_retry_warnings warnings;
    sl_channel_pool channels;
    /* A look-up that backs off stays active, so that few calls are made during an outage. */
    lookup_list waiting, active;
    size_t active_count;
};

static void move_to(sl_lookup *lookup, lookup_list *list) {
    sl_lookups *lookups = lookup->lookups;
    if (lookup->list != NULL)
        TAILQ_REMOVE(lookup->list, lookup, link);
    lookups->active_count -= lookup->list == &lookups->active;
    lookups->active_count += list == &lookups->active;
    if (list != NULL)
        TAILQ_INSERT_TAIL(list, lookup, link);
    lookup->list = list;
}

void sl_lookup_free(sl_lookup *lookup) {
    if (lookup == NULL)
        return;
    sl_streaming_call_end(&lookup->call);
    move_to(lookup, NULL);
    for (size_t i = 0; i < SL_COUNT(lookup->plans); i++)
        sl_lookup_plan_free(&lookup->plans[i]);
    free(lookup);
}

sl_status sl_lookup_fail_too_old(const char *connector, sl_time time, sl_error *err) {
    SL_AUTO_FREE char *word = sl_shell_word(connector);
    SL_AUTO_FREE char *healing = sl_backfill_advice(connector);
    return sl_fail(
        err, SL_FATAL,
        "rows = \"lookup\" cannot read rows as they were at %s, which is past the "
        "database's version retention. Nothing was skipped. Raise "
        "version_retention_period to cover your longest outage, and get past these "
        "changes with rows = \"captured\", which the format chronon cannot use. Or go on "
        "without them: stop the connector, run `spanline connectors rewind %s --to "
        "earliest --skip`, and resume it. %s",
        sl_time_format(time).text, word, healing);
}

/* Ends -----------------------------------------------------------------------------------------*/

static void finish(sl_lookup *lookup, sl_error *err) {
    move_to(lookup, NULL);
    if (err == NULL) {
        lookup->handler->done(lookup->context);
    } else if (lookup->mismatches && lookup->in_doubt) {
        lookup->handler->mismatch(lookup->context);
    } else {
        sl_wrap(err, "look up the change to table %.*s committed at %s",
                SL_SPAN(lookup->record->table), sl_time_format(lookup->record->commit_time).text);
        lookup->handler->failed(lookup->context, err);
    }
}

/* Calls ----------------------------------------------------------------------------------------*/

static size_t batch_size(const sl_lookup *lookup) {
    return SL_MIN(lookup->record->mod_count - lookup->mods_done, SL_LOOKUP_MAX_KEYS);
}

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    sl_lookup *lookup = context;
    lookup->mismatches = !sl_lookup_plan_fits(lookup->record, metadata);
    if (lookup->mismatches)
        return sl_fail(err, SL_FATAL,
                       "its columns had other types than INFORMATION_SCHEMA shows; rows = "
                       "\"captured\" gets past it");
    return SL_OK;
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    return sl_lookup_plan_take(((sl_lookup *)context)->plan, row, err);
}

/* Whether there is memory for more rows. If not, the look-up is due again in a moment. */
static bool may_grow(sl_lookup *lookup) {
    sl_streaming_call_sleep(&lookup->call, sl_clock_ms() + ROOM_POLL_MS);
    return lookup->handler->may_grow(lookup->context,
                                     lookup == TAILQ_FIRST(&lookup->lookups->active));
}

static void await_message(sl_lookup *lookup) {
    if (may_grow(lookup))
        sl_streaming_call_await(&lookup->call, sl_clock_coarse_ms());
}

static void on_decoded(void *context, size_t message_bytes) {
    (void)message_bytes;
    sl_lookup *lookup = context;
    lookup->handler->holds(lookup->context, lookup->plans[0].bytes + lookup->plans[1].bytes +
                                                lookup->call.result.row.capacity);
    await_message(lookup);
}

static void on_completed(void *context) {
    sl_lookup *lookup = context;
    lookup->mods_done += batch_size(lookup);
    sl_streaming_call_note_progress(&lookup->call);
    if (lookup->mods_done < lookup->record->mod_count)
        return;
    sl_error err;
    if (sl_lookup_plan_finish(lookup->plan, (sl_mod *)lookup->record->mods, &err) != SL_OK) {
        finish(lookup, &err);
    } else if (lookup->plan->is_second || !sl_lookup_needs_two(lookup->record)) {
        finish(lookup, NULL);
    } else {
        lookup->plans[1].is_second = true;
        lookup->plan = NULL;
        lookup->mods_done = 0;
    }
}

static void on_failed(void *context, const sl_rpc_status *status, sl_error *err) {
    sl_lookup *lookup = context;
    if (status != NULL) {
        lookup->mismatches = status->code == GRPC_STATUS_NOT_FOUND;
        if (sl_spanner_classify(status) == SL_SPANNER_READ_TOO_OLD)
            sl_lookup_fail_too_old(lookup->lookups->calls.log.connector, lookup->plan->read_time,
                                   err);
    }
    finish(lookup, err);
}

static char *on_retrying(void *context, const char *reason) {
    const sl_lookup *lookup = context;
    return sl_format("look up rows of table %.*s: %s; trying again", SL_SPAN(lookup->record->table),
                     reason);
}

static const sl_streaming_call_ops call_ops = {
    .decoded = on_decoded,
    .completed = on_completed,
    .failed = on_failed,
    .retrying = on_retrying,
    .silence_reason = "nothing came within silence_timeout",
    .max_silence_doublings = 6,
};

static sl_status start_call(sl_lookup *lookup, sl_error *err) {
    if (!may_grow(lookup))
        return SL_OK;
    sl_lookup_plan *plan = &lookup->plans[lookup->plans[1].is_second];
    if (lookup->plan == NULL)
        SL_TRY(sl_lookup_plan_make(plan, lookup->record, err));
    lookup->plan = plan;
    lookup->mismatches = false;
    if (!sl_streaming_call_may_start(&lookup->call))
        return SL_OK;

    SL_AUTO(sl_buffer_free) sl_buffer keys = {0};
    if (!sl_key_set_add(&keys, lookup->record->mods + lookup->mods_done, batch_size(lookup),
                        plan->keys))
        return sl_fail(err, SL_FATAL, "its keys are not those that INFORMATION_SCHEMA shows");
    SL_AUTO_FREE char *table = sl_bytes_dup(lookup->record->table);
    sl_key_read read = {
        table, {plan->names.items, plan->names.count}, .key_set = sl_buffer_bytes(&keys)};
    if (sl_streaming_call_start(&lookup->call,
                                &(sl_statement){.key_read = &read, .read_time = plan->read_time}))
        await_message(lookup);
    return SL_OK;
}

/* All of a thread's look-ups -------------------------------------------------------------------*/

sl_lookups *sl_lookups_new(const sl_call_group *partition_calls) {
    sl_lookups *lookups = sl_alloc(sizeof *lookups);
    lookups->calls = *partition_calls;
    lookups->calls.ops = &call_ops;
    lookups->calls.warnings = &lookups->warnings;
    lookups->channels.endpoint = sl_spanner_endpoint(partition_calls->client);
    TAILQ_INIT(&lookups->waiting);
    TAILQ_INIT(&lookups->active);
    return lookups;
}

void sl_lookups_free(sl_lookups *lookups) {
    sl_channel_pool_free(&lookups->channels);
    free(lookups);
}

sl_lookup *sl_lookup_start(sl_lookups *lookups, sl_change_record *record, bool in_doubt,
                           const sl_lookup_handler *handler, void *context) {
    static const sl_result_handler rows = {on_metadata, on_row};
    sl_lookup *lookup = sl_alloc(sizeof *lookup);
    *lookup = (sl_lookup){
        .lookups = lookups,
        .record = record,
        .in_doubt = in_doubt,
        .handler = handler,
        .context = context,
        .call = sl_streaming_call_make(&lookups->calls, &lookups->channels, &rows, lookup)};
    move_to(lookup, &lookups->waiting);
    return lookup;
}

int64_t sl_lookups_tick(sl_lookups *lookups, int64_t now_ms) {
    while (lookups->active_count < SL_LOOKUP_MAX_CALLS && !TAILQ_EMPTY(&lookups->waiting))
        move_to(TAILQ_FIRST(&lookups->waiting), &lookups->active);
    int64_t next_ms = SL_NEVER;
    sl_lookup *lookup;
    TAILQ_FOREACH (lookup, &lookups->active, link) {
        sl_error err;
        bool is_due = sl_streaming_call_poll(&lookup->call, now_ms);
        if (is_due && lookup->call.state == SL_CALL_OPEN) {
            await_message(lookup);
        } else if (is_due && start_call(lookup, &err) != SL_OK) {
            finish(lookup, &err);
            return now_ms; /* The handler may have changed the list. */
        }
        next_ms = SL_MIN(next_ms, lookup->call.due_ms);
    }
    return next_ms;
}
