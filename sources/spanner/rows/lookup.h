/* Reads what records lack from their tables, on connections of its own, with retries.
 *
 * Each look-up reads as of its own record's commit time. Neither a kept row nor a read at another
 * time can stand in for that: a stream can be altered at any moment to leave out some writes, and
 * then says nothing of them. So the rate depends on how many calls are in flight.
 *
 *     waiting --> sent ahead --> active --> over
 *        |                         ^
 *        +-------------------------+
 *
 * Look-ups move on oldest first. Only active ones take messages, which may be of any size. One that
 * is sent ahead is not read yet, so flow control bounds its reply, and that counts as its memory.
 *
 * Thread: one reader thread. Nothing here blocks. */
#pragma once

#include "model/change.h"
#include "spanner/client/streaming_call.h"

enum {
    SL_LOOKUP_MAX_ACTIVE = 64,
    SL_LOOKUP_MAX_CALLS = 1024, /* Those, and the ones sent ahead. */
    SL_LOOKUP_MAX_KEYS = 500,   /* In one call: with keys of 8 KiB, under half a request's limit. */
};

typedef struct sl_lookups sl_lookups;
typedef struct sl_lookup sl_lookup;

/* None is called from within sl_lookup_start. */
typedef struct sl_lookup_handler {
    /* Asked before each call and each message. The oldest look-up must be let on in the end. */
    bool (*may_grow)(void *context, bool is_oldest);
    /* Asked before a call is sent ahead: whether the budget has that much to spare. */
    bool (*can_spare)(void *context, size_t bytes);
    void (*resized)(void *context); /* sl_lookup_bytes has changed. */

    /* One of these ends it. They may free look-ups. */
    void (*done)(void *context); /* What the mods now point to lasts as long as the look-up. */
    /* The table did not have those columns then. Only if the look-up was started `in_doubt`. */
    void (*mismatch)(void *context);
    void (*failed)(void *context, const sl_error *err);
} sl_lookup_handler;

/* Takes the client, loop, log and silence timeout from the calls of the thread's partitions. */
sl_lookups *sl_lookups_new(const sl_call_group *partition_calls);
/* After all its look-ups are freed. */
void sl_lookups_free(sl_lookups *lookups);
/* Starts the calls that are due, and gives the time of the next. */
int64_t sl_lookups_tick(sl_lookups *lookups, int64_t now_ms);
/* How many look-ups have yet to get a call. */
size_t sl_lookups_waiting(const sl_lookups *lookups);

/* `record` is a copy from sl_change_record_copy, with its table_columns, and outlives the look-up.
 * `is_second` is as in rows/lacking_columns.h. */
sl_lookup *sl_lookup_start(sl_lookups *lookups, sl_change_record *record, bool is_second,
                           bool in_doubt, const sl_lookup_handler *handler, void *context);
/* The memory that its answers take, or may take while it is sent ahead. Accepts NULL. */
size_t sl_lookup_bytes(const sl_lookup *lookup);
/* Cancels it if need be. Accepts NULL. */
void sl_lookup_free(sl_lookup *lookup);

/* Says that rows cannot be read as they were at `time`, and what to do. */
sl_status sl_lookup_fail_too_old(const char *connector, sl_time time, sl_error *err);
