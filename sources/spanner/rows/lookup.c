#include "spanner/rows/lookup.h"

#include <sys/queue.h>

#include "base/backoff.h"
#include "base/os/clock.h"
#include "spanner/client/failure.h"
#include "spanner/client/key_set.h"
#include "spanner/rows/lookup_plan.h"

enum {
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 10000,
    SESSION_WAIT_MS = 100,
    ROOM_POLL_MS = 5,
    MAX_SILENCE_DOUBLINGS = 6,
    WARNING_INTERVAL_MS = 10000,
};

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
    sl_backoff backoff;
    unsigned silences; /* Its calls that were given up on. */

    sl_call *call;  /* NULL between calls. */
    bool is_paused; /* Its next message has not been asked for. */
    bool mismatches;
    sl_spanner_ticket ticket;
    sl_result_set result;
    int64_t due_ms; /* Of its next call, or of giving up on this one. */
};

struct sl_lookups {
    sl_lookup_setup setup;
    sl_channel_pool channels;
    /* One that backs off keeps its place among the active, so an outage is met by few calls. */
    lookup_list waiting, active;
    size_t active_count;
    int64_t next_warning_ms;
};

sl_lookups *sl_lookups_new(sl_lookup_setup setup) {
    sl_lookups *lookups = sl_alloc(sizeof *lookups);
    lookups->setup = setup;
    lookups->channels.endpoint = sl_spanner_endpoint(setup.client);
    TAILQ_INIT(&lookups->waiting);
    TAILQ_INIT(&lookups->active);
    return lookups;
}

void sl_lookups_free(sl_lookups *lookups) {
    sl_channel_pool_free(&lookups->channels);
    free(lookups);
}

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

static void end_call(sl_lookup *lookup) {
    if (lookup->call != NULL)
        sl_call_abandon(lookup->call);
    lookup->call = NULL;
    lookup->is_paused = false;
    sl_result_set_free(&lookup->result);
}

sl_lookup *sl_lookup_start(sl_lookups *lookups, sl_change_record *record, bool in_doubt,
                           const sl_lookup_handler *handler, void *context) {
    sl_lookup *lookup = sl_alloc(sizeof *lookup);
    *lookup = (sl_lookup){.lookups = lookups,
                          .record = record,
                          .in_doubt = in_doubt,
                          .handler = handler,
                          .context = context,
                          .backoff = {.first_ms = FIRST_RETRY_MS, .ceiling_ms = LONGEST_RETRY_MS}};
    move_to(lookup, &lookups->waiting);
    return lookup;
}

void sl_lookup_free(sl_lookup *lookup) {
    if (lookup == NULL)
        return;
    end_call(lookup);
    move_to(lookup, NULL);
    for (size_t i = 0; i < SL_COUNT(lookup->plans); i++)
        sl_lookup_plan_free(&lookup->plans[i]);
    free(lookup);
}

sl_status sl_lookup_fail_too_old(sl_time time, sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "rows = \"lookup\" cannot read rows as they were at %s, which is past the "
                   "database's version retention. Nothing was skipped. Get past these changes with "
                   "rows = \"captured\"; the format chronon cannot, and needs a new connector with "
                   "start = \"snapshot\". "
                   "Then raise version_retention_period to cover your longest outage",
                   sl_time_format(time).text);
}

/* Ends -----------------------------------------------------------------------------------------*/

static void finish(sl_lookup *lookup, sl_error *err) {
    end_call(lookup);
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

static void retry(sl_lookup *lookup, const char *reason, int64_t least_delay_ms) {
    sl_lookups *lookups = lookup->lookups;
    int64_t now_ms = sl_clock_ms(), delay_ms = sl_backoff_next(&lookup->backoff);
    sl_spanner_count_retry(lookups->setup.client);
    bool warn = now_ms >= lookups->next_warning_ms;
    if (warn)
        lookups->next_warning_ms = now_ms + WARNING_INTERVAL_MS;
    sl_log(&lookups->setup.log, warn ? SL_LOG_WARN : SL_LOG_DEBUG,
           "look up rows of table %.*s: %s; trying again", SL_SPAN(lookup->record->table), reason);
    end_call(lookup);
    lookup->due_ms = now_ms + SL_MAX(delay_ms, least_delay_ms);
}

/* Calls ----------------------------------------------------------------------------------------*/

static size_t batch_size(const sl_lookup *lookup) {
    return SL_MIN(lookup->record->mod_count - lookup->mods_done, SL_LOOKUP_MAX_KEYS);
}

static sl_status on_metadata(void *context, sl_bytes metadata, sl_error *err) {
    sl_lookup *lookup = context;
    sl_spanner_report_answer(lookup->lookups->setup.client, lookup->ticket);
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

/* After false, it is asked again in a moment. */
static bool may_grow(sl_lookup *lookup) {
    lookup->due_ms = sl_clock_ms() + ROOM_POLL_MS;
    return lookup->handler->may_grow(lookup->context,
                                     lookup == TAILQ_FIRST(&lookup->lookups->active));
}

static void await_message(sl_lookup *lookup) {
    lookup->is_paused = !may_grow(lookup);
    if (lookup->is_paused)
        return;
    /* A read that is slow, not dead, must get through in the end. */
    unsigned doublings = SL_MIN(lookup->silences, MAX_SILENCE_DOUBLINGS);
    lookup->due_ms =
        sl_clock_coarse_ms() + (lookup->lookups->setup.silence_timeout_ms << doublings);
    sl_call_read(lookup->call);
}

static void on_message(void *context, sl_bytes message) {
    static const sl_result_handler handler = {on_metadata, on_row};
    sl_lookup *lookup = context;
    sl_error err;
    if (sl_result_set_add(&lookup->result, message, &handler, lookup, &err) != SL_OK) {
        finish(lookup, &err);
        return;
    }
    lookup->handler->holds(lookup->context, lookup->plans[0].bytes + lookup->plans[1].bytes +
                                                lookup->result.row.capacity);
    await_message(lookup);
}

static void on_clean_end(sl_lookup *lookup) {
    if (sl_result_set_is_mid_row(&lookup->result) || lookup->result.width == 0) {
        retry(lookup, "the reply was cut off", 0);
        return;
    }
    end_call(lookup);
    lookup->mods_done += batch_size(lookup);
    lookup->due_ms = lookup->backoff.failures = 0;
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

static void on_closed(void *context, const sl_rpc_status *status) {
    sl_lookup *lookup = context;
    lookup->call = NULL;
    if (status->code == GRPC_STATUS_OK) {
        on_clean_end(lookup);
        return;
    }
    sl_error err;
    if (sl_spanner_classify(status) == SL_SPANNER_READ_TOO_OLD)
        sl_lookup_fail_too_old(lookup->plan->read_time, &err);
    else
        sl_spanner_report_failure(lookup->lookups->setup.client, lookup->ticket, status, &err);
    lookup->mismatches = status->code == GRPC_STATUS_NOT_FOUND;
    if (err.status == SL_RETRY)
        retry(lookup, err.message, status->retry_delay_ms);
    else
        finish(lookup, &err);
}

static sl_status start_call(sl_lookup *lookup, int64_t now_ms, sl_error *err) {
    static const sl_call_handler handler = {on_message, on_closed};
    sl_lookups *lookups = lookup->lookups;
    if (!may_grow(lookup))
        return SL_OK;
    sl_lookup_plan *plan = &lookup->plans[lookup->plans[1].is_second];
    if (lookup->plan == NULL)
        SL_TRY(sl_lookup_plan_make(plan, lookup->record, err));
    lookup->plan = plan;
    lookup->mismatches = false;
    lookup->due_ms = sl_channel_pool_ready_ms(&lookups->channels);
    if (lookup->due_ms > now_ms)
        return SL_OK;

    SL_AUTO(sl_buffer_free) sl_buffer keys = {0};
    if (!sl_key_set_add(&keys, lookup->record->mods + lookup->mods_done, batch_size(lookup),
                        plan->keys))
        return sl_fail(err, SL_FATAL, "its keys are not those that INFORMATION_SCHEMA shows");
    SL_AUTO_FREE char *table = sl_bytes_dup(lookup->record->table);
    sl_key_read read = {
        table, {plan->names.items, plan->names.count}, .key_set = sl_buffer_bytes(&keys)};
    lookup->call = sl_spanner_start(
        lookups->setup.client, &(sl_statement){.key_read = &read, .read_time = plan->read_time},
        lookups->setup.loop, &lookups->channels, &handler, lookup, &lookup->ticket);
    if (lookup->call != NULL)
        await_message(lookup);
    else
        lookup->due_ms = now_ms + SESSION_WAIT_MS;
    return SL_OK;
}

int64_t sl_lookups_tick(sl_lookups *lookups, int64_t now_ms) {
    while (lookups->active_count < SL_LOOKUP_MAX_CALLS && !TAILQ_EMPTY(&lookups->waiting))
        move_to(TAILQ_FIRST(&lookups->waiting), &lookups->active);
    int64_t next_ms = SL_NEVER;
    sl_lookup *lookup;
    TAILQ_FOREACH(lookup, &lookups->active, link) {
        sl_error err;
        if (lookup->due_ms <= now_ms && lookup->is_paused) {
            await_message(lookup);
        } else if (lookup->due_ms <= now_ms && lookup->call != NULL) {
            sl_channel_retire(&lookups->channels, sl_call_channel(lookup->call));
            lookup->silences++;
            retry(lookup, "nothing came within silence_timeout", 0);
        } else if (lookup->due_ms <= now_ms && start_call(lookup, now_ms, &err) != SL_OK) {
            finish(lookup, &err);
            return now_ms; /* The handler may have changed the list. */
        }
        next_ms = SL_MIN(next_ms, lookup->due_ms);
    }
    return next_ms;
}
