/* The functions that a stream is read through: one, or with per_placement_tvf one for each
 * placement of a geo-partitioned database.
 *
 * Each placement has an initial query of its own, so there the root's children are one partition
 * for each of those queries. A token does not tell its placement, but a function refuses the tokens
 * of the others, so a partition tries them in turn.
 *
 * No record announces a new placement. So the root has one more child, the placement watch, whose
 * token lists the functions that the connector began with. Its position is the last time at which
 * the catalogue showed no others, and so the low watermark never passes a change that is not being
 * read. Thread: any, unless stated. */
#pragma once

#include "spanner/stream/opened_stream.h"

/* Fills the stream's functions and queries. Thread: the task's. */
SL_MUST_USE sl_status sl_read_functions_open(sl_source *stream, sl_error *err);
/* Looks for new placements, once a heartbeat. Thread: the task's. */
SL_MUST_USE sl_status sl_read_functions_maintain(sl_source *stream, sl_error *err);

typedef enum sl_token_kind {
    SL_TOKEN_PARTITION,
    SL_TOKEN_INITIAL_QUERY, /* The root, or one placement's. */
    SL_TOKEN_PLACEMENTS,    /* The root of a stream with placements. It makes no query. */
    SL_TOKEN_PLACEMENT_WATCH,
} sl_token_kind;

/* Sets *function to the one that an initial query calls, and otherwise to 0. */
sl_token_kind sl_token_kind_of(const sl_source *stream, const char *token, size_t *function);

/* Adds the children of SL_TOKEN_PLACEMENTS. */
void sl_read_functions_add_children(const sl_source *stream, sl_children *children);
/* Fails if the stream has a function that the watch with this token does not list. */
SL_MUST_USE sl_status sl_read_functions_check_watch(const sl_source *stream, const char *token,
                                                    sl_error *err);

/* Whether a function refused a token because it is another placement's. */
bool sl_is_other_placements_token(const sl_rpc_status *refusal);
/* Whether an initial query was refused because its placement was only created at *created. */
bool sl_is_before_placement(const sl_source *stream, const sl_rpc_status *refusal,
                            sl_time *created);
