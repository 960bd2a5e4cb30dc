/* Decides which checkpoint each sink goes on from, given every copy that could be found. Lost or
 * foreign state is refused here, so that it never passes for a first start.
 * No I/O. Thread: one user at a time. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "model/source.h"

typedef enum sl_resume_origin {
    SL_RESUME_NONE,   /* A first start, or a sink that the connector no longer has. */
    SL_RESUME_OWN,    /* Its own checkpoint. */
    SL_RESUME_COPIED, /* Another sink's. */
} sl_resume_origin;

/* One sink that the connector has or once had. */
typedef struct sl_sink_checkpoints {
    const char *name;
    const char *type; /* NULL if the connector no longer has it. */
    bool transactional;
    sl_checkpoint *stored;   /* From the worker's store, or NULL. */
    sl_checkpoint *restored; /* From the sink itself, or NULL. */

    /* Set by sl_resume_choose. */
    sl_checkpoint *chosen;
    sl_resume_origin origin;
    const char *donor;
    bool has_staged_output;
} sl_sink_checkpoints;

/* Owns its checkpoints, and borrows the names. */
typedef SL_VECTOR(sl_sink_checkpoints) sl_resume_sinks;

void sl_resume_sinks_free(sl_resume_sinks *sinks);
/* NULL if absent. */
sl_sink_checkpoints *sl_resume_find(const sl_resume_sinks *sinks, const char *name);
/* Before a choice: the highest of any copy. */
uint64_t sl_resume_latest_generation(const sl_resume_sinks *sinks);

/* Fails if a checkpoint of the latest generation is of another source. `settings` names those that
 * make up a source. */
SL_MUST_USE sl_status sl_resume_check_source(const sl_resume_sinks *sinks, const char *source,
                                             const char *settings, sl_error *err);

/* Gives every configured sink a checkpoint, or on a first start none of them. Check the source
 * first. */
SL_MUST_USE sl_status sl_resume_choose(sl_resume_sinks *sinks, const char *source, sl_error *err);
/* Unlike sl_resume_choose, copies from no other sink: picks the better of each sink's own copies,
 * for former sinks too. */
SL_MUST_USE sl_status sl_resume_choose_own(sl_resume_sinks *sinks, sl_error *err);
/* For a first start or a move: gives every present sink a checkpoint with this beginning, in place
 * of any that was chosen. */
void sl_resume_begin(sl_resume_sinks *sinks, const char *source, const sl_beginning *beginning,
                     uint64_t generation);
/* Before a move: fails if a sink's type has changed while it has unfinished output. */
SL_MUST_USE sl_status sl_resume_check_none_stranded(const sl_resume_sinks *sinks, sl_error *err);

/* Before a choice: the configured sinks' least stored position; SL_TIME_MAX if there is none.
 */
sl_time sl_resume_stored_low_watermark(const sl_resume_sinks *sinks);
/* The least low watermark of the chosen checkpoints; SL_TIME_MAX if there are none. */
sl_time sl_resume_low_watermark(const sl_resume_sinks *sinks);
