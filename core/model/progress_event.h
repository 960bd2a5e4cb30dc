/* Progress events say what happened to partitions, in order. Applying them moves a checkpoint.
 * Thread: one writer, then any number of readers. */
#pragma once

#include "model/position.h"

/* The partition that a stream starts with. It has no records; it announces the first ones. */
#define SL_ROOT_TOKEN ""

typedef struct sl_child {
    char *token;
    sl_string_list parents; /* Those that must end before it starts. */
    sl_buffer cursor;       /* Where a scan starts. */
} sl_child;

/* Owns its children. A zeroed one is empty. */
typedef SL_VECTOR(sl_child) sl_children;

/* Adds a child with no parents yet. The result is valid until the next is added. */
sl_child *sl_children_add(sl_children *children, sl_bytes token);
void sl_children_free(sl_children *children);

/* What a connector with no stored position begins with. The caller frees the scans. */
typedef struct sl_beginning {
    sl_time start;
    bool has_stream;   /* Its root partition is read from `start`. */
    bool has_snapshot; /* The stream follows the tables' rows as they were just before `start`. */
    sl_children scans;
} sl_beginning;

typedef enum sl_progress_event_kind {
    SL_EVENT_RECORD,  /* It gave the record `identity`, committed at `time`. */
    SL_EVENT_REACHED, /* It has nothing more before `time`. */
    SL_EVENT_DRAINED, /* It has nothing more up to and including `time`, a bounded read's end. */
    SL_EVENT_ENDED,   /* It has no more records, and any `children` begin at `time`. */

    /* Where key ranges move between partitions that go on. Each names one `other` partition. */
    SL_EVENT_ANNOUNCED, /* The other begins at `time`. */
    SL_EVENT_MOVED_OUT, /* It has given all of a range that moves to the other at `time`.
                         */
    SL_EVENT_PARKED, /* Its read has stopped at a range that moves in from the other at `time`. */

    /* Of scans. */
    SL_EVENT_ROW,    /* It has come to `cursor`, with the row `identity` if it gave one. */
    SL_EVENT_RESTED, /* It has no more to do in this run. This is never stored. */

    /* A chunk (model/chunk.h) that is read at `time` has given all its rows up to the bound in
     * `cursor`. Its token is the table's name. */
    SL_EVENT_COPIED,
} sl_progress_event_kind;

typedef struct sl_copied {
    uint32_t sinks;                    /* A bit for each that it concerns. */
    uint32_t start_offset, start_size; /* Of the bound that the chunk began after. */
    bool has_row;                      /* It gave the row at `cursor`. */
    bool has_no_table;                 /* The table has gone. There are no bounds. */
} sl_copied;

typedef struct sl_progress_event {
    sl_progress_event_kind kind;
    uint32_t partition; /* From sl_progress_events_add_partition. */
    sl_time time;
    union {
        sl_identity identity;
        struct {
            sl_children *children; /* On the heap, owned by the sl_progress_events. */
            /* It has given all its records, but may have more children. Another end follows. */
            bool is_unconfirmed;
        };
        uint32_t other; /* From sl_progress_events_add_partition. */
        sl_copied copied;
    };
    uint32_t cursor_offset, cursor_size; /* From sl_progress_events_set_cursor. */
} sl_progress_event;

static inline bool sl_progress_event_names_other(const sl_progress_event *event) {
    return event->kind >= SL_EVENT_ANNOUNCED && event->kind <= SL_EVENT_PARKED;
}

/* Whether its time is a place in a change stream. */
static inline bool sl_progress_event_is_of_stream(const sl_progress_event *event) {
    return event->kind <= SL_EVENT_PARKED;
}

/* With children of its own. Owns: the caller frees it, or adds it to an sl_progress_events. */
sl_progress_event sl_progress_event_copy(const sl_progress_event *event);
void sl_progress_event_free(sl_progress_event *event);

/* A zeroed one is empty. */
typedef struct sl_progress_events {
    SL_VECTOR(sl_progress_event) all;
    SL_VECTOR(size_t) token_offsets;
    sl_buffer tokens; /* And cursors. */
} sl_progress_events;

/* Copies a token once, for any number of progress events to refer to. */
uint32_t sl_progress_events_add_partition(sl_progress_events *events, const char *token);

static inline const char *sl_progress_events_token(const sl_progress_events *events,
                                                   size_t partition) {
    return events->tokens.data + events->token_offsets.items[partition];
}

static inline void sl_progress_events_set_cursor(sl_progress_events *events,
                                                 sl_progress_event *event, sl_bytes cursor) {
    event->cursor_offset = (uint32_t)events->tokens.size;
    event->cursor_size = (uint32_t)cursor.size;
    sl_buffer_add(&events->tokens, cursor);
}

static inline sl_bytes sl_progress_events_cursor(const sl_progress_events *events,
                                                 const sl_progress_event *event) {
    return (sl_bytes){events->tokens.data + event->cursor_offset, event->cursor_size};
}

/* Copies the bound that a chunk began after, for its events to refer to. */
static inline void sl_progress_events_set_chunk_start(sl_progress_events *events, sl_copied *copied,
                                                      sl_bytes start) {
    copied->start_offset = (uint32_t)events->tokens.size;
    copied->start_size = (uint32_t)start.size;
    sl_buffer_add(&events->tokens, start);
}

static inline sl_bytes sl_progress_events_chunk_start(const sl_progress_events *events,
                                                      const sl_progress_event *event) {
    return (sl_bytes){events->tokens.data + event->copied.start_offset, event->copied.start_size};
}

/* Adds a copy of `event` for each of the others. */
void sl_progress_events_add_for_each(sl_progress_events *events, sl_progress_event event,
                                     const sl_string_list *others);

/* Empties it and keeps its memory. */
void sl_progress_events_clear(sl_progress_events *events);
void sl_progress_events_free(sl_progress_events *events);
