/* A trial follows one writer through any number of restarts. Each life of the writer is a child
 * process that opens the sink, gives it more of the sample records, and ends in a chosen way. The
 * trial is in shared memory and stands for the worker's state_dir: it outlives a kill, which never
 * comes while it is being changed. Thread: as the suite. */
#pragma once

#include <limits.h>

#include "conformance/sample_records.h"
#include "conformance/steps.h"
#include "conformance/suite.h"

typedef enum sl_sink_call {
    SL_CALL_NONE,
    SL_CALL_OPEN,
    SL_CALL_FIRST_FLUSH,
    SL_CALL_FIRST_PUBLISH,
    SL_CALL_WRITE,
    SL_CALL_FLUSH,
    SL_CALL_PUBLISH,
    SL_CALL_LAST_FLUSH,
    SL_CALL_LAST_PUBLISH,
    SL_CALL_CLOSE,
    SL_CALL_CHECK,
    SL_CALL_READ_BACK,
    SL_CALL_COUNT,
} sl_sink_call;

extern const char *const sl_sink_call_names[SL_CALL_COUNT];

typedef enum sl_moment { SL_BEFORE, SL_DURING, SL_AFTER, SL_AT_STEP } sl_moment;

typedef struct sl_crash {
    sl_moment moment;
    sl_sink_call call; /* SL_CALL_NONE for no crash. */
    uint32_t skipped;  /* How many such calls go well first. */
    sl_step step;      /* For SL_AT_STEP. A call with fewer steps is killed when it returns. */
} sl_crash;

typedef enum sl_ending {
    SL_END_FINISHED,    /* With the last flush. */
    SL_END_UNFLUSHED,   /* Closed straight after a write. */
    SL_END_UNSAVED,     /* Closed after a flush whose position could not be saved. */
    SL_END_UNPUBLISHED, /* Closed after one whose position was saved after all. */
    SL_END_INTERRUPTED, /* Finished, but interrupted from before the last write. */
} sl_ending;

typedef struct sl_life {
    uint32_t until;       /* The serial before which it stops, once it has ended any transaction. */
    uint32_t max_records; /* Unless 0, it stops sooner once it has written so many. */
    sl_ending ending;
    sl_crash crash;
    bool runs_check;       /* Beside the open sink. */
    bool stops_on_refusal; /* As with on_error = "fail". */
} sl_life;

typedef struct sl_trial {
    const sl_suite *suite;
    sl_sample_plan plan;
    char scratch[PATH_MAX]; /* Its directory. */
    bool may_refuse;

    /* Counts of records, or SL_NO_POSITION. */
    int64_t committed;
    int64_t offered;  /* To the latest flush, whose fate may not be known. */
    uint32_t written; /* The most that any life began to write. */
    uint64_t epoch;
    size_t note_size;

    sl_error failure; /* What a call of the latest life failed with, by the rules; or SL_OK. */
    bool fatal_call_returned; /* The latest kill came after its call, and not within it. */
    sl_error step_failure;    /* Why SL_AT_STEP cannot work on this system; or SL_OK. */
    uint32_t step_threads;    /* The thread count of the latest sl_steps_die_before. */
    uint32_t refusal_count;
    bool refused[SL_SAMPLE_MAX_RECORDS];
    int64_t call_ns[SL_CALL_COUNT]; /* How long each took last, to aim a kill into the next. */
    char note[SL_NOTE_MAX_BYTES];
} sl_trial;

/* Fills in the plan's name and start, and what the suite's facts decide. Owns: the caller frees
 * *trial, on failure too. */
SL_MUST_USE sl_status sl_trial_new(sl_suite *suite, sl_sample_plan plan, sl_trial **trial,
                                   sl_error *err);
/* Accepts NULL in *trial. */
void sl_trial_free(sl_trial **trial);
