/* The part of a sink's checkpoint that says which rows of which tables it has yet to be sent.
 *
 * A snapshot and a backfill are one mechanism. The sink's copy of a table is a set of pending key
 * ranges. A chunk that is read at time T gives the rows of some of them, and those stop being
 * pending. A row is sent only if it is pending, so each is sent once, whoever reads it again and at
 * whatever time. No read has to outlive version retention, since T can rise between chunks.
 *
 * A row that was read at T must come after its changes up to T, and before any later one. So rows
 * are read at T only once every partition has passed T, and until they are queued no later change
 * of that table may be. The two kinds differ in how later changes are kept back:
 *
 *               later changes                      T rises             changes of pending rows
 *   snapshot    stay in Spanner: the run reads     when it must, and   are dropped, since the
 *               the stream only up to T            by a new run        row will include them
 *   backfill    wait in memory behind the gate     about once a        are sent
 *               (gate.h); other tables' go on      heartbeat
 *
 * Either way the stream has reached T when the last chunk is read, so from that T on the copy is
 * consistent across rows. Only task 0 reads chunks (copier.h). The other tasks get T from the
 * checkpoints that they start with, and a backfill's rising T from what task 0 commits.
 *
 * No I/O, clock or lock. Thread: one user at a time. */
#pragma once

#include "checkpoint/key_ranges.h"
#include "model/chunk.h"
#include "model/progress_event.h"
#include "model/table.h"

/* These numbers are stored. */
typedef enum sl_copy_state {
    SL_COPY_RUNNING = 0,
    SL_COPY_DONE = 1,
    SL_COPY_CANCELLED = 2,
    SL_COPY_DROPPED = 3, /* The table went before all of it was read. */
} sl_copy_state;

/* Indexed by sl_copy_kind and by sl_copy_state, as users see them. */
extern const char *const sl_copy_kind_names[], *const sl_copy_state_names[];

typedef struct sl_table_copy {
    char *table;
    sl_copy_kind kind;
    sl_copy_state state;
    uint64_t rows; /* Sent so far. */
    /* These two are empty unless it is running. */
    sl_key_order order;
    sl_key_ranges pending;

    bool unsaved; /* Changed since it was last encoded. */
} sl_table_copy;

/* The tables whose earlier rows a sink has, is being sent, or is known to go without. */
typedef struct sl_taken_tables {
    bool are_known; /* If not, they count as all that the sink takes at the next review. */
    /* At the last review the stream was FOR ALL and no table was hidden. */
    bool saw_every_table;
    sl_string_list names; /* Sorted. */
} sl_taken_tables;

/* Start with sl_copies_none(). Owns all its members. */
typedef struct sl_copies {
    sl_taken_tables taken;
    SL_VECTOR(sl_table_copy) tables; /* Of the latest snapshot or backfill, sorted by name. */
    uint64_t request;                /* The id of the last request that was taken up. */

    sl_time snapshot_time; /* A snapshot's T, until the connector has finished it; then 0. */
    sl_time consistent_at; /* The highest T that any of the rows were read at. */

    sl_time gate;        /* A backfill's T; SL_TIME_MAX while the gate is open. */
    sl_string_list held; /* Sorted: the tables that the gate holds back, or last did. */

    bool names_unsaved; /* `taken` or `held` has changed since it was last encoded. */
} sl_copies;

static inline sl_copies sl_copies_none(void) {
    return (sl_copies){.gate = SL_TIME_MAX};
}

/* Owns: the caller. */
sl_copies sl_copies_clone(const sl_copies *copies);
/* Leaves sl_copies_none(). */
void sl_copies_free(sl_copies *copies);

/* NULL if absent. Valid until a copy is begun. */
sl_table_copy *sl_copies_find(const sl_copies *copies, const char *table);
/* Adds a copy with nothing pending yet, in place of any earlier one. If none was running, those
 * that are over are forgotten. The caller fills the pending ranges. */
sl_table_copy *sl_copies_begin(sl_copies *copies, const sl_table_info *table, sl_copy_kind kind,
                               bool nan_is_last);
/* The same, with every row pending. */
void sl_copies_begin_whole(sl_copies *copies, const sl_table_info *table, sl_copy_kind kind,
                           bool nan_is_last);
/* Forgets every table's copy. The checkpoint must then be stored whole. */
void sl_copies_forget(sl_copies *copies);
/* The same, unless a snapshot or backfill is still under way. */
void sl_copies_forget_if_over(sl_copies *copies);
/* Forgets one, and that the sink takes its table. The checkpoint must then be stored whole. */
void sl_copies_remove(sl_copies *copies, const sl_table_copy *copy);
/* Adds a zeroed copy of a table that has none. */
sl_table_copy *sl_copies_add(sl_copies *copies, const char *table);
void sl_copies_end(sl_copies *copies, sl_table_copy *copy, sl_copy_state state);
/* Cancels the running copies of a snapshot, or else those of a backfill, and opens the gate. Gives
 * how many there were. */
size_t sl_copies_cancel(sl_copies *copies, bool of_snapshot);

/* The table's copy if it is part of a running snapshot; otherwise NULL. */
const sl_table_copy *sl_copies_find_in_snapshot(const sl_copies *copies, const char *table);
bool sl_copies_have_running(const sl_copies *copies, bool of_snapshot);

/* For a sink that starts from another's position, and so has none of the earlier rows. */
void sl_copies_start_empty(sl_copies *copies);

/* Applies the SL_EVENT_COPIED at `index`. True for a row that was pending. */
bool sl_copies_apply(sl_copies *copies, const sl_progress_events *events, size_t index);

/* What the source's catalogue says now, for one sink. */
typedef struct sl_table_review {
    const sl_string_list *taken; /* Sorted: the tables that the sink takes. */
    bool sees_every_table;
    /* Whether a table that is new to the sink has been created since the last review, as far as is
     * known. Otherwise the sink's settings may have been widened. NULL if they all have. */
    bool (*is_young)(void *context, const char *table);
    void *context;
} sl_table_review;

/* Brings `taken` up to date, and adds to *lacking the tables whose earlier rows the sink lacks. A
 * table that has been created under a stream that watches all lacks none, since the stream has its
 * every insert; but one that comes as another goes may be that one, renamed. */
void sl_taken_tables_review(sl_taken_tables *taken, sl_table_review review,
                            sl_string_list *lacking);
/* Replaces them with a copy of `taken`. */
void sl_copies_set_taken(sl_copies *copies, const sl_taken_tables *taken);
/* For a table that has gone. The next review finds it lacking, under any name that it has then. */
void sl_taken_tables_forget(sl_taken_tables *taken, const char *table);
bool sl_taken_tables_equal(const sl_taken_tables *a, const sl_taken_tables *b);
/* Owns: the caller frees the names. */
sl_taken_tables sl_taken_tables_copy(const sl_taken_tables *taken);

/* How far the latest snapshot or backfill is. */
typedef struct sl_copy_summary {
    sl_copy_kind kind;
    size_t tables, running, cancelled, dropped;
    uint64_t rows;
    sl_time consistent_at; /* 0 while any is running, and if any was cancelled. */
} sl_copy_summary;

sl_copy_summary sl_copies_sum_up(const sl_copies *copies);
/* Of two sinks' summaries, the one that speaks for both: that with more to do, or else the later.
 */
sl_copy_summary sl_copy_summary_choose(sl_copy_summary a, sl_copy_summary b);
/* "none", "running", "done" or "cancelled". */
const char *sl_copy_summary_state(sl_copy_summary summary);
