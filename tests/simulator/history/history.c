#include "history/history.h"

#include "base/timestamp.h"

#include <stdlib.h>

/* Between the stream's creation and its first commit. */
#define LEAD_IN_US SECOND_US
/* An old --origin with a --rate would otherwise fill the memory before the simulator is ready. */
#define MAX_OVERDUE_CHANGES 100e6
/* In a row, besides those that first fill the tables. */
enum { MAX_UNWATCHED_COMMITS = 100000 };

static const sim_options *options_of(const sim_history *history) {
    return history->schema->options;
}

static bool in_backlog(const sim_history *history) {
    return history->change_count < options_of(history)->backlog;
}

/* Changes still to come in the backlog or, after it, live. */
static int64_t changes_left(const sim_history *history) {
    const sim_options *options = options_of(history);
    if (in_backlog(history))
        return options->backlog - history->change_count;
    if (options->rate > 0 && options->live_changes == 0)
        return INT64_MAX;
    return options->backlog + options->live_changes - history->change_count;
}

static int64_t backlog_slot_us(const sim_options *options) {
    return options->backlog_span_us == UNSET ? MILLISECOND_US
                                             : options->backlog_span_us / options->backlog;
}

/* Each change has a slot of this length, at least MIN_SLOT_US. A commit falls in the first half
 * of its first change's slot, which leaves the second half for a repartition or DDL. */
static int64_t slot_us(const sim_history *history) {
    const sim_options *options = options_of(history);
    return in_backlog(history) ? backlog_slot_us(options) : SECOND_US / options->rate;
}

/* A time after the next commit, and before the one that follows. */
static int64_t between_commits_us(const sim_history *history) {
    return history->next_commit_us + slot_us(history) / 4;
}

static void schedule_commit(sim_history *history) {
    const sim_options *options = options_of(history);
    if (changes_left(history) == 0) {
        history->next_commit_us = NEVER;
        return;
    }
    int64_t live_count = history->change_count - options->backlog - history->skipped_slots;
    int64_t offset_us = live_count < 0 ? live_count * backlog_slot_us(options)
                                       : live_count * SECOND_US / options->rate;
    history->next_commit_us = history->backlog_end_us + offset_us + 1 +
                              random_below(&history->random, (uint32_t)slot_us(history) / 2);
}

static void schedule_reshape(sim_history *history) {
    uint32_t every = (uint32_t)options_of(history)->repartition_every;
    history->next_reshape_count = every == 0 ? INT64_MAX
                                             : history->change_count + (every + 1) / 2 +
                                                   random_below(&history->random, every);
}

void history_init(sim_history *history, sim_schema *schema, sim_store *store,
                  sim_workload *workload, sim_truth *truth, int64_t now_us) {
    const sim_options *options = schema->options;
    int64_t window_us = LEAD_IN_US + options->backlog * backlog_slot_us(options);
    int64_t origin_us = options->origin_us != UNSET ? options->origin_us : now_us - window_us;
    *history = (sim_history){
        .schema = schema,
        .store = store,
        .workload = workload,
        .truth = truth,
        .random = {(uint64_t)options->seed},
        .origin_us = origin_us,
        .backlog_end_us = origin_us + window_us,
        .first_backlog_commit_us = UNSET,
        .last_backlog_commit_us = UNSET,
        .pending_reshape_us = NEVER,
        .next_ddl_count =
            options->schema_changes_every > 0 ? options->schema_changes_every : INT64_MAX,
    };
    if ((options->backlog > 0 ? history->backlog_end_us : origin_us) > now_us)
        die(EXIT_USAGE, "--origin is too late for the backlog to be in the past; use %s or earlier",
            timestamp_text(timestamp_at(now_us - window_us)).text);
    double overdue = (double)(now_us - history->backlog_end_us) / 1e6 * (double)options->rate;
    if (options->live_changes == 0 && overdue > MAX_OVERDUE_CHANGES)
        die(EXIT_USAGE, "--rate has made over 100 million changes since --origin; use a later "
                        "origin, --now or --live-changes");
    history->planned = allocate(MAX_CHANGES_PER_COMMIT + (size_t)options->large_transaction,
                                sizeof *history->planned);
    partitions_init(&history->partitions, options, origin_us);
    schedule_commit(history);
    schedule_reshape(history);
}

void history_free(sim_history *history) {
    partitions_free(&history->partitions);
    free(history->planned);
}

typedef struct routed_change {
    sim_change change;
    sim_partition *partition;
    uint64_t record_key; /* Equal for the changes that can share a record. */
    size_t position;     /* In the transaction, as planned. */
} routed_change;

static int compare_routed(const void *left, const void *right) {
    const routed_change *a = left;
    const routed_change *b = right;
    if (a->record_key != b->record_key)
        return a->record_key < b->record_key ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Sorts a transaction's changes into records: one for each table, mod type, set of columns and
 * partition. */
static void route_changes(const sim_history *history, const sim_change *changes, size_t count,
                          routed_change *routed) {
    for (size_t i = 0; i < count; i++) {
        const sim_change *change = &changes[i];
        sim_partition *partition = partitions_owner(&history->partitions, change);
        uint64_t shape =
            options_of(history)->mixed_updates ? 0 : change_shape(history->schema, change);
        uint64_t key = (uint64_t)change->table << 48 | (uint64_t)change->mod_type << 40 |
                       shape << 32 | partition->range_number;
        routed[i] = (routed_change){*change, partition, key, i};
    }
    qsort(routed, count, sizeof *routed, compare_routed);
}

static size_t record_end(const sim_history *history, const routed_change *routed, size_t count,
                         size_t start) {
    size_t most_rows = (size_t)options_of(history)->max_record_rows;
    size_t end = start + 1;
    while (end < count && end - start < most_rows &&
           routed[end].record_key == routed[start].record_key)
        end++;
    return end;
}

static void commit_transaction(sim_history *history, const sim_change *changes, size_t count) {
    routed_change *routed = allocate(count, sizeof *routed);
    route_changes(history, changes, count, routed);

    uint32_t record_count = 0;
    for (size_t start = 0; start < count; start = record_end(history, routed, count, start)) {
        record_count++;
        routed[start].partition->last_record = start;
    }
    uint32_t partition_count = 0;
    for (size_t i = 0; i < count; i++)
        partition_count += routed[i].partition->last_record == i;

    uint32_t sequence = 0;
    for (size_t start = 0, end; start < count; start = end) {
        end = record_end(history, routed, count, start);
        bool is_last = routed[start].partition->last_record == start;
        unsigned shapes = 0;
        for (size_t i = start; i < end && routed[i].change.mod_type == MOD_UPDATE; i++)
            shapes |= 1U << change_shape(history->schema, &routed[i].change);
        for (size_t i = start; i < end; i++) {
            sim_change *change = &routed[i].change;
            change->record_sequence = sequence;
            change->record_shapes = shapes & ((1U << MAX_UPDATE_SHAPES) - 1);
            change->mod_count = (uint32_t)(end - start);
            change->records_in_transaction = record_count;
            change->partitions_in_transaction = partition_count;
            change->is_last_in_partition = is_last;
            partition_append(routed[i].partition, change);
            if (history->truth != NULL)
                truth_write(history->truth, change, i - start, routed[i].partition->token);
        }
        /* Spanner's sequences have gaps. */
        sequence += random_one_in(&history->random, 8) ? 2 : 1;
    }
    free(routed);
}

/* Half of all repartitions take place at the very time of a commit that one of the children gets,
 * and the others between two commits. */
static void reshape_if_due(sim_history *history, const sim_change *upcoming) {
    if (history->change_count < history->next_reshape_count)
        return;
    if (random_one_in(&history->random, 2)) {
        partitions_reshape(&history->partitions, upcoming, &history->random,
                           history->next_commit_us);
    } else {
        history->pending_reshape_us = between_commits_us(history);
        history->pending_reshape_row = *upcoming;
    }
    schedule_reshape(history);
}

/* NULL if there are no more. */
static const sim_capture_switch *next_capture_switch(const sim_history *history) {
    const sim_capture_switches *switches = &options_of(history)->capture_after;
    size_t done = history->capture_switches_done;
    return done < switches->count ? &switches->items[done] : NULL;
}

static int64_t changes_until_large_transaction(const sim_history *history) {
    const sim_options *options = options_of(history);
    if (options->large_transaction == 0 || history->is_large_transaction_done)
        return INT64_MAX;
    return options->large_transaction_after - history->change_count;
}

static size_t commit_limit(const sim_history *history) {
    int64_t until_large = changes_until_large_transaction(history);
    if (until_large == 0)
        return (size_t)options_of(history)->large_transaction;
    int64_t left = changes_left(history) < until_large ? changes_left(history) : until_large;
    const sim_capture_switch *next = next_capture_switch(history);
    if (next != NULL && next->after - history->change_count < left)
        left = next->after - history->change_count;
    int64_t until_rename = options_of(history)->rename_after - history->change_count;
    if (options_of(history)->rename != NULL && until_rename > 0 && until_rename < left)
        left = until_rename;
    return left < MAX_CHANGES_PER_COMMIT ? (size_t)left : MAX_CHANGES_PER_COMMIT;
}

/* Stores every change, and leaves only the watched ones in `commit`. The others take no slot and
 * are not counted, so that --backlog and --rate always count what a reader gets. */
static void plan_commit(sim_history *history, sim_commit *commit) {
    uint32_t epoch = history->schema->epoch_count - 1;
    commit->epoch = &history->schema->epochs[epoch];
    commit->count = 0;
    for (int64_t tries = 0; commit->count == 0; tries++) {
        if (tries > MAX_UNWATCHED_COMMITS + options_of(history)->rows)
            die(EXIT_USAGE,
                "--watch and --exclusion leave the stream none of the workload's changes");
        commit->limit = commit_limit(history);
        commit->is_large = changes_until_large_transaction(history) == 0;
        history->is_large_transaction_done |= commit->is_large;
        history->workload->plan(history->workload, &history->random, commit);
        size_t planned = commit->count;
        commit->count = 0;
        for (size_t i = 0; i < planned; i++) {
            sim_change change = commit->changes[i];
            change.commit_us = history->next_commit_us;
            change.epoch = epoch;
            store_apply(history->store, &change);
            if (change_is_watched(history->schema, &change))
                commit->changes[commit->count++] = change;
        }
    }
}

/* An epoch can be added before its time has come, since readers find epochs by time. */
static void alter_if_due(sim_history *history, int64_t at_us) {
    const sim_workload *workload = history->workload;
    const sim_capture_switch *next = next_capture_switch(history);
    if (next != NULL && next->after == history->change_count) {
        epochs_set_capture(history->schema, next->capture, at_us);
        history->capture_switches_done++;
    }
    if (options_of(history)->rename != NULL &&
        options_of(history)->rename_after == history->change_count)
        epochs_rename(history->schema, at_us);
    if (history->change_count >= history->next_ddl_count && changes_left(history) > 0) {
        epochs_apply(history->schema, &workload->ddl[history->ddl_done++ % workload->ddl_count],
                     at_us);
        history->next_ddl_count += options_of(history)->schema_changes_every;
    }
}

static void make_commit(sim_history *history) {
    sim_commit commit = {.changes = history->planned};
    plan_commit(history, &commit);
    reshape_if_due(history, &commit.changes[0]);

    const sim_change *changes = commit.changes;
    for (size_t start = 0, end = 0; start < commit.count; start = end) {
        while (end < commit.count && changes[end].transaction == changes[start].transaction)
            end++;
        commit_transaction(history, changes + start, end - start);
    }
    if (in_backlog(history)) {
        if (history->change_count == 0)
            history->first_backlog_commit_us = history->next_commit_us;
        history->last_backlog_commit_us = history->next_commit_us;
    } else if (commit.is_large) {
        history->skipped_slots = (int64_t)commit.count - 1;
    }
    int64_t after_commit_us = between_commits_us(history);
    history->change_count += (int64_t)commit.count;
    alter_if_due(history, after_commit_us);
    schedule_commit(history);
}

int64_t history_next_event_us(const sim_history *history) {
    return history->pending_reshape_us != NEVER ? history->pending_reshape_us
                                                : history->next_commit_us;
}

void history_advance(sim_history *history, int64_t now_us) {
    while (history_next_event_us(history) <= now_us) {
        if (history->pending_reshape_us == NEVER) {
            make_commit(history);
            continue;
        }
        partitions_reshape(&history->partitions, &history->pending_reshape_row, &history->random,
                           history->pending_reshape_us);
        history->pending_reshape_us = NEVER;
    }
    if (history->truth != NULL)
        truth_flush(history->truth);
}
