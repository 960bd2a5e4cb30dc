/* A workload defines the tables and decides which rows each transaction changes. */
#ifndef SIM_HISTORY_WORKLOAD_H
#define SIM_HISTORY_WORKLOAD_H

#include "history/change.h"

/* The transactions that share one commit timestamp. No two of them touch the same row. */
typedef struct sim_commit {
    sim_change *changes; /* With room for `limit`. A transaction's are adjacent. */
    size_t count;
    size_t limit;  /* At least 1. It lets a backlog end on an exact number. */
    bool is_large; /* It is to be one transaction of exactly `limit` changes. */
    const sim_epoch *epoch;
} sim_commit;

struct sim_workload {
    const sim_table_definition *tables;
    size_t table_count;
    const sim_ddl *ddl; /* Ends with the tables and columns that it began with, so it can repeat. */
    size_t ddl_count;
    /* Adds at least one change, and sets its transaction, row, versions, mod type and tag. */
    void (*plan)(sim_workload *workload, sim_random *random, sim_commit *commit);
    /* Frees what the workload has allocated besides itself. May be NULL. */
    void (*release)(sim_workload *workload);
};

/* Owns: the caller releases each with its `release` and then free. */
sim_workload *bank_workload_new(const sim_options *options);
sim_workload *ledger_workload_new(const sim_options *options);
sim_workload *uniform_workload_new(const sim_options *options);
/* Borrows `schema`, which need not be ready until the first plan. */
sim_workload *tickets_workload_new(const sim_schema *schema);

#endif
