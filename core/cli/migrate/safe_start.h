/* From Debezium's stored offsets to a time before which it has published every change.
 *
 * An offset says that one partition was published up to a time. The offsets alone give no such
 * time for the stream: a finished partition keeps its last one for ever, and a partition has none
 * until its first change or heartbeat has been published. But Debezium starts a partition only
 * when its parents are finished. So if all the partitions that the stream had at some time have
 * offsets, their ancestors are done, and the least of that time and those offsets leaves no gap.
 *
 * No I/O but through the lister. Thread: any. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/text/timestamp.h"

/* A zeroed one may be freed. */
typedef struct sl_debezium_offsets {
    json_t *by_token;           /* An object of sl_times. Owned. */
    sl_time first_read, newest; /* Where its earliest query began, and its latest offset. */
} sl_debezium_offsets;

/* Parses GET /connectors/{name}/offsets. The caller frees the offsets, on failure too. */
SL_MUST_USE sl_status sl_debezium_offsets_read(const json_t *reply, sl_debezium_offsets *offsets,
                                               sl_error *err);
void sl_debezium_offsets_free(sl_debezium_offsets *offsets);

/* Adds the tokens of the partitions that the stream had at that time. */
typedef sl_status sl_partition_lister(void *context, sl_time time, sl_string_list *tokens,
                                      sl_error *err);

typedef struct sl_safe_start_setup {
    const sl_debezium_offsets *offsets;
    sl_time configured_start;  /* Debezium's, or SL_TIME_MAX if its config has none. */
    sl_time earliest;          /* The oldest time that the stream retains. */
    sl_partition_lister *list; /* NULL for a stream with mutable key ranges. */
    void *context;
} sl_safe_start_setup;

typedef struct sl_safe_start {
    sl_time start;
    bool repeats_all; /* The offsets showed nothing, so it is where Debezium began. */
} sl_safe_start;

/* Asks the lister 40 times at most. Fails if no retained time is known to leave no gap. */
SL_MUST_USE sl_status sl_safe_start_find(const sl_safe_start_setup *setup, sl_safe_start *safe,
                                         sl_error *err);
