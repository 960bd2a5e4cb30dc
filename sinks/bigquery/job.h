/* One piece of work for the Storage Write API, through all its attempts: a batch to append, or a
 * stream to flush. This decides what each outcome means for it. Thread: the sink's. */
#pragma once

#include <sys/queue.h>

#include "base/backoff.h"
#include "connection.h"
#include "rules/note.h"

typedef struct job {
    row_batch *batch;            /* Owned. NULL for a flush. */
    write_stream *stream;        /* The one that a changelog's batch has taken, or NULL. */
    const noted_stream *flushed; /* For a flush. */
    size_t bytes;                /* As they were counted when it was queued. */

    sl_backoff backoff;
    int64_t due_ms, failing_since_ms;
    bool has_new_token; /* The last attempt's was refused. */
    char *trouble;      /* Why it is being tried again, once that is worth telling. Or NULL. */
    TAILQ_ENTRY(job) link;
} job;

/* Owns: the job takes the batch, and borrows the noted stream. */
job *job_new_append(row_batch *batch);
job *job_new_flush(const noted_stream *flushed);
void job_free(job *self);

/* Gives a changelog's batch a free stream of its table, if it has none and there is one. */
void job_take_stream(job *self);
void job_start(job *self, connection *on);

typedef enum job_outcome {
    JOB_DONE,
    JOB_AGAIN,             /* At due_ms. */
    JOB_AGAIN_ON_NEW_CALL, /* As above, but no call that is open now would take it. */
} job_outcome;

/* Acts on the end of the job's request. Rows that BigQuery has refused go to the host. */
SL_MUST_USE sl_status job_settle(job *self, connection *on, table_set *tables, job_outcome *outcome,
                                 sl_error *err);
