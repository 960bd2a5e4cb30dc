#include "spanner/rows/lookup.h"

#include <sys/queue.h>

#include "base/os/clock.h"
#include "base/text/backfill_advice.h"
#include "base/text/shell_word.h"
#include "spanner/client/failure.h"
#include "spanner/client/key_set.h"
#include "spanner/rows/lookup_plan.h"

enum {
    ROOM_POLL_MS = 5,
    /* What gRPC keeps for a call that is not being read: its state, and a full window. */
    AHEAD_BYTES = (16 << 10) + SL_RPC_WINDOW_BYTES,
    CALLS_PER_MS = 32, /* About as many as one thread can handle. */
};

typedef struct lookup_list {
    TAILQ_HEAD(, sl_lookup) items;
    size_t count;
} lookup_list;

struct sl_lookup {
    sl_lookups *lookups;
    lookup_list *list; /* NULL once it is over. */
    TAILQ_ENTRY(sl_lookup) link;
    sl_change_record *record;
    bool in_doubt;
    const sl_lookup_handler *handler;
    void *context;

    sl_lookup_plan plan;
    size_t mods_done;
    bool mismatches; /* The table lacked the columns, or had them with other types. */
    sl_streaming_call call;
    int64_t sent_ms;
    size_t key_bytes; /* In the call's request. */
};

struct sl_lookups {
    sl_call_group calls;
    sl_retry_warnings warnings;
    sl_channel_pool channels;
    sl_lookup_planner planner;
    /* A look-up that backs off stays active, so that few calls are made during an outage. */
    lookup_list waiting, ahead, active;
    size_t vacancies;    /* Calls that have completed, and that no other has replaced. */
    int64_t quickest_ms; /* The least time that a reply has taken, or SL_NEVER. */
};

static sl_lookup *oldest(const lookup_list *list) {
    return TAILQ_FIRST(&list->items);
}

static void move_to(sl_lookup *lookup, lookup_list *list) {
    if (lookup->list != NULL) {
        TAILQ_REMOVE(&lookup->list->items, lookup, link);
        lookup->list->count--;
    }
    if (list != NULL) {
        TAILQ_INSERT_TAIL(&list->items, lookup, link);
        list->count++;
    }
    lookup->list = list;
}

size_t sl_lookup_bytes(const sl_lookup *lookup) {
    if (lookup == NULL)
        return 0;
    return lookup->list == &lookup->lookups->ahead
               ? AHEAD_BYTES + lookup->key_bytes
               : lookup->plan.bytes + lookup->call.result.row.capacity;
}

void sl_lookup_free(sl_lookup *lookup) {
    if (lookup == NULL)
        return;
    sl_streaming_call_end(&lookup->call);
    move_to(lookup, NULL);
    sl_lookup_plan_free(&lookup->plan);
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
    sl_lookups *lookups = lookup->lookups;
    lookups->quickest_ms = SL_MIN(lookups->quickest_ms, sl_clock_ms() - lookup->sent_ms);
    lookup->mismatches = !sl_lacking_columns_fit(lookup->plan.columns, lookup->record, metadata);
    if (lookup->mismatches)
        return sl_fail(err, SL_FATAL,
                       "its columns had other types than INFORMATION_SCHEMA shows; rows = "
                       "\"captured\" gets past it");
    return SL_OK;
}

static sl_status on_row(void *context, sl_wire row, sl_error *err) {
    return sl_lookup_plan_take(&((sl_lookup *)context)->plan, row, err);
}

/* Whether there is memory for more rows. If not, the look-up is due again in a moment. */
static bool may_grow(sl_lookup *lookup) {
    sl_streaming_call_sleep(&lookup->call, sl_clock_ms() + ROOM_POLL_MS);
    return lookup->handler->may_grow(lookup->context, lookup == oldest(&lookup->lookups->active));
}

static void await_message(sl_lookup *lookup) {
    if (may_grow(lookup))
        sl_streaming_call_await(&lookup->call, sl_clock_coarse_ms());
}

static void on_decoded(void *context, size_t message_bytes) {
    (void)message_bytes;
    sl_lookup *lookup = context;
    lookup->handler->resized(lookup->context);
    await_message(lookup);
}

static void on_completed(void *context) {
    sl_lookup *lookup = context;
    lookup->lookups->vacancies++;
    lookup->mods_done += batch_size(lookup);
    sl_streaming_call_note_progress(&lookup->call);
    if (lookup->mods_done < lookup->record->mod_count)
        return;
    sl_error err;
    sl_status status = sl_lookup_plan_finish(&lookup->plan, (sl_mod *)lookup->record->mods, &err);
    finish(lookup, status == SL_OK ? NULL : &err);
}

static void on_failed(void *context, const sl_rpc_status *status, sl_error *err) {
    sl_lookup *lookup = context;
    if (status != NULL) {
        lookup->mismatches = status->code == GRPC_STATUS_NOT_FOUND;
        if (sl_spanner_classify(status) == SL_SPANNER_READ_TOO_OLD)
            sl_lookup_fail_too_old(lookup->lookups->calls.log.connector, lookup->plan.read_time,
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

/* The pool's pacing limits how fast calls and connections grow in number. A call that replaces
 * another adds to neither. */
static bool may_start(sl_lookup *lookup) {
    if (lookup->lookups->vacancies == 0)
        return sl_streaming_call_may_start(&lookup->call);
    lookup->lookups->vacancies--;
    return true;
}

/* Opens the call, or else leaves it idle. It is due when it should be read, or tried again. */
static sl_status send_request(sl_lookup *lookup, sl_error *err) {
    sl_lookup_plan *plan = &lookup->plan;
    lookup->mismatches = false;
    if (plan->columns == NULL)
        SL_TRY(sl_lookup_plan_make(plan, lookup->record, err));
    if (!may_start(lookup))
        return SL_OK;

    SL_AUTO(sl_buffer_free) sl_buffer keys = {0};
    if (!sl_key_set_add(&keys, lookup->record->mods + lookup->mods_done, batch_size(lookup),
                        plan->columns->keys))
        return sl_fail(err, SL_FATAL, "its keys are not those that INFORMATION_SCHEMA shows");
    SL_AUTO_FREE char *table = sl_bytes_dup(lookup->record->table);
    const sl_string_list *names = &plan->columns->names;
    sl_key_read read = {
        table, {(const char **)names->items, names->count}, .key_set = sl_buffer_bytes(&keys)};
    lookup->key_bytes = keys.size;
    lookup->sent_ms = sl_clock_ms();
    if (sl_streaming_call_start(&lookup->call,
                                &(sl_statement){.key_read = &read, .read_time = plan->read_time}))
        sl_streaming_call_sleep(&lookup->call, 0);
    return SL_OK;
}

/* For an active look-up that is due. */
static sl_status go_on(sl_lookup *lookup, sl_error *err) {
    if (lookup->call.state == SL_CALL_IDLE && may_grow(lookup))
        SL_TRY(send_request(lookup, err));
    if (lookup->call.state == SL_CALL_OPEN)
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
    lookups->channels.allows_delay = true;
    lookups->quickest_ms = SL_NEVER;
    TAILQ_INIT(&lookups->waiting.items);
    TAILQ_INIT(&lookups->ahead.items);
    TAILQ_INIT(&lookups->active.items);
    return lookups;
}

void sl_lookups_free(sl_lookups *lookups) {
    sl_channel_pool_free(&lookups->channels);
    sl_lookup_planner_free(&lookups->planner);
    free(lookups);
}

size_t sl_lookups_waiting(const sl_lookups *lookups) {
    return lookups->waiting.count;
}

sl_lookup *sl_lookup_start(sl_lookups *lookups, sl_change_record *record, bool is_second,
                           bool in_doubt, const sl_lookup_handler *handler, void *context) {
    static const sl_result_handler rows = {on_metadata, on_row};
    sl_lookup *lookup = sl_alloc(sizeof *lookup);
    *lookup = (sl_lookup){
        .lookups = lookups,
        .record = record,
        .in_doubt = in_doubt,
        .handler = handler,
        .context = context,
        .plan = {&lookups->planner, .is_second = is_second},
        .call = sl_streaming_call_make(&lookups->calls, &lookups->channels, &rows, lookup)};
    move_to(lookup, &lookups->waiting);
    return lookup;
}

static void activate_oldest(sl_lookups *lookups) {
    while (lookups->active.count < SL_LOOKUP_MAX_ACTIVE && lookups->ahead.count > 0) {
        sl_lookup *lookup = oldest(&lookups->ahead);
        move_to(lookup, &lookups->active);
        /* Another call has found its connection silent, so it need not wait to learn the same. */
        if (sl_call_channel(lookup->call.rpc)->retired)
            sl_streaming_call_end(&lookup->call);
        lookup->handler->resized(lookup->context);
    }
    while (lookups->active.count < SL_LOOKUP_MAX_ACTIVE && lookups->waiting.count > 0)
        move_to(oldest(&lookups->waiting), &lookups->active);
}

/* Enough to keep the thread busy for a round trip and a poll delay. It goes by the quickest reply,
 * so that a server that slows down under load is not sent more for that. */
static size_t call_limit(int64_t quickest_ms) {
    if (quickest_ms == SL_NEVER)
        return SL_LOOKUP_MAX_ACTIVE;
    return SL_MIN((size_t)(quickest_ms + SL_POLL_DELAY_MS) * CALLS_PER_MS, SL_LOOKUP_MAX_CALLS);
}

/* The next look-up to send ahead, or NULL. As much of the budget as such calls take must stay free,
 * or there would be no room to read their replies. */
static sl_lookup *next_ahead(const sl_lookups *lookups) {
    sl_lookup *next = oldest(&lookups->waiting);
    size_t ahead = lookups->ahead.count + 1;
    return next != NULL && lookups->active.count + ahead <= call_limit(lookups->quickest_ms) &&
                   next->handler->can_spare(next->context, (ahead + 1) * AHEAD_BYTES)
               ? next
               : NULL;
}

int64_t sl_lookups_tick(sl_lookups *lookups, int64_t now_ms) {
    activate_oldest(lookups);
    int64_t next_ms = SL_NEVER;
    sl_lookup *lookup;
    sl_error err;
    TAILQ_FOREACH (lookup, &lookups->active.items, link) {
        if (sl_streaming_call_poll(&lookup->call, now_ms) && go_on(lookup, &err) != SL_OK) {
            finish(lookup, &err);
            return now_ms; /* The handler may have changed the lists. */
        }
        next_ms = SL_MIN(next_ms, lookup->call.due_ms);
    }
    while ((lookup = next_ahead(lookups)) != NULL) {
        if (send_request(lookup, &err) != SL_OK) {
            finish(lookup, &err);
            return now_ms;
        }
        if (lookup->call.state == SL_CALL_IDLE)
            return SL_MIN(next_ms, lookup->call.due_ms);
        move_to(lookup, &lookups->ahead);
        lookup->handler->resized(lookup->context);
    }
    return next_ms;
}
