/* The state of one partition across its queries: which records are new, and when it has ended.
 *
 * Status OK never moves the position. Spanner can end a query with OK and leave out its last
 * records, above all when the query reaches its end time just as the partition ends. So a bounded
 * read is complete only once the partition has shown something later than the read's end, and a
 * query that ends without showing that is followed by one that ends later.
 * No I/O and no clock. Thread: one user at a time. */
#pragma once

#include "base/error.h"
#include "model/change.h"
#include "model/progress_event.h"

typedef enum sl_stream_phase {
    SL_STREAM_READING,
    SL_STREAM_ENDING,  /* The current query has sent the end record. A new query returns to READING.
                        */
    SL_STREAM_DRAINED, /* Something later than read_end has come, so no more is wanted. Final. */
} sl_stream_phase;

typedef struct sl_partition_state {
    sl_stream_phase phase;
    bool is_root;   /* The initial query, which only names the first partitions. */
    sl_time window; /* The usual span of one query; 0 unless key ranges are mutable. */
    sl_position position;
    sl_time read_end;  /* The last commit time to pass on, or SL_TIME_MAX. */
    sl_time least_end; /* No query ends before this. It is raised to confirm what one left open. */
    size_t most_children; /* The most that an earlier query named before ending with OK. */

    /* The rest describes the current query. */
    sl_time query_start, query_end;
    bool is_window;  /* The read goes on after query_end. */
    bool has_opened; /* It has given an event record at query_start. */
    bool moved;      /* It has advanced the position. */
    sl_children children;
    sl_time end; /* When the partition ends and its children start. */
} sl_partition_state;

typedef enum sl_query_outcome {
    SL_OUTCOME_ENDED,   /* At `end`, into the children if there are any. */
    SL_OUTCOME_DRAINED, /* A bounded read has all that it asked for. */
    SL_OUTCOME_SLID,    /* The position has moved within a window; ask for the next at once. */
    SL_OUTCOME_CONFIRM, /* The query proved nothing; ask again at once, with a later end. */
    SL_OUTCOME_CUT_OFF, /* The query ended early; ask again after a pause. */
} sl_query_outcome;

sl_partition_state sl_partition_state_make(const char *token, const sl_position *position,
                                           sl_time window);
void sl_partition_state_free(sl_partition_state *state);

/* Forgets the last query, and sets the bounds of the next. `read_end` may be SL_TIME_MAX. */
void sl_partition_state_begin_query(sl_partition_state *state, sl_time read_end);

/* In the functions below, anything later than the read's end only drains the partition. */

/* *is_new is false for a record that an earlier query gave, or that is past the read's end. */
SL_MUST_USE sl_status sl_partition_state_record(sl_partition_state *state,
                                                const sl_change_record *record, bool *is_new,
                                                sl_error *err);
/* True if the position moved. */
bool sl_partition_state_heartbeat(sl_partition_state *state, sl_time time);
/* Takes the children out of *children. */
SL_MUST_USE sl_status sl_partition_state_children(sl_partition_state *state, sl_time start,
                                                  sl_children *children, sl_error *err);

/* Those of the current query's children, after the first `had`, that may start before the end is
 * confirmed. Owns: they are borrowed from the state. */
sl_children sl_partition_state_early_children(const sl_partition_state *state, size_t had);

/* The records of mutable key ranges. Those at the position's time come again with each query, and
 * count each time; *counts is false for an earlier one, one past the read's end, and the initial
 * query's. */

/* The initial query's tokens become its children. */
SL_MUST_USE sl_status sl_partition_state_start_record(sl_partition_state *state, sl_time start,
                                                      const sl_string_list *tokens, bool *counts,
                                                      sl_error *err);
/* Whether a move-in at `time` is the one that this query opened with, sent again after later
 * records. The emulator does that. */
bool sl_partition_state_repeats_opening(const sl_partition_state *state, sl_time time);
/* Moves the position to `time`. */
SL_MUST_USE sl_status sl_partition_state_event_record(sl_partition_state *state, sl_time time,
                                                      bool *counts, sl_error *err);
SL_MUST_USE sl_status sl_partition_state_end_record(sl_partition_state *state, sl_time time,
                                                    sl_error *err);

/* What a query's ending with status OK means. `now` is never ahead of Spanner's clock. */
sl_query_outcome sl_partition_state_query_ended(sl_partition_state *state, sl_time now);
