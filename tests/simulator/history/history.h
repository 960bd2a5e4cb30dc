/* The generated past of the database. It is a function of the options alone: the clock decides only
 * how much of it has happened, so a restarted simulator tells the same story. */
#ifndef SIM_HISTORY_HISTORY_H
#define SIM_HISTORY_HISTORY_H

#include "history/partitions.h"
#include "history/store.h"
#include "history/truth.h"
#include "history/workload.h"

typedef struct sim_history {
    sim_schema *schema;
    sim_store *store;
    sim_workload *workload;
    sim_truth *truth;
    sim_random random;
    sim_partitions partitions;
    int64_t origin_us;      /* The stream's creation. */
    int64_t backlog_end_us; /* After the backlog's last commit, and before the first live one. */
    int64_t first_backlog_commit_us, last_backlog_commit_us; /* UNSET without a backlog. */
    int64_t change_count;
    sim_change *planned; /* Room for the changes of the largest commit. */
    bool is_large_transaction_done;
    int64_t skipped_slots; /* A live large transaction takes one slot, not one for each change. */
    int64_t next_commit_us;
    int64_t next_reshape_count; /* The change count that brings on the next repartition. */
    int64_t pending_reshape_us; /* A repartition between two commits, or NEVER. */
    sim_change pending_reshape_row;
    int64_t next_ddl_count; /* The change count that brings on the next schema change. */
    size_t ddl_done, capture_switches_done;
} sim_history;

/* Commits nothing yet. Exits if the options put the backlog in the future.
 * Owns: borrows the pointers; `truth` may be NULL. The caller calls history_free. */
void history_init(sim_history *history, sim_schema *schema, sim_store *store,
                  sim_workload *workload, sim_truth *truth, int64_t now_us);
void history_free(sim_history *history);

/* Makes everything happen that is due by `now_us`. */
void history_advance(sim_history *history, int64_t now_us);
/* When the next commit or repartition is due, or NEVER. All before it has happened. */
int64_t history_next_event_us(const sim_history *history);

#endif
