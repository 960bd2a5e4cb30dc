/* What one sink's consumer sees, from all tasks together. It fails the test as soon as a promise is
 * broken. It is given a message once that is visible: at a commit, or at once if the sink is at
 * least once. */
#pragma once

#include "checkpoint/checkpoint.h"
#include "stream_model.h"

typedef enum message_kind {
    MESSAGE_CHANGE,
    MESSAGE_SNAPSHOT,
    MESSAGE_BACKFILL,
    MESSAGE_DROPPED, /* The key was pending when its table was found to be gone. */
} message_kind;

typedef struct model_message {
    message_kind kind;
    size_t key;
    sl_time time;
    model_row row;
    bool is_unsent; /* A chunk has found no row, so the consumer sees nothing. */
} model_message;

/* Start with the first three members. */
typedef struct model_sink {
    const model_stream *stream;
    sl_delivery delivery;
    key_set taken;

    /* Its user keeps these up to date. A key leaves each set when a chunk covers it. */
    key_set in_snapshot;     /* Their changes are left out. */
    key_set owed, requested; /* They must be read some time: unasked, and as was asked. */
    sl_time reported;        /* The highest low watermark that it was told. */

    bool has_begun;
    key_set known;             /* Those that it has had any message for. */
    size_t versions[MAX_KEYS]; /* The highest of each key that it has had, or began after. */
    model_row rows[MAX_KEYS];  /* The fold of all that it was sent. */
} model_sink;

/* It is to get the changes that the checkpoint does not cover. That is the donor's, if it has one.
 */
void model_sink_begin(model_sink *sink, const sl_checkpoint *checkpoint, const model_sink *donor);
void model_sink_take(model_sink *sink, model_message message);

void model_sink_check_has_all_before(const model_sink *sink, sl_time time);
/* Once all is read up to `end`: no row is still to come, and its rows are the database's. */
void model_sink_check_is_whole(const model_sink *sink, sl_time end);
