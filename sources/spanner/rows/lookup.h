/* Reads what records lack from their tables, on connections of its own, with retries.
 * Thread: one reader thread. Nothing here blocks. */
#pragma once

#include "model/change.h"
#include "spanner/client/streaming_call.h"

enum {
    SL_LOOKUP_MAX_CALLS = 64, /* At once. The rest wait, oldest first. */
    SL_LOOKUP_MAX_KEYS = 500, /* In one call: with keys of 8 KiB, under half a request's limit. */
};

typedef struct sl_lookups sl_lookups;
typedef struct sl_lookup sl_lookup;

/* None is called from within sl_lookup_start. */
typedef struct sl_lookup_handler {
    /* Asked before each call and each message. The oldest look-up must be let on in the end. */
    bool (*may_grow)(void *context, bool is_oldest);
    void (*holds)(void *context, size_t bytes); /* The memory that its answers now take. */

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

/* `record` is a copy from sl_change_record_copy, with its table_columns, and outlives the look-up.
 */
sl_lookup *sl_lookup_start(sl_lookups *lookups, sl_change_record *record, bool in_doubt,
                           const sl_lookup_handler *handler, void *context);
/* Cancels it if need be. Accepts NULL. */
void sl_lookup_free(sl_lookup *lookup);

/* Says that rows cannot be read as they were at `time`, and what to do. */
sl_status sl_lookup_fail_too_old(const char *connector, sl_time time, sl_error *err);
